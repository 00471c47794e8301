//! Dimensions whose length is chosen at each run.

use std::fmt;
use std::ops::RangeInclusive;

use crate::error::{Result, ensure};

/// The lengths that one dimension of a [dynamic shape](crate::Shape::dynamic) may take.
///
/// It converts from a length (`3`) or a range (`1..=8`).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DynamicDimension {
    min: usize,
    max: usize,
    optimals: Vec<usize>,
}

impl DynamicDimension {
    /// Any length in `range`. An empty range is refused where the dimension is used.
    #[doc(alias = "migraphx_dynamic_dimension_create_min_max")]
    pub fn new(range: RangeInclusive<usize>) -> Self {
        Self {
            min: *range.start(),
            max: *range.end(),
            optimals: Vec::new(),
        }
    }

    /// Names the lengths that are worth optimising for.
    #[doc(alias = "migraphx_dynamic_dimension_create_min_max_optimals")]
    #[doc(alias = "migraphx_optimals_create")]
    #[must_use]
    pub fn with_optimals(mut self, optimals: &[usize]) -> Self {
        self.optimals = optimals.to_vec();
        self.optimals.sort_unstable();
        self.optimals.dedup();
        self
    }

    /// The lengths allowed.
    pub fn range(&self) -> RangeInclusive<usize> {
        self.min..=self.max
    }

    /// The lengths that are worth optimising for, in rising order.
    pub fn optimals(&self) -> &[usize] {
        &self.optimals
    }

    /// Whether only one length is allowed.
    #[doc(alias = "migraphx_dynamic_dimension_is_fixed")]
    pub fn is_fixed(&self) -> bool {
        self.min == self.max
    }

    pub(crate) fn check(&self) -> Result<()> {
        ensure!(
            self.min <= self.max,
            InvalidShape,
            "the dimension {self} allows no length"
        );
        Ok(())
    }
}

impl From<usize> for DynamicDimension {
    fn from(length: usize) -> Self {
        Self::new(length..=length)
    }
}

impl From<RangeInclusive<usize>> for DynamicDimension {
    fn from(range: RangeInclusive<usize>) -> Self {
        Self::new(range)
    }
}

impl fmt::Display for DynamicDimension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_fixed() {
            write!(f, "{}", self.min)
        } else {
            write!(f, "{}..={}", self.min, self.max)
        }
    }
}
