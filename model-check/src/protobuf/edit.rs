//! Writes protobuf fields, and puts them in the place of others in a file.

use std::ops::Range;

use super::source::Source;
use super::wire::{self, DELIMITED, Decode, FOUR_BYTES, Field, Merge, VARINT};
use crate::fault::Result;

/// Encoded fields.
#[derive(Clone, Debug, Default)]
pub(crate) struct Message(Vec<u8>);

impl Message {
    pub(crate) fn int(self, number: u32, value: i64) -> Self {
        self.key(number, VARINT).varint(value as usize)
    }

    pub(crate) fn float(self, number: u32, value: f32) -> Self {
        self.key(number, FOUR_BYTES).raw(&value.to_le_bytes())
    }

    /// A string, bytes or a nested message.
    pub(crate) fn bytes(self, number: u32, value: impl AsRef<[u8]>) -> Self {
        let value = value.as_ref();
        self.key(number, DELIMITED).varint(value.len()).raw(value)
    }

    pub(crate) fn ints(self, number: u32, values: &[i64]) -> Self {
        values.iter().fold(self, |all, &one| all.int(number, one))
    }

    pub(crate) fn list(self, number: u32, values: &[impl AsRef<[u8]>]) -> Self {
        values.iter().fold(self, |all, one| all.bytes(number, one))
    }

    fn key(self, number: u32, wire_type: u8) -> Self {
        self.varint((number << 3 | u32::from(wire_type)) as usize)
    }

    fn varint(mut self, value: usize) -> Self {
        prost::encode_length_delimiter(value, &mut self.0).expect("a vector takes any write");
        self
    }

    fn raw(mut self, bytes: &[u8]) -> Self {
        self.0.extend(bytes);
        self
    }
}

impl AsRef<[u8]> for Message {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// The span of a whole field, at any depth, and the fields that take its place.
pub(crate) type Edit = (Range<u64>, Message);

/// A copy of the file with these edits. Of edits that overlap, the outer or else the first counts.
pub(crate) fn apply(source: &mut Source, mut edits: Vec<Edit>) -> Result<Vec<u8>> {
    edits.sort_by_key(|(span, _)| span.start);
    let pieces = pieces(source, 0..source.len(), &edits)?;
    let mut bytes = Vec::with_capacity(pieces.iter().map(Piece::len).sum());
    for piece in pieces {
        match piece {
            Piece::Kept(span) => source.append(span, &mut bytes)?,
            Piece::New(message) => bytes.extend(message.0),
        }
    }
    Ok(bytes)
}

enum Piece {
    Kept(Range<u64>),
    New(Message),
}

impl Piece {
    fn len(&self) -> usize {
        match self {
            Self::Kept(span) => (span.end - span.start) as usize,
            Self::New(message) => message.0.len(),
        }
    }
}

/// The message in `span`, which holds all of `edits`. Each field round an edit gets a new length.
fn pieces(source: &mut Source, span: Range<u64>, mut edits: &[Edit]) -> Result<Vec<Piece>> {
    let Outline(fields) = wire::decode(source, span.clone())?;
    let (mut all, mut kept_from) = (Vec::new(), span.start);
    for (number, start, value) in fields {
        let inside;
        (inside, edits) = edits.split_at(edits.partition_point(|edit| edit.0.start < value.end));
        let Some((first, replacement)) = inside.first() else {
            continue;
        };
        all.push(Piece::Kept(kept_from..start));
        kept_from = value.end;
        if first.start == start {
            all.push(Piece::New(replacement.clone()));
        } else {
            let inner = pieces(source, value, inside)?;
            let key = Message::default().key(number, DELIMITED);
            all.push(Piece::New(key.varint(inner.iter().map(Piece::len).sum())));
            all.extend(inner);
        }
    }
    all.push(Piece::Kept(kept_from..span.end));
    Ok(all)
}

/// The number, the start and the value's span of each field that could be a message.
#[derive(Default)]
pub(crate) struct Outline(pub(crate) Vec<(u32, u64, Range<u64>)>);

impl Decode for Outline {
    fn take(&mut self, field: &mut Field) -> Result<()> {
        if field.wire_type != DELIMITED {
            return field.skip();
        }
        let mut value = 0..0;
        value.merge(field)?;
        self.0.push((field.number, field.start, value));
        Ok(())
    }
}
