//! Parsing and compiling in a child process, which hands its program back through a cache.

mod child;
mod parent;

pub use parent::Isolation;
