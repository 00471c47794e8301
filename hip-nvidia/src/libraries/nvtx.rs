//! roctx over NVTX. Its functions have the same signatures, so they are given out as they are.

use std::{ffi::c_void, ptr::NonNull};

use super::Toolkit;
use crate::cuda::symbol;

pub(crate) static LIBRARY: Toolkit = Toolkit::new(
    "NVTX",
    &["libnvtx3interop.so.1", "libnvToolsExt.so.1"],
    &["nvToolsExt64_1.dll"],
);

pub(crate) fn find(name: &str) -> Option<NonNull<c_void>> {
    extern "C" fn version_major() -> u32 {
        4
    }
    let own = match name {
        "roctx_version_major" => return NonNull::new(version_major as *mut c_void),
        "roctxMarkA" => c"nvtxMarkA",
        "roctxRangePushA" => c"nvtxRangePushA",
        "roctxRangePop" => c"nvtxRangePop",
        "roctxRangeStartA" => c"nvtxRangeStartA",
        "roctxRangeStop" => c"nvtxRangeEnd",
        _ => return None,
    };
    symbol(LIBRARY.open().ok()?, own).ok()
}
