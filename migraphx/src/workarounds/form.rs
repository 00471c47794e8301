//! A program's instructions, read from its saved form and rewritten there. The C API can neither
//! list nor change them.

use std::collections::HashMap;

use rmpv::Value;

use crate::error::{Result, bail};
use crate::ffi::mxr::{self, Node};
use crate::value::{Argument, Operation, Shape};

/// A saved program.
pub(crate) struct Form<'a> {
    saved: Node<'a>,
    pub(crate) modules: Vec<(&'a str, Vec<Instruction<'a>>)>,
    by_output: HashMap<&'a str, Instruction<'a>>,
}

/// One instruction of a [`Form`]. What a damaged one lacks reads as empty.
#[derive(Clone, Copy)]
pub(crate) struct Instruction<'a>(pub(crate) Node<'a>);

impl<'a> Form<'a> {
    pub(crate) fn read(saved: Node<'a>) -> Result<Self> {
        let (mut modules, mut by_output) = (Vec::new(), HashMap::new());
        for (name, module) in saved.field("modules")?.entries() {
            let instructions = Vec::from_iter(module.field("nodes")?.items().map(Instruction));
            by_output.extend(instructions.iter().map(|&each| (each.output(), each)));
            modules.push((name.text()?, instructions));
        }
        Ok(Self {
            saved,
            modules,
            by_output,
        })
    }

    pub(crate) fn module(&self, name: &str) -> &[Instruction<'a>] {
        let found = self.modules.iter().find(|(other, _)| *other == name);
        found.map_or(&[], |(_, instructions)| instructions)
    }

    /// The instructions of every module.
    pub(crate) fn instructions(&self) -> impl Iterator<Item = Instruction<'a>> {
        self.modules.iter().flat_map(|(_, all)| all).copied()
    }

    /// The instruction whose result has this name.
    pub(crate) fn source(&self, value: &str) -> Result<Instruction<'a>> {
        match self.by_output.get(value) {
            Some(&instruction) => Ok(instruction),
            None => bail!(InvalidFile, "no instruction makes the value `{value}`"),
        }
    }

    /// The program with these edits, as MIGraphX loads it. Cache keys depend on every byte.
    pub(crate) fn encode(&self, mut edits: Edits<'a>) -> Result<Vec<u8>> {
        let mut modules = Vec::new();
        for (name, instructions) in &self.modules {
            let nodes = instructions.iter().flat_map(|each| {
                let replacement = edits.0.remove(each.output());
                replacement.unwrap_or_else(|| vec![each.0.0.to_owned()])
            });
            let module = self.saved.field("modules")?.field(name)?;
            modules.push(((*name).into(), module.with_field("nodes", nodes.collect())));
        }
        Ok(mxr::encode(
            &self.saved.with_field("modules", Value::Map(modules)),
        ))
    }
}

impl<'a> Instruction<'a> {
    fn text(self, key: &str) -> &'a str {
        self.0.field(key).and_then(Node::text).unwrap_or_default()
    }

    fn names(self, key: &str) -> Vec<&'a str> {
        let items = self.0.find(key).into_iter().flat_map(Node::items);
        items.flat_map(Node::text).collect()
    }

    pub(crate) fn operator(self) -> &'a str {
        self.text("name")
    }

    /// The name of the result, which no other instruction of the program has.
    pub(crate) fn output(self) -> &'a str {
        self.text("output")
    }

    pub(crate) fn inputs(self) -> Vec<&'a str> {
        self.names("inputs")
    }

    pub(crate) fn modules(self) -> Vec<&'a str> {
        self.names("module_inputs")
    }

    pub(crate) fn shape(self) -> Result<Shape> {
        Shape::from_saved(self.0.field("shape")?)
    }

    pub(crate) fn attribute(self, key: &str) -> Result<Node<'a>> {
        self.0.field("operator")?.field(key)
    }

    /// The name of the parameter that this is, if it is one.
    pub(crate) fn parameter(self) -> Option<&'a str> {
        self.0.find("operator")?.find("parameter")?.text().ok()
    }
}

/// What takes the place of some instructions. No two workarounds replace the same one.
#[derive(Default)]
pub(crate) struct Edits<'a>(HashMap<&'a str, Vec<Value>>);

impl<'a> Edits<'a> {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn replace(&mut self, old: Instruction<'a>) -> Block<'_, 'a> {
        let nodes = self.0.entry(old.output()).or_default();
        Block { old, nodes }
    }
}

/// The instructions that replace one. Loading works out their shapes.
pub(crate) struct Block<'e, 'a> {
    old: Instruction<'a>,
    nodes: &'e mut Vec<Value>,
}

impl Block<'_, '_> {
    /// Adds an instruction, and gives the name of its result.
    pub(crate) fn add(
        &mut self,
        operation: impl Into<Operation>,
        inputs: &[&str],
    ) -> Result<String> {
        self.push(self.fresh_name(), &operation.into(), inputs, Value::Nil)
    }

    pub(crate) fn literal(&mut self, tensor: &Argument<'_>) -> Result<String> {
        let data = Value::Binary(tensor.as_bytes().to_vec());
        let literal = mxr::map([("shape", tensor.shape().to_saved()), ("data", data)]);
        self.push(self.fresh_name(), &"@literal".into(), &[], literal)
    }

    /// Ends with an instruction whose result stands for the old one's.
    pub(crate) fn finish(mut self, operation: impl Into<Operation>, inputs: &[&str]) -> Result<()> {
        let output = self.old.output().to_owned();
        self.push(output, &operation.into(), inputs, Value::Nil)
            .map(drop)
    }

    /// Ends with the old instruction, on these inputs.
    pub(crate) fn keep(self, inputs: &[impl AsRef<str>]) {
        let inputs = inputs.iter().map(AsRef::as_ref).collect();
        self.nodes.push(self.old.0.with_field("inputs", inputs));
    }

    fn fresh_name(&self) -> String {
        format!("{}:@new{}", self.old.output(), self.nodes.len())
    }

    fn push(
        &mut self,
        output: String,
        operation: &Operation,
        inputs: &[&str],
        literal: Value,
    ) -> Result<String> {
        self.nodes.push(mxr::map([
            ("output", output.as_str().into()),
            ("name", operation.name().into()),
            ("normalized", false.into()),
            ("operator", operation.to_saved(0)?),
            ("inputs", inputs.iter().copied().collect()),
            ("literal", literal),
        ]));
        Ok(output)
    }
}
