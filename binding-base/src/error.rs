//! The body of every crate's error type.

use std::error::Error;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

/// What an error holds. `K` is the crate's kinds, and `D` whatever else it attaches.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Body<K, D = ()> {
    /// What went wrong.
    pub kind: K,
    /// The whole text, with that of the source.
    pub message: String,
    /// The C function that failed, and its status.
    pub call: Option<(&'static str, i32)>,
    /// The error that caused this one.
    pub source: Option<Arc<dyn Error + Send + Sync>>,
    /// Such as a compiler's log.
    pub detail: Option<D>,
}

impl<K, D> Body<K, D> {
    /// A body with no call, source or detail.
    pub fn new(kind: K, message: String) -> Self {
        Self {
            kind,
            message,
            call: None,
            source: None,
            detail: None,
        }
    }
}

// The source is left out, as its text is in the message.
impl<K: PartialEq, D: PartialEq> PartialEq for Body<K, D> {
    fn eq(&self, other: &Self) -> bool {
        (&self.kind, &self.message, self.call, &self.detail)
            == (&other.kind, &other.message, other.call, &other.detail)
    }
}

impl<K: Eq, D: Eq> Eq for Body<K, D> {}

// The source is only ever read.
impl<K: RefUnwindSafe, D: RefUnwindSafe> RefUnwindSafe for Body<K, D> {}
impl<K: RefUnwindSafe, D: RefUnwindSafe> std::panic::UnwindSafe for Body<K, D> {}

/// Defines a crate's `Error` round a [`Body`], and its `Result`.
///
/// `ErrorKind` must be in scope and have `Load`. The last line names the kind for a function that
/// the installed version lacks. The crate gets the private methods `new`, `from_call`, `caused_by`,
/// `context`, `with_call` and `with_kind`.
#[macro_export]
macro_rules! error {
    ($(#[$attribute:meta])* pub struct Error$(($detail:ty))?; missing_function = $missing:ident;) => {
        /// The result of a call into this crate.
        pub type Result<T, E = Error> = ::std::result::Result<T, E>;

        $(#[$attribute])*
        #[derive(Clone)]
        pub struct Error(Box<$crate::Body<ErrorKind $(, $detail)?>>);

        impl Error {
            /// What went wrong.
            pub fn kind(&self) -> ErrorKind {
                self.0.kind
            }

            /// The C function that failed, or `None` if the error came from none of this library.
            pub fn function(&self) -> Option<&'static str> {
                self.0.call.map(|(function, _)| function)
            }

            /// The status that [`function`](Self::function) returned.
            pub fn code(&self) -> Option<i32> {
                self.0.call.map(|(_, code)| code)
            }
        }

        #[allow(dead_code)]
        impl Error {
            #[cold]
            pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
                Self(Box::new($crate::Body::new(kind, message.into())))
            }

            #[cold]
            pub(crate) fn from_call(kind: ErrorKind, function: &'static str, code: i32, meaning: &str) -> Self {
                Self::new(kind, format!("{function} failed with code {code}, {meaning}")).with_call(function, code)
            }

            /// Puts what the caller was doing in front of the message.
            #[cold]
            pub(crate) fn context(mut self, doing: impl ::std::fmt::Display) -> Self {
                self.0.message = format!("{doing}: {}", self.0.message);
                self
            }

            pub(crate) fn with_call(mut self, function: &'static str, code: i32) -> Self {
                self.0.call = Some((function, code));
                self
            }

            pub(crate) fn with_kind(mut self, kind: ErrorKind) -> Self {
                self.0.kind = kind;
                self
            }

            /// An error with the text of `source`.
            #[cold]
            pub(crate) fn caused_by(kind: ErrorKind, source: impl ::std::error::Error + Send + Sync + 'static) -> Self {
                let mut error = Self::new(kind, source.to_string());
                error.0.source = Some(::std::sync::Arc::new(source));
                error
            }
        }

        impl From<$crate::LoadError> for Error {
            #[cold]
            fn from(error: $crate::LoadError) -> Self {
                match error.kind() {
                    $crate::LoadErrorKind::MissingFunction => Self::caused_by(ErrorKind::$missing, error),
                    _ => Self::caused_by(ErrorKind::Load, error),
                }
            }
        }

        impl ::std::fmt::Display for Error {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                f.write_str(&self.0.message)
            }
        }

        // `main` and `unwrap` print this form, so it has to be as readable as the other.
        impl ::std::fmt::Debug for Error {
            fn fmt(&self, f: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                write!(f, "{:?}: {self}", self.0.kind)
            }
        }

        impl ::std::error::Error for Error {
            fn source(&self) -> Option<&(dyn ::std::error::Error + 'static)> {
                Some(self.0.source.as_deref()?)
            }
        }
    };
}

/// Returns an error of the kind named, with a formatted message.
#[macro_export]
macro_rules! bail {
    ($kind:ident, $($message:tt)+) => {
        return Err(crate::error::Error::new(crate::error::ErrorKind::$kind, format!($($message)+)))
    };
}

/// Returns an error of the kind named unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            $crate::bail!($kind, $($message)+);
        }
    };
}
