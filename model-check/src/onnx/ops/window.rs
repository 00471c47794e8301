//! Operators that slide a window over an image, or resample one.

use crate::element::Element;
use crate::fault::{Result, ensure, fault};
use crate::limits::{self, MAX_COUNT, all_within};
use crate::onnx::graph::call::{Call, check_generated};
use crate::onnx::graph::value::{Data, Value};
use crate::operators::layers::Window;
use crate::operators::sizes;

pub(crate) fn pads_itself(call: &Call) -> bool {
    call.text("auto_pad").to_uppercase().contains("SAME")
}

/// The signature's check has made the strides and the dilations positive, and no pad negative.
pub(crate) fn windows(call: &Call, kernel: &[i64]) -> Result<Vec<Window>> {
    let list = |name| call.ints(name).map(Option::unwrap_or_default);
    all_within("kernel", kernel, 1..=MAX_COUNT)?;
    Window::all(
        kernel,
        [list("strides")?, list("dilations")?, list("pads")?],
    )
}

/// With the equal padding that MIGraphX gives an average, whose surplus it then cuts off.
fn evened(window: Window) -> Window {
    let strides = ((window.after - window.before).max(0) + window.stride - 1) / window.stride;
    let before = window.before + strides * window.stride;
    Window {
        before,
        after: before,
        ..window
    }
}

/// The number of places that each window takes in `image`.
fn places(call: &Call, image: &[i64], kernel: &[i64]) -> Result<Vec<i64>> {
    ensure!(
        image.len() == kernel.len(),
        "its kernel of {kernel:?} does not fit its image of {image:?}"
    );
    let rounds_up = call.int("ceil_mode", 0)? != 0;
    let count = |(&len, window): (&i64, Window)| {
        let reach = window.reach;
        ensure!(
            reach <= MAX_COUNT,
            "its window of {reach} is past the limit of {MAX_COUNT}"
        );
        if pads_itself(call) {
            return Ok((len + window.stride - 1) / window.stride);
        }
        // MIGraphX's unsigned arithmetic comes out right for a stride of 1, and gives one place.
        if window.stride > 1 {
            window.fit(len)?;
        }
        Ok(window.places(len, rounds_up))
    };
    image
        .iter()
        .zip(windows(call, kernel)?)
        .map(count)
        .collect()
}

pub(super) fn convolution<'m>(call: &Call<'_, 'm>) -> Result<Value<'m>> {
    let (operator, image) = (call.operator(), &call.args[0]);
    let weights = &call.args[if operator == "QLinearConv" { 3 } else { 1 }];
    let unknown = Value {
        element: None,
        ..image.same_rank()
    };
    let Some([filters, _, kernel @ ..]) = weights.lens() else {
        return Ok(unknown);
    };
    let groups = call.int("group", 1)?;
    ensure!(
        filters % groups == 0,
        "its {filters} filters cannot form {groups} groups"
    );
    let Some([batch, _, lens @ ..]) = image.lens().filter(|_| operator != "NhwcConv") else {
        return Ok(unknown);
    };
    let value =
        unknown.with_lens(&[&[*batch, *filters], &places(call, lens, kernel)?[..]].concat());
    Ok(Value {
        element: image.element.filter(|_| operator == "Conv"),
        ..value
    })
}

pub(super) fn transposed_convolution<'m>(call: &Call<'_, 'm>) -> Result<Value<'m>> {
    let [image, weights] = [&call.args[0], &call.args[1]];
    let Some([channels, filters, kernel @ ..]) = weights.lens() else {
        return Ok(image.same_rank());
    };
    let groups = call.int("group", 1)?;
    windows(call, kernel)?;
    ensure!(
        call.ints("pads")?
            .is_none_or(|pads| pads.len() == 2 * kernel.len()),
        "it needs two pads for each dimension"
    );
    ensure!(
        channels % groups == 0,
        "its {channels} channels cannot form {groups} groups"
    );
    let Some(all @ [batch, given, lens @ ..]) = image.lens() else {
        return Ok(image.same_rank());
    };
    ensure!(
        given == channels && lens.len() == kernel.len(),
        "its weights do not fit its image of {all:?}"
    );
    let mut result = vec![*batch, filters.saturating_mul(groups)];
    for (whole, window) in uncut_outputs(call, lens, kernel)? {
        let len = whole - window.before - window.after;
        ensure!(len > 0, "its pads leave nothing of its output");
        result.push(len);
    }
    Ok(image.with_lens(&result))
}

