//! Bounds of a slice that MIGraphX misreads. ROCm 6.2 to 7.2.

use super::nodes::Nodes;
use crate::fault::Result;
use crate::onnx::graph::call::Call;
use crate::onnx::graph::value::Value;
use crate::onnx::ops::slice::{Taken, taken};

pub(super) fn slice(call: &Call, result: &Value, nodes: &mut Nodes) -> Result<()> {
    let (mut inputs, taken) = (call.node.inputs.clone(), taken(call)?.unwrap_or_default());
    let mut list = |item: fn(&Taken) -> i64| nodes.list(&Vec::from_iter(taken.iter().map(item)));
    if result.elements() == Some(0) && taken.iter().any(|along| along.step != 1) {
        // MIGraphX asserts when it steps through nothing. Only the lengths matter.
        inputs.truncate(4);
        (inputs[1], inputs[2]) = (list(|_| 0), list(|along| along.count));
    } else if taken.iter().any(|along| along.is_misread) {
        // MIGraphX adds 1 to the bounds of a backward slice before it clamps them.
        (inputs[1], inputs[2]) = (list(|along| along.first), list(end));
    } else if call.optional(3).is_some_and(|axes| axes.varies) {
        // MIGraphX takes axes that arrive in the run only if the bounds do too.
        for bound in [1, 2].into_iter().filter(|&bound| !call.args[bound].varies) {
            let zeros = nodes.op("Sub", &[&inputs[3], &inputs[3]]);
            inputs[bound] = nodes.op("Add", &[&inputs[bound], &zeros]);
        }
    }
    if inputs != call.node.inputs {
        nodes.again(&inputs);
    }
    Ok(())
}

/// The place just past the last element, where -1 would count from the end.
fn end(along: &Taken) -> i64 {
    match along.first + (along.count - 1) * along.step + along.step.signum() {
        ..0 => i64::MIN,
        end => end,
    }
}
