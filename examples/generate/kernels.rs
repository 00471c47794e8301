//! Compiles `kernels.cu`, and names each kernel's parameters.

use std::path::Path;

use hip::half::bf16;
use hip::{CompileOptions, Device, In, Kernel, Module, Out};

use super::config::Config;

/// The block size of the kernels that work on a row or a head. No head is longer.
pub(crate) const THREADS: u32 = 256;
/// The blocks that share a head's attention in a pass over one token. A power of two.
pub(crate) const SPLITS: u32 = 8;

type Attend = (
    In<u32>,
    u32,
    In<[f32; 2]>,
    In<f32>,
    Out<bf16>,
    Out<[f32; 3]>,
    Out<u32>,
    Out<bf16>,
);
type Sample = (In<f32>, f32, In<f32>, u32, u32, Out<u32>, Out<u32>);

pub(crate) struct Kernels {
    pub(crate) embed: Kernel<(In<u32>, In<bf16>, Out<f32>)>,
    pub(crate) rms_norm: Kernel<(In<f32>, In<bf16>, Out<bf16>)>,
    pub(crate) attend: Kernel<Attend>,
    pub(crate) gate: Kernel<(In<f32>, Out<bf16>)>,
    pub(crate) sample: Kernel<Sample>,
}

impl Kernels {
    /// Only the first run with these sizes compiles. Later ones find the code in `cache`.
    pub(crate) fn new(device: Device, config: &Config, cache: &Path) -> hip::Result<Self> {
        let options = CompileOptions::new()
            .cuda_source(true)
            .cache(cache.join("kernels"))
            .define("THREADS", THREADS)
            .define("SPLITS", SPLITS)
            .define("BATCH", 2)
            .define("HIDDEN", config.hidden)
            .define("INNER", config.inner)
            .define("HEADS", config.heads)
            .define("KV_HEADS", config.kv_heads)
            .define("HEAD", config.head)
            .define("VOCABULARY", config.vocabulary)
            .define("EPSILON", format_args!("{:e}", config.epsilon));
        let module = Module::compile_with(device, include_str!("kernels.cu"), &options)?;
        // Each lookup checks the field's parameters against the compiled code.
        Ok(Self {
            embed: module.kernel("embed")?,
            rms_norm: module.kernel("rms_norm")?,
            attend: module.kernel("attend")?,
            gate: module.kernel("gate")?,
            sample: module.kernel("sample")?,
        })
    }
}
