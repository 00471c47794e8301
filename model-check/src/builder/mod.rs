//! Checks a program that is built from MIGraphX's own operators, one instruction at a time.
//!
//! MIGraphX's C API tells a builder nothing and undoes nothing. So the builder keeps a [`Ledger`],
//! asks it before each step, and tells it of the step once MIGraphX has taken it.

mod attributes;
mod call;
mod control_flow;
mod ledger;
mod names;
mod operands;
mod records;
mod signatures;

pub use ledger::{Ledger, MAIN, Pending};
pub use records::{Attribute, Operator, Shape};
