//! The table of live allocations.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::sync::atomic::{AtomicU64, Ordering::Release};
use std::sync::{Arc, Mutex};

use super::allocation::{Access, Allocation, Extent, Kind};
use super::backing::{PAGE, Pages};
use crate::counters::{LIVE_ALLOCATIONS, LIVE_HOST_ALLOCATIONS, LIVE_IMPORTS, LIVE_REGISTRATIONS};
use crate::fault::stop;
use crate::settings::{MAX_DEVICES, SETTINGS};
use crate::sync::lock;

/// Device addresses lie above those of an x86-64 process, so the host faults on them, and still
/// fit the 48 bits of a buffer descriptor. They are handed out in order, and come round again
/// only after 128 TiB.
const DEVICE_ADDRESSES: std::ops::Range<u64> = 1 << 47..1 << 48;
/// The least distance between two device allocations, and their alignment, which device-side
/// `malloc` counts on.
const GAP: u64 = 2 << 20;
/// How many freed allocations fault reports remember. Host addresses stay reserved for as long.
const REMEMBERED: usize = 1024;

/// Goes up whenever an allocation ends or changes, which tells a `View` to forget what it has looked up.
pub(super) static EPOCH: AtomicU64 = AtomicU64::new(0);

static SPACE: Mutex<Space> = Mutex::new(Space {
    live: BTreeMap::new(),
    locked: Vec::new(),
    reserved: BTreeMap::new(),
    freed: VecDeque::new(),
    used: [0; MAX_DEVICES + 1],
    next_address: DEVICE_ADDRESSES.start + GAP,
});

struct Space {
    live: BTreeMap<u64, Arc<Allocation>>,
    /// Apart from the others because these may overlap.
    locked: Vec<Arc<Allocation>>,
    /// The start and end of each range of device addresses that is set aside for virtual memory.
    reserved: BTreeMap<u64, u64>,
    freed: VecDeque<(Extent, Option<Arc<Allocation>>)>,
    /// Bytes in use on each device, then on the host.
    used: [u64; MAX_DEVICES + 1],
    next_address: u64,
}

impl Space {
    fn used(&mut self, kind: Kind) -> &mut u64 {
        match kind {
            Kind::Device(index) => &mut self.used[index],
            _ => &mut self.used[MAX_DEVICES],
        }
    }

    fn charge(&mut self, kind: Kind, size: u64) -> Option<()> {
        let used = self.used(kind);
        let size = size.checked_next_multiple_of(PAGE as u64)?;
        *used = used
            .checked_add(size)
            .filter(|&total| total <= capacity(kind))?;
        Some(())
    }

    fn refund(&mut self, kind: Kind, size: u64) {
        *self.used(kind) -= size.next_multiple_of(PAGE as u64);
    }

    /// None if a whole round of the addresses has no room.
    fn device_address(&mut self, size: u64) -> Option<u64> {
        let span = size.checked_next_multiple_of(GAP)?.checked_add(GAP)?;
        for _ in 0..(DEVICE_ADDRESSES.end - DEVICE_ADDRESSES.start - GAP) / span {
            if self.next_address + span > DEVICE_ADDRESSES.end {
                self.next_address = DEVICE_ADDRESSES.start + GAP;
            }
            let base = self.next_address;
            self.next_address += span;
            let before = self.live.range(..base + span).next_back();
            let reserved = self.reserved.range(..base + span).next_back();
            if before.is_none_or(|(_, allocation)| allocation.extent.end() < base)
                && reserved.is_none_or(|(_, &end)| end < base)
            {
                return Some(base);
            }
        }
        None
    }

    /// The mappings from `first` on that reach to `end`, as one allocation.
    fn join_mappings(&self, first: &Allocation, end: u64) -> Option<Allocation> {
        let extend = |run: &Allocation| run.join(self.live.get(&run.extent.end())?);
        std::iter::successors(extend(first), extend).find(|run| run.extent.end() >= end)
    }

    fn insert(&mut self, allocation: Allocation) -> Arc<Allocation> {
        let allocation = Arc::new(allocation);
        if allocation.extent.kind == Kind::Locked {
            self.locked.push(allocation.clone());
        } else {
            self.live.insert(allocation.extent.base, allocation.clone());
        }
        allocation
    }

    fn retire(&mut self, allocation: Arc<Allocation>) {
        forget_translations();
        if self.freed.len() == REMEMBERED {
            self.freed.pop_back();
        }
        let extent = allocation.extent;
        self.freed.push_front((
            extent,
            Some(allocation).filter(|_| extent.kind == Kind::Host),
        ));
    }

    fn describe_nearest(&self, address: u64) -> String {
        let neighbours = self
            .live
            .range(..=address)
            .next_back()
            .into_iter()
            .chain(self.live.range(address..).next());
        let live = neighbours
            .map(|(_, allocation)| allocation)
            .chain(&self.locked)
            .map(|allocation| (allocation.extent, "live"));
        let freed = self
            .freed
            .iter()
            .map(|(extent, _)| (*extent, "already freed"));
        match live
            .chain(freed)
            .min_by_key(|(extent, _)| extent.distance(address))
        {
            Some((extent, state)) => {
                let offset = i128::from(address) - i128::from(extent.base);
                format!("nearest allocation: {extent}, {state}; the access is at offset {offset}")
            }
            None => "nothing is allocated".into(),
        }
    }
}

pub(crate) fn forget_translations() {
    EPOCH.fetch_add(1, Release);
}

pub(crate) fn is_device_address(address: u64) -> bool {
    DEVICE_ADDRESSES.contains(&address)
}

/// The size of a device's memory or of the host's.
pub(crate) fn capacity(kind: Kind) -> u64 {
    match kind {
        Kind::Device(index) => SETTINGS.capacity(index),
        // SAFETY: sysconf has no preconditions.
        _ => (unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) }) as u64 * PAGE as u64,
    }
}

