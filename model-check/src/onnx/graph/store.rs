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

    /// Reads the model's graph, and checks the initializers and tensor attributes throughout it.
    pub(crate) fn read_graph(&mut self) -> Result<Graph> {
        let main = Graph::read(&mut self.source)?;
        for graph in main.with_subgraphs() {
            for tensor in &graph.initializers {
                let (checked, name) = (self.check(tensor), &tensor.name);
                checked.map_err(|fault| fault.within(format_args!("the tensor {name:?}")))?;
            }
            for node in &graph.nodes {
                let mut tensors = node.attributes.iter().flat_map(|each| &each.tensor);
                let checked = tensors.try_for_each(|tensor| self.check(tensor));
                checked.map_err(|fault| fault.within(format_args!("the tensor of {node}")))?;
            }
        }
        Ok(main)
    }

    /// MIGraphX copies as much as the dimensions say, whatever the tensor holds.
    pub(crate) fn check(&mut self, tensor: &Tensor) -> Result<()> {
        let ((element, bytes), dims) = (measure(tensor)?, &tensor.dims);
        ensure!(
            element.bits() != 4 || !dims.is_empty(),
            "MIGraphX does not support 4-bit scalars"
        );
        if !tensor.external.is_empty() {
            return self.folder.locate(&tensor.external, bytes).map(drop);
        }
        let values = match element {
            Element::F32 => tensor.floats.0,
            Element::F64 => tensor.doubles.0,
            Element::I64 => tensor.int64s.0,
            Element::U32 | Element::U64 => tensor.uint64s.0,
            _ => tensor.int32s.0,
        };
        let (held, unit, due) = match &tensor.raw {
            Some(raw) => (raw.end - raw.start, "bytes", bytes),
            None => (values, "values", bytes / width(element) as u64),
        };
        ensure!(
            held == due,
            "it holds {held} {unit}, but its dimensions {dims:?} need {due}"
        );
        Ok(())
    }

    /// The little-endian data of a checked tensor.
    pub(crate) fn data(&mut self, tensor: &Tensor) -> Result<Vec<u8>> {
        let (element, bytes) = measure(tensor)?;
        if !tensor.external.is_empty() {
            let (path, span) = self.folder.locate(&tensor.external, bytes)?;
            let unreadable = |error| fault!("{path:?} cannot be read: {error}");
            return Source::open(path).map_err(unreadable)?.copy(span);
        }
        if let Some(raw) = &tensor.raw {
            return self.source.copy(raw.clone());
        }
        let payload: Payload = wire::decode(&mut self.source, tensor.span.clone())?;
        let words = match element {
            Element::F32 => Vec::from_iter(payload.floats.iter().map(|x| x.to_bits().into())),
            Element::F64 => Vec::from_iter(payload.doubles.iter().map(|x| x.to_bits() as i64)),
            Element::I64 => payload.int64s,
            Element::U32 | Element::U64 => payload.uint64s,
            _ => payload.int32s,
        };
        let narrow = |word: &i64| word.to_le_bytes().into_iter().take(width(element));
        let data: Vec<u8> = words.iter().flat_map(narrow).collect();
        ensure!(data.len() as u64 == bytes, "its data is damaged");
        Ok(data)
    }

    /// The values of a checked tensor of integers, or the bits of those of one of floats.
    pub(crate) fn words(&mut self, tensor: &Tensor, element: Element) -> Result<Vec<i64>> {
        let widen = |bytes: &[u8]| bytes.iter().rfold(0, |word, &b| word << 8 | i64::from(b));
        let data = self.data(tensor)?;
        let words = data.chunks(width(element)).map(widen);
        Ok(words.map(|word| element.wrap(word)).collect())
    }
}

/// The type of a tensor, and the bytes that its dimensions call for.
fn measure(tensor: &Tensor) -> Result<(Element, u64)> {
    let element = Element::new(tensor.element.into())?;
    let bits = limits::elements(&tensor.dims)? as u64 * element.bits();
    Ok((element, bits.div_ceil(8)))
}

/// The bytes in one stored value. Two 4-bit elements share one.
fn width(element: Element) -> usize {
    element.bits().div_ceil(8) as usize
}
