//! The number, lengths and values of inputs that operators take on trust.
//!
//! Most operators check their own. These are the ones that crash instead.

use super::call::Call;
use super::records::{Lengths, Shape};
use crate::axes;
use crate::element::Element;
use crate::fault::{Result, ensure};
use crate::limits::MAX_ELEMENTS;
use crate::operators::layers::{self, Recurrent, SEQUENCE_LENGTH, Window};
use crate::operators::site::{Known, Site};
use crate::operators::{indices, sizes};
use crate::rules::Demand;

pub(super) fn check<S: Shape>(call: &mut Call<S>) -> Result<()> {
    let (operator, count, data) = (call.operator, call.inputs.len(), call.lengths(0));
    let (name, axis) = (operator.name, operator.int("axis", 0));
    let along_axis = |call: &Call<S>| {
        let lens = call.shortest(0).unwrap_or_default();
        axes::position(axis, lens.len()).map(|axis| lens[axis])
    };
    if operator.int("padding_mode", 0) != 0
        && ["convolution", "quant_convolution", "pooling"].contains(&name)
    {
        ensure!(
            call.shapes().any(S::is_dynamic),
            "`padding_mode` is for dynamic inputs; set `padding`"
        );
    }
    match name {
        _ if operator.is_custom => Ok(()),
        "allocate" => allocate(call),
        "broadcast_with_dims" => sizes::expansion(call),
        "div" => indices::division(call),
        "gather" => indices::gather(call, axis),
        "gathernd" => indices::by_coordinates(call, operator.int("batch_dims", 0) as usize, false),
        "gru" | "lstm" | "rnn" => recurrent(call),
        "im2col" => im2col(call),
        "layout" => axes::distinct(&operator.ints("permutation"), data.len()).map(drop),
        "lrn" | "rnn_last_cell_output" | "rnn_last_hs_output" => call.takes(1..=1, &[4]),
        "multinomial" => {
            call.takes(2..=2, &[2, 2])?;
            call.expect(1, &[data[0], call.lengths(1)[1]])
        }
        "nonmaxsuppression" => {
            call.takes(2..=5, &[])?;
            require_floats(call, "the boxes and the scores")?;
            (2..5).try_for_each(|position| call.expect(position, &[1]))?;
            layers::boxes(call)
        }
        "onehot" => {
            call.takes(2..=3, &[])?;
            call.expect(count - 1, &[2])?;
            sizes::one_hot(call, count)
        }
        "pad" => {
            let due = 2 * data.len();
            ensure!(
                operator.ints("pads").len() == due,
                "`pads` must have {due} items"
            );
            Ok(())
        }
        "pooling" => pooling(call),
        "quantizelinear" => require_floats(call, "its input and its scale"),
        "reshape" if count == 1 => reshape(call),
        "reshape_lazy" => call
            .takes(1..=1, &[data.len()])
            .and_then(|()| reshape(call)),
        "resize" => sizes::resize(call, 1),
        "rnn_var_sl_last_output" | "rnn_var_sl_shift_output" => sequence_lengths(call, 4),
        "rnn_var_sl_shift_sequence" => sequence_lengths(call, 3),
        "roialign" => call
            .takes(3..=3, &[4, 2, 1])
            .and_then(|()| indices::batch_indices(call)),
        "scan_slice" => call.demand(1, indices::INDEX, Demand::within(0..=along_axis(call)? - 1)),
        "slice" => slice(call),
        "topk" => {
            let (k, length) = (operator.int("k", 1), along_axis(call)?);
            ensure!(
                (1..=length).contains(&k),
                "`k` is {k}, and must lie in 1..={length}"
            );
            call.expect(1, &data)
        }
        "unsqueeze" => {
            let added = operator.ints("axes");
            axes::distinct(&added, data.len() + added.len()).map(drop)
        }
        _ if name.starts_with("reduce_") => indices::reduction_axes(call, data.len()),
        _ if name.starts_with("scatter_") => {
            call.takes(3..=3, &[data.len(); 3])?;
            indices::by_element(call, axis, operator.int("skip_out_of_bounds", 0) != 0)
        }
        _ if name.starts_with("scatternd_") => indices::by_coordinates(call, 0, true),
        _ => Ok(()),
    }
}

fn require_floats<S: Shape>(call: &Call<S>, first_two: &str) -> Result<()> {
    ensure!(
        !call.shapes().take(2).any(S::is_integral),
        "{first_two} must be floats"
    );
    Ok(())
}

fn allocate<S: Shape>(call: &mut Call<S>) -> Result<()> {
    if let Some(shape) = call.operator.shape("shape") {
        call.expect(0, &[shape.rank() as i64])?;
        let ranges = shape.shortest().into_iter().zip(shape.lens());
        let ranges = ranges.map(|(least, most)| least..=most).collect();
        call.demand(0, sizes::LENGTH, Demand::Within(ranges))?;
        if shape.elements() <= MAX_ELEMENTS {
            return Ok(());
        }
    }
    sizes::dimensions(call, 0)
}

