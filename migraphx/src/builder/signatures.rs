//! The number, ranks and lengths of inputs that operators take on trust.
//!
//! Most operators check their own. These are the ones that crash instead.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::records::{Operand, Origin, shortest};
use crate::error::{Result, ensure};
use crate::value::{DataType, Operation, Shape, Value};

/// Operators, or the starts of their names, that read an element without asking if there is one.
const NEED_ELEMENTS: [&str; 24] = [
    "argm",
    "broadcast_",
    "convolution",
    "gather",
    "gru",
    "im2col",
    "lrn",
    "lstm",
    "multinomial",
    "nonmaxsuppression",
    "onehot",
    "pad",
    "pooling",
    "prefix_scan",
    "quant_convolution",
    "random_uniform",
    "reduce_mean",
    "reshape",
    "resize",
    "rnn",
    "roialign",
    "scan_slice",
    "step",
    "topk",
];

/// An operator with the shapes of its inputs. One that is `undefined` is `None`.
struct Call<'a> {
    operation: &'a Operation,
    inputs: Vec<Option<&'a Shape>>,
}

impl Call<'_> {
    /// The lengths of an input; none if it is left out.
    fn lengths(&self, position: usize) -> &[usize] {
        self.inputs
            .get(position)
            .copied()
            .flatten()
            .map_or(&[], Shape::lengths)
    }

    fn integer(&self, key: &str, default: usize) -> usize {
        self.operation
            .integers(key)
            .first()
            .map_or(default, |&value| value as usize)
    }

    fn axis(&self) -> usize {
        let axis = self
            .operation
            .integers("axis")
            .first()
            .copied()
            .unwrap_or(0);
        axis.rem_euclid(self.lengths(0).len().max(1) as i128) as usize
    }

    /// This many inputs, of which the first have these ranks and definite lengths.
    fn takes(&self, count: RangeInclusive<usize>, ranks: &[usize]) -> Result<()> {
        let given = self.inputs.len();
        ensure!(
            count.contains(&given),
            InvalidProgram,
            "it takes {count:?} inputs, not {given}"
        );
        for (position, (shape, rank)) in self.inputs.iter().flatten().zip(ranks).enumerate() {
            let fits = shape.is_definite() && shape.rank() == *rank;
            ensure!(
                fits,
                InvalidProgram,
                "input {position} must have {rank} fixed dimensions, unlike {shape}"
            );
        }
        Ok(())
    }

    /// The input, if it is given, has these lengths.
    fn expects(&self, position: usize, lengths: &[usize]) -> Result<()> {
        let Some(Some(shape)) = self.inputs.get(position) else {
            return Ok(());
        };
        let fits = shape.is_definite() && shape.lengths() == lengths;
        ensure!(
            fits,
            InvalidProgram,
            "input {position} must have the lengths {lengths:?}, unlike {shape}"
        );
        Ok(())
    }

    /// The list, if it is set, has one of these numbers of items.
    fn lists(&self, key: &str, counts: &[usize]) -> Result<()> {
        let given = self.operation.integers(key).len();
        let fits = self.operation.get(key).is_none() || counts.contains(&given);
        ensure!(
            fits,
            InvalidProgram,
            "the number of items in `{key}` is {given}, and must be one of {counts:?}"
        );
        Ok(())
    }
}

