//! Reads protobuf messages field by field.
//!
//! Generated message types would copy every weight. These keep only the fields that they ask for.

use std::ops::Range;

use prost::bytes::Buf;

use super::source::Source;
use crate::fault::{Result, ensure, fault};
use crate::limits::{MAX_FILE_BYTES, MAX_NESTING};

const DAMAGED: &str = "it is cut short, damaged or in another format";
const OVERRUN: &str = "a field runs past the end of its message";

// The wire types.
pub(super) const VARINT: u8 = 0;
const EIGHT_BYTES: u8 = 1;
pub(super) const DELIMITED: u8 = 2;
pub(super) const FOUR_BYTES: u8 = 5;

/// A message. As in protobuf, a field that appears twice is merged into the first.
pub(crate) trait Decode: Default {
    /// Takes one field, or skips it.
    fn merge(&mut self, field: Field) -> Result<()>;
}

/// Decodes a whole file, after refusing those that cannot be one.
pub(crate) fn decode_file<T: Decode>(source: &mut Source) -> Result<T> {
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
pub(crate) fn decode<T: Decode>(source: &mut Source, span: Range<u64>) -> Result<T> {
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
        let (start, key) = (source.position(), varint(source)?);
        let number = u32::try_from(key).map_or(0, |key| key >> 3);
        ensure!(number > 0, "{DAMAGED} (a field has no number)");
        message.merge(Field {
            number,
            start,
            wire_type: key as u8 & 7,
            source,
            nesting,
        })?;
    }
    ensure!(source.position() == end, "{DAMAGED} ({OVERRUN})");
    Ok(())
}

/// A length delimiter is a plain varint, and the only one that prost documents a reader for.
fn varint(source: &mut Source) -> Result<i64> {
    match prost::decode_length_delimiter(source) {
        Ok(value) => Ok(value as i64),
        Err(error) => Err(fault!("{DAMAGED} ({error})")),
    }
}

fn fixed<const N: usize>(source: &mut Source) -> Result<[u8; N]> {
    ensure!(source.remaining() >= N, "{DAMAGED} ({OVERRUN})");
    let mut bytes = [0; N];
    source.copy_to_slice(&mut bytes);
    Ok(bytes)
}

/// A field whose value is next in the input. Each method consumes the value.
pub(crate) struct Field<'s, 'a> {
    pub(crate) number: u32,
    /// Where its key lies.
    pub(crate) start: u64,
    pub(crate) wire_type: u8,
    source: &'s mut Source<'a>,
    nesting: usize,
}

impl Field<'_, '_> {
    pub(crate) fn int(self, value: &mut i64) -> Result<()> {
        self.expect(VARINT)?;
        varint(self.source).map(|read| *value = read)
    }

    pub(crate) fn int32(self, value: &mut i32) -> Result<()> {
        self.expect(VARINT)?;
        varint(self.source).map(|read| *value = read as i32)
    }

    pub(crate) fn float(self, value: &mut f32) -> Result<()> {
        self.expect(FOUR_BYTES)?;
        fixed(self.source).map(|bytes| *value = f32::from_le_bytes(bytes))
    }

    pub(crate) fn ints(self, values: &mut Vec<i64>) -> Result<()> {
        self.each(VARINT, varint, |value| values.push(value))
    }

    pub(crate) fn floats(self, values: &mut Vec<f32>) -> Result<()> {
        self.each(FOUR_BYTES, fixed, |bytes| {
            values.push(f32::from_le_bytes(bytes))
        })
    }

    pub(crate) fn doubles(self, values: &mut Vec<f64>) -> Result<()> {
        self.each(EIGHT_BYTES, fixed, |bytes| {
            values.push(f64::from_le_bytes(bytes))
        })
    }

    pub(crate) fn bytes(mut self, value: &mut Vec<u8>) -> Result<()> {
        let span = self.delimited()?;
        *value = vec![0; (span.end - span.start) as usize];
        self.source.copy_to_slice(value);
        Ok(())
    }

    /// A name, which must be UTF-8.
    pub(crate) fn string(self, value: &mut String) -> Result<()> {
        let mut bytes = Vec::new();
        self.bytes(&mut bytes)?;
        *value = String::from_utf8(bytes).map_err(|error| fault!("{DAMAGED} ({error})"))?;
        Ok(())
    }

