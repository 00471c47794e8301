//! Applies the workarounds for the `gpu` target.

use crate::error::Result;
use crate::ffi::target::Placement;
use crate::program::{Program, custom};
use crate::workarounds::form::{Edits, Form};
use crate::workarounds::{
    attention, empty_copies, host_fill, scratch_name, sub_modules, trivial_transposes,
    written_inputs,
};

/// A program that is only `to_calibrate` stays fit for every target.
pub(super) fn prepare(program: Program, to_calibrate: bool) -> Result<Program> {
    program.rewrite(|form, edits, metadata| {
        scratch_name::check(form)?;
        metadata.written_inputs = written_inputs::find(form)?;
        sub_modules::plan(form, edits, |name| custom::find(name).is_some())?;
        trivial_transposes::plan(form, edits)?;
        host_fill::plan(form, edits)?;
        if !to_calibrate {
            attention::plan(form, edits, true)?;
        }
        Ok(())
    })
}

/// Edits a program that has just been compiled.
pub(super) fn finish(program: Program, placement: Placement) -> Result<Program> {
    match copies_nothing(&program, placement) {
        true => program.rewrite(|form, edits, _| empty_copies::plan(form, edits)),
        false => Ok(program),
    }
}

fn copies_nothing(program: &Program, placement: Placement) -> bool {
    let inputs = program.parameters.iter().map(|input| input.shape());
    let has_empty = inputs
        .chain(&program.outputs)
        .any(|shape| shape.bytes() == 0);
    has_empty && matches!(placement, Placement::Gpu { offload_copy, .. } if offload_copy)
}

/// Whether the program would compile without our edits, and then fail or be wrong. A cache entry
/// that was made without them must not be used.
pub(crate) fn is_mended(program: &Program, form: &Form<'_>, placement: Placement) -> Result<bool> {
    let mut edits = Edits::default();
    let on_gpu = placement.device().is_some();
    if on_gpu {
        host_fill::plan(form, &mut edits)?;
    }
    attention::plan(form, &mut edits, on_gpu)?;
    Ok(!edits.is_empty() || copies_nothing(program, placement))
}
