//! Something that device work uses, and the record of that work.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::handover::Handovers;
use super::timeline::{LANES, Timeline};
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::ffi::{Handle, lock};
use crate::reentry;

/// Past this many records, those of one stream are merged, which can only add waits.
const MAX_USES: usize = 64;

/// Where memory lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MemoryKind {
    /// On one device.
    Device,
    /// On one device, from a [`MemoryPool`](crate::MemoryPool). Peer access does not extend to it.
    Pooled,
    /// On the host, page-locked, and within reach of every device.
    Pinned,
    /// Wherever it was last used, and within reach of the host and every device.
    Managed,
}

impl MemoryKind {
    pub(crate) fn is_host_visible(self) -> bool {
        matches!(self, Self::Pinned | Self::Managed)
    }
}

/// How a resource is given back to HIP.
pub(crate) trait Backing: Send + Sync {
    /// # Safety
    /// `raw` is the resource's handle, and `pending` is all the work that still uses it.
    unsafe fn release(self: Box<Self>, raw: *mut c_void, pending: Pending);
}

struct Use {
    timeline: Arc<Timeline>,
    epoch: u64,
    range: Range<usize>,
    write: bool,
}

impl Use {
    fn is_finished(&self) -> bool {
        self.timeline.has_finished(self.epoch)
    }

    fn conflicts(&self, range: &Range<usize>, write: bool) -> bool {
        (write || self.write) && overlap(&self.range, range)
    }

