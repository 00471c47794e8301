//! Reading ONNX models.

pub(crate) mod check;
mod input_rules;
mod options;
mod parse;
mod signature;
mod source;
mod tensor;

pub use options::OnnxOptions;
pub use signature::OnnxSignature;
