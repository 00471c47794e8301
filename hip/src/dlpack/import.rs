//! From a tensor to a buffer.

use std::any::type_name;
use std::ffi::c_void;

use super::data_type::{Element, assert_size};
use super::tensor::{Managed, Tensor, invalid};
use crate::error::Result;
use crate::memory::{DeviceBuffer, OnDevice, ReadOnly};
use crate::order::{Backing, MemoryKind, Pending, Resource};
use crate::stream::Access;

impl Backing for Managed {
    unsafe fn release(self: Box<Self>, _: *mut c_void, pending: Pending) {
        if pending.wait_on_host().is_err() {
            std::mem::forget(self);
        }
    }
}

impl Tensor {
    /// The memory from the tensor's first element to its last, which [`strides`](Self::strides)
    /// index. The producer gets it back when the buffer is dropped and our work on it is done.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidValue`](crate::ErrorKind::InvalidValue) if the tensor is read-only, or
    /// its elements are not of type `T`. It is then dropped, so ask
    /// [`is_read_only`](Self::is_read_only) and [`data_type`](Self::data_type) first.
    pub fn into_buffer<T: Element>(self) -> Result<DeviceBuffer<T>> {
        if self.is_read_only() {
            return Err(invalid("is read-only; take it with `into_read_only`"));
        }
        self.adopt()
    }

    /// As [`into_buffer`](Self::into_buffer), for a tensor that need not be writable.
    pub fn into_read_only<T: Element>(self) -> Result<ReadOnly<DeviceBuffer<T>>> {
        self.adopt().map(ReadOnly)
    }

    fn adopt<T: Element>(self) -> Result<DeviceBuffer<T>> {
        const { assert_size::<T>() };
        let (raw, name) = (self.managed.get().dl_tensor, type_name::<T>());
        if raw.dtype != T::DATA_TYPE {
            return Err(invalid(format_args!(
                "has elements of {:?}, which is not {name}",
                raw.dtype
            )));
        }
        let first = raw
            .data
            .wrapping_byte_add(raw.byte_offset as usize)
            .cast::<T>();
        let (len, device, stream) = (self.layout.extent, self.device(), self.stream);
        let end = (len
            .checked_mul(size_of::<T>())
            .and_then(|bytes| first.addr().checked_add(bytes)))
        .filter(|_| first.is_aligned() && (len == 0 || !raw.data.is_null()))
        .ok_or_else(|| {
            invalid(format_args!(
                "cannot have {len} aligned elements of {name} at {first:p}"
            ))
        })?;
        stream.forbid_capture("taking a tensor")?;
        // SAFETY: the tensor has these elements on this device, and keeps them until it is deleted.
        let mut buffer = unsafe {
            let (span, backing) = (first.addr()..end, Box::new(self.managed));
            let resource = Resource::new(raw.data, span, device, MemoryKind::Device, backing);
            DeviceBuffer::within(resource, first, len, OnDevice)
        };
        // Puts the producer's work on record, so that other streams wait for it.
        stream.enqueue(&[Access::write(&mut buffer)], |_| ())?;
        Ok(buffer)
    }
}
