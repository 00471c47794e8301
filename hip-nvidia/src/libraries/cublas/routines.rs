//! The routines whose arguments are the same in both libraries, but for the enums' numbers.

use std::{
    ffi::{c_int, c_void},
    ptr::NonNull,
};

use cudarc::cublas::sys::{
    cublasDiagType_t, cublasFillMode_t, cublasOperation_t, cublasSideMode_t,
};
use rocblas_sys::{
    rocblas_diagonal, rocblas_double_complex, rocblas_fill, rocblas_float_complex, rocblas_handle,
    rocblas_operation, rocblas_side, rocblas_status,
};

use super::{finish, handle::on, operation};
use crate::cuda::Outcome;

/// An argument of rocBLAS's, as cuBLAS takes it.
trait Translate<To> {
    fn translate(self) -> Outcome<To>;
}

impl Translate<c_int> for c_int {
    fn translate(self) -> Outcome<c_int> {
        Ok(self)
    }
}

impl<T, U> Translate<*const U> for *const T {
    fn translate(self) -> Outcome<*const U> {
        const { assert!(size_of::<T>() == size_of::<U>()) };
        Ok(self.cast())
    }
}

impl<T, U> Translate<*mut U> for *mut T {
    fn translate(self) -> Outcome<*mut U> {
        self.cast_const().translate().map(<*const U>::cast_mut)
    }
}

impl Translate<cublasOperation_t> for rocblas_operation {
    fn translate(self) -> Outcome<cublasOperation_t> {
        operation(self)
    }
}

macro_rules! enums {
    ($($from:ident => $to:ident { $($ours:ident => $theirs:ident),+ })+) => {$(
        impl Translate<$to> for $from {
            fn translate(self) -> Outcome<$to> {
                match self {
                    $($from::$ours => Ok($to::$theirs),)+
                    _ => Err(super::INVALID_VALUE),
                }
            }
        }
    )+};
}

enums! {
    rocblas_side => cublasSideMode_t { rocblas_side_left => CUBLAS_SIDE_LEFT, rocblas_side_right => CUBLAS_SIDE_RIGHT }
    rocblas_fill => cublasFillMode_t { rocblas_fill_lower => CUBLAS_FILL_MODE_LOWER, rocblas_fill_upper => CUBLAS_FILL_MODE_UPPER }
    rocblas_diagonal => cublasDiagType_t { rocblas_diagonal_unit => CUBLAS_DIAG_UNIT, rocblas_diagonal_non_unit => CUBLAS_DIAG_NON_UNIT }
}

/// Each row has a routine's parameters, over the element `T` and its real part `R`, and its two
/// names for each of the four precisions. A statement after the parameters runs first.
macro_rules! routines {
    ($($parameters:tt $($s:ident $cu_s:ident)?, $($d:ident $cu_d:ident)?, $c:ident $cu_c:ident, $z:ident $cu_z:ident;)+) => {
        routines!(@precision single f32, f32; $($($s $cu_s $parameters)?)+);
        routines!(@precision double f64, f64; $($($d $cu_d $parameters)?)+);
        routines!(@precision complex rocblas_float_complex, f32; $($c $cu_c $parameters)+);
        routines!(@precision double_complex rocblas_double_complex, f64; $($z $cu_z $parameters)+);
    };
    (@precision $module:ident $element:ty, $real:ty; $($ours:ident $theirs:ident ($($argument:ident: $type:ty),+ $(; $context:ident => $first:stmt)?))+) => {
        mod $module {
            use super::*;

            type T = $element;
            type R = $real;
            const PARTS: usize = size_of::<T>() / size_of::<R>();

            export! {
                in rocblas_sys;
                -> rocblas_status, through finish {$(
                    fn $ours(handle: rocblas_handle, $($argument: $type),+) {
                        on(handle, |context| {
                            $(let $context = context; $first)?
                            cu!(cublas::$theirs(context.cublas, $($argument.translate()?),+))
                        })
                    }
                )+}
            }
        }
    };
}

