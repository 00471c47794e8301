//! Reads protobuf messages field by field.
//!
//! Generated message types would copy every weight. These keep only the fields that they ask for,
//! and can keep just the place of one, or the number of its values.

use std::collections::BTreeMap;
use std::ops::{Deref, Range};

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

/// A message.
pub(crate) trait Decode: Default {
    /// Takes one of its fields, or skips it.
    fn take(&mut self, field: &mut Field) -> Result<()>;
}

/// The type of a field. As in protobuf, one that appears twice is merged into the first.
pub(crate) trait Merge: Default {
    /// The wire type of one value.
    const WIRE_TYPE: u8 = DELIMITED;

    fn merge(&mut self, field: &mut Field) -> Result<()>;
}

/// Declares messages, each with the number and the type of the fields that it keeps.
macro_rules! messages {
    ($($(#[$outer:meta])* $visible:vis struct $name:ident {
        $($(#[$inner:meta])* $number:pat => $field:ident: $type:ty,)*
    })*) => {$(
        #[derive(Default)]
        $(#[$outer])*
        $visible struct $name { $($(#[$inner])* $visible $field: $type,)* }

        impl $crate::protobuf::wire::Decode for $name {
            fn take(&mut self, field: &mut $crate::protobuf::wire::Field) -> $crate::Result<()> {
                match field.number {
                    $($number => $crate::protobuf::wire::Merge::merge(&mut self.$field, field),)*
                    _ => field.skip(),
                }
            }
        }
    )*};
}
pub(crate) use messages;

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
    let (mut message, end) = (T::default(), span.end);
    source.read(span, |source| take_until(&mut message, source, end, 0))?;
    Ok(message)
}

fn take_until(
    message: &mut impl Decode,
    source: &mut Source,
    end: u64,
    nesting: usize,
) -> Result<()> {
    while source.position() < end {
        let (start, key) = (source.position(), varint(source)?);
        let number = u32::try_from(key).map_or(0, |key| key >> 3);
        ensure!(number > 0, "{DAMAGED} (a field has no number)");
        message.take(&mut Field {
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
    let value = prost::decode_length_delimiter(source);
    Ok(value.map_err(|error| fault!("{DAMAGED} ({error})"))? as i64)
}

/// A field whose value is next in the input.
pub(crate) struct Field<'s, 'a> {
    pub(crate) number: u32,
    /// Where its key lies.
    pub(super) start: u64,
    pub(super) wire_type: u8,
    source: &'s mut Source<'a>,
    nesting: usize,
}

impl Field<'_, '_> {
    pub(crate) fn skip(&mut self) -> Result<()> {
        match self.wire_type {
            VARINT => 0_i64.merge(self),
            FOUR_BYTES => 0_f32.merge(self),
            EIGHT_BYTES => 0_f64.merge(self),
            _ => (0..0).merge(self),
        }
    }

    /// Where the value lies, which has this wire type and is no varint. The input moves to its start.
    fn value(&mut self, wire_type: u8) -> Result<Range<u64>> {
        self.expect(wire_type)?;
        let len = match wire_type {
            FOUR_BYTES => 4,
            EIGHT_BYTES => 8,
            _ => varint(self.source)? as u64,
        };
        let left = self.source.remaining() as u64;
        ensure!(
            len <= left,
            "{DAMAGED} (a field of {len} bytes starts {left} bytes before the end)"
        );
        Ok(self.source.position()..self.source.position() + len)
    }

    fn expect(&self, due: u8) -> Result<()> {
        let (number, found) = (self.number, self.wire_type);
        ensure!(
            found == due,
            "{DAMAGED} (field {number} has the wire type {found})"
        );
        Ok(())
    }

    /// Hands over the one value, or each of a packed list of them.
    fn each<T: Merge>(&mut self, mut take: impl FnMut(T)) -> Result<()> {
        let mut one = |field: &mut Self| {
            let mut value = T::default();
            value.merge(field).map(|()| take(value))
        };
        if self.wire_type == T::WIRE_TYPE {
            return one(self);
        }
        let end = self.value(DELIMITED)?.end;
        self.wire_type = T::WIRE_TYPE;
        while self.source.position() < end {
            one(self)?;
        }
        ensure!(self.source.position() == end, "{DAMAGED} ({OVERRUN})");
        Ok(())
    }
}

macro_rules! values {
    ($($type:ty: $wire_type:ident = |$field:ident| $read:expr;)*) => {$(
        impl Merge for $type {
            const WIRE_TYPE: u8 = $wire_type;

            fn merge(&mut self, $field: &mut Field) -> Result<()> {
                $read.map(|value| *self = value)
            }
        }
    )*};
}

values! {
    i64: VARINT = |field| field.expect(VARINT).and_then(|()| varint(field.source));
    i32: VARINT = |field| field.expect(VARINT).and_then(|()| Ok(varint(field.source)? as i32));
    f32: FOUR_BYTES = |field| field.value(FOUR_BYTES).map(|_| field.source.get_f32_le());
    f64: EIGHT_BYTES = |field| field.value(EIGHT_BYTES).map(|_| field.source.get_f64_le());
    Vec<u8>: DELIMITED = |field| field.value(DELIMITED).map(|span| {
        field.source.copy_to_bytes((span.end - span.start) as usize).into()
    });
    // The place of a string, bytes or a message, which are passed over.
    Range<u64>: DELIMITED = |field| field.value(DELIMITED).inspect(|span| {
        field.source.advance((span.end - span.start) as usize);
    });
}

impl Merge for String {
    fn merge(&mut self, field: &mut Field) -> Result<()> {
        let mut bytes = Vec::<u8>::new();
        bytes.merge(field)?;
        *self = Self::from_utf8(bytes).map_err(|error| fault!("{DAMAGED} ({error})"))?;
        Ok(())
    }
}

impl<T: Decode> Merge for T {
    fn merge(&mut self, field: &mut Field) -> Result<()> {
        let end = field.value(DELIMITED)?.end;
        take_until(self, field.source, end, field.nesting)
    }
}

impl<T: Merge> Merge for Option<T> {
    fn merge(&mut self, field: &mut Field) -> Result<()> {
        self.get_or_insert_default().merge(field)
    }
}

impl<T: Merge> Merge for Vec<T> {
    fn merge(&mut self, field: &mut Field) -> Result<()> {
        field.each(|value| self.push(value))
    }
}

/// A key and a value.
impl<K: Merge, V: Merge> Decode for (K, V) {
    fn take(&mut self, field: &mut Field) -> Result<()> {
        match field.number {
            1 => self.0.merge(field),
            2 => self.1.merge(field),
            _ => field.skip(),
        }
    }
}

impl<K: Merge + Ord, V: Merge> Merge for BTreeMap<K, V> {
    fn merge(&mut self, field: &mut Field) -> Result<()> {
        field.each(|entry: (K, V)| self.extend([entry]))
    }
}

/// The number of the values of a repeated field, which are passed over.
#[derive(Default)]
pub(crate) struct Count<T>(pub(crate) u64, T);

impl<T: Merge> Merge for Count<T> {
    fn merge(&mut self, field: &mut Field) -> Result<()> {
        if T::WIRE_TYPE == VARINT || field.wire_type != DELIMITED {
            return field.each(|_: T| self.0 += 1);
        }
        let mut span = 0..0;
        span.merge(field)?;
        self.0 += (span.end - span.start) / size_of::<T>() as u64;
        Ok(())
    }
}

/// A message, and where it lies.
#[derive(Default)]
pub(crate) struct Located<T> {
    pub(crate) message: T,
    /// Of the whole field, so that others can take its place.
    pub(crate) field: Range<u64>,
    /// Of the message alone, so that it can be read again.
    pub(crate) span: Range<u64>,
}

impl<T> Deref for Located<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.message
    }
}

impl<T: Decode> Merge for Located<T> {
    fn merge(&mut self, field: &mut Field) -> Result<()> {
        self.span = field.value(DELIMITED)?;
        self.field = field.start..self.span.end;
        take_until(
            &mut self.message,
            field.source,
            self.span.end,
            field.nesting,
        )
    }
}

/// A graph within a graph, which could otherwise nest without end.
#[derive(Default)]
pub(crate) struct Nested<T>(pub(crate) Box<T>);

impl<T: Decode> Merge for Nested<T> {
    fn merge(&mut self, field: &mut Field) -> Result<()> {
        field.nesting += 1;
        ensure!(
            field.nesting <= MAX_NESTING,
            "its graphs nest deeper than the limit of {MAX_NESTING}"
        );
        (*self.0).merge(field)
    }
}
