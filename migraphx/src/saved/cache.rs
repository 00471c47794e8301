//! A folder of compiled programs.

use std::path::{Path, PathBuf};

use twox_hash::XxHash3_128;

use super::load::Saved;
use super::save::draft_in;
use crate::compile::CompileOptions;
use crate::error::{Error, ErrorKind, Result};
use crate::ffi::mxr;
use crate::ffi::target::{Placement, Target};
use crate::program::Program;
use crate::run::CompiledProgram;

/// Raised when this crate changes what it has MIGraphX compile, so that old entries go unused.
const RECIPE: u32 = 1;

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
    /// A folder that cannot be written to is an error only if there is something to store, and it
    /// is reported before the compiling starts.
    pub fn compile(
        &self,
        program: Program,
        target: Target,
        options: &CompileOptions,
    ) -> Result<(CompiledProgram, CacheOutcome)> {
        let placement = options.placement(target)?;
        let key = key(&program, placement, options)?;
        let path = self.folder.join(format!("{key}.mxr"));
        let mut outcome = CacheOutcome::Stored;
        if path.exists() {
            match load(&path, &key, placement) {
                Ok(loaded) => return Ok((loaded, CacheOutcome::Loaded)),
                Err(reason) => outcome = CacheOutcome::Replaced(reason),
            }
        }
        std::fs::create_dir_all(&self.folder)
            .and_then(|()| draft_in(&self.folder))
            .map_err(|error| Error::io("write to the cache folder", &self.folder, error))?;
        let compiled = program.compile_with(target, options)?;
        if let Err(reason) = compiled.save_entry(&path, Some(key)) {
            outcome = CacheOutcome::NotStored(reason);
        }
        Ok((compiled, outcome))
    }
}

fn load(path: &Path, key: &str, placement: Placement) -> Result<CompiledProgram> {
    let saved = Saved::open(path)?;
    if saved.notes().and_then(|notes| notes.key.as_deref()) != Some(key) {
        return Err(Error::new(
            ErrorKind::InvalidFile,
            format!("{} is not this program's entry", path.display()),
        ));
    }
    saved.load_compiled(placement.device())
}

fn key(program: &Program, placement: Placement, options: &CompileOptions) -> Result<String> {
    let mut hash = XxHash3_128::new();
    let mut add = |part: &[u8]| {
        hash.write(&(part.len() as u64).to_le_bytes());
        hash.write(part);
    };
    add(&RECIPE.to_le_bytes());
    // This holds the version of MIGraphX too.
    add(&program.in_order(program.saved()?)?);
    add(&mxr::encode(&program.metadata.rules.encode()));
    add(placement.target().name().as_bytes());
    if let Some(device) = placement.device() {
        add(&[
            options.offload_copy,
            options.fast_math,
            options.exhaustive_tune,
        ]
        .map(u8::from));
        // Kernels are sized for the number of compute units.
        let units = device.attribute(hip::Attribute::MultiprocessorCount)?;
        let runtime = hip::version()?;
        add(format!("{} {units} {runtime}", device.arch()?).as_bytes());
    }
    // These switch passes and kernel libraries on and off.
    let is_setting =
        |name: &[u8]| name.starts_with(b"MIGRAPHX_") && !name.starts_with(b"MIGRAPHX_TRACE");
    let mut settings: Vec<_> = std::env::vars_os()
        .filter(|(name, _)| is_setting(name.as_encoded_bytes()))
        .collect();
    settings.sort();
    for (name, value) in settings {
        add(name.as_encoded_bytes());
        add(value.as_encoded_bytes());
    }
    Ok(format!("{:032x}", hash.finish_128()))
}
