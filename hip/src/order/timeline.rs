//! One raw stream, and what is known about its progress.

use std::collections::VecDeque;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use hip_sys::{hipEvent_t, hipStream_t, ihipStream_t};

use super::clock::{Clock, Mark, Point, Slot, epoch_after, first_epoch};
use super::fence::Fences;
use super::handover::LANES;
use super::launch_list::clear_launch_list;
use crate::device::{Device, DeviceGuard, require_no_fault};
use crate::error::Result;
use crate::ffi::{Handle, call, is_ready, lock};
use crate::reentry;

/// With this many objects kept alive, the device is asked how far it has got.
const POLL_INTERVAL: usize = 64;

/// The bit of `detours` that says that a fence is owed.
const FENCE_OWED: u32 = 1 << 31;

/// An object that work in flight depends on.
pub(crate) type Kept = Box<dyn Send>;

pub(crate) struct Timeline {
    raw: Handle<ihipStream_t>,
    device: Device,
    owned: AtomicBool,
    /// Its first epoch.
    id: u64,
    slot: &'static Slot,
    index: usize,
    epoch: AtomicU64,
    /// Reasons to stay off the fast path: captures under way, a fence that is owed, and being the
    /// null stream, which depends on the current device.
    detours: AtomicU32,
    clock: Clock,
    fences: Mutex<Fences>,
    /// The epoch for which a fence is owed, and to how many uses.
    debt: Mutex<(u64, usize)>,
    kept: Mutex<VecDeque<(u64, Kept)>>,
}

impl Timeline {
    /// # Safety
    /// `raw` is a stream of `device`. If `owned`, nothing else destroys it; if not, it stays valid
    /// until [`close`](Self::close).
    pub(crate) unsafe fn new(device: Device, raw: hipStream_t, owned: bool) -> Arc<Self> {
        // In this order, so that the epoch is greater than any of the slot's last stream.
        let (slot, id) = (Slot::occupy(), first_epoch());
        Arc::new(Self {
            raw: Handle(raw),
            device,
            owned: owned.into(),
            id,
            slot,
            index: slot.index(),
            epoch: AtomicU64::new(id),
            detours: AtomicU32::new(raw.is_null().into()),
            clock: Clock::new(),
            fences: Mutex::default(),
            debt: Mutex::default(),
            kept: Mutex::default(),
        })
    }

    /// A stream for our own use, which does not synchronise with the null stream.
    pub(crate) fn private(device: Device) -> Result<Arc<Self>> {
        let _current = device.enter()?;
        let mut raw = null_mut();
        // SAFETY: the pointer is to a local, and the new stream is ours, on the current device.
        unsafe {
            call!(hipStreamCreateWithFlags(
                &mut raw,
                hip_sys::hipStreamNonBlocking
            ))?;
            Ok(Self::new(device, raw, true))
        }
    }

    /// Leaves destroying the raw stream to someone else.
    pub(crate) fn disown(&self) {
        self.owned.store(false, Ordering::Relaxed);
    }

    #[inline(always)]
    pub(crate) fn raw(&self) -> hipStream_t {
        self.raw.0
    }

    #[inline(always)]
    pub(crate) fn device(&self) -> Device {
        self.device
    }

    /// A number that no other stream ever has.
    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    /// A small number that no other stream has now.
    #[inline(always)]
    pub(crate) fn index(&self) -> usize {
        self.index
    }

    #[inline(always)]
    pub(super) fn lane(&self) -> usize {
        self.index % LANES
    }

    #[inline(always)]
    pub(crate) fn epoch(&self) -> u64 {
        self.epoch.load(Ordering::SeqCst)
    }

    #[inline(always)]
    pub(crate) fn has_detour(&self) -> bool {
        self.detours.load(Ordering::Relaxed) != 0
    }

    pub(super) fn add_detour(&self) {
        self.detours.fetch_add(1, Ordering::Relaxed);
    }

    pub(super) fn remove_detour(&self) {
        self.detours.fetch_sub(1, Ordering::Relaxed);
    }

    #[inline]
    pub(crate) fn has_finished(&self, epoch: u64) -> bool {
        self.slot.has_finished(epoch)
    }

