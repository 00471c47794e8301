//! What ordering costs, counted from HIP's own log of the calls that it receives.

use std::ffi::c_int;

use hip::{Allocator, Event, PinnedBuffer, Result, sys};

use crate::heap;
use crate::support::{Mix, device, replace_function, require_amd, stream};

pub(crate) fn cases() -> Vec<testkit::Trial> {
    testkit::cases!["calls" =>
        a_same_stream_launch_is_one_call,
        a_same_stream_launch_allocates_nothing,
        first_use_on_another_stream_waits_once,
        a_pipeline_with_events_gets_no_extra_wait,
        a_loop_s_waits_leave_out_the_work_that_follows,
        readers_and_disjoint_halves_do_not_wait,
        known_completion_needs_no_call,
        buffers_come_from_hip_malloc,
        a_warm_loop_neither_waits_nor_allocates,
        taking_and_dropping_call_nothing,
        rewriting_pinned_memory_records_no_event,
        hip_6_2_forgets_its_launches_before_anything_is_destroyed,
    ]
}

const MARKER: &str = "<counted>";

fn counted<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    eprintln!("{MARKER}");
    let result = work();
    eprintln!("{MARKER}");
    result
}

/// The names of the HIP functions that `program` calls inside [`counted`].
fn calls(program: impl FnOnce() -> Result<()>) -> Vec<String> {
    if !testkit::is_isolated() {
        require_amd("for its log of calls");
    }
    let output = testkit::isolated_output(&[("AMD_LOG_LEVEL", "3"), ("AMD_LOG_MASK", "1")], || {
        program().unwrap()
    });
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{log}");
    let lines = log
        .split(MARKER)
        .nth(1)
        .expect("the program counts something")
        .lines();
    // An entry reads `... hipMalloc ( arguments )`.
    let names = lines.filter_map(|line| line.split_once(" ( ")?.0.rsplit(' ').next());
    names.map(str::to_owned).collect()
}

fn count(calls: &[String], name: &str) -> usize {
    calls.iter().filter(|call| *call == name).count()
}

fn a_same_stream_launch_is_one_call() {
    let calls = calls(|| {
        let (stream, mix) = (stream(), Mix::load(device())?);
        let (a, b, mut out) = (stream.zeros(4)?, stream.zeros(4)?, stream.zeros(4)?);
        let mut large = stream.upload(&[0; 8])?;
        let mut part = large.slice_mut(2..6)?;
        mix.launch(&stream, &a, &b, &mut part)?;
        mix.launch(&stream, &a, &b, &mut out)?;
        counted(|| {
            (0..5).try_for_each(|_| {
                mix.launch(&stream, &a, &b, &mut out)?;
                mix.launch(&stream, &a, &b, &mut part)
            })
        })
    });
    assert_eq!(calls, ["hipModuleLaunchKernel"; 10]);
}

fn a_same_stream_launch_allocates_nothing() -> Result<()> {
    let (stream, mix) = (stream(), Mix::load(device())?);
    let (a, mut b, mut out) = (stream.zeros(4)?, stream.zeros(4)?, stream.zeros(4)?);
    let first = heap::allocations();
    mix.launch(&stream, &a, &b, &mut out)?;
    let before = heap::allocations();
    assert!(
        before > first,
        "the counter should see the module's first record"
    );
    for _ in 0..10 {
        mix.launch(&stream, &a, &b, &mut out)?;
        mix.launch(&stream, &a, &out, &mut b)?;
        stream.synchronize()?;
        mix.launch(&stream, a.slice(1..)?, b.slice(..3)?, out.slice_mut(1..)?)?;
    }
    assert_eq!(heap::allocations(), before);
    Ok(())
}

fn first_use_on_another_stream_waits_once() {
    let calls = calls(|| {
        let (first, second, mix) = (stream(), stream(), Mix::load(device())?);
        let (a, b, mut out) = (first.zeros(4)?, first.zeros(4)?, first.zeros(4)?);
        counted(|| (0..10).try_for_each(|_| mix.launch(&second, &a, &b, &mut out)))
    });
    assert_eq!(
        [
            "hipEventRecord",
            "hipStreamWaitEvent",
            "hipModuleLaunchKernel"
        ]
        .map(|name| count(&calls, name)),
        [1, 1, 10]
    );
}

