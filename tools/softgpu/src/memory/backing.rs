//! The host memory behind an allocation.

use std::alloc::Layout;
use std::fs::File;
use std::io::Write;
use std::os::fd::{AsRawFd, RawFd};
use std::ptr::{NonNull, null_mut};
use std::sync::{Arc, LazyLock};

use libc::{
    MAP_ANONYMOUS, MAP_FIXED, MAP_NORESERVE, MAP_PRIVATE, MAP_SHARED, PROT_NONE, PROT_READ,
    PROT_WRITE,
};

use super::file;
use crate::fault::stop;

pub(crate) const PAGE: usize = 4096;

/// The byte in fresh memory. It is huge but finite in every float type, so it neither passes for
/// zero nor spoils the `0 * old` with which libraries ignore an output's contents.
pub(crate) const GARBAGE: u8 = 0x7b;

/// From this size on, memory is committed only where it is written.
const LAZY_SIZE: usize = 128 << 10;
const TILE: usize = 8 << 20;
const READ_WRITE: i32 = PROT_READ | PROT_WRITE;
const ZEROS: i32 = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

/// A file of garbage. Private mappings of it read as garbage and cost nothing until written.
static GARBAGE_TILE: LazyLock<File> = LazyLock::new(|| {
    let chunk = vec![GARBAGE; LAZY_SIZE];
    file::in_memory("softgpu-garbage")
        .and_then(|mut file| {
            (0..TILE / LAZY_SIZE).try_for_each(|_| file.write_all(&chunk))?;
            Ok(file)
        })
        .unwrap_or_else(|error| stop(format_args!("cannot fill a memory file: {error}")))
});

struct Backing {
    start: NonNull<u8>,
    source: Source,
}

enum Source {
    Heap(Layout),
    Mapping(usize),
}

// SAFETY: a `Backing` owns plain bytes and hands out only raw pointers to them.
unsafe impl Send for Backing {}
// SAFETY: as for `Send`.
unsafe impl Sync for Backing {}

impl Drop for Backing {
    fn drop(&mut self) {
        let start = self.start.as_ptr();
        // SAFETY: the memory came from this source with this size, and we own it.
        unsafe {
            match self.source {
                Source::Heap(layout) => std::alloc::dealloc(start, layout),
                Source::Mapping(length) => drop(libc::munmap(start.cast(), length)),
            }
        }
    }
}

/// A range of host memory, which stays addressable while any part of it is held.
#[derive(Clone)]
pub(crate) struct Pages {
    backing: Arc<Backing>,
    offset: usize,
    size: usize,
}

impl Pages {
    fn whole(start: NonNull<u8>, source: Source, size: usize) -> Self {
        Self {
            backing: Arc::new(Backing { start, source }),
            offset: 0,
            size,
        }
    }

    /// Garbage for a device, padded to 64 bytes. Small sizes cost no system call.
    pub(super) fn for_device(size: usize) -> Option<Self> {
        if size >= LAZY_SIZE {
            return Self::for_host(size);
        }
        let layout = Layout::from_size_align(size.max(1), 64)
            .ok()?
            .pad_to_align();
        // SAFETY: the layout's size is not zero.
        let start = NonNull::new(unsafe { std::alloc::alloc(layout) })?;
        // SAFETY: that many bytes were just allocated.
        unsafe { start.write_bytes(GARBAGE, layout.size()) };
        Some(Self::whole(start, Source::Heap(layout), layout.size()))
    }

    /// Whole pages of garbage.
    pub(super) fn for_host(size: usize) -> Option<Self> {
        let pages = Self::zeroed(size)?;
        pages.fill_with_garbage()?;
        Some(pages)
    }

    /// Whole pages of zeros, and a spare one that keeps an overrun out of the next allocation.
    pub(super) fn zeroed(size: usize) -> Option<Self> {
        let size = size.checked_next_multiple_of(PAGE)?;
        let length = size.checked_add(PAGE)?;
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let start = unsafe { libc::mmap(null_mut(), length, READ_WRITE, ZEROS, -1, 0) };
        let start = NonNull::new(start).filter(|_| start != libc::MAP_FAILED)?;
        Some(Self::whole(start.cast(), Source::Mapping(length), size))
    }

    pub(super) fn start(&self) -> *mut u8 {
        self.backing.start.as_ptr().wrapping_add(self.offset)
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    /// None unless the part lies inside.
    pub(super) fn part(&self, offset: usize, size: usize) -> Option<Self> {
        (offset.checked_add(size)? <= self.size).then(|| Self {
            backing: self.backing.clone(),
            offset: self.offset + offset,
            size,
        })
    }

    /// Both ranges as one, if `next` begins where this one ends.
    pub(super) fn join(&self, next: &Self) -> Option<Self> {
        let is_adjacent =
            Arc::ptr_eq(&self.backing, &next.backing) && self.offset + self.size == next.offset;
        is_adjacent.then(|| Self {
            size: self.size + next.size,
            ..self.clone()
        })
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.start() < other.start().wrapping_add(other.size)
            && other.start() < self.start().wrapping_add(self.size)
    }

    /// # Safety
    /// Nothing writes to the range while the result lives.
    pub(super) unsafe fn bytes(&self) -> &[u8] {
        // SAFETY: the range is ours and initialised, and the caller promises the rest.
        unsafe { std::slice::from_raw_parts(self.start(), self.size) }
    }

    pub(super) fn fill_with_garbage(&self) -> Option<()> {
        if self.size < LAZY_SIZE {
            // SAFETY: the range is ours.
            unsafe { self.start().write_bytes(GARBAGE, self.size) };
            return Some(());
        }
        (0..self.size).step_by(TILE).try_for_each(|offset| {
            let tile = self.part(offset, TILE.min(self.size - offset))?;
            let flags = MAP_PRIVATE | MAP_NORESERVE;
            tile.replace(READ_WRITE, flags, GARBAGE_TILE.as_raw_fd(), 0)
        })
    }

    /// Makes the range a view of `file`, from `offset` on.
    pub(super) fn share(&self, file: &File, offset: u64) -> Option<()> {
        self.replace(READ_WRITE, MAP_SHARED, file.as_raw_fd(), offset)
    }

    /// Gives the pages back, and leaves zeros.
    pub(super) fn clear(&self) {
        self.replace(READ_WRITE, ZEROS, -1, 0);
    }

    /// Gives the pages back but keeps their addresses, so that touching them is a segmentation fault.
    pub(super) fn revoke(&self) {
        self.replace(PROT_NONE, ZEROS, -1, 0);
    }

    fn replace(&self, protection: i32, flags: i32, file: RawFd, offset: u64) -> Option<()> {
        let Source::Mapping(_) = self.backing.source else {
            return None;
        };
        let (start, flags) = (self.start().cast(), flags | MAP_FIXED);
        // SAFETY: this replaces pages of our own mapping, to which no Rust reference points.
        let mapped =
            unsafe { libc::mmap(start, self.size, protection, flags, file, offset as i64) };
        (mapped != libc::MAP_FAILED).then_some(())
    }
}
