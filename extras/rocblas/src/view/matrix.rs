//! Views of matrices.

use std::ffi::c_int;
use std::ops::Range;

use binding::{Operand, ensure};
use hip::{DeviceSlice, DeviceSliceMut};

use super::layout::{Layout, Shape};
use super::require_aligned;
use crate::element::Element;
use crate::error::Result;

/// A view as a call lists it: its memory, and its stride.
pub(crate) type Argument<'a> = (Operand<'a>, c_int);

/// A slice as a matrix, or as a batch of them. Its names are [`Matrix`] and [`MatrixMut`].
#[derive(Clone, Copy, Debug)]
pub struct MatrixView<D> {
    pub(crate) data: D,
    pub(crate) shape: Shape,
}

/// A matrix, or a batch of them, that an operation reads. Its methods are those of [`MatrixView`].
pub type Matrix<'a, T> = MatrixView<DeviceSlice<'a, T>>;

/// A matrix, or a batch of them, that an operation writes. Its methods are those of [`MatrixView`].
///
/// It borrows its memory mutably, so an output cannot be an input too:
///
/// ```compile_fail,E0502
/// # use rocblas::{Matrix, MatrixMut};
/// fn square(blas: &rocblas::Handle, values: &mut hip::DeviceBuffer<f32>) -> rocblas::Result<()> {
///     let a = Matrix::row_major(&*values, 2, 2)?;
///     blas.matmul(a, a, MatrixMut::row_major(&mut *values, 2, 2)?)
/// }
/// ```
pub type MatrixMut<'a, T> = MatrixView<DeviceSliceMut<'a, T>>;

impl<D> MatrixView<D> {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.shape.rows as usize
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.shape.columns as usize
    }

    /// The number of matrices.
    pub fn batch(&self) -> usize {
        self.shape.count as usize
    }

    /// The transpose. Nothing moves in memory.
    #[must_use]
    #[inline]
    pub fn t(mut self) -> Self {
        self.shape = self.shape.transposed();
        self
    }

    /// The shape of a part, and the index of its first element.
    fn part(&self, rows: Range<usize>, columns: Range<usize>) -> Result<(Shape, usize)> {
        let within = |range: &Range<usize>, end| range.start <= range.end && range.end <= end;
        ensure!(
            within(&rows, self.rows()) && within(&columns, self.columns()),
            ShapeMismatch,
            "rows {rows:?} and columns {columns:?} are not within {}",
            self.shape
        );
        let shape = Shape {
            rows: rows.len() as _,
            columns: columns.len() as _,
            ..self.shape
        };
        let start = match shape.row_major {
            _ if shape.is_empty() => 0,
            true => rows.start * shape.stride as usize + columns.start,
            false => columns.start * shape.stride as usize + rows.start,
        };
        Ok((shape, start))
    }
}

macro_rules! packed {
    ($slice:ident, $($order:ident),+) => {$(
        #[doc = concat!("The start of `data`, as [`Layout::", stringify!($order), "`].")]
        #[inline]
        pub fn $order(data: impl Into<$slice<'a, T>>, rows: usize, columns: usize) -> Result<Self> {
            Self::new(data, Layout::$order(rows, columns))
        }
    )+};
}

impl<'a, T: Element> Matrix<'a, T> {
    /// `data` as `layout` describes it.
    ///
    /// # Errors
    /// `BufferTooSmall` if the layout reaches past the slice, `TooLarge` for a figure of 2³¹ or
    /// more, and `InvalidValue` if the stride makes rows or columns overlap.
    #[inline]
    pub fn new(data: impl Into<DeviceSlice<'a, T>>, layout: Layout) -> Result<Self> {
        let data = data.into();
        require_aligned(data.as_raw())?;
        let shape = layout.check(data.len(), false)?;
        Ok(Self { data, shape })
    }

    packed!(DeviceSlice, row_major, column_major);

    /// The conjugate transpose, which for real numbers is [`t`](Self::t).
    ///
    /// Beside a matrix output, a complex one must be stored in the output's order, or the
    /// operation fails with `NotSupported`.
    #[must_use]
    pub fn adjoint(mut self) -> Self {
        self.shape.conjugated ^= T::DATA_TYPE.is_complex();
        self.t()
    }

    /// Some rows and columns, of each matrix in the batch.
    ///
    /// # Errors
    /// `ShapeMismatch` unless they are within the matrix.
    pub fn block(self, rows: Range<usize>, columns: Range<usize>) -> Result<Self> {
        let (shape, start) = self.part(rows, columns)?;
        let data = self.data.slice(start..)?;
        Ok(Self { data, shape })
    }

    #[inline(always)]
    pub(crate) fn read(self, name: &'static str) -> Argument<'a> {
        (Operand::read(name, self.data), self.shape.stride)
    }
}

impl<'a, T: Element> MatrixMut<'a, T> {
    /// `data` as `layout` describes it.
    ///
    /// # Errors
    /// As for [`Matrix`], and `InvalidValue` unless the matrices of a batch lie one after the
    /// other, or side by side within the stride.
    #[inline]
    pub fn new(data: impl Into<DeviceSliceMut<'a, T>>, layout: Layout) -> Result<Self> {
        let data = data.into();
        require_aligned(data.as_raw())?;
        let shape = layout.check(data.len(), true)?;
        Ok(Self { data, shape })
    }

    packed!(DeviceSliceMut, row_major, column_major);

    /// Some rows and columns, of each matrix in the batch.
    ///
    /// # Errors
    /// `ShapeMismatch` unless they are within the matrix.
    pub fn block(self, rows: Range<usize>, columns: Range<usize>) -> Result<Self> {
        let (shape, start) = self.part(rows, columns)?;
        let data = self.data.into_slice(start..)?;
        Ok(Self { data, shape })
    }

    /// The same matrix as an input.
    pub fn as_matrix(&self) -> Matrix<'_, T> {
        let (data, shape) = (self.data.as_slice(), self.shape);
        MatrixView { data, shape }
    }

    /// A shorter-lived copy of this view, for a call that would consume it.
    #[inline]
    pub fn reborrow(&mut self) -> MatrixMut<'_, T> {
        let (data, shape) = (self.data.reborrow(), self.shape);
        MatrixView { data, shape }
    }

    #[inline(always)]
    pub(crate) fn write(self, name: &'static str) -> Argument<'a> {
        (Operand::write(name, self.data), self.shape.stride)
    }
}
