//! Whole layers, whose operands must agree with each other.

use crate::parse::onnx::check::call::{Call, check_generated, refuse_empty};
use crate::parse::onnx::check::element::Element;
use crate::parse::onnx::check::fault::{Result, ensure};
use crate::parse::onnx::check::limits::{MAX_CHAIN, MAX_COUNT};
use crate::parse::onnx::check::rules::Test;
use crate::parse::onnx::check::value::Value;

/// Refuses an operand whose dimensions are known and are not `due`.
fn check_lens(call: &Call, index: usize, due: &[i64]) -> Result<()> {
    if let Some(lens) = call.optional(index).and_then(Value::lens_or_one) {
        ensure!(
            lens == due,
            "its input {:?} has the dimensions {lens:?}, where {due:?} are due",
            call.node.inputs[index]
        );
    }
    Ok(())
}

pub(super) fn recurrent<'m>(call: &mut Call<'_, 'm>) -> Result<Value<'m>> {
    let input = &call.args[0];
    let (Some(&[first, second, width]), Some(&[_, _, hidden])) =
        (input.lens(), call.args[2].lens())
    else {
        return Ok(input.same_type());
    };
    let batch_first = call.int("layout", 0)? != 0;
    let (steps, batch) = if batch_first {
        (second, first)
    } else {
        (first, second)
    };
    ensure!(steps > 0, "MIGraphX does not support an empty sequence");
    let directions = if call.text("direction") == "bidirectional" {
        2
    } else {
        1
    };
    let gates = hidden
        * match call.operator() {
            "RNN" => 1,
            "GRU" => 3,
            _ => 4,
        };
    let state = if batch_first {
        [batch, directions, hidden]
    } else {
        [directions, batch, hidden]
    };
    let due: [&[i64]; 7] = [
        &[directions, gates, width],
        &[directions, gates, hidden],
        &[directions, 2 * gates],
        &[batch],
        &state,
        &state,
        &[directions, 3 * hidden],
    ];
    due.iter()
        .enumerate()
        .try_for_each(|(index, lens)| check_lens(call, index + 1, lens))?;
    if let Some(lengths) = call.optional(4) {
        call.demand_within("sequence lengths", lengths, 1..=steps)?;
    }
    let lens = if batch_first {
        [batch, steps, directions, hidden]
    } else {
        [steps, directions, batch, hidden]
    };
    // MIGraphX unrolls the steps.
    Ok(Value {
        chain: input.chain + steps.min(MAX_CHAIN as i64) as usize,
        ..input.with_lens(&lens)
    })
}

pub(super) fn loss<'m>(call: &mut Call<'_, 'm>) -> Result<Value<'m>> {
    let [scores, labels] = [&call.args[0], &call.args[1]];
    let Some([_, classes, ..]) = scores.lens() else {
        return Ok(scores.same_type());
    };
    check_lens(call, 2, &[*classes])?;
    let ignored = call.int("ignore_index", 0)?;
    let reduces = call.text("reduction") != "none" && labels.elements() != Some(1);
    ensure!(
        !reduces || (0..*classes).contains(&ignored),
        "MIGraphX supports an ignore_index outside the {classes} classes only with the reduction \"none\""
    );
    call.demand_within("labels", labels, -classes..=classes - 1)?;
    Ok(scores.same_type())
}

pub(super) fn roi_align<'m>(call: &mut Call<'_, 'm>) -> Result<Value<'m>> {
    let [image, batch_indices] = [&call.args[0], &call.args[2]];
    ensure!(
        batch_indices
            .element
            .is_none_or(|element| element == Element::I64),
        "its batch indices are not int64"
    );
    refuse_empty(image)?;
    call.int_within("sampling_ratio", 0, -MAX_COUNT..=i16::MAX.into())?;
    let (Some(&[batch, channels, ..]), Some(regions)) = (image.lens(), batch_indices.elements())
    else {
        return Ok(image.same_rank());
    };
    call.demand_within("batch indices", batch_indices, 0..=batch - 1)?;
    Ok(image.with_lens(&[
        regions,
        channels,
        call.int("output_height", 1)?,
        call.int("output_width", 1)?,
    ]))
}

