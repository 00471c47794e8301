//! Pausing the devices, so that memory can move without losing a write.

use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

static IN_USE: RwLock<()> = RwLock::new(());

/// Kernels and copies hold this while they have host pointers to device memory, and never sleep
/// with it.
pub(crate) fn in_use() -> RwLockReadGuard<'static, ()> {
    IN_USE.read().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn pause() -> RwLockWriteGuard<'static, ()> {
    IN_USE.write().unwrap_or_else(PoisonError::into_inner)
}
