//! Nodes that MIGraphX parses without complaint and computes wrongly.
//!
//! Each is replaced by a few nodes that are exact, or else refused. Where only some values go wrong
//! there is a warning. Each function names its defect, and the releases of ROCm in whose source it
//! was seen. The replacements are plain ONNX, so they are right in any other release too.

mod empty;
mod layers;
mod nodes;
mod quantised;
mod slices;
mod warnings;
mod windows;

use super::graph::call::Call;
use super::graph::value::Value;
use crate::fault::Result;
pub(super) use empty::name_outputs;
use nodes::Nodes;

/// Deals with a node that has passed its check, and of which `results` are known.
pub(super) fn apply(call: &mut Call, results: &[Value]) -> Result<()> {
    let nodes = &mut Nodes::new(call.node);
    match call.operator() {
        "MatMulInteger" => quantised::integer_product(call, nodes),
        "MatMulIntegerToFloat" => quantised::scaled_product(call, nodes),
        "ConvInteger" => quantised::integer_convolution(call, nodes),
        "QLinearConv" => quantised::linear_convolution(call, nodes),
        "DynamicQuantizeLinear" => quantised::dynamic_scale(call, nodes),
        "ConvTranspose" => windows::transposed_convolution(call, nodes)?,
        "AveragePool" | "LpPool" | "MaxPool" => windows::pool(call, &results[0], nodes)?,
        "Conv" => windows::convolution(call, nodes),
        "Slice" => slices::slice(call, &results[0], nodes)?,
        "Concat" => empty::concat(call, nodes),
        "Range" => empty::range(call, &results[0], nodes),
        "NegativeLogLikelihoodLoss" | "SoftmaxCrossEntropyLoss" => layers::loss(call, nodes),
        "GroupQueryAttention" => layers::group_query_attention(call, nodes)?,
        "Cast" | "CastLike" => layers::cast(call, &results[0], nodes),
        "Dropout" => layers::dropout(call)?,
        _ => {}
    }
    call.findings.edits.extend(nodes.finish());
    if let Some(defect) = warnings::find(call, results) {
        // One node stands for all that have the defect.
        let (node, warnings) = (call.node, &mut call.findings.warnings);
        if !warnings.iter().any(|known| known.ends_with(defect)) {
            warnings.push(format!("{node}: {defect}"));
        }
    }
    Ok(())
}
