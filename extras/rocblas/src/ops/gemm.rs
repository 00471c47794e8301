//! Matrix products.

use binding::call;
use hip::Access;
use rocblas_sys::{rocblas_gemm_algo, rocblas_handle};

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
        mut c: MatrixMut<'_, O>,
    ) -> Result<()> {
        let fits = |input: &Shape| input.count == c.shape.count || input.count == 1;
        let (m, k, n) = (a.shape.rows, a.shape.columns, b.shape.columns);
        if (m, k, n) != (c.shape.rows, b.shape.rows, c.shape.columns)
            || !(fits(&a.shape) && fits(&b.shape))
        {
            return Err(misfit(&a.shape, &b.shape, &c.shape));
        }
        let output = c.data.as_raw();
        let accesses = [
            Access::read(a.data),
            Access::read(b.data),
            Access::write(&mut c.data),
        ];
        // SAFETY: the shapes fit, and the three are declared.
        let repeated = self.repeat(
            accesses,
            #[inline(always)]
            |raw| unsafe { product(raw, alpha, &a, &b, beta, output, &c.shape) },
        );
        named("gemm", || {
            repeated.unwrap_or_else(|| self.multiply(alpha, a, b, beta, c))
        })
    }

    /// [`gemm`](Self::gemm), for shapes that fit.
    #[inline(never)]
    pub(super) fn multiply<I: Element, O: ProductOf<I>>(
        &self,
        alpha: O::Compute,
        a: Matrix<'_, I>,
        b: Matrix<'_, I>,
        beta: O::Compute,
        c: MatrixMut<'_, O>,
    ) -> Result<()> {
        let (output, shape) = (c.data.as_raw(), c.shape);
        // SAFETY: the shapes fit, and the three are declared.
        self.run([a.read("a"), b.read("b"), c.write("c")], |raw, _| unsafe {
            product(raw, alpha, &a, &b, beta, output, &shape)
        })
    }
}

/// # Safety
/// `c` and `out` are those of a [`MatrixMut`] that fits the product, and the call is ordered.
#[inline(always)]
unsafe fn product<I: Element, O: ProductOf<I>>(
    raw: rocblas_handle,
    alpha: O::Compute,
    a: &Matrix<'_, I>,
    b: &Matrix<'_, I>,
    beta: O::Compute,
    c: *mut O,
    out: &Shape,
) -> Result<()> {
    if out.is_empty() {
        return Ok(());
    }
    let ([m, n], k) = (out.stored_size(), a.shape.columns);
    // The transpose of a · b is bᵀ · aᵀ.
    let (a, b) = if out.row_major { (b, a) } else { (a, b) };
    let (op_a, op_b) = (
        a.shape.operation(out.row_major)?,
        b.shape.operation(out.row_major)?,
    );
    let (of_a, of_b) = (&a.shape, &b.shape);
    let (a, b, c) = (a.data.as_raw().cast(), b.data.as_raw().cast(), c.cast());
    let (input, output) = (I::DATA_TYPE.as_raw(), O::DATA_TYPE.as_raw());
    let compute = O::Compute::DATA_TYPE.as_raw();
    let algorithm = rocblas_gemm_algo::rocblas_gemm_algo_standard;
    // SAFETY: the views have these sizes and types, and no two matrices of `c` overlap.
    unsafe {
        if out.count == 1 {
            return call! { rocblas_gemm_ex(
                raw, op_a, op_b, m, n, k,
                Host(alpha).ptr(), a, input, of_a.stride, b, input, of_b.stride,
                Host(beta).ptr(), c, output, out.stride, c, output, out.stride,
                compute, algorithm, 0, 0,
            ) };
        }
        let [step_a, step_b, step_c] = [of_a, of_b, out].map(|of| of.batch_stride.into());
        call! { rocblas_gemm_strided_batched_ex(
            raw, op_a, op_b, m, n, k,
            Host(alpha).ptr(), a, input, of_a.stride, step_a, b, input, of_b.stride, step_b,
            Host(beta).ptr(), c, output, out.stride, step_c, c, output, out.stride, step_c,
            out.count, compute, algorithm, 0, 0,
        ) }
    }
}

#[cold]
fn misfit(a: &Shape, b: &Shape, c: &Shape) -> Error {
    let message = format!("gemm: the product of a ({a}) and b ({b}) cannot be c ({c})");
    Error::new(ErrorKind::ShapeMismatch, message)
}
