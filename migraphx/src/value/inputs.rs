//! A collection of named arguments.

use std::collections::{BTreeMap, btree_map};

use crate::value::Argument;

/// Named arguments that can be kept and passed to [`eval`](crate::CompiledProgram::eval) by
/// reference. An array of pairs serves as well where the names are known in the code.
#[derive(Clone, Debug, Default, PartialEq)]
#[doc(alias = "migraphx_program_parameters_create")]
pub struct Inputs<'a>(BTreeMap<String, Argument<'a>>);

impl<'a> Inputs<'a> {
    /// No inputs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the input `name`, and returns the argument that it had.
    #[doc(alias = "migraphx_program_parameters_add")]
    pub fn insert(
        &mut self,
        name: impl Into<String>,
        argument: Argument<'a>,
    ) -> Option<Argument<'a>> {
        self.0.insert(name.into(), argument)
    }

    /// The input `name`.
    pub fn get(&self, name: &str) -> Option<&Argument<'a>> {
        self.0.get(name)
    }

    /// The input `name`, to be changed between runs.
    pub fn get_mut(&mut self, name: &str) -> Option<&mut Argument<'a>> {
        self.0.get_mut(name)
    }

    /// The names and the arguments, in the order of the names.
    pub fn iter(&self) -> InputsIter<'_> {
        InputsIter(self.0.iter())
    }
}

impl<'a, N: Into<String>> FromIterator<(N, Argument<'a>)> for Inputs<'a> {
    fn from_iter<I: IntoIterator<Item = (N, Argument<'a>)>>(pairs: I) -> Self {
        Self(
            pairs
                .into_iter()
                .map(|(name, argument)| (name.into(), argument))
                .collect(),
        )
    }
}

impl<'a> IntoIterator for &'a Inputs<'_> {
    type Item = (&'a str, &'a Argument<'a>);
    type IntoIter = InputsIter<'a>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

/// The iterator of [`Inputs::iter`].
#[derive(Clone, Debug)]
pub struct InputsIter<'a>(btree_map::Iter<'a, String, Argument<'a>>);

impl<'a> Iterator for InputsIter<'a> {
    type Item = (&'a str, &'a Argument<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        self.0
            .next()
            .map(|(name, argument)| (name.as_str(), argument))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}
