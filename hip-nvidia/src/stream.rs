//! Streams and events. HIP's flags and special stream handles have CUDA's values.

use std::ffi::{c_int, c_uint, c_void};

use cudarc::driver::sys::CUstreamCallback;
use hip_sys::{hipError_t, hipEvent_t, hipHostFn_t, hipStream_t, hipStreamCallback_t};

use crate::{
    context::{in_context_of, on_current_device},
    cuda::Outcome,
    status::finish,
};

/// The flags that tune AMD's cache flushes have no counterpart, and change no result.
const EVENT_FLAGS_OF_AMD: c_uint = hip_sys::hipEventDisableSystemFence
    | hip_sys::hipEventReleaseToDevice
    | hip_sys::hipEventReleaseToSystem;

export! {
    -> hipError_t, through finish {
        fn hipStreamCreate(stream: *mut hipStream_t) { on_current_device(|| cu!(cuStreamCreate(stream.cast(), 0))) }
        fn hipStreamCreateWithFlags(stream: *mut hipStream_t, flags: c_uint) { on_current_device(|| cu!(cuStreamCreate(stream.cast(), flags))) }
        fn hipStreamCreateWithPriority(stream: *mut hipStream_t, flags: c_uint, priority: c_int) {
            on_current_device(|| cu!(cuStreamCreateWithPriority(stream.cast(), flags, priority)))
        }
        fn hipStreamDestroy(stream: hipStream_t) { on_current_device(|| cu!(cuStreamDestroy_v2(stream.cast()))) }
        fn hipStreamQuery(stream: hipStream_t) { on_current_device(|| cu!(cuStreamQuery(stream.cast()))) }
        fn hipStreamSynchronize(stream: hipStream_t) { on_current_device(|| cu!(cuStreamSynchronize(stream.cast()))) }
        fn hipStreamGetFlags(stream: hipStream_t, flags: *mut c_uint) { on_current_device(|| cu!(cuStreamGetFlags(stream.cast(), flags))) }
        fn hipStreamGetPriority(stream: hipStream_t, priority: *mut c_int) { on_current_device(|| cu!(cuStreamGetPriority(stream.cast(), priority))) }
        fn hipStreamWaitEvent(stream: hipStream_t, event: hipEvent_t, flags: c_uint) {
            on_current_device(|| cu!(cuStreamWaitEvent(stream.cast(), event.cast(), flags)))
        }
        fn hipStreamAddCallback(stream: hipStream_t, callback: hipStreamCallback_t, data: *mut c_void, flags: c_uint) {
            // Both take a stream, a 32-bit status and the data.
            let callback = std::mem::transmute::<hipStreamCallback_t, CUstreamCallback>(callback);
            on_current_device(|| cu!(cuStreamAddCallback(stream.cast(), callback, data, flags)))
        }
        fn hipLaunchHostFunc(stream: hipStream_t, function: hipHostFn_t, data: *mut c_void) {
            on_current_device(|| cu!(cuLaunchHostFunc(stream.cast(), function, data)))
        }

        fn hipEventCreateWithFlags(event: *mut hipEvent_t, flags: c_uint) {
            on_current_device(|| cu!(cuEventCreate(event.cast(), flags & !EVENT_FLAGS_OF_AMD)))
        }
        fn hipEventDestroy(event: hipEvent_t) { on_current_device(|| cu!(cuEventDestroy_v2(event.cast()))) }
        fn hipEventRecord(event: hipEvent_t, stream: hipStream_t) { on_current_device(|| cu!(cuEventRecord(event.cast(), stream.cast()))) }
        fn hipEventQuery(event: hipEvent_t) { on_current_device(|| cu!(cuEventQuery(event.cast()))) }
        fn hipEventSynchronize(event: hipEvent_t) { on_current_device(|| cu!(cuEventSynchronize(event.cast()))) }
        fn hipEventElapsedTime(milliseconds: *mut f32, start: hipEvent_t, stop: hipEvent_t) {
            on_current_device(|| cu!(cuEventElapsedTime_v2(milliseconds, start.cast(), stop.cast())))
        }
    }
    -> c_int, through device_or_minus_one {
        fn hipGetStreamDeviceId(stream: hipStream_t) {
            let mut device = 0;
            in_context_of(stream.cast(), &mut || cu!(cuCtxGetDevice(&mut device))).map(|()| device)
        }
    }
}

fn device_or_minus_one(device: Outcome<c_int>) -> c_int {
    device.unwrap_or(-1)
}
