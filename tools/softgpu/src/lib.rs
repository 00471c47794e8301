//! A software GPU: a `libhsa-runtime64.so.1` that interprets kernels on the CPU.
//!
//! AMD's HIP, MIOpen and MIGraphX run on it unmodified. `tools/with-rocm` builds it and puts it in
//! place; `docs/contributing/softgpu.md` is the manual. The crate has no Rust API, only the C functions in `hsa`.
//!
//! - `hsa` is the runtime that HIP calls: agents, pools, signals, queues, copies and code objects.
//! - `interpreter` runs gfx1030 and gfx90a kernels, and knows nothing of HSA.
//! - `memory` is the address space that both of them check every access against.

mod arch;
mod clock;
mod counters;
mod fault;
mod hsa;
mod interpreter;
mod memory;
mod settings;
mod sync;
