//! The `SOFTGPU_*` environment variables, read once.

use std::num::NonZero;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use crate::arch::Arch;
use crate::fault::stop;

pub(crate) const MAX_DEVICES: usize = 16;

pub(crate) struct Settings {
    pub devices: usize,
    /// The devices take these in turn.
    archs: Vec<Arch>,
    /// Bytes of memory on each discrete device.
    capacity: u64,
    /// Switches the delaying mode on.
    pub delay_seed: Option<u64>,
    /// The most threads that share the workgroups of one dispatch.
    pub threads: usize,
    /// Print a line for each dispatch.
    pub trace: bool,
    /// Hand faults to HIP, instead of aborting.
    pub delivers_faults: bool,
}

impl Settings {
    pub(crate) fn arch(&self, device: usize) -> Arch {
        self.archs[device % self.archs.len()]
    }

    /// Beside another architecture, a gfx1030 stands for the GPU inside a processor.
    pub(crate) fn is_integrated(&self, device: usize) -> bool {
        self.arch(device) == Arch::Gfx1030 && self.archs.contains(&Arch::Gfx90a)
    }

    pub(crate) fn capacity(&self, device: usize) -> u64 {
        self.capacity / if self.is_integrated(device) { 2 } else { 1 }
    }

    pub(crate) fn can_reach(&self, device: usize, owner: usize) -> bool {
        device == owner || !(self.is_integrated(device) || self.is_integrated(owner))
    }
}

pub(crate) static SETTINGS: LazyLock<Settings> = LazyLock::new(|| Settings {
    devices: number("SOFTGPU_DEVICES", 0..=MAX_DEVICES as u64)
        .map_or(archs().len().clamp(2, MAX_DEVICES), |count| count as usize),
    archs: archs(),
    capacity: number("SOFTGPU_MEMORY_MIB", 1..=1 << 17).unwrap_or(8192) << 20,
    delay_seed: number("SOFTGPU_DELAY_SEED", 0..=u64::MAX),
    threads: number("SOFTGPU_THREADS", 1..=1024).map_or_else(cores, |count| count as usize),
    trace: number("SOFTGPU_TRACE", 0..=1) == Some(1),
    delivers_faults: number("SOFTGPU_DELIVER_FAULTS", 0..=1) == Some(1),
});

fn archs() -> Vec<Arch> {
    let value = std::env::var_os("SOFTGPU_ARCHS").unwrap_or_default();
    let text = value.to_string_lossy();
    let named = |name: &str| {
        let is_named = |arch: &Arch| arch.name().eq_ignore_ascii_case(name.trim());
        Arch::ALL.into_iter().find(is_named).unwrap_or_else(|| {
            stop(format_args!(
                "SOFTGPU_ARCHS must list gfx1030 or gfx90a, with commas between, not {text:?}"
            ))
        })
    };
    match text.trim() {
        "" => vec![Arch::Gfx1030],
        text => text.split(',').map(named).collect(),
    }
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

fn number(name: &str, range: RangeInclusive<u64>) -> Option<u64> {
    let value = std::env::var_os(name)?;
    let text = value.to_string_lossy();
    match text.trim() {
        "" => None,
        text => text
            .parse()
            .ok()
            .filter(|number| range.contains(number))
            .or_else(|| {
                let (low, high) = range.into_inner();
                stop(format_args!(
                    "{name} must be a whole number from {low} to {high}, not {text:?}"
                ))
            }),
    }
}
