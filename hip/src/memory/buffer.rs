//! Owned memory.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;
use std::sync::Arc;

use bytemuck::Pod;

use super::allocate;
use super::blocks::Lease;
use super::kind::{InModule, Managed, Memory, OnDevice, Pinned};
use super::region::{Region, describe_region};
use super::slice::{DeviceSlice, DeviceSliceMut};
use crate::device::Device;
use crate::error::Result;
use crate::ffi::Handle;
use crate::order::{MemoryKind, Resource};

/// An array that devices can use. Its names are [`DeviceBuffer`], [`PinnedBuffer`],
/// [`ManagedBuffer`] and [`GlobalBuffer`].
///
/// It can be dropped at any time: as `hipFree` does, the drop waits for the work that uses it,
/// unless it is from an [`Allocator`](crate::Allocator). If a graph has captured it, the memory
/// lives as long as the graph.
pub struct Buffer<T, M> {
    resource: Arc<Resource>,
    ptr: Handle<T>,
    len: usize,
    memory: M,
    /// After `resource`, so that the allocator gets the last reference unless a graph has one.
    lease: Option<Lease>,
}

/// An array in one device's memory. [`Stream::zeros`](crate::Stream::zeros) and
/// [`Stream::upload`](crate::Stream::upload) make one; its methods are those of [`Buffer`].
pub type DeviceBuffer<T> = Buffer<T, OnDevice>;

/// An array in page-locked host memory, for copies that overlap with other work. Kernels can use
/// it too. Its methods are those of [`Buffer`].
pub type PinnedBuffer<T> = Buffer<T, Pinned>;

/// An array that moves between the host and the devices as they use it. Its methods are those of
/// [`Buffer`].
pub type ManagedBuffer<T> = Buffer<T, Managed>;

/// A `__device__` or `__constant__` variable, from [`Module::global`](crate::Module::global).
pub type GlobalBuffer<T> = Buffer<T, InModule>;

impl<T: Pod, M: Memory> Buffer<T, M> {
    /// # Safety
    /// `len` aligned elements at `ptr` are within `resource`, and no other buffer has them.
    #[inline]
    pub(crate) unsafe fn within(
        resource: Arc<Resource>,
        ptr: *mut T,
        len: usize,
        memory: M,
    ) -> Self {
        Self {
            resource,
            ptr: Handle(ptr),
            len,
            lease: None,
            memory,
        }
    }

    /// # Safety
    /// `resource` is a new allocation of `len` elements.
    #[inline]
    pub(super) unsafe fn whole(resource: Arc<Resource>, len: usize, memory: M) -> Self {
        let ptr = resource.raw().cast();
        // SAFETY: the caller vouches for the allocation.
        unsafe { Self::within(resource, ptr, len, memory) }
    }

    #[inline(always)]
    pub(super) fn region(&self) -> Region<'_, T> {
        Region {
            resource: &self.resource,
            ptr: self.ptr,
            len: self.len,
            exclusive: M::EXCLUSIVE,
            aliased: false,
            element: PhantomData,
        }
    }

    pub(super) fn memory(&self) -> &M {
        &self.memory
    }

    /// # Safety
    /// As for [`within`](Self::within).
    pub(super) unsafe fn set_len(&mut self, len: usize) {
        self.len = len;
    }

    describe_region!();

    /// A shared view of all the elements.
    #[inline(always)]
    pub fn as_slice(&self) -> DeviceSlice<'_, T> {
        DeviceSlice(self.region())
    }

    /// A mutable view of all the elements.
    #[inline(always)]
    pub fn as_mut_slice(&mut self) -> DeviceSliceMut<'_, T> {
        DeviceSliceMut(self.region())
    }

    /// A shared view of some of the elements.
    ///
    /// # Errors
    /// [`ErrorKind::OutOfBounds`](crate::ErrorKind::OutOfBounds), where a slice of the host would
    /// panic.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<DeviceSlice<'_, T>> {
        self.as_slice().slice(range)
    }

    /// A mutable view of some of the elements.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<DeviceSliceMut<'_, T>> {
        self.as_mut_slice().into_slice(range)
    }

    /// Mutable views of the elements before `mid`, and of the rest.
    pub fn split_at_mut(
        &mut self,
        mid: usize,
    ) -> Result<(DeviceSliceMut<'_, T>, DeviceSliceMut<'_, T>)> {
        self.as_mut_slice().into_split_at(mid)
    }

    /// All the elements twice, for a kernel that takes one buffer as both input and output. See
    /// [`DeviceSliceMut::in_place`].
    #[inline(always)]
    pub fn in_place(&mut self) -> (DeviceSlice<'_, T>, DeviceSliceMut<'_, T>) {
        self.as_mut_slice().in_place()
    }

    /// Waits for the work on the buffer, and leaves freeing it to the caller.
    pub(super) fn disown(mut self) -> *mut T {
        // A failure is the device's, and its next call reports it.
        let _ = self.region().access(true).touch.wait_on_host();
        self.resource.disown();
        std::mem::forget(self.lease.take());
        self.ptr.0
    }

    /// A shared view of the bytes.
    pub fn as_bytes(&self) -> DeviceSlice<'_, u8> {
        self.as_slice().as_bytes()
    }

    /// A mutable view of the bytes.
    pub fn as_bytes_mut(&mut self) -> DeviceSliceMut<'_, u8> {
        self.as_mut_slice().into_bytes()
    }
}

