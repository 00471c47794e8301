//! Owned views of device memory.

use std::fmt;
use std::ops::RangeBounds;
use std::sync::Arc;

use bytemuck::Pod;

use super::buffer::DeviceBuffer;
use super::region::{Region, describe_region};
use super::slice::{DeviceSlice, DeviceSliceMut};
use crate::error::Result;
use crate::ffi::Handle;

/// An owned view of a [`DeviceBuffer`], which can be cloned, split and sent: a tensor's storage.
/// The buffer is dropped with its last view.
///
/// `&view` will do wherever a call takes memory, to read or to write, and a kernel can have one
/// view as both input and output. Work is ordered by the elements that it touches, as ever.
///
/// ```
/// let stream = hip::Stream::new(hip::Device::new(0)?)?;
/// let whole = stream.upload(&[1u8, 2, 3, 4])?.into_shared();
/// let (head, tail) = whole.split_at(2)?;
/// stream.copy(&head, &tail)?;
/// assert_eq!(stream.download(&whole)?, [1, 2, 1, 2]);
/// # Ok::<(), hip::Error>(())
/// ```
///
/// The compiler does not keep these views apart. A copy or a library's operation whose output
/// overlaps another operand fails with [`ErrorKind::InUse`](crate::ErrorKind::InUse), which a
/// library's error gives through its `hip()`. If two threads are in calls on the same elements at
/// once, and one writes, the values are unspecified.
pub struct SharedBuffer<T> {
    buffer: Arc<DeviceBuffer<u8>>,
    ptr: Handle<T>,
    len: usize,
}

impl<T: Pod> DeviceBuffer<T> {
    /// An owned view of all the elements.
    pub fn into_shared(self) -> SharedBuffer<T> {
        let (ptr, len) = (Handle(self.as_raw()), self.len());
        let buffer = Arc::new(self.into_byte_buffer());
        SharedBuffer { buffer, ptr, len }
    }
}

impl<T: Pod> SharedBuffer<T> {
    #[inline(always)]
    fn region(&self) -> Region<'_, T> {
        Region {
            ptr: self.ptr,
            ..self.buffer.region().aliased().retype(self.len)
        }
    }

    fn share<U>(&self, region: Region<'_, U>) -> SharedBuffer<U> {
        SharedBuffer {
            buffer: self.buffer.clone(),
            ptr: region.ptr,
            len: region.len,
        }
    }

    describe_region!();

    /// A borrowed view of all the elements, to read.
    #[inline(always)]
    pub fn as_slice(&self) -> DeviceSlice<'_, T> {
        DeviceSlice(self.region())
    }

    /// A borrowed view of all the elements, to write.
    #[inline(always)]
    pub fn as_mut_slice(&self) -> DeviceSliceMut<'_, T> {
        DeviceSliceMut(self.region())
    }

    /// An owned view of some of the elements.
    ///
    /// # Errors
    /// [`ErrorKind::OutOfBounds`](crate::ErrorKind::OutOfBounds), where a slice of the host would
    /// panic.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        Ok(self.share(self.region().slice(range)?))
    }

    /// Owned views of the elements before `mid`, and of the rest.
    pub fn split_at(&self, mid: usize) -> Result<(Self, Self)> {
        let (head, tail) = self.region().split_at(mid)?;
        Ok((self.share(head), self.share(tail)))
    }

    /// The same memory as elements of another type. Size and alignment must allow it.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidValue`](crate::ErrorKind::InvalidValue) if they do not.
    pub fn cast<U: Pod>(&self) -> Result<SharedBuffer<U>> {
        Ok(self.share(self.region().cast()?))
    }

    /// Whether the buffer has no other view, so that an operation can reuse it for its result.
    ///
    /// A graph is no view, so during a capture keep a clone of whatever each launch must find unchanged.
    pub fn is_unique(&self) -> bool {
        Arc::strong_count(&self.buffer) == 1
    }
}

impl<T> Clone for SharedBuffer<T> {
    fn clone(&self) -> Self {
        Self {
            buffer: self.buffer.clone(),
            ..*self
        }
    }
}

impl<T: Pod> From<DeviceBuffer<T>> for SharedBuffer<T> {
    fn from(buffer: DeviceBuffer<T>) -> Self {
        buffer.into_shared()
    }
}

impl<'a, T: Pod> From<&'a SharedBuffer<T>> for DeviceSlice<'a, T> {
    #[inline(always)]
    fn from(view: &'a SharedBuffer<T>) -> Self {
        view.as_slice()
    }
}

impl<'a, T: Pod> From<&'a SharedBuffer<T>> for DeviceSliceMut<'a, T> {
    #[inline(always)]
    fn from(view: &'a SharedBuffer<T>) -> Self {
        view.as_mut_slice()
    }
}

impl<T: Pod> fmt::Debug for SharedBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.region().describe("SharedBuffer", f)
    }
}
