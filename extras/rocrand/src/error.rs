//! The crate's error type.

use rocrand_sys::rocrand_status as Status;

binding::error_kinds!();
binding::library_error!();

#[doc(hidden)]
impl binding::FromStatus<Status> for Error {
    fn is_success(status: &Status) -> bool {
        *status == Status::ROCRAND_STATUS_SUCCESS
    }

    fn from_status(function: &'static str, status: Status) -> Self {
        let (kind, meaning) = match status {
            Status::ROCRAND_STATUS_ALLOCATION_FAILED => (ErrorKind::OutOfMemory, "out of memory"),
            Status::ROCRAND_STATUS_TYPE_ERROR => {
                (ErrorKind::NotSupported, "this engine cannot do that")
            }
            Status::ROCRAND_STATUS_OUT_OF_RANGE => {
                (ErrorKind::InvalidValue, "an argument is out of range")
            }
            Status::ROCRAND_STATUS_LAUNCH_FAILURE => (
                ErrorKind::Other,
                "a kernel did not start; the library may have none for this device",
            ),
            _ => (ErrorKind::Other, "an error inside the library"),
        };
        Self::from_call(kind, function, status.0 as i32, meaning)
    }
}
