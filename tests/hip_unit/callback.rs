//! Host callbacks from `catch/unit/stream`, and `catch/unit/callback`.

use std::{
    ffi::{CStr, c_void},
    ptr::null_mut,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
        mpsc,
    },
};

use hip_sys::*;
use rocm::hip::{PinnedBuffer, Stream, StreamOptions};

use crate::{kernels::Kernels, support::*};

ports! {
    "stream/hipLaunchHostFunc.cc":
        Safe launch_host_func_basic,
        Raw launch_host_func_negative,
        Safe launch_host_func_streams,
        Safe launch_host_func_multistreams,
        Safe launch_host_func_multidevice,
        Safe launch_host_func_samepriority,
        Safe launch_host_func_diffpriority;
    "stream/hipStreamAddCallback.cc":
        Safe stream_add_callback_with_default_stream,
        Safe stream_add_callback_with_created_stream,
        Raw stream_add_callback_param_tst_positive,
        Raw stream_add_callback_param_tst_negative;
    "stream/hipStreamACb_MultiThread.cc": Safe stream_add_callback_multiple_threads;
    "callback/hipApiName.cc": Raw api_name_positive_basic, Raw api_name_negative_reserved_ids;
    "callback/hipKernelNameRef.cc":
        Raw kernel_name_ref_positive_basic,
        Raw kernel_name_ref_negative_parameters;
}

const LEN: usize = 4096;

/// A pinned buffer's address, for a callback, which may not call HIP to get a view.
struct Address(*const f32);

// SAFETY: it is only an address; whoever follows it answers for that.
unsafe impl Send for Address {}

/// Squares `value` on `stream`, and has a callback behind the copy back check the result.
fn callback_sees_the_squares(stream: &Stream, value: f32) -> Outcome {
    let (input, mut output) = (stream.upload(&[value; LEN])?, stream.zeros(LEN)?);
    let mut host = PinnedBuffer::zeros(stream.device(), LEN)?;
    Kernels::on(stream.device()).square(stream, &input, &mut output)?;
    stream.copy(&output, &mut host)?;
    let address = Address(host.as_raw());
    let (report, seen) = mpsc::channel();
    stream.callback(move || {
        // SAFETY: the copy has finished, and `host` lives until the report has arrived.
        let squares = unsafe { std::slice::from_raw_parts({ address }.0, LEN) };
        _ = report.send(squares.to_vec());
    })?;
    assert_all(&seen.recv()?, value * value);
    Ok(())
}

fn launch_host_func_basic() -> Outcome {
    let stream = Stream::new(device())?;
    let (report, seen) = mpsc::channel();
    let data = 0xffff_ffff_u64;
    stream.callback(move || _ = report.send(data))?;
    stream.synchronize()?;
    assert_eq!(seen.try_recv()?, data);
    Ok(())
}

fn launch_host_func_negative() -> Outcome {
    let stream = Stream::new(device())?;
    // SAFETY: the stream is alive, and HIP checks for null.
    unsafe {
        expect(
            INVALID_VALUE,
            hipLaunchHostFunc(stream.as_raw(), None, null_mut()),
        )
    };
    Ok(())
}

fn launch_host_func_streams() -> Outcome {
    for stream in each_kind_of_stream(device()) {
        callback_sees_the_squares(&stream, 21.0)?;
    }
    Ok(())
}

fn launch_host_func_multistreams() -> Outcome {
    on_threads(2, |i| {
        callback_sees_the_squares(&non_blocking_stream(device())?, [11.0, 9.0][i])
    })
}

fn launch_host_func_multidevice() -> Outcome {
    for device in two_devices() {
        callback_sees_the_squares(&Stream::new(device)?, 21.0)?;
    }
    Ok(())
}

fn at_priorities(priorities: impl IntoIterator<Item = i32>, value: f32) -> Outcome {
    for priority in priorities {
        let options = StreamOptions::new().priority(priority);
        callback_sees_the_squares(&Stream::with_options(device(), options)?, value)?;
    }
    Ok(())
}

