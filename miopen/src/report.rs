//! What a numerics check found.

use std::borrow::Cow;
use std::fmt;

/// Whether a checked tensor goes into an operation or comes out of it. It only labels the report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Role {
    /// The tensor is read by an operation.
    Input,
    /// The tensor was written by an operation.
    #[default]
    Output,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Input => "input",
            Self::Output => "output",
        })
    }
}

/// The result of [`check_numerics`](crate::check_numerics). It displays as one line.
#[derive(Clone, Debug, PartialEq)]
pub struct NumericsReport {
    pub(crate) name: Option<Cow<'static, str>>,
    pub(crate) role: Role,
    pub(crate) elements: usize,
    pub(crate) nans: usize,
    pub(crate) infinities: usize,
    pub(crate) zeros: usize,
    pub(crate) first_bad: Option<usize>,
    pub(crate) stats: Option<NumericsStats>,
}

impl NumericsReport {
    /// The name that the check was given.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The role that the check was given.
    pub fn role(&self) -> Role {
        self.role
    }

    /// Whether there is a NaN or an infinity. This is what MIOpen's own check returns.
    pub fn is_abnormal(&self) -> bool {
        self.first_bad.is_some()
    }

    /// The number of elements checked.
    pub fn element_count(&self) -> usize {
        self.elements
    }

    /// The number of NaNs.
    pub fn nan_count(&self) -> usize {
        self.nans
    }

    /// The number of infinities of either sign.
    pub fn infinity_count(&self) -> usize {
        self.infinities
    }

    /// The number of zeros of either sign. Subnormals are not zeros.
    pub fn zero_count(&self) -> usize {
        self.zeros
    }

    /// The index of the first NaN or infinity, counting in row-major order of the tensor's
    /// dimensions, whatever its strides are.
    pub fn first_bad_index(&self) -> Option<usize> {
        self.first_bad
    }

    /// The statistics, if the mode had [`COMPUTE_STATS`](crate::NumericsMode::COMPUTE_STATS) and
    /// some element is finite.
    pub fn stats(&self) -> Option<NumericsStats> {
        self.stats
    }
}

impl fmt::Display for NumericsReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            role,
            elements,
            nans,
            infinities,
            zeros,
            ..
        } = self;
        match &self.name {
            Some(name) => write!(f, "{name} ({role})")?,
            None => write!(f, "{role}")?,
        }
        write!(
            f,
            ": {nans} NaN, {infinities} infinite and {zeros} zero of {elements}"
        )?;
        if let Some(index) = self.first_bad {
            write!(f, "; first bad element at index {index}")?;
        }
        self.stats.map_or(Ok(()), |stats| write!(f, "; {stats}"))
    }
}

/// Statistics of a tensor's finite elements.
///
/// The extremes are exact. The means are within `1e-6 * abs_mean` of exact, and never overflow.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NumericsStats {
    pub(crate) min: f64,
    pub(crate) max: f64,
    pub(crate) mean: f64,
    pub(crate) abs_mean: f64,
}

impl NumericsStats {
    /// The smallest element.
    pub fn min(&self) -> f64 {
        self.min
    }

    /// The largest element.
    pub fn max(&self) -> f64 {
        self.max
    }

    /// The mean.
    pub fn mean(&self) -> f64 {
        self.mean
    }

    /// The mean of the absolute values.
    pub fn abs_mean(&self) -> f64 {
        self.abs_mean
    }
}

impl fmt::Display for NumericsStats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            min,
            max,
            mean,
            abs_mean,
        } = self;
        write!(
            f,
            "min {min:.4e}, max {max:.4e}, mean {mean:.4e}, mean of abs {abs_mean:.4e}"
        )
    }
}
