//! The one route to MIOpen's C functions, and ownership of the objects that they make.

use std::ffi::{c_int, c_void};
use std::fmt;
use std::ptr::null_mut;

use miopen_sys::{LoadError, miopenStatus_t};

use crate::error::{Error, ErrorKind, Result};

type Status = Result<miopenStatus_t, LoadError>;

/// Calls a MIOpen function, and turns its status into a `Result`.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::ffi::check(stringify!($function), miopen_sys::$function($($argument),*))
    };
}
pub(crate) use call;

/// Makes an [`Owned`] from a function whose first parameter receives the new object.
macro_rules! create {
    ($create:ident($($argument:expr),*), $destroy:ident) => {
        $crate::ffi::Owned::create(|raw| $crate::ffi::call!($create(raw, $($argument),*)), miopen_sys::$destroy)
    };
}
pub(crate) use create;

pub(crate) fn check(function: &'static str, status: Status) -> Result<()> {
    match status? {
        // The second is what MIOPEN_DEBUG_COMPILE_ONLY asks for, and is no failure.
        miopenStatus_t::miopenStatusSuccess | miopenStatus_t::miopenStatusGpuOperationsSkipped => {
            Ok(())
        }
        status => {
            // MIOpen leaves a failed HIP call as the thread's last error, where a later launch
            // would take it for its own.
            // SAFETY: the function has no preconditions.
            let _ = unsafe { hip::sys::hipGetLastError() };
            Err(Error::from_status(function, status))
        }
    }
}

/// A C object that is destroyed with this value.
pub(crate) struct Owned<T> {
    raw: *mut T,
    destroy: unsafe fn(*mut T) -> Status,
}

// SAFETY: MIOpen's objects are plain heap data with no tie to the thread that made them. They are
// not `Sync`: even a const tensor descriptor fills caches without a lock.
unsafe impl<T> Send for Owned<T> {}

impl<T> Owned<T> {
    /// # Safety
    /// When `create` succeeds it has stored a new object that `destroy` releases.
    pub(crate) unsafe fn create(
        create: impl FnOnce(&mut *mut T) -> Result<()>,
        destroy: unsafe fn(*mut T) -> Status,
    ) -> Result<Self> {
        let mut raw = null_mut();
        create(&mut raw)?;
        Ok(Self { raw, destroy })
    }

    /// # Safety
    /// `raw` is a live object that `destroy` releases, and nothing else does.
    pub(crate) unsafe fn adopt(raw: *mut T, destroy: unsafe fn(*mut T) -> Status) -> Self {
        Self { raw, destroy }
    }

    pub(crate) fn raw(&self) -> *mut T {
        self.raw
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: the object is ours, and this is its last use.
        let _ = unsafe { (self.destroy)(self.raw) };
    }
}

impl<T> fmt::Debug for Owned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.raw.fmt(f)
    }
}

/// The `alpha` and `beta` that most functions insist on: the result replaces the output.
pub(crate) const ONE: *mut c_void = scalar(&1.0f32);
pub(crate) const ZERO: *mut c_void = scalar(&0.0f32);

/// A host scalar. MIOpen only reads these, though some prototypes leave out the `const`.
pub(crate) const fn scalar<T>(value: &T) -> *mut c_void {
    std::ptr::from_ref(value).cast_mut().cast()
}

pub(crate) fn int(what: &str, value: usize) -> Result<c_int> {
    c_int::try_from(value).map_err(|_| {
        Error::new(
            ErrorKind::TooLarge,
            format!("{what} is {value}, but MIOpen holds it in a 32-bit int"),
        )
    })
}
