//! A program's parameters, and matching inputs to them.

use crate::error::{Result, bail, ensure};
use crate::value::Shape;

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

    /// Checks the type and the lengths of an input, which MIGraphX omits for a dynamic parameter,
    /// and gives the exact shape that MIGraphX must see.
    pub(crate) fn layout_for(&self, given: &Shape) -> Result<Shape> {
        let Self { name, shape } = self;
        ensure!(
            shape.admits(given),
            InvalidInput,
            "input `{name}` must be {shape}, but it is {given}"
        );
        match shape.is_dynamic() {
            true => given.to_standard(),
            false => Ok(shape.clone()),
        }
    }

    /// As `layout_for`, for an input whose strides cannot be adapted.
    pub(crate) fn exact_layout(&self, given: &Shape) -> Result<Shape> {
        let layout = self.layout_for(given)?;
        ensure!(
            given.places_elements_like(&layout),
            InvalidInput,
            "input `{}` must have the strides {:?}, but it has {:?}",
            self.name,
            layout.strides(),
            given.strides()
        );
        Ok(layout)
    }
}

/// The position of the parameter `name` in a list that is sorted by name.
#[inline]
pub(crate) fn position(parameters: &[Parameter], name: &str) -> Option<usize> {
    parameters
        .binary_search_by(|parameter| parameter.name.as_str().cmp(name))
        .ok()
}

/// Fills `arranged`, which has an empty place for each parameter: each exactly once, with no other.
#[inline]
pub(crate) fn arrange<'a, T>(
    parameters: &[Parameter],
    inputs: impl IntoIterator<Item = (&'a str, T)>,
    arranged: &mut [Option<T>],
) -> Result<()> {
    for (turn, (name, input)) in inputs.into_iter().enumerate() {
        let is_in_order = parameters
            .get(turn)
            .is_some_and(|parameter| parameter.name == name);
        let Some(index) = is_in_order
            .then_some(turn)
            .or_else(|| position(parameters, name))
        else {
            bail!(
                InvalidInput,
                "the program has no input `{name}`; it takes {}",
                describe(parameters)
            );
        };
        ensure!(
            arranged[index].replace(input).is_none(),
            InvalidInput,
            "input `{name}` was given twice"
        );
    }
    if let Some(missing) = arranged.iter().position(Option::is_none) {
        let Parameter { name, shape } = &parameters[missing];
        bail!(InvalidInput, "input `{name}`, of shape {shape}, is missing");
    }
    Ok(())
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
