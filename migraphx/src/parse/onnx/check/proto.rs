//! The parts of `onnx.proto` that MIGraphX reads.

use std::ops::Range;

use super::fault::{Result, ensure};
use super::wire::{Field, fields};

#[derive(Default)]
pub(super) struct Model {
    pub(super) graph: Option<Graph>,
}
fields!(Model, |model, field| {
    7 => field.message(model.graph.get_or_insert_default()),
});

#[derive(Default)]
pub(super) struct Graph {
    pub(super) nodes: Vec<Node>,
    pub(super) initializers: Vec<Tensor>,
    pub(super) inputs: Vec<ValueInfo>,
    pub(super) outputs: Vec<ValueInfo>,
}
fields!(Graph, |graph, field| {
    1 => field.messages(&mut graph.nodes),
    5 => Tensor::read(field).map(|tensor| graph.initializers.push(tensor)),
    11 => field.messages(&mut graph.inputs),
    12 => field.messages(&mut graph.outputs),
});

impl Graph {
    /// This graph and all those within it.
    pub(super) fn with_subgraphs(&self) -> Vec<&Graph> {
        let subgraphs = self
            .attributes()
            .filter_map(|(_, attribute)| attribute.graph.as_deref());
        std::iter::once(self)
            .chain(subgraphs.flat_map(Graph::with_subgraphs))
            .collect()
    }

    pub(super) fn attributes(&self) -> impl Iterator<Item = (&Node, &Attribute)> {
        self.nodes.iter().flat_map(|node| {
            node.attributes
                .iter()
                .map(move |attribute| (node, attribute))
        })
    }
}

#[derive(Default)]
pub(super) struct Node {
    pub(super) inputs: Vec<String>,
    pub(super) outputs: Vec<String>,
    name: String,
    pub(super) operator: String,
    pub(super) attributes: Vec<Attribute>,
}
fields!(Node, |node, field| {
    1 => field.strings(&mut node.inputs),
    2 => field.strings(&mut node.outputs),
    3 => field.string(&mut node.name),
    4 => field.string(&mut node.operator),
    5 => field.messages(&mut node.attributes),
});

impl Node {
    /// The attribute of this name. Of several, MIGraphX keeps the last.
    pub(super) fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes
            .iter()
            .rfind(|attribute| attribute.name == name)
    }
}

impl std::fmt::Display for Node {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let operator = self.operator.escape_debug();
        match self.outputs.first() {
            Some(output) if self.name.is_empty() => {
                write!(f, "the {operator} node that makes {output:?}")
            }
            _ => write!(f, "the {operator} node {:?}", self.name),
        }
    }
}

#[derive(Default)]
pub(super) struct Attribute {
    pub(super) name: String,
    /// One of the constants below, or 0 in the oldest models.
    pub(super) kind: i32,
    pub(super) float: f32,
    pub(super) int: i64,
    pub(super) text: Vec<u8>,
    pub(super) tensor: Option<Box<Tensor>>,
    pub(super) graph: Option<Box<Graph>>,
    pub(super) floats: Vec<f32>,
    pub(super) ints: Vec<i64>,
}
fields!(Attribute, |attribute, field| {
    1 => field.string(&mut attribute.name),
    2 => field.float(&mut attribute.float),
    3 => field.int(&mut attribute.int),
    4 => field.bytes(&mut attribute.text),
    5 => {
        ensure!(attribute.tensor.is_none(), "an attribute holds two tensors");
        Tensor::read(field).map(|tensor| attribute.tensor = Some(Box::new(tensor)))
    },
    6 => field.subgraph(&mut **attribute.graph.get_or_insert_default()),
    7 => field.floats(&mut attribute.floats),
    8 => field.ints(&mut attribute.ints),
    20 => field.int32(&mut attribute.kind),
});

