//! A caching allocator over `hipMalloc`.

use std::fmt;
use std::sync::{Arc, Mutex, atomic::Ordering::Relaxed};

use bytemuck::Pod;

use super::allocate;
use super::blocks::{AllocatorUsage, Block, Cache, Lease, Reach, SMALL_BYTES};
use super::buffer::DeviceBuffer;
use crate::device::Device;
use crate::error::{ErrorKind, Result};
use crate::ffi::lock;
use crate::order::{MemoryKind, Recording, Resource, Timeline};
use crate::reentry;
use crate::stream::Stream;

/// Every block is a multiple of this, so that buffers of nearly one size can share blocks.
const BLOCK_UNIT: usize = 512;

/// Every segment is a multiple of this, which is the size of a GPU's large pages.
const SEGMENT_UNIT: usize = 2 << 20;

/// The segments that blocks between [`SMALL_BYTES`] and half this size share.
const SHARED_SEGMENT: usize = 20 << 20;

/// A cache of device memory for temporaries. Clones are the same allocator.
///
/// Taking a buffer and dropping it never wait, and call HIP only when the cache has to grow. A
/// dropped buffer's memory is handed out again at once, while its work is still queued: later work
/// on it is ordered behind that, on whatever stream. The buffers are ordinary [`DeviceBuffer`]s.
///
/// ```
/// let stream = hip::Stream::new(hip::Device::new(0)?)?;
/// let allocator = hip::Allocator::new(stream.device());
/// let mut last = stream.zeros::<u32>(3)?;
/// for step in 0..100 {
///     let temporary = allocator.upload(&stream, &[step; 3])?;
///     stream.copy(&temporary, &mut last)?;
/// }
/// assert_eq!(stream.download(&last)?, [99; 3]);
/// assert_eq!(allocator.usage().peak_used, 512);
/// # Ok::<(), hip::Error>(())
/// ```
///
/// # Streams
/// Name the stream that will use the buffer first. Each stream gets its own memory back, and
/// another's only if that is known to be idle or the device is full, so streams stay independent.
///
/// # Captures
/// A buffer that is taken during a capture is taken anew by each launch of the graph: zeroed,
/// uploaded or undefined again. If it is also dropped there, later buffers of that capture reuse its
/// memory. Nothing else gets memory that a graph uses until the graph is gone.
///
/// # The end
/// The memory goes back to the device on [`trim`](Self::trim), or when the allocator and all its
/// buffers have been dropped. That last drop waits, as `hipFree` does.
#[derive(Clone)]
pub struct Allocator {
    cache: Arc<Mutex<Cache>>,
    device: Device,
}

impl Allocator {
    /// An allocator that has no memory yet.
    pub fn new(device: Device) -> Self {
        let cache = Arc::default();
        Self { cache, device }
    }

    /// The device that the memory is on.
    pub fn device(&self) -> Device {
        self.device
    }

    /// Takes `len` elements, and enqueues zeroing them.
    ///
    /// # Errors
    /// [`ErrorKind::OutOfMemory`] if the device is full even without the cache. Freeing the cache
    /// to find that out is the one case in which taking waits.
    pub fn zeros<T: Pod>(&self, stream: &Stream, len: usize) -> Result<DeviceBuffer<T>> {
        // SAFETY: the elements are written before the buffer is handed out.
        stream.zeroed(unsafe { self.uninit(stream, len) }?)
    }

    /// Takes a buffer, and enqueues a [`write`](Stream::write) of `values` to it.
    ///
    /// # Errors
    /// As for [`zeros`](Self::zeros).
    pub fn upload<T: Pod>(&self, stream: &Stream, values: &[T]) -> Result<DeviceBuffer<T>> {
        // SAFETY: the elements are written before the buffer is handed out.
        let mut buffer = unsafe { self.uninit(stream, values.len()) }?;
        // The graph may never be launched, and the buffer can be read without it.
        stream.write_now(values, buffer.as_mut_slice())?;
        if stream.is_capturing() {
            stream.write(values, &mut buffer)?;
        }
        Ok(buffer)
    }

