//! The bytes of a model, in a file or in memory.

use std::path::Path;

use model_check::Source;

use crate::error::{Error, Result};

#[derive(Clone, Copy)]
pub(super) enum Input<'a> {
    File(&'a Path),
    Buffer(&'a [u8]),
}

impl<'a> Input<'a> {
    /// Gives `read` the bytes, and names their file in its errors.
    pub(super) fn read<T>(self, read: impl FnOnce(Source<'a>) -> Result<T>) -> Result<T> {
        let source = self.source()?;
        read(source).map_err(|error| match self {
            Self::File(path) => error.context(path.display()),
            Self::Buffer(_) => error,
        })
    }

    pub(super) fn source(self) -> Result<Source<'a>> {
        match self {
            Self::File(path) => Source::open(path).map_err(|error| Error::io("read", path, error)),
            Self::Buffer(bytes) => Ok(Source::from_bytes(bytes)),
        }
    }

    pub(super) fn folder(self) -> Option<&'a Path> {
        match self {
            Self::File(path) => path.parent(),
            Self::Buffer(_) => None,
        }
    }
}
