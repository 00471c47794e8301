//! Instructions that MIGraphX computes wrongly, and those that the builder adds in their place.
//!
//! The same defects in an ONNX model are dealt with in `model_check::onnx`.

use crate::error::{Result, ensure};
use crate::value::{Argument, DataType, Operation, Shape, Value};

/// An input of a replacing instruction.
pub(crate) enum Input {
    /// The result of the step before, or else the original's first input.
    Previous,
    /// The original's input at this position.
    Given(usize),
    Literal(Argument<'static>),
}

pub(crate) type Step = (Operation, Vec<Input>);

/// The steps that replace a checked instruction; none if it is right as it is. `pad` is the
/// instruction that made its first input, if that is a `pad`.
pub(crate) fn replacement(
    operation: &Operation,
    inputs: &[Shape],
    pad: Option<&Operation>,
) -> Result<Vec<Step>> {
    match (operation.name(), pad) {
        ("pad", _) => copying_pad(operation, &inputs[0]),
        ("slice", _) => slice_of_given_axes(operation, inputs),
        ("convolution" | "im2col" | "pooling", Some(pad)) => Ok(after_pad(operation, inputs, pad)),
        _ => Ok(Vec::new()),
    }
}

/// `pad` ignores its `mode`, and pads with its `value`. ROCm 6.2 to 7.2.
fn copying_pad(operation: &Operation, input: &Shape) -> Result<Vec<Step>> {
    /// The indices are a literal, of four bytes each.
    const MAX_LENGTH: i128 = 1 << 28;
    let reflects = match operation.integers("mode")[..] {
        [1] => true,
        [2] => false,
        _ => return Ok(Vec::new()),
    };
    let (pads, mut steps) = (operation.integers("pads"), Vec::new());
    for (axis, &length) in input.lengths().iter().enumerate() {
        let (before, length, after) = (pads[axis], length as i128, pads[axis + input.rank()]);
        if before + after == 0 {
            continue;
        }
        let is_fixed = input
            .dynamic_dimensions()
            .get(axis)
            .is_none_or(|own| own.is_fixed());
        ensure!(
            is_fixed && before + length + after <= MAX_LENGTH,
            NotSupported,
            "in this mode, axis {axis} needs a fixed length that is at most {MAX_LENGTH} once padded"
        );
        let period = (2 * length - 2).max(1);
        let source = |index: i128| match reflects {
            true => index.rem_euclid(period).min((-index).rem_euclid(period)) as i32,
            false => index.clamp(0, length - 1) as i32,
        };
        let indices: Vec<i32> = (-before..length + after).map(source).collect();
        let indices = Input::Literal(Argument::from_vec(&[indices.len()], indices)?);
        let gather = Operation::new("gather").attribute("axis", axis);
        steps.push((gather, vec![Input::Previous, indices]));
    }
    Ok(steps)
}

/// Where the axes are an input, `slice` clamps the bounds in its attributes to the rank and not to
/// the lengths. It reads them rightly from inputs. ROCm 6.2 to 7.2.
fn slice_of_given_axes(operation: &Operation, inputs: &[Shape]) -> Result<Vec<Step>> {
    let bounds = ["starts", "ends"].map(|key| operation.integers(key));
    let survives = |bound: &i128| (0..=inputs[0].rank() as i128).contains(bound);
    if !operation.integers("axes").is_empty() || bounds.iter().flatten().all(survives) {
        return Ok(Vec::new());
    }
    let convert = Operation::new("convert").attribute("target_type", DataType::I64);
    let axes = inputs.len() - 1;
    ensure!(
        inputs[1..]
            .iter()
            .all(|list| list.data_type() == DataType::I64),
        NotSupported,
        "with bounds as attributes and axes as an input, its lists must be i64; add `{convert}`"
    );
    let list = |values: Vec<i128>| {
        let values: Vec<i64> = values.into_iter().map(|value| value as i64).collect();
        match values.len() {
            0 => Ok(Input::Given(1)),
            count => Argument::from_vec(&[count], values).map(Input::Literal),
        }
    };
    let [starts, ends] = bounds.map(list);
    let inputs = vec![Input::Previous, starts?, ends?, Input::Given(axes)];
    Ok(vec![(Operation::new("slice"), inputs)])
}

/// Compiling merges a `pad` into the window that reads it. That ignores what it pads with and
/// where, and drops a convolution's own padding. ROCm 6.2 to 7.2.
fn after_pad(operation: &Operation, inputs: &[Shape], pad: &Operation) -> Vec<Step> {
    let is_zero = |items: &[i128]| items.iter().all(|&item| item == 0);
    let is_right = if operation.name() == "pooling" {
        // Nothing is merged into an average.
        is_zero(&operation.integers("mode"))
    } else {
        let pads = pad.integers("pads");
        pad.get("value")
            .is_none_or(|value| [Value::Float(0.), Value::Integer(0)].contains(value))
            && is_zero(&operation.integers("padding"))
            && pads
                .chunks(inputs[0].rank())
                .all(|side| side.get(..2).is_some_and(is_zero))
    };
    if is_right {
        return Vec::new();
    }
    // No pass removes this, though it changes nothing.
    let hide = (
        Operation::new("max"),
        vec![Input::Previous, Input::Previous],
    );
    let rest = (1..inputs.len()).map(Input::Given);
    vec![
        hide,
        (
            operation.clone(),
            [Input::Previous].into_iter().chain(rest).collect(),
        ),
    ]
}