fn launch_host_func_samepriority() -> Outcome {
    at_priorities([0; 3], 21.0)
}

fn launch_host_func_diffpriority() -> Outcome {
    let (lowest, highest) = device().stream_priority_range()?;
    at_priorities(highest..=lowest, 11.0)
}

fn stream_add_callback_with_default_stream() -> Outcome {
    callback_sees_the_squares(&Stream::null(device())?, 1.618)
}

fn stream_add_callback_with_created_stream() -> Outcome {
    callback_sees_the_squares(&non_blocking_stream(device())?, 1.618)
}

/// Stores the stream's address in the `AtomicUsize` at `data`.
unsafe extern "C" fn note_stream(stream: hipStream_t, _: hipError_t, data: *mut c_void) {
    // SAFETY: each registration passes an `AtomicUsize` that outlives the call.
    unsafe { &*data.cast::<AtomicUsize>() }.store(stream.addr(), Ordering::SeqCst);
}

fn stream_add_callback_param_tst_positive() -> Outcome {
    let noted = AtomicUsize::new(0);
    let stream = Stream::new(device())?;
    let data = noted.as_ptr().cast();
    // SAFETY: `noted` outlives the stream, whose drop waits for the callback.
    unsafe {
        succeeds(hipStreamAddCallback(
            stream.as_raw(),
            Some(note_stream),
            data,
            0,
        ))
    };
    stream.synchronize()?;
    assert_eq!(noted.load(Ordering::SeqCst), stream.as_raw().addr());
    Ok(())
}

fn stream_add_callback_param_tst_negative() -> Outcome {
    static NOTED: AtomicUsize = AtomicUsize::new(0);
    let created = Stream::new(device())?;
    for stream in [created.as_raw(), null_mut()] {
        // SAFETY: the stream and the data are alive, and HIP checks for null.
        unsafe {
            fails(hipStreamAddCallback(stream, None, null_mut(), 0));
            fails(hipStreamAddCallback(
                stream,
                Some(note_stream),
                NOTED.as_ptr().cast(),
                10,
            ));
        }
    }
    Ok(())
}

fn stream_add_callback_multiple_threads() -> Outcome {
    const THREADS: usize = 100;
    let stream = non_blocking_stream(device())?;
    let calls = Arc::new(AtomicUsize::new(0));
    let gate = Gate::close(&stream)?;
    on_threads(THREADS, |_| {
        let calls = calls.clone();
        Ok(stream.callback(move || _ = calls.fetch_add(1, Ordering::SeqCst))?)
    })?;
    assert_eq!(calls.load(Ordering::SeqCst), 0);
    gate.open();
    stream.synchronize()?;
    assert_eq!(calls.load(Ordering::SeqCst), THREADS);
    Ok(())
}

fn api_name(id: u32) -> &'static CStr {
    // SAFETY: HIP returns a static string for any number.
    unsafe { CStr::from_ptr(returned(hipApiName(id))) }
}

fn api_name_positive_basic() {
    assert!((0..1024).map(api_name).any(|name| name == c"hipMalloc"));
}

fn api_name_negative_reserved_ids() {
    assert_eq!([u32::MIN, u32::MAX].map(api_name), [c"unknown"; 2]);
}

fn kernel_name_ref_positive_basic() -> Outcome {
    let kernel = Kernels::on(device()).0.kernel::<()>("nothing")?;
    // SAFETY: the kernel is alive.
    let name = returned(unsafe { hipKernelNameRef(kernel.as_raw()) });
    assert!(!name.is_null());
    Ok(())
}

fn kernel_name_ref_negative_parameters() {
    // SAFETY: HIP checks for null.
    assert!(returned(unsafe { hipKernelNameRef(null_mut()) }).is_null());
}
