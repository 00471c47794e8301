//! A small binding of MIOpen's handle, built as a library's crate builds its own.

use std::cell::Cell;
use std::error::Error as _;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::ptr::null_mut;
use std::sync::{Arc, mpsc};

use binding::{Bound, Operand, Workspace, call, create};
use error::{Error, ErrorKind, Result};
use hip::sys::{hipError_t, hipStream_t};
use hip::{Device, Stream};
use miopen_sys::{self as sys, miopenHandle};

#[allow(unreachable_pub, dead_code)]
mod error {
    use miopen_sys::miopenStatus_t;

    binding::error_kinds!();
    binding::library_error!();

    impl binding::FromStatus<miopenStatus_t> for Error {
        fn is_success(status: &miopenStatus_t) -> bool {
            *status == miopenStatus_t::miopenStatusSuccess
        }

        fn from_status(function: &'static str, status: miopenStatus_t) -> Self {
            Self::from_call(ErrorKind::Other, function, status.0 as i32, "refused")
        }
    }
}

fn handle() -> Result<Bound<miopenHandle, Error>> {
    let stream = Stream::new(Device::new(0)?)?;
    // SAFETY: the functions are MIOpen's for this, and its handles have no tie to a thread.
    unsafe {
        Bound::new(
            &stream,
            || create!(miopenCreateWithStream(stream.as_raw()), miopenDestroy),
            |raw, stream| call!(miopenSetStream(raw, stream)),
        )
    }
}

fn stream_of(raw: *mut miopenHandle) -> Result<hipStream_t> {
    let mut stream = null_mut();
    // SAFETY: every caller holds the handle, and the pointer is to a local.
    unsafe { call!(miopenGetStream(raw, &mut stream)) }.map(|()| stream)
}

#[test]
fn a_failed_call_names_its_function_and_clears_the_last_error() -> Result<()> {
    // SAFETY: HIP refuses the device, and MIOpen the null pointer.
    let (error, last) = unsafe {
        assert_ne!(hip::sys::hipSetDevice(-5)?, hipError_t::hipSuccess);
        let error = call!(miopenCreateTensorDescriptor(null_mut())).unwrap_err();
        (error, hip::sys::hipPeekAtLastError()?)
    };
    assert_eq!(error.function(), Some("miopenCreateTensorDescriptor"));
    assert_eq!((error.code(), last), (Some(3), hipError_t::hipSuccess));
    Ok(())
}

#[test]
fn an_error_of_hip_is_the_source() {
    fn has_auto_traits(_: &(impl Send + Sync + UnwindSafe + RefUnwindSafe)) {}
    let cause = Device::new(1000).unwrap_err();
    let error = Error::from(cause.clone());
    has_auto_traits(&error);
    assert_eq!((error.kind(), error.hip()), (ErrorKind::Hip, Some(&cause)));
    assert_eq!(error.source().unwrap().downcast_ref(), Some(&cause));
}

#[test]
fn operands_become_addresses() -> Result<()> {
    let handle = handle()?;
    let mut y = handle.stream().zeros::<f32>(4)?;
    let address = y.as_raw().cast();
    let operands = [Operand::ABSENT, Operand::write("y", &mut y)];
    let pointers = handle.run(operands, |_, pointers, _| Ok(pointers))?;
    assert_eq!(pointers, [null_mut(), address]);
    Ok(())
}

#[test]
fn a_capture_borrows_the_handle_and_its_graph_keeps_it() -> Result<()> {
    let handle = handle()?;
    let stream = handle.stream().clone();
    let workspace = Workspace::new(&stream)?;
    let direct = workspace.get(8)?.as_raw();
    let seen = Cell::new(null_mut());

    let capture = stream.begin_capture()?;
    assert_ne!(workspace.get(8)?.as_raw(), direct);
    let refused = handle.forbid_capture("this").unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::Capture);
    handle.run([], |raw, [], queue| {
        seen.set(queue.as_raw());
        stream_of(raw).map(|own| assert_eq!(own, queue.as_raw()))
    })?;
    let graph = capture.finish()?;

    assert_ne!(seen.get(), stream.as_raw());
    assert_eq!(stream_of(handle.as_raw())?, stream.as_raw());
    let alive = Arc::downgrade(&handle.share());
    drop(handle.into_raw().unwrap_err());
    stream.synchronize()?;
    assert_eq!(alive.strong_count(), 1);
    drop(graph);
    assert_eq!(alive.strong_count(), 0);
    Ok(())
}

#[test]
fn a_dropped_handle_outlives_queued_work() -> Result<()> {
    let handle = handle()?;
    let stream = handle.stream().clone();
    let alive = Arc::downgrade(&handle.share());
    let (open, gate) = mpsc::channel::<()>();
    stream.callback(move || _ = gate.recv())?;
    drop(handle);
    assert_eq!(alive.strong_count(), 1);
    drop(open);
    stream.synchronize()?;
    assert_eq!(alive.strong_count(), 0);
    Ok(())
}
