//! Raw bindings to the HIP runtime and hiprtc, for ROCm 6.2 through 7.x.
//!
//! Each C function is a Rust function of the same name that returns the C result inside a
//! `Result`. The outer error says that the library, or this function of it, is not installed.
//!
//! ```no_run
//! let mut count = 0;
//! // SAFETY: `count` is a valid place for the result.
//! let status = unsafe { hip_sys::hipGetDeviceCount(&mut count) }?;
//! assert_eq!(status, hip_sys::hipError_t::hipSuccess);
//! # Ok::<(), hip_sys::LoadError>(())
//! ```
//!
//! The library is loaded at the first call; the feature `link` links it at build time instead.
//!
//! # Differences between versions
//!
//! The declarations are those of HIP 7.2. Three functions took other arguments before 7.0, and
//! give an error there unless they are linked: [`hipDeviceGetTexture1DLinearMaxWidth`],
//! [`hipDrvGraphAddMemsetNode`] and [`hipDrvGraphExecMemsetNodeSetParams`]. The values of
//! `hipDeviceAttributePciChipId` and of end markers such as `hipErrorTbd` vary by version.

#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]

mod functions;
mod table;
#[allow(
    missing_docs,
    missing_debug_implementations,
    clippy::all,
    clippy::undocumented_unsafe_blocks
)]
mod types;

use std::{ffi::c_void, ptr::without_provenance_mut};

pub use functions::*;
pub use rocm_loader::{
    Error as LoadError, ErrorKind as LoadErrorKind, Library, Version, use_installation,
};
pub use table::{Resolver, library, offer_platform, rtc_library};
#[doc(hidden)]
pub use table::{open, resolve_in};
pub use types::*;

// bindgen cannot translate macros that hold a cast.

/// The null stream, named explicitly.
pub const hipStreamLegacy: hipStream_t = without_provenance_mut(1);
/// The calling thread's own stream on the current device.
pub const hipStreamPerThread: hipStream_t = without_provenance_mut(2);
/// In a launch's `extra` list: the next entry points at the packed arguments.
pub const HIP_LAUNCH_PARAM_BUFFER_POINTER: *mut c_void = without_provenance_mut(1);
/// In a launch's `extra` list: the next entry points at the size of the packed arguments.
pub const HIP_LAUNCH_PARAM_BUFFER_SIZE: *mut c_void = without_provenance_mut(2);
/// Ends a launch's `extra` list.
pub const HIP_LAUNCH_PARAM_END: *mut c_void = without_provenance_mut(3);
/// Stands for the host where a device id is due.
pub const hipCpuDeviceId: i32 = -1;
/// Stands for no device.
pub const hipInvalidDeviceId: i32 = -2;
