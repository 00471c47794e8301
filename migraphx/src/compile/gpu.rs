//! Prepares a program for the `gpu` target.

use crate::error::Result;
use crate::program::{Program, custom};
use crate::workarounds::{host_fill, scratch_name, sub_modules, written_inputs};

pub(super) fn prepare(program: Program) -> Result<Program> {
    program.rewrite(|form, edits, metadata| {
        scratch_name::check(form)?;
        metadata.written_inputs = written_inputs::find(form)?;
        host_fill::plan(form, edits)?;
        sub_modules::plan(form, edits, |name| custom::find(name).is_some())
    })
}
