//! Kernels of our own, compiled once for each device and element type.

use std::sync::{Mutex, PoisonError};

use hip::Device;
use once_cell::sync::OnceCell;

use crate::element::DataType;
use crate::error::Result;

type Key = (Device, DataType);

/// A static table of what was compiled. It lasts as long as the process.
pub(crate) struct Compiled<T: 'static>(Mutex<Vec<(Key, &'static OnceCell<T>)>>);

impl<T> Compiled<T> {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    /// Compiles on first use, without holding up other devices and types.
    pub(crate) fn get(&self, key: Key, compile: impl FnOnce() -> Result<T>) -> Result<&'static T> {
        let mut cells = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = cells.iter().position(|(other, _)| *other == key);
        let index = known.unwrap_or_else(|| {
            cells.push((key, Box::leak(Box::default())));
            cells.len() - 1
        });
        let cell = cells[index].1;
        drop(cells);
        cell.get_or_try_init(compile)
    }
}
