//! The one route to MIGraphX's C functions: statuses, messages, owned handles, targets and files.

mod call;
mod handle;
mod hip_calls;
mod iostream;
pub(crate) mod mxr;
mod output;
pub(crate) mod registry;
pub(crate) mod target;

pub(crate) use call::{c_path, c_string, call, checked, create, get, read};
pub(crate) use handle::{Object, Owned};
pub(crate) use hip_calls::{copy_async, is_device_memory, synchronize};
pub use output::capture_output;
pub(crate) use output::printed;
