//! The kinds of memory, as type parameters of [`Buffer`](crate::Buffer).

use std::sync::Arc;

use crate::order::MemoryKind;

pub(super) mod sealed {
    pub trait Sealed {
        /// Whether reads are ordered as writes, because kernels may write it without naming it.
        const EXCLUSIVE: bool = false;
    }

    pub trait Host: Default {
        const KIND: super::MemoryKind;
    }
}

/// Where a [`Buffer`](crate::Buffer) lives. This trait is sealed.
pub trait Memory: sealed::Sealed {}

/// Memory that the host can read and write too. This trait is sealed.
pub trait HostMemory: Memory + sealed::Host {}

/// The memory of a [`DeviceBuffer`](crate::DeviceBuffer).
#[derive(Debug)]
#[non_exhaustive]
pub struct OnDevice;

/// The memory of a [`PinnedBuffer`](crate::PinnedBuffer).
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Pinned;

/// The memory of a [`ManagedBuffer`](crate::ManagedBuffer).
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Managed;

/// The memory of a [`GlobalBuffer`](crate::GlobalBuffer).
#[derive(Debug)]
pub struct InModule {
    /// While this lives, the module hands out no other buffer for the same global.
    pub(crate) _claim: Arc<()>,
}

impl sealed::Sealed for OnDevice {}
impl sealed::Sealed for Pinned {}
impl sealed::Sealed for Managed {}
impl sealed::Sealed for InModule {
    const EXCLUSIVE: bool = true;
}

impl sealed::Host for Pinned {
    const KIND: MemoryKind = MemoryKind::Pinned;
}
impl sealed::Host for Managed {
    const KIND: MemoryKind = MemoryKind::Managed;
}

impl Memory for OnDevice {}
impl Memory for Pinned {}
impl Memory for Managed {}
impl Memory for InModule {}
impl HostMemory for Pinned {}
impl HostMemory for Managed {}
