//! The errors of a library that works through HIP.

use std::ffi::c_int;
use std::fmt;

/// Why this crate refused a call, with the message. [`library_error!`](crate::library_error)
/// turns each into the kind of that name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum Refusal {
    BufferTooSmall(String),
    Capture(String),
    DeviceMismatch(String),
    TooLarge(String),
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::BufferTooSmall(text)
        | Self::Capture(text)
        | Self::DeviceMismatch(text)
        | Self::TooLarge(text)) = self;
        f.write_str(text)
    }
}

impl std::error::Error for Refusal {}

/// `value` as the `int` that the library wants.
///
/// # Errors
/// [`Refusal::TooLarge`] from 2³¹.
#[inline]
pub fn int(what: &str, value: usize) -> Result<c_int, Refusal> {
    #[cold]
    fn refuse(what: &str, value: usize) -> Refusal {
        Refusal::TooLarge(format!(
            "{what} is {value}, but the library holds it in a 32-bit int"
        ))
    }
    c_int::try_from(value).map_err(|_| refuse(what, value))
}

/// Defines `ErrorKind` with the kinds that every library has, and those given.
#[macro_export]
macro_rules! error_kinds {
    ($($(#[$attribute:meta])* $kind:ident),* $(,)?) => {
        /// What went wrong, in a form that can be matched.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum ErrorKind {
            /// The library is missing, has an unsupported version, or does not load.
            Load,
            /// A call into HIP failed; [`Error::hip`] says how.
            Hip,
            /// Objects that must be on one device are on different ones.
            DeviceMismatch,
            /// A slice has fewer elements than the call would reach.
            BufferTooSmall,
            /// A size is beyond what the library can index.
            TooLarge,
            /// An argument is outside what the call accepts.
            InvalidValue,
            /// The memory cannot be allocated.
            OutOfMemory,
            /// The call cannot be part of a graph.
            Capture,
            /// The library cannot do this on this device, or in this version.
            NotSupported,
            /// Any other status; see [`Error::code`].
            Other,
            $($(#[$attribute])* $kind,)*
        }
    };
}

/// Gives an [`error!`](macro@crate::error) its conversion from `hip::Error`. The kinds named carry
/// over, and all others become `Hip`.
#[macro_export]
macro_rules! from_hip {
    ($($kind:ident),+) => {
        impl Error {
            /// The error of the `hip` crate that caused this one, if any.
            pub fn hip(&self) -> Option<&$crate::hip::Error> {
                self.0.source.as_deref()?.downcast_ref()
            }
        }

        impl From<$crate::hip::Error> for Error {
            #[cold]
            fn from(error: $crate::hip::Error) -> Self {
                match error.kind() {
                    $($crate::hip::ErrorKind::$kind => Self::caused_by(ErrorKind::$kind, error),)+
                    _ => Self::caused_by(ErrorKind::Hip, error),
                }
            }
        }
    };
}

/// An [`error!`](macro@crate::error) that converts from `hip::Error` and from [`Refusal`].
/// `ErrorKind` must be in scope, with the kinds of [`error_kinds!`](crate::error_kinds).
#[macro_export]
macro_rules! library_error {
    ($($detail:ty)?) => {
        $crate::error! {
            /// A failed call. Its message names the operation, the cause and the remedy.
            pub struct Error$(($detail))?;
            missing_function = NotSupported;
        }

        $crate::from_hip!(Load, DeviceMismatch, OutOfMemory, Capture, NotSupported);

        #[doc(hidden)]
        impl From<$crate::Refusal> for Error {
            #[cold]
            fn from(refusal: $crate::Refusal) -> Self {
                match refusal {
                    $crate::Refusal::BufferTooSmall(text) => Self::new(ErrorKind::BufferTooSmall, text),
                    $crate::Refusal::Capture(text) => Self::new(ErrorKind::Capture, text),
                    $crate::Refusal::DeviceMismatch(text) => Self::new(ErrorKind::DeviceMismatch, text),
                    $crate::Refusal::TooLarge(text) => Self::new(ErrorKind::TooLarge, text),
                    other => Self::new(ErrorKind::Other, other.to_string()),
                }
            }
        }
    };
}
