//! Threads and locks. The library is built with `panic = "abort"`, so no lock is ever poisoned.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{Builder, JoinHandle};

use crate::fault::stop;

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn spawn(role: &str, work: impl FnOnce() + Send + 'static) -> JoinHandle<()> {
    // Handlers run the user's callbacks, which expect the stack of an ordinary C thread.
    let builder = Builder::new()
        .name(format!("softgpu-{role}"))
        .stack_size(8 << 20);
    builder
        .spawn(work)
        .unwrap_or_else(|error| stop(format_args!("cannot start a thread: {error}")))
}
