//! The delaying mode, which turns a missing wait into a wrong result.
//!
//! Kernels and copies are held back until the host waits for something, and then the newest goes
//! first. So work overtakes whatever older work it was not ordered after, and the host overtakes
//! everything that it does not wait for. Time limits keep a correct program moving.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::condition::Condition;
use crate::settings::SETTINGS;
use crate::sync::lock;

/// The seed picks each piece of work's least delay, up to this.
const JITTER_MICROSECONDS: u64 = 3000;
/// How long work is held if the host does not wait. It may be polling instead.
const HOLD: Duration = Duration::from_millis(500);
/// How long work gives way to newer work, which may be spinning until the older has run.
const PATIENCE: Duration = Duration::from_secs(2);

static STATE: Mutex<State> = Mutex::new(State {
    serial: 0,
    lines: BTreeMap::new(),
    host_waits: 0,
});
static CHANGED: Condvar = Condvar::new();

struct State {
    serial: u64,
    lines: BTreeMap<u64, Backlog>,
    host_waits: usize,
}

/// A packet's or a copy's place in the order of submission.
#[derive(Clone, Copy)]
struct Ticket {
    number: u64,
    submitted: Instant,
}

#[derive(Default)]
struct Backlog {
    tickets: VecDeque<Ticket>,
    head: Head,
}

/// What a line's thread has found its first ticket to be.
#[derive(Default)]
enum Head {
    #[default]
    Unseen,
    Waiting(Condition),
    /// Held or running.
    Ready,
}

impl Backlog {
    /// A line whose thread has yet to look at its work might, so that the order of work does not
    /// depend on which thread the host's scheduler wakes first.
    fn may_precede(&self, other: Ticket) -> bool {
        self.tickets.front().is_some_and(|first| match self.head {
            Head::Unseen => true,
            Head::Waiting(condition) => condition.is_met(),
            Head::Ready => first.number > other.number,
        })
    }
}

/// Work that runs in order on one thread: a queue, or a single copy. It does nothing unless the
/// mode is on.
pub(crate) struct Line(Option<u64>);

impl Line {
    pub(crate) fn new() -> Self {
        Self(SETTINGS.delay_seed.map(|_| {
            let mut state = lock(&STATE);
            state.serial += 1;
            state.serial
        }))
    }

    fn update(&self, change: impl FnOnce(&mut Backlog, &mut u64)) {
        if let Some(id) = self.0 {
            let State { lines, serial, .. } = &mut *lock(&STATE);
            change(lines.entry(id).or_default(), serial);
            CHANGED.notify_all();
        }
    }

    pub(crate) fn submit(&self) {
        self.update(|backlog, serial| {
            *serial += 1;
            backlog.tickets.push_back(Ticket {
                number: *serial,
                submitted: Instant::now(),
            });
        });
    }

    /// The first piece of work cannot start until `condition` is met.
    pub(crate) fn depends_on(&self, condition: Condition) {
        self.update(|backlog, _| backlog.head = Head::Waiting(condition));
    }

    /// Sleeps until the first piece of work may run.
    pub(crate) fn wait_for_turn(&self) {
        let mut first = None;
        self.update(|backlog, _| {
            backlog.head = Head::Ready;
            first = backlog.tickets.front().copied();
        });
        let Some(ticket) = first else { return };
        let random = BuildHasherDefault::<DefaultHasher>::new()
            .hash_one((SETTINGS.delay_seed, ticket.number));
        let mut state = lock(&STATE);
        loop {
            let delay = if state.lines.values().any(|line| line.may_precede(ticket)) {
                PATIENCE
            } else if state.host_waits == 0 {
                HOLD
            } else {
                Duration::from_micros(random % JITTER_MICROSECONDS)
            };
            let Some(left) = delay.checked_sub(ticket.submitted.elapsed()) else {
                return;
            };
            state = CHANGED
                .wait_timeout(state, left)
                .unwrap_or_else(PoisonError::into_inner)
                .0;
        }
    }

    /// The first piece of work is done, and its signal says so.
    pub(crate) fn retire(&self) {
        self.update(|backlog, _| {
            backlog.tickets.pop_front();
            backlog.head = Head::Unseen;
        });
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        if let Some(id) = self.0 {
            lock(&STATE).lines.remove(&id);
            CHANGED.notify_all();
        }
    }
}

/// A host thread that is waiting for a signal.
pub(crate) struct HostWait(());

impl HostWait {
    /// None unless the mode is on.
    pub(crate) fn begin() -> Option<Self> {
        SETTINGS.delay_seed?;
        lock(&STATE).host_waits += 1;
        CHANGED.notify_all();
        Some(Self(()))
    }
}

impl Drop for HostWait {
    fn drop(&mut self) {
        lock(&STATE).host_waits -= 1;
    }
}
