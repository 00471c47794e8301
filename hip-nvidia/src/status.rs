//! Statuses. HIP took its numbers from the CUDA driver, so they pass through unchanged.

use std::{cell::Cell, convert::identity, ffi::c_char, ptr};

use hip_sys::hipError_t;

use crate::cuda::Outcome;

thread_local!(static LAST_ERROR: Cell<hipError_t> = const { Cell::new(hipError_t::hipSuccess) });

#[inline(always)]
pub(crate) fn finish(outcome: Outcome) -> hipError_t {
    let Err(code) = outcome else {
        return hipError_t::hipSuccess;
    };
    if hipError_t(code) != hipError_t::hipErrorNotReady {
        LAST_ERROR.set(hipError_t(code));
    }
    hipError_t(code)
}

/// Asks the driver's function `name` for the text of a status.
fn describe(name: &std::ffi::CStr, status: hipError_t) -> *const c_char {
    // cudarc declares the status as a Rust `enum`, which cannot hold HIP's own codes.
    type Describe = unsafe extern "C" fn(u32, *mut *const c_char) -> u32;
    let mut text = ptr::null();
    if let Ok(address) = crate::cuda::driver().and_then(|driver| crate::cuda::symbol(driver, name))
    {
        // SAFETY: cuda.h declares cuGetErrorName and cuGetErrorString so, and they take any number.
        unsafe {
            std::mem::transmute::<ptr::NonNull<std::ffi::c_void>, Describe>(address)(
                status.0, &mut text,
            )
        };
    }
    if text.is_null() {
        c"unrecognized error code".as_ptr()
    } else {
        text
    }
}

export! {
    -> hipError_t, through identity {
        fn hipGetLastError() { LAST_ERROR.replace(hipError_t::hipSuccess) }
        fn hipPeekAtLastError() { LAST_ERROR.get() }
    }
    -> *const c_char, through identity {
        fn hipGetErrorName(status: hipError_t) { describe(c"cuGetErrorName", status) }
        fn hipGetErrorString(status: hipError_t) { describe(c"cuGetErrorString", status) }
    }
}
