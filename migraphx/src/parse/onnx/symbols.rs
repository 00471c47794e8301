//! Lengths for the symbols in a model's dimensions. The C API takes only whole shapes.

use std::collections::BTreeSet;

use model_check::onnx::{Declared, Dimension};

use super::options::OnnxOptions;
use crate::error::{Result, ensure};
use crate::value::DynamicDimension;

impl OnnxOptions {
    /// These options, with a whole shape for each of `inputs` that has a symbol which is set.
    pub(super) fn with_symbols_applied(&self, inputs: &[Declared]) -> Result<Self> {
        let known: BTreeSet<&str> = inputs.iter().flat_map(symbols).collect();
        for name in self.symbols.keys() {
            let names = |symbol: &&str| symbol == name || terms(symbol).any(|term| term == name);
            ensure!(
                known.iter().any(names),
                InvalidModel,
                "the options give a length for {name:?}, but the symbols of its inputs are {known:?}"
            );
        }
        let default = self.default_dimension.clone().unwrap_or(1.into());
        let resolve = |dimension: &Dimension| match dimension {
            Dimension::Fixed(length @ 1..) => (*length).into(),
            Dimension::Symbol(symbol) => self.symbol(symbol).unwrap_or(default.clone()),
            _ => default.clone(),
        };
        let mut applied = self.clone();
        for input in inputs {
            if symbols(input).any(|symbol| self.symbol(symbol).is_some()) {
                let dimensions = input.dimensions.iter().flatten().map(resolve).collect();
                applied
                    .inputs
                    .entry(input.name.clone())
                    .or_insert(dimensions);
            }
        }
        Ok(applied)
    }

    /// The symbols of `inputs` that become 1 because nothing sets them.
    pub(super) fn unset_symbols<'a>(&self, inputs: &'a [Declared]) -> BTreeSet<&'a str> {
        let is_open = |input: &&Declared| !self.inputs.contains_key(&input.name);
        let symbols = inputs.iter().filter(is_open).flat_map(symbols);
        symbols
            .filter(|symbol| self.default_dimension.is_none() && self.symbol(symbol).is_none())
            .collect()
    }

    /// Exporters write a sum, such as `past_length + 1`, as one symbol.
    fn symbol(&self, symbol: &str) -> Option<DynamicDimension> {
        let sum = || {
            let (min, max) = terms(symbol).try_fold((0_usize, 0_usize), |(min, max), term| {
                let number = || term.parse::<usize>().ok().map(DynamicDimension::from);
                let range = self.symbols.get(term).cloned().or_else(number)?.range();
                Some((
                    min.checked_add(*range.start())?,
                    max.checked_add(*range.end())?,
                ))
            })?;
            Some(DynamicDimension::new(min..=max))
        };
        self.symbols
            .get(symbol)
            .cloned()
            .or_else(|| symbol.contains('+').then(sum)?)
    }
}

fn terms(symbol: &str) -> impl Iterator<Item = &str> {
    symbol.split('+').map(str::trim)
}

fn symbols(input: &Declared) -> impl Iterator<Item = &str> {
    input
        .dimensions
        .iter()
        .flatten()
        .filter_map(|dimension| match dimension {
            Dimension::Symbol(symbol) => Some(symbol.as_str()),
            _ => None,
        })
}
