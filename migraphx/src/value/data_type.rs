//! Element types, and their numbers in the C API.

use std::fmt;
use std::sync::OnceLock;

use half::{bf16, f16};
use migraphx_sys::migraphx_shape_datatype_t;

use crate::error::{Result, bail};
use crate::ffi::{create, get};

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[doc(alias = "migraphx_shape_datatype_t")]
pub enum DataType {
    /// `bool`.
    Bool,
    /// [`half::f16`].
    F16,
    /// `f32`.
    F32,
    /// `f64`.
    F64,
    /// `u8`.
    U8,
    /// `i8`.
    I8,
    /// `u16`.
    U16,
    /// `i16`.
    I16,
    /// `i32`.
    I32,
    /// `i64`.
    I64,
    /// `u32`.
    U32,
    /// `u64`.
    U64,
    /// An 8-bit float with 4 exponent bits, no infinity and no negative zero.
    F8E4M3Fnuz,
    /// An 8-bit float with 4 exponent bits and no infinity. Needs ROCm 6.3.
    F8E4M3Fn,
    /// An 8-bit float with 5 exponent bits. Needs ROCm 6.3.
    F8E5M2,
    /// [`half::bf16`]. Needs ROCm 6.4.
    BF16,
    /// An 8-bit float with 5 exponent bits, no infinity and no negative zero. Needs ROCm 6.4.
    F8E5M2Fnuz,
    /// Two 4-bit floats packed in a byte. Needs ROCm 7.1.
    F4x2,
    /// No element type: the shape is a [tuple](crate::Shape::tuple) of others.
    Tuple,
}

use DataType::*;

/// Each type with its name here and in saved programs. This and `DataType` have the order of
/// `MIGRAPHX_SHAPE_VISIT_TYPES`, which no release has changed, and which lacks the last two.
const NAMES: [(DataType, &str, &str); 19] = [
    (Bool, "bool", "bool_type"),
    (F16, "f16", "half_type"),
    (F32, "f32", "float_type"),
    (F64, "f64", "double_type"),
    (U8, "u8", "uint8_type"),
    (I8, "i8", "int8_type"),
    (U16, "u16", "uint16_type"),
    (I16, "i16", "int16_type"),
    (I32, "i32", "int32_type"),
    (I64, "i64", "int64_type"),
    (U32, "u32", "uint32_type"),
    (U64, "u64", "uint64_type"),
    (F8E4M3Fnuz, "f8e4m3fnuz", "fp8e4m3fnuz_type"),
    (F8E4M3Fn, "f8e4m3fn", "fp8e4m3fn_type"),
    (F8E5M2, "f8e5m2", "fp8e5m2_type"),
    (BF16, "bf16", "bf16_type"),
    (F8E5M2Fnuz, "f8e5m2fnuz", "fp8e5m2fnuz_type"),
    (F4x2, "f4x2", "fp4x2_type"),
    (Tuple, "tuple", "tuple_type"),
];

impl DataType {
    /// The bytes that one element takes; 0 for a tuple.
    pub const fn size(self) -> usize {
        match self {
            Tuple => 0,
            Bool | U8 | I8 | F8E4M3Fnuz | F8E4M3Fn | F8E5M2 | F8E5M2Fnuz | F4x2 => 1,
            F16 | BF16 | U16 | I16 => 2,
            F32 | U32 | I32 => 4,
            F64 | U64 | I64 => 8,
        }
    }

    /// Whether the elements are integers or `bool`.
    pub const fn is_integral(self) -> bool {
        matches!(self, Bool | U8 | I8 | U16 | I16 | U32 | I32 | U64 | I64)
    }

    /// The number that the installed MIGraphX uses for this type. ROCm 7.1 renumbered the types,
    /// so the constants of `migraphx_sys` are wrong for earlier releases.
    pub fn to_raw(self) -> Result<migraphx_shape_datatype_t> {
        match Numbering::installed()?.number(self) {
            Some(number) => Ok(migraphx_shape_datatype_t(number)),
            None => bail!(
                NotSupported,
                "the type {self} needs the MIGraphX of ROCm 7.1 or later"
            ),
        }
    }

