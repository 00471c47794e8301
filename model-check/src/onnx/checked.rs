//! The check of a whole model, and what it leaves for the parser.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::graph::call::Findings;
use super::graph::inputs;
use super::graph::settings::Settings;
use super::graph::store::Store;
use super::graph::value::Data;
use super::walk::Walk;
use crate::fault::Result;
use crate::operators::site::Trace;
use crate::protobuf::edit::{self, Edit, Message};
use crate::protobuf::source::Source;
use crate::rules::InputRules;

/// What was learnt of a model that passed the check.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Checked {
    /// The names of the outputs, in their order.
    pub outputs: Vec<String>,
    /// What each run must check of its inputs.
    pub rules: InputRules,
    /// A sentence for each operator of which MIGraphX gets some values wrong.
    pub warnings: Vec<String>,
    /// Whether any node holds a graph.
    pub has_subgraphs: bool,
    /// Whether any node, in any graph, is a `GroupQueryAttention`.
    pub has_attention: bool,
    /// Whether any tensor lies in another file.
    pub has_external_data: bool,
    edits: Vec<Edit>,
    /// The place and the name of each node of the main graph, each after those that feed it.
    nodes: Vec<(Range<u64>, String)>,
}

/// Checks a model. `folder` is that of its file, if it has one.
///
/// # Errors
///
/// The first fault found, which names its node, tensor or input.
pub fn check(source: Source, folder: Option<&Path>, settings: &Settings) -> Result<Checked> {
    let mut store = Store::new(source, settings.external_data.as_deref().or(folder));
    let graph = store.read_graph()?;
    let has_external_data = !store.folder.files().is_empty();
    inputs::check_overrides(&graph, settings)?;
    let mut walk = Walk::new(store, settings);
    let parameters = inputs::parameters(&graph).into_iter();
    let supplied = parameters.map(|input| Data::Input(Trace::of(&input.name), true));
    walk.graph(&graph, supplied.collect())?;
    let nodes = walk.order.iter().map(|&index| &graph.nodes[index]);
    let Findings {
        rules,
        edits,
        warnings,
    } = walk.findings;
    let graphs = graph.with_subgraphs();
    let mut all_nodes = graphs.iter().flat_map(|graph| &graph.nodes);
    Ok(Checked {
        outputs: graph.outputs.iter().map(|info| info.name.clone()).collect(),
        rules: rules.sorted(),
        warnings,
        has_subgraphs: graphs.len() > 1,
        has_attention: all_nodes.any(|node| node.operator == "GroupQueryAttention"),
        has_external_data,
        edits,
        nodes: Vec::from_iter(nodes.map(|node| (node.field.clone(), node.to_string()))),
    })
}

/// The real paths of the files that hold a model's external data, which lie in `folder`.
///
/// This checks the tensors, and neither reads them nor looks at the operators.
pub fn external_files(source: Source, folder: Option<&Path>) -> Result<Vec<PathBuf>> {
    let mut store = Store::new(source, folder);
    store.read_graph().map(|_| store.folder.files())
}

impl Checked {
    /// What MIGraphX is to parse in the place of `model`, if any of its nodes had to be replaced.
    /// `model` has the bytes that were checked.
    pub fn rewritten(&self, mut model: Source) -> Result<Option<Vec<u8>>> {
        let copy = || edit::apply(&mut model, self.edits.clone());
        (!self.edits.is_empty()).then(copy).transpose()
    }

    /// Names the node of `model` at which MIGraphX's parser gives up, which it does not say itself.
    ///
    /// `fails` is given models that stop short, as many as the number of nodes has bits, and says
    /// whether the parser still gives up in that way.
    pub fn first_failing_node(
        &self,
        mut model: Source,
        fails: impl Fn(&[u8]) -> bool,
    ) -> Option<&str> {
        let passes = |&count: &usize| {
            let cuts = self.nodes[count..].iter().map(|node| node.0.clone());
            let cuts = cuts.map(|field| (field, Message::default()));
            let part = edit::apply(&mut model, cuts.chain(self.edits.clone()).collect());
            part.is_ok_and(|part| !fails(&part))
        };
        let counts = Vec::from_iter(1..self.nodes.len());
        Some(&self.nodes.get(counts.partition_point(passes))?.1)
    }
}
