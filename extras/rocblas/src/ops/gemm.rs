//! Matrix products.

use binding::call;
use rocblas_sys::rocblas_gemm_algo;

use crate::element::{Element, ProductOf};
use crate::error::{Error, ErrorKind, Result, named};
use crate::handle::Handle;
use crate::routines::Host;
use crate::view::{Matrix, MatrixMut, Shape};

impl Handle {
    /// `c = a · b`. See [`gemm`](Self::gemm).
    #[inline]
    pub fn matmul<I: Element, O: ProductOf<I>>(
        &self,
        a: Matrix<'_, I>,
        b: Matrix<'_, I>,
        c: MatrixMut<'_, O>,
    ) -> Result<()> {
        self.gemm(O::ONE, a, b, O::ZERO, c)
    }

    /// `c = alpha · a · b + beta · c`, for each matrix of a batch. With a `beta` of 0, `c` is not read.
    ///
    /// An input that is a single matrix is used throughout the batch. The three may have different
    /// orders, and [`ProductOf`] lists the element types.
    ///
    /// # Errors
    /// `ShapeMismatch` unless `a` is m × k, `b` is k × n and `c` is m × n, with batches that agree.
    #[doc(alias = "rocblas_gemm_ex", alias = "rocblas_gemm_strided_batched_ex")]
    #[doc(
        alias = "rocblas_sgemm",
        alias = "rocblas_dgemm",
        alias = "rocblas_cgemm",
        alias = "rocblas_zgemm"
    )]
    #[inline]
    pub fn gemm<I: Element, O: ProductOf<I>>(
        &self,
        alpha: O::Compute,
        a: Matrix<'_, I>,
        b: Matrix<'_, I>,
        beta: O::Compute,
        c: MatrixMut<'_, O>,
    ) -> Result<()> {
        let fits = |input: Shape| input.count == c.shape.count || input.count == 1;
        if (a.shape.rows, a.shape.columns, b.shape.columns)
            != (c.shape.rows, b.shape.rows, c.shape.columns)
            || !(fits(a.shape) && fits(b.shape))
        {
            return Err(misfit(a.shape, b.shape, c.shape));
        }
        named("gemm", || self.multiply(alpha, a, b, beta, c))
    }

    /// [`gemm`](Self::gemm), for shapes that fit.
    #[inline(always)]
    pub(super) fn multiply<I: Element, O: ProductOf<I>>(
        &self,
        alpha: O::Compute,
        a: Matrix<'_, I>,
        b: Matrix<'_, I>,
        beta: O::Compute,
        c: MatrixMut<'_, O>,
    ) -> Result<()> {
        if c.shape.is_empty() {
            return Ok(());
        }
        let [of_a, of_b, out] = [a.shape, b.shape, c.shape].map(|shape| shape.beside(c.shape));
        // The transpose of a · b is bᵀ · aᵀ.
        let (left, right, operands) = match c.shape.row_major {
            true => (of_b, of_a, [b.read("b"), a.read("a"), c.write("c")]),
            false => (of_a, of_b, [a.read("a"), b.read("b"), c.write("c")]),
        };
        let (op_a, op_b) = (left.operation()?, right.operation()?);
        let (m, n, k) = (out.rows, out.columns, left.columns);
        let (input, output) = (I::DATA_TYPE.as_raw(), O::DATA_TYPE.as_raw());
        let compute = O::Compute::DATA_TYPE.as_raw();
        let algorithm = rocblas_gemm_algo::rocblas_gemm_algo_standard;
        // SAFETY: the views have these sizes and types, and no two matrices of `c` overlap.
        self.run(operands, |raw, [(a, lda), (b, ldb), (c, ldc)]| unsafe {
            if out.count == 1 {
                return call! { rocblas_gemm_ex(
                    raw, op_a, op_b, m, n, k,
                    Host(alpha).ptr(), a, input, lda, b, input, ldb,
                    Host(beta).ptr(), c, output, ldc, c, output, ldc,
                    compute, algorithm, 0, 0,
                ) };
            }
            let [step_a, step_b, step_c] = [left, right, out].map(|of| of.batch_stride.into());
            call! { rocblas_gemm_strided_batched_ex(
                raw, op_a, op_b, m, n, k,
                Host(alpha).ptr(), a, input, lda, step_a, b, input, ldb, step_b,
                Host(beta).ptr(), c, output, ldc, step_c, c, output, ldc, step_c,
                out.count, compute, algorithm, 0, 0,
            ) }
        })
    }
}

#[cold]
fn misfit(a: Shape, b: Shape, c: Shape) -> Error {
    let message = format!("gemm: the product of a ({a}) and b ({b}) cannot be c ({c})");
    Error::new(ErrorKind::ShapeMismatch, message)
}
