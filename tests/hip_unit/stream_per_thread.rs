//! `catch/unit/streamperthread`.
//!
//! `Stream::per_thread` is a stream apart from `hipStreamPerThread`, so each case runs on both.

use hip_sys::*;
use rocm::hip::{Event, PinnedBuffer, Stream};

use crate::{kernels::Kernels, support::*};

ports! {
    "streamperthread/hipStreamPerThread_Basic.cc":
        Raw stream_per_thread_stream_query,
        Raw stream_per_thread_stream_synchronize,
        Raw stream_per_thread_stream_get_priority,
        Raw stream_per_thread_stream_get_flags,
        Raw stream_per_thread_stream_destroy,
        Raw stream_per_thread_memcpy_async;
    "streamperthread/hipStreamPerThread_Event.cc": Raw stream_per_thread_event_record;
    "streamperthread/hipStreamPerThread_MultiThread.cc": Raw stream_per_thread_multi_thread;
}

const THREADS: usize = 10;

/// Copies `len` elements on `hipStreamPerThread`, and waits for that stream alone.
///
/// # Safety
/// Both have `len` elements, on which no work is pending.
unsafe fn copy_on_hip_s_stream(to: *mut i32, from: *mut i32, len: usize) {
    let (bytes, kind) = (len * size_of::<i32>(), hipMemcpyKind::hipMemcpyDefault);
    // SAFETY: the caller vouches for the memory, and the copy ends here.
    unsafe {
        succeeds(hipMemcpyAsync(
            to.cast(),
            from.cast(),
            bytes,
            kind,
            hipStreamPerThread,
        ));
        succeeds(hipStreamSynchronize(hipStreamPerThread));
    }
}

fn stream_per_thread_stream_query() -> Outcome {
    on_threads(THREADS, |_| {
        // SAFETY: the constant is a stream on every thread.
        succeeds(unsafe { hipStreamQuery(hipStreamPerThread) });
        assert!(Stream::per_thread(device())?.is_done()?);
        Ok(())
    })
}

fn stream_per_thread_stream_synchronize() -> Outcome {
    let kernels = Kernels::on(device());
    on_threads(THREADS, |_| {
        // SAFETY: the constant is a stream on every thread.
        unsafe {
            succeeds(hipStreamSynchronize(hipStreamPerThread));
            succeeds(hipStreamQuery(hipStreamPerThread));
        }
        kernels.nothing(&Stream::per_thread(device())?)?;
        Stream::per_thread(device())?.synchronize()?;
        assert!(Stream::per_thread(device())?.is_done()?);
        Ok(())
    })
}

fn stream_per_thread_stream_get_priority() -> Outcome {
    let mut priority = i32::MAX;
    // SAFETY: the pointer is to a local.
    succeeds(unsafe { hipStreamGetPriority(hipStreamPerThread, &mut priority) });
    assert_eq!(priority, 0);
    assert_eq!(Stream::per_thread(device())?.priority()?, 0);
    Ok(())
}

fn stream_per_thread_stream_get_flags() -> Outcome {
    let mut flags = u32::MAX;
    // SAFETY: the pointer is to a local.
    succeeds(unsafe { hipStreamGetFlags(hipStreamPerThread, &mut flags) });
    assert_eq!(flags, hipStreamDefault);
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
    // SAFETY: the lengths are equal, and the upload has finished.
    unsafe { copy_on_hip_s_stream(host.as_raw(), on_device.as_raw(), host.len()) };
    assert_all(&host.read()?, 123);

    host.write()?.fill(0);
    Stream::per_thread(device())?.copy(&on_device, &mut host)?;
    assert_all(&host.read()?, 123);
    Ok(())
}

fn stream_per_thread_event_record() -> Outcome {
    let raw = Event::new(device())?.into_raw();
    // SAFETY: the event is ours, and is destroyed before this thread's stream.
    unsafe {
        succeeds(hipEventRecord(raw, hipStreamPerThread));
        succeeds(hipEventSynchronize(raw));
        succeeds(hipEventQuery(raw));
        succeeds(hipEventDestroy(raw));
    }
    let event = Stream::per_thread(device())?.record_event()?;
    event.synchronize()?;
    assert!(event.is_done()?);
    Ok(())
}

fn stream_per_thread_multi_thread() -> Outcome {
    on_threads(THREADS, |_| {
        let stream = Stream::per_thread(device())?;
        let host = PinnedBuffer::from_slice(device(), &[123; 32 * 1024])?;
        let mut on_device = stream.upload(&vec![0; host.len()])?;
        // SAFETY: the lengths are equal, and the upload has finished.
        unsafe { copy_on_hip_s_stream(on_device.as_raw(), host.as_raw(), host.len()) };
        assert_all(&stream.download(&on_device)?, 123);

        stream.fill(&mut on_device, 0)?;
        stream.copy(&host, &mut on_device)?;
        assert_all(&stream.download(&on_device)?, 123);
        Ok(())
    })
}
