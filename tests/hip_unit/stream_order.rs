//! `catch/unit/stream`: queries, waits, and the null stream's turn-taking.

use std::ptr::null_mut;

use hip_sys::*;
use rocm::hip::{Event, Stream};

use crate::{kernels::Kernels, support::*};

ports! {
    "stream/hipStreamQuery.cc":
        Safe stream_query_with_no_work,
        Safe stream_query_with_finished_work,
        Safe stream_query_with_pending_work,
        Safe stream_query_null_stream_query,
        Safe stream_query_submit_work_on_stream_and_query_null_stream;
    "stream/hipStreamCreateWithFlags.cc": Safe stream_create_with_flags_default_stream_interaction;
    "stream/hipStreamSynchronize.cc":
        Safe stream_synchronize_empty_stream,
        Safe stream_synchronize_finish_work,
        Safe stream_synchronize_null_stream_synchronization,
        Safe stream_synchronize_null_stream_and_stream_per_thread;
    "stream/hipStreamDestroy.cc":
        Safe stream_destroy_with_finished_work,
        Safe stream_destroy_with_pending_work;
    "stream/hipStreamWaitEvent.cc":
        Safe stream_wait_event_default,
        Safe stream_wait_event_different_streams,
        Raw stream_wait_event_negative;
    "stream/hipMultiStream.cc": Safe multi_stream_same_device;
}

/// CUDA's null stream takes turns too, but a query of it does not look at the other streams.
fn null_stream_that_reports_others() -> Stream {
    need_amd("a query of the null stream that covers blocking streams");
    Stream::null(device()).unwrap()
}

fn stream_query_with_no_work() -> Outcome {
    assert!(Stream::null(device())?.is_done()?);
    assert!(Stream::new(device())?.is_done()?);
    Ok(())
}

fn stream_query_with_finished_work() -> Outcome {
    for stream in each_kind_of_stream(device()) {
        Kernels::on(device()).nothing(&stream)?;
        stream.synchronize()?;
        assert!(stream.is_done()?);
    }
    Ok(())
}

fn is_busy_until_synchronized(stream: &Stream) -> Outcome {
    assert!(stream.is_done()?);
    let gate = Gate::close(stream)?;
    assert!(!stream.is_done()?);
    gate.open();
    stream.synchronize()?;
    assert!(stream.is_done()?);
    Ok(())
}

fn stream_query_with_pending_work() -> Outcome {
    is_busy_until_synchronized(&Stream::new(device())?)
}

fn stream_query_null_stream_query() -> Outcome {
    is_busy_until_synchronized(&Stream::null(device())?)
}

fn stream_query_submit_work_on_stream_and_query_null_stream() -> Outcome {
    let null = null_stream_that_reports_others();
    let stream = Stream::new(device())?;
    assert!(null.is_done()?);
    let gate = Gate::close(&stream)?;
    assert!(!null.is_done()?);
    gate.open();
    Ok(device().synchronize()?)
}

fn stream_create_with_flags_default_stream_interaction() -> Outcome {
    let null = null_stream_that_reports_others();
    let per_thread = Stream::per_thread(device())?;
    for stream in [Stream::new(device())?, non_blocking_stream(device())?] {
        let gate = Gate::close(&stream)?;
        assert!(per_thread.is_done()?);
        assert_eq!(null.is_done()?, stream.is_non_blocking()?);
        gate.open();
        device().synchronize()?;
    }
    Ok(())
}

fn stream_synchronize_empty_stream() -> Outcome {
    let stream = Stream::new(device())?;
    stream.synchronize()?;
    assert!(stream.is_done()?);
    Ok(())
}

fn stream_synchronize_finish_work() -> Outcome {
    let streams = each_kind_of_stream(device());
    streams.iter().try_for_each(is_busy_until_synchronized)
}

fn null_stream_synchronizes(others: &[Stream]) -> Outcome {
    let null = null_stream_that_reports_others();
    let gates: Result<Vec<_>, _> = others.iter().map(Gate::close).collect();
    assert!(!null.is_done()?);
    for stream in others {
        assert!(!stream.is_done()?);
    }
    drop(gates?);
    null.synchronize()?;
    assert!(null.is_done()?);
    for stream in others {
        assert!(stream.is_done()?);
    }
    Ok(())
}

fn stream_synchronize_null_stream_synchronization() -> Outcome {
    null_stream_synchronizes(&streams::<10>(device()))
}

fn stream_synchronize_null_stream_and_stream_per_thread() -> Outcome {
    null_stream_synchronizes(&[Stream::per_thread(device())?])
}

fn stream_destroy_with_finished_work() -> Outcome {
    let (null, stream) = (Stream::null(device())?, Stream::new(device())?);
    let mut data = null.zeros(10)?;
    Kernels::on(device()).set(&stream, &mut data, 1)?;
    assert_eq!(null.download(&data)?, [1; 10]);
    drop(stream);
    Ok(())
}

fn stream_destroy_with_pending_work() -> Outcome {
    let kernels = Kernels::on(device());
    let (null, stream) = (Stream::null(device())?, Stream::new(device())?);
    let mut data = null.zeros(10)?;
    let gate = Gate::close(&stream)?;
    kernels.set(&stream, &mut data, 1)?;
    assert!(!stream.is_done()?);
    gate.open();
    drop(stream);
    assert_eq!(null.download(&data)?, [1; 10]);
    Ok(())
}

fn stream_wait_event_default() -> Outcome {
    let stream = Stream::new(device())?;
    let gate = Gate::close(&stream)?;
    let event = stream.record_event()?;
    assert!(!event.is_done()?);
    stream.wait(&event)?;
    gate.open();
    stream.synchronize()?;
    assert!(event.is_done()?);
    Ok(())
}

fn stream_wait_event_different_streams() -> Outcome {
    let kernels = Kernels::on(device());
    let [blocked, waiting] = streams(device());
    let gate = Gate::close(&blocked)?;
    let event = blocked.record_event()?;
    waiting.wait(&event)?;
    kernels.nothing(&waiting)?;
    assert!(!event.is_done()? && !waiting.is_done()?);
    gate.open();
    waiting.synchronize()?;
    assert!(event.is_done()? && waiting.is_done()?);
    Ok(())
}

fn stream_wait_event_negative() -> Outcome {
    let (created, event) = (Stream::new(device())?, Event::new(device())?);
    for stream in [null_mut(), hipStreamPerThread, created.as_raw()] {
        // SAFETY: the handles are alive, and HIP checks for null and checks the flags.
        unsafe {
            expect(INVALID_HANDLE, hipStreamWaitEvent(stream, null_mut(), 0));
            expect(
                INVALID_VALUE,
                hipStreamWaitEvent(stream, event.as_raw(), !0),
            );
        }
    }
    Ok(())
}

fn multi_stream_same_device() -> Outcome {
    let kernels = Kernels::on(device());
    let null = Stream::null(device())?;
    let (mut x, mut y) = (null.upload(&[1])?, null.upload(&[1])?);
    for _ in 0..8 {
        kernels.increment(&Stream::new(device())?, &mut x)?;
        kernels.increment(&null, &mut y)?;
    }
    assert_eq!((null.download(&x)?, null.download(&y)?), (vec![9], vec![9]));
    Ok(())
}