    /// As [`zeros`](Self::zeros), without initialising.
    ///
    /// # Safety
    /// Each element is written before it is read. If the stream is being captured, that holds anew
    /// from this point of each launch of the graph.
    #[inline]
    pub unsafe fn uninit<T: Pod>(&self, stream: &Stream, len: usize) -> Result<DeviceBuffer<T>> {
        stream.device().require_same("allocator", self.device)?;
        let bytes = allocate::size_in_bytes::<T>(len)?;
        if bytes == 0 {
            // SAFETY: there are no bytes to read.
            return unsafe { DeviceBuffer::uninit(self.device, len) };
        }
        let (block, lease) = self.lease(stream, bytes)?;
        // SAFETY: the block has room for the elements, and is ours while the lease lasts.
        Ok(unsafe { DeviceBuffer::leased(block, len, lease) })
    }

    fn lease(&self, stream: &Stream, bytes: usize) -> Result<(Block, Lease)> {
        reentry::forbid()?;
        let (timeline, size) = (&stream.timeline, bytes.next_multiple_of(BLOCK_UNIT));
        let capture = Recording::of(timeline).map(|(recording, _)| recording.id());
        let reused = lock(&self.cache).reuse(size, timeline.index(), capture);
        let block = reused.map_or_else(|| self.new_block(size, timeline), Ok)?;
        block.set_size_of_elements(bytes);
        block.private_to.store(capture.unwrap_or(0), Relaxed);
        let lease = Lease::new(self.cache.clone(), block.clone(), timeline.index());
        Ok((block, lease))
    }

    #[cold]
    fn new_block(&self, bytes: usize, stream: &Timeline) -> Result<Block> {
        let carve = |reach| lock(&self.cache).carve(bytes, stream, reach);
        let cached = carve(Reach::Own).or_else(|| {
            self.merge_dropped_blocks();
            carve(Reach::Own)
        });
        if let Some(block) = cached {
            return Ok(block);
        }
        let segment = match self.allocate(segment_size(bytes)) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => match carve(Reach::Any) {
                Some(block) => return Ok(block),
                None => self.allocate_without_cache(bytes)?,
            },
            other => other?,
        };
        Ok(lock(&self.cache).grow(segment, bytes, stream.index()))
    }

    fn allocate(&self, bytes: usize) -> Result<Arc<Resource>> {
        allocate::new::<u8>(self.device, MemoryKind::Device, bytes)
    }

    fn allocate_without_cache(&self, bytes: usize) -> Result<Arc<Resource>> {
        self.trim()?;
        self.allocate(bytes).map_err(|error| {
            let AllocatorUsage { used, reserved, .. } = self.usage();
            error.context(format_args!(
                "the allocator has freed its cache, and holds {reserved} bytes of which {used} are in use"
            ))
        })
    }

    /// Not in a callback, where a block would hand its work to its segment too late.
    fn merge_dropped_blocks(&self) {
        let blocks = lock(&self.cache).drain();
        // Outside the lock, since a block's records may be all that is left of a stream.
        let ranges = Vec::from_iter(blocks.into_iter().map(|block| block.span()));
        let mut cache = lock(&self.cache);
        ranges.into_iter().for_each(|range| cache.merge(range));
    }

    /// Gives unused memory back to the device, and waits as `hipFree` does. Memory that shares an
    /// allocation with a buffer stays.
    pub fn trim(&self) -> Result<()> {
        reentry::forbid()?;
        self.merge_dropped_blocks();
        let unused = lock(&self.cache).unused_segments();
        drop(unused);
        Ok(())
    }

    /// The memory in use and in the cache, now and at most.
    pub fn usage(&self) -> AllocatorUsage {
        let mut cache = lock(&self.cache);
        cache.sweep();
        cache.usage
    }

    /// Starts the peaks of [`usage`](Self::usage) afresh, from the figures now.
    pub fn reset_peaks(&self) {
        let mut cache = lock(&self.cache);
        cache.sweep();
        let usage = &mut cache.usage;
        (usage.peak_used, usage.peak_reserved) = (usage.used, usage.reserved);
    }
}

fn segment_size(block: usize) -> usize {
    if (SMALL_BYTES + 1..SHARED_SEGMENT / 2).contains(&block) {
        SHARED_SEGMENT
    } else {
        block.next_multiple_of(SEGMENT_UNIT)
    }
}

impl fmt::Debug for Allocator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Allocator")
            .field("device", &self.device.id())
            .field("usage", &self.usage())
            .finish()
    }
}
