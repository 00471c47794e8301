//! Safe bindings to MIOpen, AMD's library of deep-learning primitives.

mod element;
mod error;
mod ffi;
mod handle;
mod ops;
mod tensor;

pub use element::{DataType, Element};
pub use error::{Error, ErrorKind, Result};
pub use half::{bf16, f16};
pub use handle::{Handle, version};
pub use miopen_sys as sys;
pub use ops::*;
pub use tensor::{
    Layout, RawTensorDescriptor, Tensor, TensorDescriptor, TensorView, TensorViewMut,
};
