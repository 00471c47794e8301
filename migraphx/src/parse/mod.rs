//! Reading models that other frameworks wrote.

mod input;
mod onnx;
mod tf;

pub(crate) use onnx::external_files;
pub use onnx::{OnnxDimension, OnnxMetadata, OnnxOptions, OnnxSignature, OnnxValue};
pub use tf::TfOptions;
