//! Compiled code on disk. docs/contributing/kernel-cache.md has the format.

mod entry;
mod includes;
mod key;

use std::path::Path;
use std::{fs, io};

use super::job::{Job, Output};
use crate::error::{Error, ErrorKind, Result};
use crate::temp_folder::unique_name;

/// What the [cache](crate::CompileOptions::cache) did for one compilation.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CacheOutcome {
    /// The code was loaded from its entry.
    Loaded,
    /// There was no entry, so the code was compiled and stored.
    Stored,
    /// The entry could not be used, for this reason, so the code was compiled and stored again.
    Replaced(Error),
    /// The code was compiled, but could not be stored, for this reason.
    NotStored(Error),
}

/// The job's entry in `folder`, or else what `compile` gives, which becomes the entry.
pub(super) fn load_or(
    folder: &Path,
    job: &Job,
    compile: impl FnOnce() -> Result<Output>,
) -> Result<(Output, CacheOutcome)> {
    let key = match key::of(job) {
        Ok(key) => key,
        Err(reason) => return Ok((compile()?, CacheOutcome::NotStored(reason))),
    };
    let path = folder.join(format!("{key:032x}.kernel"));
    let loaded = match fs::read(&path) {
        Ok(bytes) => entry::decode(&bytes, key).map_err(Some),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(None),
        Err(error) => Err(Some(Error::new(ErrorKind::Io, error.to_string()))),
    };
    let outcome = match loaded {
        Ok(output) => return Ok((output, CacheOutcome::Loaded)),
        Err(None) => CacheOutcome::Stored,
        Err(Some(reason)) => CacheOutcome::Replaced(reason.context(path.display())),
    };
    let output = compile()?;
    let stored = match key::of(job) {
        Ok(still) if still == key => store(folder, &path, &entry::encode(&output, key)),
        _ => Err(Error::new(
            ErrorKind::Io,
            "a header changed during the compilation",
        )),
    };
    Ok((
        output,
        stored.map_or_else(CacheOutcome::NotStored, |()| outcome),
    ))
}

/// Others see the old entry or the new one. One that a power cut leaves short fails its checksum.
fn store(folder: &Path, path: &Path, bytes: &[u8]) -> Result<()> {
    let draft = folder.join(unique_name());
    fs::create_dir_all(folder)
        .and_then(|()| fs::write(&draft, bytes))
        .and_then(|()| fs::rename(&draft, path))
        .map_err(|error| {
            let _ = fs::remove_file(&draft);
            let message = format!(
                "cannot write to the cache folder {}: {error}",
                folder.display()
            );
            Error::new(ErrorKind::Io, message)
        })
}
