//! HIP's calls on memory and streams that MIGraphX owns, which the `hip` crate cannot borrow.

use std::ffi::c_void;

use hip::sys::{self, hipError_t, hipMemcpyKind, hipMemoryType, hipStream_t};

use crate::error::{Result, bail};

fn check(function: &str, status: hipError_t) -> Result<()> {
    if status != hipError_t::hipSuccess {
        binding::clear_last_error();
        bail!(Hip, "{function} failed with code {}", status.0);
    }
    Ok(())
}

/// # Safety
///
/// The stream is live, and both pointers lead to `bytes` bytes until it has passed the copy.
pub(crate) unsafe fn copy_async(
    to: *mut c_void,
    from: *const c_void,
    bytes: usize,
    stream: hipStream_t,
) -> Result<()> {
    // SAFETY: the caller's promise.
    let status =
        unsafe { sys::hipMemcpyAsync(to, from, bytes, hipMemcpyKind::hipMemcpyDefault, stream) }?;
    check("hipMemcpyAsync", status)
}

/// # Safety
///
/// The stream is live.
pub(crate) unsafe fn synchronize(stream: hipStream_t) -> Result<()> {
    // SAFETY: the caller's promise.
    check("hipStreamSynchronize", unsafe {
        sys::hipStreamSynchronize(stream)
    }?)
}

pub(crate) fn is_device_memory(address: *const c_void) -> Result<bool> {
    let mut memory = sys::hipPointerAttribute_t::default();
    // SAFETY: HIP only looks the address up.
    let status = unsafe { sys::hipPointerGetAttributes(&raw mut memory, address) }?;
    let is_known = check("hipPointerGetAttributes", status).is_ok();
    Ok(is_known && memory.type_ == hipMemoryType::hipMemoryTypeDevice)
}
