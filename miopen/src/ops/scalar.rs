//! The factors that MIOpen's functions take by address.

use std::ffi::c_void;

/// The `alpha` and `beta` that most functions insist on: the result replaces the output.
pub(super) const ONE: *mut c_void = scalar(&1.0f32);
pub(super) const ZERO: *mut c_void = scalar(&0.0f32);

/// A host scalar. MIOpen only reads these, though some prototypes leave out the `const`.
pub(super) const fn scalar<T>(value: &T) -> *mut c_void {
    std::ptr::from_ref(value).cast_mut().cast()
}
