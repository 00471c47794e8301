//! The part of [`rocm-binding`](https://docs.rs/rocm-binding) that needs no stream, so that
//! `rocm-hip` can share it.
//!
//! The macros expect two things of the crate that uses them: its `-sys` crate as `crate::sys`, and
//! its `Error` and `ErrorKind` in `crate::error`.

#![allow(clippy::crate_in_macro_def)]

mod call;
mod error;
mod owned;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use call::{FromStatus, check, clear_last_error};
pub use error::Body;
pub use hip_sys::{LoadError, LoadErrorKind};
pub use owned::{Owned, Shared};

/// Locks, ignoring poison: no update under our locks can be left half done, and `Drop` must not panic.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
