//! `catch/unit/streamperthread`.

use hip_sys::*;
use rocm::hip::{PinnedBuffer, Stream};

use crate::{kernels::Kernels, support::*};

ports! {
    "streamperthread/hipStreamPerThread_Basic.cc":
        Safe stream_per_thread_stream_query,
        Safe stream_per_thread_stream_synchronize,
        Safe stream_per_thread_stream_get_priority,
        Safe stream_per_thread_stream_get_flags,
        Raw stream_per_thread_stream_destroy,
        Safe stream_per_thread_memcpy_async;
    "streamperthread/hipStreamPerThread_Event.cc": Safe stream_per_thread_event_record;
    "streamperthread/hipStreamPerThread_MultiThread.cc": Safe stream_per_thread_multi_thread;
}

const THREADS: usize = 10;

fn stream_per_thread_stream_query() -> Outcome {
    on_threads(THREADS, |_| {
        assert!(Stream::per_thread(device())?.is_done()?);
        Ok(())
    })
}

fn stream_per_thread_stream_synchronize() -> Outcome {
    let kernels = Kernels::on(device());
    on_threads(THREADS, |_| {
        kernels.nothing(&Stream::per_thread(device())?)?;
        Stream::per_thread(device())?.synchronize()?;
        assert!(Stream::per_thread(device())?.is_done()?);
        Ok(())
    })
}

fn stream_per_thread_stream_get_priority() -> Outcome {
    assert_eq!(Stream::per_thread(device())?.priority()?, 0);
    Ok(())
}

fn stream_per_thread_stream_get_flags() -> Outcome {
    assert!(!Stream::per_thread(device())?.is_non_blocking()?);
    Ok(())
}

fn stream_per_thread_stream_destroy() {
    // SAFETY: HIP refuses to destroy this constant.
    unsafe { fails(hipStreamDestroy(hipStreamPerThread)) };
}

fn stream_per_thread_memcpy_async() -> Outcome {
    let on_device = Stream::null(device())?.upload(&[123; 16 * 1024])?;
    let mut host = PinnedBuffer::zeros(device(), on_device.len())?;
    Stream::per_thread(device())?.copy(&on_device, &mut host)?;
    assert_all(&host.read()?, 123);
    Ok(())
}

fn stream_per_thread_event_record() -> Outcome {
    let event = Stream::per_thread(device())?.record_event()?;
    event.synchronize()?;
    assert!(event.is_done()?);
    Ok(())
}

fn stream_per_thread_multi_thread() -> Outcome {
    on_threads(THREADS, |_| {
        let stream = Stream::per_thread(device())?;
        let host = PinnedBuffer::from_slice(device(), &[123; 32 * 1024])?;
        let mut on_device = stream.zeros(host.len())?;
        stream.copy(&host, &mut on_device)?;
        assert_all(&stream.download(&on_device)?, 123);
        Ok(())
    })
}
