//! Convolution.

mod bias;
mod geometry;
mod plan;
mod problem;
mod solution;

pub use bias::{add_bias, bias_gradient};
pub use geometry::Convolution;
pub use plan::ConvolutionPlan;
pub(super) use problem::Problem;
pub use solution::{Algorithm, Pass, PlanOptions, Search, Solution};
