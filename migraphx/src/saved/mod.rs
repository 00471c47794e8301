//! Programs and arguments in files. docs/guide/migraphx-files.md describes the format.

mod cache;
mod envelope;
#[cfg(target_os = "linux")]
mod isolation;
mod json;
mod key;
mod load;
mod save;

pub use cache::{Cache, CacheOutcome};
#[cfg(target_os = "linux")]
pub use isolation::Isolation;
