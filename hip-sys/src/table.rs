//! Where the function table gets its addresses.

use std::{
    ffi::{CStr, c_void},
    ptr::NonNull,
    sync::OnceLock,
};

use rocm_loader::{Component, Error, ErrorKind, Library};

/// Gives the address of the HIP or hiprtc function of this name.
pub type Resolver = fn(&CStr) -> Result<NonNull<c_void>, Error>;

static PLATFORM: OnceLock<Resolver> = OnceLock::new();

/// The HIP runtime library.
///
/// # Errors
///
/// If it is not installed, is too old, or does not load.
pub fn library() -> Result<&'static Library, Error> {
    rocm_loader::open(Component::Hip)
}

/// The hiprtc library.
///
/// # Errors
///
/// If it is not installed or does not load.
pub fn rtc_library() -> Result<&'static Library, Error> {
    rocm_loader::open(Component::Hiprtc)
}

/// Fills the function table from another platform than AMD's libraries.
///
/// A process has one platform. This returns `false` and does nothing if one is already set, if a
/// function was already called, or with the feature `link`.
///
/// # Safety
///
/// Every address that `resolver` returns must be that of a function which has the signature and
/// the behaviour of the HIP function of that name, and which stays loaded.
pub unsafe fn set_platform(resolver: Resolver) -> bool {
    !cfg!(feature = "link") && PLATFORM.set(resolver).is_ok()
}

#[cfg(not(feature = "link"))]
pub(crate) fn resolve(name: &CStr) -> Result<NonNull<c_void>, Error> {
    PLATFORM.get_or_init(|| resolve_on_amd)(name)
}

#[cfg_attr(feature = "link", expect(dead_code))]
fn resolve_on_amd(name: &CStr) -> Result<NonNull<c_void>, Error> {
    const REDECLARED_IN_7: [&CStr; 3] = [
        c"hipDeviceGetTexture1DLinearMaxWidth",
        c"hipDrvGraphAddMemsetNode",
        c"hipDrvGraphExecMemsetNodeSetParams",
    ];

    if name.to_bytes().starts_with(b"hiprtc") {
        return rtc_library()?.function(name);
    }
    let hip = library()?;
    match hip.version() {
        Some(version) if version.major() < 7 && REDECLARED_IN_7.contains(&name) => {
            let name = name.to_string_lossy();
            let message =
                format!("{name} takes other arguments in HIP {version}. It needs ROCm 7.");
            Err(Error::new(ErrorKind::MissingFunction, message))
        }
        _ => hip.function(name),
    }
}
