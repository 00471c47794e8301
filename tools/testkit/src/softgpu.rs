//! The software GPU, as tests see it.
//!
//! HIP loads it, so call HIP once before anything here. Counters belong to the whole process: a
//! test that compares them runs in [`isolated`](crate::isolated), as does one that needs a setting.

use std::ffi::{CString, c_char};

use libloading::os::unix::{Library, RTLD_LAZY};

/// Setting: the number of devices, from 0 to 16. The default is 2.
pub const DEVICES: &str = "SOFTGPU_DEVICES";
/// Setting: the architectures that the devices take in turn, of `gfx1030` (the default) and `gfx90a`.
/// With both, as in [`UNLIKE`], the gfx1030 is an integrated GPU that has no peers.
pub const ARCHS: &str = "SOFTGPU_ARCHS";
/// The setting for a discrete GPU with waves of 64 and an integrated one with waves of 32.
pub const UNLIKE: (&str, &str) = (ARCHS, "gfx90a,gfx1030");
/// Setting: each device's memory in MiB. The default is 8192.
pub const MEMORY_MIB: &str = "SOFTGPU_MEMORY_MIB";
/// Setting: any number switches the delaying mode on. See [`delayed`].
pub const DELAY_SEED: &str = "SOFTGPU_DELAY_SEED";
/// Setting: the most threads that share one dispatch. The default is one for each core.
pub const THREADS: &str = "SOFTGPU_THREADS";

/// The settings under which work overtakes whatever it was not ordered after.
///
/// HIP shares four queues among all streams, which orders them by accident, so this also gives
/// each of up to 32 streams a queue of its own.
pub fn delayed(seed: &str) -> [(&'static str, &str); 2] {
    [(DELAY_SEED, seed), ("GPU_MAX_HW_QUEUES", "32")]
}

/// The settings under which a kernel's fault goes to HIP, instead of ending the process.
///
/// HIP 7 then returns an error from every call, and HIP 6 aborts. HIP 7 aborts too if it could dump
/// core, so this also turns core files off for this process and those that it starts.
pub fn delivered_faults() -> [(&'static str, &'static str); 1] {
    let none = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: the limit is valid, and lowering it is always allowed.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &none) };
    [("SOFTGPU_DELIVER_FAULTS", "1")]
}

/// Whether the HIP in this process runs on the software GPU.
pub fn is_in_use() -> bool {
    reader().is_some()
}

/// Skips the running case of a [`suite!`](crate::suite) unless the software GPU is in use.
pub fn require() {
    if !is_in_use() {
        crate::skip("needs the software GPU");
    }
}

/// What the software GPU has counted on all its devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Kernels that have finished, including those with which HIP fills and copies.
    pub dispatches: u64,
    /// Transfers that the copy engines have finished.
    pub copies: u64,
    /// Signals that queues have been told to wait for, as by `hipStreamWaitEvent`.
    pub queue_waits: u64,
    /// Wave instructions in the finished kernels.
    pub instructions: u64,
    /// The CPU time that those took.
    pub interpreter_nanoseconds: u64,
    /// The sum, over the finished kernels, of the threads that ran part of each.
    pub workers: u64,
    /// Allocations of device memory, including HIP's own.
    pub live_allocations: u64,
    /// Allocations of pinned and managed memory, including HIP's own.
    pub live_host_allocations: u64,
    /// Loaded modules, once for each device.
    pub live_code_objects: u64,
    /// HSA signals, of which HIP keeps a pool for each stream.
    pub live_signals: u64,
    /// Reserved ranges of virtual addresses, including those of HIP 7's memory pools.
    pub live_reservations: u64,
    /// Mappings into those ranges. The memory behind them counts among the allocations.
    pub live_mappings: u64,
    /// Ranges of the program's own memory that are registered, or pinned for a copy.
    pub live_registrations: u64,
    /// Buffers of other processes that are open in this one.
    pub live_imports: u64,
}

/// The counts now, or `None` if the software GPU is not in use.
pub fn counters() -> Option<Counters> {
    let reader = reader()?;
    let read = |name: &str| {
        let name = CString::new(name).expect("the names have no NUL");
        // SAFETY: the function takes a C string.
        unsafe { reader(name.as_ptr()) }
    };
    Some(Counters {
        dispatches: read("dispatches"),
        copies: read("copies"),
        queue_waits: read("queue_waits"),
        instructions: read("instructions"),
        interpreter_nanoseconds: read("interpreter_nanoseconds"),
        workers: read("workers"),
        live_allocations: read("live_allocations"),
        live_host_allocations: read("live_host_allocations"),
        live_code_objects: read("live_code_objects"),
        live_signals: read("live_signals"),
        live_reservations: read("live_reservations"),
        live_mappings: read("live_mappings"),
        live_registrations: read("live_registrations"),
        live_imports: read("live_imports"),
    })
}

fn reader() -> Option<unsafe extern "C" fn(*const c_char) -> u64> {
    // SAFETY: with RTLD_NOLOAD no initialiser runs. The type is that of the exported function,
    // whose library is marked never to be unloaded.
    unsafe {
        let library = Library::open(Some("libhsa-runtime64.so.1"), RTLD_LAZY | libc::RTLD_NOLOAD);
        Some(*library.ok()?.get(c"softgpu_counter").ok()?)
    }
}
