//! Graphs: work that is captured once and launched many times.

mod capture;
mod ends;
mod exec;
mod handle;
mod outline;

pub use self::capture::Capture;
pub use self::exec::GraphExec;
pub use self::handle::Graph;
