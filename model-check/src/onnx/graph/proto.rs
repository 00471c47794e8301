//! The parts of `onnx.proto` that MIGraphX reads.

use std::ops::Range;

use crate::fault::{Result, ensure, fault};
use crate::protobuf::source::Source;
use crate::protobuf::wire::{self, Field, fields};

#[derive(Default)]
pub(crate) struct Model {
    graph: Option<Graph>,
}
fields!(Model, |model, field| {
    7 => field.message(model.graph.get_or_insert_default()),
});

impl Model {
    pub(crate) fn read_graph(source: &mut Source) -> Result<Graph> {
        let Self { graph } = wire::decode_file(source)?;
        graph.ok_or_else(|| fault!("it has no graph, so it is cut short or is not an ONNX model"))
    }
}

#[derive(Default)]
pub(crate) struct Graph {
    pub(crate) nodes: Vec<Node>,
    pub(crate) initializers: Vec<Tensor>,
    pub(crate) inputs: Vec<ValueInfo>,
    pub(crate) outputs: Vec<ValueInfo>,
}
fields!(Graph, |graph, field| {
    1 => Node::read(field).map(|node| graph.nodes.push(node)),
    5 => Tensor::read(field).map(|tensor| graph.initializers.push(tensor)),
    11 => field.messages(&mut graph.inputs),
    12 => field.messages(&mut graph.outputs),
});

impl Graph {
    /// This graph and all those within it.
    pub(crate) fn with_subgraphs(&self) -> Vec<&Graph> {
        let subgraphs = self
            .attributes()
            .filter_map(|(_, attribute)| attribute.graph.as_deref());
        std::iter::once(self)
            .chain(subgraphs.flat_map(Graph::with_subgraphs))
            .collect()
    }

    pub(crate) fn attributes(&self) -> impl Iterator<Item = (&Node, &Attribute)> {
        self.nodes.iter().flat_map(|node| {
            node.attributes
                .iter()
                .map(move |attribute| (node, attribute))
        })
    }
}

#[derive(Default)]
pub(crate) struct Node {
    pub(crate) inputs: Vec<String>,
    pub(crate) outputs: Vec<String>,
    name: String,
    pub(crate) operator: String,
    pub(crate) attributes: Vec<Attribute>,
    /// Where its whole field lies, so that others can take its place.
    pub(crate) span: Range<u64>,
}
fields!(Node, |node, field| {
    1 => field.strings(&mut node.inputs),
    2 => field.strings(&mut node.outputs),
    3 => field.string(&mut node.name),
    4 => field.string(&mut node.operator),
    5 => field.messages(&mut node.attributes),
});

impl Node {
    fn read(field: Field) -> Result<Self> {
        let (start, mut node) = (field.start, Self::default());
        node.span = start..field.located_message(&mut node)?.end;
        Ok(node)
    }

    /// The attribute of this name. Of several, MIGraphX keeps the last.
    pub(crate) fn attribute(&self, name: &str) -> Option<&Attribute> {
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
pub(crate) struct Attribute {
    pub(crate) name: String,
    /// One of the constants below, or 0 in the oldest models.
    pub(crate) kind: i32,
    pub(crate) float: f32,
    pub(crate) int: i64,
    pub(crate) text: Vec<u8>,
    pub(crate) tensor: Option<Box<Tensor>>,
    pub(crate) graph: Option<Box<Graph>>,
    pub(crate) floats: Vec<f32>,
    pub(crate) ints: Vec<i64>,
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
    pub(crate) const FLOAT: i32 = 1;
    pub(crate) const INT: i32 = 2;
    pub(crate) const TENSOR: i32 = 4;
    pub(crate) const FLOATS: i32 = 6;
    pub(crate) const INTS: i32 = 7;
}

/// A tensor's description, and how much data it has in each of the places that can hold some.
#[derive(Default)]
pub(crate) struct Tensor {
    pub(crate) name: String,
    pub(crate) dims: Vec<i64>,
    pub(crate) element: i32,
    pub(crate) raw_bytes: Option<u64>,
    pub(crate) floats: u64,
    pub(crate) int32s: u64,
    pub(crate) int64s: u64,
    pub(crate) doubles: u64,
    pub(crate) uint64s: u64,
    pub(crate) external: Vec<Entry>,
    /// Where the message lies, so that it can be read again as a [`Payload`].
    pub(crate) span: Range<u64>,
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
pub(crate) struct Payload {
    pub(crate) raw: Option<Vec<u8>>,
    pub(crate) floats: Vec<f32>,
    pub(crate) int32s: Vec<i64>,
    pub(crate) int64s: Vec<i64>,
    pub(crate) doubles: Vec<f64>,
    pub(crate) uint64s: Vec<i64>,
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
pub(crate) struct Entry {
    pub(crate) key: String,
    pub(crate) value: String,
}
fields!(Entry, |entry, field| {
    1 => field.string(&mut entry.key),
    2 => field.string(&mut entry.value),
});

#[derive(Default)]
pub(crate) struct ValueInfo {
    pub(crate) name: String,
    pub(crate) declared: Type,
}
fields!(ValueInfo, |info, field| {
    1 => field.string(&mut info.name),
    2 => field.message(&mut info.declared),
});

#[derive(Default)]
pub(crate) struct Type {
    pub(crate) tensor: Option<TensorType>,
}
fields!(Type, |declared, field| {
    1 => field.message(declared.tensor.get_or_insert_default()),
});

#[derive(Default)]
pub(crate) struct TensorType {
    pub(crate) element: i32,
    pub(crate) shape: Option<Shape>,
}
fields!(TensorType, |tensor, field| {
    1 => field.int32(&mut tensor.element),
    2 => field.message(tensor.shape.get_or_insert_default()),
});

#[derive(Default)]
pub(crate) struct Shape {
    pub(crate) dims: Vec<Dimension>,
}
fields!(Shape, |shape, field| {
    1 => field.messages(&mut shape.dims),
});

/// A declared length or a symbol, whichever comes last.
#[derive(Default)]
pub(crate) struct Dimension {
    pub(crate) len: Option<i64>,
    pub(crate) symbol: String,
}
fields!(Dimension, |dimension, field| {
    1 => field.int(dimension.len.insert(0)),
    2 => field.text(&mut dimension.symbol).map(|()| dimension.len = None),
});
