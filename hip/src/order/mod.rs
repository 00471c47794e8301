//! The ordering model: which work must wait for which, and what must live until when.
//!
//! A [`Timeline`] cuts a stream's work into epochs. An epoch ends whenever something observes the
//! stream: an event, a synchronise, a query. A [`Resource`] remembers the epochs in which each part
//! of it was last read and written. Work waits for the conflicting uses on other streams, unless
//! the stream's clock shows that it is already behind them.
//!
//! No lock is held while work is enqueued. Instead a use is stamped *after* its enqueue, and an
//! epoch ends *before* the call that observes it. So whatever carries an epoch's number was in
//! HIP's queue by the time that epoch was observed.

mod clock;
mod handover;
mod recording;
mod resource;
mod timeline;

pub(crate) use self::clock::Mark;
pub(crate) use self::recording::{Captured, Position, Recording};
pub use self::resource::MemoryKind;
pub(crate) use self::resource::{Backing, Claim, Held, Pending, Resource, Touch};
pub(crate) use self::timeline::{Kept, Timeline};
