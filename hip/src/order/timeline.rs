//! One raw stream, and what is known about its progress.

use std::collections::VecDeque;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use hip_sys::{hipEvent_t, hipStream_t, ihipEvent_t, ihipStream_t};

use super::clock::{Clock, Mark, Progress};
use crate::device::Device;
use crate::error::Result;
use crate::ffi::{Handle, call, is_ready, lock};
use crate::reentry;

/// How many streams can read one resource without leaving the fast path.
pub(super) const LANES: usize = 16;

/// With this many objects kept alive, the device is asked how far it has got.
const POLL_INTERVAL: usize = 64;

/// An object that work in flight depends on.
pub(crate) type Kept = Box<dyn Send>;

/// Epochs are unique in the process, so one number names both a stream and a point on it.
fn new_epoch() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// How many points of a stream the waits that we insert can choose from.
const MAX_FENCES: usize = 8;

/// An event behind the waits that we insert, and the point at which it was last recorded.
struct Fence {
    event: Handle<ihipEvent_t>,
    mark: Mark,
}

pub(crate) struct Timeline {
    raw: Handle<ihipStream_t>,
    device: Device,
    owned: bool,
    lane: usize,
    epoch: AtomicU64,
    /// Reasons to stay off the fast path: captures under way, and being the null stream, which
    /// depends on the current device.
    detours: AtomicU32,
    progress: Arc<Progress>,
    clock: Mutex<Clock>,
    /// Oldest first.
    fences: Mutex<VecDeque<Fence>>,
    kept: Mutex<VecDeque<(u64, Kept)>>,
}

