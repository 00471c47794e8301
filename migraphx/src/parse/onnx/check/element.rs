//! ONNX's element types.

use super::fault::{Result, fault};

/// An element type, by its number in `TensorProto.DataType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Element(i32);

impl Element {
    pub(crate) const F32: Self = Self(1);
    pub(crate) const U8: Self = Self(2);
    pub(crate) const I8: Self = Self(3);
    pub(crate) const U16: Self = Self(4);
    pub(crate) const I16: Self = Self(5);
    pub(crate) const I32: Self = Self(6);
    pub(crate) const I64: Self = Self(7);
    pub(crate) const BOOL: Self = Self(9);
    pub(crate) const F16: Self = Self(10);
    pub(crate) const F64: Self = Self(11);
    pub(crate) const U32: Self = Self(12);
    pub(crate) const U64: Self = Self(13);
    pub(crate) const BF16: Self = Self(16);
    pub(crate) const F8E4M3FN: Self = Self(17);
    pub(crate) const F8E4M3FNUZ: Self = Self(18);
    pub(crate) const F8E5M2: Self = Self(19);
    pub(crate) const F8E5M2FNUZ: Self = Self(20);
    pub(crate) const U4: Self = Self(21);
    pub(crate) const I4: Self = Self(22);

    pub(super) fn new(number: i64) -> Result<Self> {
        let name = match number {
            1..=7 | 9..=13 | 16..=22 => return Ok(Self(number as i32)),
            8 => " (string)",
            // MIGraphX would take these for bfloat16.
            14 | 15 => " (complex)",
            // MIGraphX would read a byte for each half byte.
            23 => " (4-bit float)",
            _ => "",
        };
        Err(fault!("the element type {number}{name} is not supported"))
    }

    pub(super) fn bits(self) -> u64 {
        match self {
            Self::U4 | Self::I4 => 4,
            Self::U16 | Self::I16 | Self::F16 | Self::BF16 => 16,
            Self::F32 | Self::I32 | Self::U32 => 32,
            Self::F64 | Self::I64 | Self::U64 => 64,
            _ => 8,
        }
    }

    pub(super) fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Whether this is an integer of whole bytes, or `bool`.
    pub(super) fn is_integer(self) -> bool {
        self.is_signed()
            || matches!(
                self,
                Self::U8 | Self::U16 | Self::U32 | Self::U64 | Self::BOOL
            )
    }

    /// What `value` becomes in this integer type.
    pub(super) fn wrap(self, value: i64) -> i64 {
        let unused = 64 - self.bits();
        match self {
            Self::BOOL => (value != 0).into(),
            _ if self.is_signed() => value << unused >> unused,
            _ => ((value as u64) << unused >> unused) as i64,
        }
    }
}
