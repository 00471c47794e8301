//! Exchanging device memory with PyTorch, JAX, CuPy and others through
//! [DLPack](https://dmlc.github.io/dlpack/latest/), with no copy.
//!
//! Each side names the stream on which the tensor is ready, as Python's `__dlpack__(stream=...)`
//! does. The example `torch_exchange` goes both ways with PyTorch.
//!
//! ```
//! use hip::{Device, Stream, dlpack::Tensor};
//!
//! let stream = Stream::new(Device::new(0)?)?;
//! let matrix = stream.upload(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
//! let raw = Tensor::new(matrix, &[2, 3], &stream)?.into_raw();
//!
//! // SAFETY: the tensor is ours alone, and ready on this stream.
//! let tensor = unsafe { Tensor::from_raw(raw, &stream) }?;
//! assert_eq!(tensor.shape(), [2, 3]);
//! assert_eq!(stream.download(&tensor.into_buffer::<f32>()?)?[5], 6.0);
//! # Ok::<(), hip::Error>(())
//! ```

mod data_type;
mod export;
mod import;
pub mod sys;
mod tensor;

pub use self::data_type::{DataType, Element};
pub use self::tensor::Tensor;
