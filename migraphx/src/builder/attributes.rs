//! Checks of attributes that MIGraphX divides by, indexes with or casts, unchecked.

use crate::error::{Result, bail, ensure};
use crate::value::{Operation, Shape, Value};

/// Operators that only MIGraphX's own parsers and passes can use safely.
const INTERNAL: [&str; 8] = [
    "capture",
    "fused_concat",
    "fused_reduce",
    "group",
    "group_query_attention",
    "load",
    "run_on_target",
    "unknown",
];

/// Above any real count or padding, and low enough that sums and products of two do not overflow.
const MAX_COUNT: i128 = i32::MAX as i128;

pub(super) fn check_operator(operation: &Operation) -> Result<()> {
    let name = operation.name();
    ensure!(
        name != "outline",
        InvalidProgram,
        "its result is a null pointer; use `add_outline`"
    );
    let is_internal = name.starts_with('@') || name.contains("::") || INTERNAL.contains(&name);
    ensure!(
        !is_internal,
        InvalidProgram,
        "it is one of MIGraphX's internal operators"
    );
    Ok(())
}

pub(super) fn check(operation: &Operation, inputs: &[Shape]) -> Result<()> {
    let name = operation.name();
    let rank = inputs.first().map_or(0, Shape::rank) as i128;
    for (key, value) in operation.attributes() {
        let (low, high) = match (name, key) {
            (_, "target_type" | "buf_type" | "dtype" | "out_type") => {
                ensure!(
                    matches!(value, Value::Type(_)),
                    InvalidProgram,
                    "`{key}` takes a `DataType`"
                );
                continue;
            }
            ("broadcast", "axis") => (0, MAX_COUNT),
            ("flatten", "axis") => (-rank, rank),
            ("onehot", "axis") => (-rank - 1, rank),
            ("unsqueeze", "axes") => {
                let rank = rank + value.integers().len() as i128;
                (-rank, rank - 1)
            }
            (_, "axis" | "axes") => (-rank, rank - 1),
            (
                _,
                "stride" | "dilation" | "dilations" | "lengths" | "steps" | "group" | "size"
                | "hidden_size",
            ) => (1, MAX_COUNT),
            (
                _,
                "max_iterations" | "output_height" | "output_width" | "num_heads" | "kv_num_heads",
            ) => (1, MAX_COUNT),
            (_, "padding" | "k" | "depth" | "sample_size" | "sampling_ratio" | "batch_dims") => {
                (0, MAX_COUNT)
            }
            (_, "pads") => (0, MAX_COUNT),
            (_, "dims") => (-1, i64::MAX.into()),
            ("layout", "permutation") => (0, rank - 1),
            // These are C++ enumerations.
            ("roialign", "mode") | ("scan_slice", "direction") => (0, 1),
            ("pooling" | "pad", "mode") | (_, "padding_mode" | "direction") => (0, 2),
            _ => continue,
        };
        if let Some(wrong) = value
            .integers()
            .into_iter()
            .find(|integer| !(low..=high).contains(integer))
        {
            bail!(
                InvalidProgram,
                "`{key}` is {wrong}, and must lie in {low}..={high}"
            );
        }
    }
    if let (Some(Value::Shape(view)), [input], "as_shape") = (operation.get("shape"), inputs, name)
    {
        let fits = view.is_definite() && view.elements() <= input.elements();
        ensure!(
            fits,
            InvalidProgram,
            "the view {view} has more elements than its input, {input}"
        );
    }
    Ok(())
}
