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

mod argument;
mod builder;
mod compile;
mod compiled;
mod custom;
mod data_type;
mod error;
mod gpu_repairs;
mod inputs;
#[cfg(feature = "internals")]
pub mod internals;
mod loop_order;
mod mxr;
#[cfg(feature = "ndarray")]
mod ndarray;
mod onnx;
mod operation;
mod parameter;
mod program;
mod quantize;
mod raw;
mod rules;
mod run;
mod saved;
mod shape;
mod shape_handle;
mod slice_bounds;
mod target;
mod tf;
pub mod verify;

pub use half::{bf16, f16};
pub use hip;
pub use migraphx_sys::{self as sys, Version};

pub use argument::Argument;
pub use builder::{Instruction, Module, ProgramBuilder};
pub use compile::CompileOptions;
pub use compiled::CompiledProgram;
pub use custom::{CustomOperation, register_operation};
pub use data_type::{DataType, Element};
pub use error::{BoxError, Error, ErrorKind, Result};
pub use inputs::{Inputs, InputsIter};
pub use mxr::version;
pub use onnx::{OnnxOptions, OnnxSignature};
pub use operation::{Attribute, Operation};
pub use parameter::Parameter;
pub use program::Program;
pub use quantize::QuantizeOptions;
pub use run::{DeviceArgument, DeviceOutput};
pub use saved::{Cache, CacheOutcome};
pub use shape::{DynamicDimension, Shape};
pub use target::Target;
pub use tf::TfOptions;
