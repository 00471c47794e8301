//! The rule for slices. MIGraphX gives one that ends before it starts a length below zero, and
//! moves the start of the data once for each time that an axis is named.

use crate::axes::{self, clamp};
use crate::fault::{Result, ensure};

/// Integers that are known now, or that an input supplies.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum List {
    Constant(Vec<i64>),
    Input(String),
}

/// The starts, the ends and the axes of a slice, and the lengths of the tensor that it cuts. A
/// length below zero is one that is chosen at each run.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SliceBounds(pub(crate) [List; 4]);

impl SliceBounds {
    /// `read` gives the elements of an input, if the host can see them.
    pub(crate) fn check(&self, read: impl Fn(&str) -> Option<Vec<i64>>) -> Result<()> {
        let [starts, ends, axes, lengths] = self.0.each_ref().map(|list| match list {
            List::Constant(values) => values.clone(),
            List::Input(name) => read(name).unwrap_or_default(),
        });
        let axes = axes::distinct(&axes, lengths.len())?;
        for ((start, end), axis) in starts.into_iter().zip(ends).zip(axes) {
            let is_in_order = match lengths[axis] {
                ..0 => start <= end || (start < 0) != (end < 0),
                length => clamp(start, length) <= clamp(end, length),
            };
            ensure!(
                is_in_order,
                "the slice {start}..{end} ends before it starts"
            );
        }
        Ok(())
    }

    /// The value for an element of the input `name` that makes the slice as wide as it can be.
    pub(super) fn repair(&self, name: &str, position: usize, value: i64) -> i64 {
        let widest = [0, i32::MAX.into(), position as i64];
        let supplies = |list: &List| matches!(list, List::Input(input) if input == name);
        self.0
            .iter()
            .zip(widest)
            .find(|(list, _)| supplies(list))
            .map_or(value, |(_, widest)| widest)
    }
}
