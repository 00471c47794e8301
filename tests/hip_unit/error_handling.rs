//! `catch/unit/errorHandling`.

use std::{
    ffi::{CStr, c_char},
    ptr::{null, null_mut},
};

use hip_sys::*;
use rocm::hip::Stream;

use crate::support::*;

ports! {
    "errorHandling/hipGetErrorName.cc":
        Raw get_error_name_positive_basic,
        Raw get_error_name_negative_parameters;
    "errorHandling/hipGetErrorString.cc":
        Raw get_error_string_positive_basic,
        Raw get_error_string_negative_parameters;
    "errorHandling/hipDrvGetErrorName.cc":
        Raw drv_get_error_name_positive_basic,
        Raw drv_get_error_name_negative_parameters;
    "errorHandling/hipDrvGetErrorString.cc":
        Raw drv_get_error_string_positive_basic,
        Raw drv_get_error_string_negative_parameters;
    "errorHandling/hipGetLastError.cc":
        Raw get_last_error_positive_basic,
        Raw get_last_error_positive_threaded,
        Raw get_last_error_with_hip_memset_async,
        Raw get_last_error_error_check_with_hip_graph_create,
        Raw get_last_error_success_before_hip_get_last_error_check_again;
    "errorHandling/hipPeekAtLastError.cc":
        Raw peek_at_last_error_positive_basic,
        Raw peek_at_last_error_positive_threaded;
}

const UNKNOWN: hipError_t = hipError_t(!0);

macro_rules! named {
    ($($status:ident: $meaning:literal,)*) => {
        [$((hipError_t::$status, stringify!($status), $meaning)),*]
    };
}

/// A sample of upstream's table: status, name and meaning.
const STATUSES: [(hipError_t, &str, &str); 10] = named! {
    hipSuccess: "no error",
    hipErrorInvalidValue: "invalid argument",
    hipErrorOutOfMemory: "out of memory",
    hipErrorNotInitialized: "initialization error",
    hipErrorInvalidConfiguration: "invalid configuration argument",
    hipErrorInvalidDevice: "invalid device ordinal",
    hipErrorInvalidImage: "device kernel image is invalid",
    hipErrorInvalidHandle: "invalid resource handle",
    hipErrorNotReady: "device not ready",
    hipErrorNotSupported: "operation not supported",
};

/// # Safety
/// `text` is null or one of HIP's static strings.
unsafe fn static_text(text: *const c_char) -> &'static str {
    assert!(!text.is_null());
    // SAFETY: the caller vouches for the string.
    unsafe { CStr::from_ptr(text) }.to_str().unwrap()
}

fn get_error_name_positive_basic() {
    for (status, name, _) in STATUSES {
        // SAFETY: HIP returns a static string.
        unsafe { assert_eq!(static_text(returned(hipGetErrorName(status))), name) };
    }
}

fn get_error_name_negative_parameters() {
    // SAFETY: HIP returns a static string.
    let name = unsafe { static_text(returned(hipGetErrorName(UNKNOWN))) };
    assert_eq!(name, "hipErrorUnknown");
}

fn get_error_string_positive_basic() {
    for (status, _, meaning) in STATUSES {
        // SAFETY: HIP returns a static string.
        unsafe { assert_eq!(static_text(returned(hipGetErrorString(status))), meaning) };
    }
}

fn get_error_string_negative_parameters() {
    // SAFETY: HIP returns a static string.
    unsafe { assert_ne!(static_text(returned(hipGetErrorString(UNKNOWN))), "") };
}

fn drv_get_error_name_positive_basic() {
    for (status, name, _) in STATUSES {
        let mut text = null();
        // SAFETY: the pointer is to a local, in which HIP stores a static string.
        unsafe {
            succeeds(hipDrvGetErrorName(status, &mut text));
            assert_eq!(static_text(text), name);
        }
    }
}

fn drv_get_error_name_negative_parameters() {
    // SAFETY: HIP checks the status, and checks for null.
    unsafe {
        expect(INVALID_VALUE, hipDrvGetErrorName(UNKNOWN, &mut null()));
        expect(INVALID_VALUE, hipDrvGetErrorName(INVALID_VALUE, null_mut()));
    }
}