    /// Text that is only shown, in which anything but UTF-8 is replaced.
    pub(crate) fn text(self, value: &mut String) -> Result<()> {
        let mut bytes = Vec::new();
        self.bytes(&mut bytes)?;
        *value = String::from_utf8_lossy(&bytes).into();
        Ok(())
    }

    pub(crate) fn strings(self, values: &mut Vec<String>) -> Result<()> {
        let mut value = String::new();
        self.string(&mut value).map(|()| values.push(value))
    }

    pub(crate) fn skip(self) -> Result<()> {
        match self.wire_type {
            VARINT => varint(self.source).map(drop),
            FOUR_BYTES => fixed::<4>(self.source).map(drop),
            EIGHT_BYTES => fixed::<8>(self.source).map(drop),
            _ => self.locate().map(drop),
        }
    }

    /// Merges a nested message into `message`, and says where it lay.
    pub(crate) fn located_message(mut self, message: &mut impl Decode) -> Result<Range<u64>> {
        let span = self.delimited()?;
        merge_until(message, self.source, span.end, self.nesting)?;
        Ok(span)
    }

    pub(crate) fn message(self, message: &mut impl Decode) -> Result<()> {
        self.located_message(message).map(drop)
    }

    pub(crate) fn messages(self, messages: &mut Vec<impl Decode>) -> Result<()> {
        self.nested().map(|message| messages.push(message))
    }

    pub(crate) fn nested<T: Decode>(self) -> Result<T> {
        let mut message = T::default();
        self.message(&mut message).map(|()| message)
    }

    /// Merges a message that can contain its own kind.
    pub(crate) fn subgraph(mut self, graph: &mut impl Decode) -> Result<()> {
        self.nesting += 1;
        ensure!(
            self.nesting <= MAX_NESTING,
            "its graphs nest deeper than the limit of {MAX_NESTING}"
        );
        self.message(graph)
    }

    /// Passes over a string, bytes or a message, and says where it lay.
    pub(crate) fn locate(mut self) -> Result<Range<u64>> {
        let span = self.delimited()?;
        self.source.advance((span.end - span.start) as usize);
        Ok(span)
    }

    /// Passes over a string or bytes, and gives their length.
    pub(crate) fn measure(self, len: &mut u64) -> Result<()> {
        self.locate().map(|span| *len = span.end - span.start)
    }

    /// Passes over repeated numbers of `size` bytes each, and adds to their count.
    pub(crate) fn count_fixed(self, size: u64, count: &mut u64) -> Result<()> {
        let mut len = size;
        match (self.wire_type, size) {
            (FOUR_BYTES, 4) | (EIGHT_BYTES, 8) => self.skip()?,
            _ => self.measure(&mut len)?,
        }
        *count += len / size;
        Ok(())
    }

    /// Passes over repeated integers, and adds to their count.
    pub(crate) fn count_varints(self, count: &mut u64) -> Result<()> {
        self.each(VARINT, varint, |_| *count += 1)
    }

    /// Hands over a number of this wire type, or each of a packed list of them.
    fn each<T>(
        mut self,
        wire_type: u8,
        read: fn(&mut Source) -> Result<T>,
        mut take: impl FnMut(T),
    ) -> Result<()> {
        if self.wire_type == wire_type {
            return read(self.source).map(take);
        }
        let end = self.delimited()?.end;
        while self.source.position() < end {
            take(read(self.source)?);
        }
        ensure!(self.source.position() == end, "{DAMAGED} ({OVERRUN})");
        Ok(())
    }

    fn expect(&self, wire_type: u8) -> Result<()> {
        ensure!(
            self.wire_type == wire_type,
            "{DAMAGED} (field {} has the wire type {})",
            self.number,
            self.wire_type
        );
        Ok(())
    }

    fn delimited(&mut self) -> Result<Range<u64>> {
        self.expect(DELIMITED)?;
        let len = varint(self.source)? as u64;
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
        impl $crate::protobuf::wire::Decode for $message {
            fn merge(&mut self, $field: $crate::protobuf::wire::Field) -> $crate::fault::Result<()> {
                let $this = self;
                match $field.number {
                    $($number => $read,)*
                    _ => $field.skip(),
                }
            }
        }
    };
}
pub(crate) use fields;
