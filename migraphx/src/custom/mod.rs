//! Operators written in Rust.

mod operation;
mod queue;

pub(crate) use operation::find;
pub use operation::{CustomOperation, register_operation};
