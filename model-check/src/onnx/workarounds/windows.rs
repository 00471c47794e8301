//! The edges of convolutions and of pooling.

use super::nodes::{Nodes, ints};
use crate::fault::Result;
use crate::onnx::graph::call::Call;
use crate::onnx::graph::value::{Border, Value};
use crate::onnx::ops::window::{pads_itself, surplus_windows, uncut_outputs};
use crate::operators::layers::Window;

/// MIGraphX cuts the `pads` off and then adds zeros for the `output_padding` or the `output_shape`,
/// where ONNX cuts that much less. It also refuses `auto_pad`. ROCm 6.2 to 7.2.
pub(super) fn transposed_convolution(call: &Call, nodes: &mut Nodes) -> Result<()> {
    let has_shape = call.is_set("output_shape");
    let has_mode = !["", "NOTSET"].contains(&call.text("auto_pad").to_uppercase().as_str());
    let is_wrong = has_shape || has_mode || call.is_set("pads") && call.is_set("output_padding");
    let Some([_, _, kernel @ ..]) = call.args[1].lens().filter(|_| is_wrong) else {
        return Ok(());
    };
    let image = match call.args[0].lens() {
        Some(lens) => lens[2..].to_vec(),
        None if has_shape => return Ok(()),
        // Without an `output_shape`, what is cut does not depend on the image.
        None => vec![1; kernel.len()],
    };
    let cuts = uncut_outputs(call, &image, kernel)?;
    let list = |item: fn(&Window) -> i64| Vec::from_iter(cuts.iter().map(|(_, cut)| item(cut)));
    let pads = [list(|cut| cut.before), list(|cut| cut.after.max(0))].concat();
    let zeros = list(|cut| (-cut.after).max(0));
    let mut attributes =
        nodes.attributes_but(&["auto_pad", "output_padding", "output_shape", "pads"]);
    attributes.push(ints("pads", &pads));
    if zeros.iter().any(|&count| count > 0) {
        attributes.push(ints("output_padding", &zeros));
    }
    nodes.again_with(&call.node.inputs, &call.node.outputs, &attributes);
    Ok(())
}

/// With `ceil_mode`, MIGraphX keeps a last window that starts after the image. And it takes the
/// result of a `Pad` for the pooling's own padding, which a maximum ignores. ROCm 6.2 to 7.2.
pub(super) fn pool(call: &Call, result: &Value, nodes: &mut Nodes) -> Result<()> {
    let surplus = match (call.args[0].lens(), call.ints("kernel_shape")?) {
        (Some(lens), Some(kernel)) if !pads_itself(call) => {
            surplus_windows(call, &lens[2..], kernel)?
        }
        _ => Vec::new(),
    };
    let is_padded = call.args[0].border != Border::None && call.operator() != "AveragePool";
    if !is_padded && !surplus.contains(&true) {
        return Ok(());
    }
    let image = if is_padded {
        hide_padding(call, nodes)
    } else {
        call.node.inputs[0].clone()
    };
    let mut pooled = nodes.op_with(call.operator(), &[&image], &nodes.attributes_but(&[]));
    let lens = (0..).zip(result.lens().unwrap_or_default()).skip(2);
    for ((axis, &len), _) in lens.zip(surplus).filter(|(_, surplus)| *surplus) {
        pooled = nodes.slice(&pooled, [0, len, axis]);
    }
    nodes.output(0, &pooled);
    Ok(())
}

/// MIGraphX takes the result of a `Pad` for zeros round the image, whatever it holds, and drops the
/// convolution's own padding for it. ROCm 6.2 to 7.2.
pub(super) fn convolution(call: &Call, nodes: &mut Nodes) {
    let has_pads = call.is_set("pads") || pads_itself(call);
    let border = call.args[0].border;
    if border == Border::Other || border == Border::Zeros && has_pads {
        let mut inputs = call.node.inputs.clone();
        inputs[0] = hide_padding(call, nodes);
        nodes.again(&inputs);
    }
}

/// The image, through an operator that changes nothing and that no pass removes.
fn hide_padding(call: &Call, nodes: &mut Nodes) -> String {
    nodes.op("Max", &[&call.node.inputs[0], &call.node.inputs[0]])
}
