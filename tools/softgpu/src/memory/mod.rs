//! The one address space of the host and all devices, in which every access is checked.

mod allocation;
mod backing;
mod space;
mod view;

pub(crate) use allocation::{Access, Allocation, Kind};
pub(crate) use backing::{GARBAGE, PAGE};
pub(crate) use space::{
    allocate, available, capacity, find, free, is_device_address, lock_range, register,
    unlock_range, unregister,
};
pub(crate) use view::{View, Window};
