//! What the builder remembers of each instruction and module, since the C API tells it nothing.

use std::collections::BTreeSet;

use crate::value::parameter::Parameter;
use crate::value::{Argument, Shape};

/// What is known of an instruction's result.
#[derive(Clone)]
pub(super) struct Operand {
    pub(super) shape: Shape,
    pub(super) origin: Origin,
    /// The elements are those of the origin, but no longer one for one and in order.
    pub(super) rearranged: bool,
}

/// Where the elements of a result come from, unchanged.
#[derive(Clone)]
pub(super) enum Origin {
    /// A literal of an integral type.
    Constant(Argument<'static>),
    /// A parameter of the main module.
    Input(String),
    /// A parameter of a sub-module.
    Local(String),
    /// The operator `undefined`, whose result has no memory.
    Undefined,
    Unknown,
}

impl Operand {
    pub(super) fn new(shape: Shape, origin: Origin) -> Self {
        Self {
            shape,
            origin,
            rearranged: false,
        }
    }
}

/// The least that each length can be at run time.
pub(super) fn shortest(shape: &Shape) -> Vec<usize> {
    match shape.dynamic_dimensions() {
        [] => shape.lengths().to_vec(),
        dimensions => dimensions
            .iter()
            .map(|dimension| *dimension.range().start())
            .collect(),
    }
}

#[derive(Default)]
pub(super) struct ModuleRecord {
    pub(super) name: String,
    /// In the order in which they were added.
    pub(super) parameters: Vec<Parameter>,
    /// Set by the return, after which the module cannot change.
    pub(super) results: Option<Vec<Operand>>,
    /// The other modules whose instructions this one or its sub-modules use. Each must turn out to
    /// enclose it.
    pub(super) borrows_from: BTreeSet<usize>,
    /// An instruction has this module as a sub-module.
    pub(super) attached: bool,
    /// The levels of sub-modules below this one.
    pub(super) depth: usize,
}

impl ModuleRecord {
    pub(super) fn results(&self) -> &[Operand] {
        self.results.as_deref().unwrap_or_default()
    }
}
