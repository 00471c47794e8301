//! The inputs of a graph, with the dimensions that MIGraphX will give them.

use std::collections::{HashMap, HashSet};

use super::proto::{Dimension, Graph, ValueInfo};
use super::settings::Settings;
use super::value::{Dims, Value};
use crate::element::Element;
use crate::fault::{Result, ensure, fault};
use crate::limits::{self, MAX_COUNT};

/// The inputs that a run must supply. Old models list their initializers as inputs too.
pub(crate) fn parameters(graph: &Graph) -> Vec<&ValueInfo> {
    let constants: HashSet<_> = graph.initializers.iter().map(|each| &each.name).collect();
    let is_parameter = |input: &&ValueInfo| !constants.contains(&input.name);
    graph.inputs.iter().filter(is_parameter).collect()
}

/// MIGraphX ignores dimensions given for an unknown name, and accepts those of another rank.
pub(crate) fn check_overrides(graph: &Graph, settings: &Settings) -> Result<()> {
    let all = graph.with_subgraphs().into_iter().flat_map(parameters);
    let inputs: HashMap<&str, &ValueInfo> = all.map(|input| (input.name.as_str(), input)).collect();
    for (name, dims) in &settings.input_dimensions {
        let input = inputs.get(name.as_str()).ok_or_else(|| {
            let names: Vec<_> = parameters(graph).iter().map(|input| &input.name).collect();
            fault!("the options give dimensions for {name:?}, but its inputs are {names:?}")
        })?;
        let (given, declared) = (dims.len(), input.dims().map_or(dims.len(), <[_]>::len));
        // MIGraphX lets any input be made a scalar.
        ensure!(
            given == 0 || given == declared.max(1),
            "the options give {given} dimensions for its input {name:?}, which has {declared}"
        );
    }
    Ok(())
}

pub(crate) fn value<'m>(input: &ValueInfo, settings: &Settings) -> Result<Value<'m>> {
    ensure!(!input.name.is_empty(), "it has no name");
    let tensor = input.declared.tensor.as_ref();
    let tensor = tensor.ok_or_else(|| fault!("MIGraphX supports only tensors"))?;
    let to_len = |dim: Option<usize>| dim.map(|len| len.try_into().unwrap_or(i64::MAX));
    let resolve = |dim: &Dimension| match (dim.len.unwrap_or(0), &dim.symbol) {
        (len, _) if len.unsigned_abs() > MAX_COUNT as u64 => Err(fault!(
            "its dimension {len} is past the limit of {MAX_COUNT}"
        )),
        (1.., Some(_)) => Err(fault!("a dimension has both a length and a symbol")),
        (len @ 1.., None) => Ok(Some(len)),
        _ => Ok(to_len(settings.default_dimension)),
    };
    let declared = input.dims().unwrap_or_default().iter();
    let dims: Vec<Option<i64>> = match settings.input_dimensions.get(&input.name) {
        Some(dims) => dims.iter().copied().map(to_len).collect(),
        None => declared.map(resolve).collect::<Result<_>>()?,
    };
    let lens: Vec<i64> = dims.iter().map(|len| len.unwrap_or(1)).collect();
    limits::elements(&lens)?;
    Ok(Value {
        element: Some(Element::new(tensor.element.into())?),
        dims: if dims.contains(&None) {
            Dims::Rank(dims.len())
        } else {
            Dims::Fixed(lens.into())
        },
        varies: true,
        ..Value::default()
    })
}
