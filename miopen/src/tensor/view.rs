//! Borrowed tensors.

use binding::{ensure, require_extent};
use hip::{Buffer, DeviceSlice, DeviceSliceMut, Memory, ReadOnly, SharedBuffer};

use super::descriptor::TensorDescriptor;
use crate::element::Element;
use crate::error::Result;

/// A descriptor and a slice that is known to have its type and to hold its extent.
///
/// ```
/// use miopen::{DataType, ErrorKind, TensorDescriptor, TensorView};
///
/// let stream = hip::Stream::new(hip::Device::new(0)?)?;
/// let buffer = stream.zeros::<f32>(6)?;
/// let matrix = TensorDescriptor::new(DataType::F32, &[2, 3])?;
///
/// assert!(TensorView::new(matrix, &buffer).is_ok());
/// let short = TensorView::new(matrix, buffer.slice(1..)?).unwrap_err();
/// assert_eq!(short.kind(), ErrorKind::BufferTooSmall);
/// # Ok::<(), miopen::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct TensorView<'a, T: Element> {
    pub(super) descriptor: TensorDescriptor,
    pub(super) data: DeviceSlice<'a, T>,
}

/// A [`TensorView`] that can be written. No two of its elements share a place.
#[derive(Debug)]
pub struct TensorViewMut<'a, T: Element> {
    pub(super) descriptor: TensorDescriptor,
    pub(super) data: DeviceSliceMut<'a, T>,
}

pub(super) fn require_fit<T: Element>(descriptor: &TensorDescriptor, len: usize) -> Result<()> {
    ensure!(
        descriptor.data_type() == T::DATA_TYPE,
        TypeMismatch,
        "the descriptor is {descriptor}, but the slice holds {}",
        T::DATA_TYPE
    );
    Ok(require_extent(descriptor, Some(descriptor.extent()), len)?)
}

pub(super) fn require_writable<T: Element>(
    descriptor: &TensorDescriptor,
    len: usize,
) -> Result<()> {
    ensure!(
        !descriptor.may_overlap(),
        LayoutMismatch,
        "{descriptor} cannot be written, since its axes overlap in memory"
    );
    require_fit::<T>(descriptor, len)
}

impl<'a, T: Element> TensorView<'a, T> {
    /// Views the start of `data` as a tensor.
    ///
    /// # Errors
    /// [`TypeMismatch`](crate::ErrorKind::TypeMismatch) unless the descriptor is of `T`, and
    /// [`BufferTooSmall`](crate::ErrorKind::BufferTooSmall) if it reaches past the slice.
    pub fn new(descriptor: TensorDescriptor, data: impl Into<DeviceSlice<'a, T>>) -> Result<Self> {
        let data = data.into();
        require_fit::<T>(&descriptor, data.len())?;
        Ok(Self { descriptor, data })
    }

    /// The type, dimensions and strides.
    pub fn descriptor(&self) -> &TensorDescriptor {
        &self.descriptor
    }

    /// The slice, which may be longer than the extent.
    pub fn data(&self) -> DeviceSlice<'a, T> {
        self.data
    }

    /// The same contiguous elements under other dimensions.
    pub fn reshape(self, lengths: &[usize]) -> Result<Self> {
        Self::new(self.descriptor.reshape(lengths)?, self.data)
    }
}

impl<'a, T: Element> TensorViewMut<'a, T> {
    /// Views the start of `data` as a tensor.
    ///
    /// # Errors
    /// As for [`TensorView::new`], and [`LayoutMismatch`](crate::ErrorKind::LayoutMismatch) if two
    /// elements may share a place.
    pub fn new(
        descriptor: TensorDescriptor,
        data: impl Into<DeviceSliceMut<'a, T>>,
    ) -> Result<Self> {
        let data = data.into();
        require_writable::<T>(&descriptor, data.len())?;
        Ok(Self { descriptor, data })
    }

    /// The type, dimensions and strides.
    pub fn descriptor(&self) -> &TensorDescriptor {
        &self.descriptor
    }

    /// The slice, which may be longer than the extent.
    pub fn into_data(self) -> DeviceSliceMut<'a, T> {
        self.data
    }

    /// The same contiguous elements under other dimensions.
    pub fn reshape(self, lengths: &[usize]) -> Result<Self> {
        Self::new(self.descriptor.reshape(lengths)?, self.data)
    }
}

/// A slice is a tensor of one dimension.
impl<'a, T: Element> From<DeviceSlice<'a, T>> for TensorView<'a, T> {
    fn from(data: DeviceSlice<'a, T>) -> Self {
        let descriptor = TensorDescriptor::new(T::DATA_TYPE, &[data.len()])
            .expect("a slice's size fits in usize");
        Self { descriptor, data }
    }
}

impl<'a, T: Element, M: Memory> From<&'a Buffer<T, M>> for TensorView<'a, T> {
    fn from(buffer: &'a Buffer<T, M>) -> Self {
        buffer.as_slice().into()
    }
}

impl<'a, T: Element, M: Memory> From<&'a ReadOnly<Buffer<T, M>>> for TensorView<'a, T> {
    fn from(buffer: &'a ReadOnly<Buffer<T, M>>) -> Self {
        buffer.as_slice().into()
    }
}

impl<'a, T: Element> From<&'a SharedBuffer<T>> for TensorView<'a, T> {
    fn from(view: &'a SharedBuffer<T>) -> Self {
        view.as_slice().into()
    }
}

impl<'a, T: Element> From<&'a SharedBuffer<T>> for TensorViewMut<'a, T> {
    fn from(view: &'a SharedBuffer<T>) -> Self {
        view.as_mut_slice().into()
    }
}

impl<'a, T: Element> From<DeviceSliceMut<'a, T>> for TensorViewMut<'a, T> {
    fn from(data: DeviceSliceMut<'a, T>) -> Self {
        let descriptor = TensorView::from(data.as_slice()).descriptor;
        Self { descriptor, data }
    }
}

impl<'a, T: Element, M: Memory> From<&'a mut Buffer<T, M>> for TensorViewMut<'a, T> {
    fn from(buffer: &'a mut Buffer<T, M>) -> Self {
        buffer.as_mut_slice().into()
    }
}

impl<'a, T: Element> From<&TensorView<'a, T>> for TensorView<'a, T> {
    fn from(view: &TensorView<'a, T>) -> Self {
        *view
    }
}

impl<'a, T: Element> From<&'a TensorViewMut<'_, T>> for TensorView<'a, T> {
    fn from(view: &'a TensorViewMut<'_, T>) -> Self {
        Self {
            descriptor: view.descriptor,
            data: (&view.data).into(),
        }
    }
}

impl<'a, T: Element> From<&'a mut TensorViewMut<'_, T>> for TensorViewMut<'a, T> {
    fn from(view: &'a mut TensorViewMut<'_, T>) -> Self {
        Self {
            descriptor: view.descriptor,
            data: view.data.reborrow(),
        }
    }
}
