//! The part of BLAS's level 1 that changes vectors.

use std::ffi::c_int;

use binding::ensure;

use crate::element::Scalar;
use crate::error::{Result, named};
use crate::handle::Handle;
use crate::routines::Host;
use crate::view::{Shape, Vector, VectorMut};

/// The length of two column vectors, which must be equally long.
#[inline]
pub(super) fn paired(x: Shape, y: Shape) -> Result<c_int> {
    let (n, other) = (x.rows, y.rows);
    ensure!(
        n == other,
        ShapeMismatch,
        "x has {n} elements, but y has {other}"
    );
    Ok(n)
}

/// Where there are two vectors, they must be equally long, or the error is `ShapeMismatch`.
impl Handle {
    /// `x *= alpha`.
    #[doc(
        alias = "rocblas_sscal",
        alias = "rocblas_dscal",
        alias = "rocblas_cscal",
        alias = "rocblas_zscal"
    )]
    pub fn scal<'x, T: Scalar>(&self, alpha: T, x: impl Into<VectorMut<'x, T>>) -> Result<()> {
        named("scal", || {
            let x = x.into().column()?;
            let n = x.shape.rows;
            // SAFETY: the view has this size.
            self.run([x.write("x")], |raw, [x]| unsafe {
                T::scal(raw, n, alpha, x)
            })
        })
    }

    /// `y += alpha · x`.
    #[doc(
        alias = "rocblas_saxpy",
        alias = "rocblas_daxpy",
        alias = "rocblas_caxpy",
        alias = "rocblas_zaxpy"
    )]
    pub fn axpy<'x, 'y, T: Scalar>(
        &self,
        alpha: T,
        x: impl Into<Vector<'x, T>>,
        y: impl Into<VectorMut<'y, T>>,
    ) -> Result<()> {
        named("axpy", || {
            let (x, y) = (x.into().column()?, y.into().column()?);
            let n = paired(x.shape, y.shape)?;
            // SAFETY: the views have these sizes.
            self.run([x.read("x"), y.write("y")], |raw, [x, y]| unsafe {
                T::axpy(raw, n, alpha, x, y)
            })
        })
    }

    /// `y = x`.
    #[doc(
        alias = "rocblas_scopy",
        alias = "rocblas_dcopy",
        alias = "rocblas_ccopy",
        alias = "rocblas_zcopy"
    )]
    pub fn copy<'x, 'y, T: Scalar>(
        &self,
        x: impl Into<Vector<'x, T>>,
        y: impl Into<VectorMut<'y, T>>,
    ) -> Result<()> {
        named("copy", || {
            let (x, y) = (x.into().column()?, y.into().column()?);
            let n = paired(x.shape, y.shape)?;
            // SAFETY: the views have these sizes.
            self.run([x.read("x"), y.write("y")], |raw, [x, y]| unsafe {
                T::copy(raw, n, x, y)
            })
        })
    }

    /// Exchanges the elements of `x` and `y`.
    #[doc(
        alias = "rocblas_sswap",
        alias = "rocblas_dswap",
        alias = "rocblas_cswap",
        alias = "rocblas_zswap"
    )]
    pub fn swap<'x, 'y, T: Scalar>(
        &self,
        x: impl Into<VectorMut<'x, T>>,
        y: impl Into<VectorMut<'y, T>>,
    ) -> Result<()> {
        named("swap", || {
            let (x, y) = (x.into().column()?, y.into().column()?);
            let n = paired(x.shape, y.shape)?;
            // SAFETY: the views have these sizes.
            self.run([x.write("x"), y.write("y")], |raw, [x, y]| unsafe {
                T::swap(raw, n, x, y)
            })
        })
    }

    /// Rotates each pair of elements: `(x, y) = (cosine · x + sine · y, cosine · y − sine · x)`.
    #[doc(
        alias = "rocblas_srot",
        alias = "rocblas_drot",
        alias = "rocblas_csrot",
        alias = "rocblas_zdrot"
    )]
    pub fn rot<'x, 'y, T: Scalar>(
        &self,
        x: impl Into<VectorMut<'x, T>>,
        y: impl Into<VectorMut<'y, T>>,
        cosine: T::Real,
        sine: T::Real,
    ) -> Result<()> {
        named("rot", || {
            let (x, y) = (x.into().column()?, y.into().column()?);
            let (n, cosine, sine) = (paired(x.shape, y.shape)?, Host(cosine), Host(sine));
            // SAFETY: the views have these sizes.
            self.run([x.write("x"), y.write("y")], |raw, [x, y]| unsafe {
                T::rot(raw, n, x, y, cosine.ptr(), sine.ptr())
            })
        })
    }
}
