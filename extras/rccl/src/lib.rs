//! Safe bindings to RCCL, AMD's collective communication across GPUs and machines.
//!
//! A [`Communicator`] is one rank's end of a set of ranks, on one [`hip::Stream`]. Every rank makes
//! the same calls in the same order. A thread that drives several ranks puts their calls in a [`group`].
//!
//! ```no_run
//! let devices = hip::Device::all()?;
//! let streams = devices.into_iter().map(hip::Stream::new).collect::<Result<Vec<_>, _>>()?;
//! let ranks = rccl::Communicator::all(&streams, &Default::default())?;
//! let mut ones = streams.iter().map(|on| on.upload(&[1.0f32])).collect::<Result<Vec<_>, _>>()?;
//!
//! rccl::group(|group| {
//!     let mut each = ranks.iter().zip(&mut ones);
//!     each.try_for_each(|(rank, one)| group.all_reduce_in_place(rank, one, rccl::Reduction::Sum))
//! })?;
//! assert_eq!(streams[0].download(&ones[0])?, [ranks.len() as f32]);
//! # Ok::<(), rccl::Error>(())
//! ```

mod call;
mod collectives;
mod communicator;
mod connect;
mod element;
mod error;
mod group;
mod id;
mod kind;
mod ledger;
mod link;
mod wait;

pub use communicator::Communicator;
pub use connect::CommunicatorOptions;
pub use element::{DataType, Element, F8E4M3, F8E5M2};
pub use error::{Error, ErrorKind, Result};
pub use group::{Group, group};
pub use hip;
pub use hip::half::{bf16, f16};
pub use id::UniqueId;
pub use kind::Reduction;
pub use rccl_sys as sys;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/guide/rccl.md")]
struct Guide;
