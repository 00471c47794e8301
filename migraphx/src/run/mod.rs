//! Passing inputs to a compiled program and taking its results.

mod host;

pub(crate) use host::HostRun;
