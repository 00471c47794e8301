//! Compares one result with its reference.

use std::fmt;

use crate::error::Result;
use crate::value::{Argument, DataType, Shape};

/// The largest threshold, as a share of the error that a result of zeros would have.
const SHARE_OF_BLANK_ERROR: f64 = 0.25;

/// How much [RMS error](Comparison::rms_error) a result may have. The default is MIGraphX's: 80
/// epsilons.
///
/// Integers and `bool` must always match exactly. No tolerance admits more than a quarter of the
/// error that a result of zeros would have: 80 epsilons of `bf16` or of an 8-bit float would
/// otherwise accept almost any result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tolerance(Limit);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Limit {
    Epsilons(u32),
    Rms(f64),
}

impl Tolerance {
    /// This many times the machine epsilon of each output's type.
    pub const fn epsilons(count: u32) -> Self {
        Self(Limit::Epsilons(count))
    }

    /// The same limit for every type. It suits a model whose inner precision is lower than that of
    /// its outputs.
    pub const fn rms(limit: f64) -> Self {
        Self(Limit::Rms(limit))
    }

    fn limit(self, data_type: DataType) -> f64 {
        let mantissa_bits = match data_type {
            DataType::F64 => 52,
            DataType::F32 => 23,
            DataType::F16 => 10,
            DataType::BF16 => 7,
            DataType::F8E4M3Fn | DataType::F8E4M3Fnuz => 3,
            DataType::F8E5M2 | DataType::F8E5M2Fnuz => 2,
            _ => return 0.0,
        };
        match self.0 {
            Limit::Epsilons(count) => f64::from(count) / (1_u64 << mantissa_bits) as f64,
            // A negative or NaN limit becomes 0.
            Limit::Rms(limit) => limit.max(0.0),
        }
    }
}

impl Default for Tolerance {
    fn default() -> Self {
        Self::epsilons(80)
    }
}

/// Why a result was not accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mismatch {
    /// The type or the lengths differ.
    Shape,
    /// The error is above the threshold, or an infinity or a NaN has no like in the other tensor.
    Values,
    /// The program left elements of its output buffer as it found them.
    Unwritten,
    /// The reference holds only infinities and NaNs, so agreeing with it shows nothing.
    NothingFinite,
}

/// The element at which a result is furthest from its reference.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct WorstElement {
    /// Its coordinates.
    pub index: Vec<usize>,
    /// Its value in the reference.
    pub expected: f64,
    /// Its value in the result.
    pub actual: f64,
}

/// How one result compares with its reference. `Display` gives a one-line summary.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Comparison {
    expected: Shape,
    actual: Shape,
    mismatch: Option<Mismatch>,
    rms_error: f64,
    threshold: f64,
    worst: Option<WorstElement>,
    unwritten: usize,
}

/// Compares `actual` with `expected`, element by element, whatever their strides.
///
/// ```
/// use migraphx::Argument;
/// use migraphx::verify::{Tolerance, compare};
///
/// let expected = Argument::from_slice(&[2, 2], &[1.0_f32, 2.0, 3.0, 4.0])?;
/// let actual = Argument::from_slice(&[2, 2], &[1.0_f32, 2.0, 3.5, 4.0])?;
/// let comparison = compare(&expected, &actual, Tolerance::default())?;
/// assert!(!comparison.passed());
/// assert_eq!(comparison.worst().unwrap().index, [1, 0]);
/// # Ok::<(), migraphx::Error>(())
/// ```
#[doc(alias = "verify_args", alias = "verify_rms_range")]
pub fn compare(
    expected: &Argument<'_>,
    actual: &Argument<'_>,
    tolerance: Tolerance,
) -> Result<Comparison> {
    let shape = expected.shape();
    let mut comparison = Comparison {
        expected: shape.clone(),
        actual: actual.shape().clone(),
        mismatch: Some(Mismatch::Shape),
        rms_error: f64::INFINITY,
        threshold: 0.0,
        worst: None,
        unwritten: 0,
    };
    if !shape.admits(actual.shape()) {
        return Ok(comparison);
    }

    let (due, got) = (values(expected)?, values(actual)?);
    let distances = || due.iter().zip(&got).map(|(&due, &got)| distance(due, got));
    let finite_due = || due.iter().copied().filter(|value| value.is_finite());
    let relative_rms = |values: &mut dyn Iterator<Item = f64>, scale: f64| {
        let squares: f64 = values.map(|value| (value / scale).powi(2)).sum();
        (squares / due.len().max(1) as f64).sqrt()
    };
    comparison.rms_error = relative_rms(&mut distances(), magnitude(&due).max(magnitude(&got)));
    let blank_error = relative_rms(&mut finite_due(), magnitude(&due));
    comparison.threshold = tolerance
        .limit(shape.data_type())
        .min(blank_error * SHARE_OF_BLANK_ERROR);

    let mut worst = distances()
        .enumerate()
        .filter(|&(_, distance)| distance > 0.0)
        .reduce(|worst, next| if next.1 > worst.1 { next } else { worst })
        .map(|(position, _)| position);
    let is_exact = shape.data_type().is_integral();
    if is_exact && worst.is_none() {
        // Large 64-bit integers may differ and yet round to the same `f64`.
        let mut pairs = expected.elements().zip(actual.elements());
        worst = pairs.position(|(due, got)| due != got);
    }
    comparison.worst = worst.map(|position| WorstElement {
        index: coordinates(position, shape.lengths()),
        expected: due[position],
        actual: got[position],
    });

    comparison.mismatch =
        if comparison.rms_error > comparison.threshold || is_exact && worst.is_some() {
            Some(Mismatch::Values)
        } else if !due.is_empty() && finite_due().next().is_none() {
            Some(Mismatch::NothingFinite)
        } else {
            None
        };
    Ok(comparison)
}

