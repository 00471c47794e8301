//! The delaying mode, which turns a missing wait into a wrong result.
//!
//! Kernels and copies are held back until the host waits for something, and then the newest goes
//! first. So work overtakes whatever older work it was not ordered after, and the host overtakes
//! everything that it does not wait for. Time limits keep a correct program moving.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::settings::SETTINGS;
use crate::sync::lock;

/// The seed picks each piece of work's least delay from this range, in microseconds.
const JITTER: std::ops::Range<u64> = 1000..5000;
/// How long work is held if the host does not wait. It may be polling instead.
const HOLD: Duration = Duration::from_millis(200);
/// How long work gives way to newer work, which may be spinning until the older has run.
const PATIENCE: Duration = Duration::from_secs(2);

struct State {
    submitted: u64,
    /// The numbers of the tickets whose dependencies are met, held or running.
    ready: BTreeSet<u64>,
    host_waits: usize,
    wait_began: Option<Instant>,
}

static STATE: Mutex<State> = Mutex::new(State {
    submitted: 0,
    ready: BTreeSet::new(),
    host_waits: 0,
    wait_began: None,
});
static CHANGED: Condvar = Condvar::new();

/// The place of a kernel or copy in the order of submission.
pub(crate) struct Ticket {
    number: u64,
    submitted: Instant,
    jitter: Duration,
}

impl Ticket {
    /// None unless the mode is on.
    pub(crate) fn take() -> Option<Self> {
        let seed = SETTINGS.delay_seed?;
        let mut state = lock(&STATE);
        state.submitted += 1;
        let random = BuildHasherDefault::<DefaultHasher>::new().hash_one((seed, state.submitted));
        let jitter = Duration::from_micros(JITTER.start + random % (JITTER.end - JITTER.start));
        Some(Self {
            number: state.submitted,
            submitted: Instant::now(),
            jitter,
        })
    }

    /// Sleeps until the work may run. Older work is held for as long as the result lives.
    pub(crate) fn wait_for_turn(self) -> Turn {
        let mut state = lock(&STATE);
        state.ready.insert(self.number);
        let mut release = self.submitted + HOLD;
        loop {
            if state.host_waits > 0 {
                // Work submitted just before the wait needs a moment to reach `ready`.
                release = release.min(
                    self.submitted
                        .max(state.wait_began.unwrap_or(self.submitted))
                        + self.jitter,
                );
            }
            let is_newest = state.ready.last() == Some(&self.number);
            let deadline = if is_newest {
                release
            } else {
                self.submitted + PATIENCE
            };
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                return Turn(self.number);
            };
            state = CHANGED
                .wait_timeout(state, left)
                .unwrap_or_else(PoisonError::into_inner)
                .0;
        }
    }
}

pub(crate) struct Turn(u64);

impl Drop for Turn {
    fn drop(&mut self) {
        lock(&STATE).ready.remove(&self.0);
        CHANGED.notify_all();
    }
}

/// A host thread that is waiting for a signal.
pub(crate) struct HostWait(());

impl HostWait {
    /// None unless the mode is on.
    pub(crate) fn begin() -> Option<Self> {
        SETTINGS.delay_seed?;
        let mut state = lock(&STATE);
        if state.host_waits == 0 {
            state.wait_began = Some(Instant::now());
        }
        state.host_waits += 1;
        CHANGED.notify_all();
        Some(Self(()))
    }
}

impl Drop for HostWait {
    fn drop(&mut self) {
        lock(&STATE).host_waits -= 1;
    }
}
