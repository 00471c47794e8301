//! Tensor descriptors, and their pairing with device memory.

mod descriptor;
mod owned;
mod raw;
mod view;

pub use descriptor::{Layout, TensorDescriptor};
pub use owned::Tensor;
pub use raw::RawTensorDescriptor;
pub use view::{TensorView, TensorViewMut};
