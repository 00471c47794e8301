//! Whole layers, whose operands must agree with each other.

use crate::element::Element;
use crate::fault::{Result, ensure};
use crate::limits::{MAX_CHAIN, MAX_COUNT};
use crate::onnx::graph::call::{Call, check_generated, refuse_empty};
use crate::onnx::graph::value::Value;
use crate::operators::indices;
use crate::operators::layers::{self, Recurrent};
use crate::operators::site::{Role, Site};
use crate::rules::Demand;

pub(super) fn recurrent<'m>(call: &mut Call<'_, 'm>) -> Result<Value<'m>> {
    let input = &call.args[0];
    let (Some(&[first, second, width]), Some(&[_, _, hidden])) =
        (input.lens(), call.args[2].lens())
    else {
        return Ok(input.same_type());
    };
    let batch_first = call.int("layout", 0)? != 0;
    let directions = 1 + i64::from(call.text("direction") == "bidirectional");
    let layer = Recurrent {
        kind: call.operator().to_owned(),
        hidden,
        directions,
        batch_first,
    };
    let [steps, batch] = layer.check(call, [first, second, width])?;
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
    call.expect(2, &[*classes])?;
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
    let (Some(&[_, channels, ..]), Some(regions)) = (image.lens(), batch_indices.elements()) else {
        return Ok(image.same_rank());
    };
    indices::batch_indices(call)?;
    Ok(image.with_lens(&[
        regions,
        channels,
        call.int("output_height", 1)?,
        call.int("output_width", 1)?,
    ]))
}

pub(super) fn non_max_suppression<'m>(call: &Call<'_, 'm>) -> Result<Value<'m>> {
    layers::boxes(call)?;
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
    call.expect(1, &[batch, height, width, 2])?;
    refuse_empty(image)?;
    check_generated(&[batch, channels, height, width])?;
    Ok(image.with_lens(&[batch, channels, height, width]))
}

pub(super) fn quantize<'m>(call: &mut Call<'_, 'm>) -> Result<Value<'m>> {
    let scale = &call.args[1];
    if call.operator() == "QuantizeLinear" && scale.element.is_some_and(Element::is_integer) {
        call.demand(1, Role("scale", "a scale"), Demand::Excludes(0))?;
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

/// The quantised tensor, its scale and its zero point.
pub(super) fn dynamic_quantize<'m>(call: &Call<'_, 'm>) -> Vec<Value<'m>> {
    let (whole, scalar) = (call.args[0].same_shape(), call.args[0].with_lens(&[]));
    vec![
        whole.with_element(Element::U8),
        scalar.clone(),
        scalar.with_element(Element::U8),
    ]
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
    Ok(args[0].same_type())
}
