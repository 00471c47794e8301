//! Operators that compute element by element, and matrix products.

use crate::element::Element;
use crate::fault::{Result, ensure};
use crate::onnx::graph::call::{Call, refuse_empty};
use crate::onnx::graph::value::{Data, Dims, Value, broadcast};
use crate::operators::indices;

pub(super) fn elementwise<'m>(call: &mut Call<'_, 'm>) -> Result<Value<'m>> {
    let (operator, args) = (call.operator(), call.args);
    let element = match operator {
        "Equal" | "Greater" | "GreaterOrEqual" | "Less" | "LessOrEqual" => Some(Element::BOOL),
        "Where" => args[1].element,
        _ => args[0].element,
    };
    // Floating-point division does not trap, and MIGraphX computes a remainder in floating point.
    if operator == "Div" {
        indices::division(call)?;
    }
    // Before opset 7, an attribute chose another way to broadcast.
    if call.node.attribute("broadcast").is_some() {
        return Ok(Value {
            element,
            ..args[0].same_shape()
        });
    }
    let dims = match args
        .iter()
        .try_fold(Vec::new(), |lens, arg| broadcast(&lens, arg.lens()?))
    {
        Some(lens) => Dims::Fixed(lens.into()),
        None => args
            .iter()
            .try_fold(0, |rank, arg| Some(arg.rank()?.max(rank)))
            .map_or(Dims::Unknown, Dims::Rank),
    };
    let value = Value {
        element,
        dims,
        ..Value::default()
    };
    let data = fold(operator, args, &value).or_else(|| shift(operator, args, &value));
    Ok(value.with_data(data.unwrap_or_default()))
}

/// Computes an operator on constant integers, of which each has the result's size or is single.
fn fold<'m>(operator: &str, args: &[Value], result: &Value) -> Option<Data<'m>> {
    let (element, count) = (result.element?, usize::try_from(result.elements()?).ok()?);
    let fits = |values: &&[i64]| values.len() == count || values.len() == 1;
    let operands: Vec<&[i64]> = args
        .iter()
        .map(|arg| arg.ints().filter(fits))
        .collect::<Option<_>>()?;
    let compute = |index: usize| {
        let values: Vec<i64> = operands
            .iter()
            .map(|values| values[index % values.len()])
            .collect();
        Some(element.wrap(match (operator, &values[..]) {
            ("Add", &[a, b]) => a.wrapping_add(b),
            ("Sub", &[a, b]) => a.wrapping_sub(b),
            ("Mul", &[a, b]) => a.wrapping_mul(b),
            ("Div", &[a, b]) => a.checked_div(b)?,
            ("Mod", &[a, b]) if a >= 0 && b > 0 => a % b,
            ("Min", &[a, b]) | ("And", &[a, b]) => a.min(b),
            ("Max", &[a, b]) | ("Or", &[a, b]) => a.max(b),
            ("Equal", &[a, b]) => (a == b).into(),
            ("Less", &[a, b]) => (a < b).into(),
            ("Greater", &[a, b]) => (a > b).into(),
            ("Where", &[0, _, b]) => b,
            ("Where", &[_, a, _]) => a,
            _ => return None,
        }))
    };
    (0..count)
        .map(compute)
        .collect::<Option<_>>()
        .map(Data::Ints)
}

/// Follows indices to which a constant is added, as position ids often have one.
fn shift<'m>(operator: &str, args: &[Value<'m>], result: &Value) -> Option<Data<'m>> {
    let (value, step) = match (operator, args) {
        ("Add", [step, value]) if step.single().is_some() => (value, step.single()?),
        ("Add", [value, step]) => (value, step.single()?),
        ("Sub", [value, step]) => (value, step.single()?.checked_neg()?),
        _ => return None,
    };
    result
        .element
        .filter(|&element| [Element::I32, Element::I64].contains(&element))?;
    match value.data {
        Data::Extremes(least, greatest) => Some(Data::Extremes(
            least.checked_add(step)?,
            greatest.checked_add(step)?,
        )),
        Data::Input(ref trace, in_order) => {
            let mut trace = trace.clone();
            trace.offset = trace.offset.checked_add(step)?;
            Some(Data::Input(trace, in_order))
        }
        _ => None,
    }
}

pub(super) fn negate<'m>(call: &Call<'_, 'm>) -> Value<'m> {
    let value = &call.args[0];
    let data = value.ints().zip(value.element).map(|(values, element)| {
        let negate = |&value: &i64| {
            if call.operator() == "Not" {
                (value == 0).into()
            } else {
                value.wrapping_neg()
            }
        };
        Data::from_ints(values.iter().map(negate).map(|value| element.wrap(value)))
    });
    value.same_shape().with_data(data.unwrap_or_default())
}

pub(super) fn cast<'m>(call: &Call<'_, 'm>) -> Result<Value<'m>> {
    let value = &call.args[0];
    let element = match call.operator() {
        "Cast" => Some(Element::new(call.int("to", 0)?)?),
        _ => call.args[1].element,
    };
    let data = match (&value.data, element) {
        (Data::Ints(values), Some(to)) if to.is_integer() => {
            Data::from_ints(values.iter().map(|&value| to.wrap(value)))
        }
        (Data::Ints(values), Some(Element::F32)) => {
            Data::Floats(values.iter().map(|&value| (value as f32).into()).collect())
        }
        (Data::Floats(_), Some(Element::I32 | Element::I64)) => {
            Data::from_ints(value.truncated().unwrap_or_default())
        }
        (data, Some(Element::I32 | Element::I64)) => data.clone(),
        _ => Data::Unknown,
    };
    Ok(Value {
        element,
        data,
        ..value.same_shape()
    })
}

pub(super) fn matrix_product<'m>(call: &Call<'_, 'm>) -> Result<Value<'m>> {
    let [left, right] = [&call.args[0], &call.args[1]];
    let lens = match (call.operator(), left.lens(), right.lens()) {
        ("Gemm", Some(left @ [_, _]), Some(right @ [_, _])) => {
            let (left_turned, right_turned) =
                (call.int("transA", 0)? != 0, call.int("transB", 0)? != 0);
            Some(vec![
                left[usize::from(left_turned)],
                right[usize::from(!right_turned)],
            ])
        }
        ("MatMulNBits", left, _) => {
            let columns = call.int("N", 0)?;
            left.and_then(<[i64]>::split_last)
                .map(|(_, rows)| [rows, &[columns]].concat())
        }
        (_, Some([left @ .., rows, _]), Some([right @ .., _, columns])) => {
            broadcast(left, right).map(|batch| [&batch[..], &[*rows, *columns]].concat())
        }
        _ => None,
    };
    let value = lens.map_or_else(|| left.same_type(), |lens| left.with_lens(&lens));
    Ok(if call.operator() == "MatMulInteger" {
        value.with_element(Element::I32)
    } else {
        value
    })
}

pub(super) fn einsum<'m>(call: &Call<'_, 'm>) -> Result<Value<'m>> {
    call.args.iter().try_for_each(refuse_empty)?;
    let equation = call.text("equation").replace(' ', "");
    let terms = equation.split("->").next().unwrap_or_default().split(',');
    for (term, rank) in terms
        .zip(call.args)
        .filter_map(|(term, arg)| Some((term, arg.rank()?.max(1))))
    {
        let labels = term.replace("...", "").len();
        let fits = labels == rank || labels < rank && term.contains("...");
        ensure!(
            fits || term.is_empty(),
            "the term {term:?} of its equation does not fit an input of {rank} dimensions"
        );
    }
    Ok(call.args[0].same_type())
}
