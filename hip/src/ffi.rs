//! The one route to C: statuses become errors, and text crosses in both directions.

use std::ffi::{CStr, CString, c_char};

use hip_sys::{LoadError, hipError_t};

use crate::error::{Error, ErrorKind, Result};

pub(crate) use binding_base::{call, clear_last_error, lock};

#[inline(always)]
pub(crate) fn check(function: &'static str, status: Result<hipError_t, LoadError>) -> Result<()> {
    binding_base::check(function, status)
}

impl binding_base::FromStatus<hipError_t> for Error {
    #[inline(always)]
    fn is_success(status: &hipError_t) -> bool {
        *status == hipError_t::hipSuccess
    }

    fn from_status(function: &'static str, status: hipError_t) -> Self {
        // SAFETY: these take no pointers, and the strings that they return are static.
        let (name, meaning) = unsafe {
            (
                static_text(hip_sys::hipGetErrorName(status)),
                static_text(hip_sys::hipGetErrorString(status)),
            )
        };
        Self::from_status(function, status, &format!("{name} ({meaning})"))
    }
}

/// Turns the outcome of a query into whether the work is done.
pub(crate) fn is_ready(query: Result<()>) -> Result<bool> {
    match query {
        Err(error) if error.kind() == ErrorKind::NotReady => Ok(false),
        other => other.map(|()| true),
    }
}

/// # Safety
/// The pointer is null or a C string that stays valid during the call.
pub(crate) unsafe fn static_text(text: Result<*const c_char, LoadError>) -> String {
    match text {
        // SAFETY: the caller vouches for the string.
        Ok(text) if !text.is_null() => unsafe { CStr::from_ptr(text) }
            .to_string_lossy()
            .into_owned(),
        _ => "unknown".to_owned(),
    }
}

/// The text of a C buffer, up to its first NUL.
pub(crate) fn buffer_text(buffer: &[c_char]) -> String {
    let bytes: &[u8] = bytemuck::cast_slice(buffer);
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

pub(crate) fn c_string(what: &str, text: &str) -> Result<CString> {
    CString::new(text).map_err(|error| {
        Error::new(
            ErrorKind::InvalidValue,
            format!("{what} has a NUL at byte {}", error.nul_position()),
        )
    })
}

/// A pointer that HIP handed out.
#[derive(Debug)]
pub(crate) struct Handle<T>(pub(crate) *mut T);

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

// SAFETY: HIP's handles and addresses belong to the process and not to a thread. The one
// exception, `hipStreamPerThread`, is never stored.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: HIP locks its streams, events, modules and pools itself. It does not lock graphs, whose
// wrappers use a mutex or `&mut self`.
unsafe impl<T> Sync for Handle<T> {}
