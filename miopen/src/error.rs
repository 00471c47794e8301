//! The crate's error type.

use miopen_sys::miopenStatus_t;

use crate::environment::{blame_kernel_cache, blame_temporary_folder};
use crate::report::NumericsReport;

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

binding::library_error!(NumericsReport);

impl Error {
    /// What the numerics check found, if this error came from one.
    pub fn numerics_report(&self) -> Option<&NumericsReport> {
        self.0.detail.as_ref()
    }

    #[cold]
    pub(crate) fn abnormal(report: NumericsReport) -> Self {
        let mut error = Self::new(ErrorKind::Numerics, report.to_string());
        error.0.detail = Some(report);
        error
    }
}

#[doc(hidden)]
impl binding::FromStatus<miopenStatus_t> for Error {
    fn is_success(status: &miopenStatus_t) -> bool {
        // The second is what MIOPEN_DEBUG_COMPILE_ONLY asks for.
        matches!(
            *status,
            miopenStatus_t::miopenStatusSuccess | miopenStatus_t::miopenStatusGpuOperationsSkipped
        )
    }

    fn from_status(function: &'static str, status: miopenStatus_t) -> Self {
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
        let cause = match status {
            S::miopenStatusUnknownError => blame_temporary_folder(),
            S::miopenStatusInternalError => blame_kernel_cache(),
            _ => None,
        };
        let meaning = cause.as_deref().unwrap_or(meaning);
        let message = format!(
            "{function} failed with status {}, {meaning}; MIOpen writes its details to standard error",
            status.0
        );
        Self::new(kind, message).with_call(function, status.0 as i32)
    }
}
