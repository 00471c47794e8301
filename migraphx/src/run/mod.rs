//! Passing inputs to a compiled program and taking its results.

mod compiled;
mod device;
mod device_argument;
mod host;
mod launch;
mod watch;

pub use compiled::CompiledProgram;
pub use device_argument::{DeviceArgument, DeviceOutput};
pub(crate) use host::HostRun;
pub use watch::{Cancellation, WatchedProgram};
