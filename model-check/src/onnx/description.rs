//! What a model says of itself.

use std::collections::BTreeMap;
use std::fmt;

use super::graph::inputs;
use super::graph::proto::{self, Graph, ValueInfo};
use crate::element::Element;
use crate::fault::Result;
use crate::protobuf::source::Source;
use crate::protobuf::wire::{self, messages};

/// A model's inputs, outputs and metadata.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Description {
    /// The inputs that a run supplies, in the model's order.
    pub inputs: Vec<Declared>,
    /// The outputs, in the model's order.
    pub outputs: Vec<Declared>,
    /// Everything else.
    pub metadata: Metadata,
}

/// An input or an output, as the model declares it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Declared {
    /// Its name.
    pub name: String,
    /// The type of its elements, if it is a tensor of a type that MIGraphX reads.
    pub element: Option<Element>,
    /// Its dimensions, unless its rank is left open.
    pub dimensions: Option<Vec<Dimension>>,
}

/// One dimension of an ONNX model's input or output.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dimension {
    /// A length that the model fixes.
    Fixed(usize),
    /// A length that has a name, such as `batch`.
    Symbol(String),
    /// A length that is left open, and has no name.
    Open,
}

/// Writes the length, the symbol or `?`.
impl fmt::Display for Dimension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(length) => length.fmt(f),
            Self::Symbol(name) => f.pad(name),
            Self::Open => f.pad("?"),
        }
    }
}

messages! {
    /// What an ONNX model says of its origin. Whatever it leaves out is empty or 0.
    #[derive(Clone, Debug, PartialEq, Eq)]
    #[non_exhaustive]
    pub struct Metadata {
        /// The program that wrote it, such as `pytorch`.
        2 => producer: String,
        /// That program's version.
        3 => producer_version: String,
        /// The namespace of the model, such as `com.example`.
        4 => domain: String,
        /// The model's own version.
        5 => version: i64,
        /// Its documentation.
        6 => description: String,
        /// The version of each operator set that it uses, by domain. ONNX's own is the empty string.
        8 => opsets: BTreeMap<String, i64>,
        /// Its author's own keys and values.
        14 => properties: BTreeMap<String, String>,
    }
}

/// Reads what a model says of itself, and checks nothing.
pub fn describe(mut source: Source) -> Result<Description> {
    let graph = Graph::read(&mut source)?;
    Ok(Description {
        inputs: Vec::from_iter(inputs::parameters(&graph).into_iter().map(declared)),
        outputs: graph.outputs.iter().map(declared).collect(),
        // MIGraphX runs a model whose metadata is not UTF-8.
        metadata: wire::decode_file(&mut source).unwrap_or_default(),
    })
}

fn declared(info: &ValueInfo) -> Declared {
    let dimension = |dim: &proto::Dimension| match (dim.len, dim.symbol.as_deref()) {
        (Some(len @ 0..), _) => Dimension::Fixed(len as usize),
        (_, Some(name @ [_, ..])) => Dimension::Symbol(String::from_utf8_lossy(name).into()),
        _ => Dimension::Open,
    };
    let tensor = info.declared.tensor.as_ref();
    Declared {
        name: info.name.clone(),
        element: tensor.and_then(|tensor| Element::new(tensor.element.into()).ok()),
        dimensions: info.dims().map(|dims| dims.iter().map(dimension).collect()),
    }
}
