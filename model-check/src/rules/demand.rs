//! Demands on the values of one tensor.

use std::ops::RangeInclusive;

use super::slices::SliceBounds;

/// A demand on the values of one tensor.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Demand {
    /// Element `i` lies in `ranges[i % ranges.len()]`, so coordinates can have a range each.
    Within(Vec<RangeInclusive<i64>>),
    /// No element has this value.
    Excludes(i64),
    /// No element is -1 while the input named holds its type's minimum: that quotient overflows.
    DividesSafely(String),
    /// The elements are the lengths of a tensor that has at most this many elements.
    Lengths(i64),
    /// The slice that this input helps to describe names no axis twice, and ends after it starts.
    Slices(Box<SliceBounds>),
    /// The sum of each row of this many elements lies in the range.
    Sums(usize, RangeInclusive<i64>),
    /// Every element is zero, unless every element of the input named is.
    ZeroUnless(String),
}

/// The first place at which a tensor fails a demand.
pub(crate) struct Breach {
    /// Such as "element 3".
    pub(crate) place: String,
    pub(crate) value: i64,
    /// The range that the value is outside of, or else what it must be.
    pub(crate) need: Result<RangeInclusive<i64>, String>,
}

impl Breach {
    pub(crate) fn describe(&self, role: &str) -> String {
        let Self { place, value, need } = self;
        let need = need
            .as_ref()
            .map_or_else(String::clone, |range| format!("must lie in {range:?}"));
        format!("{place} is {value}, but as {role} it {need}")
    }
}

impl Demand {
    pub(crate) fn within(range: RangeInclusive<i64>) -> Self {
        Self::Within(vec![range])
    }

    /// Looks at one tensor. What a demand asks of several is left to its rule.
    pub(crate) fn breach(&self, values: impl Iterator<Item = i64>) -> Option<Breach> {
        let mut values = values.enumerate();
        let mut unit = "element";
        let ((position, value), need) = match self {
            Self::Within(ranges) => {
                let mut pairs = values.zip(ranges.iter().cycle());
                let (found, range) = pairs.find(|((_, value), range)| !range.contains(value))?;
                (found, Ok(range.clone()))
            }
            Self::Excludes(excluded) => (
                values.find(|(_, value)| value == excluded)?,
                Err(format!("must not be {excluded}")),
            ),
            Self::DividesSafely(_) => (
                values.find(|&(_, value)| value == -1)?,
                Err("must not be -1 while the dividend holds the minimum".into()),
            ),
            Self::Lengths(most) => {
                let mut count = 1_i64;
                let found = values.find(|&(_, length)| {
                    count = count.saturating_mul(length.max(1));
                    length < 0 || count > *most
                })?;
                let need = format!("must not be negative, nor make more than {most} elements");
                (found, Err(need))
            }
            Self::Sums(width, range) => {
                unit = "the sum of row";
                let values: Vec<i64> = values.map(|(_, value)| value).collect();
                let sum = |row: &[i64]| row.iter().copied().fold(0, i64::saturating_add);
                let mut sums = values.chunks(1.max(*width)).map(sum).enumerate();
                let found = sums.find(|(_, sum)| !range.contains(sum))?;
                (found, Ok(range.clone()))
            }
            Self::Slices(_) | Self::ZeroUnless(_) => return None,
        };
        let place = format!("{unit} {position}");
        Some(Breach { place, value, need })
    }

    /// A value that meets the demand.
    pub(super) fn repair(&self, position: usize, value: i64) -> i64 {
        match self {
            Self::Within(ranges) => match ranges.get(position % ranges.len().max(1)) {
                Some(range) if !range.contains(&value) && !range.is_empty() => {
                    // Start from zero where that is allowed, since the type may be unsigned.
                    let start = if range.contains(&0) {
                        0
                    } else {
                        *range.start()
                    };
                    let width = range.end().abs_diff(start).saturating_add(1);
                    start.saturating_add_unsigned(value.unsigned_abs() % width)
                }
                _ => value,
            },
            Self::Excludes(excluded) if value == *excluded => 1,
            Self::DividesSafely(_) if value == -1 => 1,
            Self::Lengths(_) => 1,
            // As a mask is: ones, and then zeros.
            Self::Sums(width, range) => ((position % 1.max(*width)) < *range.end() as usize).into(),
            Self::ZeroUnless(_) => 0,
            _ => value,
        }
    }
}
