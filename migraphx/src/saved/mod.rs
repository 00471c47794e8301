//! Programs and arguments in files. docs/guide/migraphx-files.md describes the format.

mod cache;
mod envelope;
mod json;
mod load;
mod save;

pub use cache::{Cache, CacheOutcome};