/// For each dimension of a transposed convolution: the length that its windows cover, and what ONNX
/// cuts from each end of that. What it cuts after is below zero where it adds zeros there.
pub(crate) fn uncut_outputs(
    call: &Call,
    image: &[i64],
    kernel: &[i64],
) -> Result<Vec<(i64, Window)>> {
    let item = |name, axis: usize| call.ints(name).map(|list| list?.get(axis).copied());
    let is_upper = call.text("auto_pad").to_uppercase() == "SAME_UPPER";
    let cut = |(axis, (&len, mut window)): (usize, (&i64, Window))| {
        let gaps = (len - 1).saturating_mul(window.stride);
        let whole = gaps.saturating_add(window.reach);
        limits::elements(&[whole.max(0)])?;
        let added = item("output_padding", axis)?.unwrap_or(0);
        let same = pads_itself(call).then(|| len * window.stride);
        if let Some(wanted) = item("output_shape", axis)?.or(same) {
            let total = (whole + added - wanted).max(0);
            window.before = (total + i64::from(!is_upper)) / 2;
            window.after = whole - window.before - wanted;
        } else {
            window.after -= added;
        }
        Ok((whole, window))
    };
    let windows = image.iter().zip(windows(call, kernel)?);
    windows.enumerate().map(cut).collect()
}

pub(super) fn pool<'m>(call: &Call<'_, 'm>) -> Result<Value<'m>> {
    let image = &call.args[0];
    let channels_last = call.int("channels_last", 0)? != 0;
    let Some([batch, channels, lens @ ..]) = image.lens().filter(|_| !channels_last) else {
        return Ok(image.same_rank());
    };
    let kernel = if call.operator().starts_with("Global") {
        Some(lens)
    } else {
        call.ints("kernel_shape")?
    };
    let kernel = kernel.ok_or_else(|| fault!("it has no kernel_shape"))?;
    let mut places = places(call, lens, kernel)?;
    if !pads_itself(call) {
        for (count, surplus) in places.iter_mut().zip(surplus_windows(call, lens, kernel)?) {
            *count -= i64::from(surplus);
        }
    }
    Ok(image.with_lens(&[&[*batch, *channels], &places[..]].concat()))
}

/// For each dimension, whether rounding up gives a last window that starts at the end of the image,
/// which ONNX leaves out. MIGraphX ends the process on one that starts even later.
pub(crate) fn surplus_windows(call: &Call, image: &[i64], kernel: &[i64]) -> Result<Vec<bool>> {
    let rounds_up = call.int("ceil_mode", 0)? != 0;
    let counts_padding = call.int("count_include_pad", 0)? == 1;
    let evens = call.operator() != "MaxPool" && !counts_padding;
    let is_surplus = |(&len, window): (&i64, Window)| {
        let last = |own: Window| (own.places(len, rounds_up) - 1) * own.stride - own.before;
        let start = last(if evens { evened(window) } else { window });
        ensure!(
            start <= len + if counts_padding { window.after } else { 0 },
            "its last window starts at {start}, past the end of its input of {len}"
        );
        Ok(rounds_up && last(window) >= len.max(1))
    };
    let windows = image.iter().zip(windows(call, kernel)?);
    windows.map(is_surplus).collect()
}

pub(super) fn resize<'m>(call: &mut Call<'_, 'm>) -> Result<Value<'m>> {
    let image = &call.args[0];
    // As MIGraphX does, pass over the region of interest and take the first operand that has data.
    let mut candidates = if call.args.len() > 2 { 2..4 } else { 1..2 };
    let has_data = |&index: &usize| {
        call.optional(index)
            .is_some_and(|value| value.elements() != Some(0))
    };
    let operand = candidates.find(has_data);
    let scales = call.node.attribute("scales");
    let target = match (scales.filter(|_| call.operator() == "Upsample"), operand) {
        (Some(scales), _) => Value::floats(&scales.floats),
        (None, Some(operand)) => call.args[operand].clone(),
        (None, None) => Value::default().with_lens(&[0]),
    };
    if let (Some(count), Some(rank)) = (target.elements(), image.rank()) {
        ensure!(
            count == rank.max(1) as i64,
            "MIGraphX needs a scale or a size for each of its {rank} dimensions, not {count}"
        );
    }
    let lens = match (&target.data, image.lens_or_one()) {
        (Data::Floats(scales), Some(lens)) => lens
            .iter()
            .zip(scales.iter())
            .map(|(&len, &scale)| (len as f32 * scale as f32) as i64)
            .collect(),
        (Data::Ints(sizes), _) => sizes.to_vec(),
        _ => {
            let least = i64::from(target.element == Some(Element::I64));
            call.demand_within("scales or sizes", &target, least..=MAX_COUNT)?;
            operand
                .map(|operand| sizes::resize(call, operand))
                .transpose()?;
            return Ok(image.same_rank());
        }
    };
    all_within("output's dimensions", &lens, 1..=MAX_COUNT)?;
    check_generated(&lens)?;
    Ok(image.with_lens(&lens))
}
