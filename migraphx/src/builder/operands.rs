//! What operators need of their inputs' values, and what is known of their results.

use std::ops::RangeInclusive;

use super::records::{Operand, Origin, shortest};
use crate::error::{Result, bail, ensure};
use crate::program::rules::{Demand, Rule, trapping_dividend};
use crate::value::{Argument, DataType, Operation, Shape, Value};

/// Operators whose result has exactly their input's elements, in the same order.
const KEEP_ORDER: [&str; 9] = [
    "identity",
    "contiguous",
    "layout",
    "reshape",
    "reshape_lazy",
    "squeeze",
    "unsqueeze",
    "flatten",
    "convert",
];

/// Operators whose result has each of their input's elements, and no other.
const REARRANGE: [&str; 5] = [
    "transpose",
    "broadcast",
    "multibroadcast",
    "scalar",
    "reverse",
];

/// Operators whose result is their first input's memory with another shape.
const VIEWS: [&str; 11] = [
    "as_shape",
    "broadcast",
    "flatten",
    "multibroadcast",
    "reshape_lazy",
    "scalar",
    "slice",
    "squeeze",
    "step",
    "transpose",
    "unsqueeze",
];

/// Operators for which `undefined` stands for an optional input that is left out.
const RECURRENT: [&str; 3] = ["rnn", "gru", "lstm"];

/// A demand on the input at one position.
pub(super) struct Need {
    pub(super) input: usize,
    pub(super) demand: Demand,
    pub(super) role: String,
}

/// Refuses inputs that only a few operators can take.
pub(super) fn check(operation: &Operation, inputs: &[Operand]) -> Result<()> {
    let name = operation.name();
    for (position, Operand { shape, origin, .. }) in inputs.iter().enumerate() {
        ensure!(
            !matches!(origin, Origin::Undefined) || RECURRENT.contains(&name) && position > 2,
            InvalidProgram,
            "input {position} is `undefined`, which stands only for an optional input of `rnn`, `gru` or `lstm`"
        );
        ensure!(
            shape.data_type() != DataType::Tuple || name == "get_tuple_elem",
            InvalidProgram,
            "input {position} is the tuple {shape}; take a member with `get_tuple_elem`"
        );
    }
    Ok(())
}

/// What the operator needs of its inputs' values and does not check.
pub(super) fn needs(operation: &Operation, inputs: &[Operand]) -> Vec<Need> {
    let name = operation.name();
    if let ("allocate", Some(Value::Shape(shape))) = (name, operation.get("shape")) {
        let ranges = shortest(shape)
            .into_iter()
            .zip(shape.lengths())
            .map(|(min, &max)| signed(min)..=signed(max));
        return vec![Need {
            input: 0,
            demand: Demand::Within(ranges.collect()),
            role: "a length for `allocate`".to_owned(),
        }];
    }
    let [first, second, ..] = inputs else {
        return Vec::new();
    };
    // An index must suit every length that a dynamic dimension can take.
    let lengths = shortest(&first.shape);
    let length = |axis: usize| lengths.get(axis).map_or(0, |&length| signed(length));
    let either_end = |axis: usize| -length(axis)..=length(axis) - 1;
    let attribute = |key| operation.integers(key).first().map_or(0, |&value| value);
    let axis = attribute("axis").rem_euclid(lengths.len().max(1) as i128) as usize;
    let coordinates = |skipped: usize| {
        let count = second
            .shape
            .lengths()
            .last()
            .map_or(0, |&count| count.min(lengths.len()));
        skipped..skipped + count
    };
    let (input, ranges, role): (usize, Vec<RangeInclusive<i64>>, &str) = match name {
        "div" => return division(first, second),
        "gather" => (1, vec![either_end(axis)], "an index"),
        "gathernd" => (
            1,
            coordinates(attribute("batch_dims") as usize)
                .map(either_end)
                .collect(),
            "a coordinate",
        ),
        _ if name.starts_with("scatternd_") => (
            1,
            coordinates(0).map(|axis| 0..=length(axis) - 1).collect(),
            "a coordinate",
        ),
        _ if name.starts_with("scatter_") && attribute("skip_out_of_bounds") == 0 => {
            (1, vec![either_end(axis)], "an index")
        }
        _ if name.starts_with("reduce_") => (1, vec![0..=lengths.len() as i64 - 1], "an axis"),
        "roialign" => (2, vec![0..=length(0) - 1], "a batch index"),
        "scan_slice" => (1, vec![0..=length(axis) - 1], "an index"),
        "rnn_var_sl_last_output" | "rnn_var_sl_shift_output" | "rnn_var_sl_shift_sequence" => {
            (1, vec![1..=length(0)], "a sequence length")
        }
        _ if RECURRENT.contains(&name) => (4, vec![1..=length(0)], "a sequence length"),
        _ => return Vec::new(),
    };
    vec![Need {
        input,
        demand: Demand::Within(ranges),
        role: format!("{role} of `{name}`"),
    }]
}

