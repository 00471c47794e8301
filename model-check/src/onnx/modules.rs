//! Foresees two subgraphs to which MIGraphX would give one name, at which it aborts.
//!
//! It names a subgraph after its operator and the number of instructions before it in the
//! enclosing graph. That number is not known here, but it is the same after the same nodes.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem;

use super::graph::proto::{Graph, Node};
use super::graph::value::Value;
use crate::fault::{Result, ensure};

#[derive(Default)]
pub(super) struct Modules {
    /// Of all that the current module holds so far.
    digest: DefaultHasher,
    names: HashSet<(String, u64)>,
}

impl Modules {
    /// Starts a module, and gives what [`Self::leave`] needs to return to the enclosing one.
    pub(super) fn enter(&mut self) -> DefaultHasher {
        mem::take(&mut self.digest)
    }

    pub(super) fn leave(&mut self, outer: DefaultHasher) {
        self.digest = outer;
    }

    pub(super) fn record_operands(&mut self, graph: &Graph) {
        (graph.initializers.len() + graph.inputs.len()).hash(&mut self.digest);
    }

    pub(super) fn record_node(&mut self, node: &Node, args: &[Value], results: &[Value]) {
        (&node.operator, node.outputs.len()).hash(&mut self.digest);
        for attribute in &node.attributes {
            (
                &attribute.name,
                attribute.int,
                &attribute.ints,
                attribute.float.to_bits(),
                &attribute.text,
            )
                .hash(&mut self.digest);
        }
        for value in args.iter().chain(results) {
            (value.element, &value.dims, value.varies).hash(&mut self.digest);
        }
    }

    pub(super) fn claim_name(&mut self, node: &Node) -> Result<()> {
        ensure!(
            self.names
                .insert((node.operator.clone(), self.digest.finish())),
            "MIGraphX cannot tell it from another that stands at the same place in a subgraph; \
             put an Identity node before one of them"
        );
        Ok(())
    }
}
