//! Builds small ONNX models, sound or damaged, so that tests need no model files.
//!
//! ```
//! use testkit::onnx::{Graph, Node, Tensor, Type};
//!
//! let model: Vec<u8> = Graph::new()
//!     .input("x", Type::F32, &[1, 2])
//!     .initializer("bias", Tensor::new(&[2], &[0.5f32, -0.5]))
//!     .op("Add", &["x", "bias"], "sum")
//!     .node(Node::new("Softmax", &["sum"], &["y"]).attr("axis", 1))
//!     .output("y")
//!     .model();
//! ```
//!
//! Nothing is validated: what a test writes is what the file holds. The field numbers are those
//! of `onnx.proto`.

/// An encoded protobuf message, for fields and formats that the builders do not cover.
#[derive(Clone, Debug, Default)]
pub struct Message(Vec<u8>);

impl Message {
    /// A message with no fields.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends an integer field.
    pub fn int(self, field: u32, value: i64) -> Self {
        self.varint(field as usize * 8).varint(value as usize)
    }

    /// Appends a `float` field.
    pub fn float(self, field: u32, value: f32) -> Self {
        self.varint(field as usize * 8 + 5)
            .raw(&value.to_le_bytes())
    }

    /// Appends a string, bytes or a nested message.
    pub fn bytes(self, field: u32, value: impl AsRef<[u8]>) -> Self {
        let value = value.as_ref();
        self.varint(field as usize * 8 + 2)
            .varint(value.len())
            .raw(value)
    }

    fn varint(mut self, value: usize) -> Self {
        prost::encode_length_delimiter(value, &mut self.0).expect("a vector takes any write");
        self
    }

    fn raw(mut self, bytes: &[u8]) -> Self {
        self.0.extend(bytes);
        self
    }

    fn ints(self, field: u32, values: &[i64]) -> Self {
        values
            .iter()
            .fold(self, |message, &value| message.int(field, value))
    }

    fn floats(self, field: u32, values: &[f32]) -> Self {
        values
            .iter()
            .fold(self, |message, &value| message.float(field, value))
    }

    fn strings(self, field: u32, values: &[&str]) -> Self {
        values
            .iter()
            .fold(self, |message, value| message.bytes(field, value))
    }
}

impl AsRef<[u8]> for Message {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// An ONNX element type, by its number in `TensorProto.DataType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type(pub i64);

#[allow(missing_docs)]
impl Type {
    pub const F32: Self = Self(1);
    pub const U8: Self = Self(2);
    pub const I8: Self = Self(3);
    pub const I32: Self = Self(6);
    pub const I64: Self = Self(7);
    pub const BOOL: Self = Self(9);
    pub const F16: Self = Self(10);
    pub const F64: Self = Self(11);
}

/// A Rust type that a [`Tensor`] can hold.
pub trait Element: Copy {
    /// The ONNX type.
    const TYPE: Type;
    /// Appends the value as ONNX stores it in `raw_data`.
    fn append(self, data: &mut Vec<u8>);
}

macro_rules! elements {
    ($($rust:ty => $onnx:ident),*) => {$(
        impl Element for $rust {
            const TYPE: Type = Type::$onnx;
            fn append(self, data: &mut Vec<u8>) {
                data.extend(self.to_le_bytes());
            }
        }
    )*};
}
elements!(f32 => F32, f64 => F64, u8 => U8, i8 => I8, i32 => I32, i64 => I64);

impl Element for bool {
    const TYPE: Type = Type::BOOL;
    fn append(self, data: &mut Vec<u8>) {
        data.push(self.into());
    }
}

/// A `TensorProto`. Its bytes (`as_ref`) are what a `.pb` file of test data holds.
#[derive(Clone, Debug)]
pub struct Tensor(Message);

impl Tensor {
    /// A tensor with `values` in `raw_data`.
    pub fn new<T: Element>(dims: &[i64], values: &[T]) -> Self {
        let mut data = Vec::new();
        values.iter().for_each(|value| value.append(&mut data));
        Self::without_data(T::TYPE, dims).raw_data(&data)
    }

    /// A tensor of rank 0.
    pub fn scalar<T: Element>(value: T) -> Self {
        Self::new(&[], &[value])
    }

    /// A list of `int64`, as shapes, axes and indices are.
    pub fn list(values: &[i64]) -> Self {
        Self::new(&[values.len() as i64], values)
    }

    /// A type and dimensions, to which the methods below add data.
    pub fn without_data(element: Type, dims: &[i64]) -> Self {
        Self(Message::new().ints(1, dims).int(2, element.0))
    }

    /// Sets `raw_data`.
    pub fn raw_data(self, data: &[u8]) -> Self {
        Self(self.0.bytes(9, data))
    }

    /// Appends to `float_data`.
    pub fn float_data(self, values: &[f32]) -> Self {
        Self(self.0.floats(4, values))
    }

    /// Appends to `int32_data`, which holds every type of 32 bits or fewer except `float`.
    pub fn int32_data(self, values: &[i64]) -> Self {
        Self(self.0.ints(5, values))
    }

