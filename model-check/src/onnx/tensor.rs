//! A tensor in a file of its own, as ONNX's test data has them.

use std::path::Path;

use super::graph::proto::Tensor;
use super::graph::store::Store;
use crate::element::Element;
use crate::fault::{FaultKind, Result};
use crate::protobuf::source::Source;
use crate::protobuf::wire;

/// The contents of a `TensorProto`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TensorData {
    /// The type of the elements.
    pub element: Element,
    /// The dimensions.
    pub lengths: Vec<usize>,
    /// Little-endian, and exactly as long as `lengths` need.
    pub data: Vec<u8>,
}

/// Reads one `TensorProto`. `folder` is that of its file, if it has one.
pub fn tensor(source: Source, folder: Option<&Path>) -> Result<TensorData> {
    read(source, folder).map_err(|fault| fault.of(FaultKind::File))
}

fn read(mut source: Source, folder: Option<&Path>) -> Result<TensorData> {
    let mut tensor = Tensor::default();
    (tensor.message, tensor.span) = (wire::decode_file(&mut source)?, 0..source.len());
    let mut store = Store::new(source, folder);
    store.check(&tensor)?;
    Ok(TensorData {
        element: Element::new(tensor.element.into())?,
        lengths: tensor.dims.iter().map(|&len| len as usize).collect(),
        data: store.data(&tensor)?,
    })
}
