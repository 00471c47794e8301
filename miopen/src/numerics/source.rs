//! The kernel's source, and the constants that it shares with the host. The tests include this file.

use hip::CompileOptions;

pub(crate) const SOURCE: &str = include_str!("kernel.hip");

/// Threads in a block.
pub(crate) const BLOCK: usize = 512;
/// Loads that a thread has in flight. The bound on the means' error allows 8.
pub(crate) const UNROLL: usize = 8;
/// The size of one load.
pub(crate) const VECTOR_BYTES: usize = 16;
/// Axes in a walk.
pub(crate) const MAX_RANK: usize = 8;

/// The options that build [`SOURCE`] for the element type `F16`, `BF16`, `F32` or `F64`.
pub(crate) fn options_for(element: &str) -> CompileOptions {
    CompileOptions::new()
        .file_name("check_numerics.hip")
        .define(&format!("ELEMENT_{element}"), 1)
        .define("BLOCK", BLOCK)
        .define("UNROLL", UNROLL)
        .define("MAX_RANK", MAX_RANK)
}
