//! The lock that MIGraphX's tables of operators and targets lack.
//!
//! Loading a target or registering an operator writes them. Parsing, building, compiling and
//! running read them (`register_op.cpp`, `register_target.cpp`).

use std::cell::Cell;
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use crate::error::{Result, ensure};

static TABLES: RwLock<()> = RwLock::new(());

thread_local! {
    /// A custom operation may call back in while its thread holds the lock.
    static HELD: Cell<bool> = const { Cell::new(false) };
}

pub(crate) struct Held<G>(Option<G>);

impl<G> Held<G> {
    fn new(guard: G) -> Self {
        HELD.set(true);
        Self(Some(guard))
    }
}

impl<G> Drop for Held<G> {
    fn drop(&mut self) {
        if self.0.is_some() {
            HELD.set(false);
        }
    }
}

#[inline]
pub(crate) fn read() -> Held<RwLockReadGuard<'static, ()>> {
    if HELD.get() {
        return Held(None);
    }
    Held::new(TABLES.read().unwrap_or_else(PoisonError::into_inner))
}

pub(crate) fn write() -> Result<Held<RwLockWriteGuard<'static, ()>>> {
    ensure!(
        !HELD.get(),
        NotSupported,
        "a target cannot be loaded, nor an operation registered, from inside a custom operation"
    );
    Ok(Held::new(
        TABLES.write().unwrap_or_else(PoisonError::into_inner),
    ))
}
