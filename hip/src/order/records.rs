//! The unfinished uses of one resource.

use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::Arc;

use super::handover::Handovers;
use super::timeline::Timeline;
use crate::error::Result;

/// Past this many records, those of one stream are merged, which can only add waits.
const MAX_USES: usize = 64;

#[derive(Clone)]
struct Use {
    timeline: Arc<Timeline>,
    epoch: u64,
    range: Range<usize>,
    write: bool,
    /// The last stream that was put behind it, whose clock may have no room to say so.
    follower: u64,
}

impl Use {
    fn is_finished(&self) -> bool {
        self.timeline.has_finished(self.epoch)
    }

    #[inline]
    fn precedes(&self, timeline: &Timeline) -> bool {
        self.follower == timeline.id() || timeline.is_behind(&self.timeline, self.epoch)
    }

    fn absorb(&mut self, range: &Range<usize>, epoch: u64) {
        self.range = self.range.start.min(range.start)..self.range.end.max(range.end);
        if epoch > self.epoch {
            (self.epoch, self.follower) = (epoch, 0);
        }
    }
}

#[inline]
pub(super) fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

#[inline]
pub(super) fn contains(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// The work that may still be using a resource.
///
/// Writes come first, so that a read never has to look at the other readers, however many.
#[derive(Default)]
pub(crate) struct Pending(ManuallyDrop<Vec<Use>>);

// The compiler's own drop is too large to inline, and a resource's end runs it twice.
impl Drop for Pending {
    #[inline(always)]
    fn drop(&mut self) {
        #[inline(never)]
        fn free(uses: &mut Vec<Use>) {
            *uses = Vec::new();
        }
        if self.0.capacity() > 0 {
            free(&mut self.0);
        }
    }
}

impl Pending {
    #[inline]
    pub(crate) fn wait_on_host(&self) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        self.wait_for_each()
    }

    #[inline(never)]
    fn wait_for_each(&self) -> Result<()> {
        (self.0.iter()).try_for_each(|work| work.timeline.wait_on_host(work.epoch))
    }

    pub(crate) fn wait_on(&self, timeline: &Timeline) -> Result<()> {
        (self.0.iter()).try_for_each(|work| timeline.follow(&work.timeline, work.epoch).map(drop))
    }

    fn conflicts(&self, range: &Range<usize>, write: bool) -> impl Iterator<Item = &Use> {
        (self.0.iter().take_while(move |work| write || work.write))
            .filter(|work| overlap(&work.range, range))
    }

    /// Unfinished work that conflicts: its stream, its epoch, and whether it writes.
    pub(super) fn obstacle(
        &self,
        range: &Range<usize>,
        write: bool,
    ) -> Option<(Arc<Timeline>, u64, bool)> {
        let work = (self.conflicts(range, write)).find(|work| !work.is_finished())?;
        Some((work.timeline.clone(), work.epoch, work.write))
    }

    /// Whether `timeline` is behind all the work that conflicts.
    pub(super) fn admits(&self, timeline: &Timeline, range: &Range<usize>, write: bool) -> bool {
        (self.conflicts(range, write)).all(|work| work.precedes(timeline))
    }

    pub(super) fn includes(&self, epoch: u64, range: &Range<usize>, write: bool) -> bool {
        (self.0.iter().rev().take(MAX_USES)).any(|work| {
            work.epoch == epoch && (work.write || !write) && contains(&work.range, range)
        })
    }

    /// Puts `timeline` behind all the work that conflicts.
    pub(super) fn admit(
        &mut self,
        timeline: &Timeline,
        range: &Range<usize>,
        write: bool,
        handovers: &mut Handovers,
    ) -> Result<()> {
        for work in self.0.iter_mut().take_while(|work| write || work.write) {
            if overlap(&work.range, range) && work.follower != timeline.id() {
                if timeline.follow(&work.timeline, work.epoch)? {
                    handovers.note_wait_for(work.timeline.lane(), work.write);
                }
                work.follower = timeline.id();
            }
        }
        Ok(())
    }

    /// Records work that has been enqueued, and returns its epoch.
    pub(super) fn add(
        &mut self,
        timeline: &Arc<Timeline>,
        range: Range<usize>,
        write: bool,
    ) -> u64 {
        // Two threads have raced. The next use by either must not take a fast path.
        let mut raced = false;
        for work in (self.conflicts(&range, write)).filter(|work| !work.precedes(timeline)) {
            work.timeline.end_epoch();
            raced = true;
        }
        if write || self.0.len() < MAX_USES || self.is_full() {
            self.0.retain(|work| {
                let replaced = (write || !work.write) && contains(&range, &work.range);
                !(work.is_finished() || (replaced && work.precedes(timeline)))
            });
        }
        // Read last, so that the epoch includes every wait that made a record redundant.
        let epoch = timeline.epoch();
        let adjoins = |work: &&mut Use| {
            (work.epoch, work.write) == (epoch, write)
                && work.range.start <= range.end
                && range.start <= work.range.end
        };
        match self.0.iter_mut().rev().take(MAX_USES).find(adjoins) {
            Some(work) => work.absorb(&range, epoch),
            None => self.insert(Use {
                timeline: timeline.clone(),
                epoch,
                range,
                write,
                follower: timeline.id(),
            }),
        }
        if raced {
            timeline.end_epoch();
        }
        epoch
    }

    fn is_full(&self) -> bool {
        self.0.len() + 1 >= self.0.capacity()
    }

    fn insert(&mut self, work: Use) {
        if self.0.len() + 1 >= MAX_USES && self.is_full() {
            self.coalesce();
        }
        let place = if work.write { 0 } else { self.0.len() };
        self.0.insert(place, work);
    }

    #[cold]
    fn coalesce(&mut self) {
        let key = |work: &Use| (!work.write, work.timeline.id());
        self.0.sort_unstable_by_key(key);
        self.0.dedup_by(|work, first| {
            let same = key(work) == key(first);
            if same {
                first.absorb(&work.range, work.epoch);
            }
            same
        });
        let len = self.0.len();
        self.0.reserve(len);
    }

    /// The unfinished work on `range`, for a resource that takes that memory over.
    pub(super) fn within(&self, range: &Range<usize>) -> Self {
        let unfinished = (self.conflicts(range, true)).filter(|work| !work.is_finished());
        let clip = |work: &Use| Use {
            range: work.range.start.max(range.start)..work.range.end.min(range.end),
            ..work.clone()
        };
        Self(ManuallyDrop::new(unfinished.map(clip).collect()))
    }

    /// Takes over the work on memory that another resource gives back.
    pub(super) fn merge(&mut self, mut other: Self) {
        self.0.retain(|work| !work.is_finished());
        for new in other.0.drain(..).filter(|work| !work.is_finished()) {
            self.0.retain(|work| {
                let earlier = Arc::ptr_eq(&work.timeline, &new.timeline) && work.epoch <= new.epoch;
                !(earlier && (new.write || !work.write) && contains(&new.range, &work.range))
            });
            self.insert(new);
        }
    }
}