fn signed(length: usize) -> i64 {
    i64::try_from(length).unwrap_or(i64::MAX)
}

fn division(dividend: &Operand, divisor: &Operand) -> Vec<Need> {
    let data_type = divisor.shape.data_type();
    if !data_type.is_integral() {
        return Vec::new();
    }
    let need = |input, demand, role: &str| Need {
        input,
        demand,
        role: role.to_owned(),
    };
    let mut needs = vec![need(1, Demand::Excludes(0), "an integer divisor")];
    let Some(minimum) = trapping_dividend(data_type) else {
        return needs;
    };
    let holds =
        |constant: &Argument<'_>, value| constant.integers().any(|element| element == value);
    needs.extend(match (&dividend.origin, &divisor.origin) {
        (Origin::Constant(constant), _) if holds(constant, minimum) => Some(need(
            1,
            Demand::Excludes(-1),
            "a divisor of the smallest integer",
        )),
        (_, Origin::Constant(constant)) if holds(constant, -1) => {
            Some(need(0, Demand::Excludes(minimum), "a dividend of -1"))
        }
        (Origin::Input(name), Origin::Input(_)) => Some(need(
            1,
            Demand::DividesSafely(name.clone()),
            "an integer divisor",
        )),
        _ => None,
    });
    needs
}

/// Checks the needs that fall on constants, and turns those that fall on the program's inputs into
/// rules. A sub-module may be skipped for just the inputs that it cannot take, so it gives no rules.
pub(super) fn settle(needs: Vec<Need>, inputs: &[Operand], always_runs: bool) -> Result<Vec<Rule>> {
    let mut rules = Vec::new();
    for Need {
        input,
        mut demand,
        role,
    } in needs
    {
        let Some(operand) = inputs
            .get(input)
            .filter(|operand| !matches!(operand.origin, Origin::Undefined))
        else {
            continue;
        };
        let data_type = operand.shape.data_type();
        ensure!(
            data_type.is_integral(),
            InvalidProgram,
            "input {input} is {role}, so it must be an integer, not {data_type}"
        );
        if let (Demand::Within(ranges), true) = (&mut demand, operand.rearranged) {
            // Which coordinate an element ends up as is no longer known.
            let widest = ranges.iter().max_by_key(|range| *range.end()).cloned();
            *ranges = widest.into_iter().collect();
        }
        match &operand.origin {
            Origin::Constant(constant) => {
                if let Err(fault) = demand.check(constant, &role) {
                    bail!(InvalidProgram, "input {input} is a literal whose {fault}");
                }
            }
            Origin::Input(name) if always_runs => rules.push(Rule {
                input: name.clone(),
                demand,
                role,
            }),
            _ => {}
        }
    }
    Ok(rules)
}

/// What is known of a result of this shape.
pub(super) fn result(
    operation: &Operation,
    inputs: &[Operand],
    shape: Shape,
    checked: bool,
) -> Result<Operand> {
    let name = operation.name();
    let Some(input) = inputs.first() else {
        return Ok(Operand::new(
            shape,
            if name == "undefined" {
                Origin::Undefined
            } else {
                Origin::Unknown
            },
        ));
    };
    let is_nothing = shape.is_definite() && shape.rank() == 0;
    ensure!(
        !(checked && is_nothing),
        NotSupported,
        "MIGraphX gives its result no dimensions at all"
    );
    if checked && VIEWS.contains(&name) && shape.is_definite() {
        let fits =
            shape.bytes() <= input.shape.bytes() && shape.data_type() == input.shape.data_type();
        ensure!(
            fits,
            InvalidProgram,
            "the view {shape} reaches outside its input, {}",
            input.shape
        );
    }
    let (from, to) = (input.shape.data_type(), shape.data_type());
    let keeps_values = from == to
        || from.is_integral()
            && matches!(to, DataType::I32 | DataType::I64)
            && from.size() < to.size();
    // A view of a loop's counter is as short-lived as the counter.
    let views_local = VIEWS.contains(&name) && matches!(input.origin, Origin::Local(_));
    let rearranged = views_local || REARRANGE.contains(&name);
    if keeps_values && shape.elements() > 0 && (rearranged || KEEP_ORDER.contains(&name)) {
        return Ok(Operand {
            shape,
            origin: input.origin.clone(),
            rearranged: rearranged || input.rearranged,
        });
    }
    Ok(Operand::new(shape, Origin::Unknown))
}
