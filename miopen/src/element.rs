//! The element types of tensors.

use std::fmt;

use half::{bf16, f16};
use miopen_sys::miopenDataType_t;

/// A Rust type that a tensor can hold. Each operation lists those that it has kernels for.
pub trait Element: hip::Pod + fmt::Debug + Send + Sync + sealed::Sealed {
    /// The type, as a value.
    const DATA_TYPE: DataType;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! data_types {
    ($($variant:ident: $rust:ident = $raw:ident,)*) => {
        /// An element type, as a value.
        #[doc(alias = "miopenDataType_t")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DataType {
            $(#[doc = concat!("`", stringify!($rust), "`")] $variant,)*
        }

        impl DataType {
            /// The size of one element in bytes.
            pub const fn size(self) -> usize {
                match self {
                    $(Self::$variant => size_of::<$rust>(),)*
                }
            }

            /// The C enumerator.
            pub const fn as_raw(self) -> miopenDataType_t {
                match self {
                    $(Self::$variant => miopenDataType_t::$raw,)*
                }
            }

            /// The type that a C enumerator stands for, if this crate has it.
            pub const fn from_raw(raw: miopenDataType_t) -> Option<Self> {
                match raw {
                    $(miopenDataType_t::$raw => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }

        impl fmt::Display for DataType {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self {
                    $(Self::$variant => stringify!($rust),)*
                })
            }
        }

        $(
            impl sealed::Sealed for $rust {}

            impl Element for $rust {
                const DATA_TYPE: DataType = DataType::$variant;
            }
        )*
    };
}

data_types! {
    F16: f16 = miopenHalf,
    BF16: bf16 = miopenBFloat16,
    F32: f32 = miopenFloat,
    F64: f64 = miopenDouble,
    I8: i8 = miopenInt8,
    I32: i32 = miopenInt32,
    I64: i64 = miopenInt64,
}
