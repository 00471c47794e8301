//! Conditions on indices, axes and divisors that MIGraphX relies on and does not check.
//!
//! A rule whose operands are all constants is tested as the model loads. One that reads an input
//! is kept with the program, and tested before each run.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::fault::{Result, ensure};
use super::limits;

/// What a rule demands of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Test {
    /// `values, least, greatest`. The bounds repeat, so several give each coordinate its own.
    Within,
    /// `divisors`
    NotZero,
    /// `dividends, divisors, [the type's minimum]`
    QuotientFits,
    /// `lens`: they are the dimensions of a tensor within the limits.
    Dimensions,
    /// `starts, ends, axes, lens`: no slice ends before it starts.
    SliceOrder,
}

impl Test {
    pub(super) fn run(self, operands: &[Cow<[i64]>]) -> Result<()> {
        match (self, operands) {
            (Self::Within, [values, least, greatest]) => {
                let bounds = least.iter().zip(greatest.iter()).cycle();
                for (value, (least, greatest)) in values.iter().zip(bounds) {
                    ensure!(
                        (least..=greatest).contains(&value),
                        "{value} is outside the range {least} to {greatest}"
                    );
                }
            }
            (Self::NotZero, [divisors]) => {
                ensure!(!divisors.contains(&0), "integers cannot be divided by 0")
            }
            (Self::QuotientFits, [dividends, divisors, minimum]) => {
                let overflows = |(dividend, &divisor)| divisor == -1 && minimum.contains(dividend);
                let any = if dividends.len() == divisors.len() {
                    dividends.iter().zip(divisors.iter()).any(overflows)
                } else {
                    divisors.contains(&-1)
                        && dividends.iter().any(|dividend| overflows((dividend, &-1)))
                };
                ensure!(!any, "the least integer of a type cannot be divided by -1");
            }
            (Self::Dimensions, [lens]) => drop(limits::elements(lens)?),
            // Constant bounds are tested where the slice's dimensions are worked out.
            (Self::SliceOrder, _) => {}
            _ => unreachable!("{self:?} does not take {} operands", operands.len()),
        }
        Ok(())
    }
}

/// The dimension that `axis` names, counting from the last if it is negative.
pub(super) fn position(axis: i64, rank: usize) -> Result<usize> {
    let position = if axis < 0 { axis + rank as i64 } else { axis };
    ensure!(
        (0..rank as i64).contains(&position),
        "the axis {axis} is outside the {rank} dimensions"
    );
    Ok(position as usize)
}

/// Where a slice's start or end falls in a dimension.
pub(super) fn clamp(index: i64, len: i64) -> i64 {
    if index < 0 { index + len } else { index }.clamp(0, len)
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Operand {
    /// The input that supplies the values, to each of which `offset` is added.
    pub(crate) input: Option<String>,
    pub(crate) offset: i64,
    /// The values, if no input supplies them.
    pub(crate) constant: Vec<i64>,
}

impl From<&[i64]> for Operand {
    fn from(values: &[i64]) -> Self {
        Self {
            constant: values.to_vec(),
            ..Self::default()
        }
    }
}

/// The tests that must wait for a run, since an input supplies one of their operands.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Deferred {
    /// Each rule, with the part that its inputs play: "the indices of the Gather node ...".
    roles: BTreeMap<(Test, Vec<Operand>), String>,
}

impl Deferred {
    pub(super) fn add(&mut self, test: Test, operands: Vec<Operand>, role: String) {
        self.roles.entry((test, operands)).or_insert(role);
    }

    /// Adds the rules that hold whichever of two branches runs.
    pub(super) fn add_common(&mut self, one: Self, other: &Self) {
        self.roles.extend(
            one.roles
                .into_iter()
                .filter(|(rule, _)| other.roles.contains_key(rule)),
        );
    }

    /// Each rule, with the part that its inputs play.
    pub(crate) fn into_rules(self) -> impl Iterator<Item = (Test, Vec<Operand>, String)> {
        self.roles
            .into_iter()
            .map(|((test, operands), role)| (test, operands, role))
    }
}
