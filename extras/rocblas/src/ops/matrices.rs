//! Triangular solves, symmetric updates and sums of matrices.

use binding::ensure;
use rocblas_sys::{rocblas_diagonal, rocblas_fill, rocblas_side};

use crate::element::Scalar;
use crate::error::{Result, named};
use crate::handle::Handle;
use crate::view::{Matrix, MatrixMut, Shape};

/// Half of a square matrix, with the diagonal. It refers to the view, whatever its order in memory.
#[doc(alias = "rocblas_fill")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Triangle {
    /// The elements whose row is at least their column.
    Lower,
    /// The elements whose row is at most their column.
    Upper,
}

impl Triangle {
    /// The half that it is when the memory of `matrix` is read as column-major.
    fn stored_in(self, matrix: Shape) -> rocblas_fill {
        match (self == Self::Lower) != matrix.row_major {
            true => rocblas_fill::rocblas_fill_lower,
            false => rocblas_fill::rocblas_fill_upper,
        }
    }
}

/// The side of the unknown on which a triangular matrix stands.
#[doc(alias = "rocblas_side")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// `a · x`
    Left,
    /// `x · a`
    Right,
}

/// The diagonal of a triangular matrix.
#[doc(alias = "rocblas_diagonal")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Diagonal {
    /// It is read from the matrix.
    NonUnit,
    /// It is taken to be all ones.
    Unit,
}

impl Handle {
    /// Solves `a · x = alpha · b`, or `x · a = alpha · b`, and leaves `x` in `b`. Only one triangle
    /// of `a` is read. A zero on its diagonal gives infinities or NaN, as a division does.
    ///
    /// # Errors
    /// `ShapeMismatch` unless `a` is square and fits that side of `b`, or for a batch.
    #[doc(
        alias = "rocblas_strsm",
        alias = "rocblas_dtrsm",
        alias = "rocblas_ctrsm",
        alias = "rocblas_ztrsm"
    )]
    pub fn trsm<T: Scalar>(
        &self,
        side: Side,
        triangle: Triangle,
        diagonal: Diagonal,
        alpha: T,
        a: Matrix<'_, T>,
        b: MatrixMut<'_, T>,
    ) -> Result<()> {
        named("trsm", || {
            let (of_a, of_b) = (a.shape, b.shape);
            let size = if side == Side::Left {
                of_b.rows
            } else {
                of_b.columns
            };
            ensure!(
                of_a.is(size, size) && of_b.count == 1,
                ShapeMismatch,
                "a is {of_a} and b is {of_b}, but they must be single matrices, and a {size} × {size}"
            );
            if of_b.is_empty() {
                return Ok(());
            }
            let side = match (side == Side::Left) != of_b.row_major {
                true => rocblas_side::rocblas_side_left,
                false => rocblas_side::rocblas_side_right,
            };
            let diagonal = match diagonal {
                Diagonal::NonUnit => rocblas_diagonal::rocblas_diagonal_non_unit,
                Diagonal::Unit => rocblas_diagonal::rocblas_diagonal_unit,
            };
            let (fill, op) = (triangle.stored_in(of_a), of_a.operation(of_b.row_major)?);
            let [m, n] = of_b.stored_size();
            // rocBLAS's kernel for 33 to 128 systems forgets to conjugate the diagonal.
            let in_parts = of_a.conjugated && side == rocblas_side::rocblas_side_left && n <= 128;
            let most = if in_parts { 32 } else { n };
            // SAFETY: the views have these sizes, and each part is some whole columns of `b`.
            self.run_sized([a.read("a"), b.write("b")], |raw, [a, (b, ldb)]| unsafe {
                (0..n).step_by(most as usize).try_for_each(|first| {
                    let part = b
                        .cast::<T>()
                        .wrapping_add(first as usize * ldb as usize)
                        .cast();
                    let size = [m, most.min(n - first)];
                    T::trsm(raw, side, fill, op, diagonal, size, alpha, a, (part, ldb))
                })
            })
        })
    }

    /// `c = alpha · a · aᵀ + beta · c`, in one triangle of `c`. The other is left as it is.
    ///
    /// # Errors
    /// `ShapeMismatch` unless `a` is n × k and `c` is n × n, and `NotSupported` for a complex adjoint.
    #[doc(
        alias = "rocblas_ssyrk",
        alias = "rocblas_dsyrk",
        alias = "rocblas_csyrk",
        alias = "rocblas_zsyrk"
    )]
    pub fn syrk<T: Scalar>(
        &self,
        triangle: Triangle,
        alpha: T,
        a: Matrix<'_, T>,
        beta: T,
        c: MatrixMut<'_, T>,
    ) -> Result<()> {
        named("syrk", || {
            let (of_a, of_c, n) = (a.shape, c.shape, a.shape.rows);
            ensure!(
                of_c.is(n, n) && of_a.count == 1,
                ShapeMismatch,
                "a is {of_a} and c is {of_c}, but they must be single matrices, and c {n} × {n}"
            );
            ensure!(
                !of_a.conjugated,
                NotSupported,
                "a cannot be conjugated; copy it with `geam` first"
            );
            let (fill, op) = (triangle.stored_in(of_c), of_a.operation(false)?);
            // SAFETY: the views have these sizes.
            self.run_sized([a.read("a"), c.write("c")], |raw, [a, c]| unsafe {
                T::syrk(raw, fill, op, n, of_a.columns, alpha, a, beta, c)
            })
        })
    }

    /// `c = alpha · a + beta · b`. With a `beta` of 0 it copies, transposes or reorders `a`.
    ///
    /// # Errors
    /// `ShapeMismatch` unless the three are single matrices of one size.
    #[doc(
        alias = "rocblas_sgeam",
        alias = "rocblas_dgeam",
        alias = "rocblas_cgeam",
        alias = "rocblas_zgeam"
    )]
    pub fn geam<T: Scalar>(
        &self,
        alpha: T,
        a: Matrix<'_, T>,
        beta: T,
        b: Matrix<'_, T>,
        c: MatrixMut<'_, T>,
    ) -> Result<()> {
        named("geam", || {
            let shapes @ [of_a, of_b, of_c] = [a.shape, b.shape, c.shape];
            ensure!(
                shapes.iter().all(|shape| shape.is(of_c.rows, of_c.columns)),
                ShapeMismatch,
                "a is {of_a}, b is {of_b} and c is {of_c}, but they must be single matrices of one size"
            );
            if of_c.is_empty() {
                return Ok(());
            }
            let ops = [
                of_a.operation(of_c.row_major)?,
                of_b.operation(of_c.row_major)?,
            ];
            let operands = [a.read("a"), b.read("b"), c.write("c")];
            // SAFETY: the views have these sizes.
            self.run(operands, |raw, [a, b, c]| unsafe {
                T::geam(raw, ops, of_c.stored_size(), alpha, a, beta, b, c)
            })
        })
    }
}
