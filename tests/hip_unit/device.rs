//! `catch/unit/device`: enumeration, the current device, limits and peers.

use std::ptr::null_mut;

use hip_sys::*;
use rocm::hip::{self, Device, ErrorKind, Limit, PinnedBuffer, Stream};
use testkit::skip;

use crate::{kernels::Kernels, support::*};

ports! {
    "device/hipInit.cc": Raw init_positive, Raw init_negative;
    "device/hipDriverGetVersion.cc":
        Raw driver_get_version_positive,
        Raw driver_get_version_negative;
    "device/hipRuntimeGetVersion.cc":
        Safe runtime_get_version_positive,
        Raw runtime_get_version_negative;
    "device/hipGetDeviceCount.cc": Raw get_device_count_neg_tst;
    "device/hipSetGetDevice.cc":
        Safe set_device_basic_set_get,
        Safe get_set_device_multi_threaded,
        Safe set_get_device_positive_threaded_basic,
        Raw set_get_device_negative,
        Safe device_get_negative;
    "device/hipChooseDevice.cc": Raw choose_device_validate_dev_id, Raw choose_device_neg_tst;
    "device/hipDeviceGetLimit_old.cc":
        Safe device_get_limit_check_validity_of_output_val,
        Raw device_get_limit_neg_tst;
    "device/hipDeviceSetGetLimit.cc": Safe device_set_limit_positive_stack_size;
    "device/hipDeviceSetLimit_old.cc": Safe device_set_limit_set_get;
    "device/hipDeviceSynchronize.cc":
        Safe device_synchronize_positive_empty_streams,
        Safe device_synchronize_positive_nullstream,
        Safe device_synchronize_functional;
    "device/hipDeviceCanAccessPeer.cc":
        Safe device_can_access_peer_positive,
        Raw device_can_access_peer_negative;
    "device/hipDeviceEnableDisablePeerAccess.cc":
        Safe device_enable_disable_peer_access_positive,
        Raw device_enable_peer_access_negative,
        Raw device_disable_peer_access_negative;
}

fn init_positive() {
    // SAFETY: takes no pointer.
    unsafe { succeeds(hipInit(0)) };
    assert!(Device::count().unwrap() > 0);
}

fn init_negative() {
    // SAFETY: takes no pointer.
    unsafe { expect(INVALID_VALUE, hipInit(1)) };
}

fn driver_get_version_positive() {
    let mut version = -1;
    // SAFETY: the pointer is to a local.
    unsafe { succeeds(hipDriverGetVersion(&mut version)) };
    assert!(version > 0);
}

fn driver_get_version_negative() {
    // SAFETY: HIP checks for null.
    unsafe { expect(INVALID_VALUE, hipDriverGetVersion(null_mut())) };
}

fn runtime_get_version_positive() -> Outcome {
    assert!(hip::version()? > hip::Version::new(0, 0, 0));
    Ok(())
}

fn runtime_get_version_negative() {
    // SAFETY: HIP checks for null.
    unsafe { fails(hipRuntimeGetVersion(null_mut())) };
}

fn get_device_count_neg_tst() {
    // SAFETY: HIP checks for null.
    unsafe { fails(hipGetDeviceCount(null_mut())) };
}

fn set_device_basic_set_get() -> Outcome {
    for device in devices() {
        let _current = device.make_current()?;
        assert_eq!(Device::current()?, device);
        assert_eq!(Device::new(device.id())?, device);
    }
    Ok(())
}

fn get_set_device_multi_threaded() -> Outcome {
    on_threads(4, |_| {
        for device in devices() {
            let _current = device.make_current()?;
            assert_eq!(Device::current()?, device);
            let stream = Stream::null(device)?;
            let mut word = stream.zeros::<u32>(1)?;
            stream.fill(word.as_bytes_mut(), 0x0A)?;
            assert_eq!(stream.download(&word)?, [0x0A0A_0A0A]);
        }
        Ok(())
    })
}

fn set_get_device_positive_threaded_basic() -> Outcome {
    let [first, second] = two_devices();
    let _current = first.make_current()?;
    on_threads(1, |_| {
        // The thread ends with the second device still current.
        std::mem::forget(second.make_current()?);
        let buffer = Stream::null(Device::current()?)?.zeros::<u8>(2 << 20)?;
        assert_eq!((buffer.device(), Device::current()?), (second, second));
        Ok(())
    })?;
    assert_eq!(Device::current()?, first);
    Ok(())
}

fn set_get_device_negative() {
    // SAFETY: HIP checks for null, and checks device numbers.
    unsafe {
        expect(INVALID_VALUE, hipGetDevice(null_mut()));
        expect(INVALID_DEVICE, hipSetDevice(-1));
        expect(INVALID_DEVICE, hipSetDevice(device_count()));
    }
}

fn device_get_negative() {
    refused(ErrorKind::InvalidDevice, Device::new(devices().len()));
    refused(ErrorKind::InvalidDevice, Device::from_raw(-1));
}

fn choose_device_validate_dev_id() -> Outcome {
    let mut chosen = -1;
    // SAFETY: both pointers are valid.
    unsafe {
        succeeds(hipChooseDeviceR0600(
            &mut chosen,
            device().properties()?.as_raw(),
        ))
    };
    assert!((0..device_count()).contains(&chosen));
    Ok(())
}

fn choose_device_neg_tst() {
    // SAFETY: HIP checks for null.
    unsafe {
        fails(hipChooseDeviceR0600(null_mut(), &Default::default()));
        fails(hipChooseDeviceR0600(&mut -1, null_mut()));
    }
}

fn device_get_limit_check_validity_of_output_val() -> Outcome {
    assert!(device().limit(Limit::MallocHeapSize)? > 0);
    Ok(())
}

