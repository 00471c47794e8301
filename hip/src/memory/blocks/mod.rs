//! The blocks that an [`Allocator`](crate::Allocator) cuts from its memory.

mod cache;
mod lease;
mod ranges;

pub use self::cache::AllocatorUsage;
pub(super) use self::cache::{Block, Cache, Reach, SMALL_BYTES};
pub(super) use self::lease::Lease;
