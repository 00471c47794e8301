//! Epochs, and vector clocks over streams.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use crate::ffi::lock;

/// The slots for which every clock has a place that needs no lock.
const NEAR: usize = 64;

/// How many other slots a clock remembers. Forgetting one can only add a wait, and keeps the cost
/// of a wait the same however many streams there are.
const FAR: usize = 64;

/// A stream takes this many epochs at a time from the process's supply.
const BLOCK: u64 = 1 << 16;

/// Epochs are unique in the process, so one number names both a stream and a point on it.
#[cold]
pub(super) fn first_epoch() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(BLOCK);
    NEXT.fetch_add(BLOCK, Ordering::Relaxed)
}

#[inline(always)]
pub(super) fn epoch_after(epoch: u64) -> u64 {
    match epoch + 1 {
        next if next.is_multiple_of(BLOCK) => first_epoch(),
        next => next,
    }
}

/// A stream's place in the clocks. It passes to a later stream, whose epochs are all greater, so
/// what a clock knows of the earlier one says nothing about it.
#[derive(Debug)]
#[repr(align(64))]
pub(super) struct Slot {
    index: usize,
    /// The last epoch that the host knows to be finished.
    finished: AtomicU64,
}

static NEAR_SLOTS: [Slot; NEAR] = {
    let (mut slots, mut index) = ([const { Slot::new(0) }; NEAR], 0);
    while index < NEAR {
        slots[index].index = index;
        index += 1;
    }
    slots
};

struct Vacancies {
    /// Lowest last.
    returned: Vec<&'static Slot>,
    issued: usize,
}

static VACANCIES: Mutex<Vacancies> = Mutex::new(Vacancies {
    returned: Vec::new(),
    issued: 0,
});

impl Slot {
    const fn new(index: usize) -> Self {
        Self {
            index,
            finished: AtomicU64::new(0),
        }
    }

    /// The lowest slot that no stream has.
    pub(super) fn occupy() -> &'static Self {
        let Vacancies { returned, issued } = &mut *lock(&VACANCIES);
        returned.pop().unwrap_or_else(|| {
            let index = std::mem::replace(issued, *issued + 1);
            (NEAR_SLOTS.get(index)).unwrap_or_else(|| Box::leak(Box::new(Self::new(index))))
        })
    }

    pub(super) fn vacate(&'static self) {
        let returned = &mut lock(&VACANCIES).returned;
        let place = returned.partition_point(|other| other.index > self.index);
        returned.insert(place, self);
    }

    #[inline(always)]
    pub(super) fn index(&self) -> usize {
        self.index
    }

    #[inline]
    pub(super) fn has_finished(&self, epoch: u64) -> bool {
        self.finished.load(Ordering::Acquire) >= epoch
    }
}

/// An epoch of some stream.
#[derive(Clone, Copy, Debug)]
pub(super) struct Point {
    pub(super) slot: &'static Slot,
    pub(super) epoch: u64,
}

impl Point {
    pub(super) fn is_pending(&self) -> bool {
        !self.slot.has_finished(self.epoch)
    }
}

fn latest([own, others]: &[AtomicU64; 2]) -> u64 {
    (own.load(Ordering::Acquire)).max(others.load(Ordering::Acquire))
}

/// A number that no other living thread has.
#[inline(always)]
fn this_thread() -> usize {
    thread_local!(static PLACE: u8 = const { 0 });
    PLACE.with(|place| std::ptr::from_ref(place).addr())
}

/// The latest epoch of each other stream that a stream has waited for.
pub(super) struct Clock {
    /// One more than the highest slot that has been waited for.
    reach: AtomicUsize,
    /// The first thread to wait on the stream, which in most programs is the only one.
    first_thread: AtomicUsize,
    /// What that thread has waited for, and what the others have. With a place to itself it needs no
    /// locked instruction.
    near: [[AtomicU64; 2]; NEAR],
    /// Latest last.
    far: Mutex<Vec<Point>>,
}

impl Clock {
    pub(super) const fn new() -> Self {
        Self {
            reach: AtomicUsize::new(0),
            first_thread: AtomicUsize::new(0),
            near: [const { [AtomicU64::new(0), AtomicU64::new(0)] }; NEAR],
            far: Mutex::new(Vec::new()),
        }
    }

    pub(super) fn covers(&self, Point { slot, epoch }: Point) -> bool {
        match self.near.get(slot.index) {
            Some(seen) => latest(seen) >= epoch,
            None => (lock(&self.far).iter())
                .any(|seen| seen.slot.index == slot.index && seen.epoch >= epoch),
        }
    }

