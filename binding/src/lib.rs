//! What every safe binding to a ROCm library shares, so that a wrapper reads: check the shapes, list
//! the operands, make the one C call.
//!
//! | For | Use |
//! |---|---|
//! | the crate's `Error` and `ErrorKind` | [`error_kinds!`], [`library_error!`], [`FromStatus`], [`ensure!`] |
//! | a C call | [`call!`], [`int`] |
//! | a C object | [`create!`], [`adopt!`], [`Owned`], [`Shared`] |
//! | the library's handle, on a stream | [`Bound`], [`Workspace`] |
//! | memory that a call touches | [`Operand`], [`extent`], [`require_extent`] |
//! | element types | [`data_types!`], [`elements!`] |
//!
//! The macros expect two things of the crate that uses them: its `-sys` crate as `crate::sys`, and
//! its `Error` and `ErrorKind` in `crate::error`. "Adding a library" in the manual of
//! [`rocm`](https://docs.rs/rocm) has the steps.

mod bound;
mod element;
mod error;
mod operand;
mod workspace;

pub use binding_base::*;
pub use bound::{Bound, SetStream};
pub use error::{Refusal, int};
pub use hip;
pub use operand::{Operand, extent, require_extent};
pub use workspace::Workspace;
