//! ONNX's element types.

use crate::fault::{Result, fault};

/// An element type, by its number in `TensorProto.DataType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Element(i32);

#[expect(missing_docs, reason = "the names are ONNX's own")]
impl Element {
    pub const F32: Self = Self(1);
    pub const U8: Self = Self(2);
    pub const I8: Self = Self(3);
    pub const U16: Self = Self(4);
    pub const I16: Self = Self(5);
    pub const I32: Self = Self(6);
    pub const I64: Self = Self(7);
    pub const BOOL: Self = Self(9);
    pub const F16: Self = Self(10);
    pub const F64: Self = Self(11);
    pub const U32: Self = Self(12);
    pub const U64: Self = Self(13);
    pub const BF16: Self = Self(16);
    pub const F8E4M3FN: Self = Self(17);
    pub const F8E4M3FNUZ: Self = Self(18);
    pub const F8E5M2: Self = Self(19);
    pub const F8E5M2FNUZ: Self = Self(20);
    pub const U4: Self = Self(21);
    pub const I4: Self = Self(22);
    pub const F4E2M1: Self = Self(23);
}

impl Element {
    /// The type of a tensor in a model, if MIGraphX can read one.
    pub(crate) fn new(number: i64) -> Result<Self> {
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

    /// Its number in `TensorProto.DataType`.
    pub const fn number(self) -> i32 {
        self.0
    }

    pub(crate) fn bits(self) -> u64 {
        match self {
            Self::U4 | Self::I4 | Self::F4E2M1 => 4,
            Self::U16 | Self::I16 | Self::F16 | Self::BF16 => 16,
            Self::F32 | Self::I32 | Self::U32 => 32,
            Self::F64 | Self::I64 | Self::U64 => 64,
            _ => 8,
        }
    }

    pub(crate) fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Whether this is an integer of whole bytes, or `bool`.
    pub(crate) fn is_integer(self) -> bool {
        self.is_signed()
            || matches!(
                self,
                Self::U8 | Self::U16 | Self::U32 | Self::U64 | Self::BOOL
            )
    }

    /// The dividend whose quotient by -1 traps. C++ widens the narrower types first.
    pub(crate) fn trapping_dividend(self) -> Option<i64> {
        match self {
            Self::I32 => Some(i32::MIN.into()),
            Self::I64 => Some(i64::MIN),
            _ => None,
        }
    }

    /// What `value` becomes in this integer type.
    pub(crate) fn wrap(self, value: i64) -> i64 {
        let unused = 64 - self.bits();
        match self {
            Self::BOOL => (value != 0).into(),
            _ if self.is_signed() => value << unused >> unused,
            _ => ((value as u64) << unused >> unused) as i64,
        }
    }
}
