//! Why a kernel did not reach its end.

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cause {
    Memory,
    Trap,
    /// The kernel is sound, for all we know, but the interpreter cannot run it.
    Unimplemented,
}

pub(crate) struct Fault {
    pub cause: Cause,
    pub report: String,
}

impl Cause {
    pub(super) fn with(self, report: impl Into<String>) -> Fault {
        Fault {
            cause: self,
            report: report.into(),
        }
    }
}
