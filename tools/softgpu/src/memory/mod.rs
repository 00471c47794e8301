//! The one address space of the host and all devices, in which every access is checked.

mod allocation;
mod backing;
mod file;
mod mapping;
mod pause;
mod physical;
mod space;
mod view;

pub(crate) use allocation::{Access, Allocation, Kind};
pub(crate) use backing::{GARBAGE, PAGE};
pub(crate) use file::open_shared;
pub(crate) use mapping::virtual_memory;
pub(crate) use pause::in_use;
pub(crate) use space::{
    allocate, attach, available, capacity, find, forget_translations, free, is_device_address,
    lock_range, register, unlock_range, unregister,
};
pub(crate) use view::{View, Window};
