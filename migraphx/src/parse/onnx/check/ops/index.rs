//! Operators that take indices.

use crate::parse::onnx::check::call::Call;
use crate::parse::onnx::check::fault::{Result, ensure};
use crate::parse::onnx::check::limits::MAX_COUNT;
use crate::parse::onnx::check::rules::{Test, position};
use crate::parse::onnx::check::value::{Data, Value};

/// Also ATen's `embedding_bag`, the one `ATen` operator that MIGraphX has.
pub(super) fn gather<'m>(call: &mut Call<'_, 'm>) -> Result<Value<'m>> {
    let [data, indices] = [&call.args[0], &call.args[1]];
    let (Some(axis), Some(lens)) = (call.axis(data, 0)?, data.lens_or_one()) else {
        return Ok(data.same_type());
    };
    let len = lens[axis];
    call.demand_within("indices", indices, -len..=len - 1)?;
    let Some(index_lens) = indices.lens().filter(|_| call.operator() == "Gather") else {
        return Ok(data.same_type());
    };
    let picked = match (data.ints(), indices.ints(), lens) {
        (Some(values), Some(indices), [_]) => Data::from_ints(
            indices
                .iter()
                .map(|index| values[index.rem_euclid(len) as usize]),
        ),
        _ => Data::Unknown,
    };
    Ok(data
        .with_lens(&[&lens[..axis], index_lens, &lens[axis + 1..]].concat())
        .with_data(picked))
}

/// `GatherElements` and `ScatterElements`, whose indices stand in for one coordinate.
pub(super) fn by_element<'m>(call: &mut Call<'_, 'm>) -> Result<Value<'m>> {
    let [data, indices] = [&call.args[0], &call.args[1]];
    if let (Some(axis), Some(lens)) = (call.axis(data, 0)?, data.lens_or_one()) {
        call.demand_within("indices", indices, -lens[axis]..=lens[axis] - 1)?;
        if let Some(index_lens) = indices.lens_or_one() {
            ensure!(
                covers(lens, index_lens, Some(axis)),
                "its indices of {index_lens:?} do not fit its data of {lens:?}"
            );
        }
    }
    let Some(updates) = call.args.get(2) else {
        return Ok(Value {
            element: data.element,
            ..indices.same_shape()
        });
    };
    if let (Some(lens), Some(index_lens)) = (updates.lens_or_one(), indices.lens_or_one()) {
        ensure!(
            covers(lens, index_lens, None),
            "its indices of {index_lens:?} do not fit its updates of {lens:?}"
        );
    }
    Ok(data.same_shape())
}

/// Whether every coordinate of `inner`, but for the one of `free_axis`, is one of `outer` too.
fn covers(outer: &[i64], inner: &[i64], free_axis: Option<usize>) -> bool {
    outer.len() == inner.len()
        && (0..outer.len()).all(|axis| Some(axis) == free_axis || inner[axis] <= outer[axis])
}

/// `GatherND` and `ScatterND`, whose indices are rows of coordinates.
pub(super) fn by_coordinates<'m>(call: &mut Call<'_, 'm>) -> Result<Value<'m>> {
    let [data, indices] = [&call.args[0], &call.args[1]];
    let scatters = call.operator() == "ScatterND";
    let unknown = if scatters {
        data.same_shape()
    } else {
        data.same_type()
    };
    let (Some(lens), Some(index_lens @ [rows @ .., width])) =
        (data.lens_or_one(), indices.lens_or_one())
    else {
        return Ok(unknown);
    };
    let batch = call.int("batch_dims", 0)? as usize;
    let end = batch + *width as usize;
    ensure!(
        *width > 0 && end <= lens.len() && rows.starts_with(&lens[..batch]),
        "its indices of {index_lens:?} do not fit its data of {lens:?}"
    );
    let greatest: Vec<i64> = lens[batch..end].iter().map(|len| len - 1).collect();
    // MIGraphX counts from the end only when it gathers.
    let least: Vec<i64> = lens[batch..end]
        .iter()
        .map(|len| if scatters { 0 } else { -len })
        .collect();
    let values = if *width == 1 {
        call.unordered_operand(indices)?
    } else {
        call.operand(indices)?
    };
    call.demand(
        "indices",
        Test::Within,
        [values, Some(least[..].into()), Some(greatest[..].into())],
    )?;
    Ok(if scatters {
        unknown
    } else {
        data.with_lens(&[rows, &lens[end..]].concat())
    })
}

pub(super) fn one_hot<'m>(call: &mut Call<'_, 'm>) -> Result<Value<'m>> {
    let [indices, depth, values] = [&call.args[0], &call.args[1], &call.args[2]];
    ensure!(
        depth.elements().is_none_or(|count| count == 1),
        "its depth is not a single number"
    );
    ensure!(
        values.elements().is_none_or(|count| count == 2),
        "its values are not two numbers"
    );
    call.demand_within("depth", depth, 1..=MAX_COUNT)?;
    let (Some(lens), Some(depth)) = (indices.lens(), depth.single()) else {
        return Ok(values.same_type());
    };
    let Ok(axis) = position(call.int("axis", -1)?, lens.len() + 1) else {
        return Ok(values.same_type());
    };
    Ok(values.with_lens(&[&lens[..axis], &[depth], &lens[axis..]].concat()))
}
