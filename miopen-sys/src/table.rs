//! Where the function table gets its addresses.

use rocm_loader::{Component, Error, Library};

/// The MIOpen library.
///
/// # Errors
///
/// If it is not installed or does not load, or if HIP runs on its NVIDIA platform.
pub fn library() -> Result<&'static Library, Error> {
    hip_sys::library()?;
    rocm_loader::open(Component::Miopen)
}

#[cfg(not(feature = "link"))]
pub(crate) fn resolve(name: &std::ffi::CStr) -> Result<std::ptr::NonNull<std::ffi::c_void>, Error> {
    library()?.function(name)
}
