//! The sizes past which a model is refused. `docs/guide/onnx.md` states them.

use std::ops::RangeInclusive;

use crate::fault::{Fault, Result, ensure, fault};

/// Protobuf's own limit on a message. Larger models keep their weights in external files.
pub(crate) const MAX_FILE_BYTES: u64 = i32::MAX as u64;
/// Graphs within graphs. Protobuf's C++ reader gives up a little deeper.
pub(crate) const MAX_NESTING: usize = 24;
/// Operators that each feed the next. MIGraphX follows such a chain by recursion.
pub(crate) const MAX_CHAIN: usize = 10_000;
/// Dimensions of one tensor.
pub(crate) const MAX_RANK: usize = 32;
/// Elements of one tensor.
pub(crate) const MAX_ELEMENTS: i64 = 1 << 40;
/// Elements of a tensor that MIGraphX fills in while it parses, such as that of a `Range`.
pub(crate) const MAX_GENERATED: i64 = 1 << 31;
/// A stride, padding, count or the like, which MIGraphX often keeps in an `int`.
pub(crate) const MAX_COUNT: i64 = i32::MAX as i64;

/// Saturates, so that an absurd result reaches the check of the limits.
pub(crate) fn product(lens: &[i64]) -> i64 {
    lens.iter().fold(1, |count, &len| count.saturating_mul(len))
}

/// Refuses the first of the values called `name` that is outside `range`.
pub(crate) fn all_within(name: &str, values: &[i64], range: RangeInclusive<i64>) -> Result<()> {
    let wrong = values.iter().find(|value| !range.contains(value));
    wrong.map_or(Ok(()), |&value| Err(outside(name, value, &range)))
}

pub(crate) fn outside(name: &str, value: i64, range: &RangeInclusive<i64>) -> Fault {
    let (least, greatest) = (range.start(), range.end());
    fault!("its {name}: {value} is outside the range {least} to {greatest}")
}

/// The number of elements of a tensor, unless its dimensions are negative or past the limits.
pub(crate) fn elements(lens: &[i64]) -> Result<i64> {
    let rank = lens.len();
    ensure!(
        rank <= MAX_RANK,
        "{rank} dimensions are more than the limit of {MAX_RANK}"
    );
    ensure!(
        lens.iter().all(|&len| len >= 0),
        "the dimensions {lens:?} include a negative one"
    );
    // An empty tensor's other dimensions still make its strides.
    lens.iter()
        .try_fold(1i64, |count, &len| count.checked_mul(len.max(1)))
        .filter(|&count| count <= MAX_ELEMENTS)
        .map(|count| if lens.contains(&0) { 0 } else { count })
        .ok_or_else(|| {
            fault!("the dimensions {lens:?} are past the limit of {MAX_ELEMENTS} elements")
        })
}
