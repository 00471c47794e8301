//! hipFFT over cuFFT, whose calls, transform constants and statuses it copies.

use std::ffi::{c_int, c_void};
use std::ptr::without_provenance_mut;

use cudarc::cufft::sys::{cufftHandle, cufftType};
use hip_sys::hipStream_t;
use hipfft_sys::{double2, float2, hipfftHandle, hipfftResult, hipfftType};

use super::Toolkit;
use crate::cuda::{Outcome, store};

pub(crate) static LIBRARY: Toolkit = Toolkit::new(
    "cuFFT",
    &["libcufft.so.12", "libcufft.so.11"],
    &["cufft64_12.dll", "cufft64_11.dll"],
);

fn finish(outcome: Outcome) -> hipfftResult {
    match outcome {
        Ok(()) => hipfftResult::HIPFFT_SUCCESS,
        Err(shared @ ..=16) => hipfftResult(shared),
        Err(_) => hipfftResult::HIPFFT_INTERNAL_ERROR,
    }
}

/// cuFFT's handle is a number. It is kept as an address, one higher so that it is never null.
fn number(plan: hipfftHandle) -> cufftHandle {
    plan.addr().wrapping_sub(1) as cufftHandle
}

fn transform(kind: hipfftType) -> Outcome<cufftType> {
    use cufftType::{CUFFT_C2C, CUFFT_C2R, CUFFT_D2Z, CUFFT_R2C, CUFFT_Z2D, CUFFT_Z2Z};
    [
        CUFFT_C2C, CUFFT_R2C, CUFFT_C2R, CUFFT_Z2Z, CUFFT_D2Z, CUFFT_Z2D,
    ]
    .into_iter()
    .find(|&own| own as u32 == kind.0)
    .ok_or(hipfftResult::HIPFFT_INVALID_TYPE.0)
}

export! {
    in hipfft_sys;
    -> hipfftResult, through finish {
        fn hipfftCreate(plan: *mut hipfftHandle) {
            let mut number = 0;
            cu!(cufft::cufftCreate(&mut number))?;
            store(plan, without_provenance_mut(number as u32 as usize + 1))
        }
        fn hipfftDestroy(plan: hipfftHandle) { cu!(cufft::cufftDestroy(number(plan))) }
        fn hipfftMakePlanMany(
            plan: hipfftHandle, rank: c_int, lengths: *mut c_int,
            input: *mut c_int, input_stride: c_int, input_distance: c_int,
            output: *mut c_int, output_stride: c_int, output_distance: c_int,
            kind: hipfftType, batch: c_int, workspace: *mut usize,
        ) {
            cu!(cufft::cufftMakePlanMany(
                number(plan), rank, lengths, input, input_stride, input_distance,
                output, output_stride, output_distance, transform(kind)?, batch, workspace,
            ))
        }
        fn hipfftGetSize(plan: hipfftHandle, bytes: *mut usize) { cu!(cufft::cufftGetSize(number(plan), bytes)) }
        fn hipfftSetAutoAllocation(plan: hipfftHandle, on: c_int) { cu!(cufft::cufftSetAutoAllocation(number(plan), on)) }
        fn hipfftSetWorkArea(plan: hipfftHandle, area: *mut c_void) { cu!(cufft::cufftSetWorkArea(number(plan), area)) }
        fn hipfftSetStream(plan: hipfftHandle, stream: hipStream_t) { cu!(cufft::cufftSetStream(number(plan), stream.cast())) }
        fn hipfftExecC2C(plan: hipfftHandle, from: *mut float2, to: *mut float2, direction: c_int) {
            cu!(cufft::cufftExecC2C(number(plan), from.cast(), to.cast(), direction))
        }
        fn hipfftExecZ2Z(plan: hipfftHandle, from: *mut double2, to: *mut double2, direction: c_int) {
            cu!(cufft::cufftExecZ2Z(number(plan), from.cast(), to.cast(), direction))
        }
        fn hipfftExecR2C(plan: hipfftHandle, from: *mut f32, to: *mut float2) { cu!(cufft::cufftExecR2C(number(plan), from, to.cast())) }
        fn hipfftExecD2Z(plan: hipfftHandle, from: *mut f64, to: *mut double2) { cu!(cufft::cufftExecD2Z(number(plan), from, to.cast())) }
        fn hipfftExecC2R(plan: hipfftHandle, from: *mut float2, to: *mut f32) { cu!(cufft::cufftExecC2R(number(plan), from.cast(), to)) }
        fn hipfftExecZ2D(plan: hipfftHandle, from: *mut double2, to: *mut f64) { cu!(cufft::cufftExecZ2D(number(plan), from.cast(), to)) }
    }
}