    /// The type that the installed MIGraphX means by this number.
    pub fn from_raw(raw: migraphx_shape_datatype_t) -> Result<Self> {
        let numbering = Numbering::installed()?;
        match Self::all().find(|&candidate| numbering.number(candidate) == Some(raw.0)) {
            Some(found) => Ok(found),
            None => bail!(
                NotSupported,
                "MIGraphX's type {} is newer than this crate",
                raw.0
            ),
        }
    }

    fn all() -> impl Iterator<Item = Self> {
        NAMES.into_iter().map(|(data_type, ..)| data_type)
    }

    /// The value of the C++ enumeration, which attributes use.
    pub(crate) fn ordinal(self) -> Option<u32> {
        (!matches!(self, F4x2 | Tuple)).then_some(self as u32)
    }

    /// The name in saved programs and in attributes.
    pub(crate) fn saved_name(self) -> &'static str {
        NAMES[self as usize].2
    }

    pub(crate) fn from_saved_name(name: &str) -> Option<Self> {
        Self::all().find(|candidate| candidate.saved_name() == name)
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(NAMES[*self as usize].1)
    }
}

/// ROCm 7.1 put a type in at number 1 and kept the library's name.
#[derive(Clone, Copy, Debug)]
enum Numbering {
    Before7_1,
    Since7_1,
}

impl Numbering {
    fn installed() -> Result<Self> {
        static INSTALLED: OnceLock<Numbering> = OnceLock::new();
        if let Some(&known) = INSTALLED.get() {
            return Ok(known);
        }
        // SAFETY: type 4 is `f64` in the one numbering and `f32` in the other, so it is no tuple.
        let bytes = unsafe {
            let scalar = create!(migraphx_shape_create_scalar(migraphx_shape_datatype_t(4)))?;
            get!(migraphx_shape_bytes(scalar.as_raw()))?
        };
        let found = match bytes {
            8 => Self::Before7_1,
            4 => Self::Since7_1,
            _ => bail!(
                NotSupported,
                "this MIGraphX numbers its types in a way newer than this crate"
            ),
        };
        Ok(*INSTALLED.get_or_init(|| found))
    }

    fn number(self, data_type: DataType) -> Option<u32> {
        match (self, data_type) {
            (_, Tuple) => Some(0),
            (Self::Since7_1, F4x2) => Some(1),
            (Self::Since7_1, _) => Some(data_type.ordinal()? + 2),
            (Self::Before7_1, _) => Some(data_type.ordinal()? + 1),
        }
    }
}

// Each has no padding and is aligned to at most its size, and each but `bool` allows any bits.
binding::elements! {
    /// A Rust type that a tensor can hold. The 8-bit and 4-bit floats have none; they are reached as
    /// [bytes](crate::Argument::from_bytes).
    pub trait Element: [sealed::Sealed + Copy + fmt::Debug + PartialEq + Send + Sync + 'static] {
        Bool: bool, F16: f16, BF16: bf16, F32: f32, F64: f64,
        U8: u8, U16: u16, U32: u32, U64: u64, I8: i8, I16: i16, I32: i32, I64: i64,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_follow_the_headers_of_both_releases() {
        let numbers = |numbering: Numbering| {
            [Tuple, F4x2, Bool, F32, I64, BF16, F8E5M2Fnuz].map(|t| numbering.number(t))
        };
        let before = [
            Some(0),
            None,
            Some(1),
            Some(3),
            Some(10),
            Some(16),
            Some(17),
        ];
        assert_eq!(numbers(Numbering::Before7_1), before);
        assert_eq!(
            numbers(Numbering::Since7_1),
            [0, 1, 2, 4, 11, 17, 18].map(Some)
        );
    }
}
