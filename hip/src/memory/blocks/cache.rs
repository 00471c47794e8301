//! An allocator's books. Nothing here calls HIP, so its lock is never held for long.
//!
//! A *segment* is one `hipMalloc`, and a *block* is the part of one that a buffer has. Both are
//! resources, so a block carries the record of its work with it, and whoever has it next is
//! ordered behind that like any other user.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, atomic::Ordering::Relaxed};

use super::ranges::FreeRanges;
use crate::order::{Resource, Timeline};

/// Blocks up to this size have segments of their own, so that none keeps a large segment in use.
pub(crate) const SMALL_BYTES: usize = 1 << 20;

pub(crate) type Block = Arc<Resource>;

/// How much memory an [`Allocator`](crate::Allocator) has. Sizes are rounded up to 512 bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AllocatorUsage {
    /// The bytes in buffers, and in dropped buffers that a graph still uses.
    pub used: usize,
    /// The most that `used` has been.
    pub peak_used: usize,
    /// The bytes taken from the device, used or not.
    pub reserved: usize,
    /// The most that `reserved` has been.
    pub peak_reserved: usize,
}

/// How far a search goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    /// Memory for which the stream need not wait, or that was allocated for it.
    Own,
    /// Also memory that other streams are still using.
    Any,
}

struct Segment {
    memory: Arc<Resource>,
    /// The index of the stream that it was allocated for.
    stream: usize,
    is_small: bool,
}

#[derive(Default)]
pub(crate) struct Cache {
    /// Dropped blocks, left whole for the next buffer of that stream and size.
    recent: BTreeMap<(usize, usize), Vec<Block>>,
    /// Dropped blocks that a graph uses.
    in_graphs: Vec<Block>,
    /// In the large segments, and in the small ones.
    free: [FreeRanges; 2],
    segments: BTreeMap<usize, Segment>,
    pub(crate) usage: AllocatorUsage,
}

impl Cache {
    /// A dropped block, as it is.
    #[inline]
    pub(crate) fn reuse(
        &mut self,
        bytes: usize,
        stream: usize,
        capture: Option<u64>,
    ) -> Option<Block> {
        if let Some(block) = capture.and_then(|id| self.reuse_in(id, bytes)) {
            return Some(block);
        }
        let block = self.recent.get_mut(&(stream, bytes))?.pop()?;
        self.note_use(bytes);
        Some(block)
    }

    /// A block that was both taken and dropped in this capture has nothing in it that a launch of
    /// the graph needs. One that was taken earlier, or that another graph uses, may well have.
    fn reuse_in(&mut self, capture: u64, bytes: usize) -> Option<Block> {
        let sizes = (self.in_graphs.iter().enumerate())
            .filter(|(_, block)| block.private_to.load(Relaxed) == capture)
            .map(|(place, block)| (block.span().len(), place));
        let fitting = sizes.filter(|&(size, _)| size >= bytes && size / 4 < bytes);
        Some(self.in_graphs.swap_remove(fitting.min()?.1))
    }

    /// A new block from the smallest unused range that fits.
    pub(crate) fn carve(&mut self, bytes: usize, stream: &Timeline, reach: Reach) -> Option<Block> {
        let pool = usize::from(bytes <= SMALL_BYTES);
        let first = |wanted: &dyn Fn(&Segment, &Range<usize>) -> bool| {
            (self.free[pool].fits(bytes)).find(|range| wanted(self.segment_of(range), range))
        };
        let range =
            first(&|segment, range| segment.memory.is_clear_for(stream, range)).or_else(|| {
                first(&|segment, _| reach == Reach::Any || segment.stream == stream.index())
            })?;
        Some(self.cut(range))
    }

    fn cut(&mut self, range: Range<usize>) -> Block {
        self.free[usize::from(range.len() <= SMALL_BYTES)].take(&range);
        self.note_use(range.len());
        // SAFETY: the range is in that segment, and was unused until now.
        unsafe { self.segment_of(&range).memory.part(range) }
    }

    /// Adds a segment, and returns its first `bytes`.
    pub(crate) fn grow(&mut self, memory: Arc<Resource>, bytes: usize, stream: usize) -> Block {
        let (span, is_small) = (memory.span(), bytes <= SMALL_BYTES);
        self.usage.reserved += span.len();
        self.usage.peak_reserved = self.usage.peak_reserved.max(self.usage.reserved);
        self.free[usize::from(is_small)].give(span.clone(), &span);
        let segment = Segment {
            memory,
            stream,
            is_small,
        };
        self.segments.insert(span.start, segment);
        self.cut(span.start..span.start + bytes)
    }

    #[inline]
    fn note_use(&mut self, bytes: usize) {
        self.usage.used += bytes;
        self.usage.peak_used = self.usage.peak_used.max(self.usage.used);
    }

    fn segment_of(&self, range: &Range<usize>) -> &Segment {
        let segment = self.segments.range(..=range.start).next_back();
        segment.expect("every range is in a segment").1
    }

    /// Takes back a block whose buffer has been dropped.
    #[inline]
    pub(crate) fn give_back(&mut self, block: Block, stream: usize) {
        if is_in_graph(&block) {
            return self.in_graphs.push(block);
        }
        let bytes = block.span().len();
        self.usage.used -= bytes;
        (self.recent.entry((stream, bytes)).or_default()).push(block);
    }

    /// Notices the blocks whose graphs are gone. They are for no stream in particular.
    pub(crate) fn sweep(&mut self) {
        let unused = self.in_graphs.extract_if(.., |block| !is_in_graph(block));
        for block in Vec::from_iter(unused) {
            self.give_back(block, usize::MAX);
        }
    }

    /// The dropped blocks. Once they are gone, their ranges can be [merged](Self::merge).
    pub(crate) fn drain(&mut self) -> Vec<Block> {
        self.sweep();
        let recent = std::mem::take(&mut self.recent);
        recent.into_values().flatten().collect()
    }

    pub(crate) fn merge(&mut self, range: Range<usize>) {
        let segment = self.segment_of(&range);
        let (pool, span) = (usize::from(segment.is_small), segment.memory.span());
        self.free[pool].give(range, &span);
    }

    /// Takes out the segments that have no block.
    pub(crate) fn unused_segments(&mut self) -> Vec<Arc<Resource>> {
        let mut unused = Vec::new();
        self.segments.retain(|_, segment| {
            let (free, span) = (
                &mut self.free[usize::from(segment.is_small)],
                segment.memory.span(),
            );
            let is_unused = free.has(&span);
            if is_unused {
                free.take(&span);
                self.usage.reserved -= span.len();
                unused.push(segment.memory.clone());
            }
            !is_unused
        });
        unused
    }
}

/// Only captures and graphs share a block whose buffer is gone, and they cannot share it anew.
#[inline]
fn is_in_graph(block: &Block) -> bool {
    Arc::strong_count(block) > 1
}
