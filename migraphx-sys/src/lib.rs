//! Raw bindings to MIGraphX, for ROCm 6.2 through 7.x.
//!
//! Each C function is a Rust function of the same name that returns the C result inside a
//! `Result`. The outer error says that the library, or this function of it, is not installed.
//!
//! ```no_run
//! let mut program = std::ptr::null_mut();
//! // SAFETY: `program` is a valid place for the result.
//! let status = unsafe { migraphx_sys::migraphx_program_create(&mut program) }?;
//! assert_eq!(status, migraphx_sys::migraphx_status::migraphx_status_success);
//! # Ok::<(), migraphx_sys::LoadError>(())
//! ```
//!
//! The library is loaded at the first call; the feature `link` links it at build time instead.
//!
//! The declarations are those of ROCm 7.1. That release inserted `fp4x2` into
//! [`migraphx_shape_datatype_t`] at 1, so in older libraries every type after it is one lower.
//! [`migraphx_operation_create`] is a `printf`: it takes no further arguments here, so double
//! every `%` in the attributes.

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

pub use functions::*;
pub use rocm_loader::{Error as LoadError, ErrorKind as LoadErrorKind, Library, Version};
pub use table::library;
pub use types::*;
