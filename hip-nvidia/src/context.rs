//! HIP's current device, which here is the thread's current CUDA context.
//!
//! Each device is used through its primary context, so memory and streams can be shared with
//! other CUDA code in the process.

use std::{
    ffi::c_int,
    ptr::null_mut,
    sync::{
        OnceLock,
        atomic::{AtomicPtr, Ordering},
    },
};

use cudarc::driver::sys::{CUcontext, CUctx_st, CUstream};
use hip_sys::hipError_t;

use crate::{
    cuda::{Code, INVALID_DEVICE, Outcome, store},
    status::finish,
};

const NOT_INITIALIZED: Code = 3;
const INVALID_CONTEXT: Code = 201;
const INVALID_HANDLE: Code = 400;

/// Starts the driver. Each device has its primary context here once it was used.
#[inline]
pub(crate) fn devices() -> Outcome<&'static [AtomicPtr<CUctx_st>]> {
    static DEVICES: OnceLock<Outcome<Vec<AtomicPtr<CUctx_st>>>> = OnceLock::new();
    let start = || {
        let mut count = 0;
        // SAFETY: the only pointer is to a local.
        unsafe { cu!(cuInit(0)).and_then(|()| cu!(cuDeviceGetCount(&mut count))) }?;
        Ok((0..count).map(|_| AtomicPtr::default()).collect())
    };
    DEVICES.get_or_init(start).as_deref().map_err(|&code| code)
}

pub(crate) fn primary(device: c_int) -> Outcome<CUcontext> {
    let slot = devices()?.get(device as usize).ok_or(INVALID_DEVICE)?;
    let mut context = slot.load(Ordering::Acquire);
    if context.is_null() {
        // SAFETY: the pointer is to a local. The context is never released, so a second thread
        // that also retains it here gets the same one and does no harm.
        unsafe { cu!(cuDevicePrimaryCtxRetain(&mut context, device)) }?;
        slot.store(context, Ordering::Release);
    }
    Ok(context)
}

/// Runs a call that needs a context. As in HIP, a thread that has chosen none gets device 0.
#[inline(always)]
pub(crate) fn on_current_device(mut call: impl FnMut() -> Outcome) -> Outcome {
    match call() {
        Err(NOT_INITIALIZED | INVALID_CONTEXT) => {
            select_default_device()?;
            call()
        }
        outcome => outcome,
    }
}

#[cold]
fn select_default_device() -> Outcome {
    devices()?;
    let mut current = null_mut();
    // SAFETY: the pointer is to a local, and a primary context stays valid.
    unsafe {
        cu!(cuCtxGetCurrent(&mut current))?;
        if current.is_null() {
            cu!(cuCtxSetCurrent(primary(0)?))
        } else {
            Ok(())
        }
    }
}

/// Runs a call that HIP allows whichever device is current, and CUDA only in the stream's context.
///
/// # Safety
///
/// `stream` is a live stream.
#[inline(always)]
pub(crate) unsafe fn on_device_of(stream: CUstream, mut call: impl FnMut() -> Outcome) -> Outcome {
    match call() {
        // SAFETY: the caller vouches for the stream.
        Err(NOT_INITIALIZED | INVALID_CONTEXT | INVALID_HANDLE) => unsafe {
            in_context_of(stream, &mut call)
        },
        outcome => outcome,
    }
}

/// # Safety
///
/// `stream` is a live stream.
#[cold]
pub(crate) unsafe fn in_context_of(stream: CUstream, call: &mut dyn FnMut() -> Outcome) -> Outcome {
    // Also puts the thread's later calls on device 0 on the fast path.
    select_default_device()?;
    let mut context = null_mut();
    // SAFETY: the caller vouches for the stream, which keeps its context alive.
    unsafe {
        cu!(cuStreamGetCtx(stream, &mut context))?;
        cu!(cuCtxPushCurrent_v2(context))?;
        let outcome = call();
        cu!(cuCtxPopCurrent_v2(&mut context)).and(outcome)
    }
}

/// The safe crate asks before most calls, and the driver's own answer takes several times as long.
#[inline(always)]
fn current_device() -> Outcome<c_int> {
    let (devices, mut current, mut device) = (devices()?, null_mut(), 0);
    // SAFETY: the pointers are to locals.
    unsafe {
        cu!(cuCtxGetCurrent(&mut current))?;
        if current.is_null() {
            return select_default_device().map(|()| 0);
        }
        match devices
            .iter()
            .position(|primary| primary.load(Ordering::Relaxed) == current)
        {
            Some(known) => Ok(known as c_int),
            None => cu!(cuCtxGetDevice(&mut device)).map(|()| device),
        }
    }
}

export! {
    -> hipError_t, through finish {
        fn hipGetDeviceCount(count: *mut c_int) { store(count, devices()?.len() as c_int) }
        fn hipSetDevice(device: c_int) { cu!(cuCtxSetCurrent(primary(device)?)) }
        fn hipGetDevice(device: *mut c_int) { store(device, current_device()?) }
    }
}
