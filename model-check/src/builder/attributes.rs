//! Checks of attributes that MIGraphX divides by, indexes with or casts, unchecked.

use super::call::Call;
use super::records::{Attribute, Lengths, Operator, Shape};
use crate::fault::{Result, ensure};
use crate::limits;

const MAX_COUNT: i128 = limits::MAX_COUNT as i128;

pub(super) fn check_name<S>(operator: &Operator<S>) -> Result<()> {
    let name = operator.name;
    ensure!(
        name != "outline",
        "its result is a null pointer; use `add_outline`"
    );
    ensure!(
        operator.is_known(),
        "it is internal to MIGraphX, or newer than this crate; `add_instruction_unchecked` takes it"
    );
    Ok(())
}

pub(super) fn check<S: Shape>(call: &Call<S>) -> Result<()> {
    let (name, rank) = (call.operator.name, call.lengths(0).len() as i128);
    for (key, value) in &call.operator.attributes {
        let integers = match value {
            Attribute::Integers(integers) => &integers[..],
            _ => &[],
        };
        let (low, high) = match (name, *key) {
            (_, "target_type" | "buf_type" | "dtype" | "out_type") => {
                ensure!(
                    matches!(value, Attribute::Type),
                    "`{key}` takes a `DataType`"
                );
                continue;
            }
            ("broadcast", "axis") => (0, MAX_COUNT),
            ("flatten", "axis") => (-rank, rank),
            ("onehot", "axis") => (-rank - 1, rank),
            ("unsqueeze", "axes") => {
                let rank = rank + integers.len() as i128;
                (-rank, rank - 1)
            }
            (_, "axis" | "axes") => (-rank, rank - 1),
            (_, "stride" | "dilation" | "dilations" | "lengths" | "steps" | "group" | "size")
            | (_, "hidden_size" | "max_iterations" | "output_height" | "output_width") => {
                (1, MAX_COUNT)
            }
            (_, "padding" | "pads" | "k" | "depth" | "sample_size" | "sampling_ratio")
            | (_, "batch_dims") => (0, MAX_COUNT),
            (_, "dims") => (-1, i64::MAX.into()),
            ("layout", "permutation") => (0, rank - 1),
            // These are C++ enumerations.
            ("roialign", "mode") | ("scan_slice", "direction") => (0, 1),
            ("pooling" | "pad", "mode") | (_, "padding_mode" | "direction") => (0, 2),
            _ => continue,
        };
        for integer in integers {
            ensure!(
                (low..=high).contains(integer),
                "`{key}` is {integer}, and must lie in {low}..={high}"
            );
        }
    }
    if let ("as_shape", Some(view), Some(input)) =
        (name, call.operator.shape("shape"), call.shape(0))
    {
        ensure!(
            view.is_definite() && view.elements() <= input.elements(),
            "the view {view} has more elements than its input, {input}"
        );
    }
    Ok(())
}