impl<T: Pod> DeviceBuffer<T> {
    /// # Safety
    /// `block` has room for `len` elements, and is the one that `lease` holds.
    #[inline]
    pub(super) unsafe fn leased(block: Arc<Resource>, len: usize, lease: Lease) -> Self {
        // SAFETY: the caller vouches for the block.
        let mut buffer = unsafe { Self::whole(block, len, OnDevice) };
        buffer.lease = Some(lease);
        buffer
    }

    pub(super) fn into_byte_buffer(self) -> DeviceBuffer<u8> {
        Buffer {
            len: self.size_in_bytes(),
            resource: self.resource,
            ptr: Handle(self.ptr.0.cast()),
            memory: OnDevice,
            lease: self.lease,
        }
    }

    /// Allocates without initialising, which saves [`Stream::zeros`](crate::Stream::zeros) its fill.
    ///
    /// # Safety
    /// Each element is written before it is read.
    #[doc(alias = "hipMalloc", alias = "hipFree")]
    #[inline]
    pub unsafe fn uninit(device: Device, len: usize) -> Result<Self> {
        let resource = allocate::new::<T>(device, MemoryKind::Device, len)?;
        // SAFETY: the allocation is new.
        Ok(unsafe { Self::whole(resource, len, OnDevice) })
    }

    /// Takes over memory that was allocated elsewhere, and frees it in the end.
    ///
    /// # Safety
    /// `raw` is from `hipMalloc` on `device` and holds `len` initialised elements. No work on it is
    /// pending, and nothing else uses or frees it from now on.
    pub unsafe fn from_raw(device: Device, raw: *mut T, len: usize) -> Self {
        // SAFETY: the caller vouches for the allocation.
        unsafe {
            Self::whole(
                allocate::adopt(device, MemoryKind::Device, raw.cast(), len * size_of::<T>()),
                len,
                OnDevice,
            )
        }
    }

    /// Waits for the work on the buffer, and gives up its memory for the caller to free, after any
    /// graph that uses it.
    ///
    /// Memory from an [`Allocator`](crate::Allocator) cannot be freed on its own, and stays for the
    /// life of the process. So do a pooled buffer's pool and stream.
    pub fn into_raw(self) -> *mut T {
        self.disown()
    }

    /// Uses device memory that stays someone else's, such as a framework's tensor. Dropping the
    /// buffer waits for our work on it.
    ///
    /// # Safety
    /// `raw` points at `len` aligned, initialised elements on `device`. They stay allocated until
    /// this buffer and the graphs that capture it are dropped, outside any callback. The caller
    /// orders other users' work against ours.
    pub unsafe fn borrow_raw(device: Device, raw: *mut T, len: usize) -> Self {
        let span = raw.addr()..raw.addr() + len * size_of::<T>();
        // SAFETY: the caller vouches for the memory, and `Borrowed` frees nothing.
        unsafe {
            Self::whole(
                Resource::new(
                    raw.cast(),
                    span,
                    device,
                    MemoryKind::Device,
                    Box::new(allocate::Borrowed),
                ),
                len,
                OnDevice,
            )
        }
    }
}

impl<'a, T: Pod, M: Memory> From<&'a Buffer<T, M>> for DeviceSlice<'a, T> {
    #[inline(always)]
    fn from(buffer: &'a Buffer<T, M>) -> Self {
        buffer.as_slice()
    }
}

impl<'a, T: Pod, M: Memory> From<&'a mut Buffer<T, M>> for DeviceSliceMut<'a, T> {
    #[inline(always)]
    fn from(buffer: &'a mut Buffer<T, M>) -> Self {
        buffer.as_mut_slice()
    }
}

impl<T: Pod, M: Memory> fmt::Debug for Buffer<T, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.region().describe("Buffer", f)
    }
}
