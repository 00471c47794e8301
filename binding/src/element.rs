//! Element types. Each library has its own set, so each crate has its own `Element` and `DataType`.

/// Defines the sealed trait `Element`, whose constant is of the `DataType` in scope. Its bounds
/// name `sealed::Sealed`, which is defined here too.
#[macro_export]
macro_rules! elements {
    ($(#[$attribute:meta])* pub trait Element: [$($bound:tt)+] { $($variant:ident: $rust:ty),+ $(,)? }) => {
        mod sealed {
            pub trait Sealed {}
        }

        $(#[$attribute])*
        pub trait Element: $($bound)+ {
            /// The type, as a value.
            const DATA_TYPE: DataType;
        }

        $(
            impl sealed::Sealed for $rust {}

            impl Element for $rust {
                const DATA_TYPE: DataType = DataType::$variant;
            }
        )+
    };
}

/// Defines `DataType` and [`Element`](crate::elements) from the library's C enumeration.
///
/// ```
/// use miopen_sys::miopenDataType_t;
///
/// binding::data_types! {
///     #[doc(alias = "miopenDataType_t")]
///     pub enum DataType: miopenDataType_t {
///         F32: f32 = miopenFloat,
///         I8: i8 = miopenInt8,
///     }
/// }
///
/// assert_eq!(f32::DATA_TYPE.as_raw(), miopenDataType_t::miopenFloat);
/// assert_eq!(DataType::from_raw(miopenDataType_t::miopenInt8), Some(DataType::I8));
/// assert_eq!((DataType::F32.size(), DataType::F32.to_string()), (4, "f32".to_owned()));
/// ```
#[macro_export]
macro_rules! data_types {
    ($(#[$attribute:meta])* pub enum DataType: $c:ident { $($variant:ident: $rust:ty = $raw:ident),+ $(,)? }) => {
        /// An element type, as a value.
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DataType {
            $(#[doc = concat!("`", stringify!($rust), "`")] $variant,)+
        }

        impl DataType {
            /// The size of one element in bytes.
            pub const fn size(self) -> usize {
                match self {
                    $(Self::$variant => size_of::<$rust>(),)+
                }
            }

            /// The C enumerator.
            pub const fn as_raw(self) -> $c {
                match self {
                    $(Self::$variant => $c::$raw,)+
                }
            }

            /// The type that a C enumerator stands for, if this crate has it.
            pub const fn from_raw(raw: $c) -> Option<Self> {
                match raw {
                    $($c::$raw => Some(Self::$variant),)+
                    _ => None,
                }
            }
        }

        impl ::std::fmt::Display for DataType {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                f.pad(match self {
                    $(Self::$variant => stringify!($rust),)+
                })
            }
        }

        $crate::elements! {
            /// A Rust type that the library can work on. Each operation lists those that it takes.
            pub trait Element: [$crate::hip::Pod + ::std::fmt::Debug + Send + Sync + sealed::Sealed] {
                $($variant: $rust),+
            }
        }
    };
}
