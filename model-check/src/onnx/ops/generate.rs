//! Operators that make a tensor from attributes or from a shape.

use crate::axes::clamp;
use crate::element::Element;
use crate::fault::{Result, ensure, fault};
use crate::limits::product;
use crate::onnx::graph::call::{self, Call, check_generated, check_rank};
use crate::onnx::graph::proto::Attribute;
use crate::onnx::graph::value::{Data, MAX_FOLDED, Value};
use crate::operators::sizes;

pub(super) fn constant<'m>(call: &mut Call<'_, 'm>) -> Result<Value<'m>> {
    let names = [
        "value",
        "value_float",
        "value_floats",
        "value_int",
        "value_ints",
    ];
    // MIGraphX itself refuses a node with none of these, or with several.
    let Some(attribute) = names.iter().find_map(|name| call.node.attribute(name)) else {
        return Ok(Value::default());
    };
    Ok(match (attribute.kind, &attribute.tensor) {
        (Attribute::TENSOR, Some(tensor)) => call::constant(call.store, tensor)?,
        (Attribute::INT, None) => Value::list(&[attribute.int]).reshaped(&[]),
        (Attribute::FLOAT, None) => Value::floats(&[attribute.float]).reshaped(&[]),
        (Attribute::INTS, None) => foldable(Value::list(&attribute.ints)),
        (Attribute::FLOATS, None) => foldable(Value::floats(&attribute.floats)),
        // MIGraphX would make an empty constant of it, and its readers would read past that.
        _ => return Err(fault!("its {} is not what its type says", attribute.name)),
    })
}

/// Forgets the order of elements that are too many to follow.
fn foldable(mut value: Value) -> Value {
    if value.elements() > Some(MAX_FOLDED) {
        value.data = value.data.reordered();
    }
    value
}

pub(super) fn constant_of_shape<'m>(call: &mut Call<'_, 'm>) -> Result<Value<'m>> {
    let shape = &call.args[0];
    check_rank(shape)?;
    sizes::dimensions(call, 0)?;
    let filler = match call
        .node
        .attribute("value")
        .and_then(|value| value.tensor.as_ref())
    {
        Some(tensor) => call::constant(call.store, tensor)?,
        None => Value::default().with_element(Element::F32),
    };
    let Some(lens) = shape.truncated() else {
        return Ok(filler.same_type());
    };
    check_generated(&lens)?;
    let data = match (filler.ints(), product(&lens)) {
        (Some(&[value]), count @ ..=MAX_FOLDED) => Data::from_ints((0..count).map(|_| value)),
        _ => filler.data.reordered(),
    };
    Ok(filler.with_lens(&lens).with_data(data))
}

/// Operators whose whole result MIGraphX computes, or makes room for, while it parses.
pub(super) fn filled<'m>(call: &Call<'_, 'm>) -> Result<Value<'m>> {
    let like = call.optional(0);
    let lens = match (call.operator(), call.ints("shape")?) {
        (_, Some(lens)) => Some(lens.to_vec()),
        ("ConstantFill", None) => like.and_then(Value::truncated),
        ("Multinomial", None) => {
            let samples = call.int("sample_size", 1)?;
            like.and_then(Value::lens)
                .map(|lens| vec![lens[0], samples])
        }
        _ => like.and_then(Value::lens).map(<[i64]>::to_vec),
    };
    if call.node.attribute("dtype").is_some() {
        Element::new(call.int("dtype", 0)?)?;
    }
    let Some(lens) = lens else {
        return Ok(Value::default());
    };
    check_generated(&lens)?;
    Ok(Value::default().with_lens(&lens))
}

pub(super) fn range<'m>(call: &Call<'_, 'm>) -> Result<Value<'m>> {
    let args = call.args;
    ensure!(
        args.iter()
            .all(|arg| arg.elements().is_none_or(|count| count == 1)),
        "its inputs are not single numbers"
    );
    let count = match (&args[0].data, &args[1].data, &args[2].data) {
        (Data::Ints(start), Data::Ints(limit), Data::Ints(step)) => {
            (limit[0] as f64 - start[0] as f64) / step[0] as f64
        }
        (Data::Floats(start), Data::Floats(limit), Data::Floats(step)) => {
            (limit[0] - start[0]) / step[0]
        }
        _ => return Ok(args[0].same_type()),
    };
    ensure!(
        count.is_finite(),
        "its step is 0, or one of its inputs is not finite"
    );
    let count = count.ceil() as i64;
    if count <= 0 {
        return Ok(args[0].with_lens(&[0]).with_data(Data::from_ints([])));
    }
    check_generated(&[count])?;
    let (Some(&[start]), Some(&[step])) = (args[0].ints(), args[2].ints()) else {
        // Rounding decides the length of a range of floats.
        return Ok(args[0].same_type());
    };
    let at = |index: i64| start.wrapping_add(index.wrapping_mul(step));
    let data = match count {
        ..=MAX_FOLDED => Data::from_ints((0..count).map(at)),
        _ => Data::from_ints([start, at(count - 1)]).reordered(),
    };
    Ok(args[0].with_lens(&[count]).with_data(data))
}

pub(super) fn shape<'m>(call: &Call<'_, 'm>) -> Result<Value<'m>> {
    let Some(lens) = call.args[0].lens() else {
        return Ok(Value::default().with_element(Element::I64));
    };
    if call.operator() == "Size" {
        return Ok(Value::list(&[product(lens)]).reshaped(&[]));
    }
    // MIGraphX gives [1] as the shape of a scalar.
    let lens = if lens.is_empty() { &[1] } else { lens };
    let rank = lens.len() as i64;
    let (start, end) = (
        clamp(call.int("start", 0)?, rank),
        clamp(call.int("end", rank)?, rank),
    );
    Ok(Value::list(&lens[start as usize..end.max(start) as usize]))
}
