//! How matrices lie in memory.

use std::ffi::c_int;
use std::fmt;

use binding::{bail, ensure, extent, int, require_extent};
use rocblas_sys::rocblas_operation;

use crate::error::Result;

/// How a matrix, or a batch of equal ones, lies in memory. All figures count elements, and each
/// must be below 2³¹.
///
/// ```
/// use rocblas::Layout;
///
/// // 100 tokens, each with 8 heads of 64 side by side, as one 100 × 64 matrix for each head.
/// let heads = Layout::row_major(100, 64).stride(8 * 64).batch(8).batch_stride(64);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    rows: usize,
    columns: usize,
    row_major: bool,
    stride: usize,
    count: usize,
    batch_stride: Option<usize>,
}

impl Layout {
    /// One matrix whose rows follow each other, as in C, NumPy and PyTorch.
    pub const fn row_major(rows: usize, columns: usize) -> Self {
        Self {
            rows,
            columns,
            row_major: true,
            stride: columns,
            count: 1,
            batch_stride: None,
        }
    }

    /// One matrix whose columns follow each other, as in Fortran and nalgebra.
    pub const fn column_major(rows: usize, columns: usize) -> Self {
        Self {
            row_major: false,
            stride: rows,
            ..Self::row_major(rows, columns)
        }
    }

    /// The distance from one row to the next, or from one column to the next if those are the major
    /// order. BLAS calls it the leading dimension.
    #[must_use]
    pub const fn stride(mut self, stride: usize) -> Self {
        self.stride = stride;
        self
    }

    /// `count` such matrices, by default one after the other.
    #[must_use]
    pub const fn batch(mut self, count: usize) -> Self {
        self.count = count;
        self
    }

    /// The distance from one matrix of the batch to the next. Inputs may overlap.
    #[must_use]
    pub const fn batch_stride(mut self, stride: usize) -> Self {
        self.batch_stride = Some(stride);
        self
    }

    /// Checks the layout against a slice of `len` elements.
    #[inline]
    pub(super) fn check(self, len: usize, is_output: bool) -> Result<Shape> {
        let (lines, width) = match self.row_major {
            true => (self.rows, self.columns),
            false => (self.columns, self.rows),
        };
        let is_empty = lines == 0 || width == 0 || self.count == 0;
        // A stride that is never taken may be anything, but rocBLAS would check it.
        let stride = if lines == 1 || is_empty {
            width.max(1)
        } else {
            self.stride
        };
        let step = match self.batch_stride {
            _ if self.count == 1 || is_empty => 0,
            Some(step) => step,
            None => lines.saturating_mul(self.stride),
        };
        ensure!(
            stride >= width,
            InvalidValue,
            "the stride is {stride}, but must be at least {width}"
        );
        let shape = Shape {
            rows: int("the number of rows", self.rows)?,
            columns: int("the number of columns", self.columns)?,
            stride: int("the stride", stride)?,
            count: int("the size of the batch", self.count)?,
            batch_stride: int("the stride of the batch", step)?,
            row_major: self.row_major,
            conjugated: false,
        };
        let axes = [(self.count, step), (lines, stride), (width, 1)];
        require_extent(format_args!("a view of {shape}"), extent(axes), len)?;
        if is_output && self.count > 1 && !is_empty {
            let follow = step >= (lines - 1) * stride + width;
            let interleave = step >= width && stride >= (self.count - 1) * step + width;
            ensure!(
                follow || interleave,
                InvalidValue,
                "the matrices of an output must lie apart, but {shape} has a stride of {stride} and a batch stride of {step}"
            );
        }
        Ok(shape)
    }
}

/// A [`Layout`] that was checked, in rocBLAS's integers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub(crate) rows: c_int,
    pub(crate) columns: c_int,
    pub(crate) stride: c_int,
    pub(crate) count: c_int,
    /// 0 for a single matrix, which is how rocBLAS repeats it through a batch.
    pub(crate) batch_stride: c_int,
    pub(crate) row_major: bool,
    pub(crate) conjugated: bool,
}

impl Shape {
    #[inline(always)]
    pub(crate) fn transposed(self) -> Self {
        Self {
            rows: self.columns,
            columns: self.rows,
            row_major: !self.row_major,
            ..self
        }
    }

    /// What turns the memory, read as a column-major matrix, into this one or into its transpose.
    /// rocBLAS writes only column-major matrices, so for a row-major output it gets the transposed problem.
    #[inline(always)]
    pub(crate) fn operation(&self, transposed: bool) -> Result<rocblas_operation> {
        match (self.row_major != transposed, self.conjugated) {
            (false, false) => Ok(rocblas_operation::rocblas_operation_none),
            (true, false) => Ok(rocblas_operation::rocblas_operation_transpose),
            (true, true) => Ok(rocblas_operation::rocblas_operation_conjugate_transpose),
            (false, true) => bail!(
                NotSupported,
                "rocBLAS conjugates only as it transposes; store the adjoint's matrix in the order of the output, or copy it with `geam`"
            ),
        }
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.rows == 0 || self.columns == 0 || self.count == 0
    }

    /// The rows and columns of the memory, read as a column-major matrix.
    #[inline(always)]
    pub(crate) fn stored_size(&self) -> [c_int; 2] {
        match self.row_major {
            true => [self.columns, self.rows],
            false => [self.rows, self.columns],
        }
    }

    /// Whether this is one matrix of that size.
    pub(crate) fn is(self, rows: c_int, columns: c_int) -> bool {
        (self.count, self.rows, self.columns) == (1, rows, columns)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.count {
            1 => write!(f, "{} × {}", self.rows, self.columns),
            count => write!(f, "{count} of {} × {}", self.rows, self.columns),
        }
    }
}
