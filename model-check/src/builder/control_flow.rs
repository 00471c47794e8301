//! Checks of the operators that run sub-modules, which MIGraphX leaves to assertions.

use std::collections::BTreeMap;

use super::call::Call;
use super::records::{Lengths, Module, Operand, Shape, Source};
use crate::element::Element;
use crate::fault::{Result, ensure, fault};
use crate::operators::site::{Role, Site};
use crate::rules::Demand;

/// The `max_iterations` of a `loop` that does not set it.
const DEFAULT_ITERATIONS: i64 = 10;

pub(super) fn check<S: Shape>(call: &mut Call<S>, modules: &[&Module<S>]) -> Result<()> {
    let count = modules.len();
    match (call.operator.name, modules) {
        ("if", [_, _]) => check_if(call.inputs, modules),
        ("if", _) => Err(fault!("it takes two modules, not {count}")),
        ("loop", [body]) => check_loop(call, body),
        ("pointwise", [body]) => check_pointwise(call.inputs, body),
        ("loop" | "pointwise", _) => Err(fault!("it takes one module, not {count}")),
        ("select_module", [_, ..]) => check_select(call, modules),
        ("select_module", []) => Err(fault!("it takes at least one module")),
        (_, [_, ..]) => Err(fault!(
            "only `if`, `loop`, `select_module` and `pointwise` take modules"
        )),
        (_, []) => Ok(()),
    }
}

/// Gives the shape of an operand that has one element.
fn single<'a, S: Shape>(operand: Option<&'a Operand<S>>, what: &str) -> Result<&'a S> {
    let shape = &operand.ok_or_else(|| fault!("{what} is missing"))?.shape;
    ensure!(shape.is_single(), "{what} has one element, unlike {shape}");
    Ok(shape)
}

fn require_passes<S: Shape>(input: &Operand<S>, (name, shape): &(String, S)) -> Result<()> {
    let given = &input.shape;
    ensure!(
        given == shape || shape.is_dynamic() && shape.admits(given),
        "the parameter `{name}` is {shape:?}, but it is given {given:?}"
    );
    Ok(())
}

fn check_if<S: Shape>(inputs: &[Operand<S>], branches: &[&Module<S>]) -> Result<()> {
    single(inputs.first(), "the condition")?;
    let mut by_name: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for parameter in branches.iter().flat_map(|branch| &branch.parameters) {
        by_name.entry(&parameter.0).or_default().push(parameter);
    }
    ensure!(
        inputs.len() == 1 + by_name.len(),
        "it takes the condition and then the branches' parameters {:?}, but it has {} inputs",
        by_name.keys().collect::<Vec<_>>(),
        inputs.len()
    );
    for (input, parameters) in inputs[1..].iter().zip(by_name.values()) {
        for parameter in parameters {
            require_passes(input, parameter)?;
        }
    }
    Ok(())
}

fn check_loop<S: Shape>(call: &mut Call<S>, body: &Module<S>) -> Result<()> {
    let (inputs, count) = (call.inputs, call.inputs.len());
    for (operand, what, element, name) in [
        (inputs.first(), "the trip count", Element::I64, "i64"),
        (inputs.get(1), "the condition", Element::BOOL, "bool"),
        (
            body.results.first(),
            "the next condition",
            Element::BOOL,
            "bool",
        ),
    ] {
        let shape = single(operand, what)?;
        ensure!(
            shape.element() == Some(element),
            "{what} is of type {name}, unlike {shape}"
        );
    }
    ensure!(
        body.parameters.len() == count,
        "the body needs a parameter for each of the {count} inputs"
    );
    for (input, parameter) in inputs.iter().zip(&body.parameters) {
        require_passes(input, parameter)?;
    }
    let (carried, scanned) = body.results.split_at_checked(count - 1).ok_or_else(|| {
        fault!(
            "the body must return the condition and the {} carried values",
            count - 2
        )
    })?;
    for (result, parameter) in carried.iter().zip(&body.parameters[1..]) {
        require_passes(result, parameter)?;
        // The counter lives on the stack of the C++ function that runs the loop.
        ensure!(
            result.source != Source::Local(body.parameters[0].0.clone()),
            Unsupported,
            "MIGraphX cannot carry the iteration number itself; carry a value computed from it"
        );
    }
    ensure!(
        scanned.iter().all(|result| result.shape.is_standard()),
        "a scan output has a standard layout; add `contiguous`"
    );
    let directions = call.operator.ints("scan_output_directions");
    ensure!(
        directions.is_empty()
            || directions.len() == scanned.len() && directions.iter().all(|d| matches!(d, 0 | 1)),
        "`scan_output_directions` has a 0 or a 1 for each of the {} scan outputs",
        scanned.len()
    );
    if scanned.is_empty() {
        return Ok(());
    }
    let room = call.operator.int("max_iterations", DEFAULT_ITERATIONS);
    let role = format!("the trip count of a `loop` whose scan outputs have room for {room}");
    call.demand(0, Role("trip count", &role), Demand::within(0..=room))
}

fn check_pointwise<S: Shape>(inputs: &[Operand<S>], body: &Module<S>) -> Result<()> {
    ensure!(
        body.parameters.len() == inputs.len(),
        "its module needs a parameter for each input"
    );
    let results = body.results.iter().map(|result| &result.shape);
    let mut shapes = body
        .parameters
        .iter()
        .map(|(_, shape)| shape)
        .chain(results);
    ensure!(
        shapes.all(S::is_single) && body.borrows_from.is_empty(),
        "its module computes on scalars of its own"
    );
    Ok(())
}

fn check_select<S: Shape>(call: &Call<S>, modules: &[&Module<S>]) -> Result<()> {
    let declared = call.operator.shape("output_dyn_shapes").ok_or_else(|| {
        fault!("it needs the attribute `output_dyn_shapes`, a tuple of the results' shapes")
    })?;
    for module in modules {
        let (name, results, members) = (&module.name, &module.results, declared.members());
        ensure!(
            module.parameters.len() <= call.inputs.len(),
            "module `{name}` has more parameters than there are inputs"
        );
        let mut pairs = members.iter().zip(results);
        ensure!(
            results.len() == members.len()
                && pairs.all(|(member, result)| member.admits(&result.shape)),
            "the results of module `{name}` do not fit `output_dyn_shapes`, {declared}"
        );
    }
    Ok(())
}
