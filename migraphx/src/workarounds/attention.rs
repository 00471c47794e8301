//! ROCm 7.0 and 7.1 compute `group_query_attention` wrongly, so we expand it.
//!
//! - `gpu` leaves the attention for MLIR, so a build without that fails at the first run. It attends
//!   to one place beyond the last token, ignores a window, and stores the wrong keys and values if
//!   heads share them.
//! - `ref` misplaces a prompt's output if heads share keys, and rotates only the first sequence right.
//!   Its window is one token longer than onnxruntime's.
//!
//! Two kernels of `gpu` are kept, with operands that they get right: the one that rotates, and the one
//! that appends to a cache in place.

use super::form::{Block, Edits, Form, Instruction};
use crate::error::{Result, bail, ensure};
use crate::ffi::mxr;
use crate::value::{Argument, DataType, Operation};

pub(crate) const OPERATOR: &str = "group_query_attention";

pub(crate) fn plan<'a>(form: &Form<'a>, edits: &mut Edits<'a>, on_gpu: bool) -> Result<()> {
    for attention in form
        .instructions()
        .filter(|each| each.operator() == OPERATOR)
    {
        // Earlier releases have other kernels, and later ones no such operator.
        if on_gpu && mxr::version()? < migraphx_sys::Version::new(2, 13, 0) {
            break;
        }
        let results = expand(form, &mut edits.replace(attention), attention, on_gpu)?;
        let is_user = |each: &Instruction<'_>| each.inputs().contains(&attention.output());
        for user in form.instructions().filter(is_user) {
            let index = user.attribute("index").and_then(|index| index.size());
            let Some(result) = index.ok().and_then(|index| results.get(index)) else {
                bail!(
                    NotSupported,
                    "only `get_tuple_elem` can take an attention's results"
                );
            };
            edits.replace(user).finish("identity", &[result])?;
        }
    }
    Ok(())
}

/// Gives the output, the keys and the values.
fn expand(
    form: &Form<'_>,
    block: &mut Block<'_, '_>,
    attention: Instruction<'_>,
    on_gpu: bool,
) -> Result<[String; 3]> {
    let (inputs, setting) = (attention.inputs(), |key| attention.attribute(key)?.size());
    let (heads, shared) = (setting("num_heads")?, setting("kv_num_heads")?);
    let (rotates, interleaves) = (setting("do_rotary")? != 0, setting("rotary_interleaved")?);
    let is_whole = inputs.len() >= if rotates { 9 } else { 6 };
    ensure!(is_whole, InvalidProgram, "an attention lacks an input");
    let shape = |input: usize| form.source(inputs[input])?.shape();
    let (packed, cache) = (shape(0)?, shape(3)?);
    let (&[batch, tokens, _], &[_, _, room, width]) = (packed.lengths(), cache.lengths()) else {
        bail!(NotSupported, "an attention cannot have the cache {cache}");
    };
    let kernel = |name, heads: usize| {
        let kernel = Operation::new(name).attribute("num_heads", heads);
        kernel.attribute("kv_num_heads", shared)
    };

    let last = block.add(convert(DataType::I32), &[inputs[5]])?;
    let last = block.add(reshape(&[batch]), &[&last])?;
    // The position of each row's token. Several tokens are a prompt, which starts an empty cache.
    let positions = |block: &mut Block<'_, '_>, lengths: [usize; 4]| {
        let [_, heads, rows, _] = lengths;
        let positions = if tokens == 1 {
            // `gpu` can take a broadcast over the sequences for one over as many rows.
            let sequences = (0..batch * heads * rows).map(|row| (row / (heads * rows)) as i32);
            let sequences = Argument::from_vec(&[batch, heads, rows, 1], sequences.collect())?;
            let sequences = block.literal(&sequences)?;
            block.add("gather", &[&last, &sequences])?
        } else {
            let positions = (0..rows).map(|row| (row % tokens) as i32);
            block.literal(&Argument::from_vec(&[rows, 1], positions.collect())?)?
        };
        block.add(broadcast(lengths), &[&positions])
    };

    let all_heads = heads + 2 * shared;
    let all = swap_middle(block, inputs[0], [batch, tokens, all_heads, width])?;
    let mut rotated = all.clone();
    if rotates && on_gpu {
        let turn = kernel("gpu::gqa_rotary_embedding", heads);
        let turn = turn.attribute("rotary_interleaved", interleaves);
        rotated = block.add(turn, &[&all, &last, inputs[7], inputs[8]])?;
    } else if rotates {
        let pairs = shape(7)?.lengths().last().copied().unwrap_or_default();
        let places = positions(block, [batch, all_heads, tokens, 1])?;
        let step = if interleaves == 0 { pairs } else { 1 };
        let operands = [&all, &places, inputs[7], inputs[8]];
        rotated = rotate(
            block,
            operands,
            [batch, all_heads, tokens, width],
            pairs,
            step,
        )?;
    }
    let mut append = |source: &str, start, cache| {
        let mut new = block.add(slice_heads(start, shared), &[source])?;
        if !on_gpu {
            let places = positions(block, [batch, shared, tokens, width])?;
            return block.add(along("scatter_none", 2), &[cache, &places, &new]);
        } else if batch > 1 {
            // The kernel steps over queries, keys and values to reach the next sequence.
            new = block.add(along("concat", 1), &[new.as_str(); 3])?;
        }
        block.add(
            kernel("gpu::concat_past_present", shared),
            &[&new, &last, cache],
        )
    };
    let keys = append(&rotated, heads, inputs[3])?;
    let values = append(&all, heads + shared, inputs[4])?;

    // Heads that share keys become rows of one product, so that the cache is never repeated.
    let rows = heads / shared.max(1) * tokens;
    let queries = block.add(slice_heads(0, heads), &[&rotated])?;
    let queries = block.add(reshape(&[batch, shared, rows, width]), &[&queries])?;
    let columns = block.add(transpose([0, 1, 3, 2]), &[&keys])?;
    let mut scores = block.add("dot", &[&queries, &columns])?;

    let (lengths, float) = ([batch, shared, rows, room], packed.data_type());
    let scale = attention.attribute("scale")?.0.to_owned().as_f64();
    let scale = scale
        .filter(|&scale| scale != 0.0)
        .unwrap_or((width as f64).powf(-0.5));
    let scale = constant(block, vec![scale], float, lengths)?;
    scores = block.add("mul", &[&scores, &scale])?;

    let positions = positions(block, lengths)?;
    let never = constant(block, vec![f64::NEG_INFINITY], float, lengths)?;
    let window = attention.attribute("local_window_size")?.signed()?;
    let too_old = (window > 0).then_some(("less", window.min(room as i64) - 1));
    for (is_hidden, reach) in too_old.into_iter().chain([("greater", 0)]) {
        let places = (reach..).take(room).map(|place| place as f64);
        let places = constant(block, places.collect(), DataType::I32, lengths)?;
        let hidden = block.add(is_hidden, &[&places, &positions])?;
        let hidden = block.add(convert(DataType::Bool), &[&hidden])?;
        scores = block.add("where", &[&hidden, &never, &scores])?;
    }
    let weights = block.add(along("softmax", 3), &[&scores])?;
    let output = block.add("dot", &[&weights, &values])?;
    let output = swap_middle(block, &output, [batch, heads, tokens, width])?;
    let output = block.add(reshape(&[batch, tokens, heads * width]), &[&output])?;
    Ok([output, keys, values])
}

