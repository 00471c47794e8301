//! Tensors in host memory.

mod handle;
mod numbers;
mod storage;
mod tensor;

pub(crate) use handle::data_of;
pub(crate) use storage::{Storage, zeroed_words};
pub use tensor::Argument;
