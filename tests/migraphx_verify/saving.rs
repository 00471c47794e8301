//! Upstream's `verify_load_save`: a program keeps its instructions when it is saved and loaded.

use rocm::migraphx::{BoxError, CompiledProgram, Inputs, Program};

pub(crate) fn check(program: &Program) -> Result<(), BoxError> {
    let file = tempfile::NamedTempFile::new()?;
    program.save(&file)?;
    require_same(&program.to_string(), &Program::load(&file)?.to_string())
}

pub(crate) fn check_compiled(
    program: &mut CompiledProgram,
    _: &Inputs<'_>,
) -> Result<(), BoxError> {
    let file = tempfile::NamedTempFile::new()?;
    program.save(&file)?;
    require_same(
        &program.to_string(),
        &CompiledProgram::load(&file)?.to_string(),
    )
}

fn require_same(saved: &str, loaded: &str) -> Result<(), BoxError> {
    // Saving moves a loop's parameters to the front of its body.
    let is_same =
        saved == loaded || saved.contains("loop[") && unordered(saved) == unordered(loaded);
    match is_same {
        true => Ok(()),
        false => Err(format!("saved as\n{saved}\nbut loaded as\n{loaded}").into()),
    }
}

/// The lines of a listing without their order or their numbers.
fn unordered(listing: &str) -> Vec<String> {
    let unnumbered = |line: &str| {
        line.split('@')
            .map(|part| part.trim_start_matches(|c: char| c.is_ascii_digit()))
            .collect()
    };
    let mut lines: Vec<String> = listing.lines().map(unnumbered).collect();
    lines.sort();
    lines
}
