//! Virtual memory: reserved device addresses, and the physical memory that is mapped into them.
//!
//! Each reservation has host pages of its whole size, so an access may cross from one mapping into
//! the next.

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::{Arc, Mutex, MutexGuard};

use super::allocation::{Allocation, Extent, Kind};
use super::backing::{PAGE, Pages};
use super::physical::Physical;
use super::space;
use crate::counters::{LIVE_MAPPINGS, LIVE_RESERVATIONS};
use crate::sync::lock;

static VIRTUAL_MEMORY: Mutex<VirtualMemory> = Mutex::new(VirtualMemory {
    reservations: BTreeMap::new(),
    handles: BTreeMap::new(),
    mappings: BTreeMap::new(),
});

pub(crate) fn virtual_memory() -> MutexGuard<'static, VirtualMemory> {
    lock(&VIRTUAL_MEMORY)
}

/// Each method that gives an `Option` gives None, and changes nothing, for arguments that AMD's
/// runtime refuses.
pub(crate) struct VirtualMemory {
    reservations: BTreeMap<u64, Pages>,
    handles: BTreeMap<u64, Handle>,
    mappings: BTreeMap<u64, Mapping>,
}

struct Handle {
    memory: Physical,
    pool: u64,
    /// The memory lives on without any, until its last mapping ends.
    references: usize,
}

struct Mapping {
    handle: u64,
    place: Pages,
    allocation: Arc<Allocation>,
}

fn is_whole_pages(size: u64) -> bool {
    size > 0 && size.is_multiple_of(PAGE as u64)
}

impl VirtualMemory {
    pub(crate) fn reserve(&mut self, size: u64, alignment: u64) -> Option<u64> {
        let pages = Pages::zeroed(size as usize).filter(|_| is_whole_pages(size))?;
        let base = space::reserve(size, alignment)?;
        self.reservations.insert(base, pages);
        LIVE_RESERVATIONS.add(1);
        Some(base)
    }

    pub(crate) fn unreserve(&mut self, base: u64, size: u64) -> Option<()> {
        let is_whole = self.reservations.get(&base)?.size() as u64 == size;
        if !is_whole || self.mappings.range(base..base + size).next().is_some() {
            return None;
        }
        self.reservations.remove(&base);
        space::unreserve(base);
        LIVE_RESERVATIONS.subtract(1);
        Some(())
    }

    pub(crate) fn create(&mut self, device: usize, size: u64, pool: u64) -> Option<u64> {
        is_whole_pages(size).then_some(())?;
        self.add(Physical::new(device, size)?, pool)
    }

    pub(crate) fn import(&mut self, device: usize, file: File, pool: u64) -> Option<u64> {
        self.add(Physical::imported(device, file)?, pool)
    }

    fn add(&mut self, memory: Physical, pool: u64) -> Option<u64> {
        // HIP files a handle among its pointers, as if the memory lay at that address.
        let handle = space::reserve(memory.size, 0)?;
        let entry = Handle {
            memory,
            pool,
            references: 1,
        };
        self.handles.insert(handle, entry);
        Some(handle)
    }

    pub(crate) fn export(&mut self, handle: u64) -> Option<File> {
        self.handles
            .get_mut(&handle)?
            .memory
            .file()?
            .try_clone()
            .ok()
    }

    /// A new reference to what is mapped at `base`.
    pub(crate) fn retain(&mut self, base: u64) -> Option<u64> {
        let handle = self.mappings.get(&base)?.handle;
        self.handles.get_mut(&handle)?.references += 1;
        Some(handle)
    }

    pub(crate) fn release(&mut self, handle: u64) -> Option<()> {
        let references = &mut self.handles.get_mut(&handle)?.references;
        *references = references.checked_sub(1)?;
        self.free_if_unused(handle);
        Some(())
    }

    fn free_if_unused(&mut self, handle: u64) {
        let is_mapped = self.mappings.values().any(|other| other.handle == handle);
        if !is_mapped && self.handles[&handle].references == 0 {
            self.handles.remove(&handle);
            space::unreserve(handle);
        }
    }

    /// No device may touch the new mapping until it is given access.
    pub(crate) fn map(&mut self, base: u64, size: u64, handle: u64, offset: u64) -> Option<()> {
        let (start, pages) = self.reservations.range(..=base).next_back()?;
        let place = pages.part((base - start) as usize, size as usize)?;
        let before = self.mappings.range(..base + size).next_back();
        let is_taken = before.is_some_and(|(_, other)| other.allocation.extent.end() > base);
        if is_taken || !is_whole_pages(size) || !is_whole_pages(base) {
            return None;
        }
        for Handle { memory, .. } in self.handles.values_mut() {
            if memory.resides_in(&place) {
                memory.file()?;
            }
        }
        let Handle { memory, pool, .. } = self.handles.get_mut(&handle)?;
        memory.show_at(&place, offset)?;
        let kind = Kind::Mapped(memory.device);
        let extent = Extent { base, size, kind };
        let mapping = Mapping {
            handle,
            allocation: space::insert(Allocation::new(extent, *pool, Some(place.clone()))),
            place,
        };
        self.mappings.insert(base, mapping);
        LIVE_MAPPINGS.add(1);
        Some(())
    }

    pub(crate) fn unmap(&mut self, base: u64, size: u64) -> Option<()> {
        for allocation in self.run(base, size)? {
            space::unregister(&allocation);
            let Mapping { handle, place, .. } = self.mappings.remove(&allocation.extent.base)?;
            if !self.handles[&handle].memory.resides_in(&place) {
                place.clear();
            }
            self.free_if_unused(handle);
            LIVE_MAPPINGS.subtract(1);
        }
        Some(())
    }

    /// The mappings that make up exactly this range.
    pub(crate) fn run(&self, base: u64, size: u64) -> Option<Vec<Arc<Allocation>>> {
        let (mut run, mut next, end) = (Vec::new(), base, base.checked_add(size)?);
        while next < end {
            let allocation = &self.mappings.get(&next)?.allocation;
            next = allocation.extent.end();
            run.push(allocation.clone());
        }
        (next == end).then_some(run)
    }
}
