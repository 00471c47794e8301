//! The three helper instructions of correctly rounded division.
//!
//! Compilers scale the operands out of harm's way (`v_div_scale`), refine a reciprocal, undo the
//! scaling in the last step (`v_div_fmas`) and then settle the special cases (`v_div_fixup`).

use super::operation::{Operation, compute};
use crate::interpreter::instruction::VCC;
use crate::interpreter::value::{Float, has, lanes, ldexp, mask};

/// The power of two by which operands are scaled.
fn step<T: Float>() -> i32 {
    if T::BITS == 64 { 128 } else { 64 }
}

/// The biased exponent field.
fn exponent<T: Float>(value: T) -> i32 {
    ((value.to_raw() & !(1 << (T::BITS - 1))) >> T::FRACTION_BITS) as i32
}

fn bias<T: Float>() -> i32 {
    exponent(T::narrow(1.0))
}

/// Scales `value`, which is one of the two operands, and says whether that changes the quotient.
fn scaled<T: Float>(value: T, denominator: T, numerator: T) -> (T, bool) {
    let (below, above) = (denominator.widen(), numerator.widen());
    if below == 0.0 || above == 0.0 {
        return (T::narrow(f64::NAN), false);
    }
    let is_tiny = |number: f64| number.abs() < T::MIN_NORMAL;
    let (step, huge_ratio) = (step::<T>(), if T::BITS == 64 { 768 } else { 96 });
    let only = |operand: T, power| (if value == operand { power } else { 0 }, true);
    let (power, changes_quotient) = match (is_tiny(below.recip()), is_tiny(above / below)) {
        _ if exponent(numerator) - exponent(denominator) >= huge_ratio => only(denominator, step),
        _ if is_tiny(below) => (step, false),
        (true, true) => only(denominator, -step),
        (true, false) => (-step, false),
        (false, true) => only(numerator, step),
        _ if exponent(numerator) <= T::FRACTION_BITS as i32 + 1 => (step, false),
        _ => return (value, false),
    };
    (T::narrow(ldexp(value.widen(), power)), changes_quotient)
}

pub(crate) fn scale<T: Float>() -> Operation {
    compute(|wave, instruction| {
        let [value, denominator, numerator] =
            [0, 1, 2].map(|index| wave.source::<T>(instruction, index));
        let results = lanes(|lane| scaled(value[lane], denominator[lane], numerator[lane]));
        wave.write(instruction, &lanes(|lane| results[lane].0));
        wave.set_mask(
            &instruction.carry,
            mask(|lane| results[lane].1) & wave.exec(),
        );
    })
}

/// `a * b + c` with the scaling undone, rounded once even if the result is denormal.
fn unscaled<T: Float>(a: T, b: T, c: T) -> T {
    let power = if exponent(c) > bias::<T>() {
        step::<T>()
    } else {
        -step::<T>()
    };
    let (a, b, c) = (a.widen(), b.widen(), c.widen());
    let sum = a.mul_add(b, c);
    let error = a.mul_add(b, c - sum);
    let round = |value: f64| T::narrow(ldexp(value, power));
    // If rounding the sum made a tie, the neighbour on the side of the true value breaks it.
    let (down, up) = (round(sum.next_down()), round(sum.next_up()));
    let is_tie = 2.0 * sum == ldexp(down.widen(), -power) + ldexp(up.widen(), -power)
        && up.to_raw().abs_diff(down.to_raw()) == 1;
    match error {
        _ if is_tie && error > 0.0 => up,
        _ if is_tie && error < 0.0 => down,
        _ => round(sum),
    }
}

pub(crate) fn fused_multiply_add<T: Float>() -> Operation {
    compute(|wave, instruction| {
        let [a, b, c] = [0, 1, 2].map(|index| wave.source::<T>(instruction, index));
        let step = |lane| {
            if has(wave.scalars[VCC + wave.half()], lane) {
                unscaled
            } else {
                T::fma
            }
        };
        wave.write(
            instruction,
            &lanes(|lane| step(lane)(a[lane], b[lane], c[lane])),
        );
    })
}

pub(crate) fn fix_up<T: Float>(quotient: T, denominator: T, numerator: T) -> T {
    let (below, above) = (denominator.widen(), numerator.widen());
    let is_special = |number: f64| number == 0.0 || !number.is_finite();
    if is_special(below) || is_special(above) {
        return T::narrow(above / below);
    }
    let underflows =
        exponent(numerator) - exponent(denominator) < -bias::<T>() - T::FRACTION_BITS as i32;
    let size = match quotient.widen() {
        _ if underflows => 0.0,
        // The refinement overflowed.
        size if size.is_nan() => f64::INFINITY,
        size => size,
    };
    T::narrow(size.copysign(above.signum() * below.signum()))
}
