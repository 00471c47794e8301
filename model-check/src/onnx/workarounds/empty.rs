//! Empty names, and empty constants, which MIGraphX keeps with no dimensions.

use super::nodes::Nodes;
use crate::fault::Result;
use crate::onnx::graph::call::Call;
use crate::onnx::graph::value::Value;
use crate::protobuf::edit::{Message, Outline};
use crate::protobuf::wire;

/// MIGraphX gives the empty name to an output that is left out, and then takes that output for each
/// later operand that is left out. ROCm 6.2 to 7.2.
pub(crate) fn name_outputs(call: &mut Call) -> Result<()> {
    if call.node.outputs.contains(&String::new()) {
        let Outline(fields) = wire::decode(&mut call.store.source, call.node.span.clone())?;
        for (number, start, name) in fields {
            if number == 2 && name.is_empty() {
                let output = Message::default().bytes(2, format!("unused@{start}"));
                call.findings.edits.push((start..name.end, output));
            }
        }
    }
    Ok(())
}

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
