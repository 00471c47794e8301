//! Checks that tensors have the data that they claim, and reads it on request.

use std::path::Path;

use super::external::Folder;
use super::proto::{Graph, Payload, Tensor};
use crate::element::Element;
use crate::fault::{Result, ensure, fault};
use crate::limits;
use crate::protobuf::source::Source;
use crate::protobuf::wire;

/// The places where a model's tensors keep their data.
pub(crate) struct Store<'a> {
    pub(crate) source: Source<'a>,
    pub(crate) folder: Folder,
}

impl<'a> Store<'a> {
    /// With no folder, all external data is refused.
    pub(crate) fn new(source: Source<'a>, folder: Option<&Path>) -> Self {
        let folder = Folder::new(folder);
        Self { source, folder }
    }

    /// Checks the initializers and tensor attributes of one graph.
    pub(crate) fn check_graph(&mut self, graph: &Graph) -> Result<()> {
        for tensor in &graph.initializers {
            self.check(tensor)
                .map_err(|fault| fault.within(format_args!("the tensor {:?}", tensor.name)))?;
        }
        for (node, attribute) in graph.attributes() {
            if let Some(tensor) = &attribute.tensor {
                self.check(tensor)
                    .map_err(|fault| fault.within(format_args!("the tensor of {node}")))?;
            }
        }
        Ok(())
    }

    /// MIGraphX copies as much as the dimensions say, whatever the tensor holds.
    pub(crate) fn check(&mut self, tensor: &Tensor) -> Result<()> {
        let (element, bytes) = measure(tensor)?;
        let dims = &tensor.dims;
        ensure!(
            element.bits() != 4 || !dims.is_empty(),
            "MIGraphX does not support 4-bit scalars"
        );
        if !tensor.external.is_empty() {
            return self.folder.locate(&tensor.external, bytes).map(drop);
        }
        if let Some(held) = tensor.raw_bytes {
            ensure!(
                held == bytes,
                "it holds {held} bytes, but its dimensions {dims:?} need {bytes}"
            );
            return Ok(());
        }
        let held = match element {
            Element::F32 => tensor.floats,
            Element::F64 => tensor.doubles,
            Element::I64 => tensor.int64s,
            Element::U32 | Element::U64 => tensor.uint64s,
            _ => tensor.int32s,
        };
        let due = bytes / width(element) as u64;
        ensure!(
            held == due,
            "it holds {held} values, but its dimensions {dims:?} need {due}"
        );
        Ok(())
    }

    /// The little-endian data of a checked tensor.
    pub(crate) fn data(&mut self, tensor: &Tensor) -> Result<Vec<u8>> {
        let (element, bytes) = measure(tensor)?;
        if !tensor.external.is_empty() {
            let (path, span) = self.folder.locate(&tensor.external, bytes)?;
            let mut source =
                Source::open(path).map_err(|error| fault!("{path:?} cannot be read: {error}"))?;
            ensure!(
                span.end <= source.len(),
                "{path:?} changed while it was read"
            );
            return source.copy(span);
        }
        let payload: Payload = wire::decode(&mut self.source, tensor.span.clone())?;
        let narrow = |values: &[i64]| {
            values
                .iter()
                .flat_map(|value| value.to_le_bytes().into_iter().take(width(element)))
                .collect()
        };
        let data: Vec<u8> = payload.raw.unwrap_or_else(|| match element {
            Element::F32 => payload
                .floats
                .iter()
                .flat_map(|value| value.to_le_bytes())
                .collect(),
            Element::F64 => payload
                .doubles
                .iter()
                .flat_map(|value| value.to_le_bytes())
                .collect(),
            Element::I64 => narrow(&payload.int64s),
            Element::U32 | Element::U64 => narrow(&payload.uint64s),
            _ => narrow(&payload.int32s),
        });
        ensure!(data.len() as u64 == bytes, "its data is damaged");
        Ok(data)
    }
}

/// Reads the values of checked tensors. Through this, a reader need not name the source's lifetime.
pub(crate) trait Tensors {
    /// The values of a tensor of integers.
    fn integers(&mut self, tensor: &Tensor, element: Element) -> Result<Vec<i64>>;

    /// The values of a tensor of `float` or `double`.
    fn floats(&mut self, tensor: &Tensor, element: Element) -> Result<Vec<f64>>;
}

impl Tensors for Store<'_> {
    fn integers(&mut self, tensor: &Tensor, element: Element) -> Result<Vec<i64>> {
        let widen = |bytes: &[u8]| {
            bytes
                .iter()
                .rfold(0, |value, &byte| value << 8 | i64::from(byte))
        };
        Ok(self
            .data(tensor)?
            .chunks(width(element))
            .map(|bytes| element.wrap(widen(bytes)))
            .collect())
    }

    fn floats(&mut self, tensor: &Tensor, element: Element) -> Result<Vec<f64>> {
        let data = self.data(tensor)?;
        Ok(match element {
            Element::F32 => data
                .as_chunks()
                .0
                .iter()
                .map(|&bytes| f32::from_le_bytes(bytes).into())
                .collect(),
            _ => data
                .as_chunks()
                .0
                .iter()
                .map(|&bytes| f64::from_le_bytes(bytes))
                .collect(),
        })
    }
}

/// The type of a tensor, and the bytes that its dimensions call for.
fn measure(tensor: &Tensor) -> Result<(Element, u64)> {
    let element = Element::new(tensor.element.into())?;
    Ok((
        element,
        (limits::elements(&tensor.dims)? as u64 * element.bits()).div_ceil(8),
    ))
}

/// The bytes in one stored value. Two 4-bit elements share one.
fn width(element: Element) -> usize {
    element.bits().div_ceil(8) as usize
}
