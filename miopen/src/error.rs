//! The crate's error type.

use std::fmt;

use miopen_sys::{LoadError, LoadErrorKind, miopenStatus_t};

use crate::report::NumericsReport;

/// The result of a call into this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in a form that can be matched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// MIOpen is missing or too old.
    Load,
    /// A call into HIP failed; [`Error::hip`] says how.
    Hip,
    /// A tensor's dimensions are not those that the operation needs.
    ShapeMismatch,
    /// A tensor's element type is not the one that the operation needs.
    TypeMismatch,
    /// A tensor's strides are not those that the operation needs.
    LayoutMismatch,
    /// Objects that must be on one device are on different ones.
    DeviceMismatch,
    /// A slice has fewer elements than its descriptor reaches.
    BufferTooSmall,
    /// A size is beyond what can be indexed.
    TooLarge,
    /// An argument is outside what the call accepts.
    InvalidValue,
    /// The memory cannot be allocated.
    OutOfMemory,
    /// The call blocks, so it cannot be part of a graph.
    Capture,
    /// MIOpen has no kernel for this case, or none that is right, or this version lacks the function.
    NotSupported,
    /// A numerics check found a NaN or an infinity; see [`Error::numerics_report`].
    Numerics,
    /// Any other status; see [`Error::code`].
    Other,
}

/// A failed call. Its message names the operation, the cause and the remedy.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    cause: Cause,
}

#[derive(Clone)]
enum Cause {
    Refused,
    Call(&'static str, miopenStatus_t),
    Hip(hip::Error),
    Numerics(NumericsReport),
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The MIOpen function that failed, if the error came from one.
    pub fn function(&self) -> Option<&'static str> {
        match self.0.cause {
            Cause::Call(function, _) => Some(function),
            _ => None,
        }
    }

    /// The `miopenStatus_t` that [`function`](Self::function) returned.
    pub fn code(&self) -> Option<i32> {
        match self.0.cause {
            Cause::Call(_, status) => Some(status.0 as i32),
            _ => None,
        }
    }

    /// HIP's error, if this one came from HIP.
    pub fn hip(&self) -> Option<&hip::Error> {
        match &self.0.cause {
            Cause::Hip(error) => Some(error),
            _ => None,
        }
    }

    /// What the numerics check found, if this error came from one.
    pub fn numerics_report(&self) -> Option<&NumericsReport> {
        match &self.0.cause {
            Cause::Numerics(report) => Some(report),
            _ => None,
        }
    }

    #[cold]
    pub(crate) fn abnormal(report: NumericsReport) -> Self {
        Self::caused(
            ErrorKind::Numerics,
            report.to_string(),
            Cause::Numerics(report),
        )
    }

    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self::caused(kind, message.into(), Cause::Refused)
    }

    fn caused(kind: ErrorKind, message: String, cause: Cause) -> Self {
        Self(Box::new(Details {
            kind,
            message,
            cause,
        }))
    }

    #[cold]
    pub(crate) fn from_status(function: &'static str, status: miopenStatus_t) -> Self {
        use miopenStatus_t as S;
        let (kind, meaning) = match status {
            S::miopenStatusInvalidValue | S::miopenStatusBadParm => {
                (ErrorKind::InvalidValue, "an argument was refused")
            }
            S::miopenStatusAllocFailed => (ErrorKind::OutOfMemory, "out of memory"),
            S::miopenStatusNotImplemented | S::miopenStatusUnsupportedOp => (
                ErrorKind::NotSupported,
                "MIOpen has no kernel for this case on this device",
            ),
            S::miopenStatusUnknownError => {
                (ErrorKind::Other, "often a kernel that did not compile")
            }
            _ => (ErrorKind::Other, "an error inside MIOpen"),
        };
        let message = format!(
            "{function} failed with status {}, {meaning}; MIOpen writes its details to standard error",
            status.0
        );
        Self::caused(kind, message, Cause::Call(function, status))
    }

    /// Puts what the caller was doing in front of the message.
    #[cold]
    pub(crate) fn context(mut self, doing: impl fmt::Display) -> Self {
        self.0.message = format!("{doing}: {}", self.0.message);
        self
    }
}

/// Returns an error of the given kind unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::Error::new($crate::error::ErrorKind::$kind, format!($($message)+)));
        }
    };
}
pub(crate) use ensure;

impl From<LoadError> for Error {
    #[cold]
    fn from(error: LoadError) -> Self {
        let kind = match error.kind() {
            LoadErrorKind::MissingFunction => ErrorKind::NotSupported,
            _ => ErrorKind::Load,
        };
        Self::new(kind, error.to_string())
    }
}

impl From<hip::Error> for Error {
    #[cold]
    fn from(error: hip::Error) -> Self {
        let kind = match error.kind() {
            hip::ErrorKind::Load => ErrorKind::Load,
            hip::ErrorKind::DeviceMismatch => ErrorKind::DeviceMismatch,
            hip::ErrorKind::OutOfMemory => ErrorKind::OutOfMemory,
            hip::ErrorKind::Capture => ErrorKind::Capture,
            hip::ErrorKind::NotSupported => ErrorKind::NotSupported,
            _ => ErrorKind::Hip,
        };
        Self::caused(kind, error.to_string(), Cause::Hip(error))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

// `main` and `unwrap` print this form, so it has to be as readable as the other.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.0.kind)
    }
}

impl std::error::Error for Error {}
