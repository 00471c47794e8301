use std::{fmt, io, path::Path};

/// The result of a compilation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a compilation failed. The text holds the compiler's output, or says what to set.
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The machine has no HIP compiler.
    CompilerNotFound,
    /// A setting of the builder or of the environment is missing or unusable.
    BadSetting,
    /// The compiler or the archiver refused its input.
    Compilation,
    /// A file could not be read, written or run.
    Io,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { kind, message }
    }

    pub(crate) fn io(action: &str, path: &Path, cause: &io::Error) -> Self {
        let message = format!("cannot {action} {}: {cause}", path.display());
        Self::new(ErrorKind::Io, message)
    }

    /// What went wrong, for matching.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

// `main` prints a returned error with Debug, so the compiler's output keeps its lines here too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind)
    }
}

impl std::error::Error for Error {}
