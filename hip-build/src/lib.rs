//! Compiles HIP kernels ahead of time, from a build script.
//!
//! In `build.rs`:
//!
//! ```no_run
//! fn main() -> hip_build::Result<()> {
//!     hip_build::Build::new()
//!         .archs(["gfx90a", "gfx1100"])
//!         .compile("kernels/saxpy.hip", "saxpy.co")?;
//!     Ok(())
//! }
//! ```
//!
//! The program then embeds `include_bytes!(concat!(env!("OUT_DIR"), "/saxpy.co"))` and hands the
//! bytes to `hip::Module::from_bytes`, which picks the code for its device. Cargo reruns the
//! script when the source, one of its own headers or one of the variables below changes.
//!
//! # Environment
//!
//! | Variable | Meaning |
//! |---|---|
//! | `GPU_TARGETS` | Architectures to use in place of the builder's, such as `gfx942;gfx1201`. `native` stands for this machine's GPUs. |
//! | `HIP_CLANG_PATH` | The folder of the `clang++` to use. |
//! | `ROCM_PATH`, `HIP_PATH` | The installation whose `clang++` to use. |
//!
//! With none of the last three set, the compiler is the one that the `hipconfig` on `PATH` names,
//! or else that of `/opt/rocm`.

#![allow(clippy::needless_doctest_main)]

mod archs;
mod build;
mod cargo;
mod compiler;
mod error;

pub use build::Build;
pub use compiler::find_compiler;
pub use error::{Error, ErrorKind, Result};
