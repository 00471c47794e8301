//! The runtime's version.

use hip_sys::Version;

use crate::error::Result;
use crate::ffi::call;

/// The HIP runtime's version, whose third part is a build number. It is not the ROCm release number.
#[doc(alias = "hipRuntimeGetVersion")]
pub fn version() -> Result<Version> {
    let mut version = 0;
    // SAFETY: the pointer is to a local.
    unsafe { call!(hipRuntimeGetVersion(&mut version)) }?;
    let version = version as u32;
    Ok(Version::new(
        version / 10_000_000,
        version / 100_000 % 100,
        version % 100_000,
    ))
}
