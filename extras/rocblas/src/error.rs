//! The crate's error type.

use rocblas_sys::rocblas_status as Status;

binding::error_kinds! {
    /// The operands' rows, columns, lengths or batches do not fit each other.
    ShapeMismatch,
}

binding::library_error!();

#[doc(hidden)]
impl binding::FromStatus<Status> for Error {
    #[inline(always)]
    fn is_success(status: &Status) -> bool {
        matches!(
            *status,
            Status::rocblas_status_success
                // The result is right, by a way that needs less workspace.
                | Status::rocblas_status_perf_degraded
                // The answers while the workspace is being sized.
                | Status::rocblas_status_size_increased
                | Status::rocblas_status_size_unchanged
        )
    }

    fn from_status(function: &'static str, status: Status) -> Self {
        let (kind, meaning) = match status {
            Status::rocblas_status_invalid_size => {
                (ErrorKind::TooLarge, "a size is beyond this device's limits")
            }
            Status::rocblas_status_invalid_value | Status::rocblas_status_invalid_pointer => {
                (ErrorKind::InvalidValue, "an argument was refused")
            }
            Status::rocblas_status_memory_error => (
                ErrorKind::OutOfMemory,
                "out of memory; drop other buffers, or raise `HandleOptions::workspace_size`",
            ),
            Status::rocblas_status_not_implemented
            | Status::rocblas_status_excluded_from_build
            | Status::rocblas_status_arch_mismatch => (
                ErrorKind::NotSupported,
                "there is no kernel for these types and strides on this device",
            ),
            Status::rocblas_status_check_numerics_fail => (
                ErrorKind::Other,
                "ROCBLAS_CHECK_NUMERICS found an abnormal value",
            ),
            _ => (ErrorKind::Other, "an error inside rocBLAS"),
        };
        Self::from_call(kind, function, status.0 as i32, meaning)
    }
}

/// Runs `body`, and puts the operation's name in front of its error.
#[inline(always)]
pub(crate) fn named<R>(name: &'static str, body: impl FnOnce() -> Result<R>) -> Result<R> {
    body().map_err(|error| error.context(name))
}
