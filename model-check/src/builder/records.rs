//! What a builder says of its operators and shapes, and what is remembered of them.

use std::collections::BTreeSet;
use std::fmt::{Debug, Display};

use super::names::ALLOWED;
use crate::element::Element;
use crate::operators::is_listed;

/// The type and the layout of a value.
pub trait Shape: Clone + Debug + Display + PartialEq {
    /// The type of the elements. A tuple has none.
    fn element(&self) -> Option<Element>;
    /// The least and the greatest length of each dimension.
    fn dimensions(&self) -> Vec<[usize; 2]>;
    /// Whether the lengths are chosen at each run.
    fn is_dynamic(&self) -> bool;
    /// Whether the elements lie in row-major order with no gaps.
    fn is_standard(&self) -> bool;
    /// The size of the memory that the shape reaches.
    fn bytes(&self) -> usize;
    /// The members of a tuple.
    fn members(&self) -> &[Self];
    /// Whether `given` has this shape's type, and lengths that it allows.
    fn admits(&self, given: &Self) -> bool;
}

/// A shape's lengths, in the terms of the rules.
pub(super) trait Lengths: Shape {
    fn bound(&self, end: usize) -> Vec<i64> {
        let signed = |ends: &[usize; 2]| ends[end].try_into().unwrap_or(i64::MAX);
        self.dimensions().iter().map(signed).collect()
    }

    fn shortest(&self) -> Vec<i64> {
        self.bound(0)
    }

    fn lens(&self) -> Vec<i64> {
        self.bound(1)
    }

    fn rank(&self) -> usize {
        self.dimensions().len()
    }

    /// With no lengths there are no elements.
    fn elements(&self) -> i64 {
        self.lens()
            .into_iter()
            .reduce(i64::saturating_mul)
            .unwrap_or(0)
    }

    /// Whether it describes one tensor in memory.
    fn is_definite(&self) -> bool {
        !self.is_dynamic() && self.element().is_some()
    }

    fn is_single(&self) -> bool {
        self.is_definite() && self.elements() == 1
    }

    fn is_integral(&self) -> bool {
        self.element().is_some_and(Element::is_integer)
    }
}

impl<S: Shape> Lengths for S {}

/// One of MIGraphX's operators, with the attributes that are set.
#[derive(Debug)]
pub struct Operator<'a, S> {
    pub(super) name: &'a str,
    pub(super) attributes: Vec<(&'a str, Attribute<'a, S>)>,
    pub(super) is_custom: bool,
}

/// The value of an attribute, as far as it is checked.
#[derive(Debug)]
#[non_exhaustive]
pub enum Attribute<'a, S> {
    /// The numbers in it, as MIGraphX converts them where it wants integers.
    Integers(Vec<i128>),
    /// An element type.
    Type,
    /// A shape.
    Shape(&'a S),
}

impl<'a, S> Operator<'a, S> {
    /// `is_custom` says that the user registered the operator, which then checks its own inputs.
    pub fn new(
        name: &'a str,
        attributes: Vec<(&'a str, Attribute<'a, S>)>,
        is_custom: bool,
    ) -> Self {
        Self {
            name,
            attributes,
            is_custom,
        }
    }

    /// Whether the checks know what the operator needs. Any other is refused.
    pub fn is_known(&self) -> bool {
        self.is_custom || is_listed(ALLOWED, self.name)
    }

    pub(super) fn get(&self, key: &str) -> Option<&Attribute<'a, S>> {
        let mut attributes = self.attributes.iter();
        attributes.find_map(|(other, value)| (*other == key).then_some(value))
    }

    /// The integers of an attribute, whether it is one or a list; none if it is not set.
    pub(super) fn ints(&self, key: &str) -> Vec<i64> {
        match self.get(key) {
            Some(Attribute::Integers(values)) => values.iter().map(|&value| value as i64).collect(),
            _ => Vec::new(),
        }
    }

    pub(super) fn int(&self, key: &str, default: i64) -> i64 {
        *self.ints(key).first().unwrap_or(&default)
    }

    pub(super) fn shape(&self, key: &str) -> Option<&'a S> {
        match self.get(key)? {
            Attribute::Shape(shape) => Some(shape),
            _ => None,
        }
    }
}

/// What is known of an instruction's result.
#[derive(Clone, Debug)]
pub(super) struct Operand<S> {
    pub(super) shape: S,
    pub(super) source: Source,
    /// The elements are those of the source, but no longer one for one and in order.
    pub(super) rearranged: bool,
}

/// Where the elements of a result come from, unchanged.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Source {
    /// The literal that is the value of this number.
    Literal(usize),
    /// A parameter of the main module.
    Input(String),
    /// A parameter of a sub-module.
    Local(String),
    /// The operator `undefined`, whose result has no memory.
    Undefined,
    Unknown,
}

impl<S> Operand<S> {
    pub(super) fn new(shape: S, source: Source) -> Self {
        Self {
            shape,
            source,
            rearranged: false,
        }
    }
}

#[derive(Debug)]
pub(super) struct Module<S> {
    pub(super) name: String,
    /// In the order in which they were added.
    pub(super) parameters: Vec<(String, S)>,
    /// Set by the return, after which the module cannot change.
    pub(super) results: Vec<Operand<S>>,
    /// The other modules whose instructions this one or its sub-modules use. Each must turn out to
    /// enclose it.
    pub(super) borrows_from: BTreeSet<usize>,
    /// An instruction has this module as a sub-module.
    pub(super) attached: bool,
    /// The levels of sub-modules below this one.
    pub(super) depth: usize,
}

impl<S> Module<S> {
    pub(super) fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            parameters: Vec::new(),
            results: Vec::new(),
            borrows_from: BTreeSet::new(),
            attached: false,
            depth: 0,
        }
    }
}
