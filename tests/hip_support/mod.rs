//! What the ports of AMD's HIP tests share.

pub(crate) mod host_functions;

use hip_sys::{LoadError, LoadErrorKind, hipError_t};
use rocm::hip::Device;
use testkit::skip;

pub(crate) type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub(crate) const INVALID_VALUE: hipError_t = hipError_t::hipErrorInvalidValue;

pub(crate) fn need_amd(reason: &str) {
    Device::new(0).expect("these tests need a GPU");
    if hip_sys::library().is_err() {
        skip(format!("needs an AMD device: {reason}"));
    }
}

/// What a raw call returned. The case is skipped if this HIP lacks the function.
#[track_caller]
pub(crate) fn returned<T>(call: Result<T, LoadError>) -> T {
    match call {
        Ok(value) => value,
        Err(error) if error.kind() == LoadErrorKind::MissingFunction => skip(error.to_string()),
        Err(error) => panic!("{error}"),
    }
}

#[track_caller]
pub(crate) fn expect(status: hipError_t, call: Result<hipError_t, LoadError>) {
    assert_eq!(returned(call), status);
}
