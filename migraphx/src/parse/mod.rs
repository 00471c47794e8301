//! Reading models that other frameworks wrote.

mod onnx;
mod tf;

pub use onnx::{OnnxOptions, OnnxSignature};
pub use tf::TfOptions;
