//! What the safe API costs: each job through it, beside the raw C calls and, on NVIDIA, cudarc.
//!
//! `cargo bench --bench overhead -- [FILTER] [--quick] [--svg FILE]` takes times, and
//! `-- --instructions` counts instructions. See docs/guide/performance.md.

mod copies;
mod harness;
mod inference;
mod instructions;
mod launches;
mod layers;
mod numerics;
mod objects;
mod operands;
mod plot;
mod products;
mod raw;
mod rig;
mod row;
mod transfers;

use harness::{Bench, Result};
use raw::{CudaDriver, HipRuntime, Raw};
use rig::Rig;

fn measure_hip<R: Raw>(bench: &mut Bench, rig: &Rig) -> Result<()> {
    launches::three_buffers::<R>(bench, rig)?;
    operands::launches::<R>(bench, rig)?;
    launches::from_eight_threads::<R>(bench, rig)?;
    launches::graph_replay::<R>(bench, rig)?;
    objects::allocate_and_free::<R>(bench, rig)?;
    objects::allocate_and_free_in_stream_order::<R>(bench, rig)?;
    objects::take_and_drop::<R>(bench, rig)?;
    objects::events::<R>(bench, rig)?;
    transfers::write_behind_work::<R>(bench, rig)?;
    transfers::large_write::<R>(bench, rig)?;
    transfers::download::<R>(bench, rig)?;
    copies::small::<R>(bench, rig)?;
    copies::large::<R>(bench, rig)?;
    copies::pipeline::<R>(bench, rig)?;
    numerics::large::<R>(bench, rig)?;
    numerics::small::<R>(bench, rig)
}

fn main() -> Result<()> {
    let mut bench = Bench::from_arguments()?;
    if bench.counts_instructions {
        return instructions::report(&bench);
    }
    let rig = Rig::new()?;
    bench.start(&rig.device.name()?);
    if rig.cudarc.is_some() {
        measure_hip::<CudaDriver>(&mut bench, &rig)?;
    } else {
        measure_hip::<HipRuntime>(&mut bench, &rig)?;
    }
    products::small(&mut bench, &rig).and_then(|()| products::large(&mut bench, &rig))?;
    inference::one_add(&mut bench)?;
    bench.finish()
}
