//! Operators that work along axes.

use crate::axes::position;
use crate::element::Element;
use crate::fault::{Result, ensure};
use crate::limits::{MAX_COUNT, MAX_RANK};
use crate::onnx::graph::call::{Call, refuse_empty};
use crate::onnx::graph::value::{Data, Value};
use crate::operators::indices;

pub(super) fn reduce<'m>(call: &mut Call<'_, 'm>) -> Result<Value<'m>> {
    let value = &call.args[0];
    let list = call.list(1, "axes")?;
    let Some(axes) = list.truncated() else {
        if list.varies {
            indices::reduction_axes(call, value.rank().unwrap_or(MAX_RANK).max(1))?;
        }
        return Ok(value.same_type());
    };
    let Some(lens) = value.lens_or_one() else {
        return Ok(value.same_type());
    };
    let mut axes: Vec<usize> = axes
        .iter()
        .map(|&axis| position(axis, lens.len()))
        .collect::<Result<_>>()?;
    if axes.is_empty() && call.int("noop_with_empty_axes", 0)? == 0 {
        axes.extend(0..lens.len());
    }
    // The number of tokens is often worked out as the sum of a mask.
    let sums_rows = call.operator() == "ReduceSum" && axes == [lens.len() - 1];
    let data = match value.data.clone() {
        Data::Input(mut trace, true)
            if sums_rows && trace.is_plain() && value.element.is_some_and(Element::is_integer) =>
        {
            trace.width = lens[lens.len() - 1] as usize;
            Data::Input(trace, true)
        }
        _ => Data::Unknown,
    };
    Ok(collapse(call, &axes)?.with_data(data))
}

pub(super) fn position_of_extreme<'m>(call: &Call<'_, 'm>) -> Result<Value<'m>> {
    Ok(collapse(call, call.axis(&call.args[0], 0)?.as_slice())?.with_element(Element::I64))
}

fn collapse<'m>(call: &Call<'_, 'm>, axes: &[usize]) -> Result<Value<'m>> {
    let (value, keeps) = (&call.args[0], call.int("keepdims", 1)? != 0);
    let Some(lens) = value.lens() else {
        return Ok(value.same_type());
    };
    let reduced = |(axis, &len): (usize, &i64)| match axes.contains(&axis) {
        true => keeps.then_some(1),
        false => Some(len),
    };
    Ok(value.with_lens(&Vec::from_iter(lens.iter().enumerate().filter_map(reduced))))
}

pub(super) fn along_axis<'m>(call: &Call<'_, 'm>) -> Result<Value<'m>> {
    call.axis(&call.args[0], -1)?;
    if call.operator() == "Hardmax" {
        refuse_empty(&call.args[0])?;
    }
    Ok(call.args[0].same_shape())
}

pub(super) fn cumulative<'m>(call: &Call<'_, 'm>) -> Result<Value<'m>> {
    ensure!(
        call.args[1].elements().is_none_or(|count| count == 1),
        "its axis is not a single number"
    );
    refuse_empty(&call.args[0])?;
    Ok(call.args[0].same_shape())
}

pub(super) fn unique<'m>(call: &Call<'_, 'm>) -> Result<Value<'m>> {
    refuse_empty(&call.args[0])?;
    Ok(call.args[0].same_type())
}

pub(super) fn top_k<'m>(call: &mut Call<'_, 'm>) -> Result<Vec<Value<'m>>> {
    let value = &call.args[0];
    let count = match call.optional(1) {
        Some(count) => {
            ensure!(
                count.elements().is_none_or(|count| count == 1),
                "its k is not a single number"
            );
            count.single()
        }
        None => Some(call.int("k", 0)?),
    };
    let place = call.axis(value, -1)?.zip(value.lens_or_one());
    let mut top = value.same_rank();
    if let Some(count) = count {
        let len = place.map_or(MAX_COUNT, |(axis, lens)| lens[axis]);
        ensure!(
            (0..=len).contains(&count),
            "it takes {count} of {len} elements"
        );
        if let Some((axis, lens)) = place {
            top = value.with_lens(&[&lens[..axis], &[count], &lens[axis + 1..]].concat());
        }
    }
    Ok(vec![top.clone(), top.with_element(Element::I64)])
}