/// Packed 4-bit floats are compared as bytes, as MIGraphX compares them.
fn values(tensor: &Argument<'_>) -> Result<Vec<f64>> {
    match tensor.shape().data_type() {
        DataType::F4x2 => Ok(tensor.elements().map(|byte| byte[0].into()).collect()),
        _ => tensor.to_f64_vec(),
    }
}

/// Never NaN: two NaNs agree, and a NaN is infinitely far from anything else.
fn distance(expected: f64, actual: f64) -> f64 {
    if expected == actual || expected.is_nan() && actual.is_nan() {
        0.0
    } else if expected.is_finite() && actual.is_finite() {
        (expected - actual).abs()
    } else {
        f64::INFINITY
    }
}

fn magnitude(values: &[f64]) -> f64 {
    let finite = values.iter().filter(|value| value.is_finite());
    finite.fold(f64::MIN_POSITIVE, |largest, value| largest.max(value.abs()))
}

fn coordinates(mut position: usize, lengths: &[usize]) -> Vec<usize> {
    let mut index = vec![0; lengths.len()];
    for (coordinate, length) in index.iter_mut().zip(lengths).rev() {
        (*coordinate, position) = (position % length, position / length);
    }
    index
}

impl Comparison {
    /// Whether the result is accepted.
    pub fn passed(&self) -> bool {
        self.mismatch.is_none()
    }

    /// Why it is not, if it is not.
    pub fn mismatch(&self) -> Option<Mismatch> {
        self.mismatch
    }

    /// MIGraphX's measure: the root mean square of the differences, divided by the largest
    /// magnitude in either tensor. It is infinite if the shapes differ.
    pub fn rms_error(&self) -> f64 {
        self.rms_error
    }

    /// The largest error that the [`Tolerance`] admits for this reference.
    pub fn threshold(&self) -> f64 {
        self.threshold
    }

    /// The first of the elements that differ most, unless none differs or the shapes do.
    pub fn worst(&self) -> Option<&WorstElement> {
        self.worst.as_ref()
    }

    pub(super) fn with_unwritten(mut self, count: usize) -> Self {
        if count > 0 && self.mismatch != Some(Mismatch::Shape) {
            (self.mismatch, self.unwritten) = (Some(Mismatch::Unwritten), count);
        }
        self
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (shape, all) = (&self.actual, self.actual.elements());
        let verdict = match self.mismatch {
            Some(Mismatch::Shape) => {
                return write!(f, "{shape}, but {} was expected", self.expected);
            }
            Some(Mismatch::Unwritten) => {
                let count = self.unwritten;
                return write!(f, "{shape}: {count} of {all} elements were never written");
            }
            Some(Mismatch::NothingFinite) => {
                return write!(
                    f,
                    "{shape}: no element is finite; give the case other inputs"
                );
            }
            Some(Mismatch::Values) => "fails",
            None => "meets",
        };
        write!(f, "{shape}: RMS error {:.2e} ", self.rms_error)?;
        write!(f, "{verdict} the threshold {:.2e}", self.threshold)?;
        self.worst.iter().try_for_each(|worst| {
            write!(f, "; worst element {:?} ", worst.index)?;
            write!(f, "is {:?}, expected {:?}", worst.actual, worst.expected)
        })
    }
}
