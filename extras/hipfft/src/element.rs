//! The pairs of types that can be transformed, and the C function for each.

use std::ffi::{c_int, c_void};

use binding::call;
use hip::Pod;
use hipfft_sys::{hipfftHandle, hipfftType};
use num_complex::{Complex32, Complex64};

use crate::error::Result;

/// A type that a [`Plan`](crate::Plan) can transform into `O`: `f32` and `Complex32` into
/// `Complex32`, that into `f32`, and the same in `f64`. This trait is sealed.
pub trait Transform<O: Pod>: Pod + sealed::Transform<O> {
    /// The complex type of this precision.
    type Complex: Pod;
}

/// A [`Transform`] into a complex type.
pub trait Forward<O: Pod>: Transform<O> {}

/// A [`Transform`] from a complex type.
pub trait Inverse<O: Pod>: Transform<O> {}

pub(crate) mod sealed {
    use super::{Result, c_int, c_void, hipfftHandle, hipfftType};

    pub trait Transform<O> {
        const KIND: hipfftType;

        /// # Safety
        /// The plan is of this kind and unshared, and may write all that it transforms at both
        /// addresses.
        unsafe fn execute(
            plan: hipfftHandle,
            from: *mut c_void,
            to: *mut c_void,
            direction: c_int,
        ) -> Result<()>;
    }
}

macro_rules! transforms {
    ($($from:ty => $to:ty, $complex:ty, $($way:ident)&+, $kind:ident, $execute:ident($($direction:ident)?);)*) => {$(
        impl Transform<$to> for $from {
            type Complex = $complex;
        }

        $(impl $way<$to> for $from {})+

        impl sealed::Transform<$to> for $from {
            const KIND: hipfftType = hipfftType::$kind;

            unsafe fn execute(plan: hipfftHandle, from: *mut c_void, to: *mut c_void, _direction: c_int) -> Result<()> {
                $(let $direction = _direction;)?
                // SAFETY: the caller vouches for the plan and the memory.
                unsafe { call!($execute(plan, from.cast(), to.cast(), $($direction)?)) }
            }
        }
    )*};
}

transforms! {
    Complex32 => Complex32, Complex32, Forward & Inverse, HIPFFT_C2C, hipfftExecC2C(direction);
    Complex64 => Complex64, Complex64, Forward & Inverse, HIPFFT_Z2Z, hipfftExecZ2Z(direction);
    f32 => Complex32, Complex32, Forward, HIPFFT_R2C, hipfftExecR2C();
    f64 => Complex64, Complex64, Forward, HIPFFT_D2Z, hipfftExecD2Z();
    Complex32 => f32, Complex32, Inverse, HIPFFT_C2R, hipfftExecC2R();
    Complex64 => f64, Complex64, Inverse, HIPFFT_Z2D, hipfftExecZ2D();
}
