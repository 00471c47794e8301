//! Scalar and vector comparisons.

use super::operation::{Operation, compute};
use crate::interpreter::instruction::Instruction;
use crate::interpreter::value::{Float, Value, f16, has, mask};
use crate::interpreter::wave::Wave;

/// A condition is the set of outcomes that satisfy it.
const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

pub(crate) fn find(name: &str, instruction: &Instruction) -> Option<Operation> {
    let mut parts = name.split('_');
    let (unit, kind, condition, operand_type) =
        (parts.next()?, parts.next()?, parts.next()?, parts.next()?);
    let outcomes = || outcomes(condition);
    let constant = instruction.immediate();
    Some(match (unit, kind, operand_type) {
        ("s", "cmp", "u32") => scalar::<u32>(outcomes()?, None),
        ("s", "cmp", "i32") => scalar::<i32>(outcomes()?, None),
        ("s", "cmp", "u64") => scalar::<u64>(outcomes()?, None),
        ("s", "cmpk", "u32") => scalar(outcomes()?, Some(constant as u32 & 0xffff)),
        ("s", "cmpk", "i32") => scalar(outcomes()?, Some(constant)),
        ("v", "cmp" | "cmpx", _) => match (condition, operand_type) {
            ("class", "f16") => class::<f16>(),
            ("class", "f32") => class::<f32>(),
            ("class", "f64") => class::<f64>(),
            (_, "f16") => vector::<f16>(outcomes()?),
            (_, "f32") => vector::<f32>(outcomes()?),
            (_, "f64") => vector::<f64>(outcomes()?),
            (_, "u16") => vector::<u16>(outcomes()?),
            (_, "i16") => vector::<i16>(outcomes()?),
            (_, "u32") => vector::<u32>(outcomes()?),
            (_, "i32") => vector::<i32>(outcomes()?),
            (_, "u64") => vector::<u64>(outcomes()?),
            (_, "i64") => vector::<i64>(outcomes()?),
            _ => return None,
        },
        _ => return None,
    })
}

fn outcomes(condition: &str) -> Option<u8> {
    Some(match condition {
        "f" => 0,
        "lt" => LESS,
        "eq" => EQUAL,
        "le" => LESS | EQUAL,
        "gt" => GREATER,
        "lg" | "ne" => LESS | GREATER,
        "ge" => GREATER | EQUAL,
        "o" => LESS | EQUAL | GREATER,
        "u" => UNORDERED,
        "t" | "tru" => !0,
        _ => !outcomes(condition.strip_prefix('n')?)?,
    })
}

#[inline(always)]
fn holds<T: Value>(outcomes: u8, a: T, b: T) -> bool {
    let outcome = u8::from(a < b) * LESS + u8::from(a == b) * EQUAL + u8::from(a > b) * GREATER;
    outcomes & if outcome == 0 { UNORDERED } else { outcome } != 0
}

fn scalar<T: Value>(outcomes: u8, constant: Option<T>) -> Operation {
    compute(move |wave, instruction| {
        let b = constant.unwrap_or_else(|| wave.scalar(&instruction.operands[1]));
        wave.scc = holds(outcomes, wave.scalar(&instruction.operands[0]), b);
    })
}

fn set_result(wave: &mut Wave, instruction: &Instruction, result: u32) {
    let result = result & wave.exec();
    wave.set_mask(&instruction.operands[0], result);
    wave.set_mask(&instruction.carry, result);
}

fn vector<T: Value>(outcomes: u8) -> Operation {
    compute(move |wave, instruction| {
        let (a, b) = (
            wave.source::<T>(instruction, 0),
            wave.source::<T>(instruction, 1),
        );
        let result = mask(|lane| holds(outcomes, a[lane], b[lane]));
        set_result(wave, instruction, result);
    })
}

fn class<T: Float>() -> Operation {
    compute(|wave, instruction| {
        let (values, classes) = (
            wave.source::<T>(instruction, 0),
            wave.source::<u32>(instruction, 1),
        );
        let result = mask(|lane| has(classes[lane], class_of(values[lane])));
        set_result(wave, instruction, result);
    })
}

/// Signalling NaN is 0 and quiet NaN 1; then come the classes in order from -∞ to +∞.
fn class_of<T: Float>(value: T) -> usize {
    let wide = value.widen();
    if wide.is_nan() {
        return (value.to_raw() >> (T::FRACTION_BITS - 1) & 1) as usize;
    }
    let size = usize::from(wide != 0.0)
        + usize::from(wide.abs() >= T::MIN_NORMAL)
        + usize::from(wide.is_infinite());
    if wide.is_sign_negative() {
        5 - size
    } else {
        6 + size
    }
}
