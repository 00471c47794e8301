//! Thin, safe bindings to AMD's ROCm stack: HIP, MIOpen and MIGraphX.

#[cfg(feature = "hip")]
mod diagnose;

#[cfg(feature = "hip")]
pub use diagnose::{Diagnosis, diagnose};
#[cfg(feature = "hip")]
pub use hip;
#[cfg(feature = "migraphx")]
pub use migraphx;
#[cfg(feature = "miopen")]
pub use miopen;
pub use rocm_loader as loader;
