//! `catch/unit/event`.

use std::{ptr::null_mut, time::Duration};

use hip_sys::*;
use rocm::hip::{ErrorKind, Event, EventOptions, Stream};

use crate::{kernels::VectorAdd, support::*};

ports! {
    "event/hipEventCreate.cc": Safe event_create_positive;
    "event/hipEventCreateWithFlags.cc": Safe event_create_with_flags_positive;
    "event/Unit_hipEvent_Negative.cc":
        Raw event_create_null_check,
        Raw event_create_with_flags_null_check,
        Raw event_create_incompatible_flags,
        Raw event_synchronize_null_check,
        Raw event_query_null_check,
        Raw event_destroy_null_check;
    "event/Unit_hipEventRecord.cc": Safe event_record, Raw event_record_negative;
    "event/Unit_hipEventElapsedTime.cc":
        Safe event_elapsed_time,
        Raw event_elapsed_time_null_check,
        Safe event_elapsed_time_disable_timing,
        Safe event_elapsed_time_different_devices,
        Safe event_elapsed_time_not_ready_negative;
    "event/Unit_hipEventQuery.cc": Safe event_query_different_device;
    "event/hipEventSynchronize.cc":
        Safe event_synchronize_default_positive,
        Safe event_synchronize_no_event_record_positive;
    "event/hipEventDestroy.cc":
        Safe event_destroy_unfinished,
        Safe event_destroy_with_waiting_stream;
}

fn each_option() -> [EventOptions; 3] {
    let default = EventOptions::new();
    [default, default.blocking_sync(true), default.timing(false)]
}

fn event_create_positive() -> Outcome {
    for device in devices() {
        let event = Event::new(device)?;
        assert!(!event.as_raw().is_null());
        assert_eq!(event.device(), device);
    }
    Ok(())
}

fn event_create_with_flags_positive() -> Outcome {
    for options in each_option() {
        assert!(!Event::with_options(device(), options)?.as_raw().is_null());
    }
    Ok(())
}

fn event_create_null_check() {
    // SAFETY: HIP checks for null.
    unsafe { fails(hipEventCreate(null_mut())) };
}

fn event_create_with_flags_null_check() {
    // SAFETY: HIP checks for null.
    unsafe { fails(hipEventCreateWithFlags(null_mut(), 0)) };
}

fn event_create_incompatible_flags() {
    let both_scopes = hipEventReleaseToDevice | hipEventReleaseToSystem;
    let all = both_scopes | hipEventBlockingSync | hipEventDisableTiming | hipEventInterprocess;
    for flags in [hipEventInterprocess, both_scopes, all, 0x0800_0000] {
        // SAFETY: the pointer is to a temporary.
        unsafe {
            expect(
                INVALID_VALUE,
                hipEventCreateWithFlags(&mut null_mut(), flags),
            )
        };
    }
}

fn event_synchronize_null_check() {
    // SAFETY: HIP checks for null.
    unsafe { fails(hipEventSynchronize(null_mut())) };
}

fn event_query_null_check() {
    // SAFETY: HIP checks for null.
    unsafe { fails(hipEventQuery(null_mut())) };
}

fn event_destroy_null_check() {
    // SAFETY: HIP checks for null.
    unsafe { fails(hipEventDestroy(null_mut())) };
}

fn event_record() -> Outcome {
    let null = Stream::null(device())?;
    for options in each_option() {
        let start = Event::with_options(device(), options)?;
        let stop = Event::with_options(device(), options)?;
        let mut job = VectorAdd::<f32>::new(&null)?;
        null.record(&start)?;
        job.launch(&null)?;
        null.record(&stop)?;
        stop.synchronize()?;
        if options == options.timing(true) {
            assert!(stop.elapsed_since(&start)? > Duration::ZERO);
        }
        job.check(&null)?;
    }
    Ok(())
}

fn event_record_negative() -> Outcome {
    // SAFETY: HIP checks for null.
    unsafe { expect(INVALID_HANDLE, hipEventRecord(null_mut(), null_mut())) };
    let [first, second] = two_devices();
    let event = Event::new(first)?;
    refused(
        ErrorKind::DeviceMismatch,
        Stream::null(second)?.record(&event),
    );
    Ok(())
}

