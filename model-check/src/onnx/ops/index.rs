//! Operators that take indices.

use crate::axes::position;
use crate::fault::{Result, ensure};
use crate::limits::MAX_COUNT;
use crate::onnx::graph::call::Call;
use crate::onnx::graph::value::{Data, Value};
use crate::operators::{indices, sizes};

/// Also ATen's `embedding_bag`, the one `ATen` operator that MIGraphX has.
pub(super) fn gather<'m>(call: &mut Call<'_, 'm>) -> Result<Value<'m>> {
    let [data, indices] = [&call.args[0], &call.args[1]];
    let (Some(axis), Some(lens)) = (call.axis(data, 0)?, data.lens_or_one()) else {
        return Ok(data.same_type());
    };
    let len = lens[axis];
    indices::gather(call, axis as i64)?;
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
    let axis = call.axis(data, 0)?;
    indices::by_element(call, axis.unwrap_or(0) as i64, false)?;
    Ok(match call.args {
        [_, _] => Value {
            element: data.element,
            ..indices.same_shape()
        },
        _ => data.same_shape(),
    })
}

/// `GatherND` and `ScatterND`, whose indices are rows of coordinates.
pub(super) fn by_coordinates<'m>(call: &mut Call<'_, 'm>) -> Result<Value<'m>> {
    let [data, indices] = [&call.args[0], &call.args[1]];
    let (scatters, batch) = (
        call.operator() == "ScatterND",
        call.int("batch_dims", 0)? as usize,
    );
    ensure!(
        indices.lens().is_none_or(|lens| lens.last() != Some(&0)),
        "its indices have no coordinates"
    );
    indices::by_coordinates(call, batch, scatters)?;
    Ok(match (data.lens_or_one(), indices.lens_or_one()) {
        _ if scatters => data.same_shape(),
        (Some(lens), Some([rows @ .., width])) => {
            data.with_lens(&[rows, &lens[batch + *width as usize..]].concat())
        }
        _ => data.same_type(),
    })
}

pub(super) fn one_hot<'m>(call: &mut Call<'_, 'm>) -> Result<Value<'m>> {
    let [indices, depth, values] = [&call.args[0], &call.args[1], &call.args[2]];
    sizes::one_hot(call, 3)?;
    call.demand_within("depth", depth, 1..=MAX_COUNT)?;
    let (Some(lens), Some(depth)) = (indices.lens(), depth.single()) else {
        return Ok(values.same_type());
    };
    let Ok(axis) = position(call.int("axis", -1)?, lens.len() + 1) else {
        return Ok(values.same_type());
    };
    Ok(values.with_lens(&[&lens[..axis], &[depth], &lens[axis..]].concat()))
}