pub(super) fn check(operation: &Operation, inputs: &[Operand]) -> Result<()> {
    let inputs = inputs
        .iter()
        .map(|input| (!matches!(input.origin, Origin::Undefined)).then_some(&input.shape));
    let call = Call {
        operation,
        inputs: inputs.collect(),
    };
    let (name, data) = (operation.name(), call.lengths(0));
    let broadcasts_to_inputs = name.ends_with("broadcast") && call.inputs.len() > 1;
    if broadcasts_to_inputs || NEED_ELEMENTS.iter().any(|start| name.starts_with(start)) {
        // Gathering nothing is harmless.
        for shape in
            call.inputs
                .iter()
                .flatten()
                .take(if name == "gather" { 1 } else { usize::MAX })
        {
            ensure!(
                !shortest(shape).contains(&0),
                InvalidProgram,
                "it cannot take {shape}, which may be empty"
            );
        }
    }
    match name {
        "allocate" => match operation.get("shape") {
            Some(Value::Shape(shape)) => call.expects(0, &[shape.rank()]),
            _ => Ok(()),
        },
        "convolution" | "quant_convolution" | "pooling" if call.integer("padding_mode", 0) != 0 => {
            let is_dynamic = call.inputs.iter().flatten().any(|shape| shape.is_dynamic());
            ensure!(
                is_dynamic,
                InvalidProgram,
                "`padding_mode` is for dynamic inputs; set `padding`"
            );
            if name == "pooling" {
                pooling(&call)
            } else {
                Ok(())
            }
        }
        "gathernd" => {
            let (batch, indices) = (call.integer("batch_dims", 0), call.lengths(1));
            let shared = batch < indices.len() && data.get(..batch) == Some(&indices[..batch]);
            ensure!(
                shared,
                InvalidProgram,
                "the data and the indices must share their first {batch} lengths"
            );
            Ok(())
        }
        "im2col" => im2col(&call),
        "layout" => require_distinct(&call, "permutation", data.len()),
        "lrn" => call.takes(1..=1, &[4]),
        "multinomial" => call
            .takes(2..=2, &[2, 2])
            .and_then(|()| call.expects(1, &[data[0], call.lengths(1)[1]])),
        "nonmaxsuppression" => non_max_suppression(&call),
        "onehot" => call
            .takes(2..=3, &[])
            .and_then(|()| call.expects(call.inputs.len() - 1, &[2])),
        "pad" => pad(&call),
        "pooling" => pooling(&call),
        "quantizelinear" => {
            let is_float = call
                .inputs
                .iter()
                .flatten()
                .take(2)
                .all(|shape| !shape.data_type().is_integral());
            ensure!(
                is_float,
                InvalidProgram,
                "its input and its scale must be floats"
            );
            Ok(())
        }
        "reshape" if call.inputs.len() == 1 => reshape(&call),
        "reshape_lazy" => call
            .takes(1..=1, &[data.len()])
            .and_then(|()| reshape(&call)),
        "rnn" => recurrent(&call, 1),
        "gru" => recurrent(&call, 3),
        "lstm" => recurrent(&call, 4),
        "rnn_last_hs_output" | "rnn_last_cell_output" => call.takes(1..=1, &[4]),
        "rnn_var_sl_last_output" | "rnn_var_sl_shift_output" => call
            .takes(2..=2, &[4])
            .and_then(|()| call.expects(1, &data[2..3])),
        "rnn_var_sl_shift_sequence" => call
            .takes(2..=2, &[3])
            .and_then(|()| call.expects(1, &data[1..2])),
        "roialign" => call.takes(3..=3, &[4, 2, 1]),
        "slice" => slice(&call),
        "topk" => {
            let k = call.integer("k", 1);
            let length = call
                .inputs
                .first()
                .copied()
                .flatten()
                .map_or(0, |shape| shortest(shape)[call.axis()]);
            ensure!(
                (1..=length).contains(&k),
                InvalidProgram,
                "`k` is {k}, and must lie in 1..={length}"
            );
            call.expects(1, data)
        }
        "unsqueeze" => {
            require_distinct(&call, "axes", data.len() + operation.integers("axes").len())
        }
        _ if name.starts_with("scatter_") => scatter(&call),
        _ => Ok(()),
    }
}

fn require_distinct(call: &Call<'_>, key: &str, rank: usize) -> Result<()> {
    let axes = call.operation.integers(key);
    let distinct: BTreeSet<_> = axes
        .iter()
        .map(|axis| axis.rem_euclid(rank.max(1) as i128))
        .collect();
    ensure!(
        distinct.len() == axes.len(),
        InvalidProgram,
        "`{key}` names an axis twice"
    );
    Ok(())
}

fn im2col(call: &Call<'_>) -> Result<()> {
    call.takes(2..=2, &[4, 4])?;
    call.lists("padding", &[2, 4])?;
    call.lists("stride", &[2])?;
    call.lists("dilation", &[2])?;
    let (image, filter) = (call.lengths(0), call.lengths(1));
    call.expects(1, &[filter[0], image[1], filter[2], filter[3]])?;
    require_window_fits(call, &[filter[2] as i128, filter[3] as i128], "dilation")
}

fn non_max_suppression(call: &Call<'_>) -> Result<()> {
    call.takes(2..=5, &[])?;
    let are_floats = call
        .inputs
        .iter()
        .flatten()
        .take(2)
        .all(|shape| !shape.data_type().is_integral());
    ensure!(
        are_floats,
        InvalidProgram,
        "the boxes and the scores must be floats"
    );
    (2..5).try_for_each(|position| call.expects(position, &[1]))?;
    ensure!(
        call.lengths(0).last() == Some(&4),
        InvalidProgram,
        "each box has 4 coordinates"
    );
    Ok(())
}

fn pad(call: &Call<'_>) -> Result<()> {
    let count = 2 * call.lengths(0).len();
    ensure!(
        call.operation.integers("pads").len() == count,
        InvalidProgram,
        "`pads` must have {count} items"
    );
    Ok(())
}

