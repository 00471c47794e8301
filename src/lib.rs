//! Thin, safe bindings to AMD's ROCm stack: HIP, MIOpen and MIGraphX.

pub use rocm_loader as loader;

#[cfg(feature = "hip")]
pub use hip;
#[cfg(feature = "migraphx")]
pub use migraphx;
#[cfg(feature = "miopen")]
pub use miopen;
