//! Inputs that only a few operators can take, and what is known of a result.

use super::call::Call;
use super::names::{KEEP_ORDER, NEED_ELEMENTS, REARRANGE, RECURRENT, VIEWS};
use super::records::{Lengths, Operand, Shape, Source};
use crate::element::Element;
use crate::fault::{Result, ensure};
use crate::operators::is_listed;

/// Refuses tuples, and values that have no memory.
pub(super) fn check_kinds<S: Shape>(call: &Call<S>) -> Result<()> {
    let name = call.operator.name;
    for (position, Operand { shape, source, .. }) in call.inputs.iter().enumerate() {
        ensure!(
            *source != Source::Undefined || is_listed(RECURRENT, name) && position > 2,
            "input {position} is `undefined`, which stands only for an optional input of `rnn`, `gru` or `lstm`"
        );
        ensure!(
            shape.element().is_some() || name == "get_tuple_elem",
            "input {position} is the tuple {shape}; take a member with `get_tuple_elem`"
        );
    }
    Ok(())
}

pub(super) fn check_not_empty<S: Shape>(call: &Call<S>) -> Result<()> {
    let name = call.operator.name;
    let mut starts = NEED_ELEMENTS.split_ascii_whitespace();
    let broadcasts_to_inputs = name.ends_with("broadcast") && call.inputs.len() > 1;
    if broadcasts_to_inputs || starts.any(|start| name.starts_with(start)) {
        // Gathering nothing is harmless.
        for shape in call
            .shapes()
            .take(if name == "gather" { 1 } else { usize::MAX })
        {
            ensure!(
                !shape.shortest().contains(&0),
                "it cannot take {shape}, which may be empty"
            );
        }
    }
    Ok(())
}

/// Refuses a result that MIGraphX has worked out wrongly from the first input.
pub(super) fn check_result<S: Shape>(name: &str, input: &S, shape: &S) -> Result<()> {
    if !shape.is_definite() {
        return Ok(());
    }
    ensure!(
        shape.rank() > 0,
        Unsupported,
        "MIGraphX gives its result no dimensions at all"
    );
    let fits = shape.bytes() <= input.bytes() && shape.element() == input.element();
    ensure!(
        fits || !is_listed(VIEWS, name),
        Program,
        "the view {shape} reaches outside its input, {input}"
    );
    Ok(())
}

/// What is known of a result of this shape, given the first input.
pub(super) fn result<S: Shape>(name: &str, input: Option<&Operand<S>>, shape: S) -> Operand<S> {
    let Some(input) = input else {
        let is_undefined = name == "undefined";
        return Operand::new(
            shape,
            if is_undefined {
                Source::Undefined
            } else {
                Source::Unknown
            },
        );
    };
    let keeps_values = match (input.shape.element(), shape.element()) {
        (Some(from), Some(to @ (Element::I32 | Element::I64))) if from != to => {
            from.is_integer() && from.bits() < to.bits()
        }
        (from, to) => from == to,
    };
    // A view of a loop's counter is as short-lived as the counter.
    let views_local = matches!(input.source, Source::Local(_)) && is_listed(VIEWS, name);
    let rearranged = views_local || is_listed(REARRANGE, name);
    if keeps_values && shape.elements() > 0 && (rearranged || is_listed(KEEP_ORDER, name)) {
        return Operand {
            shape,
            source: input.source.clone(),
            rearranged: rearranged || input.rearranged,
        };
    }
    Operand::new(shape, Source::Unknown)
}
