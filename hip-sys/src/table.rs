//! Where the function table gets its addresses.

use std::{
    ffi::{CStr, c_void},
    ptr::NonNull,
    sync::OnceLock,
};

use rocm_loader::{Component, Error, ErrorKind, Library};

/// Gives the address of the function of this name, of HIP or of a library above it.
pub type Resolver = fn(&CStr) -> Result<NonNull<c_void>, Error>;

static CHOOSE_PLATFORM: OnceLock<fn() -> Option<Resolver>> = OnceLock::new();

/// The platform that stands in for AMD's libraries, if one does. The first answer stands.
fn other_platform() -> Option<Resolver> {
    static CHOSEN: OnceLock<Option<Resolver>> = OnceLock::new();
    *CHOSEN.get_or_init(|| CHOOSE_PLATFORM.get().filter(|_| !cfg!(feature = "link"))?())
}

/// Offers another platform than AMD's libraries. It is how `rocm-hip-nvidia` fills the table.
///
/// `choose` runs once, before the first function is resolved; `None` leaves the table to AMD's
/// libraries. Only the first offer counts, and none does with the feature `link`.
///
/// # Safety
///
/// Every address that the resolver returns must be that of a function which has the signature and
/// the behaviour of the ROCm function of that name, and which stays loaded.
pub unsafe fn offer_platform(choose: fn() -> Option<Resolver>) {
    CHOOSE_PLATFORM.get_or_init(|| choose);
}

/// AMD's HIP runtime library. Other AMD libraries can take HIP's streams and memory only if this
/// succeeds.
///
/// # Errors
///
/// If it is not installed, is too old or does not load, or if another platform is in use.
pub fn library() -> Result<&'static Library, Error> {
    open(Component::Hip)
}

/// AMD's hiprtc library.
///
/// # Errors
///
/// As for [`library`].
pub fn rtc_library() -> Result<&'static Library, Error> {
    open(Component::Hiprtc)
}

#[doc(hidden)]
pub fn open(component: Component) -> Result<&'static Library, Error> {
    let Some(resolve) = other_platform() else {
        return rocm_loader::open(component);
    };
    // A platform that cannot start has the better explanation.
    resolve(c"hipGetDeviceCount")?;
    let message = "this needs AMD's GPU libraries, but HIP is running on its NVIDIA platform. \
                   Run it on an AMD GPU, with HIP_PLATFORM unset or set to amd.";
    Err(Error::new(ErrorKind::OtherPlatform, message))
}

#[doc(hidden)]
pub fn resolve_in(component: Component, name: &CStr) -> Result<NonNull<c_void>, Error> {
    match other_platform() {
        Some(resolve) => resolve(name),
        None => rocm_loader::open(component)?.function(name),
    }
}

/// The body of the `-sys` crate of a library above HIP, round its two generated files.
#[doc(hidden)]
#[macro_export]
macro_rules! sys_crate {
    ($component:ident) => {
        mod functions;
        #[allow(
            missing_docs,
            missing_debug_implementations,
            clippy::all,
            clippy::undocumented_unsafe_blocks
        )]
        mod types;

        pub use functions::*;
        pub use rocm_loader::{Error as LoadError, ErrorKind as LoadErrorKind, Library, Version};
        pub use types::*;

        /// AMD's library.
        ///
        /// # Errors
        ///
        /// If it is not installed or does not load, or if HIP runs on its NVIDIA platform.
        pub fn library() -> Result<&'static Library, LoadError> {
            $crate::open(rocm_loader::Component::$component)
        }

        #[cfg(not(feature = "link"))]
        mod table {
            use ::core::{ffi::CStr, ffi::c_void, ptr::NonNull};

            pub(crate) fn resolve(name: &CStr) -> Result<NonNull<c_void>, rocm_loader::Error> {
                $crate::resolve_in(rocm_loader::Component::$component, name)
            }
        }
    };
}

#[cfg(not(feature = "link"))]
pub(crate) fn resolve(name: &CStr) -> Result<NonNull<c_void>, Error> {
    other_platform().unwrap_or(resolve_on_amd)(name)
}

#[cfg(not(feature = "link"))]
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
