//! Checks of the operators that run sub-modules, which MIGraphX leaves to assertions.

use std::collections::BTreeMap;

use super::operands::Need;
use super::records::{ModuleRecord, Operand, Origin};
use crate::error::{Result, bail, ensure};
use crate::program::rules::Demand;
use crate::value::parameter::Parameter;
use crate::value::{DataType, Operation, Shape, Value};

/// The `max_iterations` of a `loop` that does not set it.
const DEFAULT_ITERATIONS: i128 = 10;

pub(super) fn check(
    operation: &Operation,
    inputs: &[Operand],
    modules: &[&ModuleRecord],
) -> Result<Vec<Need>> {
    match (operation.name(), modules) {
        ("if", [_, _]) => check_if(inputs, modules)?,
        ("if", _) => bail!(
            InvalidProgram,
            "it takes two modules, not {}",
            modules.len()
        ),
        ("loop", [body]) => return check_loop(operation, inputs, body),
        ("pointwise", [body]) => check_pointwise(inputs, body)?,
        ("loop" | "pointwise", _) => {
            bail!(InvalidProgram, "it takes one module, not {}", modules.len())
        }
        ("select_module", [_, ..]) => check_select(operation, inputs, modules)?,
        ("select_module", []) => bail!(InvalidProgram, "it takes at least one module"),
        (_, [_, ..]) => bail!(
            InvalidProgram,
            "only `if`, `loop`, `select_module` and `pointwise` take modules"
        ),
        (_, []) => {}
    }
    Ok(Vec::new())
}

fn require_one(operand: Option<&Operand>, data_type: Option<DataType>, what: &str) -> Result<()> {
    let Some(Operand { shape, .. }) = operand else {
        bail!(InvalidProgram, "{what} is missing")
    };
    ensure!(
        shape.is_definite() && shape.elements() == 1,
        InvalidProgram,
        "{what} has one element, unlike {shape}"
    );
    match data_type {
        Some(due) if due != shape.data_type() => {
            bail!(InvalidProgram, "{what} is of type {due}, unlike {shape}")
        }
        _ => Ok(()),
    }
}

fn require_passes(input: &Operand, Parameter { name, shape }: &Parameter) -> Result<()> {
    let fits = input.shape == *shape || shape.is_dynamic() && shape.admits(&input.shape);
    ensure!(
        fits,
        InvalidProgram,
        "the parameter `{name}` is {shape:?}, but it is given {:?}",
        input.shape
    );
    Ok(())
}

fn check_if(inputs: &[Operand], branches: &[&ModuleRecord]) -> Result<()> {
    require_one(inputs.first(), None, "the condition")?;
    let mut by_name: BTreeMap<&str, Vec<&Parameter>> = BTreeMap::new();
    for parameter in branches.iter().flat_map(|branch| &branch.parameters) {
        by_name.entry(parameter.name()).or_default().push(parameter);
    }
    ensure!(
        inputs.len() == 1 + by_name.len(),
        InvalidProgram,
        "it takes the condition and then the branches' parameters {:?}, but it has {} inputs",
        by_name.keys().collect::<Vec<_>>(),
        inputs.len()
    );
    for (input, parameters) in inputs[1..].iter().zip(by_name.values()) {
        parameters
            .iter()
            .try_for_each(|parameter| require_passes(input, parameter))?;
    }
    Ok(())
}

fn check_loop(operation: &Operation, inputs: &[Operand], body: &ModuleRecord) -> Result<Vec<Need>> {
    require_one(inputs.first(), Some(DataType::I64), "the trip count")?;
    require_one(inputs.get(1), Some(DataType::Bool), "the condition")?;
    require_one(
        body.results().first(),
        Some(DataType::Bool),
        "the body's first result, the next condition,",
    )?;
    let count = inputs.len();
    ensure!(
        body.parameters.len() == count,
        InvalidProgram,
        "the body needs a parameter for each of the {count} inputs"
    );
    inputs
        .iter()
        .zip(&body.parameters)
        .try_for_each(|(input, parameter)| require_passes(input, parameter))?;
    let Some((carried, scanned)) = body.results().split_at_checked(count - 1) else {
        bail!(
            InvalidProgram,
            "the body must return the condition and the {} carried values",
            count - 2
        );
    };
    for (result, parameter) in carried.iter().zip(&body.parameters[1..]) {
        require_passes(result, parameter)?;
        // The counter lives on the stack of the C++ function that runs the loop.
        let is_counter =
            matches!(&result.origin, Origin::Local(name) if name == body.parameters[0].name());
        ensure!(
            !is_counter,
            NotSupported,
            "MIGraphX cannot carry the iteration number itself; carry a value computed from it"
        );
    }
    let all_standard = scanned.iter().all(|result| result.shape.is_standard());
    ensure!(
        all_standard,
        InvalidProgram,
        "a scan output has a standard layout; add `contiguous`"
    );
    let directions = operation.integers("scan_output_directions");
    ensure!(
        directions.is_empty()
            || directions.len() == scanned.len() && directions.iter().all(|d| matches!(d, 0 | 1)),
        InvalidProgram,
        "`scan_output_directions` has a 0 or a 1 for each of the {} scan outputs",
        scanned.len()
    );
    let room = operation
        .integers("max_iterations")
        .first()
        .map_or(DEFAULT_ITERATIONS, |&room| room) as i64;
    let role = format!("the trip count of a `loop` whose scan outputs have room for {room}");
    Ok(Vec::from_iter((!scanned.is_empty()).then(|| Need {
        input: 0,
        demand: Demand::Within(vec![0..=room]),
        role,
    })))
}

fn check_pointwise(inputs: &[Operand], body: &ModuleRecord) -> Result<()> {
    ensure!(
        body.parameters.len() == inputs.len(),
        InvalidProgram,
        "its module needs a parameter for each input"
    );
    let is_scalar = |shape: &Shape| shape.is_definite() && shape.elements() == 1;
    let all_scalar = body
        .parameters
        .iter()
        .map(Parameter::shape)
        .chain(body.results().iter().map(|r| &r.shape))
        .all(is_scalar);
    ensure!(
        all_scalar && body.borrows_from.is_empty(),
        InvalidProgram,
        "its module computes on scalars of its own"
    );
    Ok(())
}

fn check_select(
    operation: &Operation,
    inputs: &[Operand],
    modules: &[&ModuleRecord],
) -> Result<()> {
    let Some(Value::Shape(declared)) = operation.get("output_dyn_shapes") else {
        bail!(
            InvalidProgram,
            "it needs the attribute `output_dyn_shapes`, a tuple of the results' shapes"
        );
    };
    for module in modules {
        let (name, results) = (&module.name, module.results());
        ensure!(
            module.parameters.len() <= inputs.len(),
            InvalidProgram,
            "module `{name}` has more parameters than there are inputs"
        );
        let fits = results.len() == declared.members().len()
            && declared
                .members()
                .iter()
                .zip(results)
                .all(|(member, result)| member.admits(&result.shape));
        ensure!(
            fits,
            InvalidProgram,
            "the results of module `{name}` do not fit `output_dyn_shapes`, {declared}"
        );
    }
    Ok(())
}
