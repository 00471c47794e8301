//! The compiled form of kernels.hip.

use hip::{CompileOptions, Kernel, LaunchConfig, Module};

use crate::compiled::Compiled;
use crate::element::DataType;
use crate::error::{Error, Result};
use crate::handle::Handle;

/// Threads in a block.
pub(super) const BLOCK: usize = 256;

/// Each block takes further items in turn.
const MAX_BLOCKS: usize = 1 << 16;

/// The length and stride of each axis, innermost first. Unused ones come last.
pub(super) type Axes = [[u32; 2]; 6];

/// The kernels take addresses, since the operation that launches them has declared its operands.
pub(super) struct Kernels {
    pub(super) reduce_parts: Kernel<([usize; 3], [u32; 4], Axes, Axes)>,
    pub(super) merge_parts: Kernel<([usize; 3], [u32; 4])>,
    pub(super) normalise: Kernel<([usize; 8], [u32; 3], f32, f32)>,
    pub(super) normalise_backward: Kernel<([usize; 8], [u32; 3])>,
}

impl Kernels {
    /// `data_type` is `f32`, `f16` or `bf16`.
    pub(super) fn get(handle: &Handle, data_type: DataType) -> Result<&'static Self> {
        static COMPILED: Compiled<Kernels> = Compiled::new();
        COMPILED.get((handle.device(), data_type), || {
            let options = CompileOptions::new()
                .file_name("repairs.hip")
                .define(&format!("ELEMENT_{data_type:?}"), 1)
                .define("BLOCK", BLOCK);
            let module =
                Module::compile_with(handle.device(), include_str!("kernels.hip"), &options)
                    .map_err(|error| Error::from(error).context("building the kernel"))?;
            Ok(Self {
                reduce_parts: module.kernel("reduce_parts")?,
                merge_parts: module.kernel("merge_parts")?,
                normalise: module.kernel("normalise")?,
                normalise_backward: module.kernel("normalise_backward")?,
            })
        })
    }
}

/// A grid for items that take a block each.
pub(super) fn grid(items: usize) -> LaunchConfig {
    LaunchConfig::new(items.min(MAX_BLOCKS) as u32, BLOCK as u32)
}
