//! One range of addresses that devices may touch.

use std::fmt;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::backing::Backing;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Memory of the device with this index. Its addresses mean nothing on the host.
    Device(usize),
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
    pub backing: Option<Backing>,
    /// A bit for each device whose kernels may touch it.
    devices: AtomicU32,
}

impl Allocation {
    pub(super) fn new(extent: Extent, pool: u64, backing: Option<Backing>) -> Self {
        let devices = match extent.kind {
            Kind::Device(index) => 1 << index,
            _ => u32::MAX,
        };
        Self {
            extent,
            pool,
            backing,
            devices: AtomicU32::new(devices),
        }
    }

    /// Where the first byte lies in this process.
    pub(crate) fn host(&self) -> *mut u8 {
        self.backing
            .as_ref()
            .map_or(self.extent.base as *mut u8, Backing::start)
    }

    pub(crate) fn allow(&self, device: usize) {
        self.devices.fetch_or(1 << device, Relaxed);
    }

    pub(crate) fn allows(&self, device: usize) -> bool {
        self.devices.load(Relaxed) >> device & 1 == 1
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
