//! The host memory behind an allocation.

use std::alloc::Layout;
use std::fs::File;
use std::io::Write;
use std::os::fd::{AsRawFd, FromRawFd};
use std::ptr::{NonNull, null_mut};
use std::sync::LazyLock;

use libc::{
    MAP_ANONYMOUS, MAP_FIXED, MAP_NORESERVE, MAP_PRIVATE, PROT_NONE, PROT_READ, PROT_WRITE,
};

use crate::fault::stop;

pub(crate) const PAGE: usize = 4096;

/// The byte in fresh memory. It is huge but finite in every float type, so it neither passes for
/// zero nor spoils the `0 * old` with which libraries ignore an output's contents.
pub(crate) const GARBAGE: u8 = 0x7b;

/// From this size on, memory is committed only where it is written.
const LAZY_SIZE: usize = 128 << 10;
const TILE: usize = 8 << 20;

/// A file of garbage. Private mappings of it read as garbage and cost nothing until written.
static GARBAGE_TILE: LazyLock<File> = LazyLock::new(|| {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"softgpu-garbage".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        stop(format_args!(
            "memfd_create failed: {}",
            std::io::Error::last_os_error()
        ));
    }
    // SAFETY: the descriptor is open and nothing else owns it.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    let chunk = vec![GARBAGE; LAZY_SIZE];
    if let Err(error) = (0..TILE / LAZY_SIZE).try_for_each(|_| file.write_all(&chunk)) {
        stop(format_args!("cannot fill a memory file: {error}"));
    }
    file
});

pub(crate) struct Backing {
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

impl Backing {
    /// Garbage for a device, padded to 64 bytes. Small sizes cost no system call.
    pub(crate) fn for_device(size: usize) -> Option<Self> {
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
        Some(Self {
            start,
            source: Source::Heap(layout),
        })
    }

    /// Whole pages of garbage.
    pub(crate) fn for_host(size: usize) -> Option<Self> {
        let backing = Self::zeroed(size)?;
        let size = size.next_multiple_of(PAGE);
        if size < LAZY_SIZE {
            // SAFETY: that many bytes were just mapped.
            unsafe { backing.start.write_bytes(GARBAGE, size) };
            return Some(backing);
        }
        for offset in (0..size).step_by(TILE) {
            let (at, length) = (
                backing.start().wrapping_add(offset),
                TILE.min(size - offset),
            );
            let flags = MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE;
            // SAFETY: this replaces pages of the mapping that we have just made.
            let mapped = unsafe {
                libc::mmap(
                    at.cast(),
                    length,
                    PROT_READ | PROT_WRITE,
                    flags,
                    GARBAGE_TILE.as_raw_fd(),
                    0,
                )
            };
            if mapped == libc::MAP_FAILED {
                return None;
            }
        }
        Some(backing)
    }

    /// Whole pages of zeros, and a spare one that keeps an overrun out of the next allocation.
    pub(crate) fn zeroed(size: usize) -> Option<Self> {
        let length = size.checked_next_multiple_of(PAGE)?.checked_add(PAGE)?;
        let flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let start = unsafe { libc::mmap(null_mut(), length, PROT_READ | PROT_WRITE, flags, -1, 0) };
        let start = NonNull::new(start).filter(|_| start != libc::MAP_FAILED)?;
        Some(Self {
            start: start.cast(),
            source: Source::Mapping(length),
        })
    }

    pub(crate) fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    /// Gives the pages back but keeps their addresses, so that touching them is a segmentation fault.
    pub(crate) fn revoke(&self) {
        if let Source::Mapping(length) = self.source {
            let flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;
            // SAFETY: this replaces our own mapping, to which no Rust reference points.
            unsafe { libc::mmap(self.start().cast(), length, PROT_NONE, flags, -1, 0) };
        }
    }
}

impl Drop for Backing {
    fn drop(&mut self) {
        // SAFETY: the memory came from this source with this size, and we own it.
        unsafe {
            match self.source {
                Source::Heap(layout) => std::alloc::dealloc(self.start(), layout),
                Source::Mapping(length) => drop(libc::munmap(self.start().cast(), length)),
            }
        }
    }
}
