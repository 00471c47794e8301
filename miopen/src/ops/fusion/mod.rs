//! Fusion plans: the chains of operations that MIOpen can run as one kernel.

mod batch_norm;
mod convolution;
mod plan;

pub use batch_norm::FusedBatchNorm;
pub use convolution::FusedConvolution;
