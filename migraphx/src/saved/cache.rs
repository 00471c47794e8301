//! A folder of compiled programs.

use std::path::{Path, PathBuf};

use super::key;
use super::load::Saved;
use super::save::draft_in;
use crate::compile::CompileOptions;
use crate::error::{Error, ErrorKind, Result, ensure};
use crate::ffi::target::{Placement, Target};
use crate::parse::OnnxOptions;
use crate::program::Program;
use crate::run::CompiledProgram;

/// A folder of compiled programs, which saves the minutes that compiling for `gpu` can take.
///
/// An entry is found by the program with all its weights, the options, the GPU and the versions of
/// the libraries, so nothing has to be invalidated by hand. Threads and processes may share a
/// folder. Nothing is ever removed from it, and any file in it can be deleted at any time.
///
/// ```no_run
/// use migraphx::{Cache, CompileOptions, Program, Target};
///
/// let model = Program::parse_onnx("model.onnx")?;
/// let (model, outcome) = Cache::new("compiled").compile(model, Target::Gpu, &CompileOptions::new())?;
/// println!("{outcome:?}");
/// # Ok::<(), migraphx::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cache {
    folder: PathBuf,
}

/// What a [`Cache`] did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum CacheOutcome {
    /// The program was loaded from its entry.
    Loaded,
    /// There was no entry, so the program was compiled and stored.
    Stored,
    /// The entry could not be used, for this reason, so the program was compiled and stored again.
    Replaced(Error),
    /// The program was compiled, but could not be stored, for this reason.
    NotStored(Error),
}

impl Cache {
    /// A cache in `folder`, which is created when it is first written to. Entries hold machine code,
    /// so only those whom you trust should be able to write there.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
        }
    }

    /// The folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Loads the compiled form of `program`, or else compiles and stores it.
    ///
    /// This runs the machine code in the folder's entry, so trust the folder as you would a library.
    ///
    /// # Errors
    ///
    /// Those of [`Program::compile_with`]. A folder that cannot be written to is [`Io`](ErrorKind::Io),
    /// only if there is something to store, and before the compiling starts. A damaged entry is no
    /// error: see [`CacheOutcome`].
    pub fn compile(
        &self,
        mut program: Program,
        target: Target,
        options: &CompileOptions,
    ) -> Result<(CompiledProgram, CacheOutcome)> {
        let placement = options.placement(target)?;
        let key = key::of_program(&program, placement, options)?;
        // These are no part of the key, so the entry does without them.
        let names = std::mem::take(&mut program.metadata.output_names);
        let warnings = std::mem::take(&mut program.metadata.warnings);
        let (mut compiled, outcome) = self.find_or(&key, placement, |entry| {
            let compiled = program.compile_with(target, options)?;
            Ok((compiled.save_entry(entry, Some(key.clone())), compiled))
        })?;
        compiled.program.metadata.output_names = names;
        compiled.program.metadata.warnings = warnings;
        Ok((compiled, outcome))
    }

    /// As [`compile`](Self::compile), for the ONNX model in a file, which is parsed only if it has
    /// no entry. The entry is found by the contents of the model and of its external data. The
    /// warnings that parsing would log are logged from the entry.
    ///
    /// This runs the machine code in the folder's entry, so trust the folder as you would a library.
    ///
    /// # Errors
    ///
    /// Those of [`Program::parse_onnx_with`] and of `compile`, and [`Io`](ErrorKind::Io) if a file
    /// changes while it is read.
    pub fn compile_onnx(
        &self,
        model: impl AsRef<Path>,
        onnx: &OnnxOptions,
        target: Target,
        options: &CompileOptions,
    ) -> Result<(CompiledProgram, CacheOutcome)> {
        let (model, placement) = (model.as_ref(), options.placement(target)?);
        let key = key::of_onnx(model, onnx, placement, options)?;
        self.find_or(&key, placement, |entry| {
            let program = Program::parse_onnx_with(model, onnx)?;
            let is_current = key::of_onnx(model, onnx, placement, options)? == key;
            ensure!(
                is_current,
                Io,
                "{} changed while it was read",
                model.display()
            );
            let compiled = program.compile_with(target, options)?;
            Ok((compiled.save_entry(entry, Some(key.clone())), compiled))
        })
    }

    /// Loads the entry for `key`. Failing that, `make` gives the program, and says whether it could
    /// store it at the path.
    pub(super) fn find_or(
        &self,
        key: &str,
        placement: Placement,
        make: impl FnOnce(&Path) -> Result<(Result<()>, CompiledProgram)>,
    ) -> Result<(CompiledProgram, CacheOutcome)> {
        let (entry, mut outcome) = (self.entry(key), CacheOutcome::Stored);
        if entry.exists() {
            match load(&entry, key, placement) {
                Ok(loaded) => return Ok((loaded, CacheOutcome::Loaded)),
                // The entry is good, and compiling would end the capture.
                Err(reason) if reason.kind() == ErrorKind::Capture => return Err(reason),
                Err(reason) => outcome = CacheOutcome::Replaced(reason),
            }
        }
        std::fs::create_dir_all(&self.folder)
            .and_then(|()| draft_in(&self.folder))
            .map_err(|error| Error::io("write to the cache folder", &self.folder, error))?;
        let (stored, compiled) = make(&entry)?;
        Ok((
            compiled,
            stored.map_or_else(CacheOutcome::NotStored, |()| outcome),
        ))
    }

    pub(super) fn entry(&self, key: &str) -> PathBuf {
        self.folder.join(format!("{key}.mxr"))
    }
}

pub(super) fn load(path: &Path, key: &str, placement: Placement) -> Result<CompiledProgram> {
    let saved = Saved::open(path)?;
    let is_due = saved.notes().and_then(|notes| notes.key.as_deref()) == Some(key);
    ensure!(
        is_due,
        InvalidFile,
        "{} is not this program's entry",
        path.display()
    );
    saved.load_compiled(placement.device())
}
