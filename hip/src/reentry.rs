//! Keeps host callbacks from calling back into HIP, which would deadlock.

use std::any::Any;
use std::cell::Cell;
use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Once, OnceLock, PoisonError, RwLock, mpsc};

use crate::error::{Error, ErrorKind, Result};

type Job = Box<dyn FnOnce() + Send>;

thread_local! {
    static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

#[inline(always)]
pub(crate) fn in_callback() -> bool {
    IN_CALLBACK.get()
}

#[inline(always)]
pub(crate) fn forbid() -> Result<()> {
    if in_callback() {
        Err(refusal())
    } else {
        Ok(())
    }
}

#[cold]
fn refusal() -> Error {
    let message = "HIP cannot be used inside a host callback; send the work to another thread";
    Error::new(ErrorKind::InCallback, message)
}

/// Runs user code on HIP's callback thread. A panic comes back as its message.
pub(crate) fn run_callback(callback: impl FnOnce()) -> Result<(), String> {
    let outer = IN_CALLBACK.replace(true);
    let outcome = contain(callback);
    IN_CALLBACK.set(outer);
    outcome
}

/// Runs a destructor's calls to HIP: at once, or on another thread if this is a callback.
#[inline]
pub(crate) fn release(job: impl FnOnce() + Send + 'static) {
    if in_callback() { defer(job) } else { job() }
}

/// Whether the process is exiting. It is locked while a thread of ours calls HIP.
static EXITING: RwLock<bool> = RwLock::new(false);

/// Comes before a thread of ours is started, and after HIP's first call.
pub(crate) fn notice_exit() {
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> c_int;
    }
    extern "C" fn stop() {
        *EXITING.write().unwrap_or_else(PoisonError::into_inner) = true;
    }
    static REGISTERED: Once = Once::new();
    // Handlers run in reverse, so no job is under way once HIP's own shut it down.
    REGISTERED.call_once(|| _ = atexit(stop));
}

/// Lets a thread of ours call HIP. Once the process is exiting, `job` is leaked instead.
pub(crate) fn unless_exiting<R>(job: impl FnOnce() -> R) -> Option<R> {
    let exiting = EXITING.read().unwrap_or_else(PoisonError::into_inner);
    if *exiting {
        std::mem::forget(job);
        return None;
    }
    Some(job())
}

#[cold]
#[inline(never)]
fn defer(job: impl FnOnce() + Send + 'static) {
    send(Box::new(job));
}

fn send(job: Job) {
    static WORKER: OnceLock<mpsc::Sender<Job>> = OnceLock::new();
    // If the thread could not start, the channel is closed and the job is leaked.
    std::mem::forget(WORKER.get_or_init(start_worker).send(job));
}

fn start_worker() -> mpsc::Sender<Job> {
    notice_exit();
    let (sender, jobs) = mpsc::channel::<Job>();
    let _ = std::thread::Builder::new()
        .name("hip-release".to_owned())
        .spawn(move || {
            for job in jobs {
                unless_exiting(|| contain(job));
            }
        });
    sender
}

/// Runs user code where a panic must not escape. A panic comes back as its message.
pub(crate) fn contain(code: impl FnOnce()) -> Result<(), String> {
    catch_unwind(AssertUnwindSafe(code)).map_err(panic_message)
}

fn panic_message(payload: Box<dyn Any + Send>) -> String {
    match payload
        .downcast::<String>()
        .map_err(|other| other.downcast::<&str>())
    {
        Ok(text) => *text,
        Err(Ok(text)) => (*text).to_owned(),
        Err(Err(other)) => {
            // Its destructor could panic in turn.
            std::mem::forget(other);
            "(not a string)".to_owned()
        }
    }
}