impl Attribute {
    pub(super) const FLOAT: i32 = 1;
    pub(super) const INT: i32 = 2;
    pub(super) const TENSOR: i32 = 4;
    pub(super) const FLOATS: i32 = 6;
    pub(super) const INTS: i32 = 7;
}

/// A tensor's description, and how much data it has in each of the places that can hold some.
#[derive(Default)]
pub(super) struct Tensor {
    pub(super) name: String,
    pub(super) dims: Vec<i64>,
    pub(super) element: i32,
    pub(super) raw_bytes: Option<u64>,
    pub(super) floats: u64,
    pub(super) int32s: u64,
    pub(super) int64s: u64,
    pub(super) doubles: u64,
    pub(super) uint64s: u64,
    pub(super) external: Vec<Entry>,
    /// Where the message lies, so that it can be read again as a [`Payload`].
    pub(super) span: Range<u64>,
}
fields!(Tensor, |tensor, field| {
    1 => field.ints(&mut tensor.dims),
    2 => field.int32(&mut tensor.element),
    4 => field.count_fixed(4, &mut tensor.floats),
    5 => field.count_varints(&mut tensor.int32s),
    7 => field.count_varints(&mut tensor.int64s),
    8 => field.string(&mut tensor.name),
    9 => field.measure(tensor.raw_bytes.insert(0)),
    10 => field.count_fixed(8, &mut tensor.doubles),
    11 => field.count_varints(&mut tensor.uint64s),
    13 => field.messages(&mut tensor.external),
});

impl Tensor {
    fn read(field: Field) -> Result<Self> {
        let mut tensor = Self::default();
        tensor.span = field.located_message(&mut tensor)?;
        Ok(tensor)
    }
}

/// The data of a tensor.
#[derive(Default)]
pub(super) struct Payload {
    pub(super) raw: Option<Vec<u8>>,
    pub(super) floats: Vec<f32>,
    pub(super) int32s: Vec<i64>,
    pub(super) int64s: Vec<i64>,
    pub(super) doubles: Vec<f64>,
    pub(super) uint64s: Vec<i64>,
}
fields!(Payload, |payload, field| {
    4 => field.floats(&mut payload.floats),
    5 => field.ints(&mut payload.int32s),
    7 => field.ints(&mut payload.int64s),
    9 => field.bytes(payload.raw.get_or_insert_default()),
    10 => field.doubles(&mut payload.doubles),
    11 => field.ints(&mut payload.uint64s),
});

#[derive(Default)]
pub(super) struct Entry {
    pub(super) key: String,
    pub(super) value: String,
}
fields!(Entry, |entry, field| {
    1 => field.string(&mut entry.key),
    2 => field.string(&mut entry.value),
});

#[derive(Default)]
pub(super) struct ValueInfo {
    pub(super) name: String,
    pub(super) declared: Type,
}
fields!(ValueInfo, |info, field| {
    1 => field.string(&mut info.name),
    2 => field.message(&mut info.declared),
});

#[derive(Default)]
pub(super) struct Type {
    pub(super) tensor: Option<TensorType>,
}
fields!(Type, |declared, field| {
    1 => field.message(declared.tensor.get_or_insert_default()),
});

#[derive(Default)]
pub(super) struct TensorType {
    pub(super) element: i32,
    pub(super) shape: Option<Shape>,
}
fields!(TensorType, |tensor, field| {
    1 => field.int32(&mut tensor.element),
    2 => field.message(tensor.shape.get_or_insert_default()),
});

#[derive(Default)]
pub(super) struct Shape {
    pub(super) dims: Vec<Dimension>,
}
fields!(Shape, |shape, field| {
    1 => field.messages(&mut shape.dims),
});

/// A declared length. A symbolic one is 0, which MIGraphX treats alike.
#[derive(Default)]
pub(super) struct Dimension(pub(super) i64);
fields!(Dimension, |dimension, field| {
    1 => field.int(&mut dimension.0),
    2 => field.skip().map(|()| dimension.0 = 0),
});
