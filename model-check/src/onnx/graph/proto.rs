//! The parts of `onnx.proto` that MIGraphX reads.

use std::fmt;
use std::ops::Range;

use crate::fault::{Result, fault};
use crate::protobuf::source::Source;
use crate::protobuf::wire::{self, Count, Located, Nested, messages};

pub(crate) type Node = Located<NodeFields>;
pub(crate) type Tensor = Located<TensorFields>;

messages! {
    struct Model {
        7 => graph: Option<Graph>,
    }

    pub(crate) struct Graph {
        1 => nodes: Vec<Node>,
        5 => initializers: Vec<Tensor>,
        11 => inputs: Vec<ValueInfo>,
        12 => outputs: Vec<ValueInfo>,
    }

    pub(crate) struct NodeFields {
        1 => inputs: Vec<String>,
        2 => outputs: Vec<String>,
        3 => name: String,
        4 => operator: String,
        5 => attributes: Vec<Attribute>,
    }

    pub(crate) struct Attribute {
        1 => name: String,
        2 => float: f32,
        3 => int: i64,
        4 => text: Vec<u8>,
        5 => tensor: Option<Tensor>,
        6 => graph: Option<Nested<Graph>>,
        7 => floats: Vec<f32>,
        8 => ints: Vec<i64>,
        /// One of the constants below, or 0 in the oldest models.
        20 => kind: i32,
    }

    /// A tensor's description, and how much data it has in each of the places that can hold some.
    pub(crate) struct TensorFields {
        1 => dims: Vec<i64>,
        2 => element: i32,
        4 => floats: Count<f32>,
        5 => int32s: Count<i64>,
        7 => int64s: Count<i64>,
        8 => name: String,
        9 => raw: Option<Range<u64>>,
        10 => doubles: Count<f64>,
        11 => uint64s: Count<i64>,
        13 => external: Vec<(String, String)>,
    }

    /// The data of a tensor that is not raw.
    pub(crate) struct Payload {
        4 => floats: Vec<f32>,
        5 => int32s: Vec<i64>,
        7 => int64s: Vec<i64>,
        10 => doubles: Vec<f64>,
        11 => uint64s: Vec<i64>,
    }

    pub(crate) struct ValueInfo {
        1 => name: String,
        2 => declared: Type,
    }

    pub(crate) struct Type {
        1 => tensor: Option<TensorType>,
    }

    pub(crate) struct TensorType {
        1 => element: i32,
        2 => shape: Option<Shape>,
    }

    pub(crate) struct Shape {
        1 => dims: Vec<Dimension>,
    }

    pub(crate) struct Dimension {
        1 => len: Option<i64>,
        2 => symbol: Option<Vec<u8>>,
    }
}

impl Graph {
    /// The main graph of a model.
    pub(crate) fn read(source: &mut Source) -> Result<Self> {
        let Model { graph } = wire::decode_file(source)?;
        graph.ok_or_else(|| fault!("it has no graph, so it is cut short or is not an ONNX model"))
    }

    /// This graph and all those within it.
    pub(crate) fn with_subgraphs(&self) -> Vec<&Graph> {
        let attributes = self.nodes.iter().flat_map(|node| &node.attributes);
        let subgraphs = attributes.flat_map(|attribute| &attribute.graph);
        let within = subgraphs.flat_map(|graph| graph.0.with_subgraphs());
        [self].into_iter().chain(within).collect()
    }
}

impl NodeFields {
    /// The attribute of this name. Of several, MIGraphX keeps the last.
    pub(crate) fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().rfind(|other| other.name == name)
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let operator = self.operator.escape_debug();
        match self.outputs.first() {
            Some(output) if self.name.is_empty() => {
                write!(f, "the {operator} node that makes {output:?}")
            }
            _ => write!(f, "the {operator} node {:?}", self.name),
        }
    }
}

impl Attribute {
    pub(crate) const FLOAT: i32 = 1;
    pub(crate) const INT: i32 = 2;
    pub(crate) const TENSOR: i32 = 4;
    pub(crate) const FLOATS: i32 = 6;
    pub(crate) const INTS: i32 = 7;
}

impl ValueInfo {
    /// The declared dimensions, unless the rank is left open.
    pub(crate) fn dims(&self) -> Option<&[Dimension]> {
        Some(&self.declared.tensor.as_ref()?.shape.as_ref()?.dims)
    }
}
