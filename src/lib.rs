//! Thin, safe bindings to AMD's ROCm stack.
//!
//! | Module | Library | For |
//! |---|---|---|
//! | `hip` | HIP and hiprtc | devices, streams, memory, kernels, occupancy and graphs |
//! | `miopen` | MIOpen | deep-learning primitives, and checks for NaN and infinity |
//! | `migraphx` | MIGraphX | compiling and running ONNX models |
//!
//! Each is a feature that is on by default, and also a crate of its own: `rocm-hip`, `rocm-miopen`
//! and `rocm-migraphx`. The raw C API of each is its module `sys`.
//!
//! Building needs no SDK. The libraries are found when the program runs, on ROCm 6 or 7;
//! `diagnose` reports what was found, or what is missing and the remedy.
//!
//! # Other features
//!
//! - `rccl`: the module of that name, for collectives across GPUs and machines.
//! - `rocblas`: the module of that name, for matrix products and other linear algebra.
//! - `hipfft`, `rocrand`, `roctx`: the modules for Fourier transforms, random numbers and profiler ranges.
//! - `dlpack`: exchange tensors with PyTorch and others.
//! - `half`: `f16` and `bf16` in HIP buffers.
//! - `ndarray`: conversions between MIGraphX's arguments and `ndarray`.
//! - `nvidia`: run all but MIOpen's layers and MIGraphX on NVIDIA GPUs too.
//! - `link`: link the libraries at build time instead.
//! - `internals`: the C++ internals that AMD's own tests use. It needs a C++ compiler.

#[cfg(feature = "hip")]
mod diagnose;
#[cfg(doctest)]
mod manual;

#[cfg(feature = "hip")]
pub use diagnose::{Diagnosis, diagnose};
#[cfg(feature = "hip")]
pub use hip;
#[cfg(feature = "hipfft")]
pub use hipfft;
#[cfg(feature = "migraphx")]
pub use migraphx;
#[cfg(feature = "miopen")]
pub use miopen;
#[cfg(feature = "rccl")]
pub use rccl;
#[cfg(feature = "rocblas")]
pub use rocblas;
pub use rocm_loader as loader;
#[cfg(feature = "rocrand")]
pub use rocrand;
#[cfg(feature = "roctx")]
pub use roctx;

/// The libraries that [`diagnose`] opens.
#[cfg(feature = "hip")]
const ENABLED: &[loader::Component] = &[
    loader::Component::Hip,
    loader::Component::Hiprtc,
    #[cfg(feature = "miopen")]
    loader::Component::Miopen,
    #[cfg(feature = "migraphx")]
    loader::Component::Migraphx,
    #[cfg(feature = "rccl")]
    loader::Component::Rccl,
    #[cfg(feature = "rocblas")]
    loader::Component::Rocblas,
    #[cfg(feature = "hipfft")]
    loader::Component::Hipfft,
    #[cfg(feature = "rocrand")]
    loader::Component::Rocrand,
    #[cfg(feature = "roctx")]
    loader::Component::Roctx,
];
