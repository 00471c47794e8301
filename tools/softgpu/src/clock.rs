//! The clocks behind timestamps and counters.

use std::time::Duration;

/// The shader clock that the devices report, and at which `clock64()` ticks.
pub(crate) const SHADER_MHZ: u64 = 2000;
/// The rate of `wall_clock64()`.
pub(crate) const WALL_MHZ: u64 = 100;

/// Nanoseconds on the monotonic clock, which HIP compares our timestamps with.
pub(crate) fn now() -> u64 {
    read(libc::CLOCK_MONOTONIC)
}

/// The ticks so far of a clock with the given rate.
pub(crate) fn ticks(megahertz: u64) -> u64 {
    (u128::from(now()) * u128::from(megahertz) / 1000) as u64
}

/// Nanoseconds of CPU time that the calling thread has used.
pub(crate) fn thread_time() -> u64 {
    read(libc::CLOCK_THREAD_CPUTIME_ID)
}

fn read(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is a valid place for the result.
    unsafe { libc::clock_gettime(clock, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32).as_nanos() as u64
}
