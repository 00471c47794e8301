//! The `SOFTGPU_*` environment variables, read once.

use std::num::NonZero;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use crate::fault::stop;

pub(crate) const MAX_DEVICES: usize = 16;

pub(crate) struct Settings {
    pub devices: usize,
    /// Bytes of memory on each device.
    pub capacity: u64,
    /// Switches the delaying mode on.
    pub delay_seed: Option<u64>,
    /// The most threads that share the workgroups of one dispatch.
    pub threads: usize,
    /// Print a line for each dispatch.
    pub trace: bool,
    /// Hand faults to HIP, instead of aborting.
    pub delivers_faults: bool,
}

pub(crate) static SETTINGS: LazyLock<Settings> = LazyLock::new(|| Settings {
    devices: number("SOFTGPU_DEVICES", 0..=MAX_DEVICES as u64).unwrap_or(2) as usize,
    capacity: number("SOFTGPU_MEMORY_MIB", 1..=1 << 17).unwrap_or(8192) << 20,
    delay_seed: number("SOFTGPU_DELAY_SEED", 0..=u64::MAX),
    threads: number("SOFTGPU_THREADS", 1..=1024).map_or_else(cores, |count| count as usize),
    trace: number("SOFTGPU_TRACE", 0..=1) == Some(1),
    delivers_faults: number("SOFTGPU_DELIVER_FAULTS", 0..=1) == Some(1),
});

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