/// Turns the first `pairs` pairs of elements of each head, whose members lie `step` apart.
fn rotate(
    block: &mut Block<'_, '_>,
    [heads, positions, cos, sin]: [&str; 4],
    lengths @ [.., width]: [usize; 4],
    pairs: usize,
    step: usize,
) -> Result<String> {
    ensure!(
        (1..=width / 2).contains(&pairs),
        InvalidProgram,
        "a head of {width} elements has no {pairs} pairs"
    );
    let is_first = |at: usize| (at / step).is_multiple_of(2);
    let table = |block: &mut Block<'_, '_>, of: &dyn Fn(usize) -> usize| {
        let indices = (0..width).map(|at| of(at % (2 * pairs)) as i32);
        block.literal(&Argument::from_vec(&[width], indices.collect())?)
    };
    let pair = table(block, &|at| at / (2 * step) * step + at % step)?;
    let partner = table(block, &|at| {
        if is_first(at) { at + step } else { at - step }
    })?;
    let positions = block.add(reshape(&lengths[..3]), &[positions])?;
    let partners = block.add(along("gather", 3), &[heads, &partner])?;
    let mut times = |values: &str, factors| {
        let factors = block.add(along("gather", 0), &[factors, &positions])?;
        let factors = block.add(along("gather", 3), &[&factors, &pair])?;
        block.add("mul", &[values, &factors])
    };
    let (own, other) = (times(heads, cos)?, times(&partners, sin)?);
    let first = block.add("sub", &[&own, &other])?;
    let second = block.add("add", &[&own, &other])?;
    let mut choose = |test: &dyn Fn(usize) -> bool, yes: &str, no: &str| {
        let chosen = (0..width).map(|at| f64::from(test(at))).collect();
        let chosen = constant(block, chosen, DataType::Bool, lengths)?;
        block.add("where", &[&chosen, yes, no])
    };
    let turned = choose(&is_first, &first, &second)?;
    choose(&|at| at < 2 * pairs, &turned, heads)
}

/// A row of values, in this type and repeated to these lengths.
fn constant(
    block: &mut Block<'_, '_>,
    row: Vec<f64>,
    data_type: DataType,
    lengths: [usize; 4],
) -> Result<String> {
    let row = block.literal(&Argument::from_vec(&[row.len()], row)?)?;
    let row = block.add(convert(data_type), &[&row])?;
    block.add(broadcast(lengths), &[&row])
}

/// Gives `value` these lengths, and then exchanges its tokens and its heads.
fn swap_middle(block: &mut Block<'_, '_>, value: &str, [a, b, c, d]: [usize; 4]) -> Result<String> {
    if b == 1 || c == 1 {
        // See `trivial_transposes`.
        return block.add(reshape(&[a, c, b, d]), &[value]);
    }
    let value = block.add(reshape(&[a, b, c, d]), &[value])?;
    block.add(transpose([0, 2, 1, 3]), &[&value])
}

fn along(operator: &str, axis: usize) -> Operation {
    Operation::new(operator).attribute("axis", axis)
}

fn reshape(lengths: &[usize]) -> Operation {
    Operation::new("reshape").attribute("dims", lengths)
}

fn broadcast(lengths: [usize; 4]) -> Operation {
    Operation::new("multibroadcast").attribute("out_lens", lengths)
}

fn transpose(permutation: [usize; 4]) -> Operation {
    Operation::new("transpose").attribute("permutation", permutation)
}

fn convert(data_type: DataType) -> Operation {
    Operation::new("convert").attribute("target_type", data_type)
}

fn slice_heads(start: usize, count: usize) -> Operation {
    let slice = Operation::new("slice")
        .attribute("axes", [1])
        .attribute("starts", [start]);
    slice.attribute("ends", [start + count])
}
