//! Turns between captures and the calls that would end them.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::error::{Error, ErrorKind, Result};
use crate::ffi::lock;

/// A thread may hold its turn open while it waits for ours, so no wait is endless.
const PATIENCE: Duration = Duration::from_secs(120);

/// The turns under way of each kind: in the process, and on this thread.
static OPEN: Mutex<[usize; 2]> = Mutex::new([0; 2]);
static ENDED: Condvar = Condvar::new();
thread_local!(static OWN: [Cell<usize>; 2] = const { [Cell::new(0), Cell::new(0)] });

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Capture,
    Blocking,
}

/// While this lives, no turn of the other kind begins.
pub(super) struct Turn(Kind, PhantomData<*const ()>);

impl Turn {
    pub(super) fn take(kind: Kind, what: &str) -> Result<Self> {
        let (own, other) = (kind as usize, 1 - kind as usize);
        let other_name = ["a capture", "a library's blocking copy"][other];
        let refused = |place| {
            let message = format!(
                "{what} cannot overlap {other_name}, and one is under way on {place} thread"
            );
            Err(Error::new(ErrorKind::Capture, message))
        };
        if OWN.with(|counts| counts[other].get()) > 0 {
            return refused("this");
        }
        let (mut open, _) = ENDED
            .wait_timeout_while(lock(&OPEN), PATIENCE, |open| open[other] > 0)
            .unwrap_or_else(PoisonError::into_inner);
        if open[other] > 0 {
            return refused("another");
        }
        open[own] += 1;
        OWN.with(|counts| counts[own].update(|count| count + 1));
        Ok(Self(kind, PhantomData))
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        OWN.with(|counts| counts[self.0 as usize].update(|count| count - 1));
        lock(&OPEN)[self.0 as usize] -= 1;
        ENDED.notify_all();
    }
}

/// Runs `work` while nothing is being captured, for a library that calls `hipMemcpy` or `hipMemset`.
///
/// HIP fails such a call while any thread captures any stream, and fails every capture with it. So
/// this waits for other threads' captures, and new ones wait for `work`.
///
/// # Errors
/// [`ErrorKind::Capture`], naming `what`, if this thread is capturing, or another goes on for two
/// minutes. The captures are unharmed.
pub fn between_captures<R>(what: &str, work: impl FnOnce() -> R) -> Result<R> {
    let _turn = Turn::take(Kind::Blocking, what)?;
    Ok(work())
}
