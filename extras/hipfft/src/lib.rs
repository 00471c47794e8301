//! Safe bindings to hipFFT: Fourier transforms in 1 to 3 dimensions, real and complex, batched.
//!
//! ```no_run
//! use hipfft::{Complex32, Plan};
//!
//! let stream = hip::Stream::new(hip::Device::new(0)?)?;
//! let plan = Plan::<f32, Complex32>::new(&stream, &[4])?;
//!
//! let mut signal = stream.upload(&[1.0, 0.0, -1.0, 0.0])?;
//! let mut spectrum = stream.zeros(plan.output_len())?;
//! plan.forward(&mut signal, &mut spectrum)?;
//! assert_eq!(stream.download(&spectrum)?, [0.0, 2.0, 0.0].map(Complex32::from));
//! # Ok::<(), hipfft::Error>(())
//! ```
//!
//! Transforms return once they are queued, and are ordered with other streams and captured into
//! graphs like any work of [`hip`].

mod element;
mod error;
mod options;
mod plan;

pub use element::{Forward, Inverse, Transform};
pub use error::{Error, ErrorKind, Result};
pub use hip;
pub use hipfft_sys as sys;
pub use num_complex::{self, Complex, Complex32, Complex64};
pub use options::PlanOptions;
pub use plan::Plan;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/guide/hipfft.md")]
struct Guide;
