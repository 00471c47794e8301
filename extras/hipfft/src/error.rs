//! The crate's error type.

use hipfft_sys::hipfftResult as Status;

binding::error_kinds! {
    /// A slice has more elements than the plan transforms.
    LengthMismatch,
}
binding::library_error!();

#[doc(hidden)]
impl binding::FromStatus<Status> for Error {
    fn is_success(status: &Status) -> bool {
        *status == Status::HIPFFT_SUCCESS
    }

    fn from_status(function: &'static str, status: Status) -> Self {
        let (kind, meaning) = match status {
            Status::HIPFFT_ALLOC_FAILED => (ErrorKind::OutOfMemory, "out of memory"),
            Status::HIPFFT_INVALID_VALUE | Status::HIPFFT_INVALID_SIZE => {
                (ErrorKind::InvalidValue, "an argument was refused")
            }
            Status::HIPFFT_NOT_IMPLEMENTED | Status::HIPFFT_NOT_SUPPORTED => {
                (ErrorKind::NotSupported, "the library has no such transform")
            }
            Status::HIPFFT_PARSE_ERROR => (
                ErrorKind::Other,
                "no plan could be made; its kernels did not compile, or its tables do not fit the device",
            ),
            Status::HIPFFT_EXEC_FAILED => (ErrorKind::Other, "a kernel did not start"),
            _ => (ErrorKind::Other, "an error inside the library"),
        };
        Self::from_call(kind, function, status.0 as i32, meaning)
    }
}