pub(super) fn non_max_suppression<'m>(call: &Call<'_, 'm>) -> Result<Value<'m>> {
    if let Some(&[batch, _, boxes]) = call.args[1].lens() {
        check_lens(call, 0, &[batch, boxes, 4])?;
    }
    Ok(Value::default().with_element(Element::I64))
}

pub(super) fn reverse_sequence<'m>(call: &mut Call<'_, 'm>) -> Result<Value<'m>> {
    let value = &call.args[0];
    let time_axis = call.int_within("time_axis", 0, 0..=1)? as usize;
    let Some(lens @ [_, _, ..]) = value.lens() else {
        return Ok(value.same_shape());
    };
    let lengths = call
        .optional(1)
        .cloned()
        .map_or_else(|| call.list(1, "sequence_lens"), Ok)?;
    call.demand_within("sequence lengths", &lengths, 0..=lens[time_axis])?;
    // MIGraphX appends the sequences one at a time.
    Ok(Value {
        chain: value.chain + lens[1 - time_axis].min(MAX_CHAIN as i64) as usize,
        ..value.same_shape()
    })
}

pub(super) fn grid_sample<'m>(call: &Call<'_, 'm>) -> Result<Value<'m>> {
    let [image, grid] = [&call.args[0], &call.args[1]];
    let (Some(&[batch, channels, _, _]), Some(&[_, height, width, _])) =
        (image.lens(), grid.lens())
    else {
        return Ok(image.same_rank());
    };
    check_lens(call, 1, &[batch, height, width, 2])?;
    refuse_empty(image)?;
    check_generated(&[batch, channels, height, width])?;
    Ok(image.with_lens(&[batch, channels, height, width]))
}

pub(super) fn quantize<'m>(call: &mut Call<'_, 'm>) -> Result<Value<'m>> {
    let scale = &call.args[1];
    if call.operator() == "QuantizeLinear" && scale.element.is_some_and(Element::is_integer) {
        let divisors = call.unordered_operand(scale)?;
        call.demand("scale", Test::NotZero, [divisors])?;
    }
    let element = if call.operator() == "QuantizeLinear" {
        call.optional(2)
    } else {
        call.optional(1)
    };
    Ok(Value {
        element: element.and_then(|value| value.element),
        ..call.args[0].same_shape()
    })
}

pub(super) fn attention<'m>(call: &mut Call<'_, 'm>) -> Result<Value<'m>> {
    let (operator, args) = (call.operator(), call.args);
    if operator == "RotaryEmbedding" {
        args.iter().try_for_each(refuse_empty)?;
        // ONNX's own operator of this name has the same operands in another order.
        if let (Some(&[positions, _]), Some(Element::I32 | Element::I64)) =
            (args[2].lens(), args[1].element)
        {
            call.demand_within("position ids", &args[1], -positions..=positions - 1)?;
        }
        return Ok(args[0].same_shape());
    }
    // ONNX's own Attention has no such attribute, and MIGraphX asks for it by name.
    if operator != "Attention" || call.node.attribute("num_heads").is_some() {
        call.int_within("num_heads", 0, 1..=MAX_COUNT)?;
    }
    if operator == "GroupQueryAttention" {
        let (heads, shared) = (
            call.int("num_heads", 0)?,
            call.int_within("kv_num_heads", 0, 1..=MAX_COUNT)?,
        );
        ensure!(
            heads % shared == 0,
            "its {heads} heads cannot share {shared} key and value heads"
        );
        if let (Some(&[_, _, room, _]), Some(lengths)) =
            (call.optional(3).and_then(Value::lens), call.optional(5))
        {
            call.demand_within("sequence lengths", lengths, 0..=room)?;
        }
    }
    Ok(args[0].same_type())
}
