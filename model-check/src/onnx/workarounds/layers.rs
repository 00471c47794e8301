//! Losses, attention and dropout.

use super::nodes::{Nodes, int};
use crate::fault::{Result, ensure};
use crate::onnx::graph::call::Call;
use crate::onnx::graph::value::{Data, Value};
use crate::onnx::ops::attention::{POSITIONS, ROTARY_TABLES, last_position};
use crate::operators::site::{Role, Site};
use crate::rules::Demand;

/// Without weights, MIGraphX counts the ignored labels in a mean. And its `log_prob` has only the
/// labels' classes. ROCm 7.1 and 7.2.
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
    nodes.add(
        &node.operator,
        &inputs,
        &node.outputs[..1],
        &nodes.attributes_but(&[]),
    );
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
    }
    if let Some([(2..)]) = call.args[POSITIONS].lens() {
        // On `gpu`, MIGraphX spreads a list over the heads, and a column over the batch.
        inputs[POSITIONS] = nodes.along("Unsqueeze", &inputs[POSITIONS], 1);
    }
    if call.int("do_rotary", 0)? == 0 && inputs.len() >= ROTARY_TABLES[0] {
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
    const ROLE: &str = "training mode or ratio (MIGraphX drops nothing)";
    // Each is `None` if it is zero or unknown, and otherwise has the name of its input, if any.
    let source = |value: &Value| match &value.data {
        Data::Input { name, .. } => Some(Some(name.to_string())),
        Data::Floats(values) => values.iter().any(|&value| value != 0.).then_some(None),
        Data::Ints(values) => values.iter().any(|&value| value != 0).then_some(None),
        _ => None,
    };
    // The default ratio is a half.
    let ratio = call
        .optional(1)
        .filter(|ratio| !ratio.hollow)
        .map_or(Some(None), source);
    let (Some(ratio), Some(mode)) = (ratio, call.optional(2).and_then(source)) else {
        return Ok(());
    };
    let (operand, other) = (if mode.is_some() { 2 } else { 1 }, ratio.or(mode));
    ensure!(
        other.is_some(),
        "MIGraphX drops nothing in training mode; export the model for inference"
    );
    call.demand(
        operand,
        Role(ROLE, ROLE),
        Demand::ZeroUnless(other.unwrap_or_default()),
    )
}
