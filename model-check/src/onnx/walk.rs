//! Follows the values of a graph from node to node, and into branches and loops.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::mem;

use super::graph::call::{Call, Findings, constant};
use super::graph::inputs;
use super::graph::proto::{Graph, Node, ValueInfo};
use super::graph::settings::Settings;
use super::graph::store::Store;
use super::graph::value::{Data, Dims, Value};
use super::modules::Modules;
use super::{ops, workarounds};
use crate::element::Element;
use crate::fault::{Result, ensure, fault};
use crate::limits::{self, MAX_CHAIN, MAX_COUNT};
use crate::order;
use crate::rules::InputRules;

pub(super) struct Walk<'m> {
    store: Store<'m>,
    pub(super) findings: Findings,
    settings: &'m Settings,
    scope: HashMap<&'m str, Value<'m>>,
    /// The names in `scope`, oldest first.
    defined: Vec<&'m str>,
    modules: Modules,
    /// The order of the nodes in the graph that was finished last.
    pub(super) order: Vec<usize>,
}

impl<'m> Walk<'m> {
    pub(super) fn new(store: Store<'m>, settings: &'m Settings) -> Self {
        Self {
            store,
            findings: Findings::default(),
            settings,
            scope: HashMap::new(),
            defined: Vec::new(),
            modules: Modules::default(),
            order: Vec::new(),
        }
    }

