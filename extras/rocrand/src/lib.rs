//! Safe bindings to rocRAND, which fills device memory with random numbers.
//!
//! ```
//! let stream = hip::Stream::new(hip::Device::new(0)?)?;
//! let mut generator = rocrand::Generator::new(&stream, 42)?;
//!
//! let mut weights = stream.zeros::<f32>(1001)?;
//! generator.normal(&mut weights, 0.0, 0.02)?;
//! assert!(stream.download(&weights)?.iter().all(|w| w.abs() < 0.2));
//! # Ok::<(), rocrand::Error>(())
//! ```
//!
//! The calls return once they are queued, and are ordered with other streams like any work of [`hip`].

mod element;
mod error;
mod generator;
mod options;

pub use element::{Float, Integer};
pub use error::{Error, ErrorKind, Result};
pub use generator::Generator;
pub use hip::{self, half::f16};
pub use options::{Engine, GeneratorOptions};
pub use rocrand_sys as sys;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/guide/rocrand.md")]
struct Guide;
