//! Signals, and sleeping until one changes.

use std::collections::{BTreeMap, VecDeque};
use std::mem::offset_of;
use std::sync::Mutex;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::SeqCst};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::abi::{OK, Out, Status, give};
use super::condition::satisfies;
use super::delay;
use super::types::*;
use crate::counters::LIVE_SIGNALS;
use crate::sync::lock;
use crate::{clock, memory};

/// An `amd_signal_t`, which HIP and kernels read and write directly.
#[repr(C, align(64))]
struct Slot {
    kind: AtomicI64,
    value: AtomicI64,
    /// Where a kernel writes the event's id before it raises an interrupt.
    mailbox_address: AtomicU64,
    event_id: AtomicU64,
    started: AtomicU64,
    ended: AtomicU64,
    queue: AtomicU64,
    mailbox: AtomicU64,
}

const _: () = {
    assert!(size_of::<Slot>() == size_of::<amd_signal_t>());
    assert!(offset_of!(Slot, mailbox_address) == offset_of!(amd_signal_t, event_mailbox_ptr));
    assert!(offset_of!(Slot, started) == offset_of!(amd_signal_t, start_ts));
};

/// Slots are never unmapped, and this many lie between destroying one and using it again: a packet
/// that is still queued may name a signal that HIP has finished with.
const SPARE_SLOTS: usize = 4096;

static FREE_SLOTS: Mutex<VecDeque<&'static Slot>> = Mutex::new(VecDeque::new());
/// The threads to wake, by the signal's address and a serial number.
static WATCHERS: Mutex<BTreeMap<(usize, u64), Thread>> = Mutex::new(BTreeMap::new());

/// An `hsa_signal_t`. `Option<Signal>` is one that may be null.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Signal(&'static Slot);

impl Signal {
    pub(crate) fn new(value: i64) -> Self {
        let mut free = lock(&FREE_SLOTS);
        let slot = loop {
            if free.len() > SPARE_SLOTS
                && let Some(slot) = free.pop_front()
            {
                break slot;
            }
            let slab = memory::register("signals", SPARE_SLOTS * size_of::<Slot>());
            // SAFETY: the memory is zeroed, page-aligned, large enough and never unregistered.
            let slots =
                unsafe { std::slice::from_raw_parts(slab.host().cast::<Slot>(), SPARE_SLOTS) };
            slots.iter().for_each(|slot| free.push_front(slot));
        };
        slot.kind.store(AMD_SIGNAL_KIND_USER.into(), SeqCst);
        slot.value.store(value, SeqCst);
        slot.mailbox_address
            .store(slot.mailbox.as_ptr() as u64, SeqCst);
        LIVE_SIGNALS.add(1);
        Self(slot)
    }

    /// # Safety
    /// The handle is null or came from `Signal::new`.
    pub(crate) unsafe fn from_raw(raw: hsa_signal_t) -> Option<Self> {
        // SAFETY: such a handle is the address of a slot, and slots live for ever.
        unsafe { (raw.handle as *const Slot).as_ref() }.map(Self)
    }

    pub(crate) fn as_raw(self) -> hsa_signal_t {
        hsa_signal_t {
            handle: self.address() as u64,
        }
    }

    pub(crate) fn destroy(self) {
        LIVE_SIGNALS.subtract(1);
        lock(&FREE_SLOTS).push_back(self.0);
    }

    pub(crate) fn load(self) -> i64 {
        self.0.value.load(SeqCst)
    }

