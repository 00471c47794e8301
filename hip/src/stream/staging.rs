//! Pinned memory through which ordinary slices reach the device, and come back, without a wait.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Mutex;

use crate::error::Result;
use crate::ffi::{Handle, call, lock};
use crate::order::Timeline;
use crate::reentry;

/// The most that a stream takes for its writes at a time.
const CHUNK_BYTES: usize = 1 << 20;

/// The least that HIP pins.
const PAGE_BYTES: usize = 4096;

/// Each write starts a cache line, which the copy engines prefer.
const ALIGNMENT: usize = 64;

/// What a stream may hold for its writes, unless its options say otherwise.
const DEFAULT_LIMIT: usize = 64 << 20;

/// What the process keeps for later, since `hipHostFree` waits for the whole device.
const MAX_SPARE_BYTES: usize = 64 << 20;

struct Spares {
    /// Smallest first.
    allocations: Vec<(usize, Handle<c_void>)>,
    bytes: usize,
}

static SPARES: Mutex<Spares> = Mutex::new(Spares {
    allocations: Vec::new(),
    bytes: 0,
});

/// Pinned memory that every device reaches. It is dropped only when no work uses it.
pub(crate) struct Pages {
    start: Handle<c_void>,
    bytes: usize,
}

impl Pages {
    /// At least `bytes`. Some device is current.
    pub(crate) fn new(bytes: usize) -> Result<Self> {
        let bytes = match bytes {
            ..CHUNK_BYTES => bytes.next_power_of_two().max(PAGE_BYTES),
            _ => bytes.next_multiple_of(CHUNK_BYTES),
        };
        if let Some(spare) = Self::spare(bytes) {
            return Ok(spare);
        }
        let mut start = null_mut();
        let flags = hip_sys::hipHostMallocPortable | hip_sys::hipHostMallocMapped;
        // SAFETY: the pointer is to a local.
        unsafe { call!(hipHostMalloc(&mut start, bytes, flags)) }.map_err(|error| {
            error.context(format_args!("cannot pin {bytes} bytes for a transfer"))
        })?;
        let start = Handle(start);
        Ok(Self { start, bytes })
    }

    fn spare(wanted: usize) -> Option<Self> {
        let spares = &mut *lock(&SPARES);
        let place = (spares.allocations).partition_point(|&(bytes, _)| bytes < wanted);
        (spares.allocations.get(place)).filter(|(bytes, _)| bytes / 2 < wanted)?;
        let (bytes, start) = spares.allocations.remove(place);
        spares.bytes -= bytes;
        Some(Self { start, bytes })
    }

    pub(crate) fn as_ptr(&self) -> *mut c_void {
        self.start.0
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        let (start, mut spares) = (self.start, lock(&SPARES));
        if spares.bytes + self.bytes <= MAX_SPARE_BYTES {
            let place = (spares.allocations).partition_point(|&(bytes, _)| bytes <= self.bytes);
            spares.allocations.insert(place, (self.bytes, start));
            spares.bytes += self.bytes;
            return;
        }
        drop(spares);
        // SAFETY: the memory is ours, and no work uses it.
        reentry::release(move || drop(unsafe { call!(hipHostFree({ start }.0)) }));
    }
}

struct Chunk {
    pages: Pages,
    used: usize,
    /// The epoch of the last copy from it.
    epoch: u64,
}

/// One stream's memory for writes: a ring of chunks, of which the last is being filled.
pub(crate) struct Staging {
    chunks: VecDeque<Chunk>,
    chunk_bytes: usize,
    max_chunks: usize,
}

impl Staging {
    pub(super) fn new(limit: Option<usize>) -> Self {
        let limit = limit.unwrap_or(DEFAULT_LIMIT).max(2 * PAGE_BYTES);
        // Two at least, so that the host fills one while the device reads the other.
        let chunk_bytes = CHUNK_BYTES.min(1 << (limit / 2).ilog2());
        Self {
            chunks: VecDeque::new(),
            chunk_bytes,
            max_chunks: limit / chunk_bytes,
        }
    }

    /// Copies `bytes` in, a part at a time. `enqueue` gets each part's address, its offset in
    /// `bytes` and its size, and reads it on `timeline`, whose device is current.
    pub(crate) fn send(
        &mut self,
        timeline: &Timeline,
        bytes: &[u8],
        mut enqueue: impl FnMut(*const c_void, usize, usize) -> Result<()>,
    ) -> Result<()> {
        let size = self.chunk_bytes;
        for (index, part) in bytes.chunks(size).enumerate() {
            let chunk = self.make_room(timeline, part.len())?;
            let start = chunk.pages.as_ptr().wrapping_byte_add(chunk.used);
            // SAFETY: the chunk has room for the part from there on, and no work uses that.
            unsafe { start.cast::<u8>().copy_from(part.as_ptr(), part.len()) };
            chunk.used += part.len().next_multiple_of(ALIGNMENT);
            let enqueued = enqueue(start, index * size, part.len());
            chunk.epoch = timeline.epoch();
            if chunk.used == size {
                timeline.leave_fence();
            }
            enqueued?;
        }
        Ok(())
    }

    fn make_room(&mut self, timeline: &Timeline, bytes: usize) -> Result<&mut Chunk> {
        match self.chunks.back_mut() {
            Some(last) if timeline.has_finished(last.epoch) => last.used = 0,
            Some(last) if last.used + bytes <= self.chunk_bytes => {}
            last => {
                if last.is_some_and(|last| last.used < self.chunk_bytes) {
                    timeline.leave_fence();
                }
                let pages = self.unused_pages(timeline)?;
                let (used, epoch) = (0, 0);
                self.chunks.push_back(Chunk { pages, used, epoch });
            }
        }
        Ok(self.chunks.back_mut().expect("there is a chunk by now"))
    }

    fn unused_pages(&mut self, timeline: &Timeline) -> Result<Pages> {
        let is_full = self.chunks.len() == self.max_chunks;
        match self.chunks.front() {
            Some(oldest) if is_full => timeline.wait_on_host(oldest.epoch)?,
            Some(oldest) if timeline.poll(oldest.epoch)? => {}
            _ => return Pages::new(self.chunk_bytes),
        }
        Ok(self.chunks.pop_front().expect("it was just there").pages)
    }
}
