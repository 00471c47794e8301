//! The types that can be generated, and the C functions for each.

use std::ffi::c_void;

use binding::call;
use hip::half::f16;
use rocrand_sys::{__half, rocrand_generator};

use crate::error::Result;

/// `f16`, `f32` or `f64`. This trait is sealed.
pub trait Float: hip::Pod + Into<f64> + sealed::Float {}

/// An integer of 8 to 64 bits, signed or not. This trait is sealed.
pub trait Integer: hip::Pod + sealed::Integer {}

/// What a [`Float`] is drawn from. The pairs are a normal distribution's mean and deviation.
#[derive(Clone, Copy, Debug)]
#[allow(unreachable_pub, reason = "a sealed trait names it")]
pub enum Distribution<T> {
    Uniform,
    Normal(T, T),
    LogNormal(T, T),
}

pub(crate) mod sealed {
    use super::{Distribution, Result, c_void, rocrand_generator};

    pub trait Integer {}

    pub trait Float: Sized {
        /// # Safety
        /// The generator is alive and unshared, and may write `len` values at `to`.
        unsafe fn generate(
            raw: rocrand_generator,
            to: *mut c_void,
            len: usize,
            from: Distribution<Self>,
        ) -> Result<()>;
    }
}

macro_rules! floats {
    ($($float:ty: $convert:expr, $uniform:ident, $normal:ident, $log_normal:ident;)*) => {$(
        impl Float for $float {}

        impl sealed::Float for $float {
            unsafe fn generate(raw: rocrand_generator, to: *mut c_void, len: usize, from: Distribution<Self>) -> Result<()> {
                let (to, c) = (to.cast(), $convert);
                // SAFETY: the caller vouches for the generator and the memory.
                unsafe {
                    match from {
                        Distribution::Uniform => call!($uniform(raw, to, len)),
                        Distribution::Normal(mean, spread) => call!($normal(raw, to, len, c(mean), c(spread))),
                        Distribution::LogNormal(mean, spread) => call!($log_normal(raw, to, len, c(mean), c(spread))),
                    }
                }
            }
        }
    )*};
}

floats! {
    f16: |value: f16| __half { bits: value.to_bits() },
        rocrand_generate_uniform_half, rocrand_generate_normal_half, rocrand_generate_log_normal_half;
    f32: f32::from,
        rocrand_generate_uniform, rocrand_generate_normal, rocrand_generate_log_normal;
    f64: f64::from,
        rocrand_generate_uniform_double, rocrand_generate_normal_double, rocrand_generate_log_normal_double;
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Integer for $integer {}
        impl sealed::Integer for $integer {}
    )*};
}

integers!(u8, u16, u32, u64, i8, i16, i32, i64);
