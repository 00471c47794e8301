//! The checkout and the programs run in it.

use std::{
    env, fs,
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .expect("xtask lies in tools/")
}

/// Runs `command` and returns what it prints.
pub(crate) fn output_of(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot run {program}"))?;
    ensure!(
        output.status.success(),
        "{program} failed ({})",
        output.status
    );
    Ok(String::from_utf8(output.stdout)?)
}

/// Writes a generated file or, with `check`, fails unless it already has this text.
pub(crate) fn write_or_check(path: &Path, text: &str, check: bool) -> Result<()> {
    if !check {
        return fs::write(path, text).with_context(|| format!("cannot write {}", path.display()));
    }
    let committed =
        fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    let same_lines = committed
        .lines()
        .zip(text.lines())
        .take_while(|(old, new)| old == new)
        .count();
    ensure!(
        committed.lines().eq(text.lines()),
        "{} is not current from line {}; run `cargo xtask {}`",
        path.display(),
        same_lines + 1,
        env::args().nth(1).unwrap_or_default(),
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stale_file_is_rejected() {
        let file = tempfile::NamedTempFile::new().unwrap();
        write_or_check(file.path(), "a\nb\n", false).unwrap();
        write_or_check(file.path(), "a\nb\n", true).unwrap();
        for changed in ["a\nc\n", "a\n", "a\nb\nc\n"] {
            let error = write_or_check(file.path(), changed, true).unwrap_err();
            assert!(error.to_string().contains("is not current"), "{error}");
        }
    }
}
