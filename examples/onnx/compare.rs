//! Compares a result with the expected one, as ONNX's own test runner does.

use rocm::migraphx::{Argument, DataType, Result};

const RELATIVE_TOLERANCE: f64 = 1e-3;
const ABSOLUTE_TOLERANCE: f64 = 1e-7;

/// Describes how `actual` differs from `expected`, if it does.
pub(crate) fn difference(actual: &Argument, expected: &Argument) -> Result<Option<String>> {
    let (shape, due) = (actual.shape(), expected.shape());
    if (shape.data_type(), shape.lengths()) != (due.data_type(), due.lengths()) {
        return Ok(Some(format!("it is {shape}, and {due} was expected")));
    }
    // Integers must be exact, and an `f64` does not hold all of those of 64 bits.
    Ok(match shape.data_type() {
        DataType::I64 => describe(&actual.to_vec::<i64>()?, &expected.to_vec()?, PartialEq::eq),
        DataType::U64 => describe(&actual.to_vec::<u64>()?, &expected.to_vec()?, PartialEq::eq),
        integer if integer.is_integral() => describe(
            &actual.to_f64_vec()?,
            &expected.to_f64_vec()?,
            PartialEq::eq,
        ),
        _ => describe(&actual.to_f64_vec()?, &expected.to_f64_vec()?, is_close),
    })
}

/// The cosine of the angle between the two. It is NaN if their lengths differ, or one is all zeros.
pub(crate) fn cosine(actual: &Argument, expected: &Argument) -> Result<f64> {
    if actual.shape().lengths() != expected.shape().lengths() {
        return Ok(f64::NAN);
    }
    let (a, b) = (actual.to_f64_vec()?, expected.to_f64_vec()?);
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    Ok(dot(&a, &b) / (dot(&a, &a) * dot(&b, &b)).sqrt())
}

fn is_close(&actual: &f64, &expected: &f64) -> bool {
    if expected.is_finite() {
        (actual - expected).abs() <= ABSOLUTE_TOLERANCE + RELATIVE_TOLERANCE * expected.abs()
    } else {
        actual == expected || actual.is_nan() && expected.is_nan()
    }
}

fn describe<T: std::fmt::Display>(
    actual: &[T],
    expected: &[T],
    agree: fn(&T, &T) -> bool,
) -> Option<String> {
    let mut wrong = (0..actual.len()).filter(|&index| !agree(&actual[index], &expected[index]));
    let first = wrong.next()?;
    Some(format!(
        "{} of {} values differ; element {first} is {}, and {} was expected",
        wrong.count() + 1,
        actual.len(),
        actual[first],
        expected[first]
    ))
}
