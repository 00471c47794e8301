//! The closures that HIP has yet to call.
//!
//! HIP gets a number and not the closure, so whoever takes the closure from here first is its one
//! owner: HIP's callback, the caller whose call failed, or the thread that watches for a fault.
//! HIP 7 needs the last two. After a fault it calls nothing back, and a call under way then fails
//! although its callback is queued.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr::without_provenance_mut;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use hip_sys::{hipError_t, hipStream_t};

use crate::device::{require_no_fault, survives_faults};
use crate::error::{Error, ErrorKind, Result};
use crate::ffi::{call, check, lock};
use crate::order::Timeline;
use crate::reentry;

/// How long a fault can go unnoticed.
const WATCH_INTERVAL: Duration = Duration::from_millis(100);

type Closure = Box<dyn FnOnce(Result<()>) + Send>;

struct Calls {
    closures: BTreeMap<usize, Closure>,
    last_key: usize,
    watched: bool,
}

static CALLS: Mutex<Calls> = Mutex::new(Calls {
    closures: BTreeMap::new(),
    last_key: 0,
    watched: false,
});
static ADDED: Condvar = Condvar::new();

/// Has `closure` called once, after the stream's work so far or with the fault that ended it. After
/// an error it has been dropped or called.
///
/// This uses `hipStreamAddCallback` since, unlike `hipLaunchHostFunc`, it passes a status.
pub(super) fn add(
    timeline: &Timeline,
    closure: impl FnOnce(Result<()>) + Send + 'static,
) -> Result<()> {
    let _current = timeline.device().enter()?;
    let key = register(Box::new(closure))?;
    let (stream, data) = (timeline.raw(), without_provenance_mut(key));
    // SAFETY: the stream is alive, and the callback does not take its data for a pointer.
    unsafe { call!(hipStreamAddCallback(stream, Some(call_back), data, 0)) }
        .inspect_err(|_| drop(take(key)))
}

fn register(closure: Closure) -> Result<usize> {
    let needs_watching = survives_faults();
    let mut calls = lock(&CALLS);
    if needs_watching && !calls.watched {
        let thread = std::thread::Builder::new().name("hip-faults".to_owned());
        reentry::notice_exit();
        thread.spawn(watch).map_err(|error| {
            let message = format!("cannot start the thread that watches for faults: {error}");
            Error::new(ErrorKind::Other, message)
        })?;
        calls.watched = true;
    }
    calls.last_key += 1;
    let key = calls.last_key;
    calls.closures.insert(key, closure);
    ADDED.notify_one();
    Ok(key)
}

fn take(key: usize) -> Option<Closure> {
    lock(&CALLS).closures.remove(&key)
}

extern "C" fn call_back(_: hipStream_t, status: hipError_t, data: *mut c_void) {
    let _ = reentry::run_callback(|| {
        if let Some(closure) = take(data.addr()) {
            // AMD's HIP passes success whatever has happened.
            closure(check("hipStreamAddCallback", Ok(status)).and_then(|()| require_no_fault()));
        }
    });
}

fn watch() {
    loop {
        let idle = ADDED.wait_while(lock(&CALLS), |calls| calls.closures.is_empty());
        drop(idle.unwrap_or_else(PoisonError::into_inner));
        std::thread::sleep(WATCH_INTERVAL);
        if let Some(Err(fault)) = reentry::unless_exiting(require_no_fault) {
            let abandoned = std::mem::take(&mut lock(&CALLS).closures);
            for closure in abandoned.into_values() {
                let _ = reentry::run_callback(|| closure(Err(fault.clone())));
            }
        }
    }
}
