//! Safe bindings to [MIGraphX](https://github.com/ROCm/AMDMIGraphX), AMD's inference engine.
//!
//! A [`Program`] comes from an ONNX or TensorFlow model, a saved file or a [`ProgramBuilder`].
//! Compiling it for a [`Target`] gives a [`CompiledProgram`], which runs on [`Argument`]s.
//!
//! ```no_run
//! use migraphx::{Argument, OnnxOptions, Program, Target};
//!
//! let options = OnnxOptions::new().input_lengths("image", &[1, 3, 224, 224]);
//! let mut model = Program::parse_onnx_with("resnet50.onnx", &options)?.compile(Target::Gpu)?;
//!
//! let pixels = vec![0_f32; 3 * 224 * 224];
//! let results = model.eval([("image", &Argument::from_slice(&[1, 3, 224, 224], &pixels)?)])?;
//! let scores: Vec<f32> = results[0].to_vec()?;
//! # Ok::<(), migraphx::Error>(())
//! ```
//!
//! MIGraphX is loaded when it is first needed. Without it, that call returns an [`Error`] that says
//! where it was looked for.

mod builder;
mod compile;
mod error;
mod ffi;
#[cfg(feature = "internals")]
pub mod internals;
mod parse;
mod program;
mod run;
mod saved;
mod value;
pub mod verify;
mod workarounds;

pub use half::{bf16, f16};
pub use hip;
pub use migraphx_sys::{self as sys, Version};

pub use builder::{Instruction, Module, ProgramBuilder};
pub use compile::{CompileOptions, QuantizeOptions};
pub use error::{BoxError, Error, ErrorKind, Result};
pub use ffi::capture_output;
pub use ffi::mxr::version;
pub use ffi::target::Target;
pub use parse::{OnnxDimension, OnnxMetadata, OnnxOptions, OnnxSignature, OnnxValue, TfOptions};
pub use program::Program;
pub use program::custom::{CustomOperation, register_operation};
pub use run::{Cancellation, CompiledProgram, DeviceArgument, DeviceOutput, WatchedProgram};
#[cfg(target_os = "linux")]
pub use saved::Isolation;
pub use saved::{Cache, CacheOutcome};
pub use value::{
    Argument, Attribute, DataType, DynamicDimension, Element, Inputs, InputsIter, Operation,
    Parameter, Shape,
};