    pub(crate) fn value(self) -> &'static AtomicI64 {
        &self.0.value
    }

    /// Records that the work begun at `started` is done.
    pub(crate) fn complete(self, started: u64) {
        self.0.started.store(started, SeqCst);
        self.0.ended.store(clock::now(), SeqCst);
        hsa_signal_subtract_relaxed(self, 1);
    }

    /// Sleeps until `is_done`, asking again whenever the signal changes or the thread is unparked.
    pub(crate) fn sleep_until(self, deadline: Option<Instant>, mut is_done: impl FnMut() -> bool) {
        if is_done() {
            return;
        }
        let _watch = self.watch(thread::current());
        while !is_done() {
            match deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
                None => thread::park(),
                Some(Duration::ZERO) => return,
                Some(left) => thread::park_timeout(left),
            }
        }
    }

    /// Unparks `thread` at each change, until the result is dropped.
    pub(crate) fn watch(self, thread: Thread) -> Watch {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let key = (self.address(), SERIAL.fetch_add(1, SeqCst));
        lock(&WATCHERS).insert(key, thread);
        Watch(key)
    }

    fn address(self) -> usize {
        std::ptr::from_ref(self.0) as usize
    }

    fn wake(self) {
        // Unparked after the lock is released, since a woken thread takes it at once.
        let keys = (self.address(), 0)..=(self.address(), u64::MAX);
        let threads: Vec<_> = lock(&WATCHERS)
            .range(keys)
            .map(|(_, thread)| thread.clone())
            .collect();
        threads.iter().for_each(Thread::unpark);
    }
}

pub(crate) struct Watch((usize, u64));

impl Drop for Watch {
    fn drop(&mut self) {
        lock(&WATCHERS).remove(&self.0);
    }
}

/// A kernel has changed some signal behind our back, as `printf` does.
pub(crate) fn interrupt() {
    lock(&WATCHERS).values().for_each(Thread::unpark);
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_create(
    value: i64,
    _count: u32,
    _consumers: *const hsa_agent_t,
    signal: Out<'_, Signal>,
) -> Status {
    give(signal, Signal::new(value))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_signal_create(
    value: i64,
    _count: u32,
    _consumers: *const hsa_agent_t,
    _attributes: u64,
    signal: Out<'_, Signal>,
) -> Status {
    give(signal, Signal::new(value))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_destroy(signal: Option<Signal>) -> Status {
    signal
        .map(Signal::destroy)
        .map_or(HSA_STATUS_ERROR_INVALID_SIGNAL, |()| OK)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_load_relaxed(signal: Signal) -> i64 {
    signal.load()
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_silent_store_relaxed(signal: Signal, value: i64) {
    signal.0.value.store(value, SeqCst);
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_store_screlease(signal: Signal, value: i64) {
    signal.0.value.store(value, SeqCst);
    signal.wake();
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_store_relaxed(signal: Signal, value: i64) {
    hsa_signal_store_screlease(signal, value);
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_add_relaxed(signal: Signal, amount: i64) {
    signal.0.value.fetch_add(amount, SeqCst);
    signal.wake();
}

#[unsafe(no_mangle)]
extern "C" fn hsa_signal_subtract_relaxed(signal: Signal, amount: i64) {
    hsa_signal_add_relaxed(signal, amount.wrapping_neg());
}

/// Sleeps even when asked to spin: the CPU is needed for the work that the caller waits for.
#[unsafe(no_mangle)]
extern "C" fn hsa_signal_wait_scacquire(
    signal: Signal,
    condition: hsa_signal_condition_t,
    operand: i64,
    nanoseconds: u64,
    _state: hsa_wait_state_t,
) -> i64 {
    let (mut value, mut waiting) = (0, None);
    signal.sleep_until(
        Instant::now().checked_add(Duration::from_nanos(nanoseconds)),
        || {
            value = signal.load();
            let is_done = satisfies(value, condition, operand);
            if !is_done && waiting.is_none() {
                waiting = delay::HostWait::begin();
            }
            is_done
        },
    );
    value
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_signal_value_pointer(signal: Signal, pointer: Out<'_, *mut i64>) -> Status {
    give(pointer, signal.0.value.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_profiling_get_async_copy_time(
    signal: Signal,
    times: Out<'_, [u64; 2]>,
) -> Status {
    give(
        times,
        [signal.0.started.load(SeqCst), signal.0.ended.load(SeqCst)],
    )
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_profiling_get_dispatch_time(
    _agent: hsa_agent_t,
    signal: Signal,
    times: Out<'_, [u64; 2]>,
) -> Status {
    hsa_amd_profiling_get_async_copy_time(signal, times)
}
