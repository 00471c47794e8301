//! Random programs on several streams, threads and devices match a sequential model.
//!
//! `HIP_TEST_SEEDS=0..500` runs other seeds than the usual few.

mod memory;
mod model;
mod worker;

use std::ffi::c_uint;
use std::ops::Range;

use hip::{Device, Result, Stream, StreamOptions, sys};
use testkit::Rng;

use self::worker::{Kit, Shared, Worker};
use crate::support::{delayed, replace_function, require_software, seeds};

const THREADS: u64 = 3;
const ROUNDS: usize = 3;
const STEPS: usize = 25;

pub(crate) fn cases() -> Vec<testkit::Trial> {
    testkit::cases!["random" =>
        programs_match_the_model,
        programs_fail_without_the_waits,
        programs_fail_without_the_allocator_s_waits,
    ]
}

fn run(seeds: Range<u64>, user_waits: bool) -> Result<()> {
    let devices = Vec::from_iter(Device::all()?.into_iter().take(2));
    // One way only, so that programs meet both reachable and unreachable memory.
    if let [first, second] = devices[..]
        && first.can_access_peer(second)?
    {
        first.enable_peer_access(second)?;
    }
    let kits = (devices.iter().map(|&device| Kit::new(device))).collect::<Result<Vec<_>>>()?;
    for seed in seeds {
        println!("seed {seed}");
        let mut streams = vec![Stream::null(devices[0])?];
        for &device in devices.iter().cycle().take(4) {
            streams.push(Stream::with_options(
                device,
                StreamOptions::new().non_blocking(true),
            )?);
        }
        let shared = Shared::new(streams, &kits, user_waits)?;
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
    delayed(|| run(seeds(0..40), true));
}

fn programs_fail_without_the_waits() {
    extern "C" fn no_wait(_: sys::hipStream_t, _: sys::hipEvent_t, _: c_uint) -> sys::hipError_t {
        sys::hipError_t::hipSuccess
    }
    assert_programs_fail_with(no_wait);
}

fn programs_fail_without_the_allocator_s_waits() {
    unsafe extern "C" fn unless_taking(
        stream: sys::hipStream_t,
        event: sys::hipEvent_t,
        flags: c_uint,
    ) -> sys::hipError_t {
        if memory::is_taking() {
            return sys::hipError_t::hipSuccess;
        }
        let hip = rocm_loader::open(rocm_loader::Component::Hip).unwrap();
        // SAFETY: this is HIP's own function, with its caller's arguments.
        unsafe {
            let wait: Wait = std::mem::transmute(hip.function(c"hipStreamWaitEvent").unwrap());
            wait(stream, event, flags)
        }
    }
    assert_programs_fail_with(unless_taking);
}

type Wait = unsafe extern "C" fn(sys::hipStream_t, sys::hipEvent_t, c_uint) -> sys::hipError_t;

fn assert_programs_fail_with(wait: Wait) {
    if !testkit::is_isolated() {
        require_software("to make a race go wrong every time");
    }
    let output = testkit::isolated_output(&testkit::softgpu::delayed("1"), || {
        // SAFETY: the signature is the function's, and the software GPU catches what follows.
        unsafe { replace_function(c"hipStreamWaitEvent", wait as *mut _) };
        // The programs make no waits of their own, so only the inserted ones are taken out.
        run(0..40, false).unwrap();
    });
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(
        !output.status.success(),
        "the programs passed without those waits"
    );
    assert!(
        log.contains("differs from the model") || log.contains("freed"),
        "{log}"
    );
}
