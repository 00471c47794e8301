//! Loaded device code, and launching it.

mod arguments;
mod config;
mod function;
mod list;
mod module;
mod occupancy;

pub use self::arguments::{Arg, Args, In, Out, Param, Signature};
pub use self::config::{Dim3, LaunchConfig};
pub use self::function::{Kernel, KernelAttributes};
pub use self::list::{ArgList, Dynamic};
pub use self::module::Module;
pub use self::occupancy::{BlockSize, HostFunction, Occupancy};