routines! {
    (n: c_int, alpha: *const T, x: *mut T, incx: c_int)
        rocblas_sscal cublasSscal_v2, rocblas_dscal cublasDscal_v2, rocblas_cscal cublasCscal_v2, rocblas_zscal cublasZscal_v2;
    (n: c_int, alpha: *const T, x: *const T, incx: c_int, y: *mut T, incy: c_int)
        rocblas_saxpy cublasSaxpy_v2, rocblas_daxpy cublasDaxpy_v2, rocblas_caxpy cublasCaxpy_v2, rocblas_zaxpy cublasZaxpy_v2;
    (n: c_int, x: *const T, incx: c_int, y: *mut T, incy: c_int)
        rocblas_scopy cublasScopy_v2, rocblas_dcopy cublasDcopy_v2, rocblas_ccopy cublasCcopy_v2, rocblas_zcopy cublasZcopy_v2;
    (n: c_int, x: *mut T, incx: c_int, y: *mut T, incy: c_int)
        rocblas_sswap cublasSswap_v2, rocblas_dswap cublasDswap_v2, rocblas_cswap cublasCswap_v2, rocblas_zswap cublasZswap_v2;
    (n: c_int, x: *mut T, incx: c_int, y: *mut T, incy: c_int, cosine: *const R, sine: *const R)
        rocblas_srot cublasSrot_v2, rocblas_drot cublasDrot_v2, rocblas_csrot cublasCsrot_v2, rocblas_zdrot cublasZdrot_v2;
    (n: c_int, x: *const T, incx: c_int, y: *const T, incy: c_int, result: *mut T)
        rocblas_sdot cublasSdot_v2, rocblas_ddot cublasDdot_v2, rocblas_cdotu cublasCdotu_v2, rocblas_zdotu cublasZdotu_v2;
    (n: c_int, x: *const T, incx: c_int, y: *const T, incy: c_int, result: *mut T)
        , , rocblas_cdotc cublasCdotc_v2, rocblas_zdotc cublasZdotc_v2;
    (n: c_int, x: *const T, incx: c_int, result: *mut R)
        rocblas_snrm2 cublasSnrm2_v2, rocblas_dnrm2 cublasDnrm2_v2, rocblas_scnrm2 cublasScnrm2_v2, rocblas_dznrm2 cublasDznrm2_v2;
    (n: c_int, x: *const T, incx: c_int, result: *mut R)
        rocblas_sasum cublasSasum_v2, rocblas_dasum cublasDasum_v2, rocblas_scasum cublasScasum_v2, rocblas_dzasum cublasDzasum_v2;
    (n: c_int, x: *const T, incx: c_int, result: *mut c_int)
        rocblas_isamax cublasIsamax_v2, rocblas_idamax cublasIdamax_v2, rocblas_icamax cublasIcamax_v2, rocblas_izamax cublasIzamax_v2;
    (n: c_int, x: *const T, incx: c_int, result: *mut c_int)
        rocblas_isamin cublasIsamin_v2, rocblas_idamin cublasIdamin_v2, rocblas_icamin cublasIcamin_v2, rocblas_izamin cublasIzamin_v2;
    (op: rocblas_operation, m: c_int, n: c_int, alpha: *const T, a: *const T, lda: c_int, x: *const T, incx: c_int,
     beta: *const T, y: *mut T, incy: c_int)
        rocblas_sgemv cublasSgemv_v2, rocblas_dgemv cublasDgemv_v2, rocblas_cgemv cublasCgemv_v2, rocblas_zgemv cublasZgemv_v2;
    (m: c_int, n: c_int, alpha: *const T, x: *const T, incx: c_int, y: *const T, incy: c_int, a: *mut T, lda: c_int)
        rocblas_sger cublasSger_v2, rocblas_dger cublasDger_v2, rocblas_cgeru cublasCgeru_v2, rocblas_zgeru cublasZgeru_v2;
    (m: c_int, n: c_int, alpha: *const T, x: *const T, incx: c_int, y: *const T, incy: c_int, a: *mut T, lda: c_int)
        , , rocblas_cgerc cublasCgerc_v2, rocblas_zgerc cublasZgerc_v2;
    (side: rocblas_side, fill: rocblas_fill, op: rocblas_operation, diagonal: rocblas_diagonal, m: c_int, n: c_int,
     alpha: *const T, a: *const T, lda: c_int, b: *mut T, ldb: c_int;
     context => if context.is_zero(alpha.cast::<R>(), PARTS) && m > 0 && n > 0 {
        let [pitch, width] = [ldb, m].map(|count| count as usize * size_of::<T>());
        return cu!(cuMemsetD2D8Async(b.addr() as u64, pitch, 0, width, n as usize, context.stream.cast()));
     })
        rocblas_strsm cublasStrsm_v2, rocblas_dtrsm cublasDtrsm_v2, rocblas_ctrsm cublasCtrsm_v2, rocblas_ztrsm cublasZtrsm_v2;
    (fill: rocblas_fill, op: rocblas_operation, n: c_int, k: c_int, alpha: *const T, a: *const T, lda: c_int,
     beta: *const T, c: *mut T, ldc: c_int;
     context => let k = if context.is_zero(alpha.cast::<R>(), PARTS) { 0 } else { k })
        rocblas_ssyrk cublasSsyrk_v2, rocblas_dsyrk cublasDsyrk_v2, rocblas_csyrk cublasCsyrk_v2, rocblas_zsyrk cublasZsyrk_v2;
    (op_a: rocblas_operation, op_b: rocblas_operation, m: c_int, n: c_int, alpha: *const T, a: *const T, lda: c_int,
     beta: *const T, b: *const T, ldb: c_int, c: *mut T, ldc: c_int)
        rocblas_sgeam cublasSgeam, rocblas_dgeam cublasDgeam, rocblas_cgeam cublasCgeam, rocblas_zgeam cublasZgeam;
}

pub(super) fn find(name: &str) -> Option<NonNull<c_void>> {
    [
        single::find,
        double::find,
        complex::find,
        double_complex::find,
    ]
    .iter()
    .find_map(|find| find(name))
}