impl Timeline {
    /// # Safety
    /// `raw` is a stream of `device`. If `owned`, nothing else destroys it; if not, it stays valid
    /// until [`close`](Self::close).
    pub(crate) unsafe fn new(device: Device, raw: hipStream_t, owned: bool) -> Arc<Self> {
        static CREATED: AtomicUsize = AtomicUsize::new(0);
        Arc::new(Self {
            raw: Handle(raw),
            device,
            owned,
            lane: CREATED.fetch_add(1, Ordering::Relaxed),
            epoch: AtomicU64::new(new_epoch()),
            detours: AtomicU32::new(raw.is_null().into()),
            progress: Arc::default(),
            clock: Mutex::default(),
            fences: Mutex::default(),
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

    #[inline(always)]
    pub(crate) fn raw(&self) -> hipStream_t {
        self.raw.0
    }

    #[inline(always)]
    pub(crate) fn device(&self) -> Device {
        self.device
    }

    #[inline(always)]
    pub(super) fn lane(&self) -> usize {
        self.lane % LANES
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

    pub(crate) fn has_finished(&self, epoch: u64) -> bool {
        self.progress.has_finished(epoch)
    }

    /// Whether work enqueued here from now on runs after `epoch` of `other`.
    pub(super) fn is_behind(&self, other: &Self, epoch: u64) -> bool {
        std::ptr::eq(self, other)
            || other.has_finished(epoch)
            || lock(&self.clock).covers(&other.progress, epoch)
    }

    /// Ends the epoch. The caller then makes the call that observes the stream.
    pub(crate) fn mark(&self) -> Mark {
        let clock = lock(&self.clock);
        let epoch = self.epoch.swap(new_epoch(), Ordering::SeqCst);
        Mark {
            stream: self.progress.clone(),
            epoch,
            behind: clock.clone(),
        }
    }

    /// Runs a call that takes the raw stream, which needs the device only if it is the null stream.
    fn observe(&self, observer: impl FnOnce(hipStream_t) -> Result<()>) -> Result<()> {
        reentry::forbid()?;
        let _current = self
            .raw()
            .is_null()
            .then(|| self.device.enter())
            .transpose()?;
        let mark = self.mark();
        observer(self.raw())?;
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

    /// # Safety
    /// `event` is a live event of this device.
    pub(crate) unsafe fn record(&self, event: hipEvent_t) -> Result<Mark> {
        let _current = self.device.enter()?;
        let mark = self.mark();
        // SAFETY: the stream is alive, and the caller vouches for the event.
        unsafe { call!(hipEventRecord(event, self.raw())) }?;
        Ok(mark)
    }

    /// # Safety
    /// `event` is a live event, and `mark`, if any, is where it was last recorded.
    pub(crate) unsafe fn wait(&self, event: hipEvent_t, mark: Option<&Mark>) -> Result<()> {
        let _current = self.device.enter()?;
        // SAFETY: the stream is alive, and the caller vouches for the event.
        unsafe { call!(hipStreamWaitEvent(self.raw(), event, 0)) }?;
        if let Some(mark) = mark {
            lock(&self.clock).merge(mark);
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
        let fence = match fences.iter().position(|fence| fence.mark.epoch >= epoch) {
            Some(earliest) => &fences[earliest],
            None => other.record_fence(&mut fences)?,
        };
        // SAFETY: the lock keeps the event and its mark together.
        unsafe { self.wait(fence.event.0, Some(&fence.mark)) }.map(|()| true)
    }

    /// Marks this point, so that a later wait for the work so far does not include what follows.
    pub(crate) fn leave_fence(&self) {
        // Without it, that wait records a fence of its own and reports the failure.
        let _ = self.record_fence(&mut lock(&self.fences));
    }

    fn record_fence<'a>(&self, fences: &'a mut VecDeque<Fence>) -> Result<&'a Fence> {
        let _current = self.device.enter()?;
        let is_spare =
            |oldest: &Fence| fences.len() == MAX_FENCES || self.has_finished(oldest.mark.epoch);
        let spare = fences
            .front()
            .is_some_and(is_spare)
            .then(|| fences.pop_front())
            .flatten();
        let mut event = spare.map_or(null_mut(), |fence| fence.event.0);
        // SAFETY: the event is ours and of this device, and on a failure nothing else refers to it.
        let mark = unsafe {
            if event.is_null() {
                call!(hipEventCreateWithFlags(
                    &mut event,
                    hip_sys::hipEventDisableTiming
                ))?;
            }
            self.record(event)
                .inspect_err(|_| drop(call!(hipEventDestroy(event))))?
        };
        fences.push_back(Fence {
            event: Handle(event),
            mark,
        });
        Ok(&fences[fences.len() - 1])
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
            // A failure here is the stream's, and its next synchronise reports it.
            let _ = self.poll_fence();
        }
        self.release_finished();
    }

    /// Learns of progress without blocking, so that a stream that is never synchronised does not
    /// hold objects for ever.
    fn poll_fence(&self) -> Result<()> {
        let mut fences = lock(&self.fences);
        for fence in fences
            .iter()
            .filter(|fence| !self.has_finished(fence.mark.epoch))
        {
            // SAFETY: the event lives as long as `self`.
            if !is_ready(unsafe { call!(hipEventQuery(fence.event.0)) })? {
                return Ok(());
            }
            fence.mark.reached();
        }
        self.record_fence(&mut fences).map(drop)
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

    /// Finishes a stream that will get no more work.
    pub(crate) fn close(&self) {
        if self.synchronize().is_ok() {
            self.progress.finish(u64::MAX);
            // The panic hook has reported it, and whatever is left is leaked.
            let _ = reentry::contain(|| self.release_finished());
        }
    }
}

impl Drop for Timeline {
    fn drop(&mut self) {
        // Anything still here may be in use, since the stream could not be synchronised.
        lock(&self.kept).drain(..).for_each(std::mem::forget);
        let fences = std::mem::take(&mut *lock(&self.fences));
        let stream = self.owned.then_some(self.raw);
        // SAFETY: the handles are ours, and nothing refers to them any more.
        reentry::release(move || unsafe {
            for fence in fences {
                let _ = call!(hipEventDestroy(fence.event.0));
            }
            let _ = stream.map(|stream| call!(hipStreamDestroy(stream.0)));
        });
    }
}
