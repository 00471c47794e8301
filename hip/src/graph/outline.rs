//! What a graph is apart from its parameters, which is all that an update has to compare.
//!
//! HIP pairs two graphs' nodes in the order in which it lists them. It checks each pair's type and
//! number of dependencies, and then casts the new node to the class of the old one. But several
//! classes share the type of a copy, and the dependencies themselves stay as they were.

use std::collections::HashMap;
use std::ptr::null_mut;

use hip_sys::{hipGraph_t, hipGraphNode_t, hipGraphNodeType, hipMemsetParams};

use crate::error::{Error, ErrorKind, Result};
use crate::ffi::call;
use crate::order::CopyForm;

/// A graph's nodes, and the two ends of each dependency.
pub(super) struct Links {
    pub(super) nodes: Vec<hipGraphNode_t>,
    pub(super) from: Vec<hipGraphNode_t>,
    pub(super) to: Vec<hipGraphNode_t>,
}

impl Links {
    /// # Safety
    /// `graph` is alive, and no other thread uses it.
    pub(super) unsafe fn of(graph: hipGraph_t) -> Result<Self> {
        // SAFETY: the caller vouches for the graph, and each array has room for `count`.
        unsafe {
            let mut count = 0;
            call!(hipGraphGetNodes(graph, null_mut(), &mut count))?;
            let mut nodes = vec![null_mut(); count];
            if count > 0 {
                call!(hipGraphGetNodes(graph, nodes.as_mut_ptr(), &mut count))?;
            }
            call!(hipGraphGetEdges(graph, null_mut(), null_mut(), &mut count))?;
            let (mut from, mut to) = (vec![null_mut(); count], vec![null_mut(); count]);
            if count > 0 {
                let (from, to) = (from.as_mut_ptr(), to.as_mut_ptr());
                call!(hipGraphGetEdges(graph, from, to, &mut count))?;
            }
            Ok(Self { nodes, from, to })
        }
    }
}

/// What is known of a node beyond its type.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    /// The only one of its type.
    Sole,
    Copy(CopyForm),
    /// HIP cannot say, or does not update all of it.
    Unknown,
}

#[derive(PartialEq, Eq)]
struct Node {
    kind: hipGraphNodeType,
    class: Class,
    /// Their places in the list, sorted.
    dependencies: Vec<usize>,
}

pub(super) struct Outline(Vec<Node>);

impl Outline {
    /// `copies` has the forms of our own copies, by the addresses of their nodes.
    ///
    /// # Safety
    /// `graph` is alive, and no other thread uses it.
    pub(super) unsafe fn of(graph: hipGraph_t, copies: &HashMap<usize, CopyForm>) -> Result<Self> {
        // SAFETY: the caller vouches for the graph.
        let Links {
            nodes: handles,
            from,
            to,
        } = unsafe { Links::of(graph) }?;
        // SAFETY: the nodes are the graph's.
        let describe = |&node: &hipGraphNode_t| unsafe { Node::of(node, copies) };
        let mut nodes = handles.iter().map(describe).collect::<Result<Vec<_>>>()?;
        let places: HashMap<_, _> = handles.into_iter().zip(0..).collect();
        for (from, to) in from.iter().zip(&to) {
            nodes[places[to]].dependencies.push(places[from]);
        }
        (nodes.iter_mut()).for_each(|node| node.dependencies.sort_unstable());
        Ok(Self(nodes))
    }

    /// Refuses what HIP would refuse in whatever order it paired the nodes.
    pub(super) fn require_like(&self, new: &Self) -> Result<()> {
        let sorted = |outline: &Self| {
            let keys = (outline.0.iter()).map(|node| (node.kind.0, node.dependencies.len()));
            let mut keys = Vec::from_iter(keys);
            keys.sort_unstable();
            keys
        };
        let (old, new) = (sorted(self), sorted(new));
        let difference = if old.len() != new.len() {
            format!("has {} nodes, but the instance {}", new.len(), old.len())
        } else if old.iter().zip(&new).any(|(old, new)| old.0 != new.0) {
            "has a node of another kind".to_owned()
        } else if old != new {
            "has other dependencies".to_owned()
        } else {
            return Ok(());
        };
        let message = format!("the new graph {difference}; instantiate it instead");
        Err(Error::new(ErrorKind::GraphUpdate, message))
    }

    /// Whether HIP's update makes an instance of this graph do just what `new` does.
    pub(super) fn can_become(&self, new: &Self) -> bool {
        self.0 == new.0 && self.0.iter().all(|node| node.class != Class::Unknown)
    }
}

impl Node {
    /// # Safety
    /// `node` is alive, and no other thread uses its graph.
    unsafe fn of(node: hipGraphNode_t, copies: &HashMap<usize, CopyForm>) -> Result<Self> {
        use hipGraphNodeType as T;
        let mut kind = T::hipGraphNodeTypeEmpty;
        // SAFETY: the caller vouches for the node, and the pointer is to a local.
        unsafe { call!(hipGraphNodeGetType(node, &mut kind)) }?;
        let class = match kind {
            T::hipGraphNodeTypeKernel
            | T::hipGraphNodeTypeHost
            | T::hipGraphNodeTypeEmpty
            | T::hipGraphNodeTypeWaitEvent
            | T::hipGraphNodeTypeEventRecord => Class::Sole,
            // Asked about a plain copy, HIP 6 answers with uninitialised memory.
            T::hipGraphNodeTypeMemcpy => {
                (copies.get(&node.addr())).map_or(Class::Unknown, |&form| Class::Copy(form))
            }
            T::hipGraphNodeTypeMemset => {
                let mut fill = hipMemsetParams::default();
                // SAFETY: the node is a fill, and the pointer is to a local.
                let known: Result<()> =
                    unsafe { call!(hipGraphMemsetNodeGetParams(node, &mut fill)) };
                // A fill of several rows keeps its old pitches.
                match (known, fill.height) {
                    (Ok(()), 1) => Class::Sole,
                    _ => Class::Unknown,
                }
            }
            _ => Class::Unknown,
        };
        let dependencies = Vec::new();
        Ok(Self {
            kind,
            class,
            dependencies,
        })
    }
}
