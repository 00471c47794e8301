//! Checks the structure of a TensorFlow `GraphDef`: its tensors and how its nodes connect.

use std::collections::HashMap;

use crate::fault::{Result, ensure, fault};
use crate::limits::{self, MAX_CHAIN, MAX_GENERATED};
use crate::order;
use crate::protobuf::source::Source;
use crate::protobuf::wire::{self, fields};

/// Checks a frozen TensorFlow graph.
pub fn check(mut source: Source) -> Result<()> {
    let Graph(nodes) = wire::decode_file(&mut source)?;
    ensure!(
        !nodes.is_empty(),
        "it has no nodes, so it is not a frozen TensorFlow graph"
    );
    for node in &nodes {
        node.check()
            .map_err(|fault| fault.within(format_args!("the node {:?}", node.name)))?;
    }

    let index: HashMap<&str, usize> = nodes
        .iter()
        .enumerate()
        .map(|(index, node)| (&*node.name, index))
        .collect();
    let feeders = |node: &Node| {
        node.operands()
            .filter_map(|name| index.get(name).copied())
            .collect()
    };
    let feeds: Vec<Vec<usize>> = nodes.iter().map(feeders).collect();
    let mut chains = vec![0; nodes.len()];
    for node in order::sorted(&feeds)? {
        chains[node] = feeds[node]
            .iter()
            .map(|&feeder| chains[feeder])
            .max()
            .unwrap_or(0)
            + 1;
        ensure!(
            chains[node] <= MAX_CHAIN,
            "a chain of its operators is longer than the limit of {MAX_CHAIN}"
        );
    }
    Ok(())
}

#[derive(Default)]
struct Graph(Vec<Node>);
fields!(Graph, |graph, field| {
    1 => field.messages(&mut graph.0),
});

#[derive(Default)]
struct Node {
    name: String,
    operator: String,
    inputs: Vec<String>,
    attributes: Vec<Attribute>,
}
fields!(Node, |node, field| {
    1 => field.string(&mut node.name),
    2 => field.string(&mut node.operator),
    3 => field.strings(&mut node.inputs),
    5 => field.messages(&mut node.attributes),
});

impl Node {
    /// The nodes whose results this one reads. A `^` marks one that it only waits for.
    fn operands(&self) -> impl Iterator<Item = &str> {
        let data = self.inputs.iter().filter(|name| !name.contains('^'));
        data.map(|name| name.strip_suffix(":0").unwrap_or(name))
    }

    fn check(&self) -> Result<()> {
        let is_source = ["Const", "Placeholder", "NoOp"].contains(&self.operator.as_str());
        ensure!(
            is_source || self.operands().next().is_some(),
            "it has no operands"
        );
        for Attribute(value) in &self.attributes {
            // A placeholder's unknown dimensions are negative.
            limits::elements(
                &value
                    .shape
                    .0
                    .iter()
                    .map(|dim| dim.0.max(1))
                    .collect::<Vec<_>>(),
            )?;
            value.tensor.as_ref().map(Tensor::check).transpose()?;
        }
        Ok(())
    }
}

#[derive(Default)]
struct Attribute(AttributeValue);
fields!(Attribute, |attribute, field| {
    2 => field.message(&mut attribute.0),
});

#[derive(Default)]
struct AttributeValue {
    shape: Shape,
    tensor: Option<Tensor>,
}
fields!(AttributeValue, |value, field| {
    7 => field.message(&mut value.shape),
    8 => field.message(value.tensor.get_or_insert_default()),
});

#[derive(Default)]
struct Shape(Vec<Dimension>);
fields!(Shape, |shape, field| {
    2 => field.messages(&mut shape.0),
});

#[derive(Default)]
struct Dimension(i64);
fields!(Dimension, |dimension, field| {
    1 => field.int(&mut dimension.0),
});

#[derive(Default)]
struct Tensor {
    element: i32,
    shape: Shape,
    content_bytes: u64,
    values: u64,
}
fields!(Tensor, |tensor, field| {
    1 => field.int32(&mut tensor.element),
    2 => field.message(&mut tensor.shape),
    4 => field.measure(&mut tensor.content_bytes),
    5 => field.count_fixed(4, &mut tensor.values),
    6 => field.count_fixed(8, &mut tensor.values),
    7 | 10 | 11 | 13 | 16 | 17 => field.count_varints(&mut tensor.values),
});

impl Tensor {
    fn check(&self) -> Result<()> {
        let dims: Vec<i64> = self.shape.0.iter().map(|dim| dim.0).collect();
        let count = limits::elements(&dims)?;
        ensure!(
            count < MAX_GENERATED,
            "its {count} elements are past the limit of {MAX_GENERATED}"
        );
        // Fewer values than elements are valid: they are filled out.
        let (values, held) = (self.values, self.content_bytes);
        ensure!(
            values <= count.max(1) as u64,
            "it holds {values} values, but its dimensions are {dims:?}"
        );
        if held > 0 {
            let due = count as u64 * self.element_bytes()?;
            ensure!(
                held == due,
                "it holds {held} bytes, but its dimensions {dims:?} need {due}"
            );
        }
        Ok(())
    }

    /// By the numbers of TensorFlow's `DataType`.
    fn element_bytes(&self) -> Result<u64> {
        match self.element {
            4 | 6 | 10 => Ok(1),
            5 | 14 | 17 | 19 => Ok(2),
            1 | 3 | 22 => Ok(4),
            2 | 9 | 23 => Ok(8),
            other => Err(fault!("the element type {other} is not supported")),
        }
    }
}
