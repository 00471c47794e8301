//! Looks at a model before MIGraphX does, and refuses what would crash it.
//!
//! MIGraphX trusts a model: it copies as many bytes as a tensor's dimensions say, and indexes with
//! whatever a node gives it. This module reads the model's structure, without its weights, follows
//! shapes and small constants through the graph, and tests what MIGraphX takes for granted. It
//! calls no C code and uses nothing else of the crate.

mod call;
mod element;
mod external;
mod fault;
mod inputs;
mod limits;
mod modules;
mod ops;
mod order;
mod proto;
mod rules;
mod settings;
mod source;
mod store;
mod tensorflow;
mod value;
mod walk;
mod wire;

use std::path::Path;

pub(crate) use element::Element;
pub(crate) use fault::Fault;
pub(crate) use limits::MAX_ELEMENTS;
pub(crate) use rules::{Deferred, Operand, Test};
pub(crate) use settings::Settings;
pub(crate) use source::Source;
pub(crate) use tensorflow::tensorflow;

use call::Context;
use external::Folder;
use fault::{Result, fault};
use store::Store;
use value::Data;
use walk::Walk;

/// What was learnt of a model that passed.
#[derive(Debug)]
pub(crate) struct Checked {
    pub(crate) outputs: Vec<String>,
    pub(crate) deferred: Deferred,
}

/// Checks an ONNX model. `folder` is that of its file, if it has one.
pub(crate) fn model(
    mut source: Source,
    folder: Option<&Path>,
    settings: &Settings,
) -> Result<Checked> {
    let graph = &main_graph(&mut source)?;
    let mut store = Store {
        source,
        folder: Folder::new(settings.external_data.as_deref().or(folder)),
    };
    for graph in graph.with_subgraphs() {
        store.check_graph(graph)?;
    }
    inputs::check_overrides(graph, settings)?;

    let mut walk = Walk::new(
        Context {
            store,
            rules: Deferred::default(),
        },
        settings,
    );
    walk.graph(
        graph,
        inputs::parameters(graph)
            .into_iter()
            .map(|input| Data::Input {
                name: &input.name,
                offset: 0,
                in_order: true,
            })
            .collect(),
    )?;
    Ok(Checked {
        outputs: names(&graph.outputs),
        deferred: walk.context.rules,
    })
}

/// The names of the inputs that a run supplies, and of the outputs.
pub(crate) fn signature(mut source: Source) -> Result<(Vec<String>, Vec<String>)> {
    let graph = main_graph(&mut source)?;
    Ok((names(inputs::parameters(&graph)), names(&graph.outputs)))
}

fn main_graph(source: &mut Source) -> Result<proto::Graph> {
    let model: proto::Model = wire::decode_file(source)?;
    model
        .graph
        .ok_or_else(|| fault!("it has no graph, so it is cut short or is not an ONNX model"))
}

fn names<'a>(values: impl IntoIterator<Item = &'a proto::ValueInfo>) -> Vec<String> {
    values.into_iter().map(|value| value.name.clone()).collect()
}

/// The contents of a `TensorProto`.
#[derive(Debug)]
pub(crate) struct TensorData {
    pub(crate) element: Element,
    pub(crate) lens: Vec<usize>,
    /// Little-endian, and exactly as long as `lens` need.
    pub(crate) data: Vec<u8>,
}

/// Reads a file that holds one `TensorProto`.
pub(crate) fn tensor(mut source: Source, folder: Option<&Path>) -> Result<TensorData> {
    let tensor = proto::Tensor {
        span: 0..source.len(),
        ..wire::decode_file(&mut source)?
    };
    let mut store = Store {
        source,
        folder: Folder::new(folder),
    };
    store.check(&tensor)?;
    Ok(TensorData {
        element: Element::new(tensor.element.into())?,
        lens: tensor.dims.iter().map(|&len| len as usize).collect(),
        data: store.data(&tensor)?,
    })
}
