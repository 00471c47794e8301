//! Device memory that has no address until it is mapped.
//!
//! A memory file can be mapped anywhere, but must be filled with garbage first. Pools map 32 MiB
//! once, touch little of it and release it. So memory stays in lazy pages where it was first mapped,
//! and moves to a file only when it is needed somewhere else.

use std::fs::File;

use super::backing::Pages;
use super::pause::pause;
use super::{file, space};
use crate::counters::LIVE_ALLOCATIONS;

enum Contents {
    Untouched,
    /// In a reservation's pages, whether or not it is still mapped there.
    Resident(Pages),
    File(File),
}

pub(super) struct Physical {
    pub device: usize,
    pub size: u64,
    /// The bytes that it takes of the device's capacity: none if it was imported.
    charge: u64,
    contents: Contents,
}

impl Physical {
    pub(super) fn new(device: usize, size: u64) -> Option<Self> {
        space::charge(device, size)?;
        Some(Self::counted(device, size, size, Contents::Untouched))
    }

    pub(super) fn imported(device: usize, file: File) -> Option<Self> {
        let size = file.metadata().ok()?.len();
        Some(Self::counted(device, size, 0, Contents::File(file)))
    }

    fn counted(device: usize, size: u64, charge: u64, contents: Contents) -> Self {
        LIVE_ALLOCATIONS.add(1);
        Self {
            device,
            size,
            charge,
            contents,
        }
    }

    /// Makes `place` show the memory from `offset` on.
    pub(super) fn show_at(&mut self, place: &Pages, offset: u64) -> Option<()> {
        let size = place.size() as u64;
        if offset.checked_add(size)? > self.size {
            return None;
        }
        if matches!(self.contents, Contents::Untouched) && size == self.size {
            place.clear();
            place.fill_with_garbage()?;
            self.contents = Contents::Resident(place.clone());
            return Some(());
        }
        place.share(self.file()?, offset)
    }

    pub(super) fn resides_in(&self, place: &Pages) -> bool {
        matches!(&self.contents, Contents::Resident(pages) if pages.overlaps(place))
    }

    /// The file with the contents, to which they move if they are not there yet.
    pub(super) fn file(&mut self) -> Option<&File> {
        let home = match &self.contents {
            Contents::Untouched => Some(Pages::for_host(self.size as usize)?),
            Contents::Resident(pages) => Some(pages.clone()),
            Contents::File(_) => None,
        };
        if let Some(pages) = home {
            let _paused = pause();
            // SAFETY: only devices write to these pages, and they are paused.
            let file = file::shared(self.device, unsafe { pages.bytes() })?;
            pages.share(&file, 0)?;
            self.contents = Contents::File(file);
        }
        match &self.contents {
            Contents::File(file) => Some(file),
            _ => None,
        }
    }
}

impl Drop for Physical {
    fn drop(&mut self) {
        if let Contents::Resident(pages) = &self.contents {
            pages.clear();
        }
        space::refund(self.device, self.charge);
        LIVE_ALLOCATIONS.subtract(1);
    }
}
