//! Views of vectors.

use std::ffi::c_int;

use binding::{ensure, extent, int, require_extent};
use hip::{DeviceSlice, DeviceSliceMut};

use super::layout::Shape;
use super::matrix::MatrixView;
use super::require_aligned;
use crate::element::Element;
use crate::error::Result;

/// Evenly spaced elements of a slice. Its names are [`Vector`] and [`VectorMut`].
#[derive(Clone, Copy, Debug)]
pub struct VectorView<D> {
    data: D,
    len: usize,
    stride: c_int,
}

/// A vector that an operation reads. Operations take `impl Into<Vector>`, so a reference to any
/// buffer or slice will do. Its methods are those of [`VectorView`].
pub type Vector<'a, T> = VectorView<DeviceSlice<'a, T>>;

/// A vector that an operation writes. Operations take `impl Into<VectorMut>`, so `&mut` of any
/// buffer or slice will do. Its methods are those of [`VectorView`].
pub type VectorMut<'a, T> = VectorView<DeviceSliceMut<'a, T>>;

impl<D> VectorView<D> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    fn checked(available: usize, data: D, len: usize, stride: usize) -> Result<Self> {
        ensure!(
            stride > 0,
            InvalidValue,
            "a vector's stride must be at least 1"
        );
        require_extent(
            format_args!("a vector of {len} with a stride of {stride}"),
            extent([(len, stride)]),
            available,
        )?;
        let stride = int("the stride", stride)?;
        Ok(Self { data, len, stride })
    }

    /// As a matrix of one column, whose `rows` and `stride` are BLAS's `n` and increment.
    #[inline]
    fn column_at<T>(self, address: *mut T) -> Result<MatrixView<D>> {
        require_aligned(address)?;
        let shape = Shape {
            rows: int("the vector's length", self.len)?,
            columns: 1,
            stride: self.stride,
            count: 1,
            batch_stride: 0,
            row_major: true,
            conjugated: false,
        };
        Ok(MatrixView {
            data: self.data,
            shape,
        })
    }
}

impl<'a, T: Element> Vector<'a, T> {
    /// `len` elements of `data`, `stride` apart, such as a column of a row-major matrix.
    ///
    /// # Errors
    /// `BufferTooSmall` if they reach past the slice, and `InvalidValue` for a stride of 0.
    pub fn strided(data: impl Into<DeviceSlice<'a, T>>, len: usize, stride: usize) -> Result<Self> {
        let data = data.into();
        Self::checked(data.len(), data, len, stride)
    }

    #[inline]
    pub(crate) fn column(self) -> Result<MatrixView<DeviceSlice<'a, T>>> {
        self.column_at(self.data.as_raw())
    }
}

impl<'a, T: Element> VectorMut<'a, T> {
    /// As for [`Vector`].
    pub fn strided(
        data: impl Into<DeviceSliceMut<'a, T>>,
        len: usize,
        stride: usize,
    ) -> Result<Self> {
        let data = data.into();
        Self::checked(data.len(), data, len, stride)
    }

    /// The same vector as an input.
    pub fn as_vector(&self) -> Vector<'_, T> {
        let (data, len, stride) = (self.data.as_slice(), self.len, self.stride);
        VectorView { data, len, stride }
    }

    /// A shorter-lived copy of this view, for a call that would consume it.
    pub fn reborrow(&mut self) -> VectorMut<'_, T> {
        let (data, len, stride) = (self.data.reborrow(), self.len, self.stride);
        VectorView { data, len, stride }
    }

    #[inline]
    pub(crate) fn column(self) -> Result<MatrixView<DeviceSliceMut<'a, T>>> {
        let address = self.data.as_raw();
        self.column_at(address)
    }
}

macro_rules! from_slice {
    ($slice:ident) => {
        impl<'a, T: Element, S: Into<$slice<'a, T>>> From<S> for VectorView<$slice<'a, T>> {
            #[inline]
            fn from(data: S) -> Self {
                let data = data.into();
                let (len, stride) = (data.len(), 1);
                Self { data, len, stride }
            }
        }
    };
}

from_slice!(DeviceSlice);
from_slice!(DeviceSliceMut);
