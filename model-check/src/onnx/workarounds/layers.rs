//! Losses, attention, dropout and conversions.

use super::nodes::{Nodes, int};
use crate::element::Element;
use crate::fault::{Result, fault};
use crate::onnx::graph::call::Call;
use crate::onnx::graph::value::{Data, Value};
use crate::onnx::ops::attention::{POSITIONS, ROTARY_TABLES, last_position};
use crate::operators::site::{Role, Site};
use crate::rules::Demand;

/// Without weights, MIGraphX counts the ignored labels in a mean. And its `log_prob` has only the
/// labels' classes. ROCm 6.4 to 7.2.
pub(super) fn loss(call: &Call, nodes: &mut Nodes) {
    let (node, mut inputs) = (call.node, call.node.inputs.clone());
    let is_mean = ["", "mean"].contains(&&*call.text("reduction"));
    if is_mean && inputs.len() == 2 && node.attribute("ignore_index").is_some() {
        let shape = nodes.op("Shape", &[&inputs[0]]);
        let classes = nodes.slice(&shape, [1, 2, 0]);
        inputs.push(nodes.ones(&classes, &inputs[0]));
    } else if node.outputs.len() == 1 {
        return;
    }
    nodes.again_with(&inputs, &node.outputs[..1], &nodes.attributes_but(&[]));
    if node.operator == "SoftmaxCrossEntropyLoss" && node.outputs.len() > 1 {
        let logarithms = nodes.op_with("LogSoftmax", &[&inputs[0]], &[int("axis", 1)]);
        nodes.output(1, &logarithms);
    }
}

/// MIGraphX writes to the cache wherever `seqlens_k` points, and reads the shape of the rotary
/// tables even if there are none. ROCm 7.1, and 7.2 for the first.
///
/// The rules refuse a position that the host can see. One that is in device memory, or computed in
/// a way that they do not follow, is kept inside the cache here.
pub(super) fn group_query_attention(call: &Call, nodes: &mut Nodes) -> Result<()> {
    let mut inputs = call.node.inputs.clone();
    if let Some(last) = last_position(call)? {
        let [least, most] = [0, last].map(|bound| nodes.scalar(bound, &inputs[POSITIONS]));
        inputs[POSITIONS] = nodes.op("Clip", &[&inputs[POSITIONS], &least, &most]);
        if call.args[0].lens().is_none() {
            // MIGraphX knows the number of tokens, and refuses this if there are too many.
            let shape = nodes.op("Shape", &[&inputs[0]]);
            let (tokens, room) = (nodes.slice(&shape, [1, 2, 0]), nodes.list(&[last + 1]));
            let kept = nodes.op("Min", &[&tokens, &room]);
            let places = nodes.ones(&kept, &kept);
            nodes.op("Reshape", &[&places, &tokens]);
        }
    }
    if let Some([(2..)]) = call.args[POSITIONS].lens() {
        // ROCm 7.2 spreads a list over the heads, and a column over the batch.
        inputs[POSITIONS] = nodes.along("Unsqueeze", &inputs[POSITIONS], 1);
    }
    if !call.is_set("do_rotary") {
        inputs.resize(inputs.len().max(ROTARY_TABLES[1] + 1), String::new());
        let lens = nodes.list(&[1, 1]);
        for table in ROTARY_TABLES {
            inputs[table] = nodes.ones(&lens, &inputs[0]);
        }
    }
    nodes.again(&inputs);
    Ok(())
}

/// MIGraphX drops nothing, whatever the mode. ROCm 6.2 to 7.2.
pub(super) fn dropout(call: &mut Call) -> Result<()> {
    let is_zero = |value: &Value| match &value.data {
        Data::Floats(values) => values.iter().all(|&value| value == 0.),
        Data::Ints(values) => values.iter().all(|&value| value == 0),
        _ => false,
    };
    // The default ratio is a half.
    let ratio = call.optional(1).filter(|ratio| !ratio.hollow);
    let Some(mode) = call
        .optional(2)
        .filter(|mode| !is_zero(mode) && !ratio.is_some_and(is_zero))
    else {
        return Ok(());
    };
    let mut inputs = Vec::new();
    for value in [mode].into_iter().chain(ratio) {
        match &value.data {
            Data::Input(trace, _) if trace.is_plain() => inputs.push(trace.input.clone()),
            Data::Floats(_) | Data::Ints(_) => {}
            _ => return Ok(()),
        }
    }
    let (Some(input), Some(other)) = (inputs.first(), inputs.last()) else {
        return Err(fault!(
            "MIGraphX drops nothing in training mode; export the model for inference"
        ));
    };
    let role = Role("training mode or ratio (MIGraphX drops nothing)", "");
    call.keep(input.clone(), role, Demand::ZeroUnless(other.clone()));
    Ok(())
}

/// MIGraphX turns the NaN of float8e4m3fnuz into infinity, unless it converts to `float`. ROCm 7.1.
pub(super) fn cast(call: &Call, result: &Value, nodes: &mut Nodes) {
    if (call.element(0), result.element) == (Some(Element::F8E4M3FNUZ), Some(Element::F16)) {
        let mut inputs = call.node.inputs.clone();
        inputs[0] = nodes.cast(&inputs[0], Element::F32);
        nodes.again(&inputs);
    }
}
