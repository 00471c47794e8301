//! Reading ONNX models.

mod options;
mod parse;

pub use options::OnnxOptions;
