//! The crate's error type.

use rccl_sys::ncclResult_t as Status;

binding::error_kinds! {
    /// The slices' lengths do not fit each other or the number of ranks.
    LengthMismatch,
    /// Two ranks of this process disagree on a call.
    Disagreement,
    /// The other ranks did not take part within [the time limit](crate::CommunicatorOptions::timeout).
    Timeout,
    /// Another rank has failed, has gone or cannot be reached.
    Peer,
}

binding::library_error!();

#[doc(hidden)]
impl binding::FromStatus<Status> for Error {
    fn is_success(status: &Status) -> bool {
        matches!(*status, Status::ncclSuccess | Status::ncclInProgress)
    }

    fn from_status(function: &'static str, status: Status) -> Self {
        use ErrorKind::{InvalidValue, Other, Peer};
        let (kind, meaning) = match status {
            Status::ncclInvalidArgument => (InvalidValue, "an argument was refused"),
            Status::ncclInvalidUsage => (InvalidValue, "the ranks clash, as two on one device do"),
            Status::ncclRemoteError => (Peer, "another rank has gone, or the network failed"),
            Status::ncclSystemError => (Other, "a call to the system or the network failed"),
            Status::ncclUnhandledCudaError => (Other, "a call to HIP failed"),
            _ => (Other, "an error inside RCCL"),
        };
        let meaning = format!("{meaning}; with NCCL_DEBUG=WARN, RCCL prints the cause");
        Self::from_call(kind, function, status.0 as i32, &meaning)
    }
}
