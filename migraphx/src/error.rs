//! The crate's error type.

use std::fmt;
use std::path::Path;

/// The result of a call into this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error of the user's own, as a [custom operation](crate::CustomOperation) returns it.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// MIGraphX is not installed, or the installed version lacks the function.
    Load,
    /// The installation lacks the target, or the machine lacks its device.
    TargetUnavailable,
    /// A shape is impossible, or does not fit the data that came with it.
    InvalidShape,
    /// An argument was read as a type that it does not have.
    TypeMismatch,
    /// An input of a run is missing or unknown, or has the wrong shape or a value out of range.
    InvalidInput,
    /// Host memory was given where device memory is due, or the reverse.
    WrongMemory,
    /// A buffer or a stream is on another device than the program.
    DeviceMismatch,
    /// The call cannot be captured into a graph.
    Capture,
    /// The builder was asked for a program that would not be valid.
    InvalidProgram,
    /// An ONNX or TensorFlow model is damaged, or does not fit the options.
    InvalidModel,
    /// A saved program or argument is damaged, or is not what the call loads.
    InvalidFile,
    /// A saved program was made by another MIGraphX, for another GPU or by a newer release of this
    /// crate.
    StaleFile,
    /// An option or a name has a value that cannot be used.
    InvalidValue,
    /// MIGraphX, or its C API, cannot do this.
    NotSupported,
    /// Host or device memory ran out.
    OutOfMemory,
    /// A file could not be read or written.
    Io,
    /// A HIP call failed for another reason; see [`Error::hip`].
    Hip,
    /// MIGraphX refused the call, and the message gives its reason.
    Other,
}

/// An error from MIGraphX or from one of this crate's checks.
#[derive(Clone)]
pub struct Error(Box<Inner>);

#[derive(Clone)]
struct Inner {
    kind: ErrorKind,
    message: String,
    call: Option<(&'static str, i32)>,
    hip: Option<hip::Error>,
}

impl Error {
    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The C function that failed, or `None` if this crate refused the call first.
    pub fn function(&self) -> Option<&'static str> {
        self.0.call.map(|(function, _)| function)
    }

    /// The `migraphx_status` that [`function`](Self::function) returned.
    pub fn code(&self) -> Option<i32> {
        self.0.call.map(|(_, code)| code)
    }

    /// The error from the `hip` crate that caused this one, if any.
    pub fn hip(&self) -> Option<&hip::Error> {
        self.0.hip.as_ref()
    }

    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Inner {
            kind,
            message: message.into(),
            call: None,
            hip: None,
        }))
    }

    pub(crate) fn failed(function: &'static str, code: i32, reason: Option<&str>) -> Self {
        let reason = reason.unwrap_or("MIGraphX writes its reason, if any, to standard error");
        let message = format!("{function} failed with code {code}: {reason}");
        let mut error = Self::new(ErrorKind::Other, message);
        error.0.call = Some((function, code));
        error
    }

    pub(crate) fn io(action: &str, path: &Path, source: std::io::Error) -> Self {
        Self::new(ErrorKind::Io, source.to_string())
            .context(format_args!("cannot {action} {}", path.display()))
    }

    /// Puts `context` in front of the message.
    pub(crate) fn context(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// Gives a refusal by MIGraphX, whose status says little, the kind that the call implies.
    pub(crate) fn meaning(mut self, kind: ErrorKind) -> Self {
        if self.0.kind == ErrorKind::Other {
            self.0.kind = kind;
        }
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

// `main` and `unwrap` print this form, so it is the message too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.0.kind, self.0.message)
    }
}

impl std::error::Error for Error {}

impl From<migraphx_sys::LoadError> for Error {
    #[cold]
    fn from(error: migraphx_sys::LoadError) -> Self {
        Self::new(ErrorKind::Load, error.to_string())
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
            _ => ErrorKind::Hip,
        };
        let mut converted = Self::new(kind, error.to_string());
        converted.0.hip = Some(error);
        converted
    }
}

/// Returns an error of the kind named, with a formatted message.
macro_rules! bail {
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::error::Error::new($crate::error::ErrorKind::$kind, format!($($message)+)))
    };
}

/// Returns such an error unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        if !$condition {
            $crate::error::bail!($kind, $($message)+);
        }
    };
}

pub(crate) use {bail, ensure};
