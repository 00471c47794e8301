//! Empty constants, which MIGraphX keeps with no dimensions.

use super::nodes::Nodes;
use crate::onnx::graph::call::Call;
use crate::onnx::graph::value::Value;

/// MIGraphX refuses to join an empty constant to others, for its rank. ROCm 6.2 to 7.2.
pub(super) fn concat(call: &Call, nodes: &mut Nodes) {
    let inputs = call.node.inputs.iter().zip(call.args);
    let kept: Vec<_> = inputs
        .filter(|(_, arg)| !arg.hollow)
        .map(|(name, _)| name)
        .collect();
    if kept.is_empty() {
        nodes.output(0, &call.node.inputs[0]);
    } else if kept.len() < call.args.len() {
        nodes.again(&kept);
    }
}

/// MIGraphX asserts that a range has elements. ROCm 6.2 to 7.2.
pub(super) fn range(call: &Call, result: &Value, nodes: &mut Nodes) {
    if result.elements() == Some(0) {
        let one = nodes.list(&[1]);
        let list = nodes.ones(&one, &call.node.inputs[0]);
        let nothing = nodes.slice(&list, [0, 0, 0]);
        nodes.output(0, &nothing);
    }
}
