//! The kernel's result, and the report that follows from it.

use bytemuck::{Pod, Zeroable};

use super::options::{NumericsMode, NumericsOptions};
use crate::report::{NumericsReport, NumericsStats};

/// Undoes the kernel's `HUGE_SCALE`: 2 to the power of 128.
const HUGE_UNSCALE: f64 = (1u128 << 127) as f64 * 2.0;

/// The kernel's `StoredTotals`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct Totals {
    nans: u64,
    infinities: u64,
    zeros: u64,
    first_bad: u64,
    sum: f64,
    abs_sum: f64,
    huge_sum: f64,
    huge_abs_sum: f64,
    min: f64,
    max: f64,
}

// SAFETY: every field is a number.
unsafe impl Zeroable for Totals {}
// SAFETY: the fields are numbers of 8 bytes each in C's layout, so there is no padding.
unsafe impl Pod for Totals {}

impl Totals {
    /// The report on a tensor of `elements` elements that has these totals.
    pub(super) fn report(&self, elements: usize, options: NumericsOptions) -> NumericsReport {
        let bad = (self.nans + self.infinities) as usize;
        let finite = elements - bad;
        let has_stats = options.mode.contains(NumericsMode::COMPUTE_STATS) && finite > 0;
        NumericsReport {
            name: options.name,
            role: options.role,
            elements,
            nans: self.nans as usize,
            infinities: self.infinities as usize,
            zeros: self.zeros as usize,
            first_bad: (bad > 0).then_some(self.first_bad as usize),
            stats: has_stats.then(|| self.stats(finite as f64)),
        }
    }

    fn stats(&self, count: f64) -> NumericsStats {
        let Self { min, max, .. } = *self;
        let mean = |sum: f64, huge_sum: f64| sum / count + huge_sum / count * HUGE_UNSCALE;
        // Rounding must not carry a mean past the extremes, and so to infinity at `f64::MAX`.
        NumericsStats {
            min,
            max,
            mean: mean(self.sum, self.huge_sum).max(min).min(max),
            abs_mean: mean(self.abs_sum, self.huge_abs_sum).min(min.abs().max(max.abs())),
        }
    }
}
