//! Random programs on several streams, threads and devices match a sequential model.
//!
//! `HIP_TEST_SEEDS=0..500` runs other seeds than the usual few.

mod model;
mod worker;

use std::ffi::c_uint;
use std::ops::Range;

use hip::{Device, MemoryPool, Result, Stream, StreamOptions, sys};
use testkit::Rng;

use self::worker::{Shared, Worker};
use crate::support::{Mix, delayed, replace_function, require_software};

const THREADS: u64 = 3;
const ROUNDS: usize = 3;
const STEPS: usize = 25;

pub(crate) fn cases() -> Vec<testkit::Trial> {
    testkit::cases!["random" => programs_match_the_model, programs_fail_without_the_waits]
}

fn seeds() -> Range<u64> {
    let text = std::env::var("HIP_TEST_SEEDS").unwrap_or_else(|_| "0..40".to_owned());
    let range = text
        .split_once("..")
        .and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
    range.expect("HIP_TEST_SEEDS is a range such as 0..500")
}

fn run(seeds: Range<u64>, user_waits: bool) -> Result<()> {
    let devices = Vec::from_iter(Device::all()?.into_iter().take(2));
    // One way only, so that programs meet both reachable and unreachable memory.
    if let [first, second] = devices[..]
        && first.can_access_peer(second)?
    {
        first.enable_peer_access(second)?;
    }
    let kernels = devices
        .iter()
        .map(|&device| Mix::load(device))
        .collect::<Result<Vec<_>>>()?;
    let pools = devices
        .iter()
        .map(|&device| MemoryPool::new(device))
        .collect::<Result<Vec<_>>>()?;
    for seed in seeds {
        println!("seed {seed}");
        let mut streams = vec![Stream::null(devices[0])?];
        for &device in devices.iter().cycle().take(4) {
            streams.push(Stream::with_options(
                device,
                StreamOptions::new().non_blocking(true),
            )?);
        }
        let shared = Shared::new(streams, &kernels, &pools, user_waits)?;
        let mut workers = (0..THREADS)
            .map(|i| Worker::new(&shared, Rng::new(seed * THREADS + i)))
            .collect::<Result<Vec<_>>>()?;
        // Each round's threads are new, so a worker's objects move on with their work in flight.
        for _ in 0..ROUNDS {
            std::thread::scope(|scope| {
                for worker in &mut workers {
                    scope.spawn(|| (0..STEPS).try_for_each(|_| worker.step()).unwrap());
                }
            });
        }
        workers.iter_mut().try_for_each(Worker::check_all)?;
    }
    Ok(())
}

fn programs_match_the_model() {
    delayed(|| run(seeds(), true));
}

fn programs_fail_without_the_waits() {
    extern "C" fn no_wait(_: sys::hipStream_t, _: sys::hipEvent_t, _: c_uint) -> sys::hipError_t {
        sys::hipError_t::hipSuccess
    }
    if !testkit::is_isolated() {
        require_software("to make a race go wrong every time");
    }
    let output = testkit::isolated_output(&testkit::softgpu::delayed("1"), || {
        // SAFETY: the signature is the function's, and the software GPU catches what follows.
        unsafe { replace_function(c"hipStreamWaitEvent", no_wait as *mut _) };
        // The programs make no waits of their own, so only the inserted ones are taken out.
        run(0..12, false).unwrap();
    });
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(
        !output.status.success(),
        "the programs passed with no waits"
    );
    assert!(
        log.contains("differs from the model") || log.contains("freed"),
        "{log}"
    );
}
