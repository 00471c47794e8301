//! The types that a lane can hold, and how they map to register bits.

use std::ffi::c_int;

pub(crate) use half::f16;

/// The lanes on which an operation works at once.
pub(crate) const LANES: usize = 32;
pub(crate) const WIDEST_WAVE: usize = 2 * LANES;
pub(crate) type Lanes<T> = [T; LANES];

/// Builds a value for each lane. This shape of loop is what the compiler vectorises best.
#[inline(always)]
pub(crate) fn lanes<T: Copy + Default>(mut value: impl FnMut(usize) -> T) -> Lanes<T> {
    let mut values = [T::default(); LANES];
    for (lane, slot) in values.iter_mut().enumerate() {
        *slot = value(lane);
    }
    values
}

#[inline(always)]
pub(crate) fn mask(mut is_set: impl FnMut(usize) -> bool) -> u32 {
    (0..LANES).fold(0, |mask, lane| mask | u32::from(is_set(lane)) << lane)
}

#[inline(always)]
pub(crate) fn has(mask: u32, bit: usize) -> bool {
    mask & 1 << bit != 0
}

pub(crate) trait Value: Copy + Default + PartialOrd + Send + Sync + 'static {
    const BITS: u32 = 8 * size_of::<Self>() as u32;

    /// Takes the low bits.
    fn from_raw(bits: u64) -> Self;

    /// Zero-extends.
    fn to_raw(self) -> u64;

    /// The bits of a 32-bit literal operand.
    fn literal(bits: u64) -> u64 {
        bits
    }

    /// The bits of an inline constant such as `1.0`.
    fn inline_float(value: f64) -> u64 {
        if Self::BITS == 64 {
            value.to_bits()
        } else {
            (value as f32).to_bits().into()
        }
    }

    /// Applies the output modifiers, which only floats have.
    fn finish(self, _factor: f32, _clamp: bool) -> Self {
        self
    }
}

macro_rules! integers {
    ($($type:ty as $unsigned:ty),*) => {$(
        impl Value for $type {
            fn from_raw(bits: u64) -> Self {
                bits as Self
            }

            fn to_raw(self) -> u64 {
                self as $unsigned as u64
            }

            fn literal(bits: u64) -> u64 {
                if Self::MIN == 0 { bits } else { bits as i32 as u64 }
            }
        }
    )*};
}

integers!(
    u16 as u16, i16 as u16, u32 as u32, i32 as u32, u64 as u64, i64 as u64
);

/// Arithmetic is done in f64. For `+ - * /` and the square root that gives exactly the narrower
/// type's result, since f64 has more than twice its digits.
pub(crate) trait Float: Value {
    const FRACTION_BITS: u32;
    const MIN_NORMAL: f64;

    fn widen(self) -> f64;
    fn narrow(value: f64) -> Self;
    fn fma(self, factor: Self, addend: Self) -> Self;
}

impl Float for f16 {
    const FRACTION_BITS: u32 = 10;
    const MIN_NORMAL: f64 = f16::MIN_POSITIVE.to_f64_const();

    fn widen(self) -> f64 {
        self.to_f32().into()
    }

    /// Goes through f32 rounded to odd, so that the two roundings act as one.
    fn narrow(value: f64) -> Self {
        let near = value as f32;
        let toward_zero = near.to_bits() - u32::from(f64::from(near).abs() > value.abs());
        Self::from_f32(f32::from_bits(
            toward_zero | u32::from(f64::from(near) != value),
        ))
    }

    fn fma(self, factor: Self, addend: Self) -> Self {
        Self::narrow(self.widen() * factor.widen() + addend.widen())
    }
}

macro_rules! native_floats {
    ($($type:ty),*) => {$(
        impl Float for $type {
            const FRACTION_BITS: u32 = Self::MANTISSA_DIGITS - 1;
            const MIN_NORMAL: f64 = Self::MIN_POSITIVE as f64;

            fn widen(self) -> f64 {
                self.into()
            }

            fn narrow(value: f64) -> Self {
                value as Self
            }

            fn fma(self, factor: Self, addend: Self) -> Self {
                self.mul_add(factor, addend)
            }
        }
    )*};
}

native_floats!(f32, f64);

macro_rules! floats {
    ($($type:ty as $unsigned:ty),*) => {$(
        impl Value for $type {
            fn from_raw(bits: u64) -> Self {
                Self::from_bits(bits as $unsigned)
            }

            fn to_raw(self) -> u64 {
                self.to_bits().into()
            }

            /// A double's literal is its high half.
            fn literal(bits: u64) -> u64 {
                if size_of::<Self>() == 8 && bits >> 32 == 0 { bits << 32 } else { bits }
            }

            fn inline_float(value: f64) -> u64 {
                Self::narrow(value).to_raw()
            }

            fn finish(self, factor: f32, clamp: bool) -> Self {
                let value = self.widen() * f64::from(factor);
                // NaN clamps to zero.
                Self::narrow(if !clamp { value } else if value > 0.0 { value.min(1.0) } else { 0.0 })
            }
        }
    )*};
}

floats!(f16 as u16, f32 as u32, f64 as u64);

// SAFETY: these are the C library's signatures, and both functions accept any value.
unsafe extern "C" {
    pub(crate) safe fn ldexp(value: f64, exponent: c_int) -> f64;
    safe fn frexp(value: f64, exponent: &mut c_int) -> f64;
}

/// A mantissa in [0.5, 1) and its power of two. Zero, infinity and NaN stay, with exponent 0.
pub(crate) fn split(value: f64) -> (f64, i32) {
    let mut exponent = 0;
    (frexp(value, &mut exponent), exponent)
}
