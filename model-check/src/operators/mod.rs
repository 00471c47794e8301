//! The rules of operators that both an ONNX graph and the builder can use.
//!
//! MIGraphX's parser turns a node into the instruction that the builder adds directly, so the two
//! need the same of their operands. Each describes its use of an operator as a [`Site`].

pub(crate) mod indices;
pub(crate) mod layers;
pub(crate) mod site;
pub(crate) mod sizes;

/// Whether `name` is one of the words of `list`.
pub(crate) fn is_listed(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == name)
}
