//! `catch/unit/stream`: creating streams, and their settings.

use std::ptr::null_mut;

use hip_sys::*;
use rocm::hip::{self, Device, Stream, StreamOptions};

use crate::support::*;

ports! {
    "stream/hipStreamCreate.cc": Safe stream_create_default, Raw stream_create_negative;
    "stream/hipStreamCreateWithFlags.cc":
        Safe stream_create_with_flags_default,
        Raw stream_create_with_flags_negative_null_stream,
        Raw stream_create_with_flags_negative_invalid_flag;
    "stream/hipStreamCreateWithPriority.cc":
        Safe stream_create_with_priority_check_priority_val,
        Raw stream_create_with_priority_neg_tst;
    "stream/hipDeviceGetStreamPriorityRange.cc": Safe device_get_stream_priority_range_default;
    "stream/hipStreamDestroy.cc": Raw stream_destroy_negative_null_stream;
    "stream/hipStreamGetFlags.cc":
        Safe stream_get_flags_basic,
        Raw stream_get_flags_negative,
        Safe stream_get_flags_streams_created_with_cu_mask;
    "stream/hipStreamGetPriority.cc":
        Safe stream_get_priority_happy,
        Raw stream_get_priority_nullptr_nullptr,
        Raw stream_get_priority_stream_nullptr,
        Safe stream_get_priority_streams_with_cu_mask;
    "stream/hipStreamGetCUMask.cc":
        Safe ext_stream_get_cu_mask_verify_default_and_custom_mask,
        Raw ext_stream_get_cu_mask_negative;
    "stream/hipStreamGetDevice.cc":
        Safe stream_get_device_usecase,
        Safe stream_get_device_m_thread,
        Safe stream_get_device_set_diff_device,
        Raw stream_get_device_negative;
}

fn with_priority(device: Device, priority: i32, non_blocking: bool) -> hip::Result<Stream> {
    let options = StreamOptions::new().priority(priority);
    Stream::with_options(device, options.non_blocking(non_blocking))
}

fn with_cu_mask(mask: &[u32]) -> hip::Result<Stream> {
    need_amd("CU masks");
    Stream::with_options(device(), StreamOptions::new().cu_mask(mask))
}

fn assert_priority_in_range(stream: &Stream) -> Outcome {
    let (lowest, highest) = stream.device().stream_priority_range()?;
    assert!((highest..=lowest).contains(&stream.priority()?));
    Ok(())
}

fn stream_create_default() -> Outcome {
    for device in devices() {
        let stream = Stream::new(device)?;
        assert!(!stream.as_raw().is_null());
        assert!(!stream.is_non_blocking()?);
        assert_priority_in_range(&stream)?;
    }
    Ok(())
}

fn stream_create_negative() {
    // SAFETY: HIP checks for null.
    unsafe { expect(INVALID_VALUE, hipStreamCreate(null_mut())) };
}

fn stream_create_with_flags_default() -> Outcome {
    for non_blocking in [false, true] {
        let options = StreamOptions::new().non_blocking(non_blocking);
        let stream = Stream::with_options(device(), options)?;
        assert_eq!(stream.is_non_blocking()?, non_blocking);
        assert_eq!(stream.priority()?, 0);
    }
    Ok(())
}

fn stream_create_with_flags_negative_null_stream() {
    // SAFETY: HIP checks for null.
    unsafe {
        expect(
            INVALID_VALUE,
            hipStreamCreateWithFlags(null_mut(), hipStreamDefault),
        )
    };
}

fn stream_create_with_flags_negative_invalid_flag() {
    // SAFETY: the pointer is to a temporary.
    unsafe {
        expect(
            INVALID_VALUE,
            hipStreamCreateWithFlags(&mut null_mut(), 0xFF),
        )
    };
}

fn stream_create_with_priority_check_priority_val() -> Outcome {
    for device in devices() {
        let (lowest, highest) = device.stream_priority_range()?;
        for (asked, non_blocking, granted) in [
            (highest, false, highest),
            (lowest, false, lowest),
            (i32::MAX, false, lowest),
            (i32::MIN, false, highest),
            (highest, true, highest),
        ] {
            let stream = with_priority(device, asked, non_blocking)?;
            assert_eq!(stream.priority()?, granted);
            assert_eq!(stream.is_non_blocking()?, non_blocking);
        }
    }
    Ok(())
}

fn stream_create_with_priority_neg_tst() -> Outcome {
    let (lowest, _) = device().stream_priority_range()?;
    // SAFETY: HIP checks for null, and checks the flags.
    unsafe {
        expect(
            INVALID_VALUE,
            hipStreamCreateWithPriority(null_mut(), 0, lowest),
        );
        expect(
            INVALID_VALUE,
            hipStreamCreateWithPriority(&mut null_mut(), !0, lowest),
        );
    }
    Ok(())
}

