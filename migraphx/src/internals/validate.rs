//! The validation that MIGraphX's verify suite gives the `gpu` target.

use super::context::{Context, dry_run};
use super::streams::analyze_streams;
use crate::error::{BoxError, Result, ensure};
use crate::run::CompiledProgram;
use crate::value::Inputs;

/// Checks that the program has no [race between streams](analyze_streams), and that a [`dry_run`]
/// leaves its context alone. MIGraphX's own version only prints a race; this one fails.
///
/// It has the form that [`add_validation_for`](crate::verify::Verifier::add_validation_for) takes,
/// and reads no input.
pub fn validate_gpu(program: &mut CompiledProgram, _inputs: &Inputs<'_>) -> Result<(), BoxError> {
    let races: Vec<_> = analyze_streams(program)?
        .iter()
        .map(ToString::to_string)
        .collect();
    if !races.is_empty() {
        return Err(format!("streams race: {}", races.join("; ")).into());
    }
    Ok(check_context_kept(program, dry_run)?)
}

/// Checks that a [copy of the program's context](Context) is shared before and after `action`.
pub fn check_context_kept(
    program: &mut CompiledProgram,
    action: impl FnOnce(&mut CompiledProgram) -> Result<()>,
) -> Result<()> {
    let context = Context::of(program)?;
    ensure!(
        context.is_shared(program),
        Other,
        "a new copy of the context is not shared"
    );
    action(program)?;
    ensure!(
        context.is_shared(program),
        Other,
        "the context is no longer shared: it was changed"
    );
    Ok(())
}
