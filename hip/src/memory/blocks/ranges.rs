//! The unused address ranges of an allocator's segments.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Ranges that merge with their neighbours, and can be searched by size.
#[derive(Default)]
pub(super) struct FreeRanges {
    ends_by_start: BTreeMap<usize, usize>,
    sizes_and_starts: BTreeSet<(usize, usize)>,
}

impl FreeRanges {
    /// The first `bytes` of each range that has as many, smallest range first.
    pub(super) fn fits(&self, bytes: usize) -> impl Iterator<Item = Range<usize>> {
        (self.sizes_and_starts.range((bytes, 0)..)).map(move |&(_, start)| start..start + bytes)
    }

    /// Whether all of `range` is unused.
    pub(super) fn has(&self, range: &Range<usize>) -> bool {
        self.ends_by_start.get(&range.start) == Some(&range.end)
    }

    /// Takes out `part`, which starts an unused range.
    pub(super) fn take(&mut self, part: &Range<usize>) {
        let end = self.remove(part.start).expect("the part starts a range");
        self.insert(part.end..end);
    }

    /// Puts `range` back. Segments can adjoin, so it merges only within its own.
    pub(super) fn give(&mut self, mut range: Range<usize>, segment: &Range<usize>) {
        let before = (self.ends_by_start.range(segment.start..range.start)).next_back();
        if let Some((&start, _)) = before.filter(|&(_, &end)| end == range.start) {
            self.remove(start);
            range.start = start;
        }
        if range.end < segment.end {
            range.end = self.remove(range.end).unwrap_or(range.end);
        }
        self.insert(range);
    }

    fn insert(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.ends_by_start.insert(range.start, range.end);
            self.sizes_and_starts.insert((range.len(), range.start));
        }
    }

    fn remove(&mut self, start: usize) -> Option<usize> {
        let end = self.ends_by_start.remove(&start)?;
        self.sizes_and_starts.remove(&(end - start, start));
        Some(end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_merge_within_a_segment_only() {
        let (first, second, mut free) = (0..30, 30..40, FreeRanges::default());
        free.give(second.clone(), &second);
        free.give(0..10, &first);
        free.give(20..30, &first);
        assert_eq!(free.fits(11).next(), None);
        free.give(10..20, &first);
        assert!(free.has(&first) && free.has(&second));
        assert_eq!(Vec::from_iter(free.fits(4)), [30..34, 0..4]);
        free.take(&(0..25));
        assert_eq!(Vec::from_iter(free.fits(4)), [25..29, 30..34]);
    }
}
