//! Quantised operators with zero points.

use super::nodes::{Nodes, int};
use crate::element::Element;
use crate::onnx::graph::call::Call;
use crate::operators::site::Site;

/// One factor of an integer product, as int8.
struct Factor {
    values: String,
    /// In int32, unless it is known to be 0.
    zero: Option<String>,
}

impl Factor {
    /// Taking 128 from unsigned values and from their zero point keeps their differences.
    fn new(call: &Call, operand: usize, nodes: &mut Nodes) -> Self {
        let mut values = call.node.inputs[operand].clone();
        let mut zero = zero_point(call, operand + 2).map(|zero| nodes.cast(zero, Element::I32));
        if call.element(operand) == Some(Element::U8) {
            let wide = nodes.cast(&values, Element::I32);
            let shift = nodes.scalar(-128, &wide);
            let shifted = nodes.op("Add", &[&wide, &shift]);
            values = nodes.cast(&shifted, Element::I8);
            zero = Some(match zero {
                Some(zero) => nodes.op("Add", &[&zero, &shift]),
                None => shift,
            });
        }
        Self { values, zero }
    }
}

/// The name of a zero point, unless it is left out or known to be 0.
fn zero_point<'m>(call: &Call<'_, 'm>, operand: usize) -> Option<&'m str> {
    let values = call.optional(operand)?.ints();
    let is_zero = values.is_some_and(|values| values.iter().all(|&value| value == 0));
    (!is_zero).then(|| call.node.inputs[operand].as_str())
}

/// Whether the types of both factors are known, and are those that ONNX allows.
pub(super) fn has_byte_factors(call: &Call) -> bool {
    (0..2).all(|operand| matches!(call.element(operand), Some(Element::I8 | Element::U8)))
}

/// MIGraphX subtracts zero points in int8, which wraps. It ignores them if both factors are signed
/// or one is broadcast, and takes 128 for one that is left out. ROCm 6.4 to 7.2.
///
/// `(A - a)(B - b)` is `AB - a × colsum(B) - rowsum(A - a) × b`, which is exact in int32 and keeps
/// the product in int8.
pub(super) fn integer_product(call: &Call, nodes: &mut Nodes) {
    let is_plain = |operand| call.element(operand) == Some(Element::I8);
    if !has_byte_factors(call) || call.args.len() == 2 && (0..2).all(is_plain) {
        return;
    }
    let [mut left, mut right] = [0, 1].map(|operand| Factor::new(call, operand, nodes));
    let is_list = |operand: usize| call.optional(operand).and_then(|value| value.rank()) == Some(1);
    if is_list(0) {
        left.values = nodes.along("Unsqueeze", &left.values, 0);
    }
    if is_list(1) {
        right.values = nodes.along("Unsqueeze", &right.values, 1);
    }
    // A list of zero points for the left factor has one for each row.
    if let (Some(zero), true) = (&mut left.zero, is_list(2) && zero_point(call, 2).is_some()) {
        *zero = nodes.along("Unsqueeze", zero, 1);
    }
    let mut result = nodes.op("MatMulInteger", &[&left.values, &right.values]);
    let mut subtract = |nodes: &mut Nodes, wide: &str, axis, zero: &str| {
        let sums = nodes.along("ReduceSum", wide, axis);
        let excess = nodes.op("Mul", &[&sums, zero]);
        result = nodes.op("Sub", &[&result, &excess]);
    };
    if let Some(zero) = &left.zero {
        let wide = nodes.cast(&right.values, Element::I32);
        subtract(nodes, &wide, -2, zero);
    }
    if let Some(zero) = &right.zero {
        let mut wide = nodes.cast(&left.values, Element::I32);
        if let Some(own) = &left.zero {
            wide = nodes.op("Sub", &[&wide, own]);
        }
        subtract(nodes, &wide, -1, zero);
    }
    if is_list(0) {
        result = nodes.along("Squeeze", &result, -2);
    }
    if is_list(1) {
        result = nodes.along("Squeeze", &result, -1);
    }
    nodes.output(0, &result);
}

/// MIGraphX subtracts the bias, and drops an unsigned zero point of 128. ROCm 6.4 to 7.2.
pub(super) fn scaled_product(call: &Call, nodes: &mut Nodes) {
    let inputs = &call.node.inputs;
    let [left, right] = [0, 1].map(|operand| {
        let mut values = nodes.cast(&inputs[operand], Element::F32);
        if let Some(zero) = zero_point(call, operand + 4) {
            let zero = nodes.cast(zero, Element::F32);
            values = nodes.op("Sub", &[&values, &zero]);
        }
        let values = nodes.op("CastLike", &[&values, &inputs[operand + 2]]);
        nodes.op("Mul", &[&values, &inputs[operand + 2]])
    });
    let mut result = nodes.op("MatMul", &[&left, &right]);
    if call.optional(6).is_some() {
        result = nodes.op("Add", &[&result, &inputs[6]]);
    }
    nodes.output(0, &result);
}

/// MIGraphX takes 128 for an unsigned zero point that is left out. ROCm 7.1 and 7.2.
pub(super) fn integer_convolution(call: &Call, nodes: &mut Nodes) {
    let is_right = |operand: usize| {
        let is_absent = call.args.len() <= operand + 2;
        call.optional(operand + 2).is_some()
            || is_absent && call.element(operand) == Some(Element::I8)
    };
    if (0..2).all(is_right) {
        return;
    }
    let inputs = &call.node.inputs;
    let [left, right] = [0, 1].map(|operand| match call.optional(operand + 2) {
        Some(_) => inputs[operand + 2].clone(),
        None => nodes.scalar(0, &inputs[operand]),
    });
    nodes.again(&[&inputs[0], &inputs[1], &left, &right]);
}

/// MIGraphX adds the bias without scaling it. ROCm 6.2 to 7.2.
pub(super) fn linear_convolution(call: &Call, nodes: &mut Nodes) {
    let inputs = Vec::from_iter(call.node.inputs.iter().map(String::as_str));
    let Some(&bias) = inputs.get(8).filter(|bias| !bias.is_empty()) else {
        return;
    };
    let image = nodes.op("DequantizeLinear", &inputs[..3]);
    // The weights may have a scale for each filter and yet one zero point, or the reverse.
    let filters = nodes.op("Shape", &[bias]);
    let [scale, zero] = [4, 5].map(|list| nodes.op("Expand", &[inputs[list], &filters]));
    let by_filter = [int("axis", 0)];
    let weights = nodes.op_with("DequantizeLinear", &[inputs[3], &scale, &zero], &by_filter);
    let scale = nodes.op("Mul", &[inputs[1], &scale]);
    let bias = nodes.cast(bias, Element::F32);
    let bias = nodes.op("Mul", &[&bias, &scale]);
    let attributes = nodes.attributes_but(&[]);
    let sums = nodes.op_with("Conv", &[&image, &weights, &bias], &attributes);
    let result = nodes.op("QuantizeLinear", &[&sums, inputs[6], inputs[7]]);
    nodes.output(0, &result);
}

/// MIGraphX gives the scale and the zero point the input's rank. ROCm 6.2 to 7.2.
pub(super) fn dynamic_scale(call: &Call, nodes: &mut Nodes) {
    let outputs = [call.node.outputs[0].clone(), nodes.name(), nodes.name()];
    nodes.again_with(&call.node.inputs, &outputs, &[]);
    for (index, name) in outputs.iter().enumerate().skip(1) {
        let scalar = nodes.op("Squeeze", &[name]);
        nodes.output(index, &scalar);
    }
}
