//! The events behind the waits that we insert.

use std::collections::VecDeque;
use std::ptr::null_mut;
use std::sync::Arc;

use hip_sys::{hipEvent_t, ihipEvent_t};

use super::clock::{Mark, Slot};
use crate::device::require_no_fault;
use crate::error::Result;
use crate::ffi::{Handle, call, is_ready};

/// How many points of a stream a wait can choose from.
const MAX_FENCES: usize = 128;

/// An event, and the point at which it was last recorded. It is dropped before its stream, and
/// never inside a callback.
pub(super) struct Fence {
    event: Handle<ihipEvent_t>,
    mark: Mark,
}

impl Fence {
    /// A fence of the current device.
    fn new(slot: &'static Slot) -> Result<Self> {
        let (mut event, flags) = (null_mut(), hip_sys::hipEventDisableTiming);
        // SAFETY: the pointer is to a local.
        unsafe { call!(hipEventCreateWithFlags(&mut event, flags)) }?;
        Ok(Self {
            event: Handle(event),
            mark: Mark::start_of(slot),
        })
    }

    pub(super) fn event(&self) -> hipEvent_t {
        self.event.0
    }

    pub(super) fn mark(&self) -> &Mark {
        &self.mark
    }

    pub(super) fn synchronize(&self) -> Result<()> {
        // SAFETY: the event is alive, and so is its stream.
        unsafe { call!(hipEventSynchronize(self.event())) }?;
        require_no_fault().map(|()| self.mark.reached())
    }

    pub(super) fn is_done(&self) -> Result<bool> {
        // SAFETY: the event is alive, and so is its stream.
        is_ready(unsafe { call!(hipEventQuery(self.event())) }.map(|()| self.mark.reached()))
    }
}

impl Drop for Fence {
    fn drop(&mut self) {
        // SAFETY: the event is ours. HIP lets waits that are already enqueued outlive it.
        let _ = unsafe { call!(hipEventDestroy(self.event())) };
    }
}

/// One stream's fences, oldest first. A thread that blocks on one shares it, and holds no lock.
#[derive(Default)]
pub(super) struct Fences(VecDeque<Arc<Fence>>);

impl Fences {
    /// The earliest fence that is behind all the work of `epoch`.
    pub(super) fn first_after(&self, epoch: u64) -> Option<&Arc<Fence>> {
        self.0.get(self.place_of(epoch))
    }

    /// As [`first_after`](Self::first_after), of the fences on which no thread blocks. HIP locks an
    /// event for the length of a synchronise, so any other call on it would block too.
    pub(super) fn first_free_after(&self, epoch: u64) -> Option<&Arc<Fence>> {
        (self.0.range(self.place_of(epoch)..)).find(|fence| is_free(fence))
    }

    fn place_of(&self, epoch: u64) -> usize {
        self.0.partition_point(|fence| fence.mark.epoch() < epoch)
    }

    /// Adds a fence that `record` has placed. The stream's device is current.
    pub(super) fn add(
        &mut self,
        slot: &'static Slot,
        record: impl FnOnce(hipEvent_t, &mut Mark) -> Result<()>,
    ) -> Result<()> {
        let is_spare =
            |oldest: &Arc<Fence>| self.0.len() == MAX_FENCES || !oldest.mark.end.is_pending();
        let spare = (self.0.front().is_some_and(is_spare)).then(|| self.0.pop_front());
        let mut fence = match spare.flatten().and_then(Arc::into_inner) {
            Some(fence) => fence,
            None => Fence::new(slot)?,
        };
        record(fence.event(), &mut fence.mark)?;
        self.0.push_back(Arc::new(fence));
        Ok(())
    }

    /// Learns of progress without blocking.
    pub(super) fn are_all_done(&self) -> Result<bool> {
        for fence in self.0.iter().filter(|fence| fence.mark.end.is_pending()) {
            if !(is_free(fence) && fence.is_done()?) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn is_free(fence: &Arc<Fence>) -> bool {
    Arc::strong_count(fence) == 1
}
