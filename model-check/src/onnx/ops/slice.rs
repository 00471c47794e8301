//! Operators that cut a part out of a tensor, or add a border to it.

use crate::axes::{self, clamp};
use crate::fault::{Result, ensure};
use crate::limits::{MAX_CHAIN, MAX_COUNT, MAX_ELEMENTS, all_within};
use crate::onnx::graph::call::{Call, refuse_empty};
use crate::onnx::graph::value::{Border, Data, Value};
use crate::operators::indices;
use crate::operators::site::Known;

/// The elements that a slice with constant bounds takes along one axis.
pub(crate) struct Taken {
    axis: usize,
    pub(crate) first: i64,
    pub(crate) step: i64,
    pub(crate) count: i64,
    /// MIGraphX works out other elements from the model's start and end.
    pub(crate) is_misread: bool,
}

impl Taken {
    fn new(axis: usize, [start, end, step]: [i64; 3], len: i64) -> Result<Self> {
        // A backward slice mirrors the forward one from `low` to `high`.
        let past =
            |index: i64| (if index < 0 { index + len } else { index }).clamp(-1, len - 1) + 1;
        let (low, high) = match step {
            1.. => (clamp(start, len), clamp(end, len)),
            _ => (past(end), past(start).max(len.min(1))),
        };
        let after = |index: i64| clamp(index.wrapping_add(1), len);
        let read = match step {
            1.. => (low, high),
            _ => (after(end), if start == -1 { len } else { after(start) }),
        };
        ensure!(
            low < high || read.0 == read.1,
            "MIGraphX does not support the slice {start}..{end}, which ends before it starts"
        );
        Ok(Self {
            axis,
            first: if step > 0 { low } else { high - 1 },
            step,
            count: ((high - low).max(0) + step.abs() - 1) / step.abs(),
            is_misread: low < high && read != (low, high),
        })
    }
}

/// The starts, ends, axes and steps, with the defaults filled in if the number of starts is known.
fn slice_lists<'m>(call: &Call<'_, 'm>) -> Result<[Value<'m>; 4]> {
    let [starts, ends] = [call.list(1, "starts")?, call.list(2, "ends")?];
    let [mut axes, mut steps] = [call.list(3, "axes")?, call.list(4, "steps")?];
    if let Some(count) = starts.elements() {
        if axes.elements() == Some(0) {
            // MIGraphX slices every axis then, and reads a start and an end for each.
            let rank = call.args[0].rank().map_or(count, |rank| rank.max(1) as i64);
            ensure!(
                count == rank,
                "MIGraphX needs its axes to be given, since it slices only {count} of {rank}"
            );
            axes = Value::list(&Vec::from_iter(0..count));
        }
        if steps.elements() == Some(0) {
            steps = Value::list(&vec![1; count as usize]);
        }
        let has_count = |list: &&Value| list.elements().is_none_or(|own| own == count);
        ensure!(
            [&ends, &axes, &steps].iter().all(has_count),
            "its starts, ends, axes and steps differ in number"
        );
    }
    Ok([starts, ends, axes, steps])
}

/// What a slice takes along each of its axes, if its lists and its data's lengths are known.
pub(crate) fn taken(call: &Call) -> Result<Option<Vec<Taken>>> {
    let lists = slice_lists(call)?.map(|list| list.truncated());
    if let Some(steps) = &lists[3] {
        all_within("steps", steps, -MAX_COUNT..=MAX_COUNT)?;
        ensure!(!steps.contains(&0), "one of its steps is 0");
    }
    let ([Some(starts), Some(ends), Some(axes), Some(steps)], Some(lens)) =
        (lists, call.args[0].lens_or_one())
    else {
        return Ok(None);
    };
    let bounds = starts.into_iter().zip(ends).zip(steps);
    let along =
        |(axis, ((start, end), step)): (usize, _)| Taken::new(axis, [start, end, step], lens[axis]);
    let taken = axes::distinct(&axes, lens.len())?
        .into_iter()
        .zip(bounds)
        .map(along);
    taken.collect::<Result<_>>().map(Some)
}

pub(super) fn slice<'m>(call: &mut Call<'_, 'm>) -> Result<Value<'m>> {
    let value = &call.args[0];
    let (Some(taken), Some(old)) = (taken(call)?, value.lens_or_one()) else {
        let [starts, ends, axes, steps] = slice_lists(call)?;
        let mut lists = [call.know(&starts)?, call.know(&ends)?, call.know(&axes)?];
        // MIGraphX takes other steps only with constant bounds, and those may run backward.
        if !steps
            .truncated()
            .is_some_and(|steps| steps.iter().all(|&step| step > 0))
        {
            lists[0] = Known::default();
        }
        if let Some(rank) = value.rank().map(|rank| rank.max(1)) {
            call.demand_within("axes", &axes, -(rank as i64)..=rank as i64 - 1)?;
            indices::slice(call, lists, rank)?;
        }
        return Ok(value.same_rank());
    };
    let mut lens = old.to_vec();
    taken
        .iter()
        .for_each(|along| lens[along.axis] = along.count);
    let data = match (value.ints(), &taken[..]) {
        _ if lens == old && taken.iter().all(|along| along.step == 1) => value.data.clone(),
        (Some(values), [along]) if value.elements() == Some(old[along.axis]) => Data::from_ints(
            (0..along.count).map(|index| values[(along.first + index * along.step) as usize]),
        ),
        _ => Data::Unknown,
    };
    Ok(value.with_lens(&lens).with_data(data))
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
        axes::distinct(&axes, rank.max(1))?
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
    let is_zero = match call.optional(2).filter(|value| !value.hollow) {
        Some(Value {
            data: Data::Floats(values),
            ..
        }) => values[..] == [0.],
        Some(value) => value.ints() == Some(&[0]),
        None => call
            .node
            .attribute("value")
            .is_none_or(|value| value.float == 0.),
    };
    let border = match is_zero && lens.get(..2) == value.lens().and_then(|old| old.get(..2)) {
        _ if copies => Border::None,
        true => Border::Zeros,
        false => Border::Other,
    };
    Ok(Value {
        border,
        ..value.with_lens(&lens)
    })
}
