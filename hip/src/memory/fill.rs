//! Setting every element to one value.

use std::ffi::c_void;

use bytemuck::Pod;
use hip_sys::{hipMemcpyKind, hipStream_t};

use super::allocate;
use super::buffer::DeviceBuffer;
use super::kind::OnDevice;
use super::slice::DeviceSliceMut;
use crate::error::Result;
use crate::ffi::call;
use crate::order::{MemoryKind, Recording};
use crate::stream::{Access, Route, Stream};

/// The most memory that a graph holds for its fills with one value. Larger fills take more copies.
const SEED_BYTES: usize = 1 << 20;

impl Stream {
    /// Allocates `len` elements on the stream's device, and enqueues zeroing them.
    ///
    /// During a capture they are zeroed now, and again by each launch of the graph.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<DeviceBuffer<T>> {
        // SAFETY: the elements are written before the buffer is handed out.
        self.zeroed(unsafe { DeviceBuffer::uninit(self.device(), len) }?)
    }

    pub(super) fn zeroed<T: Pod>(&self, mut buffer: DeviceBuffer<T>) -> Result<DeviceBuffer<T>> {
        // The graph may never be launched, and the buffer can be read without it.
        self.fill_bytes(Access::write(&mut buffer), &[0])?;
        if let Some((recording, _)) = Recording::of(&self.timeline) {
            self.capture_fill(&recording, buffer.as_bytes_mut(), &[0])?;
        }
        Ok(buffer)
    }

    /// Enqueues setting every element of `target` to `value`. HIP may block if the target is
    /// host memory.
    #[doc(
        alias = "hipMemset",
        alias = "hipMemsetAsync",
        alias = "hipMemsetD16Async",
        alias = "hipMemsetD32Async"
    )]
    pub fn fill<'a, T: Pod>(
        &self,
        target: impl Into<DeviceSliceMut<'a, T>>,
        value: T,
    ) -> Result<()> {
        let element = bytemuck::bytes_of(&value);
        match Recording::of(&self.timeline) {
            Some((recording, _)) => {
                self.capture_fill(&recording, target.into().into_bytes(), element)
            }
            None => self.fill_bytes(Access::write(target), element),
        }
    }

    /// Captures a fill as copies from a buffer that is filled now.
    ///
    /// A graph's own fills cannot be trusted on HIP 6. It keeps their values in memory that the null
    /// stream reuses, and it fills host memory when the graph is instantiated, not at its launches.
    fn capture_fill(
        &self,
        recording: &Recording,
        mut target: DeviceSliceMut<'_, u8>,
        element: &[u8],
    ) -> Result<()> {
        let len = target.len();
        if len == 0 {
            return Ok(());
        }
        let is_one_byte = element.iter().all(|&byte| byte == element[0]);
        let pattern = if is_one_byte { &element[..1] } else { element };
        // A power of two, so that fills of growing sizes need few seeds between them.
        let size = (len.min(SEED_BYTES).next_power_of_two()).next_multiple_of(pattern.len());
        // SAFETY: a seed has `size` bytes or more, and is written once, before anything reads it.
        let wrap = |memory| unsafe { DeviceBuffer::<u8>::whole(memory, size, OnDevice) };
        let seed = wrap(recording.seed(pattern, size, || {
            let memory = allocate::new::<u8>(self.device(), MemoryKind::Device, size)?;
            self.fill_bytes(Access::write(&mut wrap(memory.clone())), pattern)?;
            Ok(memory)
        })?);
        let mut done = len.min(size);
        self.copy(seed.slice(..done)?, target.slice_mut(..done)?)?;
        while done < len {
            let (more, (filled, mut rest)) = (done.min(len - done), target.split_at_mut(done)?);
            self.copy(filled.slice(..more)?, rest.slice_mut(..more)?)?;
            done += more;
        }
        Ok(())
    }

    /// Enqueues a fill on the stream itself, even during a capture.
    fn fill_bytes(&self, target: Access<'_>, element: &[u8]) -> Result<()> {
        let (start, bytes) = (target.as_ptr(), target.size_in_bytes());
        if bytes == 0 {
            return Ok(());
        }
        let fits = |width: &usize| {
            element.len().is_multiple_of(*width) && start.addr().is_multiple_of(*width)
        };
        let repeats = |width: &usize| {
            element
                .chunks(*width)
                .all(|word| word == &element[..*width])
        };
        // SAFETY: every call stays within the target, and `fits` has checked the alignment.
        self.submit(Route::Immediate, [target.touch], |stream| unsafe {
            if let Some(width) = [1, 2, 4].into_iter().filter(fits).find(repeats) {
                return memset(start, &element[..width], bytes / width, stream);
            }
            // HIP fills with 4 bytes at most, so write one element and keep doubling it. Unlike a
            // copy from the host, this does not block.
            let width = [4, 2].into_iter().find(fits).unwrap_or(1);
            for (i, word) in element.chunks(width).enumerate() {
                memset(start.wrapping_byte_add(i * width), word, 1, stream)?;
            }
            let mut done = element.len();
            while done < bytes {
                let more = done.min(bytes - done);
                call!(hipMemcpyAsync(
                    start.wrapping_byte_add(done),
                    start,
                    more,
                    hipMemcpyKind::hipMemcpyDefault,
                    stream
                ))?;
                done += more;
            }
            Ok(())
        })
    }
}

/// # Safety
/// `word` has 1, 2 or 4 bytes, and `start` is aligned to that and has room for `count` of them.
unsafe fn memset(start: *mut c_void, word: &[u8], count: usize, stream: hipStream_t) -> Result<()> {
    // SAFETY: the caller vouches for the memory.
    unsafe {
        match *word {
            [a, b, c, d] => call!(hipMemsetD32Async(
                start,
                i32::from_ne_bytes([a, b, c, d]),
                count,
                stream
            )),
            [a, b] => call!(hipMemsetD16Async(
                start,
                u16::from_ne_bytes([a, b]),
                count,
                stream
            )),
            _ => call!(hipMemsetAsync(start, word[0].into(), count, stream)),
        }
    }
}
