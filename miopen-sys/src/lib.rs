//! Raw bindings to MIOpen, for ROCm 6.2 through 7.x.
//!
//! Each C function is a Rust function of the same name that returns the C result inside a
//! `Result`. The outer error says that the library, or this function of it, is not installed.
//!
//! ```no_run
//! let mut descriptor = std::ptr::null_mut();
//! // SAFETY: `descriptor` is a valid place for the result.
//! let status = unsafe { miopen_sys::miopenCreateTensorDescriptor(&mut descriptor) }?;
//! assert_eq!(status, miopen_sys::miopenStatus_t::miopenStatusSuccess);
//! # Ok::<(), miopen_sys::LoadError>(())
//! ```
//!
//! The library is loaded at the first call; the feature `link` links it at build time instead.
//!
//! The declarations are those of ROCm 7.2, with the beta API, which AMD may change at any release.

#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]

hip_sys::sys_crate!(Miopen);
