//! Keeps the order of a loop body's parameters through saving.
//!
//! A `loop` binds its inputs to its body's parameters in the order in which they were added.
//! MIGraphX does not save that order: on loading it takes that of the instructions, which starts
//! out as the reverse and which compiling shuffles. So we note the order, and list the parameters
//! in it whenever we save.

use std::collections::BTreeMap;

use rmpv::Value;

use crate::error::Result;
use crate::ffi::mxr::{self, Node};

/// The names of the parameters of each loop's body.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct LoopOrder(pub(crate) BTreeMap<String, Vec<String>>);

impl LoopOrder {
    /// The order that MIGraphX gives the program on loading it.
    pub(crate) fn as_listed(program: Node<'_>) -> Result<Self> {
        let (modules, mut bodies) = (program.field("modules")?, BTreeMap::new());
        for (_, module) in modules.entries() {
            for instruction in module.field("nodes")?.items() {
                if !matches!(instruction.field("name")?.text()?, "loop" | "gpu::loop") {
                    continue;
                }
                for body in instruction.field("module_inputs")?.items() {
                    let nodes = modules.field(body.text()?)?.field("nodes")?.items();
                    bodies.insert(
                        body.text()?.to_owned(),
                        nodes
                            .filter_map(parameter_name)
                            .map(str::to_owned)
                            .collect(),
                    );
                }
            }
        }
        Ok(Self(bodies))
    }

    /// The order in a program that was built or parsed and has not changed since, where each new
    /// parameter went to the front.
    pub(crate) fn as_added(program: Node<'_>) -> Result<Self> {
        let mut order = Self::as_listed(program)?;
        order.0.values_mut().for_each(|names| names.reverse());
        Ok(order)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The saved program, with each body's parameters first and in this order.
    pub(crate) fn apply(&self, saved: Vec<u8>) -> Result<Vec<u8>> {
        if self.is_empty() {
            return Ok(saved);
        }
        let (program, _) = mxr::decode(&saved)?;
        let sort = |(name, module): (Node<'_>, Node<'_>)| {
            let mut nodes: Vec<_> = module.field("nodes")?.items().collect();
            if let Some(order) = self.0.get(name.text()?) {
                let place = |name| order.iter().position(|other| other == name);
                nodes.sort_by_key(|&node| {
                    parameter_name(node).and_then(place).unwrap_or(usize::MAX)
                });
            }
            let nodes = nodes.into_iter().map(|node| node.0.to_owned()).collect();
            Ok((name.0.to_owned(), module.with_field("nodes", nodes)))
        };
        let modules = Node(&program)
            .field("modules")?
            .entries()
            .map(sort)
            .collect::<Result<_>>()?;
        Ok(mxr::encode(
            &Node(&program).with_field("modules", Value::Map(modules)),
        ))
    }
}

fn parameter_name(instruction: Node<'_>) -> Option<&str> {
    instruction.find("operator")?.find("parameter")?.text().ok()
}
