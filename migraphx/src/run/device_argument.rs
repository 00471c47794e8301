//! Tensors in device memory.

use std::fmt;

use hip::{DeviceBuffer, DeviceSlice, DeviceSliceMut, Pod, Stream};

use crate::error::{Result, ensure};
use crate::value::{Argument, DataType, Element, Shape, Storage};

/// A tensor in device memory: the input or the result of
/// [`enqueue`](crate::CompiledProgram::enqueue).
///
/// It borrows a `hip` buffer for `'a`, or owns one. Like any buffer it can be used at once, on any
/// stream: work that reads it waits for the work that writes it.
pub struct DeviceArgument<'a> {
    shape: Shape,
    /// At least `shape.bytes()` long, and aligned for the type.
    memory: Memory<'a>,
}

pub(super) enum Memory<'a> {
    Borrowed(DeviceSlice<'a, u8>),
    Owned(DeviceBuffer<u8>),
}

impl<'a> DeviceArgument<'a> {
    /// Borrows a buffer as a row-major tensor with these lengths.
    pub fn from_slice<T: Element + Pod>(
        lengths: &[usize],
        data: impl Into<DeviceSlice<'a, T>>,
    ) -> Result<Self> {
        Self::with_shape(&Shape::new(T::DATA_TYPE, lengths)?, data)
    }

    /// Borrows a buffer as a tensor of this shape, which may have any strides.
    pub fn with_shape<T: Element + Pod>(
        shape: &Shape,
        data: impl Into<DeviceSlice<'a, T>>,
    ) -> Result<Self> {
        shape.require_type::<T>()?;
        Self::from_bytes(shape, data.into().as_bytes())
    }

    /// Borrows bytes as a tensor of any type, `bool` and the 8-bit floats included.
    pub fn from_bytes(shape: &Shape, bytes: impl Into<DeviceSlice<'a, u8>>) -> Result<Self> {
        let bytes = bytes.into();
        shape.require_fits(bytes.len())?;
        require_aligned(shape, bytes.as_raw().addr())?;
        Ok(Self::new(shape.clone(), Memory::Borrowed(bytes)))
    }

    pub(super) fn new(shape: Shape, memory: Memory<'a>) -> Self {
        Self { shape, memory }
    }

    /// The element type and the layout.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// The memory as it lies, which the shape's strides describe.
    pub fn as_bytes(&self) -> DeviceSlice<'_, u8> {
        let all = match &self.memory {
            Memory::Borrowed(slice) => *slice,
            Memory::Owned(buffer) => buffer.as_slice(),
        };
        all.slice(..self.shape.bytes())
            .expect("the memory covers the shape")
    }

    /// The elements, for a kernel or another library. It is an error if they are not of type `T`,
    /// or do not lie in row-major order.
    pub fn as_slice<T: Element + Pod>(&self) -> Result<DeviceSlice<'_, T>> {
        self.shape.require_type::<T>()?;
        ensure!(
            self.shape.is_standard(),
            InvalidShape,
            "{} is not in row-major order; use `as_bytes`",
            self.shape
        );
        Ok(self.as_bytes().cast()?)
    }

    /// Waits for the tensor, and copies it to the host.
    pub fn download(&self, stream: &Stream) -> Result<Argument<'static>> {
        let mut storage = Storage::filled(self.shape.bytes(), |_| {})?;
        stream.copy_to_host(self.as_bytes(), storage.make_mut()?)?;
        Argument::from_storage(self.shape.clone(), storage)
    }
}

impl DeviceArgument<'static> {
    /// Copies a tensor to the stream's device.
    pub fn upload(stream: &Stream, argument: &Argument<'_>) -> Result<Self> {
        Ok(Self::new(
            argument.shape().clone(),
            Memory::Owned(stream.upload(argument.as_bytes())?),
        ))
    }
}

/// A buffer of the caller's for one result of [`enqueue_into`](crate::CompiledProgram::enqueue_into).
#[derive(Debug)]
pub struct DeviceOutput<'a> {
    pub(super) data_type: Option<DataType>,
    pub(super) bytes: DeviceSliceMut<'a, u8>,
    pub(super) input: Option<&'a str>,
}

impl<'a> DeviceOutput<'a> {
    /// A buffer for a result whose elements are of type `T`.
    pub fn new<T: Element + Pod>(buffer: impl Into<DeviceSliceMut<'a, T>>) -> Self {
        Self {
            data_type: Some(T::DATA_TYPE),
            ..Self::from_bytes(buffer.into().into_bytes())
        }
    }

    /// Bytes for a result of any type.
    pub fn from_bytes(bytes: impl Into<DeviceSliceMut<'a, u8>>) -> Self {
        Self {
            data_type: None,
            bytes: bytes.into(),
            input: None,
        }
    }

    /// Makes the buffer the input `name` too, which has the result's shape: a decoder's past and
    /// present, or any other state.
    ///
    /// An operator that can update its input, such as `GroupQueryAttention`, then does so with no
    /// copy. Any other result is computed elsewhere, and copied into the buffer after the run. If it
    /// is a view of another such buffer, the run gives [`NotSupported`](crate::ErrorKind::NotSupported).
    #[must_use]
    pub fn in_place_of(mut self, name: &'a str) -> Self {
        self.input = Some(name);
        self
    }
}

pub(super) fn require_aligned(shape: &Shape, address: usize) -> Result<()> {
    let size = shape.data_type().size().max(1);
    ensure!(
        address.is_multiple_of(size),
        InvalidShape,
        "the memory of {shape} must be aligned to {size} bytes"
    );
    Ok(())
}

impl fmt::Debug for DeviceArgument<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.shape, self.as_bytes().device())
    }
}
