//! What a model says of its inputs, its outputs and itself.

use std::path::Path;

use model_check::onnx::{self, Declared, Dimension, Metadata};

use crate::error::Result;
use crate::parse::input::Input;
use crate::value::DataType;

/// An ONNX model's inputs and outputs, in the model's own order, and its metadata.
///
/// Reading a signature passes over the weights, and does not need MIGraphX. Two are equal if their
/// inputs and outputs have the same names.
///
/// ```no_run
/// use migraphx::OnnxSignature;
///
/// let signature = OnnxSignature::read("model.onnx")?;
/// let logits = signature.outputs().iter().position(|name| name == "logits");
/// for input in signature.input_values() {
///     println!("{}: {:?} {:?}", input.name(), input.data_type(), input.dimensions());
/// }
/// # Ok::<(), migraphx::Error>(())
/// ```
#[derive(Clone, Debug, Eq)]
pub struct OnnxSignature {
    /// These two hold the inputs and then the outputs.
    names: [Vec<String>; 2],
    values: [Vec<OnnxValue>; 2],
    metadata: Metadata,
}

impl OnnxSignature {
    /// Reads the signature of the model in a file.
    ///
    /// # Errors
    ///
    /// [`Io`](crate::ErrorKind::Io) if the file cannot be read, and
    /// [`InvalidModel`](crate::ErrorKind::InvalidModel) if it is not an ONNX model. Its nodes and
    /// tensors are not checked.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_input(Input::File(path.as_ref()))
    }

    /// Reads the signature of a model in memory.
    pub fn from_bytes(model: &[u8]) -> Result<Self> {
        Self::from_input(Input::Buffer(model))
    }

    fn from_input(input: Input) -> Result<Self> {
        let model = input.read(|source| Ok(onnx::describe(source)?))?;
        let values = [model.inputs, model.outputs];
        Ok(Self {
            names: values
                .each_ref()
                .map(|list| list.iter().map(|value| value.name.clone()).collect()),
            values: values.map(|list| list.into_iter().map(OnnxValue).collect()),
            metadata: model.metadata,
        })
    }

    /// The names of the inputs that a run supplies. Initializers are not among them.
    pub fn inputs(&self) -> &[String] {
        &self.names[0]
    }

    /// The names of the outputs, in the order of the results of a run.
    pub fn outputs(&self) -> &[String] {
        &self.names[1]
    }

    /// The [inputs](Self::inputs), with their types and dimensions.
    pub fn input_values(&self) -> &[OnnxValue] {
        &self.values[0]
    }

    /// The [outputs](Self::outputs), with their types and dimensions.
    pub fn output_values(&self) -> &[OnnxValue] {
        &self.values[1]
    }

    /// The producer, the operator sets and the author's own properties.
    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }
}

impl PartialEq for OnnxSignature {
    fn eq(&self, other: &Self) -> bool {
        self.names == other.names
    }
}

/// An input or an output of an ONNX model, as the model declares it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OnnxValue(Declared);

impl OnnxValue {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The type of its elements, unless that is left open or is one that no argument can hold.
    pub fn data_type(&self) -> Option<DataType> {
        DataType::from_onnx(self.0.element?)
    }

    /// Its dimensions, unless its rank is left open. A scalar has none.
    pub fn dimensions(&self) -> Option<&[Dimension]> {
        self.0.dimensions.as_deref()
    }
}