fn device_get_stream_priority_range_default() -> Outcome {
    for device in devices() {
        let (lowest, highest) = device.stream_priority_range()?;
        assert!(lowest >= highest);
    }
    Ok(())
}

fn stream_destroy_negative_null_stream() {
    // SAFETY: HIP checks for null.
    unsafe { expect(INVALID_HANDLE, hipStreamDestroy(null_mut())) };
}

fn stream_get_flags_basic() -> Outcome {
    assert!(!Stream::new(device())?.is_non_blocking()?);
    assert!(non_blocking_stream(device())?.is_non_blocking()?);
    Ok(())
}

fn stream_get_flags_negative() -> Outcome {
    let stream = Stream::new(device())?;
    // SAFETY: the stream is alive, and HIP checks for null.
    unsafe {
        expect(INVALID_VALUE, hipStreamGetFlags(null_mut(), &mut 0));
        expect(
            INVALID_VALUE,
            hipStreamGetFlags(stream.as_raw(), null_mut()),
        );
    }
    Ok(())
}

fn stream_get_flags_streams_created_with_cu_mask() -> Outcome {
    assert!(!with_cu_mask(&[u32::MAX])?.is_non_blocking()?);
    Ok(())
}

fn stream_get_priority_happy() -> Outcome {
    for device in devices() {
        assert_priority_in_range(&Stream::null(device)?)?;
        assert_priority_in_range(&Stream::new(device)?)?;
        let (lowest, highest) = device.stream_priority_range()?;
        assert_eq!(with_priority(device, highest, false)?.priority()?, highest);
        assert_eq!(
            with_priority(device, highest - 1, true)?.priority()?,
            highest
        );
        assert_eq!(with_priority(device, lowest, false)?.priority()?, lowest);
        assert_eq!(with_priority(device, lowest + 1, true)?.priority()?, lowest);
    }
    Ok(())
}

fn stream_get_priority_nullptr_nullptr() {
    // SAFETY: HIP checks for null.
    unsafe { expect(INVALID_VALUE, hipStreamGetPriority(null_mut(), null_mut())) };
}

fn stream_get_priority_stream_nullptr() -> Outcome {
    let stream = Stream::new(device())?;
    // SAFETY: the stream is alive, and HIP checks for null.
    unsafe {
        expect(
            INVALID_VALUE,
            hipStreamGetPriority(stream.as_raw(), null_mut()),
        )
    };
    Ok(())
}

fn stream_get_priority_streams_with_cu_mask() -> Outcome {
    let (lowest, highest) = device().stream_priority_range()?;
    assert_ne!(lowest, highest);
    let stream = with_cu_mask(&[u32::MAX])?;
    assert_eq!(stream.priority()?, lowest.midpoint(highest));
    Ok(())
}

fn ext_stream_get_cu_mask_verify_default_and_custom_mask() -> Outcome {
    need_amd("CU masks");
    let units = device().properties()?.multiprocessor_count();
    let mut mask = Stream::null(device())?.cu_mask()?;
    assert_eq!(
        mask.iter().map(|word| word.count_ones()).sum::<u32>(),
        units
    );
    mask[0] &= !1;
    assert_eq!(with_cu_mask(&mask)?.cu_mask()?, mask);
    Ok(())
}

fn ext_stream_get_cu_mask_negative() {
    // SAFETY: HIP checks for null, and for a length of zero.
    unsafe {
        expect(
            INVALID_VALUE,
            hipExtStreamGetCUMask(null_mut(), 6, null_mut()),
        );
        expect(
            INVALID_VALUE,
            hipExtStreamGetCUMask(null_mut(), 0, [0; 6].as_mut_ptr()),
        );
    }
}

fn stream_get_device_usecase() -> Outcome {
    for device in devices() {
        for stream in each_kind_of_stream(device) {
            assert_eq!(
                (stream.device(), stream.device_id()?),
                (device, device.id())
            );
        }
    }
    Ok(())
}

fn stream_get_device_m_thread() -> Outcome {
    on_threads(10, |_| {
        assert_eq!(Stream::new(Device::current()?)?.device_id()?, 0);
        Ok(())
    })
}

fn stream_get_device_set_diff_device() -> Outcome {
    let [first, second] = two_devices();
    for (owner, current) in [(first, second), (second, first)] {
        let stream = Stream::new(owner)?;
        let _current = current.make_current()?;
        assert_eq!(stream.device_id()?, owner.id());
    }
    Ok(())
}

fn stream_get_device_negative() -> Outcome {
    let created = Stream::new(device())?;
    for stream in [null_mut(), hipStreamPerThread, created.as_raw()] {
        // SAFETY: the stream is alive, and HIP checks for null.
        unsafe { expect(INVALID_VALUE, hipStreamGetDevice(stream, null_mut())) };
    }
    Ok(())
}