fn drv_get_error_string_positive_basic() {
    for (status, _, meaning) in STATUSES {
        let mut text = null();
        // SAFETY: the pointer is to a local, in which HIP stores a static string.
        unsafe {
            succeeds(hipDrvGetErrorString(status, &mut text));
            assert_eq!(static_text(text), meaning);
        }
    }
}

fn drv_get_error_string_negative_parameters() {
    // SAFETY: HIP checks the status, and checks for null.
    unsafe {
        expect(INVALID_VALUE, hipDrvGetErrorString(UNKNOWN, &mut null()));
        expect(
            INVALID_VALUE,
            hipDrvGetErrorString(INVALID_VALUE, null_mut()),
        );
    }
}

fn take_last_error() -> hipError_t {
    // SAFETY: takes no argument.
    returned(unsafe { hipGetLastError() })
}

fn peek_at_last_error() -> hipError_t {
    // SAFETY: takes no argument.
    returned(unsafe { hipPeekAtLastError() })
}

fn make_an_error() {
    // SAFETY: HIP checks for null.
    unsafe { expect(INVALID_VALUE, hipMalloc(null_mut(), 1)) };
}

#[track_caller]
fn is_reported_once(status: hipError_t) {
    assert_eq!(take_last_error(), status);
    assert_eq!(take_last_error(), hipError_t::hipSuccess);
}

fn get_last_error_positive_basic() {
    make_an_error();
    is_reported_once(INVALID_VALUE);
}

fn other_threads_do_not_see(read: fn() -> hipError_t) -> Outcome {
    make_an_error();
    on_threads(1, |_| {
        assert_eq!(read(), hipError_t::hipSuccess);
        is_reported_once(hipError_t::hipSuccess);
        Ok(())
    })?;
    assert_eq!(read(), INVALID_VALUE);
    Ok(())
}

fn get_last_error_positive_threaded() -> Outcome {
    other_threads_do_not_see(take_last_error)
}

fn get_last_error_with_hip_memset_async() -> Outcome {
    let stream = Stream::new(device())?;
    let buffer = stream.zeros::<u8>(PAGE_SIZE)?;
    let (start, too_long) = (buffer.as_raw().cast(), 2 * PAGE_SIZE);
    // SAFETY: HIP checks the length against the allocation.
    unsafe {
        expect(
            INVALID_VALUE,
            hipMemsetAsync(start, 0, too_long, stream.as_raw()),
        )
    };
    is_reported_once(INVALID_VALUE);
    Ok(())
}

fn get_last_error_error_check_with_hip_graph_create() {
    // SAFETY: the pointer is to a temporary.
    unsafe { expect(INVALID_VALUE, hipGraphCreate(&mut null_mut(), 1)) };
    is_reported_once(INVALID_VALUE);
}

fn get_last_error_success_before_hip_get_last_error_check_again() {
    let used = hipGraphMemAttributeType::hipGraphMemAttrUsedMemCurrent;
    let mut value = 0u64;
    // SAFETY: the pointers are to locals, and HIP checks the flags and the device.
    unsafe {
        expect(INVALID_VALUE, hipGraphCreate(&mut null_mut(), 1));
        assert_eq!(take_last_error(), INVALID_VALUE);
        expect(
            INVALID_DEVICE,
            hipDeviceGetGraphMemAttribute(-1, used, (&raw mut value).cast()),
        );
    }
    is_reported_once(INVALID_DEVICE);
}

fn peek_at_last_error_positive_basic() {
    make_an_error();
    assert_eq!(peek_at_last_error(), INVALID_VALUE);
    assert_eq!(take_last_error(), INVALID_VALUE);
    assert_eq!(peek_at_last_error(), hipError_t::hipSuccess);
}

fn peek_at_last_error_positive_threaded() -> Outcome {
    other_threads_do_not_see(peek_at_last_error)
}