fn device_get_limit_neg_tst() {
    // SAFETY: HIP checks for null, and checks the limit.
    unsafe {
        fails(hipDeviceGetLimit(
            null_mut(),
            Limit::MallocHeapSize.as_raw(),
        ));
        fails(hipDeviceGetLimit(&mut 0, hipLimit_t(0xff)));
    }
}

fn device_set_limit_positive_stack_size() -> Outcome {
    let old = device().limit(Limit::StackSize)?;
    assert_ne!(old, 0);
    device().set_limit(Limit::StackSize, old + 8)?;
    assert!(device().limit(Limit::StackSize)? >= old + 8);
    Ok(device().set_limit(Limit::StackSize, old)?)
}

fn device_set_limit_set_get() -> Outcome {
    for device in devices() {
        let old = device.limit(Limit::StackSize)?;
        for bytes in [512, 16 * 1024] {
            device.set_limit(Limit::StackSize, bytes)?;
            assert!(device.limit(Limit::StackSize)? >= bytes);
        }
        device.set_limit(Limit::StackSize, old)?;
    }
    Ok(())
}

fn device_synchronize_positive_empty_streams() -> Outcome {
    for device in devices() {
        let stream = Stream::new(device)?;
        device.synchronize()?;
        assert!(stream.is_done()?);
    }
    Ok(())
}

/// Counts up on each stream behind a gate, and expects the device's synchronisation to finish all.
fn synchronize_finishes(device: Device, streams: &[Stream]) -> Outcome {
    const STEPS: i32 = 1 << 4;
    let kernels = Kernels::on(device);
    let mut jobs = Vec::new();
    for stream in streams {
        jobs.push((
            stream,
            stream.upload(&[1])?,
            PinnedBuffer::zeros(device, 1)?,
        ));
    }
    let mut gates = Vec::new();
    for (stream, counter, host) in &mut jobs {
        gates.push(Gate::close(stream)?);
        (0..STEPS).try_for_each(|_| kernels.increment(stream, counter))?;
        stream.copy(&*counter, host)?;
        assert!(!stream.is_done()?);
    }
    drop(gates);
    device.synchronize()?;
    for (stream, _, host) in &jobs {
        assert!(stream.is_done()?);
        assert_eq!(*host.read()?, [1 + STEPS]);
    }
    Ok(())
}

fn device_synchronize_positive_nullstream() -> Outcome {
    for device in devices() {
        synchronize_finishes(device, &[Stream::null(device)?])?;
    }
    Ok(())
}

fn device_synchronize_functional() -> Outcome {
    synchronize_finishes(device(), &streams::<2>(device()))
}

fn device_can_access_peer_positive() -> Outcome {
    let [first, second] = two_devices();
    for device in devices() {
        assert!(!device.can_access_peer(device)?);
    }
    first.can_access_peer(second)?;
    second.can_access_peer(first)?;
    Ok(())
}

fn device_can_access_peer_negative() {
    two_devices();
    // SAFETY: HIP checks for null, and checks device numbers.
    unsafe {
        expect(INVALID_VALUE, hipDeviceCanAccessPeer(null_mut(), 0, 1));
        for absent in [-1, device_count()] {
            expect(INVALID_DEVICE, hipDeviceCanAccessPeer(&mut 0, absent, 1));
            expect(INVALID_DEVICE, hipDeviceCanAccessPeer(&mut 0, 0, absent));
        }
    }
}

fn peers() -> [Device; 2] {
    let [first, second] = two_devices();
    if !first.can_access_peer(second).unwrap() {
        skip("the devices have no peer access");
    }
    [first, second]
}

fn device_enable_disable_peer_access_positive() -> Outcome {
    let [first, second] = peers();
    for (device, peer) in [(first, second), (second, first)] {
        device.enable_peer_access(peer)?;
        let stream = Stream::new(device)?;
        let mut counter = Stream::new(peer)?.upload(&[41])?;
        Kernels::on(device).increment(&stream, &mut counter)?;
        assert_eq!(stream.download(&counter)?, [42]);
        // SAFETY: the download waited for the only work that used the peer's memory.
        unsafe { device.disable_peer_access(peer) }?;
    }
    Ok(())
}

fn device_enable_peer_access_negative() {
    peers();
    let already = hipError_t::hipErrorPeerAccessAlreadyEnabled;
    // SAFETY: takes no pointer, and no work uses the peer's memory.
    unsafe {
        expect(INVALID_DEVICE, hipDeviceEnablePeerAccess(-1, 0));
        expect(INVALID_DEVICE, hipDeviceEnablePeerAccess(device_count(), 0));
        expect(INVALID_VALUE, hipDeviceEnablePeerAccess(0, u32::MAX));
        succeeds(hipDeviceEnablePeerAccess(1, 0));
        expect(already, hipDeviceEnablePeerAccess(1, 0));
        succeeds(hipDeviceDisablePeerAccess(1));
    }
}

fn device_disable_peer_access_negative() {
    peers();
    let not_enabled = hipError_t::hipErrorPeerAccessNotEnabled;
    // SAFETY: takes no pointer, and no work uses the peer's memory.
    unsafe {
        expect(INVALID_DEVICE, hipDeviceDisablePeerAccess(-1));
        expect(INVALID_DEVICE, hipDeviceDisablePeerAccess(device_count()));
        expect(not_enabled, hipDeviceDisablePeerAccess(1));
        succeeds(hipDeviceEnablePeerAccess(1, 0));
        succeeds(hipDeviceDisablePeerAccess(1));
        expect(not_enabled, hipDeviceDisablePeerAccess(1));
    }
}
