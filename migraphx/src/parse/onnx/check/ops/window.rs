//! Operators that slide a window over an image, or resample one.

use crate::parse::onnx::check::call::{Call, all_within, check_generated};
use crate::parse::onnx::check::element::Element;
use crate::parse::onnx::check::fault::{Result, ensure, fault};
use crate::parse::onnx::check::limits::MAX_COUNT;
use crate::parse::onnx::check::value::{Data, Value};

/// A window along one dimension. The signature's check has made strides and dilations positive.
#[derive(Clone, Copy)]
struct Window {
    /// From the first element that it touches to the last.
    reach: i64,
    stride: i64,
    /// The padding at each end.
    before: i64,
    after: i64,
}

impl Window {
    /// The number of places that it takes in a dimension of `len`.
    fn places(self, len: i64, rounds_up: bool) -> i64 {
        let room = (len + self.before + self.after - self.reach).max(0);
        (room + if rounds_up { self.stride - 1 } else { 0 }) / self.stride + 1
    }

    /// With the equal padding that MIGraphX gives an average, whose surplus it then cuts off.
    fn evened(self) -> Self {
        let strides = ((self.after - self.before).max(0) + self.stride - 1) / self.stride;
        let before = self.before + strides * self.stride;
        Self {
            before,
            after: before,
            ..self
        }
    }
}

fn pads_itself(call: &Call) -> bool {
    call.text("auto_pad").to_uppercase().contains("SAME")
}

fn windows(call: &Call, kernel: &[i64]) -> Result<Vec<Window>> {
    let rank = kernel.len();
    let list = |name: &str, default: i64, counts: &[usize]| {
        let values = call.ints(name)?.unwrap_or_default();
        ensure!(
            values.is_empty() || counts.contains(&values.len()),
            "it has {} {name} for {rank} dimensions",
            values.len()
        );
        Ok(if values.is_empty() {
            vec![default; rank]
        } else {
            values.to_vec()
        })
    };
    let (strides, dilations) = (list("strides", 1, &[rank])?, list("dilations", 1, &[rank])?);
    let pads = list("pads", 0, &[rank, 2 * rank])?;
    all_within("pads", &pads, 0..=MAX_COUNT)?;
    all_within("kernel", kernel, 1..=MAX_COUNT)?;
    let window = |axis: usize| Window {
        reach: (kernel[axis] - 1) * dilations[axis] + 1,
        stride: strides[axis],
        before: pads[axis],
        after: pads[(axis + rank) % pads.len()],
    };
    Ok((0..rank).map(window).collect())
}

/// The number of places that each window takes in `image`.
fn places(call: &Call, image: &[i64], kernel: &[i64]) -> Result<Vec<i64>> {
    ensure!(
        image.len() == kernel.len(),
        "its kernel of {kernel:?} does not fit its image of {image:?}"
    );
    let rounds_up = call.int("ceil_mode", 0)? != 0;
    let count = |(&len, window): (&i64, Window)| {
        let (reach, padded) = (window.reach, len + window.before + window.after);
        ensure!(
            reach <= MAX_COUNT,
            "its window of {reach} is past the limit of {MAX_COUNT}"
        );
        if pads_itself(call) {
            return Ok((len + window.stride - 1) / window.stride);
        }
        // MIGraphX's unsigned arithmetic comes out right for a stride of 1, and gives one place.
        ensure!(
            reach <= padded || window.stride == 1,
            "its window of {reach} is larger than its padded input of {padded}"
        );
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
    all_within(
        "pads",
        call.ints("pads")?.unwrap_or_default(),
        0..=MAX_COUNT,
    )?;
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
    let (windows, groups) = (windows(call, kernel)?, call.int("group", 1)?);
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
    for (axis, (len, window)) in lens.iter().zip(windows).enumerate() {
        let natural = (len - 1)
            .saturating_mul(window.stride)
            .saturating_add(window.reach)
            - window.before
            - window.after;
        ensure!(natural > 0, "its pads leave nothing of its output");
        let added = call
            .ints("output_padding")?
            .and_then(|pads| pads.get(axis))
            .unwrap_or(&0);
        let wanted = call
            .ints("output_shape")?
            .and_then(|lens| lens.get(axis))
            .copied();
        ensure!(
            wanted.is_none_or(|len| len >= natural),
            "MIGraphX cannot cut its output down to the output_shape"
        );
        result.push(wanted.unwrap_or(natural.saturating_add(*added)));
    }
    Ok(image.with_lens(&result))
}

pub(super) fn pool<'m>(call: &Call<'_, 'm>) -> Result<Value<'m>> {
    let image = &call.args[0];
    all_within(
        "pads",
        call.ints("pads")?.unwrap_or_default(),
        0..=MAX_COUNT,
    )?;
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
    let places = places(call, lens, kernel)?;
    if !pads_itself(call) {
        check_last_windows(call, lens, kernel)?;
    }
    Ok(image.with_lens(&[&[*batch, *channels], &places[..]].concat()))
}

/// MIGraphX ends the process on a pooling window that starts past the end of the image.
fn check_last_windows(call: &Call, image: &[i64], kernel: &[i64]) -> Result<()> {
    let rounds_up = call.int("ceil_mode", 0)? != 0;
    let counts_padding = call.int("count_include_pad", 0)? == 1;
    let evens = call.operator() != "MaxPool" && !counts_padding;
    for (&len, window) in image.iter().zip(windows(call, kernel)?) {
        let window = if evens { window.evened() } else { window };
        let start = (window.places(len, rounds_up) - 1) * window.stride - window.before;
        let end = len + if counts_padding { window.after } else { 0 };
        ensure!(
            start <= end,
            "its last window starts at {start}, past the end of its input of {len}"
        );
    }
    Ok(())
}

pub(super) fn resize<'m>(call: &mut Call<'_, 'm>) -> Result<Value<'m>> {
    let image = &call.args[0];
    // As MIGraphX does, pass over the region of interest and take the first operand that has data.
    let candidates = if call.args.len() > 2 { 2..4 } else { 1..2 };
    let operand = candidates
        .filter_map(|index| call.optional(index))
        .find(|value| value.elements() != Some(0));
    let target = match (
        call.node
            .attribute("scales")
            .filter(|_| call.operator() == "Upsample"),
        operand,
    ) {
        (Some(attribute), _) => {
            let scales = attribute.floats.iter().map(|&scale| scale.into()).collect();
            Value::new(
                Element::F32,
                &[attribute.floats.len() as i64],
                Data::Floats(scales),
            )
        }
        (None, Some(operand)) => operand.clone(),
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
            if target.element == Some(Element::I64) {
                call.demand_dimensions(&target)?;
            }
            return Ok(image.same_rank());
        }
    };
    all_within("output's dimensions", &lens, 1..=MAX_COUNT)?;
    check_generated(&lens)?;
    Ok(image.with_lens(&lens))
}
