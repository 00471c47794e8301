//! Scratch memory for a library's calls.

use std::cell::{RefCell, RefMut};

use hip::{DeviceBuffer, Stream};

/// Scratch memory that grows. A call lists it as an [`Operand`](crate::Operand), so a graph keeps
/// alive the buffer that it captured.
#[derive(Debug)]
pub struct Workspace {
    stream: Stream,
    allocate: fn(&Stream, usize) -> hip::Result<DeviceBuffer<u8>>,
    direct: RefCell<DeviceBuffer<u8>>,
    /// Some kernels keep indices in the workspace, and another thread may launch a graph at any
    /// time. So graphs get a buffer of their own.
    captured: RefCell<DeviceBuffer<u8>>,
}

impl Workspace {
    /// An empty workspace for the calls on `stream`.
    pub fn new(stream: &Stream) -> hip::Result<Self> {
        Ok(Self {
            stream: stream.clone(),
            allocate: Stream::zeros,
            direct: RefCell::new(stream.zeros(0)?),
            captured: RefCell::new(stream.zeros(0)?),
        })
    }

    /// As [`new`](Self::new), without filling each new buffer with zeros.
    ///
    /// # Safety
    /// Each byte is written before it is read.
    pub unsafe fn uninit(stream: &Stream) -> hip::Result<Self> {
        Ok(Self {
            // SAFETY: the caller vouches for the reads.
            allocate: |stream, bytes| unsafe { DeviceBuffer::uninit(stream.device(), bytes) },
            ..Self::new(stream)?
        })
    }

    /// The buffer, grown to at least `bytes`. Its contents are arbitrary.
    ///
    /// # Panics
    /// If an earlier result is still borrowed.
    #[inline]
    pub fn get(&self, bytes: usize) -> hip::Result<RefMut<'_, DeviceBuffer<u8>>> {
        let mut buffer = if self.stream.is_capturing() {
            self.captured.borrow_mut()
        } else {
            self.direct.borrow_mut()
        };
        if buffer.len() < bytes {
            *buffer = (self.allocate)(&self.stream, bytes)?;
        }
        Ok(buffer)
    }
}
