//! Process-wide counts that tests read through `softgpu_counter`.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::fault::stop;

pub(crate) struct Counter(AtomicU64);

impl Counter {
    pub(crate) fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    pub(crate) fn subtract(&self, amount: u64) {
        self.0.fetch_sub(amount, Relaxed);
    }
}

macro_rules! counters {
    ($($counter:ident)*) => {
        $(pub(crate) static $counter: Counter = Counter(AtomicU64::new(0));)*
        static BY_NAME: &[(&str, &Counter)] = &[$((stringify!($counter), &$counter)),*];
    };
}

counters! {
    DISPATCHES COPIES QUEUE_WAITS INSTRUCTIONS INTERPRETER_NANOSECONDS WORKERS
    LIVE_ALLOCATIONS LIVE_HOST_ALLOCATIONS LIVE_CODE_OBJECTS LIVE_SIGNALS
    LIVE_RESERVATIONS LIVE_MAPPINGS LIVE_REGISTRATIONS LIVE_IMPORTS
}

/// Reads the counter whose name, in either case, is the C string `name`.
#[unsafe(no_mangle)]
unsafe extern "C" fn softgpu_counter(name: *const c_char) -> u64 {
    // SAFETY: the caller passes a C string.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    match BY_NAME
        .iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(&name))
    {
        Some((_, counter)) => counter.0.load(Relaxed),
        None => stop(format_args!("there is no counter named {name:?}")),
    }
}
