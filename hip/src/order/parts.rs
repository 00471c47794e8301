//! The parts of resources that this thread has put on record lately, which spares a lock.

use std::cell::Cell;

const ENTRIES: usize = 128;

/// A use that needs no wait and is on record, for as long as its epoch lasts.
#[derive(Clone, Copy)]
pub(super) struct Part {
    /// Not its address, which a later resource can have in the same epoch.
    pub(super) resource: u64,
    pub(super) epoch: u64,
    pub(super) start: usize,
    pub(super) bytes: usize,
    pub(super) write: bool,
}

thread_local! {
    static RECENT: [Cell<Part>; ENTRIES] = const { [const { Cell::new(Part::NONE) }; ENTRIES] };
}

impl Part {
    const NONE: Self = Self {
        resource: 0,
        epoch: 0,
        start: 0,
        bytes: 0,
        write: false,
    };

    /// Fibonacci hashing, which spreads evenly spaced addresses well.
    #[inline(always)]
    fn place(&self) -> usize {
        let hash = (self.start as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (hash >> (u64::BITS - ENTRIES.ilog2())) as usize
    }

    pub(super) fn remember(self) {
        RECENT.with(|recent| recent[self.place()].set(self));
    }

    #[inline(always)]
    pub(super) fn is_remembered(self) -> bool {
        let known = RECENT.with(|recent| recent[self.place()].get());
        (known.epoch, known.resource, known.start) == (self.epoch, self.resource, self.start)
            && known.bytes >= self.bytes
            && (known.write || !self.write)
    }
}
