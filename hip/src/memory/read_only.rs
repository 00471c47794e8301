//! Memory that must not be written.

use std::ops::Deref;

use bytemuck::Pod;

use super::buffer::Buffer;
use super::kind::Memory;
use super::slice::DeviceSlice;

/// A buffer that can only be read, such as a mapped file. It has the buffer's `&self` methods.
#[derive(Debug)]
pub struct ReadOnly<B>(pub(crate) B);

impl<B> Deref for ReadOnly<B> {
    type Target = B;

    fn deref(&self) -> &B {
        &self.0
    }
}

impl<'a, T: Pod, M: Memory> From<&'a ReadOnly<Buffer<T, M>>> for DeviceSlice<'a, T> {
    #[inline]
    fn from(buffer: &'a ReadOnly<Buffer<T, M>>) -> Self {
        buffer.as_slice()
    }
}
