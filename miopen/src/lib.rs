//! Safe bindings to MIOpen, AMD's library of deep-learning primitives.

mod element;
mod error;
mod ffi;
mod handle;
#[cfg(feature = "internals")]
pub mod internals;
mod numerics;
mod ops;
mod report;
mod tensor;

pub use element::{DataType, Element};
pub use error::{Error, ErrorKind, Result};
pub use half::{bf16, f16};
pub use handle::{Handle, version};
pub use miopen_sys as sys;
pub use numerics::{
    NumericsMode, NumericsOptions, PendingReport, check_numerics, enqueue_check_numerics,
};
pub use ops::*;
pub use report::{NumericsReport, NumericsStats, Role};
pub use tensor::{
    Layout, RawTensorDescriptor, Tensor, TensorDescriptor, TensorView, TensorViewMut,
};