fn event_elapsed_time() -> Outcome {
    let null = Stream::null(device())?;
    let start = null.record_event()?;
    start.synchronize()?;
    let stop = null.record_event()?;
    stop.synchronize()?;
    assert!(stop.elapsed_since(&start)? >= start.elapsed_since(&stop)?);
    Ok(())
}

fn event_elapsed_time_null_check() -> Outcome {
    let event = Event::new(device())?;
    let event = event.as_raw();
    // SAFETY: the event is alive, and HIP checks for null.
    unsafe {
        expect(INVALID_VALUE, hipEventElapsedTime(null_mut(), event, event));
        expect(
            INVALID_HANDLE,
            hipEventElapsedTime(&mut 1.0, null_mut(), event),
        );
        expect(
            INVALID_HANDLE,
            hipEventElapsedTime(&mut 1.0, event, null_mut()),
        );
    }
    Ok(())
}

fn event_elapsed_time_disable_timing() -> Outcome {
    let null = Stream::null(device())?;
    let untimed = EventOptions::new().timing(false);
    let start = Event::with_options(device(), untimed)?;
    let stop = Event::with_options(device(), untimed)?;
    null.record(&start)?;
    null.record(&stop)?;
    null.synchronize()?;
    let error = stop.elapsed_since(&start).unwrap_err();
    assert_eq!(error.code(), Some(INVALID_HANDLE.0.try_into()?), "{error}");
    Ok(())
}

fn event_elapsed_time_different_devices() -> Outcome {
    let [first, second] = two_devices();
    let start = Stream::null(first)?.record_event()?;
    let stop = Stream::null(second)?.record_event()?;
    start.synchronize()?;
    stop.synchronize()?;
    refused(ErrorKind::DeviceMismatch, stop.elapsed_since(&start));
    Ok(())
}

fn event_elapsed_time_not_ready_negative() -> Outcome {
    let null = Stream::null(device())?;
    let start = null.record_event()?;
    let gate = Gate::close(&null)?;
    let stop = null.record_event()?;
    assert!(!stop.is_done()?);
    refused(ErrorKind::NotReady, stop.elapsed_since(&start));
    gate.open();
    Ok(null.synchronize()?)
}

fn event_query_different_device() -> Outcome {
    let [first, second] = two_devices();
    let stream = Stream::new(first)?;
    let before = stream.record_event()?;
    before.synchronize()?;
    let gate = Gate::close(&stream)?;
    let after = stream.record_event()?;
    assert!(before.is_done()? && !after.is_done()?);
    let current = second.make_current()?;
    assert!(before.is_done()? && !after.is_done()?);
    gate.open();
    after.synchronize()?;
    assert!(after.is_done()?);
    drop(current);
    assert!(after.is_done()?);
    Ok(())
}

fn event_synchronize_default_positive() -> Outcome {
    for stream in [Stream::null(device())?, Stream::new(device())?] {
        let mut job = VectorAdd::<f32>::new(&stream)?;
        job.launch(&stream)?;
        let end = stream.record_event()?;
        end.synchronize()?;
        assert!(end.is_done()?);
        job.check(&stream)?;
    }
    Ok(())
}

fn event_synchronize_no_event_record_positive() -> Outcome {
    let null = Stream::null(device())?;
    let never_recorded = Event::new(device())?;
    let mut job = VectorAdd::<f32>::new(&null)?;
    let gate = Gate::close(&null)?;
    job.launch(&null)?;
    let end = null.record_event()?;
    never_recorded.synchronize()?;
    assert!(!end.is_done()?);
    gate.open();
    end.synchronize()?;
    job.check(&null)
}

fn destroy_a_pending_event(stream: &Stream) -> Outcome {
    let mut job = VectorAdd::<f32>::new(stream)?;
    let gate = Gate::close(stream)?;
    job.launch(stream)?;
    let event = stream.record_event()?;
    assert!(!event.is_done()? && !stream.is_done()?);
    drop(event);
    assert!(!stream.is_done()?);
    gate.open();
    job.check(stream)
}

fn event_destroy_unfinished() -> Outcome {
    destroy_a_pending_event(&Stream::null(device())?)
}

fn event_destroy_with_waiting_stream() -> Outcome {
    destroy_a_pending_event(&Stream::new(device())?)
}