fn pooling(call: &Call<'_>) -> Result<()> {
    call.takes(1..=1, &[])?;
    let spatial = call.lengths(0).len().saturating_sub(2);
    call.lists("padding", &[spatial, 2 * spatial])?;
    ["stride", "lengths", "dilations"]
        .into_iter()
        .try_for_each(|key| call.lists(key, &[spatial]))?;
    let data_type = call.inputs[0].map(Shape::data_type);
    ensure!(
        data_type != Some(DataType::Bool),
        InvalidProgram,
        "it cannot take `bool`"
    );
    if call.integer("dyn_global", 0) != 0 || call.integer("padding_mode", 0) != 0 {
        return Ok(());
    }
    let (window, padding) = (
        call.operation.integers("lengths"),
        call.operation.integers("padding"),
    );
    let window = if window.is_empty() {
        vec![1; spatial]
    } else {
        window
    };
    let all_padding = padding
        .iter()
        .zip(window.iter().cycle())
        .any(|(padding, length)| padding >= length);
    ensure!(
        !all_padding,
        InvalidProgram,
        "`padding` must be less than the window's `lengths`"
    );
    require_window_fits(call, &window, "dilations")
}

/// A window that is larger than the padded image gives a length below zero.
fn require_window_fits(call: &Call<'_>, window: &[i128], dilation_key: &str) -> Result<()> {
    let image = call.inputs[0].map(shortest).unwrap_or_default();
    let (padding, dilations) = (
        call.operation.integers("padding"),
        call.operation.integers(dilation_key),
    );
    for (axis, (&length, window)) in image.iter().skip(2).zip(window).enumerate() {
        let before = padding.get(axis).copied().unwrap_or(0);
        let padded = before
            + length as i128
            + padding
                .get(axis + image.len() - 2)
                .copied()
                .unwrap_or(before);
        let reach = 1 + (window - 1) * dilations.get(axis).copied().unwrap_or(1);
        ensure!(
            reach <= padded,
            InvalidProgram,
            "the window spans {reach}, and the padded input only {padded}"
        );
    }
    Ok(())
}

fn reshape(call: &Call<'_>) -> Result<()> {
    let dims = call.operation.integers("dims");
    ensure!(
        !dims.is_empty(),
        InvalidProgram,
        "it needs the attribute `dims`"
    );
    let copies_nothing = dims
        .iter()
        .skip(call.lengths(0).len())
        .any(|&length| length == 0);
    ensure!(
        !copies_nothing,
        InvalidProgram,
        "a 0 in `dims` copies a length, and the input has none there"
    );
    let count = dims
        .iter()
        .fold(1_i128, |count, &length| count.saturating_mul(length.max(1)));
    ensure!(
        count <= call.inputs[0].map_or(0, Shape::elements) as i128,
        InvalidProgram,
        "`dims` has more elements than the input"
    );
    Ok(())
}

/// The inputs of ONNX's RNN, GRU and LSTM, which have this many gates.
fn recurrent(call: &Call<'_>, gates: usize) -> Result<()> {
    const BIDIRECTIONAL: usize = 2;
    call.takes(3..=if gates == 4 { 8 } else { 6 }, &[3, 3, 3])?;
    let (batch, features, hidden) = (
        call.lengths(0)[1],
        call.lengths(0)[2],
        call.integer("hidden_size", 1),
    );
    let directions = if call.integer("direction", 0) == BIDIRECTIONAL {
        2
    } else {
        1
    };
    let state = [directions, batch, hidden];
    let rest: [&[usize]; 7] = [
        &[directions, gates * hidden, features],
        &[directions, gates * hidden, hidden],
        &[directions, 2 * gates * hidden],
        &[batch],
        &state,
        &state,
        &[directions, 3 * hidden],
    ];
    (1..)
        .zip(rest)
        .try_for_each(|(position, lengths)| call.expects(position, lengths))
}

fn scatter(call: &Call<'_>) -> Result<()> {
    let (data, indices, updates) = (call.lengths(0), call.lengths(1), call.lengths(2));
    call.takes(3..=3, &[data.len(); 3])?;
    let skips = call.integer("skip_out_of_bounds", 0) != 0;
    let fits = |axis: usize| {
        indices[axis] <= updates[axis]
            && (skips || axis == call.axis() || indices[axis] <= data[axis])
    };
    ensure!(
        (0..data.len()).all(fits),
        InvalidProgram,
        "the indices, {indices:?}, reach beyond the updates or the data"
    );
    Ok(())
}

/// Each of the three lists is an attribute or else an input, and they have as many items.
fn slice(call: &Call<'_>) -> Result<()> {
    let attributes = ["starts", "ends", "axes"].map(|key| call.operation.integers(key).len());
    let inputs = call
        .inputs
        .iter()
        .skip(1)
        .flatten()
        .map(|shape| shape.elements());
    let counts: Vec<usize> = attributes
        .into_iter()
        .filter(|&count| count > 0)
        .chain(inputs)
        .collect();
    let agree = counts.len() == 3 && counts.iter().all(|&count| count == counts[0]);
    ensure!(
        agree,
        InvalidProgram,
        "it needs starts, ends and axes, with as many items in each"
    );
    require_distinct(call, "axes", call.lengths(0).len())
}
