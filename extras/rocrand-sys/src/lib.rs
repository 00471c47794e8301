//! Raw bindings to rocRAND, for ROCm 6.2 through 7.x.
//!
//! Each C function is a Rust function of the same name that returns the C result inside a
//! `Result`. The outer error says that the library, or this function of it, is not installed.
//! The library is loaded at the first call; the feature `link` links it at build time instead.
//!
//! The declarations are those of ROCm 7.2.

#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]

hip_sys::sys_crate!(Rocrand);
