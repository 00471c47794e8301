//! Buffers, views of them, and moving data.

mod allocate;
mod buffer;
mod copy;
mod fill;
mod host;
mod kind;
mod pool;
mod region;
mod slice;

pub use self::buffer::{Buffer, DeviceBuffer, GlobalBuffer, ManagedBuffer, PinnedBuffer};
pub use self::copy::Copy2d;
pub use self::host::{HostView, HostViewMut};
pub use self::kind::{HostMemory, InModule, Managed, Memory, OnDevice, Pinned};
pub use self::pool::MemoryPool;
pub use self::slice::{DeviceSlice, DeviceSliceMut};