    /// Notes a wait for `mark` that has been enqueued.
    #[inline(always)]
    pub(super) fn merge(&self, mark: &Mark) {
        if !mark.behind.is_empty() {
            self.inherit(&mark.behind);
        }
        self.learn(mark.end);
    }

    #[inline(never)]
    fn inherit(&self, points: &[Point]) {
        (points.iter().filter(|point| !self.covers(**point))).for_each(|point| self.learn(*point));
    }

    #[inline(always)]
    fn learn(&self, point: Point) {
        match self.near.get(point.slot.index) {
            // A place that has been used is within `reach`.
            Some([own, _])
                if self.first_thread.load(Ordering::Relaxed) == this_thread()
                    && (1..=point.epoch).contains(&own.load(Ordering::Relaxed)) =>
            {
                own.store(point.epoch, Ordering::Release);
            }
            _ => self.learn_slowly(point),
        }
    }

    #[inline(never)]
    fn learn_slowly(&self, point: Point) {
        let (index, relaxed) = (point.slot.index, Ordering::Relaxed);
        self.reach.fetch_max(index + 1, relaxed);
        let first = (self.first_thread).compare_exchange(0, this_thread(), relaxed, relaxed);
        let is_other = first.is_err_and(|first| first != this_thread());
        match self.near.get(index) {
            Some(seen) => _ = seen[usize::from(is_other)].fetch_max(point.epoch, Ordering::AcqRel),
            None => self.learn_far(point),
        }
    }

    fn learn_far(&self, mut point: Point) {
        let mut far = lock(&self.far);
        match (far.iter()).position(|seen| seen.slot.index == point.slot.index) {
            Some(known) => point.epoch = point.epoch.max(far.remove(known).epoch),
            None if far.len() == FAR => _ = far.remove(0),
            None => {}
        }
        far.push(point);
    }

    /// Replaces `points` with what the clock knows of work that may not be finished.
    #[inline(always)]
    pub(super) fn read_into(&self, points: &mut Vec<Point>) {
        points.clear();
        match self.reach.load(Ordering::Relaxed) {
            0 => {}
            reach => self.append_to(points, reach),
        }
    }

    #[inline(never)]
    fn append_to(&self, points: &mut Vec<Point>, reach: usize) {
        let near = NEAR_SLOTS.iter().zip(&self.near).take(reach);
        let near = near.map(|(slot, seen)| Point {
            slot,
            epoch: latest(seen),
        });
        points.extend(near.filter(Point::is_pending));
        if reach > NEAR {
            points.extend(lock(&self.far).iter().copied().filter(Point::is_pending));
        }
    }
}

/// The end of an epoch, with all that its stream had waited for by then.
#[derive(Clone, Debug)]
pub(crate) struct Mark {
    pub(super) end: Point,
    pub(super) behind: Vec<Point>,
}

impl Mark {
    /// The point before all work on the stream that has `slot`.
    pub(super) fn start_of(slot: &'static Slot) -> Self {
        Self {
            end: Point { slot, epoch: 0 },
            behind: Vec::new(),
        }
    }

    /// Notes that the device has got this far.
    pub(crate) fn reached(&self) {
        for point in self.behind.iter().chain([&self.end]) {
            point.slot.finished.fetch_max(point.epoch, Ordering::AcqRel);
        }
    }

    pub(crate) fn epoch(&self) -> u64 {
        self.end.epoch
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn epochs_stay_unique_and_rising_across_blocks() {
        let (mut epoch, other) = (first_epoch(), first_epoch());
        for _ in 0..2 * BLOCK {
            let next = epoch_after(epoch);
            assert!(next > epoch && !(other..other + BLOCK).contains(&next));
            epoch = next;
        }
    }

    #[test]
    fn a_clock_keeps_the_near_slots_and_the_latest_far_ones() {
        let points = Vec::from_iter((0..NEAR + 2 * FAR).map(|_| Point {
            slot: Slot::occupy(),
            epoch: first_epoch(),
        }));
        let clock = Clock::new();
        points.iter().for_each(|point| clock.learn(*point));
        for (index, point) in points.iter().enumerate() {
            assert_eq!(clock.covers(*point), !(NEAR..NEAR + FAR).contains(&index));
            let epoch = point.epoch + 1;
            assert!(!clock.covers(Point { epoch, ..*point }));
        }
    }
}
