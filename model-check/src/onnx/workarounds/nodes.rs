//! Writes the nodes that take the place of one. The field numbers are those of `onnx.proto`.

use std::mem;

use crate::element::Element;
use crate::onnx::graph::proto::{Attribute, Node};
use crate::protobuf::edit::{Edit, Message};

/// The nodes that take the place of one. Each method that adds one gives the name of its result.
pub(super) struct Nodes<'m> {
    original: &'m Node,
    encoded: Message,
    names: usize,
}

impl<'m> Nodes<'m> {
    pub(super) fn new(original: &'m Node) -> Self {
        Self {
            original,
            encoded: Message::default(),
            names: 0,
        }
    }

    /// The edit of the file, unless the original is to stay.
    pub(super) fn finish(&mut self) -> Option<Edit> {
        let encoded = mem::take(&mut self.encoded);
        (!encoded.as_ref().is_empty()).then(|| (self.original.field.clone(), encoded))
    }

    /// A name that is unique by the place of the original in the file.
    pub(super) fn name(&mut self) -> String {
        self.names += 1;
        format!("rewritten@{}.{}", self.original.field.start, self.names)
    }

    fn add(&mut self, node: Message) {
        self.encoded = mem::take(&mut self.encoded).bytes(1, node);
    }

    pub(super) fn op_with(
        &mut self,
        operator: &str,
        inputs: &[&str],
        attributes: &[Message],
    ) -> String {
        let name = self.name();
        self.add(node(operator, inputs, attributes).bytes(2, &name));
        name
    }

    pub(super) fn op(&mut self, operator: &str, inputs: &[&str]) -> String {
        self.op_with(operator, inputs, &[])
    }

    /// The original, on other operands.
    pub(super) fn again(&mut self, inputs: &[impl AsRef<[u8]>]) {
        let original = self.original;
        self.again_with(inputs, &original.outputs, &self.attributes_but(&[]));
    }

    pub(super) fn again_with(
        &mut self,
        inputs: &[impl AsRef<[u8]>],
        outputs: &[String],
        attributes: &[Message],
    ) {
        let named = |name: &String| {
            if name.is_empty() {
                self.name()
            } else {
                name.clone()
            }
        };
        let outputs = Vec::from_iter(outputs.iter().map(named));
        self.add(node(&self.original.operator, inputs, attributes).list(2, &outputs));
    }

    /// Makes `value` an output of the original, if it has that output.
    pub(super) fn output(&mut self, index: usize, value: &str) {
        let name = self.original.outputs.get(index);
        if let Some(name) = name.filter(|name| !name.is_empty()) {
            self.add(node("Identity", &[value], &[]).bytes(2, name));
        }
    }

    /// The original's attributes. Those that matter are numbers, text or lists of integers.
    pub(super) fn attributes_but(&self, dropped: &[&str]) -> Vec<Message> {
        let copy = |old: &Attribute| {
            let new = attribute(&old.name, old.kind).float(2, old.float);
            new.int(3, old.int).bytes(4, &old.text).ints(8, &old.ints)
        };
        let is_kept = |old: &&Attribute| !dropped.contains(&old.name.as_str());
        Vec::from_iter(self.original.attributes.iter().filter(is_kept).map(copy))
    }

    pub(super) fn cast(&mut self, value: &str, element: Element) -> String {
        self.op_with("Cast", &[value], &[int("to", element.number().into())])
    }

    /// A constant list of `int64`.
    pub(super) fn list(&mut self, values: &[i64]) -> String {
        self.op_with("Constant", &[], &[ints("value_ints", values)])
    }

    /// A constant of rank 0, of the type that the value `like` has.
    pub(super) fn scalar(&mut self, value: i64, like: &str) -> String {
        let wide = self.op_with("Constant", &[], &[int("value_int", value)]);
        self.op("CastLike", &[&wide, like])
    }

    /// Ones of these lengths, of the type that the value `like` has.
    pub(super) fn ones(&mut self, lens: &str, like: &str) -> String {
        let one = self.scalar(1, like);
        self.op("Expand", &[&one, lens])
    }

    /// An operator whose `axes` MIGraphX takes as an attribute in any opset.
    pub(super) fn along(&mut self, operator: &str, value: &str, axis: i64) -> String {
        self.op_with(operator, &[value], &[ints("axes", &[axis])])
    }

    /// The part of `value` from `start` to `end` along `axis`.
    pub(super) fn slice(&mut self, value: &str, [start, end, axis]: [i64; 3]) -> String {
        let bounds = [("starts", start), ("ends", end), ("axes", axis)];
        let bounds = bounds.map(|(name, bound)| ints(name, &[bound]));
        self.op_with("Slice", &[value], &bounds)
    }
}

fn node(operator: &str, inputs: &[impl AsRef<[u8]>], attributes: &[Message]) -> Message {
    let node = Message::default().list(1, inputs);
    node.bytes(4, operator).list(5, attributes)
}

fn attribute(name: &str, kind: i32) -> Message {
    Message::default().bytes(1, name).int(20, kind.into())
}

pub(super) fn int(name: &str, value: i64) -> Message {
    attribute(name, Attribute::INT).int(3, value)
}

pub(super) fn ints(name: &str, values: &[i64]) -> Message {
    attribute(name, Attribute::INTS).ints(8, values)
}
