//! Copies from ordinary slices that do not wait.

use bytemuck::Pod;
use hip_sys::hipMemcpyKind;

use super::buffer::PinnedBuffer;
use super::copy::require_same_length;
use super::growable;
use super::slice::DeviceSliceMut;
use crate::error::Result;
use crate::ffi::call;
use crate::stream::{Access, Route, Stream};

impl Stream {
    /// Enqueues a copy from an ordinary slice of equal length, and returns at once.
    ///
    /// The values go through pinned memory that the stream reuses, so `source` is free again on
    /// return. It waits only when the device is behind by the stream's whole
    /// [`staging_limit`](crate::StreamOptions::staging_limit), and HIP may block if the target is
    /// host memory. A capture keeps the values, and each launch of the graph writes them.
    ///
    /// # Errors
    /// [`ErrorKind::LengthMismatch`](crate::ErrorKind::LengthMismatch), and
    /// [`ErrorKind::OutOfMemory`](crate::ErrorKind::OutOfMemory) if no memory can be pinned.
    #[doc(alias = "hipMemcpyHtoDAsync")]
    pub fn write<'a, T: Pod>(
        &self,
        source: &[T],
        target: impl Into<DeviceSliceMut<'a, T>>,
    ) -> Result<()> {
        if self.is_capturing() {
            return self.copy(&PinnedBuffer::from_slice(self.device(), source)?, target);
        }
        self.write_now(source, target.into())
    }

    /// Enqueues a write on the stream itself, even during a capture.
    pub(super) fn write_now<T: Pod>(
        &self,
        source: &[T],
        target: DeviceSliceMut<'_, T>,
    ) -> Result<()> {
        require_same_length(source.len(), target.len())?;
        match target.size_in_bytes() {
            0 => Ok(()),
            _ => self.write_bytes(bytemuck::cast_slice(source), Access::write(target)),
        }
    }

    fn write_bytes(&self, source: &[u8], target: Access<'_>) -> Result<()> {
        growable::require_mapped([None, Some(target.touch)], self.device())?;
        let route = match self.is_capturing() {
            true => Route::Immediate,
            false => Route::Copy,
        };
        self.submit(route, [target.touch], |stream| {
            self.staging()
                .send(&self.timeline, source, |from, offset, bytes| {
                    let (to, kind) = (
                        target.as_ptr().wrapping_byte_add(offset),
                        hipMemcpyKind::hipMemcpyDefault,
                    );
                    // SAFETY: the part is within the target, and stays staged until the copy is done.
                    unsafe { call!(hipMemcpyAsync(to, from, bytes, kind, stream)) }
                })
        })
    }
}
