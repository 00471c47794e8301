//! Operators that cut a part out of a tensor, or add a border to it.

use crate::parse::onnx::check::call::{Call, all_within, distinct_axes, refuse_empty};
use crate::parse::onnx::check::element::Element;
use crate::parse::onnx::check::fault::{Result, ensure};
use crate::parse::onnx::check::limits::{MAX_CHAIN, MAX_COUNT, MAX_ELEMENTS};
use crate::parse::onnx::check::rules::{Test, clamp};
use crate::parse::onnx::check::value::{Data, Value};

pub(super) fn slice<'m>(call: &mut Call<'_, 'm>) -> Result<Value<'m>> {
    let value = &call.args[0];
    let [starts, ends, steps] = [
        call.list(1, "starts")?,
        call.list(2, "ends")?,
        call.list(4, "steps")?,
    ];
    let mut axes = call.list(3, "axes")?;
    let Some(count) = starts.elements() else {
        return Ok(value.same_rank());
    };
    if axes.elements() == Some(0) {
        // MIGraphX slices every axis then, and reads a start and an end for each.
        let rank = value.rank().map_or(count, |rank| rank.max(1) as i64);
        ensure!(
            count == rank,
            "MIGraphX needs its axes to be given, since it slices only {count} of {rank}"
        );
        axes = Value::new(Element::I64, &[count], Data::from_ints(0..count));
    }
    let has_count = |list: &Value| list.elements().is_none_or(|own| own == count);
    ensure!(
        has_count(&ends) && has_count(&axes) && (has_count(&steps) || steps.elements() == Some(0)),
        "its starts, ends, axes and steps differ in number"
    );
    let Some(mut steps) = steps.truncated() else {
        return Ok(value.same_rank());
    };
    steps.resize(count as usize, 1);
    all_within("steps", &steps, -MAX_COUNT..=MAX_COUNT)?;
    ensure!(!steps.contains(&0), "one of its steps is 0");
    let Some(old) = value.lens_or_one() else {
        return Ok(value.same_rank());
    };

    let (Some(starts), Some(ends), Some(axes)) =
        (starts.truncated(), ends.truncated(), axes.truncated())
    else {
        let rank = old.len() as i64;
        call.demand_within("axes", &axes, -rank..=rank - 1)?;
        let operands = [
            call.operand(&starts)?,
            call.operand(&ends)?,
            call.operand(&axes)?,
            Some(old.into()),
        ];
        call.demand("bounds", Test::SliceOrder, operands)?;
        return Ok(value.same_rank());
    };
    let mut lens = old.to_vec();
    let mut data = Data::Unknown;
    for (index, axis) in distinct_axes(&axes, old.len())?.into_iter().enumerate() {
        let (start, end, step, len) = (starts[index], ends[index], steps[index], old[axis]);
        // As MIGraphX does, take a backward slice as the forward one that it mirrors.
        let (low, high) = match step {
            1.. => (start, end),
            _ => (
                end.wrapping_add(1),
                if start == -1 {
                    MAX_COUNT
                } else {
                    start.wrapping_add(1)
                },
            ),
        };
        let (low, high) = (clamp(low, len), clamp(high, len));
        ensure!(
            low <= high,
            "MIGraphX does not support the slice {start}..{end}, which ends before it starts"
        );
        lens[axis] = (high - low + step.abs() - 1) / step.abs();
        if let (Some(values), true) = (value.ints(), count == 1 && value.elements() == Some(len)) {
            let first = if step > 0 { low } else { high - 1 };
            data = Data::from_ints(
                (0..lens[axis]).map(|taken| values[(first + taken * step) as usize]),
            );
        }
    }
    Ok(value
        .with_lens(&lens)
        .with_data(if lens == old && steps.iter().all(|&step| step == 1) {
            value.data.clone()
        } else {
            data
        }))
}

pub(super) fn split<'m>(call: &Call<'_, 'm>) -> Result<Vec<Value<'m>>> {
    let (value, count) = (&call.args[0], call.node.outputs.len());
    let sizes = call.list(1, "split")?.truncated();
    all_within(
        "split",
        sizes.as_deref().unwrap_or_default(),
        0..=MAX_ELEMENTS,
    )?;
    let (Some(mut sizes), Some(axis), Some(lens)) =
        (sizes, call.axis(value, 0)?, value.lens_or_one())
    else {
        return Ok(vec![value.same_rank(); count]);
    };
    if sizes.is_empty() {
        let size = (lens[axis] + count as i64 - 1) / count as i64;
        let last = lens[axis] - size * (count as i64 - 1);
        ensure!(
            last >= 0,
            "a dimension of {} cannot be split into {count} even parts",
            lens[axis]
        );
        sizes = vec![size; count - 1];
        sizes.push(last);
    }
    Ok(sizes
        .iter()
        .map(|&size| value.with_lens(&[&lens[..axis], &[size], &lens[axis + 1..]].concat()))
        .collect())
}

pub(super) fn pad<'m>(call: &Call<'_, 'm>) -> Result<Value<'m>> {
    let value = &call.args[0];
    let Some(pads) = call.list(1, "pads")?.truncated() else {
        return Ok(value.same_rank());
    };
    if pads.iter().all(|&pad| pad == 0) {
        return Ok(value.same_shape());
    }
    refuse_empty(value)?;
    let copies = ["reflect", "edge"].contains(&&*call.text("mode"));
    // MIGraphX makes an operator for each row that it copies, and cannot remove rows.
    all_within(
        "pads",
        &pads,
        0..=if copies { MAX_CHAIN as i64 } else { MAX_COUNT },
    )?;
    // In these modes MIGraphX looks for the axes where the constant value is due.
    let axes = call.list(if copies { 2 } else { 3 }, "axes")?.truncated();
    let (Some(axes), Some(rank)) = (axes, value.rank()) else {
        return Ok(value.same_rank());
    };
    let axes = if axes.is_empty() {
        (0..rank.max(1)).collect()
    } else {
        distinct_axes(&axes, rank.max(1))?
    };
    ensure!(
        pads.len() == 2 * axes.len(),
        "it has {} pads for {} axes",
        pads.len(),
        axes.len()
    );
    let Some(mut lens) = value.lens_or_one().map(<[i64]>::to_vec) else {
        return Ok(value.same_rank());
    };
    for (index, &axis) in axes.iter().enumerate() {
        let added = pads[index] + pads[index + axes.len()];
        let least = if call.text("mode") == "reflect" {
            2
        } else {
            copies.into()
        };
        ensure!(
            added == 0 || lens[axis] >= least,
            "MIGraphX cannot pad a dimension of {} in this mode",
            lens[axis]
        );
        lens[axis] += added;
    }
    Ok(value.with_lens(&lens))
}
