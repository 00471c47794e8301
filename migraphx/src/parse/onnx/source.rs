//! The seam between the checker and the rest of the crate.

use std::path::Path;

use super::check::{Fault, Source};
use crate::error::{Error, ErrorKind, Result};

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::new(ErrorKind::InvalidModel, fault.to_string())
    }
}

/// Gives `read` the file at `path`, and names that file in its errors.
pub(super) fn read_file<T>(path: &Path, read: impl FnOnce(Source) -> Result<T>) -> Result<T> {
    let source = Source::open(path).map_err(|error| Error::io("read", path, error))?;
    read(source).map_err(|error| error.context(path.display()))
}
