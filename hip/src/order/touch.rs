//! One use of a resource, and how it is ordered and put on record.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::parts::Part;
use super::records::{contains, overlap};
use super::resource::{Holders, MemoryKind, Resource, State};
use super::timeline::Timeline;
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::ffi::lock;
use crate::reentry;

/// A read or a write of part of a resource.
#[derive(Clone, Copy)]
pub(crate) struct Touch<'a> {
    pub(crate) resource: &'a Arc<Resource>,
    pub(crate) start: usize,
    pub(crate) bytes: usize,
    pub(crate) write: bool,
}

impl<'a> Touch<'a> {
    #[inline(always)]
    pub(crate) fn everything(resource: &'a Arc<Resource>, write: bool) -> Self {
        Self {
            resource,
            start: 0,
            bytes: usize::MAX,
            write,
        }
    }

    /// What is ordered, which is the whole resource if all its elements are touched.
    #[inline]
    fn range(self) -> Range<usize> {
        let range = self.start..self.start + self.bytes;
        if contains(&range, &self.resource.elements()) {
            self.resource.span()
        } else {
            range
        }
    }

    /// Whether the two have a byte in common.
    #[inline]
    pub(crate) fn overlaps(self, other: Touch<'_>) -> bool {
        let bytes = |touch: Touch<'_>| touch.start..touch.start + touch.bytes;
        Arc::ptr_eq(self.resource, other.resource) && overlap(&bytes(self), &bytes(other))
    }

    /// Whether this use needs no wait and is on record already. This is the fast path: one load.
    #[inline(always)]
    pub(crate) fn is_stamped(self, timeline: &Timeline, epoch: u64) -> bool {
        // Whatever puts two calls in order puts these loads in order too.
        let stamp = if self.write {
            &self.resource.written
        } else {
            &self.resource.read[timeline.lane()]
        };
        stamp.load(Relaxed) == epoch
    }

    #[inline(always)]
    fn part(self, epoch: u64) -> Part {
        Part {
            resource: self.resource.id.load(Relaxed),
            epoch,
            start: self.start,
            bytes: self.bytes,
            write: self.write,
        }
    }

    /// As [`is_stamped`](Self::is_stamped), but also for a part that this thread has just used.
    #[inline(always)]
    pub(crate) fn is_repeated(self, timeline: &Timeline, epoch: u64) -> bool {
        self.is_stamped(timeline, epoch) || self.part(epoch).is_remembered()
    }

    /// As [`is_repeated`](Self::is_repeated), but for any part, at the price of a lock.
    #[inline(always)]
    pub(crate) fn is_on_record(self, timeline: &Timeline, epoch: u64) -> bool {
        self.is_repeated(timeline, epoch) || self.search_records(timeline, epoch)
    }

    #[cold]
    #[inline(never)]
    fn search_records(self, timeline: &Timeline, epoch: u64) -> bool {
        let (state, range) = (lock(&self.resource.state), self.range());
        state.pending.includes(epoch, &range, self.write)
            && state.pending.admits(timeline, &range, self.write)
            && self.open_fast_path(timeline, epoch)
    }

    /// Lets this use, which is on record, be repeated at no cost in `epoch`. The resource is locked.
    fn open_fast_path(self, timeline: &Timeline, epoch: u64) -> bool {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let resource = self.resource;
        // A stamp also stands for the check that the stream's device can reach the memory.
        if !resource.is_local_to(timeline.device()) {
            return false;
        }
        if self.range() == resource.span() {
            resource.read[timeline.lane()].store(epoch, Relaxed);
            if self.write {
                resource.written.store(epoch, Relaxed);
            }
        } else {
            if resource.id.load(Relaxed) == 0 {
                resource.id.store(NEXT_ID.fetch_add(1, Relaxed), Relaxed);
            }
            self.part(epoch).remember();
        }
        true
    }

    /// Whether the host will probably wait for this use, and should then wait for nothing later.
    #[inline]
    pub(crate) fn is_for_host(self) -> bool {
        self.resource.kind() == MemoryKind::Pinned
            && self.bytes > 0
            && (self.write || self.resource.host_awaits_reads.load(Relaxed))
    }