    /// Whether work enqueued here from now on runs after `epoch` of `other`.
    #[inline]
    pub(super) fn is_behind(&self, other: &Self, epoch: u64) -> bool {
        let slot = other.slot;
        std::ptr::eq(self, other)
            || other.has_finished(epoch)
            || self.clock.covers(Point { slot, epoch })
    }

    /// Returns the epoch that has ended.
    #[inline(always)]
    pub(super) fn end_epoch(&self) -> u64 {
        let next = |epoch| Some(epoch_after(epoch));
        let (Ok(ended) | Err(ended)) =
            (self.epoch).fetch_update(Ordering::SeqCst, Ordering::SeqCst, next);
        ended
    }

    /// A mark that says nothing yet, for [`record`](Self::record).
    pub(crate) fn blank_mark(&self) -> Mark {
        Mark::start_of(self.slot)
    }

    /// Ends the epoch. The caller then makes the call that observes the stream.
    pub(crate) fn mark(&self) -> Mark {
        let mut mark = self.blank_mark();
        self.advance(&mut mark);
        mark
    }

    #[inline(always)]
    fn advance(&self, mark: &mut Mark) {
        mark.end.epoch = self.end_epoch();
        self.clock.read_into(&mut mark.behind);
    }

    /// For calls that take the raw stream, which need the device only if it is the null stream.
    #[inline]
    pub(crate) fn enter(&self) -> Result<Option<DeviceGuard>> {
        reentry::forbid()?;
        (self.raw().is_null().then(|| self.device.enter())).transpose()
    }

    fn observe(&self, observer: impl FnOnce(hipStream_t) -> Result<()>) -> Result<()> {
        let _current = self.enter()?;
        let mark = self.mark();
        observer(self.raw())?;
        require_no_fault()?;
        mark.reached();
        Ok(())
    }

