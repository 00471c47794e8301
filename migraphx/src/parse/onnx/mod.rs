//! Reading ONNX models.

mod options;
mod program;
mod signature;
mod symbols;
mod tensor;

pub use model_check::onnx::{Dimension as OnnxDimension, Metadata as OnnxMetadata};
pub use options::OnnxOptions;
pub(crate) use program::external_files;
pub use signature::{OnnxSignature, OnnxValue};
