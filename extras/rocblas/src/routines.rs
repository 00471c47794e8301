//! The C function that each routine has for each scalar type.

use std::ffi::{c_int, c_void};

use binding::call;
use num_complex::{Complex32, Complex64};
use rocblas_sys::{
    rocblas_diagonal, rocblas_fill, rocblas_handle, rocblas_operation, rocblas_side,
};

use crate::error::Result;

/// A scalar on the host, aligned as the C++ complex types are.
#[repr(C, align(16))]
pub(crate) struct Host<T>(pub(crate) T);

impl<T> Host<T> {
    #[inline(always)]
    pub(crate) fn ptr(&self) -> *const c_void {
        std::ptr::from_ref(self).cast()
    }
}

/// An address, with a matrix's leading dimension or a vector's increment.
pub(crate) type Strided = (*mut c_void, c_int);

/// Each row has a routine, its C functions for `f32`, `f64`, `Complex32` and `Complex64`, and the
/// arguments that they get after the handle.
macro_rules! routines {
    ($($name:ident $parameters:tt = $s:ident, $d:ident, $c:ident, $z:ident $arguments:tt;)+) => {
        /// Each is the C function for the type, and has its requirements.
        #[allow(unreachable_pub, clippy::missing_safety_doc, clippy::too_many_arguments)]
        pub trait Routines: Sized {
            $(routines!(@declare $name $parameters);)+
        }
        impl Routines for f32 { $(routines!(@define $name $parameters $s $arguments);)+ }
        impl Routines for f64 { $(routines!(@define $name $parameters $d $arguments);)+ }
        impl Routines for Complex32 { $(routines!(@define $name $parameters $c $arguments);)+ }
        impl Routines for Complex64 { $(routines!(@define $name $parameters $z $arguments);)+ }
    };
    (@declare $name:ident($($parameters:tt)+)) => {
        unsafe fn $name(handle: rocblas_handle, $($parameters)+) -> Result<()>;
    };
    (@define $name:ident($($parameters:tt)+) $function:ident($($argument:expr),+)) => {
        #[inline]
        unsafe fn $name(handle: rocblas_handle, $($parameters)+) -> Result<()> {
            // SAFETY: the caller vouches for the arguments, and the casts only give addresses a type.
            unsafe { call!($function(handle, $($argument as _),+)) }
        }
    };
}

routines! {
    scal(n: c_int, alpha: Self, x: Strided)
        = rocblas_sscal, rocblas_dscal, rocblas_cscal, rocblas_zscal(n, Host(alpha).ptr(), x.0, x.1);
    axpy(n: c_int, alpha: Self, x: Strided, y: Strided)
        = rocblas_saxpy, rocblas_daxpy, rocblas_caxpy, rocblas_zaxpy(n, Host(alpha).ptr(), x.0, x.1, y.0, y.1);
    copy(n: c_int, x: Strided, y: Strided)
        = rocblas_scopy, rocblas_dcopy, rocblas_ccopy, rocblas_zcopy(n, x.0, x.1, y.0, y.1);
    swap(n: c_int, x: Strided, y: Strided)
        = rocblas_sswap, rocblas_dswap, rocblas_cswap, rocblas_zswap(n, x.0, x.1, y.0, y.1);
    rot(n: c_int, x: Strided, y: Strided, cosine: *const c_void, sine: *const c_void)
        = rocblas_srot, rocblas_drot, rocblas_csrot, rocblas_zdrot(n, x.0, x.1, y.0, y.1, cosine, sine);
    // The reductions share one signature.
    dot(n: c_int, x: Strided, y: Strided, result: *mut c_void)
        = rocblas_sdot, rocblas_ddot, rocblas_cdotu, rocblas_zdotu(n, x.0, x.1, y.0, y.1, result);
    dotc(n: c_int, x: Strided, y: Strided, result: *mut c_void)
        = rocblas_sdot, rocblas_ddot, rocblas_cdotc, rocblas_zdotc(n, x.0, x.1, y.0, y.1, result);
    nrm2(n: c_int, x: Strided, _y: Strided, result: *mut c_void)
        = rocblas_snrm2, rocblas_dnrm2, rocblas_scnrm2, rocblas_dznrm2(n, x.0, x.1, result);
    asum(n: c_int, x: Strided, _y: Strided, result: *mut c_void)
        = rocblas_sasum, rocblas_dasum, rocblas_scasum, rocblas_dzasum(n, x.0, x.1, result);
    iamax(n: c_int, x: Strided, _y: Strided, result: *mut c_void)
        = rocblas_isamax, rocblas_idamax, rocblas_icamax, rocblas_izamax(n, x.0, x.1, result);
    iamin(n: c_int, x: Strided, _y: Strided, result: *mut c_void)
        = rocblas_isamin, rocblas_idamin, rocblas_icamin, rocblas_izamin(n, x.0, x.1, result);
    gemv(op: rocblas_operation, size: [c_int; 2], alpha: Self, a: Strided, x: Strided, beta: Self, y: Strided)
        = rocblas_sgemv, rocblas_dgemv, rocblas_cgemv, rocblas_zgemv
        (op, size[0], size[1], Host(alpha).ptr(), a.0, a.1, x.0, x.1, Host(beta).ptr(), y.0, y.1);
    ger(size: [c_int; 2], alpha: Self, x: Strided, y: Strided, a: Strided)
        = rocblas_sger, rocblas_dger, rocblas_cgeru, rocblas_zgeru
        (size[0], size[1], Host(alpha).ptr(), x.0, x.1, y.0, y.1, a.0, a.1);
    gerc(size: [c_int; 2], alpha: Self, x: Strided, y: Strided, a: Strided)
        = rocblas_sger, rocblas_dger, rocblas_cgerc, rocblas_zgerc
        (size[0], size[1], Host(alpha).ptr(), x.0, x.1, y.0, y.1, a.0, a.1);
    trsm(
        side: rocblas_side, fill: rocblas_fill, op: rocblas_operation, diagonal: rocblas_diagonal,
        size: [c_int; 2], alpha: Self, a: Strided, b: Strided
    ) = rocblas_strsm, rocblas_dtrsm, rocblas_ctrsm, rocblas_ztrsm
        (side, fill, op, diagonal, size[0], size[1], Host(alpha).ptr(), a.0, a.1, b.0, b.1);
    syrk(fill: rocblas_fill, op: rocblas_operation, n: c_int, k: c_int, alpha: Self, a: Strided, beta: Self, c: Strided)
        = rocblas_ssyrk, rocblas_dsyrk, rocblas_csyrk, rocblas_zsyrk
        (fill, op, n, k, Host(alpha).ptr(), a.0, a.1, Host(beta).ptr(), c.0, c.1);
    geam(ops: [rocblas_operation; 2], size: [c_int; 2], alpha: Self, a: Strided, beta: Self, b: Strided, c: Strided)
        = rocblas_sgeam, rocblas_dgeam, rocblas_cgeam, rocblas_zgeam
        (ops[0], ops[1], size[0], size[1], Host(alpha).ptr(), a.0, a.1, Host(beta).ptr(), b.0, b.1, c.0, c.1);
}
