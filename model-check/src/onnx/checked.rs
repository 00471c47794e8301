//! The check of a whole model, and what it leaves for the parser.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::graph::call::Context;
use super::graph::inputs;
use super::graph::proto::{Graph, Model};
use super::graph::settings::Settings;
use super::graph::store::Store;
use super::graph::value::Data;
use super::walk::Walk;
use crate::fault::Result;
use crate::protobuf::edit::{self, Edit, Message};
use crate::protobuf::source::Source;
use crate::rules::InputRules;

/// A model that has passed the check.
pub struct Checked<'a> {
    store: Store<'a>,
    graph: Graph,
    /// The nodes of the main graph, in the order in which they were checked.
    order: Vec<usize>,
    rules: InputRules,
    edits: Vec<Edit>,
    warnings: Vec<String>,
}

/// Checks a model. `folder` is that of its file, if it has one.
pub fn check<'a>(
    source: Source<'a>,
    folder: Option<&Path>,
    settings: &Settings,
) -> Result<Checked<'a>> {
    let (mut store, graph) = read(source, settings.external_data.as_deref().or(folder))?;
    inputs::check_overrides(&graph, settings)?;
    let mut walk = Walk::new(Context::new(&mut store), settings);
    let parameters = inputs::parameters(&graph).into_iter();
    walk.graph(
        &graph,
        parameters.map(|input| Data::input(&input.name)).collect(),
    )?;
    let Context {
        mut rules,
        edits,
        warnings,
        ..
    } = walk.context;
    rules.sort();
    Ok(Checked {
        order: walk.order,
        store,
        graph,
        rules,
        edits,
        warnings,
    })
}

/// The real paths of the files that hold a model's external data, which lie in `folder`.
///
/// This checks the tensors, and neither reads them nor looks at the operators.
pub fn external_files(source: Source, folder: Option<&Path>) -> Result<Vec<PathBuf>> {
    let (store, _) = read(source, folder)?;
    Ok(store.folder.files().map(Path::to_owned).collect())
}

fn read<'a>(mut source: Source<'a>, folder: Option<&Path>) -> Result<(Store<'a>, Graph)> {
    let graph = Model::read_graph(&mut source)?;
    let mut store = Store::new(source, folder);
    for graph in graph.with_subgraphs() {
        store.check_graph(graph)?;
    }
    Ok((store, graph))
}

impl Checked<'_> {
    /// The names of the outputs, in their order.
    pub fn outputs(&self) -> impl Iterator<Item = &str> {
        self.graph.outputs.iter().map(|output| output.name.as_str())
    }

    /// What each run must check of its inputs.
    pub fn rules(&self) -> &InputRules {
        &self.rules
    }

    /// A sentence for each operator of which MIGraphX gets some values wrong.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Whether any node holds a graph.
    pub fn has_subgraphs(&self) -> bool {
        self.graph.with_subgraphs().len() > 1
    }

    /// Whether any tensor lies in another file.
    pub fn has_external_data(&self) -> bool {
        self.store.folder.files().next().is_some()
    }

    /// The model that MIGraphX is to parse in the place of this one, if any node had to be replaced.
    pub fn rewritten(&mut self) -> Result<Option<Vec<u8>>> {
        let copy = || edit::apply(&mut self.store.source, self.edits.clone());
        (!self.edits.is_empty()).then(copy).transpose()
    }

    /// Names the node at which MIGraphX's parser gives up, which it does not say itself.
    ///
    /// `fails` is given models that stop short, as many as the number of nodes has bits, and says
    /// whether the parser still gives up in that way.
    pub fn first_failing_node(&mut self, mut fails: impl FnMut(&[u8]) -> bool) -> Option<String> {
        let node = |place: usize| &self.graph.nodes[self.order[place]];
        let Range { mut start, mut end } = 0..self.order.len().checked_sub(1)?;
        while start < end {
            let last = start.midpoint(end);
            let cut = |place| (node(place).span.clone(), Message::default());
            let edits = (last + 1..self.order.len())
                .map(cut)
                .chain(self.edits.clone());
            if fails(&edit::apply(&mut self.store.source, edits.collect()).ok()?) {
                end = last;
            } else {
                start = last + 1;
            }
        }
        Some(node(start).to_string())
    }
}

impl fmt::Debug for Checked<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checked")
            .field("rules", &self.rules)
            .field("warnings", &self.warnings)
            .finish_non_exhaustive()
    }
}
