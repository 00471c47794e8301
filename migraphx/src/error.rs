//! The crate's error type.

use std::path::Path;

pub(crate) use binding::{bail, ensure};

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
    /// The call's [`Cancellation`](crate::Cancellation) was cancelled.
    Cancelled,
    /// A child process went on for longer than it was allowed.
    TimedOut,
    /// A child process died, and the message has its last words.
    Crashed,
}

binding::error! {
    /// An error from MIGraphX or from one of this crate's checks.
    pub struct Error;
    missing_function = Load;
}

binding::from_hip!(Load, DeviceMismatch, OutOfMemory, Capture);

impl Error {
    pub(crate) fn io(action: &str, path: &Path, source: std::io::Error) -> Self {
        Self::caused_by(ErrorKind::Io, source)
            .context(format_args!("cannot {action} {}", path.display()))
    }

    /// Gives a refusal by MIGraphX, whose status says little, the kind that the call implies.
    pub(crate) fn meaning(self, kind: ErrorKind) -> Self {
        match self.kind() {
            ErrorKind::Other => self.with_kind(kind),
            _ => self,
        }
    }
}
