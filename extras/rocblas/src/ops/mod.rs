//! The operations, as methods of the handle.
//!
//! Each checks the shapes, lists the operands and makes one C call. That call is sound because
//! every view is within its slice, and the sizes passed are those of the views.

mod gemm;
mod matrices;
mod matrix_vector;
mod reductions;
mod vectors;

pub use matrices::{Diagonal, Side, Triangle};
