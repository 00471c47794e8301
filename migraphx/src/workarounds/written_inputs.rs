//! Some operators write to an operand, even if that is the caller's input. ROCm 6.2 to 7.2 have
//! this, on every target. Such an input is copied before each run.

use std::collections::{BTreeSet, HashSet};

use super::form::{Form, Instruction};
use crate::error::Result;

/// The operators that write, before compiling, with the operands that they write to.
const WRITERS: [(&str, &[usize]); 4] = [
    ("fill", &[1]),
    ("random_uniform", &[1]),
    ("group_query_attention", &[3, 4]),
    ("concat_past_present", &[2]),
];

/// Whether an operator of a program that is not compiled may write to an input.
pub(crate) fn is_writer(operator: &str) -> bool {
    operator == "loop" || WRITERS.iter().any(|&(name, _)| name == operator)
}

/// The inputs that a program may write to, whether or not it is compiled for `gpu` yet.
///
/// Simplifying can reduce any result to one of its operands, so every path counts.
pub(crate) fn find(form: &Form<'_>) -> Result<BTreeSet<String>> {
    let main = form.module("main").iter();
    let inputs: BTreeSet<_> = main.filter_map(|each| each.parameter()).collect();
    let all = || Ok(inputs.iter().map(|&name| name.to_owned()).collect());
    // A loop writes to the condition that its body returns, which can be any value.
    if form
        .instructions()
        .any(|each| matches!(each.operator(), "loop" | "gpu::loop"))
    {
        return all();
    }
    let (mut found, mut seen) = (BTreeSet::new(), HashSet::new());
    let mut pending: Vec<_> = form.instructions().filter_map(written).flatten().collect();
    while let Some(value) = pending.pop() {
        if !seen.insert(value) {
            continue;
        }
        let source = form.source(value)?;
        match source.parameter() {
            Some(name) if name.contains(":#output_") => {}
            Some(name) if name == value && inputs.contains(name) => {
                _ = found.insert(name.to_owned())
            }
            None if source.operator() == "allocate" => {}
            None if source.modules().is_empty() => {
                pending.extend(written(source).unwrap_or_else(|| source.inputs()));
            }
            // The value passes into or out of a sub-module.
            _ => return all(),
        }
    }
    Ok(found)
}

fn written(instruction: Instruction<'_>) -> Option<Vec<&str>> {
    let (operator, inputs) = (instruction.operator(), instruction.inputs());
    let last = inputs.len().checked_sub(1)?;
    let positions = match WRITERS.iter().find(|&&(name, _)| name == operator) {
        Some((_, positions)) => positions.to_vec(),
        None if matches!(operator, "hip::copy_from_gpu" | "hip::sync_stream") => return None,
        // A kernel writes to its last operand, unless it names another.
        None if operator.starts_with("gpu::") || operator.starts_with("hip::") => match instruction
            .attribute("output_arg")
            .and_then(|node| node.signed())
        {
            Ok(position) => vec![position.rem_euclid(inputs.len() as i64) as usize],
            Err(_) => vec![last],
        },
        None => return None,
    };
    Some(
        positions
            .iter()
            .filter_map(|&position| inputs.get(position).copied())
            .collect(),
    )
}