fn a_pipeline_with_events_gets_no_extra_wait() {
    const CHUNKS: usize = 6;
    let calls = calls(|| {
        let (upload, compute, download, mix) = (stream(), stream(), stream(), Mix::load(device())?);
        let input = PinnedBuffer::from_slice(device(), &Vec::from_iter(0..4 * CHUNKS as u32))?;
        let mut output = PinnedBuffer::zeros(device(), input.len())?;
        let slot =
            || Ok::<_, hip::Error>((upload.zeros(4)?, upload.zeros(4)?, Event::new(device())?));
        let mut slots = [slot()?, slot()?];
        counted(|| {
            for chunk in 0..CHUNKS {
                let ((x, y, free), range) = (&mut slots[chunk % 2], 4 * chunk..4 * chunk + 4);
                // That the kernel is done with `x` is known only through the download stream.
                upload.wait(free)?;
                upload.copy(input.slice(range.clone())?, &mut *x)?;
                compute.wait(&upload.record_event()?)?;
                compute.fill(&mut *y, 0)?;
                mix.launch(&compute, &*x, &*x, &mut *y)?;
                download.wait(&compute.record_event()?)?;
                download.copy(&*y, output.slice_mut(range)?)?;
                download.record(free)?;
            }
            Ok(())
        })?;
        assert_eq!(
            output.to_vec()?,
            Vec::from_iter((0..4 * CHUNKS as u32).map(|x| 3 * x))
        );
        Ok(())
    });
    assert_eq!(
        [
            "hipEventRecord",
            "hipStreamWaitEvent",
            "hipStreamSynchronize"
        ]
        .map(|name| count(&calls, name)),
        // Each download that has work after it also gets an event, for the host to wait for.
        [3 * CHUNKS + (CHUNKS - 1), 3 * CHUNKS, 0]
    );
}

fn a_loop_s_waits_leave_out_the_work_that_follows() {
    let calls = calls(|| {
        let (producer, consumer, mix) = (stream(), stream(), Mix::load(device())?);
        let (mut input, mut out) = (producer.zeros(4)?, consumer.zeros(4)?);
        let mut host = PinnedBuffer::zeros(device(), 4)?;
        let mut round = || {
            producer.fill(&mut input, 0)?;
            mix.launch(&consumer, &input, &input, &mut out)?;
            consumer.copy(&out, &mut host)
        };
        round()?;
        round()?;
        counted(round)
    });
    let step = |call: &String| {
        let steps = [
            "StreamWaitEvent",
            "Memset",
            "EventRecord",
            "Launch",
            "Memcpy",
        ];
        steps.into_iter().find(|step| call.contains(step))
    };
    // The consumer's event comes before its copy, so the next fill does not wait for that. The
    // second of the two events ends the last round's copy, for the host.
    assert_eq!(
        Vec::from_iter(calls.iter().filter_map(step)).join(" "),
        "StreamWaitEvent Memset EventRecord EventRecord StreamWaitEvent Launch EventRecord Memcpy"
    );
}

fn readers_and_disjoint_halves_do_not_wait() {
    let calls = calls(|| {
        let (left, right, mix) = (stream(), stream(), Mix::load(device())?);
        let (shared, mut out) = (left.upload(&[1; 4])?, left.upload(&[0; 8])?);
        let (mut head, mut tail) = out.split_at_mut(4)?;
        counted(|| {
            (0..3).try_for_each(|_| {
                mix.launch(&left, &shared, &shared, &mut head)?;
                mix.launch(&right, &shared, &shared, &mut tail)
            })
        })?;
        assert_eq!(left.download(&out)?, [39; 8]);
        Ok(())
    });
    assert_eq!(
        ["hipStreamWaitEvent", "hipModuleLaunchKernel"].map(|name| count(&calls, name)),
        [0, 6]
    );
}

