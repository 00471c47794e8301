//! Tensors that own their memory.

use binding::ensure;
use hip::{DeviceBuffer, DeviceSlice, DeviceSliceMut, Stream};

use super::descriptor::TensorDescriptor;
use super::view::{TensorView, TensorViewMut, require_writable};
use crate::element::Element;
use crate::error::Result;

/// A descriptor and the device buffer that holds its elements.
///
/// Operations take `&tensor` as an input and `&mut tensor` as an output. So do `hip`'s copies,
/// which see its memory in the order in which it is stored.
#[derive(Debug)]
pub struct Tensor<T: Element> {
    descriptor: TensorDescriptor,
    buffer: DeviceBuffer<T>,
}

impl<T: Element> Tensor<T> {
    /// Takes over a buffer, such as one from a [`hip::Allocator`].
    ///
    /// # Errors
    /// As for [`TensorViewMut::new`].
    pub fn new(descriptor: TensorDescriptor, buffer: DeviceBuffer<T>) -> Result<Self> {
        require_writable::<T>(&descriptor, buffer.len())?;
        Ok(Self { descriptor, buffer })
    }

    /// A contiguous tensor of zeros.
    pub fn zeros(stream: &Stream, lengths: &[usize]) -> Result<Self> {
        Self::zeros_like(stream, &TensorDescriptor::new(T::DATA_TYPE, lengths)?)
    }

    /// A tensor of zeros with this descriptor, such as an operation's `output`.
    pub fn zeros_like(stream: &Stream, descriptor: &TensorDescriptor) -> Result<Self> {
        require_writable::<T>(descriptor, descriptor.extent())?;
        Self::new(*descriptor, stream.zeros(descriptor.extent())?)
    }

    /// A contiguous tensor with these values, in row-major order.
    pub fn from_slice(stream: &Stream, lengths: &[usize], values: &[T]) -> Result<Self> {
        let descriptor = TensorDescriptor::new(T::DATA_TYPE, lengths)?;
        ensure!(
            descriptor.len() == values.len(),
            ShapeMismatch,
            "{descriptor} has {} elements, but there are {} values",
            descriptor.len(),
            values.len()
        );
        Self::new(descriptor, stream.upload(values)?)
    }

    /// The type, dimensions and strides.
    pub fn descriptor(&self) -> &TensorDescriptor {
        &self.descriptor
    }

    /// Borrows the tensor for reading.
    pub fn view(&self) -> TensorView<'_, T> {
        TensorView {
            descriptor: self.descriptor,
            data: (&self.buffer).into(),
        }
    }

    /// Borrows the tensor for writing.
    pub fn view_mut(&mut self) -> TensorViewMut<'_, T> {
        TensorViewMut {
            descriptor: self.descriptor,
            data: (&mut self.buffer).into(),
        }
    }

    /// The memory that the tensor spans, gaps included.
    pub fn as_slice(&self) -> DeviceSlice<'_, T> {
        self.buffer
            .slice(..self.descriptor.extent())
            .expect("`new` checked the extent")
    }

    /// The memory that the tensor spans, for writing.
    pub fn as_mut_slice(&mut self) -> DeviceSliceMut<'_, T> {
        self.buffer
            .slice_mut(..self.descriptor.extent())
            .expect("`new` checked the extent")
    }

    /// Gives up the buffer.
    pub fn into_buffer(self) -> DeviceBuffer<T> {
        self.buffer
    }

    /// Downloads the elements in row-major order, whatever the strides.
    pub fn to_vec(&self, stream: &Stream) -> Result<Vec<T>> {
        let descriptor = &self.descriptor;
        let stored = stream.download(self)?;
        if descriptor.is_contiguous() {
            return Ok(stored);
        }
        let offset = |mut index: usize| {
            descriptor
                .lengths()
                .iter()
                .zip(descriptor.strides())
                .rev()
                .fold(0, |offset, (dim, stride)| {
                    let position = index % dim;
                    index /= dim;
                    offset + position * stride
                })
        };
        Ok((0..descriptor.len())
            .map(|index| stored[offset(index)])
            .collect())
    }
}

impl<'a, T: Element> From<&'a Tensor<T>> for TensorView<'a, T> {
    fn from(tensor: &'a Tensor<T>) -> Self {
        tensor.view()
    }
}

impl<'a, T: Element> From<&'a mut Tensor<T>> for TensorViewMut<'a, T> {
    fn from(tensor: &'a mut Tensor<T>) -> Self {
        tensor.view_mut()
    }
}

impl<'a, T: Element> From<&'a Tensor<T>> for DeviceSlice<'a, T> {
    fn from(tensor: &'a Tensor<T>) -> Self {
        tensor.as_slice()
    }
}

impl<'a, T: Element> From<&'a mut Tensor<T>> for DeviceSliceMut<'a, T> {
    fn from(tensor: &'a mut Tensor<T>) -> Self {
        tensor.as_mut_slice()
    }
}
