//! Support code for the workspace's tests.

mod isolate;
pub mod onnx;
mod rng;
pub mod softgpu;
mod suite;

pub use isolate::{is_isolated, isolated, isolated_output};
pub use libtest_mimic::Trial;
pub use rng::Rng;
pub use suite::{case, run_cases, skip};
