use std::{fmt, sync::Arc};

/// Why a library or one of its functions cannot be used. The text says what to do about it.
#[derive(Clone)]
pub struct Error(Arc<(ErrorKind, String)>);

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// No ROCm installation was found, or the one in use lacks this library.
    NotFound,
    /// An environment variable, or a chosen folder, has a value that leads to nothing usable.
    BadSetting,
    /// HIP is outside the supported range, 6.2 through 7.x, or a library is of none of those releases.
    UnsupportedVersion,
    /// The library exists, but the system could not load it.
    LoadFailed,
    /// Libraries of two installations would meet in this process.
    Conflict,
    /// The installed version, or the platform, does not have this function.
    MissingFunction,
    /// HIP runs on its NVIDIA platform, where AMD's libraries cannot be used.
    OtherPlatform,
}

impl Error {
    /// An error of another provider of the functions, such as HIP's NVIDIA platform.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Arc::new((kind, message.into())))
    }

    /// What went wrong, for matching.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

// `main` prints a returned error with Debug, so the text keeps its line breaks here too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl std::error::Error for Error {}
