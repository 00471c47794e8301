//! Reads protobuf messages field by field, through prost's decoders.
//!
//! Generated message types would copy every weight. These keep only the fields that they ask for.

use std::ops::Range;

use prost::DecodeError;
use prost::bytes::Buf;
use prost::encoding::{self, DecodeContext, WireType};

use super::fault::{Fault, Result, ensure, fault};
use super::limits::{MAX_FILE_BYTES, MAX_NESTING};
use super::source::Source;

const DAMAGED: &str = "it is cut short, damaged or in another format";

impl From<DecodeError> for Fault {
    fn from(error: DecodeError) -> Self {
        fault!("{DAMAGED} ({error})")
    }
}

/// A message. As in protobuf, a field that appears twice is merged into the first.
pub(super) trait Decode: Default {
    /// Takes one field, or skips it.
    fn merge(&mut self, field: Field) -> Result<()>;
}

/// Decodes a whole file, after refusing those that cannot be one.
pub(super) fn decode_file<T: Decode>(source: &mut Source) -> Result<T> {
    let len = source.len();
    ensure!(len > 0, "it is empty");
    ensure!(
        len <= MAX_FILE_BYTES,
        "its {len} bytes are past protobuf's limit of 2 GiB"
    );
    source.refuse_lfs_pointer()?;
    decode(source, 0..len)
}

/// Decodes the message that fills `span`.
pub(super) fn decode<T: Decode>(source: &mut Source, span: Range<u64>) -> Result<T> {
    let mut message = T::default();
    let end = span.end;
    source.read(span, |source| merge_until(&mut message, source, end, 0))?;
    Ok(message)
}

fn merge_until(
    message: &mut impl Decode,
    source: &mut Source,
    end: u64,
    nesting: usize,
) -> Result<()> {
    while source.position() < end {
        let (number, wire_type) = encoding::decode_key(source)?;
        message.merge(Field {
            number,
            wire_type,
            source,
            nesting,
        })?;
    }
    ensure!(
        source.position() == end,
        "{DAMAGED} (a field runs past the end of its message)"
    );
    Ok(())
}

/// A field whose value is next in the input. Each method consumes the value.
pub(super) struct Field<'s, 'a> {
    pub(super) number: u32,
    wire_type: WireType,
    source: &'s mut Source<'a>,
    nesting: usize,
}

macro_rules! readers {
    ($($name:ident: $type:ty = $codec:ident::$merge:ident;)*) => {$(
        pub(super) fn $name(self, value: &mut $type) -> Result<()> {
            Ok(encoding::$codec::$merge(self.wire_type, value, self.source, DecodeContext::default())?)
        }
    )*};
}

impl Field<'_, '_> {
    readers! {
        int: i64 = int64::merge;
        int32: i32 = int32::merge;
        ints: Vec<i64> = int64::merge_repeated;
        float: f32 = float::merge;
        floats: Vec<f32> = float::merge_repeated;
        doubles: Vec<f64> = double::merge_repeated;
        bytes: Vec<u8> = bytes::merge;
        string: String = string::merge;
        strings: Vec<String> = string::merge_repeated;
    }

    pub(super) fn skip(self) -> Result<()> {
        Ok(encoding::skip_field(
            self.wire_type,
            self.number,
            self.source,
            DecodeContext::default(),
        )?)
    }

    /// Merges a nested message into `message`, and says where it lay.
    pub(super) fn located_message(mut self, message: &mut impl Decode) -> Result<Range<u64>> {
        let span = self.delimited()?;
        merge_until(message, self.source, span.end, self.nesting)?;
        Ok(span)
    }

    pub(super) fn message(self, message: &mut impl Decode) -> Result<()> {
        self.located_message(message).map(drop)
    }

    pub(super) fn messages(self, messages: &mut Vec<impl Decode>) -> Result<()> {
        let mut message = Default::default();
        self.message(&mut message)?;
        messages.push(message);
        Ok(())
    }

    /// Merges a message that can contain its own kind.
    pub(super) fn subgraph(mut self, graph: &mut impl Decode) -> Result<()> {
        self.nesting += 1;
        ensure!(
            self.nesting <= MAX_NESTING,
            "its graphs nest deeper than the limit of {MAX_NESTING}"
        );
        self.message(graph)
    }

    /// Passes over a string or bytes, and gives their length.
    pub(super) fn measure(mut self, len: &mut u64) -> Result<()> {
        let span = self.delimited()?;
        *len = span.end - span.start;
        self.source.advance(*len as usize);
        Ok(())
    }

    /// Passes over repeated numbers of `size` bytes each, and adds to their count.
    pub(super) fn count_fixed(self, size: u64, count: &mut u64) -> Result<()> {
        let mut len = size;
        match (self.wire_type, size) {
            (WireType::ThirtyTwoBit, 4) | (WireType::SixtyFourBit, 8) => self.skip()?,
            _ => self.measure(&mut len)?,
        }
        *count += len / size;
        Ok(())
    }

    /// Passes over repeated integers, and adds to their count.
    pub(super) fn count_varints(mut self, count: &mut u64) -> Result<()> {
        if self.wire_type == WireType::Varint {
            *count += 1;
            return self.skip();
        }
        let end = self.delimited()?.end;
        while self.source.position() < end {
            encoding::decode_varint(self.source)?;
            *count += 1;
        }
        Ok(())
    }

    fn delimited(&mut self) -> Result<Range<u64>> {
        encoding::check_wire_type(WireType::LengthDelimited, self.wire_type)?;
        let len = encoding::decode_varint(self.source)?;
        let left = self.source.remaining() as u64;
        ensure!(
            len <= left,
            "{DAMAGED} (a field of {len} bytes starts {left} bytes before the end)"
        );
        Ok(self.source.position()..self.source.position() + len)
    }
}

/// Implements [`Decode`] from a list of field numbers and what to do with each.
macro_rules! fields {
    ($message:ty, |$this:ident, $field:ident| { $($number:pat => $read:expr,)* }) => {
        impl $crate::parse::onnx::check::wire::Decode for $message {
            fn merge(&mut self, $field: $crate::parse::onnx::check::wire::Field) -> $crate::parse::onnx::check::fault::Result<()> {
                let $this = self;
                match $field.number {
                    $($number => $read,)*
                    _ => $field.skip(),
                }
            }
        }
    };
}
pub(super) use fields;
