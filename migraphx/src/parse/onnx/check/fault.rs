//! Why a model or an input is refused.

use std::fmt::{self, Display};

/// A reason for refusal, as a sentence for the user.
#[derive(Debug)]
pub(crate) struct Fault(pub(super) String);

pub(super) type Result<T> = std::result::Result<T, Fault>;

impl Fault {
    /// Says where in the model the fault lies.
    pub(super) fn within(self, place: impl Display) -> Self {
        Self(format!("{place}: {self}"))
    }
}

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

macro_rules! fault {
    ($($message:tt)*) => { $crate::parse::onnx::check::fault::Fault(format!($($message)*)) };
}

/// Returns a fault unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err($crate::parse::onnx::check::fault::fault!($($message)*));
        }
    };
}

pub(super) use {ensure, fault};
