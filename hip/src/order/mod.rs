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
//!
//! A conflicting use has to wait for that epoch, which ends it. So while a stream's epoch lasts,
//! repeating one of its uses needs neither a wait nor a new record. Every fast path rests on this.

mod clock;
mod fence;
mod handover;
mod launch_list;
mod parts;
mod recording;
mod records;
mod resource;
mod timeline;
mod touch;
mod turns;

pub(crate) use self::clock::Mark;
pub(crate) use self::launch_list::clear_launch_list;
pub(crate) use self::recording::{Captured, CopyForm, Position, Recording};
pub(crate) use self::records::Pending;
pub use self::resource::MemoryKind;
pub(crate) use self::resource::{Backing, Resource};
pub(crate) use self::timeline::{Kept, Timeline};
pub(crate) use self::touch::{Claim, Held, Touch};
pub use self::turns::between_captures;
