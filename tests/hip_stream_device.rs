//! Port of hip-tests' `catch/unit/callback/hipGetStreamDeviceId.cc`.
//!
//! Each case asks through the safe API, and then as upstream does: by the thread's current device.

use std::{num::NonZero, ptr::null_mut, thread};

use hip_sys::hipStream_t;
use rocm::hip::{Device, Result, Stream};

fn devices() -> Result<Vec<Device>> {
    Device::new(0)?;
    Device::all()
}

fn raw_id_while_current(device: Device, stream: hipStream_t) -> Result<i32> {
    let _current = device.make_current()?;
    // SAFETY: callers pass a live stream or one of HIP's constants.
    Ok(unsafe { hip_sys::hipGetStreamDeviceId(stream) }?)
}

#[test]
fn positive_threaded_basic() -> Result<()> {
    for device in devices()? {
        let stream = Stream::new(device)?;
        assert_eq!(stream.device_id()?, device.id());
        for current in devices()? {
            let id = raw_id_while_current(current, stream.as_raw())?;
            assert_eq!(id, device.as_raw());
        }
    }
    Ok(())
}

#[test]
fn positive_multithreaded_basic() -> Result<()> {
    let visit_each_device = || {
        for device in devices()? {
            assert_eq!(Stream::per_thread(device)?.device_id()?, device.id());
            let id = raw_id_while_current(device, hip_sys::hipStreamPerThread)?;
            assert_eq!(id, device.as_raw());
        }
        Ok(())
    };
    let count = thread::available_parallelism().map_or(2, NonZero::get);
    let threads: Vec<_> = (0..count.max(2))
        .map(|_| thread::spawn(visit_each_device))
        .collect();
    threads
        .into_iter()
        .try_for_each(|thread| thread.join().unwrap())
}

#[test]
fn negative_parameters() -> Result<()> {
    for device in devices()? {
        assert_eq!(Stream::null(device)?.device_id()?, device.id());
        assert_eq!(raw_id_while_current(device, null_mut())?, device.as_raw());
    }
    Ok(())
}
