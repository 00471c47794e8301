//! The host's side of pinned and managed buffers.

use std::fmt;
use std::ops::{Deref, DerefMut, RangeBounds};
use std::ptr::{NonNull, slice_from_raw_parts_mut};

use bytemuck::Pod;

use super::allocate;
use super::buffer::Buffer;
use super::kind::HostMemory;
use super::region::Region;
use crate::device::Device;
use crate::error::Result;
use crate::order::Claim;

impl<T: Pod, M: HostMemory> Buffer<T, M> {
    /// Allocates `len` zeros. Other devices than `device` can use them too.
    #[doc(
        alias = "hipHostMalloc",
        alias = "hipHostFree",
        alias = "hipMallocManaged"
    )]
    pub fn zeros(device: Device, len: usize) -> Result<Self> {
        // SAFETY: all the elements are written, and zero is a value of every `Pod`.
        unsafe { Self::initialised(device, len, |first| first.write_bytes(0, len)) }
    }

    /// Allocates a copy of `values`.
    pub fn from_slice(device: Device, values: &[T]) -> Result<Self> {
        // SAFETY: all the elements are written, and a new allocation overlaps nothing.
        unsafe {
            Self::initialised(device, values.len(), |first| {
                first.copy_from_nonoverlapping(values.as_ptr(), values.len())
            })
        }
    }

    /// # Safety
    /// `initialise` writes `len` elements.
    unsafe fn initialised(
        device: Device,
        len: usize,
        initialise: impl FnOnce(*mut T),
    ) -> Result<Self> {
        // SAFETY: the allocation is new.
        let buffer =
            unsafe { Self::whole(allocate::new::<T>(device, M::KIND, len)?, len, M::default()) };
        initialise(host_slice(buffer.region()).cast());
        Ok(buffer)
    }

    /// Takes over memory that was allocated elsewhere, and frees it in the end.
    ///
    /// # Safety
    /// `raw` holds `len` initialised elements and is from `hipMallocManaged` for a managed buffer,
    /// or from `hipHostMalloc`, portable and mapped, for a pinned one. No work on it is pending,
    /// and nothing else uses or frees it from now on.
    pub unsafe fn from_raw_host(device: Device, raw: *mut T, len: usize) -> Self {
        // SAFETY: the caller vouches for the allocation.
        unsafe {
            Self::whole(
                allocate::adopt(device, M::KIND, raw.cast(), len * size_of::<T>()),
                len,
                M::default(),
            )
        }
    }

    /// Waits for the work on the buffer, and gives up its memory for the caller to free, after any
    /// graph that uses it.
    pub fn into_raw(self) -> *mut T {
        self.disown()
    }

    /// Waits for the work that writes the buffer, and lets the host read it.
    ///
    /// A pinned buffer waits for nothing that was enqueued later. A managed one waits for all that
    /// is on that stream, unless an event or a synchronise has shown the work to be done.
    pub fn read(&self) -> Result<HostView<'_, T>> {
        self.read_range(..)
    }

    /// Waits for the work that uses the buffer, and lets the host change it.
    pub fn write(&mut self) -> Result<HostViewMut<'_, T>> {
        self.write_range(..)
    }

    /// As [`read`](Self::read), without waiting for work on the other elements.
    pub fn read_range(&self, range: impl RangeBounds<usize>) -> Result<HostView<'_, T>> {
        let region = self.region().slice(range)?;
        // SAFETY: those are the region's elements.
        unsafe { HostView::new(region, host_slice(region)) }
    }

    /// As [`write`](Self::write), without waiting for work on the other elements.
    pub fn write_range(&mut self, range: impl RangeBounds<usize>) -> Result<HostViewMut<'_, T>> {
        let region = self.region().slice(range)?;
        // SAFETY: those are the region's elements, and the view holds the mutable borrow.
        unsafe { HostViewMut::new(region, host_slice(region)) }
    }

    /// Waits for the work that writes the buffer, and copies the elements out.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        Ok(self.read()?.to_vec())
    }
}

/// An empty buffer has no allocation, yet a Rust slice cannot be null.
fn host_slice<T>(region: Region<'_, T>) -> *mut [T] {
    slice_from_raw_parts_mut(
        NonNull::new(region.ptr.0)
            .unwrap_or(NonNull::dangling())
            .as_ptr(),
        region.len,
    )
}

/// The elements of a pinned or managed buffer, as a `&[T]`.
///
/// While it lives, launching a graph that writes the buffer is an error.
pub struct HostView<'a, T> {
    // Not a reference, which would still count as live while the claim is released.
    elements: NonNull<[T]>,
    _claim: Claim<'a>,
}

/// The elements of a pinned or managed buffer, as a `&mut [T]`.
///
/// While it lives, launching a graph that uses the buffer is an error.
pub struct HostViewMut<'a, T>(HostView<'a, T>);

impl<'a, T> HostView<'a, T> {
    /// # Safety
    /// `elements` are those of `region`, at the host's address.
    pub(super) unsafe fn new(region: Region<'a, T>, elements: *mut [T]) -> Result<Self> {
        let claim = region.access(false).touch.claim_for_host()?;
        Ok(Self {
            // SAFETY: no write is pending. The borrow keeps new ones away, and the claim keeps graphs away.
            elements: NonNull::from(unsafe { &*elements }),
            _claim: claim,
        })
    }
}

impl<'a, T> HostViewMut<'a, T> {
    /// # Safety
    /// As for [`HostView::new`], and the buffer is borrowed mutably for `'a`.
    pub(super) unsafe fn new(region: Region<'a, T>, elements: *mut [T]) -> Result<Self> {
        let claim = region.access(true).touch.claim_for_host()?;
        Ok(Self(HostView {
            // SAFETY: no work is pending. The borrow keeps new work away, and the claim keeps graphs away.
            elements: NonNull::from(unsafe { &mut *elements }),
            _claim: claim,
        }))
    }
}

// SAFETY: a view stands for `&[T]` or `&mut [T]`, and its claim is released under a mutex.
unsafe impl<T: Send + Sync> Send for HostView<'_, T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Sync> Sync for HostView<'_, T> {}

impl<T> Deref for HostView<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: nothing else writes the elements while the view lives.
        unsafe { self.elements.as_ref() }
    }
}

impl<T> Deref for HostViewMut<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> DerefMut for HostViewMut<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: nothing else uses the elements while the view lives.
        unsafe { self.0.elements.as_mut() }
    }
}

impl<T: fmt::Debug> fmt::Debug for HostView<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T: fmt::Debug> fmt::Debug for HostViewMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
