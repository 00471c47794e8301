//! What a model says of itself.

use std::collections::BTreeMap;
use std::fmt;

use super::graph::inputs;
use super::graph::proto::{Model, ValueInfo};
use crate::element::Element;
use crate::fault::Result;
use crate::protobuf::source::Source;
use crate::protobuf::wire::{self, fields};

/// A model's inputs, outputs and metadata.
#[derive(Clone, Debug)]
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

/// What an ONNX model says of its origin. Whatever it leaves out is empty or 0.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Metadata {
    /// The program that wrote it, such as `pytorch`.
    pub producer: String,
    /// That program's version.
    pub producer_version: String,
    /// The namespace of the model, such as `com.example`.
    pub domain: String,
    /// The model's own version.
    pub version: i64,
    /// Its documentation.
    pub description: String,
    /// The version of each operator set that it uses, by domain. ONNX's own is the empty string.
    pub opsets: BTreeMap<String, i64>,
    /// Its author's own keys and values.
    pub properties: BTreeMap<String, String>,
}
fields!(Metadata, |metadata, field| {
    2 => field.text(&mut metadata.producer),
    3 => field.text(&mut metadata.producer_version),
    4 => field.text(&mut metadata.domain),
    5 => field.int(&mut metadata.version),
    6 => field.text(&mut metadata.description),
    8 => field.nested().map(|Opset(domain, version)| metadata.opsets.extend([(domain, version)])),
    14 => field.nested().map(|Property(key, value)| metadata.properties.extend([(key, value)])),
});

#[derive(Default)]
struct Opset(String, i64);
fields!(Opset, |opset, field| {
    1 => field.text(&mut opset.0),
    2 => field.int(&mut opset.1),
});

#[derive(Default)]
struct Property(String, String);
fields!(Property, |property, field| {
    1 => field.text(&mut property.0),
    2 => field.text(&mut property.1),
});

/// Reads what a model says of itself, and checks nothing.
pub fn describe(mut source: Source) -> Result<Description> {
    let graph = Model::read_graph(&mut source)?;
    Ok(Description {
        inputs: inputs::parameters(&graph)
            .into_iter()
            .map(declared)
            .collect(),
        outputs: graph.outputs.iter().map(declared).collect(),
        metadata: wire::decode_file(&mut source)?,
    })
}

fn declared(info: &ValueInfo) -> Declared {
    let tensor = info.declared.tensor.as_ref();
    let dimensions = tensor
        .and_then(|tensor| tensor.shape.as_ref())
        .map(|shape| {
            let dimensions = shape.dims.iter().map(|dim| match dim.len {
                Some(len @ 0..) => Dimension::Fixed(len as usize),
                None if !dim.symbol.is_empty() => Dimension::Symbol(dim.symbol.clone()),
                _ => Dimension::Open,
            });
            dimensions.collect()
        });
    Declared {
        name: info.name.clone(),
        element: tensor.and_then(|tensor| Element::new(tensor.element.into()).ok()),
        dimensions,
    }
}
