//! Streams and events.

mod callback;
mod completion;
mod enqueue;
mod event;
mod handle;
mod latch;
mod options;
mod pending_calls;
mod staging;

pub use self::completion::Completion;
pub(crate) use self::enqueue::Route;
pub use self::enqueue::{Access, Queue};
pub use self::event::Event;
pub use self::handle::Stream;
pub use self::options::{EventOptions, StreamOptions};
pub(crate) use self::staging::Pages;
