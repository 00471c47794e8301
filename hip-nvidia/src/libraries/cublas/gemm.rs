//! Matrix products. cuBLAS has no separate output, so `d` must be `c`.

use std::ffi::{c_int, c_void};

use cudarc::cublas::sys::{cublasComputeType_t, cublasGemmAlgo_t, cudaDataType};
use rocblas_sys::{
    rocblas_datatype, rocblas_gemm_algo, rocblas_handle, rocblas_operation, rocblas_status,
};

use super::bytes::{Matrix, Product};
use super::handle::{Context, on};
use super::{NOT_SUPPORTED, finish, operation};
use crate::cuda::Outcome;

#[inline(always)]
fn data(data_type: rocblas_datatype) -> Outcome<cudaDataType> {
    Ok(match data_type {
        rocblas_datatype::rocblas_datatype_f16_r => cudaDataType::CUDA_R_16F,
        rocblas_datatype::rocblas_datatype_bf16_r => cudaDataType::CUDA_R_16BF,
        rocblas_datatype::rocblas_datatype_f32_r => cudaDataType::CUDA_R_32F,
        rocblas_datatype::rocblas_datatype_f64_r => cudaDataType::CUDA_R_64F,
        rocblas_datatype::rocblas_datatype_f32_c => cudaDataType::CUDA_C_32F,
        rocblas_datatype::rocblas_datatype_f64_c => cudaDataType::CUDA_C_64F,
        rocblas_datatype::rocblas_datatype_i8_r => cudaDataType::CUDA_R_8I,
        rocblas_datatype::rocblas_datatype_i32_r => cudaDataType::CUDA_R_32I,
        _ => return Err(NOT_SUPPORTED),
    })
}

#[inline(always)]
fn compute(data_type: rocblas_datatype) -> Outcome<cublasComputeType_t> {
    match data(data_type)? {
        cudaDataType::CUDA_R_32F | cudaDataType::CUDA_C_32F => {
            Ok(cublasComputeType_t::CUBLAS_COMPUTE_32F)
        }
        cudaDataType::CUDA_R_64F | cudaDataType::CUDA_C_64F => {
            Ok(cublasComputeType_t::CUBLAS_COMPUTE_64F)
        }
        cudaDataType::CUDA_R_32I => Ok(cublasComputeType_t::CUBLAS_COMPUTE_32I),
        _ => Err(NOT_SUPPORTED),
    }
}

/// `k`, or 0 if `alpha` leaves the product out.
///
/// # Safety
/// `alpha` is a scalar of the type `sums`, valid in the handle's pointer mode.
#[inline(always)]
unsafe fn depth(
    context: &Context,
    k: c_int,
    alpha: *const c_void,
    sums: rocblas_datatype,
) -> c_int {
    // SAFETY: the caller's promise.
    let is_zero = unsafe {
        match sums {
            rocblas_datatype::rocblas_datatype_f32_r => context.is_zero(alpha.cast::<f32>(), 1),
            rocblas_datatype::rocblas_datatype_f32_c => context.is_zero(alpha.cast::<f32>(), 2),
            rocblas_datatype::rocblas_datatype_f64_r => context.is_zero(alpha.cast::<f64>(), 1),
            rocblas_datatype::rocblas_datatype_f64_c => context.is_zero(alpha.cast::<f64>(), 2),
            _ => false,
        }
    };
    if is_zero { 0 } else { k }
}

fn matrix(first: *const c_void, op: rocblas_operation, lead: c_int, step: i64) -> Matrix {
    match op {
        rocblas_operation::rocblas_operation_none => Matrix(first.addr(), [1, lead.into(), step]),
        _ => Matrix(first.addr(), [lead.into(), 1, step]),
    }
}

#[inline(always)]
fn needs_our_kernel(outcome: Outcome, context: &Context, types: [rocblas_datatype; 4]) -> bool {
    use rocblas_datatype as T;
    let (input, output) = (T::rocblas_datatype_i8_r, T::rocblas_datatype_i32_r);
    outcome == Err(NOT_SUPPORTED)
        && context.has_host_scalars
        && types == [input, input, output, output]
}

export! {
    in rocblas_sys;
    -> rocblas_status, through finish {
        fn rocblas_gemm_ex(
            handle: rocblas_handle, op_a: rocblas_operation, op_b: rocblas_operation, m: c_int, n: c_int, k: c_int,
            alpha: *const c_void,
            a: *const c_void, a_type: rocblas_datatype, lda: c_int,
            b: *const c_void, b_type: rocblas_datatype, ldb: c_int,
            beta: *const c_void,
            c: *const c_void, c_type: rocblas_datatype, ldc: c_int,
            d: *mut c_void, d_type: rocblas_datatype, ldd: c_int,
            sums: rocblas_datatype, _algorithm: rocblas_gemm_algo, _solution: i32, _flags: u32,
        ) {
            if (c, c_type, ldc) != (d.cast_const(), d_type, ldd) {
                return Err(NOT_SUPPORTED);
            }
            on(handle, |context| {
                let outcome = cu!(cublas::cublasGemmEx(
                    context.cublas, operation(op_a)?, operation(op_b)?, m, n, depth(context, k, alpha, sums),
                    alpha, a, data(a_type)?, lda, b, data(b_type)?, ldb, beta, d, data(d_type)?, ldd,
                    compute(sums)?, cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
                ));
                if !needs_our_kernel(outcome, context, [a_type, b_type, d_type, sums]) {
                    return outcome;
                }
                let plain = rocblas_operation::rocblas_operation_none;
                let matrices = [matrix(a, op_a, lda, 0), matrix(b, op_b, ldb, 0), matrix(c, plain, ldc, 0)];
                Product(matrices, [m, n, k, 1, *alpha.cast(), *beta.cast()]).launch(context.stream)
            })
        }
        fn rocblas_gemm_strided_batched_ex(
            handle: rocblas_handle, op_a: rocblas_operation, op_b: rocblas_operation, m: c_int, n: c_int, k: c_int,
            alpha: *const c_void,
            a: *const c_void, a_type: rocblas_datatype, lda: c_int, step_a: i64,
            b: *const c_void, b_type: rocblas_datatype, ldb: c_int, step_b: i64,
            beta: *const c_void,
            c: *const c_void, c_type: rocblas_datatype, ldc: c_int, step_c: i64,
            d: *mut c_void, d_type: rocblas_datatype, ldd: c_int, step_d: i64,
            count: c_int, sums: rocblas_datatype, _algorithm: rocblas_gemm_algo, _solution: i32, _flags: u32,
        ) {
            if (c, c_type, ldc, step_c) != (d.cast_const(), d_type, ldd, step_d) {
                return Err(NOT_SUPPORTED);
            }
            on(handle, |context| {
                let outcome = cu!(cublas::cublasGemmStridedBatchedEx(
                    context.cublas, operation(op_a)?, operation(op_b)?, m, n, depth(context, k, alpha, sums),
                    alpha, a, data(a_type)?, lda, step_a, b, data(b_type)?, ldb, step_b,
                    beta, d, data(d_type)?, ldd, step_d,
                    count, compute(sums)?, cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
                ));
                if !needs_our_kernel(outcome, context, [a_type, b_type, d_type, sums]) {
                    return outcome;
                }
                let plain = rocblas_operation::rocblas_operation_none;
                let matrices = [matrix(a, op_a, lda, step_a), matrix(b, op_b, ldb, step_b), matrix(c, plain, ldc, step_c)];
                Product(matrices, [m, n, k, count, *alpha.cast(), *beta.cast()]).launch(context.stream)
            })
        }
    }
}
