//! How many operands each operator takes and of what rank, and the range of common attributes.
//!
//! MIGraphX's parsers index their operands, and those operands' dimensions, without a check.

use std::ops::RangeInclusive;

use super::names::{FLOAT_ONLY, KEEP_SHAPE, LISTS, NO_EMPTY_NAMES, OPERAND_COUNTS};
use crate::element::Element;
use crate::fault::{Result, ensure};
use crate::limits::{MAX_COUNT, MAX_RANK, all_within};
use crate::onnx::graph::proto::{Attribute, Node};
use crate::onnx::graph::value::Value;
use crate::operators::is_listed;

pub(crate) fn check_signature(node: &Node, args: &[Value]) -> Result<()> {
    let operator = node.operator.as_str();
    let ((least, most), given) = (operand_count(operator).into_inner(), args.len());
    ensure!(
        given >= least,
        "it has {given} inputs, and needs at least {least}"
    );
    ensure!(
        given <= most,
        "it has {given} inputs, and takes at most {most}"
    );
    ensure!(!node.outputs.is_empty(), "it has no outputs");

    for (index, (name, arg)) in node.inputs.iter().zip(args).enumerate() {
        if name.is_empty() {
            ensure!(
                may_be_left_out(operator, index, least),
                "MIGraphX does not let an empty name stand for its input {index}"
            );
            continue;
        }
        ensure!(
            !arg.hollow || may_be_hollow(operator, index, least),
            "MIGraphX does not support an empty constant as its input {name:?}"
        );
        if let Some(rank) = arg.rank().map(|rank| if arg.hollow { 0 } else { rank }) {
            let (least, most) = operand_rank(operator, index).into_inner();
            ensure!(
                rank >= least,
                "its input {name:?} has {rank} dimensions, and needs at least {least}"
            );
            ensure!(
                rank <= most,
                "its input {name:?} has {rank} dimensions, and may have at most {most}"
            );
        }
    }
    if is_listed(FLOAT_ONLY, operator) {
        ensure!(
            !args[0].element.is_some_and(Element::is_integer),
            "it takes floating-point numbers, not integers"
        );
    }
    node.attributes.iter().try_for_each(check_attribute)
}

fn operand_count(operator: &str) -> RangeInclusive<usize> {
    let listed = OPERAND_COUNTS
        .iter()
        .find(|(_, names)| is_listed(names, operator));
    let others = if operator.starts_with("Reduce") {
        1..=2
    } else {
        1..=usize::MAX
    };
    listed.map_or(others, |(count, _)| count.clone())
}

/// Whether an empty name may stand for operand `index`, of which the first `required` are needed.
fn may_be_left_out(operator: &str, index: usize, required: usize) -> bool {
    match operator {
        "Loop" => index < 2,
        "GroupQueryAttention" => index > 0,
        _ if is_listed(NO_EMPTY_NAMES, operator) => false,
        // The first of opset 8, which MIGraphX refuses with its own message.
        "Scan" => index == 0,
        _ => index >= required,
    }
}

/// Whether operand `index` may be an empty constant, as an empty list of axes is.
fn may_be_hollow(operator: &str, index: usize, required: usize) -> bool {
    match (operator, index) {
        (
            "Cast" | "CastLike" | "Concat" | "ConstantFill" | "ConstantOfShape" | "Identity"
            | "Reshape" | "Size",
            _,
        ) => true,
        ("Expand" | "Tile", 1) => true,
        ("Loop", _) => false,
        (_, 0) => is_listed(KEEP_SHAPE, operator) || operator.starts_with("Skip"),
        _ => may_be_left_out(operator, index, required),
    }
}

fn operand_rank(operator: &str, index: usize) -> RangeInclusive<usize> {
    match (operator, index) {
        ("DepthToSpace" | "SpaceToDepth" | "RoiAlign" | "LRN", 0) => 4..=4,
        ("Conv" | "ConvInteger" | "ConvTranspose" | "NhwcConv", 0 | 1) | ("QLinearConv", 0 | 3) => {
            3..=MAX_RANK
        }
        (name, 0) if name.ends_with("Pool") => 3..=MAX_RANK,
        ("GroupNorm" | "GroupNormalization" | "InstanceNormalization", 0) => 3..=MAX_RANK,
        ("GRU" | "LSTM" | "RNN" | "NonMaxSuppression", 0 | 1)
        | ("GRU" | "LSTM" | "RNN", 2 | 5 | 6) => 3..=3,
        ("Attention" | "GroupQueryAttention", 0) => 3..=4,
        ("Multinomial", 0) | ("GRU" | "LSTM" | "RNN", 3 | 7) => 2..=2,
        ("ImageScaler" | "Trilu", 0) => 2..=MAX_RANK,
        _ => 0..=MAX_RANK,
    }
}

/// Attributes that mean the same in every operator that has them.
fn check_attribute(attribute: &Attribute) -> Result<()> {
    let name = attribute.name.as_str();
    let is_empty = match attribute.kind {
        Attribute::INTS => attribute.ints.is_empty(),
        Attribute::FLOATS => attribute.floats.is_empty(),
        Attribute::TENSOR => attribute
            .tensor
            .as_ref()
            .is_none_or(|tensor| tensor.dims.contains(&0)),
        _ => false,
    };
    // MIGraphX takes the first element of whatever it finds where a number is due.
    let is_list = is_listed(LISTS, name);
    ensure!(!is_empty || is_list, "its attribute {name:?} is empty");

    let range = match name {
        "blocksize" => 1..=i16::MAX.into(),
        "dilations" | "group" | "group_size" | "groups" | "hidden_size" | "kernel_shape"
        | "kv_num_heads" | "num_groups" | "num_outputs" | "output_height" | "output_shape"
        | "output_width" | "sample_size" | "size" | "strides" | "bits" | "K" | "N"
        | "qkv_hidden_sizes" => 1..=MAX_COUNT,
        // MIGraphX cannot take rows away.
        "pads" => 0..=MAX_COUNT,
        "batch_dims" | "block_size" | "num_heads" | "output_padding" | "rotary_embedding_dim" => {
            0..=MAX_COUNT
        }
        "axes" | "axis" | "group_dim" | "k" | "perm" | "sampling_ratio" => -MAX_COUNT..=MAX_COUNT,
        _ => return Ok(()),
    };
    ensure!(
        matches!(attribute.kind, 0 | Attribute::INT | Attribute::INTS),
        "its attribute {name} is not made of integers"
    );
    all_within(name, &attribute.ints, range.clone())?;
    // In the oldest models an attribute has no kind, and only its name says that it is a number.
    if attribute.kind == Attribute::INT || attribute.kind == 0 && !is_list {
        all_within(name, &[attribute.int], range)?;
    }
    Ok(())
}