/// The windows of an operator, which fit its first input. `dilation` is that attribute's name.
fn fitting_windows<S: Shape>(
    call: &Call<S>,
    kernel: &[i64],
    dilation: &str,
) -> Result<Vec<Window>> {
    let lists = ["stride", dilation, "padding"].map(|key| call.operator.ints(key));
    let windows = Window::all(kernel, lists.each_ref().map(Vec::as_slice))?;
    let image = call.shortest(0).unwrap_or_default();
    for (window, &len) in windows.iter().zip(image.iter().skip(2)) {
        window.fit(len)?;
    }
    Ok(windows)
}

/// MIGraphX reads an item for each dimension, and has no default for a list that is set.
fn require_items<S: Shape>(call: &Call<S>, keys: &[&str], spatial: usize) -> Result<()> {
    for &key in keys.iter().filter(|key| call.operator.get(key).is_some()) {
        let given = call.operator.ints(key).len();
        ensure!(
            given == spatial || key == "padding" && given == 2 * spatial,
            "`{key}` has {given} items for {spatial} dimensions"
        );
    }
    Ok(())
}

fn im2col<S: Shape>(call: &Call<S>) -> Result<()> {
    call.takes(2..=2, &[4, 4])?;
    require_items(call, &["padding", "stride", "dilation"], 2)?;
    let (image, filter) = (call.lengths(0), call.lengths(1));
    call.expect(1, &[filter[0], image[1], filter[2], filter[3]])?;
    fitting_windows(call, &filter[2..], "dilation").map(drop)
}

fn pooling<S: Shape>(call: &Call<S>) -> Result<()> {
    call.takes(1..=1, &[])?;
    let (operator, spatial) = (call.operator, call.lengths(0).len().saturating_sub(2));
    require_items(
        call,
        &["padding", "stride", "lengths", "dilations"],
        spatial,
    )?;
    ensure!(
        call.element(0) != Some(Element::BOOL),
        "it cannot take `bool`"
    );
    if operator.int("dyn_global", 0) != 0 || operator.int("padding_mode", 0) != 0 {
        return Ok(());
    }
    let mut kernel = operator.ints("lengths");
    kernel.resize(spatial, 1);
    for (window, length) in fitting_windows(call, &kernel, "dilations")?
        .iter()
        .zip(kernel)
    {
        ensure!(
            window.before.max(window.after) < length,
            "`padding` must be less than the window's `lengths`"
        );
    }
    Ok(())
}

fn reshape<S: Shape>(call: &Call<S>) -> Result<()> {
    let dims = call.operator.ints("dims");
    ensure!(!dims.is_empty(), "it needs the attribute `dims`");
    sizes::copied_lengths(&dims, call.lengths(0).len())?;
    let count = dims
        .iter()
        .fold(1_i64, |count, &length| count.saturating_mul(length.max(1)));
    ensure!(
        count <= call.shape(0).map_or(0, S::elements),
        "`dims` has more elements than the input"
    );
    Ok(())
}

fn recurrent<S: Shape>(call: &mut Call<S>) -> Result<()> {
    const BIDIRECTIONAL: i64 = 2;
    let operator = call.operator;
    call.takes(3..=if operator.name == "lstm" { 8 } else { 6 }, &[3, 3, 3])?;
    let layer = Recurrent {
        kind: operator.name.to_owned(),
        hidden: operator.int("hidden_size", 1),
        directions: 1 + i64::from(operator.int("direction", 0) == BIDIRECTIONAL),
        batch_first: false,
    };
    let input = call.lengths(0);
    layer.check(call, [input[0], input[1], input[2]]).map(drop)
}

/// The first input has `rank` dimensions: the steps first, and the batch last but one.
fn sequence_lengths<S: Shape>(call: &mut Call<S>, rank: usize) -> Result<()> {
    call.takes(2..=2, &[rank])?;
    let data = call.lengths(0);
    call.expect(1, &[data[rank - 2]])?;
    call.demand(1, SEQUENCE_LENGTH, Demand::within(1..=data[0]))
}

/// Each of the three lists is an attribute or else the next input, and they have as many items.
fn slice<S: Shape>(call: &mut Call<S>) -> Result<()> {
    let (mut lists, mut counts, mut inputs) = (<[Known; 3]>::default(), Vec::new(), 1);
    for (list, key) in lists.iter_mut().zip(["starts", "ends", "axes"]) {
        let values = call.operator.ints(key);
        if values.is_empty() {
            counts.push(call.shape(inputs).map(S::elements));
            *list = call.known(inputs)?;
            inputs += 1;
        } else {
            counts.push(Some(values.len() as i64));
            *list = Known::constant(values);
        }
    }
    ensure!(
        inputs == call.inputs.len() && counts.iter().all(|count| *count == counts[0]),
        "it needs starts, ends and axes, with as many items in each"
    );
    let rank = call.lengths(0).len();
    indices::slice(call, lists, rank)
}
