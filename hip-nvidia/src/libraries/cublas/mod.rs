//! rocBLAS over cuBLAS.

mod bytes;
mod gemm;
mod handle;
mod routines;

use std::{ffi::c_void, ptr::NonNull};

use cudarc::cublas::sys::cublasOperation_t;
use rocblas_sys::{rocblas_operation, rocblas_status};

use super::Toolkit;
use crate::cuda::{Code, Outcome};

pub(crate) static LIBRARY: Toolkit = Toolkit::new(
    "cuBLAS",
    &["libcublas.so.13", "libcublas.so.12"],
    &["cublas64_13.dll", "cublas64_12.dll"],
);

const ALLOC_FAILED: Code = 3;
const INVALID_VALUE: Code = 7;
const ARCH_MISMATCH: Code = 8;
const NOT_SUPPORTED: Code = 15;

pub(crate) fn find(name: &str) -> Option<NonNull<c_void>> {
    [handle::find, gemm::find, routines::find]
        .iter()
        .find_map(|find| find(name))
}

#[inline(always)]
fn finish(outcome: Outcome) -> rocblas_status {
    match outcome {
        Ok(()) => rocblas_status::rocblas_status_success,
        Err(ALLOC_FAILED) => rocblas_status::rocblas_status_memory_error,
        Err(INVALID_VALUE) => rocblas_status::rocblas_status_invalid_value,
        Err(ARCH_MISMATCH) => rocblas_status::rocblas_status_arch_mismatch,
        Err(NOT_SUPPORTED | crate::cuda::NOT_SUPPORTED) => {
            rocblas_status::rocblas_status_not_implemented
        }
        Err(_) => rocblas_status::rocblas_status_internal_error,
    }
}

#[inline(always)]
fn operation(operation: rocblas_operation) -> Outcome<cublasOperation_t> {
    match operation {
        rocblas_operation::rocblas_operation_none => Ok(cublasOperation_t::CUBLAS_OP_N),
        rocblas_operation::rocblas_operation_transpose => Ok(cublasOperation_t::CUBLAS_OP_T),
        rocblas_operation::rocblas_operation_conjugate_transpose => {
            Ok(cublasOperation_t::CUBLAS_OP_C)
        }
        _ => Err(INVALID_VALUE),
    }
}
