//! Vector float instructions, in all three precisions.
//!
//! The hardware's reciprocals and transcendentals are within an ulp of the truth; ours are rounded
//! from f64. So the last bit can differ from a card's.

use std::f64::consts::TAU;

use super::division;
use super::operation::{Operation, Shared, binary, ternary, unary};
use crate::interpreter::instruction::Instruction;
use crate::interpreter::value::{Float, f16, ldexp, split};

pub(crate) fn find(name: &str, _: &Instruction) -> Option<Operation> {
    match name.strip_prefix("v_")?.rsplit_once('_')? {
        ("ldexp", "f16") => Some(binary(|a: f16, power: i16| {
            f16::narrow(ldexp(a.widen(), power.into()))
        })),
        ("trig_preop", "f64") => Some(binary(two_over_pi)),
        (stem, "f16") => of_type::<f16>(stem),
        (stem, "f32") => of_type::<f32>(stem),
        (stem, "f64") => of_type::<f64>(stem),
        _ => None,
    }
}

fn of_type<T: Float>(stem: &str) -> Option<Operation> {
    Some(match stem {
        "add" => of_two::<T>(|a, b| a + b),
        "sub" => of_two::<T>(|a, b| a - b),
        "subrev" => of_two::<T>(|a, b| b - a),
        "mul" => of_two::<T>(|a, b| a * b),
        "mul_legacy" => of_two::<T>(|a, b| if a == 0.0 || b == 0.0 { 0.0 } else { a * b }),
        "fma" | "fmac" | "fmaak" | "fmamk" => ternary(T::fma),
        // Not fused: the product is rounded.
        "mad" | "mac" | "madak" | "madmk" => ternary(|a: T, b: T, c: T| {
            T::narrow(T::narrow(a.widen() * b.widen()).widen() + c.widen())
        }),
        "min" => binary(min::<T>),
        "max" => binary(max::<T>),
        "min3" => ternary(|a: T, b, c| min(min(a, b), c)),
        "max3" => ternary(|a: T, b, c| max(max(a, b), c)),
        "med3" => ternary(median::<T>),
        "trunc" => of_one::<T>(f64::trunc),
        "floor" => of_one::<T>(f64::floor),
        "ceil" => of_one::<T>(f64::ceil),
        "rndne" => of_one::<T>(f64::round_ties_even),
        "fract" => unary(fraction::<T>),
        "rcp" | "rcp_iflag" => of_one::<T>(f64::recip),
        "sqrt" => of_one::<T>(f64::sqrt),
        "rsq" => of_one::<T>(|a| a.sqrt().recip()),
        "exp" => of_one::<T>(f64::exp2),
        "log" => of_one::<T>(f64::log2),
        // Angles are in turns.
        "sin" => of_one::<T>(|a| (a.fract() * TAU).sin()),
        "cos" => of_one::<T>(|a| (a.fract() * TAU).cos()),
        "ldexp" => binary(|a: T, power| T::narrow(ldexp(a.widen(), power))),
        "frexp_mant" => of_one::<T>(|a| split(a).0),
        "frexp_exp_i32" => unary(|a: T| split(a.widen()).1),
        "frexp_exp_i16" => unary(|a: T| split(a.widen()).1 as i16),
        "div_scale" => division::scale::<T>(),
        "div_fmas" => division::fused_multiply_add::<T>(),
        "div_fixup" => ternary(division::fix_up::<T>),
        _ => return None,
    })
}

fn of_one<T: Float>(function: impl Fn(f64) -> f64 + Shared) -> Operation {
    unary(move |a: T| T::narrow(function(a.widen())))
}

fn of_two<T: Float>(function: impl Fn(f64, f64) -> f64 + Shared) -> Operation {
    binary(move |a: T, b: T| T::narrow(function(a.widen(), b.widen())))
}

/// A NaN loses to a number, and -0 is less than +0.
pub(crate) fn min<T: Float>(a: T, b: T) -> T {
    if a == b {
        T::from_raw(a.to_raw() | b.to_raw())
    } else if a < b || b.widen().is_nan() {
        a
    } else {
        b
    }
}

pub(crate) fn max<T: Float>(a: T, b: T) -> T {
    if a == b {
        T::from_raw(a.to_raw() & b.to_raw())
    } else if a > b || b.widen().is_nan() {
        a
    } else {
        b
    }
}

fn median<T: Float>(a: T, b: T, c: T) -> T {
    if [a, b, c].iter().any(|value| value.widen().is_nan()) {
        min(min(a, b), c)
    } else {
        max(min(a, b), min(max(a, b), c))
    }
}

/// Stays below one even for a tiny negative number.
fn fraction<T: Float>(value: T) -> T {
    let (one, result) = (
        T::narrow(1.0),
        T::narrow(value.widen() - value.widen().floor()),
    );
    if result == one {
        T::from_raw(one.to_raw() - 1)
    } else {
        result
    }
}

/// The first 1280 bits of 2/π after the point.
#[rustfmt::skip]
const TWO_OVER_PI: [u64; 20] = [
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
    0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, 0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab, 0xf0cfbc209af4361d,
];

/// The 53-bit piece of 2/π that sine and cosine need to reduce the huge angle `angle`.
fn two_over_pi(angle: f64, piece: u32) -> f64 {
    let exponent = (angle.to_bits() >> 52 & 0x7ff) as usize;
    let start = 53 * (piece as usize & 31) + exponent.saturating_sub(1077);
    let word = |index: usize| u128::from(TWO_OVER_PI.get(index).copied().unwrap_or(0));
    let bits = (word(start / 64) << 64 | word(start / 64 + 1)) << (start % 64) >> (128 - 53);
    // For the largest angles the piece is scaled up, or it would underflow.
    ldexp(
        bits as f64,
        -53 - start as i32 + if exponent >= 1968 { 128 } else { 0 },
    )
}
