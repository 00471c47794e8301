//! The names of a cache's entries. docs/guide/migraphx-files.md lists what goes into them.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use twox_hash::XxHash3_128;

use crate::compile::{CompileOptions, is_mended};
use crate::error::{Error, Result};
use crate::ffi::mxr;
use crate::ffi::target::Placement;
use crate::parse::{OnnxOptions, external_files};
use crate::program::Program;

/// Raised when this crate changes what it has MIGraphX compile, so that old entries go unused.
const RECIPE: u32 = 1;

struct Key(XxHash3_128);

pub(super) fn of_program(
    program: &Program,
    placement: Placement,
    options: &CompileOptions,
) -> Result<String> {
    let (mut key, saved) = (Key::new(), program.saved()?);
    if program.inspect(&saved, |form, _| is_mended(program, form, placement))? {
        key.add(b"mended");
    }
    // This holds the version of MIGraphX too.
    key.add(&program.in_order(saved)?);
    key.add(&mxr::encode(&program.metadata.rules.encode()));
    key.finish(placement, options)
}

pub(super) fn of_onnx(
    model: &Path,
    onnx: &OnnxOptions,
    placement: Placement,
    options: &CompileOptions,
) -> Result<String> {
    let mut key = Key::new();
    // Each release of this crate may check and rewrite a model in its own way.
    let versions = [env!("CARGO_PKG_VERSION"), mxr::full_version()?];
    key.add(format!("{versions:?} {onnx:?}").as_bytes());
    for file in external_files(model, onnx)?
        .iter()
        .map(AsRef::as_ref)
        .chain([model])
    {
        key.add_file(file)
            .map_err(|error| Error::io("read", file, error))?;
    }
    key.finish(placement, options)
}

impl Key {
    fn new() -> Self {
        let mut key = Self(XxHash3_128::new());
        key.add(&RECIPE.to_le_bytes());
        key
    }

    fn add(&mut self, part: &[u8]) {
        self.0.write(&(part.len() as u64).to_le_bytes());
        self.0.write(part);
    }

    /// Adds the contents. A size and a time can stay the same when those change.
    fn add_file(&mut self, path: &Path) -> std::io::Result<()> {
        let (mut file, mut piece) = (File::open(path)?, Vec::with_capacity(1 << 18));
        while (&mut file).take(1 << 18).read_to_end(&mut piece)? > 0 {
            self.add(&XxHash3_128::oneshot(&piece).to_le_bytes());
            piece.clear();
        }
        self.add(&[]);
        Ok(())
    }

    fn finish(mut self, placement: Placement, options: &CompileOptions) -> Result<String> {
        self.add(placement.target().name().as_bytes());
        if let Some(device) = placement.device() {
            self.add(&options.switches().map(u8::from));
            // Kernels are sized for the number of compute units.
            let units = device.attribute(hip::Attribute::MultiprocessorCount)?;
            let runtime = hip::version()?;
            self.add(format!("{} {units} {runtime}", device.arch()?).as_bytes());
        }
        // These switch passes and kernel libraries on and off.
        let is_setting =
            |name: &[u8]| name.starts_with(b"MIGRAPHX_") && !name.starts_with(b"MIGRAPHX_TRACE");
        let settings = std::env::vars_os().filter(|(name, _)| is_setting(name.as_encoded_bytes()));
        for (name, value) in BTreeSet::from_iter(settings) {
            self.add(name.as_encoded_bytes());
            self.add(value.as_encoded_bytes());
        }
        Ok(format!("{:032x}", self.0.finish_128()))
    }
}
