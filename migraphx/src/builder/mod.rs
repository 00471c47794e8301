//! Building a program instruction by instruction.

mod attributes;
mod control_flow;
mod graph;
mod operands;
mod probe;
mod public;
mod records;
mod signatures;

pub use public::{Instruction, Module, ProgramBuilder};