    /// Checks a graph and gives its outputs. `supplied` is what is known of its first inputs.
    pub(super) fn graph(
        &mut self,
        graph: &'m Graph,
        supplied: Vec<Data<'m>>,
    ) -> Result<Vec<Value<'m>>> {
        let outer = self.defined.len();
        let outputs = self
            .define_operands(graph, supplied)
            .and_then(|()| self.nodes(graph));
        for name in self.defined.drain(outer..) {
            self.scope.remove(name);
        }
        outputs
    }

    /// As [`Self::graph`], for one that becomes a module of its own.
    fn module(&mut self, graph: &'m Graph, supplied: Vec<Data<'m>>) -> Result<Vec<Value<'m>>> {
        let outer = self.modules.enter();
        let outputs = self.graph(graph, supplied);
        self.modules.leave(outer);
        outputs
    }

    fn define_operands(&mut self, graph: &'m Graph, supplied: Vec<Data<'m>>) -> Result<()> {
        self.modules.record_operands(graph);
        // Of two initializers with one name, MIGraphX keeps the last.
        for tensor in graph.initializers.iter().rev() {
            let value = constant(&mut self.store, tensor)?;
            self.define(&tensor.name, value);
        }
        let mut supplied = supplied.into_iter();
        for input in inputs::parameters(graph) {
            let value = inputs::value(input, self.settings)
                .map_err(|fault| fault.within(format_args!("the input {:?}", input.name)))?;
            self.define(
                &input.name,
                value.with_data(supplied.next().unwrap_or_default()),
            );
        }
        Ok(())
    }

    /// As in MIGraphX, the first value of a name stays.
    fn define(&mut self, name: &'m str, value: Value<'m>) {
        if let (false, Entry::Vacant(entry)) = (name.is_empty(), self.scope.entry(name)) {
            entry.insert(value);
            self.defined.push(name);
        }
    }

    fn nodes(&mut self, graph: &'m Graph) -> Result<Vec<Value<'m>>> {
        let mut makers = HashMap::new();
        for (index, node) in graph.nodes.iter().enumerate() {
            let is_new =
                |name: &&String| !name.is_empty() && !self.scope.contains_key(name.as_str());
            for name in node.outputs.iter().filter(is_new) {
                makers.entry(name).or_insert(index);
            }
        }
        let maker = |name| makers.get(name).copied();
        let feeds = graph
            .nodes
            .iter()
            .map(|node| node.inputs.iter().filter_map(maker));
        let order = order::sorted(&Vec::from_iter(feeds.map(Iterator::collect)))?;
        for node in order.iter().map(|&index| &graph.nodes[index]) {
            self.node(node).map_err(|fault| fault.within(node))?;
        }
        self.order = order;
        ensure!(!graph.outputs.is_empty(), "its graph has no outputs");
        let output = |ValueInfo { name, .. }: &ValueInfo| {
            let value = self.scope.get(name.as_str()).cloned();
            value.ok_or_else(|| fault!("nothing makes its output {name:?}"))
        };
        graph.outputs.iter().map(output).collect()
    }

    fn node(&mut self, node: &'m Node) -> Result<()> {
        // MIGraphX itself reports a name that nothing makes.
        let args: Vec<_> = node
            .inputs
            .iter()
            .map(|name| self.scope.get(name.as_str()).cloned().unwrap_or_default())
            .collect();
        ops::check_signature(node, &args)?;
        let results = match node.operator.as_str() {
            "If" => self.branches(node, &args[0])?,
            "Loop" => self.repeat(node, &args)?,
            "Scan" => self.scan(node, &args)?,
            _ => {
                let mut call = self.call(node, &args);
                let results = ops::infer(&mut call)?;
                workarounds::apply(&mut call, &results)?;
                results
            }
        };
        workarounds::name_outputs(&mut self.call(node, &args))?;
        self.modules.record_node(node, &args, &results);
        let varies = args.iter().any(|arg| arg.varies)
            && !matches!(node.operator.as_str(), "Shape" | "Size");
        let longest = |values: &[Value]| values.iter().map(|value| value.chain).max().unwrap_or(0);
        // An operator that MIGraphX expands into a chain reports that chain in its result.
        let chain = longest(&args).max(longest(&results)) + 1;
        ensure!(
            chain <= MAX_CHAIN,
            "it ends a chain of operators that is longer than the limit of {MAX_CHAIN}"
        );
        let mut results = results.into_iter();
        for name in &node.outputs {
            let mut result = results.next().unwrap_or_default();
            result.lens().map(limits::elements).transpose()?;
            let hollow = result.elements() == Some(0) && args.first().is_none_or(|arg| arg.hollow);
            (result.varies, result.chain, result.hollow) = (varies, chain, hollow);
            self.define(name, result);
        }
        Ok(())
    }

    fn call<'c>(&'c mut self, node: &'m Node, args: &'c [Value<'m>]) -> Call<'c, 'm> {
        let (store, findings) = (&mut self.store, &mut self.findings);
        Call {
            node,
            args,
            store,
            findings,
        }
    }

    fn branches(&mut self, node: &'m Node, condition: &Value<'m>) -> Result<Vec<Value<'m>>> {
        let [then, otherwise] = [
            subgraph(node, "then_branch")?,
            subgraph(node, "else_branch")?,
        ];
        ensure!(
            [then, otherwise]
                .iter()
                .all(|graph| inputs::parameters(graph).is_empty()),
            "a branch has inputs"
        );
        // MIGraphX parses only the branch that a constant condition takes.
        if let Some(&[taken]) = condition.ints() {
            return self.graph(if taken != 0 { then } else { otherwise }, Vec::new());
        }
        if condition.varies {
            self.modules.claim_name(node)?;
        }
        let (first, first_rules) = self.branch(then);
        let (second, second_rules) = self.branch(otherwise);
        self.findings
            .rules
            .add_all(first_rules.common(&second_rules));
        let (first, second) = match (first, second) {
            // The condition may be a constant that was not followed, and the fault in dead code.
            (Ok(_), Err(_)) | (Err(_), Ok(_)) if !condition.varies => return Ok(Vec::new()),
            (first, second) => (first?, second?),
        };
        let either = |(one, other): (&Value<'m>, &Value<'m>)| Value {
            element: one.element,
            dims: if one.dims == other.dims {
                one.dims.clone()
            } else {
                Dims::Unknown
            },
            chain: one.chain.max(other.chain),
            ..Value::default()
        };
        Ok(first.iter().zip(&second).map(either).collect())
    }

    /// Checks a graph that may not run, and keeps its rules apart.
    fn branch(&mut self, graph: &'m Graph) -> (Result<Vec<Value<'m>>>, InputRules) {
        let outer = mem::take(&mut self.findings.rules);
        let outputs = self.module(graph, Vec::new());
        (outputs, mem::replace(&mut self.findings.rules, outer))
    }

    fn repeat(&mut self, node: &'m Node, args: &[Value<'m>]) -> Result<Vec<Value<'m>>> {
        let body = subgraph(node, "body")?;
        let (trips, carried) = (&args[0], args.len() - 2);
        check_body(body, args.len(), carried + 1)?;
        let runs_to_the_end =
            keeps_going(body) && (node.inputs[1].is_empty() || args[1].single() != Some(0));
        let counter = match trips.single() {
            Some(trips @ 1..) if runs_to_the_end => Data::Extremes(0, trips - 1),
            _ => Data::Unknown,
        };
        self.modules.claim_name(node)?;
        let outputs = self.module(body, vec![counter])?;
        ensure!(
            outputs[0]
                .element
                .is_none_or(|element| element == Element::BOOL),
            "its body's condition is not bool"
        );
        ensure!(
            trips.element.is_none_or(|element| element == Element::I64),
            "its trip count is not int64"
        );

        for (before, after) in args[2..].iter().zip(&outputs[1..]) {
            let types = before.element.zip(after.element);
            ensure!(
                types.is_none_or(|(before, after)| before == after),
                "its body changes the type of a value"
            );
            if let (Some(before), Some(after)) = (before.lens_or_one(), after.lens_or_one()) {
                ensure!(
                    before == after,
                    "MIGraphX cannot let a value of a loop change from {before:?} to {after:?}"
                );
            }
        }

        // MIGraphX stacks these outputs in a buffer of fixed size, and writes on past its end.
        let stacked = &outputs[carried + 1..];
        if !stacked.is_empty() {
            let room = trips
                .single()
                .unwrap_or(self.settings.default_loop_iterations.into());
            let room = room.min(self.settings.limit_loop_iterations.into());
            for lens in stacked.iter().filter_map(Value::lens) {
                limits::elements(&[&[room], lens].concat())?;
            }
            if runs_to_the_end && (trips.varies || trips.single().is_some()) {
                let role = "trip count (the options' loop iterations set its limit)";
                self.call(node, args)
                    .demand_within(role, trips, i64::MIN..=room)?;
            }
        }
        Ok(outputs[1..].iter().map(Value::same_type).collect())
    }

    fn scan(&mut self, node: &'m Node, args: &[Value<'m>]) -> Result<Vec<Value<'m>>> {
        let body = subgraph(node, "body")?;
        let call = self.call(node, args);
        let scanned =
            call.int_within("num_scan_inputs", 0, 1..=MAX_COUNT.min(args.len() as i64))?;
        check_body(body, args.len(), args.len() - scanned as usize)?;
        for name in body.inputs.iter().map(|input| input.name.as_str()) {
            let numbered = name
                .strip_prefix("state_var")
                .is_some_and(|number| number.parse::<u32>().is_ok());
            ensure!(
                !numbered && !["iter", "cond"].contains(&name),
                "MIGraphX reserves the name of its input {name:?}"
            );
        }
        self.modules.claim_name(node)?;
        Ok(self
            .module(body, Vec::new())?
            .iter()
            .map(Value::same_type)
            .collect())
    }
}

fn subgraph<'m>(node: &'m Node, name: &str) -> Result<&'m Graph> {
    node.attribute(name)
        .and_then(|attribute| Some(&*attribute.graph.as_ref()?.0))
        .ok_or_else(|| fault!("it has no {name}"))
}

fn check_body(body: &Graph, inputs: usize, least_outputs: usize) -> Result<()> {
    let (taken, given) = (inputs::parameters(body).len(), body.outputs.len());
    ensure!(
        taken == inputs,
        "it has {inputs} inputs, but its body has {taken}"
    );
    ensure!(
        given >= least_outputs,
        "its body has {given} outputs, and needs at least {least_outputs}"
    );
    Ok(())
}

/// Whether a loop's body hands its condition straight on, as that of a `for` loop does.
fn keeps_going(body: &Graph) -> bool {
    let (taken, given) = (&inputs::parameters(body)[1].name, &body.outputs[0].name);
    let copies = |node: &Node| {
        node.operator == "Identity" && node.inputs.contains(taken) && node.outputs.contains(given)
    };
    taken == given || body.nodes.iter().any(copies)
}