    /// Appends to `int64_data`.
    pub fn int64_data(self, values: &[i64]) -> Self {
        Self(self.0.ints(7, values))
    }

    /// Puts the data in another file: `&[("location", "weights.bin"), ("offset", "0")]`.
    pub fn external(self, entries: &[(&str, &str)]) -> Self {
        Self(
            entries
                .iter()
                .fold(self.0.int(14, 1), |tensor, (key, value)| {
                    tensor.bytes(13, Message::new().bytes(1, key).bytes(2, value))
                }),
        )
    }

    /// Sets the name.
    pub fn named(self, name: &str) -> Self {
        Self(self.0.bytes(8, name))
    }
}

impl AsRef<[u8]> for Tensor {
    fn as_ref(&self) -> &[u8] {
        self.0.as_ref()
    }
}

/// The value of a node's attribute.
#[derive(Clone, Debug)]
pub struct Attribute(Message);

macro_rules! attributes {
    ($($value:ident: $rust:ty => $kind:literal, $method:ident($field:literal, $encoded:expr);)*) => {$(
        impl From<$rust> for Attribute {
            fn from($value: $rust) -> Self {
                Self(Message::new().int(20, $kind).$method($field, $encoded))
            }
        }
    )*};
}
attributes! {
    value: f32 => 1, float(2, value);
    value: i64 => 2, int(3, value);
    value: &str => 3, bytes(4, value);
    value: Tensor => 4, bytes(5, value);
    value: Graph => 5, bytes(6, value.0);
    values: &[f32] => 6, floats(7, values);
    values: &[i64] => 7, ints(8, values);
    value: Type => 2, int(3, value.0);
}

impl<const N: usize> From<[i64; N]> for Attribute {
    fn from(values: [i64; N]) -> Self {
        values.as_slice().into()
    }
}

/// One operator of a graph.
#[derive(Clone, Debug)]
pub struct Node(Message);

impl Node {
    /// An operator with the values that it reads and writes. `""` leaves an optional one out.
    pub fn new(operator: &str, inputs: &[&str], outputs: &[&str]) -> Self {
        Self(
            Message::new()
                .strings(1, inputs)
                .strings(2, outputs)
                .bytes(4, operator),
        )
    }

    /// Adds an attribute.
    pub fn attr(self, name: &str, value: impl Into<Attribute>) -> Self {
        Self(self.0.bytes(5, value.into().0.bytes(1, name)))
    }
}

/// A graph: a whole model, or the body of an `If`, `Loop` or `Scan`.
#[derive(Clone, Debug, Default)]
pub struct Graph(Message);

impl Graph {
    /// An empty graph.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an input with fixed dimensions.
    pub fn input(self, name: &str, element: Type, dims: &[i64]) -> Self {
        self.declare(
            name,
            element,
            dims.iter().map(|&dim| Message::new().int(1, dim)),
        )
    }

    /// Adds an input whose dimensions are numbers or names: `&["batch", "4"]`.
    pub fn symbolic_input(self, name: &str, element: Type, dims: &[&str]) -> Self {
        let dims = dims.iter().map(|dim| match dim.parse() {
            Ok(number) => Message::new().int(1, number),
            Err(_) => Message::new().bytes(2, dim),
        });
        self.declare(name, element, dims)
    }

    fn declare(self, name: &str, element: Type, dims: impl Iterator<Item = Message>) -> Self {
        let shape = dims.fold(Message::new(), |shape, dim| shape.bytes(1, dim));
        let tensor_type = Message::new().int(1, element.0).bytes(2, shape);
        let value_type = Message::new().bytes(1, tensor_type);
        Self(
            self.0
                .bytes(11, Message::new().bytes(1, name).bytes(2, value_type)),
        )
    }

    /// Adds a constant.
    pub fn initializer(self, name: &str, tensor: Tensor) -> Self {
        Self(self.0.bytes(5, tensor.named(name)))
    }

    /// Adds a node.
    pub fn node(self, node: Node) -> Self {
        Self(self.0.bytes(1, node.0))
    }

    /// Adds a node that has one output and no attributes.
    pub fn op(self, operator: &str, inputs: &[&str], output: &str) -> Self {
        self.node(Node::new(operator, inputs, &[output]))
    }

    /// Makes a value an output. Its type is left out, since MIGraphX infers it.
    pub fn output(self, name: &str) -> Self {
        Self(self.0.bytes(12, Message::new().bytes(1, name)))
    }

    /// The bytes of an `.onnx` file with this graph, at opset 18.
    pub fn model(&self) -> Vec<u8> {
        self.model_with_opset(18)
    }

    /// The bytes of an `.onnx` file with this graph, at the given opset.
    pub fn model_with_opset(&self, opset: i64) -> Vec<u8> {
        Message::new()
            .int(1, 8)
            .bytes(7, &self.0)
            .bytes(8, Message::new().int(2, opset))
            .0
    }
}
