//! Building a program instruction by instruction.

mod attributes;
mod control_flow;
mod graph;
mod operands;
mod probe;
mod public;
mod records;

pub use public::{Instruction, Module, ProgramBuilder};
