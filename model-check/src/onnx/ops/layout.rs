//! Operators that rearrange or repeat elements.

use crate::axes;
use crate::fault::{Result, ensure};
use crate::limits::{self, MAX_CHAIN, all_within, product};
use crate::onnx::graph::call::{Call, check_rank};
use crate::onnx::graph::value::{Data, MAX_FOLDED, Value, broadcast};
use crate::operators::sizes;

pub(super) fn reshape<'m>(call: &mut Call<'_, 'm>) -> Result<Value<'m>> {
    let value = &call.args[0];
    let shape = call.list(1, "shape")?;
    let Some(wanted) = shape.truncated() else {
        // A shape that arrives in the run is taken as it stands, with no 0 or -1 worked out.
        check_rank(&shape)?;
        sizes::dimensions(call, 1)?;
        return Ok(value.shuffled());
    };
    let old = value.lens_or_one();
    if let Some(rank) = value.rank() {
        sizes::copied_lengths(&wanted, if value.hollow { 0 } else { rank.max(1) })?;
    }
    let resolve = |(axis, &len): (usize, &i64)| match len {
        -1 => 1,
        0 => old.map_or(1, |old| old[axis]),
        _ => len,
    };
    let mut lens: Vec<i64> = wanted.iter().enumerate().map(resolve).collect();
    let others = limits::elements(&lens)?;
    let free = wanted.iter().position(|&len| len == -1);
    // MIGraphX divides by this product as an `int`.
    ensure!(
        free.is_none() || others as i32 != 0,
        "the -1 in its shape {wanted:?} cannot be worked out"
    );
    let Some(count) = value.elements() else {
        return Ok(value.shuffled());
    };
    if let Some(free) = free {
        lens[free] = count / others;
    }
    ensure!(
        product(&lens) == count,
        "its data of {:?} does not have the elements for {wanted:?}",
        old.unwrap_or_default()
    );
    Ok(value.reshaped(&lens))
}

pub(super) fn flatten<'m>(call: &Call<'_, 'm>) -> Result<Value<'m>> {
    let value = &call.args[0];
    let Some(lens) = value.lens_or_one() else {
        return Ok(value.shuffled());
    };
    let rank = lens.len() as i64;
    let axis = call.int_within("axis", 1, -rank..=rank)?;
    let (outer, inner) = lens.split_at(if axis < 0 { axis + rank } else { axis } as usize);
    Ok(value.reshaped(&[product(outer), product(inner)]))
}

pub(super) fn squeeze<'m>(call: &Call<'_, 'm>) -> Result<Value<'m>> {
    let value = &call.args[0];
    let unknown = value.shuffled();
    let (Some(axes), Some(rank)) = (call.list(1, "axes")?.truncated(), value.rank()) else {
        return Ok(unknown);
    };
    let adds = call.operator() == "Unsqueeze";
    let mut axes = axes::distinct(&axes, if adds { rank + axes.len() } else { rank.max(1) })?;
    axes.sort_unstable();
    let Some(mut lens) = value.lens().map(<[i64]>::to_vec) else {
        return Ok(unknown);
    };
    if adds {
        axes.iter().for_each(|&axis| lens.insert(axis, 1));
    } else {
        let goes = |axis: usize| lens[axis] == 1 && (axes.is_empty() || axes.contains(&axis));
        lens = (0..rank)
            .filter(|&axis| !goes(axis))
            .map(|axis| lens[axis])
            .collect();
    }
    Ok(value.reshaped(&lens))
}

pub(super) fn transpose<'m>(call: &Call<'_, 'm>) -> Result<Value<'m>> {
    let value = &call.args[0];
    let data = value.data.reordered();
    let lens: Vec<i64> = match (value.lens(), call.ints("perm")?) {
        (None, _) => return Ok(value.same_rank().with_data(data)),
        (Some(lens @ [_, ..]), Some(perm @ [_, ..])) => {
            ensure!(
                perm.len() == lens.len(),
                "its perm {perm:?} does not fit its data of {lens:?}"
            );
            let axes = axes::distinct(perm, lens.len())?;
            axes.iter().map(|&axis| lens[axis]).collect()
        }
        (Some(lens), _) => lens.iter().rev().copied().collect(),
    };
    Ok(value.with_lens(&lens).with_data(data))
}

pub(super) fn concat<'m>(call: &Call<'_, 'm>) -> Result<Value<'m>> {
    let first = &call.args[0];
    let parts: Option<Vec<&[i64]>> = call.args.iter().map(Value::lens_or_one).collect();
    let (Some(axis), Some(parts)) = (call.axis(first, 0)?, parts) else {
        return Ok(first.same_type());
    };
    let mut lens = parts[0].to_vec();
    for part in &parts[1..] {
        let fits = part.len() == lens.len()
            && (0..lens.len()).all(|other| other == axis || part[other] == lens[other]);
        ensure!(
            fits,
            "its inputs of {:?} and {part:?} cannot be joined along axis {axis}",
            parts[0]
        );
        lens[axis] = lens[axis].saturating_add(part[axis]);
    }
    let values: Option<Vec<&[i64]>> = call.args.iter().map(Value::ints).collect();
    let data = values
        .filter(|_| axis == 0 && product(&lens) <= MAX_FOLDED)
        .map(|values| Data::from_ints(values.concat()));
    Ok(first.with_lens(&lens).with_data(data.unwrap_or_default()))
}

pub(super) fn expand<'m>(call: &mut Call<'_, 'm>) -> Result<Value<'m>> {
    let [value, shape] = [&call.args[0], &call.args[1]];
    check_rank(shape)?;
    sizes::expansion(call)?;
    let lens = value
        .lens()
        .zip(shape.truncated())
        .and_then(|(lens, wanted)| broadcast(lens, &wanted));
    let Some(lens) = lens else {
        return Ok(value.shuffled());
    };
    let data = if Some(product(&lens)) == value.elements() {
        value.data.clone()
    } else {
        value.data.reordered()
    };
    Ok(value.with_lens(&lens).with_data(data))
}

pub(super) fn tile<'m>(call: &Call<'_, 'm>) -> Result<Value<'m>> {
    let value = &call.args[0];
    let Some(repeats) = call.list(1, "repeats")?.truncated() else {
        return Ok(value.same_rank());
    };
    // MIGraphX appends the copies one at a time, and treats 0 as 1.
    all_within("repeats", &repeats, 1..=MAX_CHAIN as i64)?;
    let chain = value.chain + repeats.iter().sum::<i64>() as usize - repeats.len();
    let lens = value.lens().filter(|lens| lens.len() == repeats.len());
    let tiled = lens.map_or(value.same_type(), |lens| {
        let lens = lens.iter().zip(&repeats).map(|(len, count)| len * count);
        value.with_lens(&Vec::from_iter(lens))
    });
    Ok(Value {
        chain,
        ..tiled.with_data(value.data.reordered())
    })
}

/// `DepthToSpace` and `SpaceToDepth`.
pub(super) fn blocks<'m>(call: &Call<'_, 'm>) -> Result<Value<'m>> {
    let (value, block) = (&call.args[0], call.int("blocksize", 1)?);
    let Some(&[batch, depth, height, width]) = value.lens() else {
        return Ok(value.same_rank());
    };
    let area = block * block;
    Ok(value.with_lens(&match call.operator() {
        "DepthToSpace" => [batch, depth / area, height * block, width * block],
        _ => [
            batch,
            depth.saturating_mul(area),
            height / block,
            width / block,
        ],
    }))
}
