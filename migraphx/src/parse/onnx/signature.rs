//! The names of a model's inputs and outputs.

use std::path::Path;

use super::check::{self, Source};
use super::source::read_file;
use crate::error::Result;

/// The names of an ONNX model's inputs and outputs, in the model's own order.
///
/// A [`Program`](crate::Program) sorts its parameters by name and has no names for its results.
/// Reading a signature passes over the weights, and does not need MIGraphX.
///
/// ```no_run
/// use migraphx::OnnxSignature;
///
/// let signature = OnnxSignature::read("model.onnx")?;
/// let logits = signature.outputs().iter().position(|name| name == "logits");
/// # Ok::<(), migraphx::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OnnxSignature {
    inputs: Vec<String>,
    outputs: Vec<String>,
}

impl OnnxSignature {
    /// Reads the signature of the model in a file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        read_file(path.as_ref(), Self::from_source)
    }

    /// Reads the signature of a model in memory.
    pub fn from_bytes(model: &[u8]) -> Result<Self> {
        Self::from_source(Source::from_bytes(model))
    }

    fn from_source(source: Source) -> Result<Self> {
        let (inputs, outputs) = check::signature(source)?;
        Ok(Self { inputs, outputs })
    }

    /// The inputs that a run supplies. Initializers are not among them.
    pub fn inputs(&self) -> &[String] {
        &self.inputs
    }

    /// The outputs, in the order of the results of a run.
    pub fn outputs(&self) -> &[String] {
        &self.outputs
    }
}