pub(crate) fn available(kind: Kind) -> u64 {
    capacity(kind) - *lock(&SPACE).used(kind)
}

pub(super) fn charge(device: usize, size: u64) -> Option<()> {
    lock(&SPACE).charge(Kind::Device(device), size)
}

pub(super) fn refund(device: usize, size: u64) {
    lock(&SPACE).refund(Kind::Device(device), size);
}

/// Sets device addresses aside.
pub(super) fn reserve(size: u64, alignment: u64) -> Option<u64> {
    let mut space = lock(&SPACE);
    let start = space.device_address(size.checked_add(alignment)?)?;
    let base = start.next_multiple_of(alignment.max(1));
    space.reserved.insert(base, base + size);
    Some(base)
}

pub(super) fn unreserve(base: u64) {
    lock(&SPACE).reserved.remove(&base);
}

pub(super) fn insert(allocation: Allocation) -> Arc<Allocation> {
    lock(&SPACE).insert(allocation)
}

/// Allocates device or host memory full of garbage, or gives None if it does not fit.
pub(crate) fn allocate(kind: Kind, size: u64, pool: u64) -> Option<u64> {
    let mut space = lock(&SPACE);
    space.charge(kind, size)?;
    let (place, counter) = if kind == Kind::Host {
        let pages = Pages::for_host(size as usize);
        (
            pages.map(|pages| (pages.start() as u64, pages)),
            &LIVE_HOST_ALLOCATIONS,
        )
    } else {
        (
            space
                .device_address(size)
                .zip(Pages::for_device(size as usize)),
            &LIVE_ALLOCATIONS,
        )
    };
    let Some((base, pages)) = place else {
        space.refund(kind, size);
        return None;
    };
    counter.add(1);
    space.insert(Allocation::new(
        Extent { base, size, kind },
        pool,
        Some(pages),
    ));
    Some(base)
}

/// Gives an address to the memory that another process has shared through `file`.
pub(crate) fn attach(device: usize, size: u64, pool: u64, file: File) -> Option<Arc<Allocation>> {
    let mut space = lock(&SPACE);
    let (base, kind) = (space.device_address(size)?, Kind::Imported(device));
    let allocation = Allocation::new(Extent { base, size, kind }, pool, None);
    allocation.move_to(file)?;
    LIVE_IMPORTS.add(1);
    Some(space.insert(allocation))
}

/// Frees what `allocate` or `attach` returned. False if `base` is no such address.
pub(crate) fn free(base: u64) -> bool {
    let mut space = lock(&SPACE);
    let Some(allocation) = space.live.get(&base).cloned() else {
        return false;
    };
    let Extent { size, kind, .. } = allocation.extent;
    let (counter, charge) = match kind {
        Kind::Device(_) => (&LIVE_ALLOCATIONS, size),
        Kind::Host => (&LIVE_HOST_ALLOCATIONS, size),
        Kind::Imported(_) => (&LIVE_IMPORTS, 0),
        Kind::Mapped(_) | Kind::Locked | Kind::Runtime(_) => return false,
    };
    counter.subtract(1);
    space.live.remove(&base);
    space.refund(kind, charge);
    space.retire(allocation.clone());
    if let (Kind::Host, Some(pages)) = (kind, &allocation.pages) {
        pages.revoke();
    }
    true
}

/// New zeroed memory for one of our own structures, at the same address on the host and the devices.
pub(crate) fn register(name: &'static str, size: usize) -> Arc<Allocation> {
    let pages = Pages::zeroed(size).unwrap_or_else(|| stop("the host is out of memory"));
    let extent = Extent {
        base: pages.start() as u64,
        size: size as u64,
        kind: Kind::Runtime(name),
    };
    insert(Allocation::new(extent, 0, Some(pages)))
}

pub(crate) fn unregister(allocation: &Allocation) {
    let mut space = lock(&SPACE);
    if let Some(allocation) = space.live.remove(&allocation.extent.base) {
        space.retire(allocation);
    }
}

/// Lets devices touch the program's own memory.
pub(crate) fn lock_range(base: u64, size: u64, pool: u64) {
    LIVE_REGISTRATIONS.add(1);
    insert(Allocation::new(
        Extent {
            base,
            size,
            kind: Kind::Locked,
        },
        pool,
        None,
    ));
}

/// Undoes one locking of the memory at `base`. The caller does not say which, so the shortest goes.
pub(crate) fn unlock_range(base: u64) -> bool {
    let mut space = lock(&SPACE);
    let matches = space
        .locked
        .iter()
        .enumerate()
        .filter(|(_, locked)| locked.extent.base == base);
    let Some((index, _)) = matches.min_by_key(|(_, locked)| locked.extent.size) else {
        return false;
    };
    let allocation = space.locked.swap_remove(index);
    space.retire(allocation);
    LIVE_REGISTRATIONS.subtract(1);
    true
}

/// The live allocation that holds the whole range, or the text of a fault report.
pub(crate) fn find(address: u64, length: u64, access: Access) -> Result<Arc<Allocation>, String> {
    let space = lock(&SPACE);
    let below = space
        .live
        .range(..=address)
        .next_back()
        .map(|(_, allocation)| allocation);
    let found = below
        .into_iter()
        .chain(&space.locked)
        .find(|allocation| allocation.covers(address, length, access));
    let joined = || {
        Some(Arc::new(
            space.join_mappings(below?, address.checked_add(length)?)?,
        ))
    };
    found.cloned().or_else(joined).ok_or_else(|| {
        let nearest = space.describe_nearest(address);
        format!("{access} of {length} bytes at {address:#x} is outside every live allocation\n  {nearest}")
    })
}
