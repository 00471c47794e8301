//! The delaying mode: a missing wait gives a wrong result every time, and a correct program does not.

use hip_sys::*;
use testkit::{Trial, softgpu};

use crate::gpu::{Buffer, Kernel, counters, new_stream, ok, output, require_softgpu, synchronize};

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases!["delay" => missing_wait_for_a_kernel, missing_wait_for_a_copy, missing_wait_on_the_host, polling_finishes]
}

const ROUNDS: usize = 10;

fn delayed(seed: &str, body: impl FnOnce(Kernel)) {
    require_softgpu();
    let source = "KERNEL kernel(int* to, int* from, int addend) { *to = *from + addend; }";
    testkit::isolated(&softgpu::delayed(seed), || {
        body(Kernel::compile(source, c"-O3"))
    });
}

/// `*to = *from + addend`
fn add(kernel: Kernel, stream: hipStream_t, to: u64, from: u64, addend: u64) {
    // SAFETY: every caller passes live `int`s.
    unsafe { kernel.launch(stream, [1; 3], [1; 3], &[to, from, addend]) };
}

/// `produce` puts work on one stream that changes a buffer from 0 to 7. Another stream reads it,
/// and must see 0 without a wait and 7 with one.
fn check_consumer(kernel: Kernel, length: usize, produce: impl Fn(hipStream_t, &Buffer<i32>)) {
    let (producer, consumer) = (new_stream(), new_stream());
    for waits in [false, true].repeat(ROUNDS) {
        let (shared, seen) = (Buffer::zeros(length), Buffer::<i32>::fresh(1));
        produce(producer, &shared);
        if waits {
            // SAFETY: the streams and the event are live.
            unsafe {
                let event = output(|event| hipEventCreate(event));
                ok(hipEventRecord(event, producer));
                ok(hipStreamWaitEvent(consumer, event, 0));
            }
        }
        add(kernel, consumer, seen.address(), shared.address(), 0);
        synchronize();
        assert_eq!(
            (seen.read()[0], shared.read()[0]),
            (if waits { 7 } else { 0 }, 7)
        );
    }
    assert!(counters().queue_waits >= ROUNDS as u64);
}

fn missing_wait_for_a_kernel() {
    delayed("1", |kernel| {
        check_consumer(kernel, 1, |stream, shared| {
            add(kernel, stream, shared.address(), shared.address(), 7)
        })
    });
}

fn pinned(length: usize, value: i32) -> *mut i32 {
    // SAFETY: the slice is the new allocation.
    unsafe {
        let start = output(|pointer| hipHostMalloc(pointer, 4 * length, 0)).cast();
        std::slice::from_raw_parts_mut(start, length).fill(value);
        start
    }
}

fn missing_wait_for_a_copy() {
    // Large enough for a copy engine.
    const LENGTH: usize = 1 << 16;
    delayed("2", |kernel| {
        let sevens = pinned(LENGTH, 7);
        check_consumer(kernel, LENGTH, |stream, shared| {
            // SAFETY: both sides have that size, and neither is freed.
            ok(unsafe {
                hipMemcpyAsync(
                    shared.pointer,
                    sevens.cast(),
                    4 * LENGTH,
                    hipMemcpyKind::hipMemcpyHostToDevice,
                    stream,
                )
            });
        });
        assert!(counters().copies >= 2 * ROUNDS as u64);
    });
}

fn missing_wait_on_the_host() {
    delayed("3", |kernel| {
        let (stream, value) = (new_stream(), pinned(1, 0));
        // SAFETY: the memory is live and aligned.
        let read = || unsafe { value.read_volatile() };
        for round in 0..ROUNDS as i32 {
            add(kernel, stream, value as u64, value as u64, 1);
            // Ample time for a kernel that was not held back.
            std::thread::sleep(std::time::Duration::from_millis(5));
            assert_eq!(read(), round);
            synchronize();
            assert_eq!(read(), round + 1);
        }
    });
}

/// Work is released in the end even if the host never waits.
fn polling_finishes() {
    delayed("4", |kernel| {
        let (stream, value) = (new_stream(), Buffer::new(&[1]));
        add(kernel, stream, value.address(), value.address(), 1);
        // SAFETY: the stream is live.
        while unsafe { hipStreamQuery(stream) }.unwrap() == hipError_t::hipErrorNotReady {
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        assert_eq!(value.read(), [2]);
    });
}
