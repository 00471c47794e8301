//! Getting memory from HIP and giving it back.

use std::any::type_name;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::ffi::call;
use crate::order::{Backing, MemoryKind, Pending, Resource};

/// What HIP aligns every allocation to.
const ALIGNMENT: usize = 256;

/// Frees with `hipHostFree` if `PINNED`, else with `hipFree`.
struct Free<const PINNED: bool>;

impl<const PINNED: bool> Backing for Free<PINNED> {
    unsafe fn release(self: Box<Self>, raw: *mut c_void, pending: Pending) {
        // HIP would wait only for the allocating device. If we cannot wait, leaking is what is safe.
        if !raw.is_null() && pending.wait_on_host().is_ok() {
            // SAFETY: the allocation is ours, and no work uses it any more.
            let _ = unsafe {
                if PINNED {
                    call!(hipHostFree(raw))
                } else {
                    call!(hipFree(raw))
                }
            };
        }
    }
}

/// The size of an allocation of `len` elements.
#[inline]
pub(super) fn size_in_bytes<T>(len: usize) -> Result<usize> {
    const {
        assert!(
            align_of::<T>() <= ALIGNMENT,
            "HIP aligns allocations to 256 bytes at most"
        )
    };
    let bytes = len.checked_mul(size_of::<T>());
    (bytes.filter(|&bytes| isize::try_from(bytes).is_ok())).ok_or_else(|| {
        let message = format!(
            "cannot allocate {len} elements of {}: that is more bytes than there are addresses",
            type_name::<T>()
        );
        Error::new(ErrorKind::OutOfMemory, message)
    })
}

/// Allocates `len` elements through `allocator`, which an empty buffer does not need.
#[inline]
pub(super) fn with<T>(
    device: Device,
    len: usize,
    allocator: impl FnOnce(&mut *mut c_void, usize) -> Result<()>,
) -> Result<(*mut c_void, usize)> {
    let bytes = size_in_bytes::<T>(len)?;
    let mut raw = null_mut();
    if bytes > 0 {
        let _current = device.enter()?;
        allocator(&mut raw, bytes).map_err(|error| {
            error.context(format_args!("cannot allocate {bytes} bytes for {device}"))
        })?;
    }
    Ok((raw, bytes))
}

/// Uninitialised memory for `len` elements.
#[inline]
pub(super) fn new<T>(device: Device, kind: MemoryKind, len: usize) -> Result<Arc<Resource>> {
    // SAFETY: `raw` is a valid place for the result.
    let (raw, bytes) = with::<T>(device, len, |raw, bytes| unsafe {
        match kind {
            MemoryKind::Device | MemoryKind::Pooled => call!(hipMalloc(raw, bytes)),
            MemoryKind::Pinned => call!(hipHostMalloc(
                raw,
                bytes,
                hip_sys::hipHostMallocPortable | hip_sys::hipHostMallocMapped
            )),
            MemoryKind::Managed => call!(hipMallocManaged(raw, bytes, hip_sys::hipMemAttachGlobal)),
        }
    })?;
    // SAFETY: the allocation is new, and of this kind.
    Ok(unsafe { adopt(device, kind, raw, bytes) })
}

/// # Safety
/// `raw` is null or an allocation of this kind that nothing else frees.
#[inline]
pub(super) unsafe fn adopt(
    device: Device,
    kind: MemoryKind,
    raw: *mut c_void,
    bytes: usize,
) -> Arc<Resource> {
    let backing: Box<dyn Backing> = if kind == MemoryKind::Pinned {
        Box::new(Free::<true>)
    } else {
        Box::new(Free::<false>)
    };
    // SAFETY: the caller vouches for the allocation.
    unsafe { Resource::new(raw, raw.addr()..raw.addr() + bytes, device, kind, backing) }
}

/// Waits for the work on someone else's memory, and leaves the memory alone.
pub(super) struct Borrowed;

impl Backing for Borrowed {
    unsafe fn release(self: Box<Self>, _: *mut c_void, pending: Pending) {
        let _ = pending.wait_on_host();
    }
}