    pub(crate) fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        self.observe(|raw| unsafe { call!(hipStreamSynchronize(raw)) })
    }

    pub(crate) fn is_done(&self) -> Result<bool> {
        // SAFETY: the stream is alive.
        is_ready(self.observe(|raw| unsafe { call!(hipStreamQuery(raw)) }))
    }

    /// Records `event`, and moves `mark` with it.
    ///
    /// # Safety
    /// `event` is a live event of this device, `mark` is one of this stream's, and the caller has
    /// [entered](Self::enter) the stream.
    #[inline(always)]
    pub(crate) unsafe fn record(&self, event: hipEvent_t, mark: &mut Mark) -> Result<()> {
        self.advance(mark);
        // SAFETY: the stream is alive, and the caller vouches for the event.
        unsafe { call!(hipEventRecord(event, self.raw())) }.inspect_err(|_| self.erase(mark))
    }

    #[cold]
    fn erase(&self, mark: &mut Mark) {
        *mark = self.blank_mark();
    }

    /// # Safety
    /// `event` is a live event, `mark`, if any, is where it was last recorded, and the caller has
    /// [entered](Self::enter) the stream.
    #[inline(always)]
    pub(crate) unsafe fn wait(&self, event: hipEvent_t, mark: Option<&Mark>) -> Result<()> {
        // SAFETY: the stream is alive, and the caller vouches for the event.
        unsafe { call!(hipStreamWaitEvent(self.raw(), event, 0)) }?;
        if let Some(mark) = mark {
            self.clock.merge(mark);
        }
        Ok(())
    }

    /// Puts this stream behind `epoch` of `other`, if it is not already, and says whether that
    /// took a wait.
    pub(super) fn follow(&self, other: &Self, epoch: u64) -> Result<bool> {
        if self.is_behind(other, epoch) {
            return Ok(false);
        }
        let mut fences = lock(&other.fences);
        if fences.first_free_after(epoch).is_none() {
            other.record_fence(&mut fences)?;
        }
        let fence =
            (fences.first_free_after(epoch)).expect("a new fence is after every use on record");
        let _current = self.enter()?;
        // SAFETY: the lock keeps the event and its mark together.
        unsafe { self.wait(fence.event(), Some(fence.mark())) }.map(|()| true)
    }

    /// Blocks until `epoch` is finished, and no longer if a fence marks its end.
    pub(crate) fn wait_on_host(&self, epoch: u64) -> Result<()> {
        if self.has_finished(epoch) {
            return Ok(());
        }
        reentry::forbid()?;
        let fence = lock(&self.fences).first_after(epoch).cloned();
        fence.map_or_else(|| self.synchronize(), |fence| fence.synchronize())
    }

    /// Whether `epoch` is finished, asking the device if a fence marks its end.
    pub(crate) fn poll(&self, epoch: u64) -> Result<bool> {
        if self.has_finished(epoch) {
            return Ok(true);
        }
        let fences = lock(&self.fences);
        (fences.first_free_after(epoch)).map_or(Ok(false), |fence| fence.is_done())
    }

    /// Marks this point, so that a later wait for the work so far does not include what follows.
    pub(crate) fn leave_fence(&self) {
        // Without it, that wait records a fence of its own and reports the failure.
        let _ = self.record_fence(&mut lock(&self.fences));
    }

    /// As [`leave_fence`](Self::leave_fence) for `uses` that the host will wait for, but only
    /// if other work follows them.
    pub(crate) fn owe_fence(&self, uses: usize) {
        *lock(&self.debt) = (self.epoch(), uses);
        self.detours.fetch_or(FENCE_OWED, Ordering::Relaxed);
    }

    /// Before work is enqueued: leaves the fence that is owed, unless the work repeats all the
    /// uses that it is owed to.
    #[inline]
    pub(crate) fn settle(&self, repeated: impl FnOnce() -> usize) {
        if self.detours.load(Ordering::Relaxed) & FENCE_OWED == 0 {
            return;
        }
        let (epoch, uses) = *lock(&self.debt);
        if self.has_finished(epoch) {
            self.cancel_debt();
        } else if repeated() < uses {
            self.leave_fence();
        }
    }

    fn cancel_debt(&self) {
        self.detours.fetch_and(!FENCE_OWED, Ordering::Relaxed);
    }

    fn record_fence(&self, fences: &mut Fences) -> Result<()> {
        let _current = self.device.enter()?;
        self.cancel_debt();
        // SAFETY: the event is one of this device, which is current, and the mark is this stream's.
        fences.add(self.slot, |event, mark| unsafe { self.record(event, mark) })
    }

    /// Holds `objects` until all that has been enqueued so far is done.
    pub(crate) fn keep(&self, objects: Vec<Kept>) {
        let (before, after) = {
            let mut kept = lock(&self.kept);
            let (before, epoch) = (kept.len(), self.epoch());
            kept.extend(objects.into_iter().map(|object| (epoch, object)));
            (before, kept.len())
        };
        if before / POLL_INTERVAL != after / POLL_INTERVAL {
            // So that a stream that is never synchronised does not hold objects for ever. A
            // failure here is the stream's, and its next synchronise reports it.
            let mut fences = lock(&self.fences);
            if fences.are_all_done() == Ok(true) {
                let _ = self.record_fence(&mut fences);
            }
        }
        self.release_finished();
    }

    /// Drops the kept objects whose work is known to be done. No lock may be held.
    pub(crate) fn release_finished(&self) {
        let next = || {
            let mut kept = lock(&self.kept);
            kept.front()
                .is_some_and(|(epoch, _)| self.has_finished(*epoch))
                .then(|| kept.pop_front())
                .flatten()
        };
        while let Some(object) = next() {
            drop(object);
        }
    }

    /// Finishes a stream that will get no more work, and says whether its work is done.
    pub(crate) fn close(&self) -> bool {
        let finished = self.synchronize().is_ok();
        if finished {
            // The panic hook has reported it, and whatever is left is leaked.
            let _ = reentry::contain(|| self.release_finished());
        }
        finished
    }
}

impl Drop for Timeline {
    fn drop(&mut self) {
        // Anything still here may be in use, since the stream could not be synchronised.
        lock(&self.kept).drain(..).for_each(std::mem::forget);
        self.slot.vacate();
        let fences = std::mem::take(&mut *lock(&self.fences));
        let (device, stream) = (self.device, self.owned.get_mut().then_some(self.raw));
        reentry::release(move || {
            drop(fences);
            if let Some(stream) = stream
                && clear_launch_list(device).is_ok()
            {
                // SAFETY: the stream is ours, and nothing refers to it any more.
                let _ = unsafe { call!(hipStreamDestroy({ stream }.0)) };
            }
        });
    }
}
