//! The check for NaN and infinity, with a kernel of our own. It never calls MIOpen.

mod check;
mod options;
mod scanner;
mod source;
mod totals;
mod walk;

pub use check::{PendingReport, check_numerics, enqueue_check_numerics};
#[cfg(feature = "internals")]
pub(crate) use options::abort;
pub use options::{NumericsMode, NumericsOptions};
