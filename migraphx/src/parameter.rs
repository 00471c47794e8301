//! A program's parameters, and matching inputs to them.

use crate::error::{Result, bail, ensure};
use crate::shape::Shape;

/// An input that a program takes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Parameter {
    pub(crate) name: String,
    pub(crate) shape: Shape,
}

impl Parameter {
    /// The name under which the input is passed.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The shape that the input must have.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// Checks the type and the lengths of an input, which MIGraphX omits for a dynamic parameter.
    #[inline]
    pub(crate) fn admit(&self, given: &Shape) -> Result<()> {
        let Self { name, shape } = self;
        ensure!(
            shape.admits(given),
            InvalidInput,
            "input `{name}` must be {shape}, but it is {given}"
        );
        Ok(())
    }

    /// The exact shape that MIGraphX must be given for an input that was admitted.
    pub(crate) fn layout_for(&self, given: &Shape) -> Result<Shape> {
        if self.shape.is_dynamic() {
            given.to_standard()
        } else {
            Ok(self.shape.clone())
        }
    }

    /// The refusal of an input whose strides cannot be adapted.
    pub(crate) fn require_layout(&self, given: &Shape, layout: &Shape) -> Result<()> {
        ensure!(
            given.places_elements_like(layout),
            InvalidInput,
            "input `{}` must have the strides {:?}, but it has {:?}",
            self.name,
            layout.strides(),
            given.strides()
        );
        Ok(())
    }
}

/// The position of the parameter `name` in a list that is sorted by name.
#[inline]
pub(crate) fn position(parameters: &[Parameter], name: &str) -> Option<usize> {
    parameters
        .binary_search_by(|parameter| parameter.name.as_str().cmp(name))
        .ok()
}

/// Puts named inputs in the order of the parameters: each exactly once, and no other.
#[inline]
pub(crate) fn arrange<'a, T>(
    parameters: &[Parameter],
    inputs: impl IntoIterator<Item = (&'a str, T)>,
) -> Result<Vec<T>> {
    let mut arranged = Vec::with_capacity(parameters.len());
    let mut early: Vec<(usize, T)> = Vec::new();
    for (name, input) in inputs {
        if early.is_empty()
            && parameters
                .get(arranged.len())
                .is_some_and(|next| next.name == name)
        {
            arranged.push(input);
        } else if let Some(index) = position(parameters, name) {
            early.push((index, input));
        } else {
            bail!(
                InvalidInput,
                "the program has no input `{name}`; it takes {}",
                describe(parameters)
            );
        }
    }
    early.sort_by_key(|&(index, _)| index);
    for (index, input) in early {
        ensure!(
            index >= arranged.len(),
            InvalidInput,
            "input `{}` was given twice",
            parameters[index].name
        );
        if index == arranged.len() {
            arranged.push(input);
        }
    }
    if let Some(Parameter { name, shape }) = parameters.get(arranged.len()) {
        bail!(InvalidInput, "input `{name}`, of shape {shape}, is missing");
    }
    Ok(arranged)
}

pub(crate) fn describe(parameters: &[Parameter]) -> String {
    let each: Vec<_> = parameters
        .iter()
        .map(|Parameter { name, shape }| format!("`{name}`: {shape}"))
        .collect();
    if each.is_empty() {
        "no inputs".to_owned()
    } else {
        each.join(", ")
    }
}
