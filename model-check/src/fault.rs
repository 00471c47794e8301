//! Why a model, an instruction or an input is refused.

use std::fmt::{self, Display};

/// A reason for refusal, which displays as a sentence for the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    kind: FaultKind,
    message: String,
}

/// What is at fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FaultKind {
    /// A model is damaged, does not fit the settings, or is one that MIGraphX gets wrong.
    Model,
    /// A step of a builder would make a program that is not valid.
    Program,
    /// An input of a run breaks a rule.
    Input,
    /// A tensor's file, or the stored form of rules, is damaged.
    File,
    /// The request is sound, but MIGraphX cannot do it.
    Unsupported,
}

/// The result of a check.
pub type Result<T, E = Fault> = std::result::Result<T, E>;

impl Fault {
    /// What is at fault.
    pub fn kind(&self) -> FaultKind {
        self.kind
    }

    #[cold]
    pub(crate) fn new(message: String) -> Self {
        let kind = FaultKind::Model;
        Self { kind, message }
    }

    /// Blames something other than a model. The first such kind stays.
    pub(crate) fn of(mut self, kind: FaultKind) -> Self {
        if self.kind == FaultKind::Model {
            self.kind = kind;
        }
        self
    }

    /// Says where the fault lies.
    pub(crate) fn within(mut self, place: impl Display) -> Self {
        self.message = format!("{place}: {}", self.message);
        self
    }
}

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Fault {}

/// A fault with a formatted message, and of the kind named first, if one is.
macro_rules! fault {
    ($kind:ident, $($message:tt)+) => {
        $crate::fault::fault!($($message)+).of($crate::fault::FaultKind::$kind)
    };
    ($($message:tt)+) => { $crate::fault::Fault::new(format!($($message)+)) };
}

/// Returns such a fault unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::fault::fault!($($message)+));
        }
    };
}

pub(crate) use {ensure, fault};
