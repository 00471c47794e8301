//! Damaged models and bad inputs get errors, and their sound twins work.
//!
//! A guard that fails here takes the whole test process with it, as it would a user's.

mod attention;
mod external;
mod files;
mod graphs;
mod inputs;
mod mutation;
mod operators;
mod quantised;
mod repairs;
mod scaling;
mod slices;
mod support;
mod symbols;
mod tensorflow;
mod tensors;
