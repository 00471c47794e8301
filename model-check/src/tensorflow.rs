//! Checks the structure of a TensorFlow `GraphDef`: its tensors and how its nodes connect.

use std::collections::HashMap;
use std::ops::Range;

use crate::fault::{Result, ensure, fault};
use crate::limits::{self, MAX_CHAIN, MAX_GENERATED};
use crate::order;
use crate::protobuf::source::Source;
use crate::protobuf::wire::{self, Count, messages};

messages! {
    struct Graph {
        1 => nodes: Vec<Node>,
    }

    struct Node {
        1 => name: String,
        2 => operator: String,
        3 => inputs: Vec<String>,
        5 => attributes: Vec<(Vec<u8>, Attribute)>,
    }

    struct Attribute {
        7 => shape: Shape,
        8 => tensor: Option<Tensor>,
    }

    struct Shape {
        /// Each length, with the place of its name.
        2 => dims: Vec<(i64, Range<u64>)>,
    }

    struct Tensor {
        1 => element: i32,
        2 => shape: Shape,
        4 => content: Range<u64>,
        5 => floats: Count<f32>,
        6 => doubles: Count<f64>,
        7 | 10 | 11 | 13 | 16 | 17 => integers: Count<i64>,
    }
}

/// Checks a frozen TensorFlow graph.
pub fn check(mut source: Source) -> Result<()> {
    let Graph { nodes } = wire::decode_file(&mut source)?;
    ensure!(
        !nodes.is_empty(),
        "it has no nodes, so it is not a frozen TensorFlow graph"
    );
    for node in &nodes {
        let place = format!("the node {:?}", node.name);
        node.check().map_err(|fault| fault.within(place))?;
    }

    let index: HashMap<&str, usize> = nodes.iter().map(|node| &*node.name).zip(0..).collect();
    let feeder = |name| index.get(name).copied();
    let feeds = nodes.iter().map(|node| node.operands().filter_map(feeder));
    let feeds: Vec<Vec<usize>> = feeds.map(Iterator::collect).collect();
    let mut chains = vec![0; nodes.len()];
    for node in order::sorted(&feeds)? {
        let longest = feeds[node].iter().map(|&feeder| chains[feeder]).max();
        chains[node] = longest.unwrap_or(0) + 1;
        ensure!(
            chains[node] <= MAX_CHAIN,
            "a chain of its operators is longer than the limit of {MAX_CHAIN}"
        );
    }
    Ok(())
}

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
        for (_, value) in &self.attributes {
            // A placeholder's unknown dimensions are negative.
            let lens = value.shape.dims.iter().map(|dim| dim.0.max(1));
            limits::elements(&Vec::from_iter(lens))?;
            value.tensor.as_ref().map(Tensor::check).transpose()?;
        }
        Ok(())
    }
}

impl Tensor {
    fn check(&self) -> Result<()> {
        let dims: Vec<i64> = self.shape.dims.iter().map(|dim| dim.0).collect();
        let count = limits::elements(&dims)?;
        ensure!(
            count < MAX_GENERATED,
            "its {count} elements are past the limit of {MAX_GENERATED}"
        );
        // Fewer values than elements are valid: they are filled out.
        let values = self.floats.0 + self.doubles.0 + self.integers.0;
        ensure!(
            values <= count.max(1) as u64,
            "it holds {values} values, but its dimensions are {dims:?}"
        );
        let held = self.content.end - self.content.start;
        // By the numbers of TensorFlow's `DataType`.
        let element_bytes = match self.element {
            _ if held == 0 => return Ok(()),
            4 | 6 | 10 => 1,
            5 | 14 | 17 | 19 => 2,
            1 | 3 | 22 => 4,
            2 | 9 | 23 => 8,
            other => return Err(fault!("the element type {other} is not supported")),
        };
        let due = count as u64 * element_bytes;
        ensure!(
            held == due,
            "it holds {held} bytes, but its dimensions {dims:?} need {due}"
        );
        Ok(())
    }
}
