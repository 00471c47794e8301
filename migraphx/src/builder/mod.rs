//! Building a program instruction by instruction.

mod graph;
mod probe;
mod public;

pub use public::{Instruction, Module, ProgramBuilder};