    /// Refuses memory that kernels on `device` would fault on.
    pub(crate) fn require_reachable(self, device: Device) -> Result<()> {
        let owner = self.resource.device();
        if self.resource.is_local_to(device)
            || (self.resource.kind() == MemoryKind::Device && device.reaches(owner))
        {
            return Ok(());
        }
        let message = format!(
            "the memory is on {owner}, but the stream on {device}; copy it over or, unless it is from a pool, call `enable_peer_access`"
        );
        Err(Error::new(ErrorKind::DeviceMismatch, message))
    }

    /// Before the work is enqueued: puts `timeline` behind the uses that conflict with this one.
    pub(crate) fn prepare(self, timeline: &Timeline) -> Result<()> {
        if self.is_repeated(timeline, timeline.epoch()) {
            return Ok(());
        }
        let state = &mut *lock(&self.resource.state);
        (state.pending).admit(timeline, &self.range(), self.write, &mut state.handovers)
    }

    /// After the work is enqueued: puts this use on record. Says whether another stream will
    /// probably wait for it.
    pub(crate) fn stamp(self, timeline: &Arc<Timeline>) -> bool {
        if self.bytes == 0 || self.is_repeated(timeline, timeline.epoch()) {
            return false;
        }
        let mut state = lock(&self.resource.state);
        let epoch = state.pending.add(timeline, self.range(), self.write);
        self.open_fast_path(timeline, epoch);
        state.handovers.note_use(timeline.lane(), self.write)
    }

    /// Blocks until the host may do this.
    pub(crate) fn wait_on_host(self) -> Result<()> {
        let range = self.range();
        let next = || (lock(&self.resource.state).pending).obstacle(&range, self.write);
        while let Some((timeline, epoch, write)) = next() {
            if !write {
                self.resource.host_awaits_reads.store(true, Relaxed);
            }
            timeline.wait_on_host(epoch)?;
        }
        Ok(())
    }

    /// Waits until the host may do this, and keeps graph launches away while the claim lives.
    pub(crate) fn claim_for_host(self) -> Result<Claim<'a>> {
        let claim = loop {
            let mut state = lock(&self.resource.state);
            if !state.graph_launches.exclude(self.write) {
                break Claim::new(self, &mut state, |state| &mut state.host_views);
            }
            // The launch that another thread is enqueuing is not on record yet.
            reentry::forbid()?;
            drop(state);
            std::thread::yield_now();
        };
        self.wait_on_host()?;
        Ok(claim)
    }

    /// Keeps host views away while a graph launch is enqueued and put on record.
    pub(crate) fn claim_for_graph(self) -> Result<Claim<'a>> {
        let mut state = lock(&self.resource.state);
        if state.host_views.exclude(self.write) {
            let message = "the graph uses a buffer that the host is viewing; drop the guard from `read` or `write` first";
            return Err(Error::new(ErrorKind::InUse, message));
        }
        Ok(Claim::new(self, &mut state, |state| {
            &mut state.graph_launches
        }))
    }
}

/// One count in a resource's [`Holders`].
pub(crate) struct Claim<'a> {
    touch: Touch<'a>,
    holders: fn(&mut State) -> &mut Holders,
}

impl<'a> Claim<'a> {
    fn new(touch: Touch<'a>, state: &mut State, holders: fn(&mut State) -> &mut Holders) -> Self {
        holders(state).0[usize::from(touch.write)] += 1;
        Self { touch, holders }
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        (self.holders)(&mut lock(&self.touch.resource.state)).0[usize::from(self.touch.write)] -= 1;
    }
}

/// A [`Touch`] that keeps its resource alive.
#[derive(Clone)]
pub(crate) struct Held {
    resource: Arc<Resource>,
    range: Range<usize>,
    write: bool,
}

impl Held {
    pub(super) fn new(touch: Touch<'_>) -> Self {
        Self {
            resource: touch.resource.clone(),
            range: touch.range(),
            write: touch.write,
        }
    }

    pub(crate) fn touch(&self) -> Touch<'_> {
        Touch {
            resource: &self.resource,
            start: self.range.start,
            bytes: self.range.len(),
            write: self.write,
        }
    }

    pub(super) fn conflicts(&self, other: Touch<'_>) -> bool {
        (self.write || other.write) && self.touch().overlaps(other)
    }

    /// Leaves one entry for each distinct use.
    pub(super) fn deduplicate(all: &mut Vec<Self>) {
        let key = |held: &Self| {
            (
                Arc::as_ptr(&held.resource),
                held.range.start,
                held.range.end,
                held.write,
            )
        };
        all.sort_unstable_by_key(key);
        all.dedup_by_key(|held| key(held));
    }
}
