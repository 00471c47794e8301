//! Two defects of the `gpu` target with sub-modules, in ROCm 6.2 to 7.2.
//!
//! - `if` binds its inputs to its branches' parameters in the order of their names. The target adds
//!   parameters for the results, which upsets that order and silently gives wrong values. So each
//!   parameter is replaced by the value that is passed for it.
//! - If a sub-module returns a value that belongs to an enclosing module, compiling never ends: the
//!   check for dangling references counts its way to an instruction of another list. So the
//!   sub-module returns a copy.

use std::collections::BTreeSet;

use super::form::{Block, Edits, Form, Instruction};
use crate::error::{Result, ensure};
use crate::value::{Argument, DataType, Shape};

pub(crate) fn plan<'a>(
    form: &Form<'a>,
    edits: &mut Edits<'a>,
    is_custom: fn(&str) -> bool,
) -> Result<()> {
    for instruction in form.instructions() {
        let is_if = match instruction.operator() {
            "if" => true,
            "loop" | "select_module" => false,
            _ => continue,
        };
        if is_if {
            pass_directly(form, edits, instruction)?;
        }
        for module in instruction.modules() {
            let module = form.module(module);
            // Simplifying may reduce any result of a branch to a value from outside.
            let is_due = |result| is_if || lies_outside(module, result, is_custom);
            copy_results(form, edits, module, is_due)?;
        }
    }
    Ok(())
}

fn pass_directly<'a>(
    form: &Form<'a>,
    edits: &mut Edits<'a>,
    choice: Instruction<'a>,
) -> Result<()> {
    let (branches, inputs) = (choice.modules(), choice.inputs());
    let parameters = || {
        let instructions = branches.iter().flat_map(|branch| form.module(branch));
        instructions.filter_map(|&each| Some((each.parameter()?, each)))
    };
    let names: BTreeSet<&str> = parameters().map(|(name, _)| name).collect();
    ensure!(
        names.len() < inputs.len(),
        InvalidProgram,
        "an `if` has no input for some of {names:?}"
    );
    for (name, parameter) in parameters() {
        let passed = inputs[1 + names.range(..name).count()];
        edits.replace(parameter).finish("identity", &[passed])?;
    }
    edits.replace(choice).keep(&inputs[..1]);
    Ok(())
}

fn copy_results<'a>(
    form: &Form<'a>,
    edits: &mut Edits<'a>,
    module: &[Instruction<'a>],
    is_due: impl Fn(&'a str) -> bool,
) -> Result<()> {
    let Some(&last) = module.last().filter(|last| last.operator() == "@return") else {
        return Ok(());
    };
    let (mut block, mut results) = (edits.replace(last), Vec::new());
    for result in last.inputs() {
        let shape = form.source(result)?.shape()?;
        results.push(
            match shape.is_definite() && shape.elements() > 0 && is_due(result) {
                true => copy(&mut block, result, &shape)?,
                false => result.to_owned(),
            },
        );
    }
    block.keep(&results);
    Ok(())
}

fn lies_outside<'a>(
    module: &[Instruction<'a>],
    mut value: &'a str,
    is_custom: fn(&str) -> bool,
) -> bool {
    while let Some(source) = module.iter().find(|each| each.output() == value) {
        match (source.operator(), source.inputs().first()) {
            ("identity", Some(&input)) => value = input,
            // A custom operation writes to memory of its own, which its next run reuses.
            (operator, _) => return is_custom(operator),
        }
    }
    true
}

/// Instructions that copy `source` exactly, and that no pass simplifies away.
fn copy(block: &mut Block<'_, '_>, source: &str, shape: &Shape) -> Result<String> {
    use DataType::{F64, I64, U32, U64};
    if !matches!(shape.data_type(), F64 | I64 | U32 | U64) {
        // This fuses with whatever pointwise work made the value.
        return block.add("max", &[source, source]);
    }
    // The target computes these types in `f32`, except in a few operators such as this one.
    let rows = shape.lengths()[0];
    let rows = block.literal(&Argument::from_vec(
        &[rows, 1],
        Vec::from_iter(0..rows as i64),
    )?)?;
    block.add("scatternd_none", &[source, &rows, source])
}
