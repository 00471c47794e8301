//! A device's description.

use std::fmt;

use hip_sys::hipDeviceProp_tR0600;

use crate::ffi::buffer_text;

/// A device's name, sizes and limits, from [`Device::properties`](crate::Device::properties).
#[derive(Clone)]
pub struct Properties {
    raw: Box<hipDeviceProp_tR0600>,
    name: String,
    arch: String,
}

// SAFETY: the struct is plain data. Its two pointers are register addresses that we never follow.
unsafe impl Send for Properties {}
// SAFETY: as for `Send`.
unsafe impl Sync for Properties {}

macro_rules! getters {
    ($($doc:literal $name:ident: $type:ty = |$raw:ident| $value:expr,)*) => {
        impl Properties {
            $(
                #[doc = $doc]
                pub fn $name(&self) -> $type {
                    let $raw = &self.raw;
                    $value
                }
            )*
        }

        impl fmt::Debug for Properties {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct("Properties")
                    .field("name", &self.name)
                    .field("arch", &self.arch)
                    $(.field(stringify!($name), &self.$name()))*
                    .finish_non_exhaustive()
            }
        }
    };
}

impl Properties {
    pub(super) fn new(raw: Box<hipDeviceProp_tR0600>) -> Self {
        Self {
            name: buffer_text(&raw.name),
            arch: buffer_text(&raw.gcnArchName),
            raw,
        }
    }

    /// The product name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The architecture as the compiler takes it, such as `gfx90a:sramecc+:xnack-`.
    pub fn arch(&self) -> &str {
        &self.arch
    }

    /// The whole C struct, for the fields that have no method here.
    pub fn as_raw(&self) -> &hipDeviceProp_tR0600 {
        &self.raw
    }
}

getters! {
    "The device's unique identifier." uuid: [u8; 16] = |raw| bytemuck::cast(raw.uuid.bytes),
    "The compute capability as (major, minor)." compute_capability: (u32, u32) = |raw| (raw.major as u32, raw.minor as u32),
    "Device memory, in bytes." total_memory: usize = |raw| raw.totalGlobalMem,
    "Shared memory for one block, in bytes." shared_memory_per_block: usize = |raw| raw.sharedMemPerBlock,
    "L2 cache, in bytes." l2_cache_size: usize = |raw| raw.l2CacheSize as usize,
    "32-bit registers for one block." registers_per_block: u32 = |raw| raw.regsPerBlock as u32,
    "Threads in one wave." warp_size: u32 = |raw| raw.warpSize as u32,
    "The number of multiprocessors." multiprocessor_count: u32 = |raw| raw.multiProcessorCount as u32,
    "Threads in one block." max_threads_per_block: u32 = |raw| raw.maxThreadsPerBlock as u32,
    "Resident threads of one multiprocessor." max_threads_per_multiprocessor: u32 = |raw| raw.maxThreadsPerMultiProcessor as u32,
    "The largest block along x, y and z." max_block_dim: [u32; 3] = |raw| raw.maxThreadsDim.map(|n| n as u32),
    "The largest grid along x, y and z." max_grid_dim: [u32; 3] = |raw| raw.maxGridSize.map(|n| n as u32),
    "Peak clock, in kHz." clock_rate_khz: u32 = |raw| raw.clockRate as u32,
    "Peak memory clock, in kHz." memory_clock_rate_khz: u32 = |raw| raw.memoryClockRate as u32,
    "Memory bus width, in bits." memory_bus_width: u32 = |raw| raw.memoryBusWidth as u32,
    "Whether the GPU shares the host's memory." is_integrated: bool = |raw| raw.integrated != 0,
    "Whether cooperative launches work." supports_cooperative_launch: bool = |raw| raw.cooperativeLaunch != 0,
}

/// A device's memory, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryInfo {
    /// What can still be allocated.
    pub free: usize,
    /// What the device has.
    pub total: usize,
}
