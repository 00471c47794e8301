//! Looks at a model before MIGraphX does, and refuses or rewrites what it would get wrong.
//!
//! MIGraphX trusts a model: it copies as many bytes as a tensor's dimensions say, and indexes with
//! whatever a node gives it. This crate tests what MIGraphX takes for granted, in [`onnx`] and
//! [`tensorflow`] files. What depends on the values of an input becomes [`rules`] for each run.
//! Nothing here calls MIGraphX.
//!
//! What these pages leave out, such as the checks of a builder's steps, serves `rocm-migraphx` of
//! the same version, and may change in any release.
//!
//! ```no_run
//! use model_check::{Source, onnx};
//!
//! let source = Source::open("model.onnx")?;
//! let checked = onnx::check(source, Some(".".as_ref()), &onnx::Settings::default())?;
//! println!("{:?}", checked.warnings);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod axes;
#[doc(hidden)]
pub mod builder;
mod element;
mod fault;
mod limits;
pub mod onnx;
mod operators;
mod order;
mod protobuf;
pub mod rules;
pub mod tensorflow;

pub use element::Element;
pub use fault::{Fault, FaultKind, Result};
pub use protobuf::source::Source;
