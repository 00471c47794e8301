//! The report as the host computes it, in f64.

use miopen::{Element, NumericsReport, bf16, f16};

/// A floating-point format.
pub(crate) trait Float: Element {
    const MANTISSA_BITS: u32;
    const SIGN: u64 = 1 << (8 * size_of::<Self>() - 1);
    /// The bits of infinity: finite magnitudes are below, and NaNs above.
    const INFINITY_BITS: u64 = Self::SIGN - (1 << Self::MANTISSA_BITS);

    fn with_bits(bits: u64) -> Self;
    fn nearest(value: f32) -> Self;
    fn widen(self) -> f64;
}

macro_rules! floats {
    ($($type:ty: $nearest:expr;)*) => {$(
        impl Float for $type {
            const MANTISSA_BITS: u32 = <$type>::MANTISSA_DIGITS - 1;

            fn with_bits(bits: u64) -> Self {
                Self::from_bits(bits as _)
            }

            fn nearest(value: f32) -> Self {
                $nearest(value)
            }

            fn widen(self) -> f64 {
                self.into()
            }
        }
    )*};
}

floats! {
    f16: f16::from_f32;
    bf16: bf16::from_f32;
    f32: f32::from;
    f64: f64::from;
}

/// Compares a report that has statistics with the elements, given in row-major order.
pub(crate) fn compare(report: &NumericsReport, elements: &[f64]) -> Result<(), String> {
    let count = |test: fn(f64) -> bool| elements.iter().filter(|&&x| test(x)).count();
    let first_bad = elements.iter().position(|x| !x.is_finite());
    let expected = (
        elements.len(),
        count(f64::is_nan),
        count(f64::is_infinite),
        count(|x| x == 0.0),
        first_bad,
        first_bad.is_some(),
    );
    let got = (
        report.element_count(),
        report.nan_count(),
        report.infinity_count(),
        report.zero_count(),
        report.first_bad_index(),
        report.is_abnormal(),
    );
    if got != expected {
        return Err(format!("the counts are {got:?}, not {expected:?}"));
    }

    let finite = Vec::from_iter(elements.iter().copied().filter(|x| x.is_finite()));
    let stats = match report.stats() {
        None if finite.is_empty() => return Ok(()),
        Some(stats) if !finite.is_empty() => stats,
        stats => return Err(format!("{stats:?} for {} finite elements", finite.len())),
    };
    let min = finite.iter().copied().fold(f64::INFINITY, f64::min);
    let max = finite.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    if (stats.min(), stats.max()) != (min, max) {
        return Err(format!("{stats:?} should span {min:e} to {max:e}"));
    }
    // Means are compared in units of the largest magnitude, where no sum overflows.
    let unit = min.abs().max(max.abs()).max(1.0);
    let mean_of = |map: fn(f64) -> f64| {
        finite.iter().map(|&x| map(x) / unit).sum::<f64>() / finite.len() as f64
    };
    let (mean, abs_mean) = (mean_of(|x| x), mean_of(f64::abs));
    let is_close = |got: f64, expected: f64| (got / unit - expected).abs() <= 1e-6 * abs_mean;
    if !(is_close(stats.mean(), mean) && is_close(stats.abs_mean(), abs_mean)) {
        return Err(format!(
            "{stats:?} should have the means {:e} and {:e}",
            mean * unit,
            abs_mean * unit
        ));
    }
    Ok(())
}
