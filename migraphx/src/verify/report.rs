//! What a verification found.

use std::fmt;

use super::compare::Comparison;
use crate::error::{BoxError, Error};
use crate::ffi::target::Target;

/// What happened on one target.
#[derive(Debug)]
#[non_exhaustive]
pub enum Outcome {
    /// Every output agrees with the reference. There is one comparison for each.
    Agreed(Vec<Comparison>),
    /// At least one output does not.
    Differed(Vec<Comparison>),
    /// A validation rejected the compiled program, so its outputs were not compared.
    Rejected(BoxError),
    /// Compiling or running failed.
    Failed(Error),
    /// The case is disabled for the target.
    Disabled,
    /// The installation lacks the target, or the machine lacks its device.
    Unavailable,
}

impl Outcome {
    /// Whether the target was tried and did not agree.
    pub fn is_failure(&self) -> bool {
        matches!(
            self,
            Self::Differed(_) | Self::Rejected(_) | Self::Failed(_)
        )
    }

    /// The comparison of each output, if it came to that.
    pub fn comparisons(&self) -> &[Comparison] {
        match self {
            Self::Agreed(comparisons) | Self::Differed(comparisons) => comparisons,
            _ => &[],
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Agreed(_) => f.write_str("agrees with ref"),
            Self::Differed(_) => f.write_str("differs from ref"),
            Self::Rejected(error) => write!(f, "rejected by a validation: {error}"),
            Self::Failed(error) => write!(f, "failed: {error}"),
            Self::Disabled => f.write_str("disabled"),
            Self::Unavailable => f.write_str("not available"),
        }?;
        for (index, comparison) in self.comparisons().iter().enumerate() {
            write!(f, "\n    output {index}: {comparison}")?;
        }
        Ok(())
    }
}

/// The outcome of one case on each target but `ref`. `Display` lists them all.
#[derive(Debug)]
#[must_use = "a mismatch is in the report, and is not an `Err`"]
pub struct Report {
    pub(super) name: String,
    pub(super) outcomes: Vec<(Target, Outcome)>,
}

impl Report {
    /// The name of the case.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether at least one target agreed with `ref` and none failed. On a machine with no target
    /// but `ref`, nothing passes.
    pub fn passed(&self) -> bool {
        let any = |test: fn(&Outcome) -> bool| self.outcomes().any(|(_, outcome)| test(outcome));
        any(|outcome| matches!(outcome, Outcome::Agreed(_))) && !any(Outcome::is_failure)
    }

    /// Each target with its outcome.
    pub fn outcomes(&self) -> impl Iterator<Item = (Target, &Outcome)> {
        self.outcomes
            .iter()
            .map(|(target, outcome)| (*target, outcome))
    }

    /// The outcome on `target`. `ref` has none.
    pub fn outcome(&self, target: Target) -> Option<&Outcome> {
        self.outcomes()
            .find_map(|(other, outcome)| (other == target).then_some(outcome))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = if self.passed() {
            "verified"
        } else {
            "not verified"
        };
        write!(f, "{}: {verdict}", self.name)?;
        self.outcomes()
            .try_for_each(|(target, outcome)| write!(f, "\n  {target}: {outcome}"))
    }
}
