//! BLAS's level 2: a matrix and vectors.

use binding::ensure;

use crate::element::Scalar;
use crate::error::{Result, named};
use crate::handle::Handle;
use crate::view::{Matrix, MatrixMut, Shape, Vector, VectorMut};

impl Handle {
    /// `y = alpha · a · x + beta · y`. For other element types, or a batch, use
    /// [`gemm`](Self::gemm) with one column.
    ///
    /// # Errors
    /// `ShapeMismatch` unless `a` has a row for each element of `y` and a column for each of `x`.
    #[doc(
        alias = "rocblas_sgemv",
        alias = "rocblas_dgemv",
        alias = "rocblas_cgemv",
        alias = "rocblas_zgemv"
    )]
    pub fn gemv<'x, 'y, T: Scalar>(
        &self,
        alpha: T,
        mut a: Matrix<'_, T>,
        x: impl Into<Vector<'x, T>>,
        beta: T,
        y: impl Into<VectorMut<'y, T>>,
    ) -> Result<()> {
        named("gemv", || {
            let (x, y) = (x.into().column()?, y.into().column()?);
            let (of_a, of_x, of_y) = (a.shape, x.shape, y.shape);
            require_outer(of_a, ("y", of_y), ("x", of_x))?;
            // BLAS leaves `y` unscaled if `x` is empty, and conjugates only as it transposes.
            if of_x.is_empty() || (of_a.conjugated && !of_a.row_major) {
                a.shape.conjugated &= !of_x.is_empty();
                return self.multiply(alpha, a, x, beta, y);
            }
            let op = of_a.operation(false)?;
            let operands = [a.read("a"), x.read("x"), y.write("y")];
            // SAFETY: the views have these sizes.
            self.run(operands, |raw, [a, x, y]| unsafe {
                T::gemv(raw, op, of_a.stored_size(), alpha, a, x, beta, y)
            })
        })
    }

    /// `a += alpha · x · yᵀ`.
    ///
    /// # Errors
    /// `ShapeMismatch` unless `a` has a row for each element of `x` and a column for each of `y`.
    #[doc(
        alias = "rocblas_sger",
        alias = "rocblas_dger",
        alias = "rocblas_cgeru",
        alias = "rocblas_zgeru"
    )]
    pub fn ger<'x, 'y, T: Scalar>(
        &self,
        alpha: T,
        x: impl Into<Vector<'x, T>>,
        y: impl Into<Vector<'y, T>>,
        a: MatrixMut<'_, T>,
    ) -> Result<()> {
        named("ger", || {
            self.add_outer(alpha, x.into().column()?, y.into().column()?.t(), a)
        })
    }

    /// As [`ger`](Self::ger), with `y` conjugated.
    #[doc(alias = "rocblas_cgerc", alias = "rocblas_zgerc")]
    pub fn gerc<'x, 'y, T: Scalar>(
        &self,
        alpha: T,
        x: impl Into<Vector<'x, T>>,
        y: impl Into<Vector<'y, T>>,
        a: MatrixMut<'_, T>,
    ) -> Result<()> {
        named("gerc", || {
            self.add_outer(alpha, x.into().column()?, y.into().column()?.adjoint(), a)
        })
    }

    fn add_outer<T: Scalar>(
        &self,
        alpha: T,
        x: Matrix<'_, T>,
        y: Matrix<'_, T>,
        a: MatrixMut<'_, T>,
    ) -> Result<()> {
        require_outer(a.shape, ("x", x.shape), ("y", y.shape.transposed()))?;
        let (swap, conjugate) = (a.shape.row_major, y.shape.conjugated);
        // BLAS conjugates only the second vector.
        if swap && conjugate {
            return self.multiply(alpha, x, y, T::ONE, a);
        }
        let ger = if conjugate { T::gerc } else { T::ger };
        let size = a.shape.stored_size();
        let operands = [x.read("x"), y.read("y"), a.write("a")];
        // SAFETY: the views have these sizes.
        self.run(operands, |raw, [x, y, a]| unsafe {
            let (x, y) = if swap { (y, x) } else { (x, y) };
            ger(raw, size, alpha, x, y, a)
        })
    }
}

/// Refuses a matrix that is not as tall as the first column vector and as wide as the second is long.
fn require_outer(
    a: Shape,
    (tall, rows): (&str, Shape),
    (wide, columns): (&str, Shape),
) -> Result<()> {
    let (rows, columns) = (rows.rows, columns.rows);
    ensure!(
        a.is(rows, columns),
        ShapeMismatch,
        "a is {a}, but {tall} has {rows} elements and {wide} has {columns}"
    );
    Ok(())
}