fn known_completion_needs_no_call() {
    let calls = calls(|| {
        let (first, second) = (stream(), stream());
        let mut pinned = PinnedBuffer::zeros(device(), 4)?;
        first.fill(&mut pinned, 5u32)?;
        second.wait(&first.record_event()?)?;
        second.record_event()?.synchronize()?;
        assert_eq!(counted(|| pinned.to_vec())?, [5; 4]);
        Ok(())
    });
    assert_eq!(calls, [""; 0]);
}

fn buffers_come_from_hip_malloc() {
    let mut calls = calls(|| {
        let stream = stream();
        counted(|| {
            stream
                .zeros::<u32>(4)
                .and_then(|_| stream.upload(&[1u32]))
                .map(drop)
        })
    });
    calls.retain(|call| call.contains("Malloc") || call.contains("Free"));
    assert_eq!(calls, ["hipMalloc", "hipMalloc", "hipFree", "hipFree"]);
}

fn a_warm_loop_neither_waits_nor_allocates() {
    let mut calls = calls(|| {
        let (stream, allocator, mix) = (stream(), Allocator::new(device()), Mix::load(device())?);
        let (mut out, mut expected) = (stream.zeros(1)?, 0);
        let mut round = |value: u32| {
            let x = allocator.upload(&stream, &vec![value; 1 + 300 * (value as usize % 3)])?;
            let mut y = allocator.zeros(&stream, 1)?;
            mix.launch(&stream, &x, &x, &mut y)?;
            expected = Mix::expected(value, 3 * value, expected);
            mix.launch(&stream, &x, &y, &mut out)
        };
        (0..3).try_for_each(&mut round)?;
        counted(|| (3..30).try_for_each(&mut round))?;
        assert_eq!(stream.download(&out)?, [expected]);
        Ok(())
    });
    assert_eq!(count(&calls, "hipModuleLaunchKernel"), 54);
    calls.sort();
    calls.dedup();
    calls.retain(|call| call != "hipGetDevice");
    assert_eq!(
        calls,
        ["hipMemcpyAsync", "hipMemsetAsync", "hipModuleLaunchKernel"]
    );
}

fn taking_and_dropping_call_nothing() {
    let calls = calls(|| {
        let (first, second, allocator) = (stream(), stream(), Allocator::new(device()));
        second.fill(&mut allocator.zeros(&first, 100)?, 1u8)?;
        // SAFETY: the buffers are never read.
        let take = |bytes| unsafe { allocator.uninit::<u8>(&first, bytes) }.map(drop);
        counted(|| (0..100).try_for_each(|size| take(10_000 * size + 1)))
    });
    assert_eq!(calls, [""; 0]);
}

fn rewriting_pinned_memory_records_no_event() {
    let calls = calls(|| {
        let (stream, mix) = (stream(), Mix::load(device())?);
        let (x, mut out) = (stream.upload(&[1])?, PinnedBuffer::zeros(device(), 1)?);
        counted(|| {
            (0..3).try_for_each(|_| mix.launch(&stream, &x, &x, &mut out))?;
            out.read().map(|out| assert_eq!(*out, [39]))
        })
    });
    assert_eq!(count(&calls, "hipEventRecord"), 0);
}

/// That version is not here, so this one is made to report it.
fn hip_6_2_forgets_its_launches_before_anything_is_destroyed() {
    unsafe extern "C" fn version(place: *mut c_int) -> sys::hipError_t {
        // SAFETY: the caller gives a place for the number.
        unsafe { *place = 60_241_134 };
        sys::hipError_t::hipSuccess
    }
    let mut calls = calls(|| {
        // SAFETY: the signature is the function's, and HIP has not been called.
        unsafe { replace_function(c"hipRuntimeGetVersion", version as *mut _) };
        let stream = stream();
        let mut exec = stream.capture(|| Ok(()))?.instantiate()?;
        exec.launch(&stream)?;
        counted(|| {
            drop((exec, stream));
            Ok(())
        })
    });
    let steps = [
        "hipEventSynchronize",
        "hipGraphExecDestroy",
        "hipStreamDestroy",
    ];
    calls.retain(|call| steps.contains(&call.as_str()));
    assert_eq!(calls, [0, 1, 0, 2].map(|step| steps[step]));
}
