//! The conventions that the exported functions share.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use super::types::{HSA_STATUS_ERROR_INVALID_ARGUMENT, HSA_STATUS_SUCCESS, hsa_status_t};

pub(crate) type Status = hsa_status_t;
pub(crate) const OK: Status = HSA_STATUS_SUCCESS;
pub(crate) const INVALID: Status = HSA_STATUS_ERROR_INVALID_ARGUMENT;

/// A C output parameter.
pub(crate) type Out<'a, T> = &'a mut MaybeUninit<T>;

pub(crate) fn give<T>(out: Out<'_, T>, value: T) -> Status {
    out.write(value);
    OK
}

/// The `void *value` of a `get_info` function. Only C callers make one, and they promise room for
/// the type that the header gives the attribute; each answer must be of exactly that type.
#[repr(transparent)]
pub(crate) struct Answer(*mut c_void);

impl Answer {
    pub(crate) fn is<T: Copy>(self, value: T) -> Status {
        // SAFETY: the caller has room for the attribute's type, which `T` is.
        unsafe { self.0.cast::<T>().write_unaligned(value) };
        OK
    }

    pub(crate) fn bytes(self, bytes: &[u8]) -> Status {
        // SAFETY: the caller has room for the attribute, whose length is fixed or was asked for.
        unsafe { self.0.copy_from(bytes.as_ptr().cast(), bytes.len()) };
        OK
    }

    pub(crate) fn text(self, text: &str) -> Status {
        self.bytes(format!("{text}\0").as_bytes())
    }
}

/// The callback of an `iterate` function.
pub(crate) type Visitor<T> = extern "C" fn(T, *mut c_void) -> Status;

/// Visits items until the callback returns anything but success.
pub(crate) fn visit<T>(
    items: impl IntoIterator<Item = T>,
    mut callback: impl FnMut(T) -> Status,
) -> Status {
    items
        .into_iter()
        .map(&mut callback)
        .find(|status| *status != OK)
        .unwrap_or(OK)
}

/// A C array, which may be null when it is empty.
///
/// # Safety
/// Unless `count` is zero, `start` points to that many items, which outlive the result.
pub(crate) unsafe fn array<'a, T>(start: *const T, count: usize) -> &'a [T] {
    if count == 0 {
        return &[];
    }
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(start, count) }
}

/// Refuses an attribute aloud, since a newer HIP that needs it would otherwise just find no device.
pub(crate) fn unknown_attribute(subject: &str, attribute: u32) -> Status {
    eprintln!("softgpu: the {subject} attribute {attribute:#x} is not implemented");
    INVALID
}
