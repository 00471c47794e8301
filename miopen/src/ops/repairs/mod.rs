//! Kernels of our own, for the cases in which MIOpen's compute wrong values.

mod batch_norm;
mod kernels;
mod reduction;

pub(super) use batch_norm::OddImages;
pub(super) use reduction::reduce;
