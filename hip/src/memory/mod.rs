//! Buffers, views of them, and moving data.

mod allocate;
mod allocator;
mod blocks;
mod buffer;
mod copy;
mod download;
mod fill;
mod growable;
mod host;
mod kind;
mod pool;
mod read_only;
mod region;
mod registered;
mod shared;
mod slice;
mod write;

pub use self::allocator::Allocator;
pub use self::blocks::AllocatorUsage;
pub use self::buffer::{Buffer, DeviceBuffer, GlobalBuffer, ManagedBuffer, PinnedBuffer};
pub use self::copy::Copy2d;
pub use self::download::Download;
pub use self::growable::{Growable, GrowableBuffer};
pub use self::host::{HostView, HostViewMut};
pub use self::kind::{HostMemory, InModule, Managed, Memory, OnDevice, Pinned};
pub use self::pool::MemoryPool;
pub use self::read_only::ReadOnly;
pub use self::registered::{Registered, RegisteredBuffer};
pub use self::shared::SharedBuffer;
pub use self::slice::{DeviceSlice, DeviceSliceMut};