    fn absorb(&mut self, range: &Range<usize>, epoch: u64) {
        self.range = self.range.start.min(range.start)..self.range.end.max(range.end);
        self.epoch = self.epoch.max(epoch);
    }
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

fn contains(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// The work that was still using a resource when it was dropped.
pub(crate) struct Pending(Vec<Use>);

impl Pending {
    pub(crate) fn wait_on_host(&self) -> Result<()> {
        self.0
            .iter()
            .filter(|work| !work.is_finished())
            .try_for_each(|work| work.timeline.synchronize())
    }

    pub(crate) fn wait_on(&self, timeline: &Timeline) -> Result<()> {
        self.0
            .iter()
            .try_for_each(|work| timeline.follow(&work.timeline, work.epoch).map(drop))
    }
}

/// How many readers and writers of one kind there are.
#[derive(Clone, Copy, Default)]
struct Holders([usize; 2]);

impl Holders {
    fn exclude(self, write: bool) -> bool {
        let [readers, writers] = self.0;
        writers > 0 || (write && readers > 0)
    }
}

#[derive(Default)]
struct State {
    uses: Vec<Use>,
    handovers: Handovers,
    /// Graphs borrow nothing, so the compiler cannot keep their launches away from host views.
    host_views: Holders,
    graph_launches: Holders,
}

/// An allocation, a module or an instantiated graph. It is released when its work is done.
pub(crate) struct Resource {
    /// An epoch in which all of it was written, by the only stream that has used it since.
    written: AtomicU64,
    /// For each lane, an epoch in which all of it was used, with no write from elsewhere since.
    read: [AtomicU64; LANES],
    raw: Handle<c_void>,
    span: Range<usize>,
    device: Device,
    kind: MemoryKind,
    state: Mutex<State>,
    backing: Option<Box<dyn Backing>>,
}

impl Resource {
    /// The span of a resource that is not one range of addresses.
    pub(crate) const EVERYTHING: Range<usize> = 0..usize::MAX;

    /// # Safety
    /// `backing` may release `raw` once the recorded work is done.
    #[inline]
    pub(crate) unsafe fn new(
        raw: *mut c_void,
        span: Range<usize>,
        device: Device,
        kind: MemoryKind,
        backing: Box<dyn Backing>,
    ) -> Arc<Self> {
        Arc::new(Self {
            written: AtomicU64::new(0),
            read: [const { AtomicU64::new(0) }; LANES],
            raw: Handle(raw),
            span,
            device,
            kind,
            state: Mutex::default(),
            backing: Some(backing),
        })
    }

    pub(crate) fn raw(&self) -> *mut c_void {
        self.raw.0
    }

    pub(crate) fn device(&self) -> Device {
        self.device
    }

    pub(crate) fn kind(&self) -> MemoryKind {
        self.kind
    }

    pub(crate) fn is_local_to(&self, device: Device) -> bool {
        self.device == device || self.kind.is_host_visible()
    }
}

impl Drop for Resource {
    fn drop(&mut self) {
        let state = self
            .state
            .get_mut()
            .unwrap_or_else(|poison| poison.into_inner());
        let (raw, pending) = (self.raw, Pending(std::mem::take(&mut state.uses)));
        if let Some(backing) = self.backing.take() {
            // SAFETY: nothing can add work to a resource that is being dropped.
            reentry::release(move || unsafe { backing.release({ raw }.0, pending) });
        }
    }
}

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

    fn range(self) -> Range<usize> {
        self.start..self.start + self.bytes
    }

    /// Whether this use needs no wait and is on record already. This is the fast path: one load.
    #[inline(always)]
    pub(crate) fn is_stamped(self, timeline: &Timeline, epoch: u64) -> bool {
        // Conflicting uses are ordered by Rust's borrows, which order these loads too.
        let stamp = if self.write {
            &self.resource.written
        } else {
            &self.resource.read[timeline.lane()]
        };
        stamp.load(Relaxed) == epoch
    }

    /// As [`is_stamped`](Self::is_stamped), but also for part of a resource, at the price of a lock.
    pub(crate) fn is_on_record(self, timeline: &Timeline, epoch: u64) -> bool {
        if self.is_stamped(timeline, epoch) {
            return true;
        }
        let (state, range) = (lock(&self.resource.state), self.range());
        let covers = |work: &Use| {
            work.epoch == epoch && (work.write || !self.write) && contains(&work.range, &range)
        };
        let is_harmless = |work: &Use| {
            !work.conflicts(&range, self.write) || timeline.is_behind(&work.timeline, work.epoch)
        };
        self.resource.is_local_to(timeline.device())
            && state.uses.iter().any(covers)
            && state.uses.iter().all(is_harmless)
    }

    /// Refuses memory that kernels on `device` would fault on.
    pub(crate) fn require_reachable(self, device: Device) -> Result<()> {
        let owner = self.resource.device;
        if self.resource.is_local_to(device)
            || (self.resource.kind == MemoryKind::Device && device.reaches(owner))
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
        if self.is_stamped(timeline, timeline.epoch()) {
            return Ok(());
        }
        let (mut state, range) = (lock(&self.resource.state), self.range());
        let State {
            uses, handovers, ..
        } = &mut *state;
        for work in uses
            .iter()
            .filter(|work| work.conflicts(&range, self.write))
        {
            if timeline.follow(&work.timeline, work.epoch)? {
                handovers.note_wait_for(work.timeline.lane(), work.write);
            }
        }
        Ok(())
    }

    /// After the work is enqueued: puts this use on record. Says whether another stream will
    /// probably wait for it.
    pub(crate) fn stamp(self, timeline: &Arc<Timeline>) -> bool {
        if self.bytes == 0 || self.is_stamped(timeline, timeline.epoch()) {
            return false;
        }
        let Self {
            resource, write, ..
        } = self;
        let range = self.range();
        let mut state = lock(&resource.state);
        let uses = &mut state.uses;

        let mut ordered = true;
        uses.retain(|work| {
            let behind = timeline.is_behind(&work.timeline, work.epoch);
            ordered &= behind || !work.conflicts(&range, write);
            let inside = contains(&range, &work.range);
            !(work.is_finished() || (behind && inside && (write || !work.write)))
        });
        // Read last, so that the epoch includes every wait that made a record redundant.
        let epoch = timeline.epoch();
        let adjoins = |work: &&mut Use| {
            (work.epoch, work.write) == (epoch, write)
                && work.range.start <= range.end
                && range.start <= work.range.end
        };
        match uses.iter_mut().find(adjoins) {
            Some(work) => work.absorb(&range, epoch),
            None => {
                if uses.len() >= MAX_USES && uses.len() == uses.capacity() {
                    coalesce(uses);
                }
                uses.push(Use {
                    timeline: timeline.clone(),
                    epoch,
                    range: range.clone(),
                    write,
                });
            }
        }

        let whole = contains(&range, &resource.span);
        // A stamp also stands for the check that the stream's device can reach the memory.
        let stamp = if whole && ordered && resource.is_local_to(timeline.device()) {
            epoch
        } else {
            0
        };
        if write {
            resource.read.iter().for_each(|lane| lane.store(0, Relaxed));
        }
        resource
            .written
            .store(if write { stamp } else { 0 }, Relaxed);
        resource.read[timeline.lane()].store(stamp, Relaxed);
        state.handovers.note_use(timeline.lane(), write)
    }

    /// Blocks until the host may do this.
    pub(crate) fn wait_on_host(self) -> Result<()> {
        let range = self.range();
        let next = || {
            let state = lock(&self.resource.state);
            let work = state
                .uses
                .iter()
                .find(|work| work.conflicts(&range, self.write) && !work.is_finished());
            work.map(|work| work.timeline.clone())
        };
        while let Some(timeline) = next() {
            timeline.synchronize()?;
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

fn coalesce(uses: &mut Vec<Use>) {
    let key = |work: &Use| (Arc::as_ptr(&work.timeline), work.write);
    uses.sort_unstable_by_key(key);
    uses.dedup_by(|work, first| {
        let same = key(work) == key(first);
        if same {
            first.absorb(&work.range, work.epoch);
        }
        same
    });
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
        Arc::ptr_eq(&self.resource, other.resource)
            && (self.write || other.write)
            && overlap(&self.range, &other.range())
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
