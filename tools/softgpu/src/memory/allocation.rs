//! One range of addresses that devices may touch.

use std::fmt;
use std::fs::File;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::backing::Pages;
use super::file;
use super::pause::pause;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Memory of the device with this index. Its addresses mean nothing on the host.
    Device(usize),
    /// The same, but mapped into a reservation.
    Mapped(usize),
    /// The same, but allocated by another process.
    Imported(usize),
    /// Pinned or managed memory.
    Host,
    /// The program's own memory, registered or pinned for a copy.
    Locked,
    /// One of our structures that kernels read, by name.
    Runtime(&'static str),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
    /// Compilers widen a scalar load as far as its alignment allows, past the end of the data.
    ScalarRead,
}

impl fmt::Display for Access {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if *self == Self::Write {
            "write"
        } else {
            "read"
        })
    }
}

/// What a fault report says of an allocation, live or freed.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    pub base: u64,
    pub size: u64,
    pub kind: Kind,
}

impl Extent {
    pub(crate) fn end(&self) -> u64 {
        self.base + self.size
    }

    pub(crate) fn distance(&self, address: u64) -> u64 {
        self.base
            .saturating_sub(address)
            .max(address.saturating_add(1).saturating_sub(self.end()))
    }
}

impl fmt::Display for Extent {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} bytes of ", self.size)?;
        match self.kind {
            Kind::Device(index) => write!(formatter, "device {index} memory"),
            Kind::Mapped(index) => write!(formatter, "mapped device {index} memory"),
            Kind::Imported(index) => write!(formatter, "imported device {index} memory"),
            Kind::Host => write!(formatter, "pinned host memory"),
            Kind::Locked => write!(formatter, "registered host memory"),
            Kind::Runtime(name) => write!(formatter, "{name}"),
        }?;
        write!(formatter, " at {:#x}", self.base)
    }
}

pub(crate) struct Allocation {
    pub extent: Extent,
    /// The HSA pool that it came from, or zero.
    pub pool: u64,
    /// None for locked memory, which the program owns.
    pub(super) pages: Option<Pages>,
    /// Where the contents are instead, once another process may see them.
    shared: OnceLock<(Pages, File)>,
    /// A bit for each device whose kernels may read it, and for each whose kernels may write it.
    devices: [AtomicU32; 2],
}

impl Allocation {
    pub(super) fn new(extent: Extent, pool: u64, pages: Option<Pages>) -> Self {
        let devices = match extent.kind {
            Kind::Device(index) => 1 << index,
            Kind::Mapped(_) | Kind::Imported(_) => 0,
            _ => u32::MAX,
        };
        Self {
            extent,
            pool,
            pages,
            shared: OnceLock::new(),
            devices: [devices; 2].map(AtomicU32::new),
        }
    }

    /// Where the first byte lies in this process. For device memory it holds while `in_use` is held.
    pub(crate) fn host(&self) -> *mut u8 {
        let shared = self.shared.get().map(|(pages, _)| pages);
        shared
            .or(self.pages.as_ref())
            .map_or(self.extent.base as *mut u8, Pages::start)
    }

    /// The file through which other processes can map it. Only for a device's plain memory.
    pub(crate) fn share(&self) -> Option<&File> {
        let _paused = pause();
        if let (Kind::Device(device), None, Some(pages)) =
            (self.extent.kind, self.shared.get(), &self.pages)
        {
            // SAFETY: only devices write to these pages, and they are paused.
            self.move_to(file::shared(device, unsafe { pages.bytes() })?)?;
            pages.revoke();
        }
        self.shared.get().map(|(_, file)| file)
    }

    pub(super) fn move_to(&self, file: File) -> Option<()> {
        let pages = Pages::zeroed(self.extent.size as usize)?;
        pages.share(&file, 0)?;
        self.shared.set((pages, file)).ok()
    }

    /// This mapping and the next as one, which allows what both do. None unless they touch.
    pub(super) fn join(&self, next: &Self) -> Option<Self> {
        let pages = self.pages.as_ref()?.join(next.pages.as_ref()?)?;
        let extent = Extent {
            size: pages.size() as u64,
            ..self.extent
        };
        let both =
            |access: usize| self.devices[access].load(Relaxed) & next.devices[access].load(Relaxed);
        Some(Self {
            devices: [0, 1].map(both).map(AtomicU32::new),
            ..Self::new(extent, self.pool, Some(pages))
        })
    }

    fn devices(&self, access: Access) -> &AtomicU32 {
        &self.devices[usize::from(access == Access::Write)]
    }

    pub(crate) fn permit(&self, device: usize, access: Access, is_allowed: bool) {
        match is_allowed {
            true => self.devices(access).fetch_or(1 << device, Relaxed),
            false => self.devices(access).fetch_and(!(1 << device), Relaxed),
        };
    }

    pub(crate) fn allow(&self, device: usize) {
        self.permit(device, Access::Read, true);
        self.permit(device, Access::Write, true);
    }

    pub(crate) fn allows(&self, device: usize, access: Access) -> bool {
        self.devices(access).load(Relaxed) >> device & 1 == 1
    }

    pub(crate) fn allows_any_device(&self, access: Access) -> bool {
        self.devices(access).load(Relaxed) != 0
    }

    /// The address past the last byte that such an access may touch. It stays inside the backing's
    /// padding or, for locked memory, inside the last page.
    pub(super) fn limit(&self, access: Access) -> u64 {
        self.extent.end().next_multiple_of(match access {
            Access::Write => 1,
            // Compilers fetch an aligned byte or half word as a whole word.
            Access::Read => 4,
            Access::ScalarRead => 64,
        })
    }

    pub(super) fn covers(&self, address: u64, length: u64, access: Access) -> bool {
        address >= self.extent.base && address.saturating_add(length) <= self.limit(access)
    }
}
