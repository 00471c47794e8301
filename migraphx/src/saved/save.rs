//! Writing files, each completely or not at all.

use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use super::envelope::{self, Notes};
use crate::error::{Error, Result, ensure};
use crate::ffi::mxr;
use crate::ffi::{c_path, call};
use crate::program::Program;
use crate::run::CompiledProgram;
use crate::value::Argument;
use crate::workarounds::empty_literals;
use crate::workarounds::form::Edits;

impl Program {
    /// Saves the program as an .mxr file, which AMD's tools read too, with a checksum and the checks
    /// of its inputs appended. The file is replaced in one step.
    #[doc(alias = "migraphx_save", alias = "migraphx_file_options_create")]
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        save_sealed(self, path.as_ref(), None, None)
    }

    /// Saves the program as MIGraphX's JSON, for reading. It loads again, but has no checksum and
    /// loses the checks of indices and divisors in its inputs.
    #[doc(alias = "migraphx_file_options_set_file_format")]
    pub fn save_json(&self, path: impl AsRef<Path>) -> Result<()> {
        // Only in its other form can we put a loop's parameters in order.
        let reordered = self.inspect(&self.saved()?, |form, order| {
            let mut edits = Edits::default();
            empty_literals::plan(form, &mut edits)?;
            (!order.is_empty())
                .then(|| mxr::from_bytes(&form.encode(edits)?))
                .transpose()
        })?;
        let program = reordered.as_ref().unwrap_or(&self.handle);
        // MIGraphX does not notice if its last write fails, so one of ours follows.
        replace(path.as_ref(), |file| {
            mxr::save(program, file, mxr::JSON).map(|()| b"\n".to_vec())
        })
    }
}

impl CompiledProgram {
    /// Saves the program with its kernels, as [`Program::save`] does. It loads on the same version
    /// of MIGraphX and the same GPU architecture.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_entry(path.as_ref(), None)
    }

    /// As [`Program::save_json`].
    pub fn save_json(&self, path: impl AsRef<Path>) -> Result<()> {
        self.program.save_json(path)
    }

    pub(super) fn save_entry(&self, path: &Path, key: Option<String>) -> Result<()> {
        let arch = self.device().map(|device| device.arch()).transpose()?;
        save_sealed(&self.program, path, arch, key)
    }
}

impl Argument<'_> {
    /// Saves the tensor in MIGraphX's format. Needs ROCm 7.1.
    #[doc(alias = "migraphx_argument_save")]
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let handle = self.to_handle(self.shape())?;
        replace(path.as_ref(), |file| {
            let name = c_path(file)?;
            // SAFETY: the argument is live and in host memory, and the name ends in NUL.
            unsafe { call!(migraphx_argument_save(handle.as_raw(), name.as_ptr())) }?;
            mxr::whole(mxr::read(file)?, file).map(|_| Vec::new())
        })
    }
}

fn save_sealed(
    program: &Program,
    path: &Path,
    arch: Option<String>,
    key: Option<String>,
) -> Result<()> {
    let notes = Notes {
        rules: program.metadata.rules.clone(),
        output_names: program.metadata.output_names.clone(),
        warnings: program.metadata.warnings.clone(),
        arch,
        key,
    };
    replace(path, |file| {
        let saved = program.in_order(program.saved_through(file)?)?;
        mxr::write(file, &saved)?;
        Ok(envelope::seal(&saved, &notes))
    })
}

/// A temporary file that can be renamed within `folder`, with the permissions of any new file.
pub(super) fn draft_in(folder: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new()
        .prefix(".migraphx-")
        .make_in(folder, |path| std::fs::File::create_new(path))
}

/// Has `write` fill a new file, appends the bytes that it returns, and renames that file to `path`.
fn replace(path: &Path, write: impl FnOnce(&Path) -> Result<Vec<u8>>) -> Result<()> {
    let failed = |error| Error::io("write", path, error);
    // Renaming would replace a link itself, and a device as readily as a file.
    let real = path
        .canonicalize()
        .or_else(|_| std::path::absolute(path))
        .map_err(failed)?;
    ensure!(
        real.is_file() || !real.exists(),
        Io,
        "cannot write {}: it is not a regular file",
        path.display()
    );
    let mut draft = draft_in(real.parent().unwrap_or(&real)).map_err(failed)?;
    let tail = write(draft.path())?;
    draft.seek(SeekFrom::End(0)).map_err(failed)?;
    draft.write_all(&tail).map_err(failed)?;
    draft.as_file().sync_all().map_err(failed)?;
    draft
        .persist(&real)
        .map(drop)
        .map_err(|error| failed(error.error))
}
