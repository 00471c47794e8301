//! Safe bindings to MIOpen, AMD's library of deep-learning primitives.
//!
//! A [`Handle`] is MIOpen on one [`hip::Stream`]. A [`Tensor`] owns device memory, and a
//! [`TensorView`] borrows any slice of it. An operation is a plain value whose methods take the
//! handle, the inputs and the outputs. They check every type, shape and device, queue the work and
//! return.
//!
//! ```
//! use miopen::{Handle, Pooling, Tensor};
//!
//! let stream = hip::Stream::new(hip::Device::new(0)?)?;
//! let handle = Handle::new(&stream)?;
//!
//! let x = Tensor::from_slice(&stream, &[1, 1, 4], &[1.0f32, 3.0, 2.0, 0.0])?;
//! let pooling = Pooling::max(&[2]);
//! let mut y = Tensor::zeros_like(&stream, &pooling.output(x.descriptor())?)?;
//! pooling.forward(&handle, &x, &mut y)?;
//! assert_eq!(y.to_vec(&stream)?, [3.0, 2.0]);
//! # Ok::<(), miopen::Error>(())
//! ```
//!
//! | For | Use |
//! |---|---|
//! | Convolution | [`Convolution`], [`ConvolutionPlan`], [`add_bias`], [`bias_gradient`] |
//! | Layers | [`Activation`], [`Pooling`], [`Softmax`], [`BatchNorm`], [`Lrn`], [`Dropout`] |
//! | Sequences | [`Rnn`], [`RnnPlan`], [`CtcLoss`] |
//! | Arithmetic | [`TensorOp`], [`Reduction`], [`fill`], [`scale`], [`transform`] |
//! | Fusion plans | [`FusedConvolution`], [`FusedBatchNorm`] |
//! | Finding a NaN | [`check_numerics`], [`Handle::set_check_numerics`] |
//! | Anything else | [`sys`], through [`Handle::enqueue`] |
//!
//! # Errors
//!
//! Match on [`Error::kind`]. Every operation can give these, and its handle stays usable:
//!
//! | Kind | When | Then |
//! |---|---|---|
//! | [`ShapeMismatch`](ErrorKind::ShapeMismatch), [`TypeMismatch`](ErrorKind::TypeMismatch) | The tensors do not fit each other | Take the output's descriptor from `output` |
//! | [`LayoutMismatch`](ErrorKind::LayoutMismatch) | The operation cannot take these strides | [`transform`] the tensor first |
//! | [`NotSupported`](ErrorKind::NotSupported) | MIOpen has no kernel for the case, or none that is right | The message names the way round, if there is one |
//! | [`TooLarge`](ErrorKind::TooLarge) | A tensor spans more than 2³¹ − 2²⁴ elements | Split the batch |
//! | [`DeviceMismatch`](ErrorKind::DeviceMismatch) | A tensor or a plan is of another device than the handle | Copy it over, or make another plan |
//! | [`OutOfMemory`](ErrorKind::OutOfMemory) | The workspace or a [`Reserve`] cannot grow | Drop buffers, or set [`PlanOptions::workspace_limit`] |
//! | [`Capture`](ErrorKind::Capture) | The call cannot be part of a graph | Run it once before the capture, or keep it outside |
//! | [`Numerics`](ErrorKind::Numerics) | Only after [`Handle::set_check_numerics`] | Read [`Error::numerics_report`] |

mod compiled;
mod databases;
mod defects;
mod descriptors;
mod element;
mod environment;
mod error;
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
pub use hip;
pub use miopen_sys::{self as sys, Version};
pub use numerics::{
    NumericsMode, NumericsOptions, PendingReport, check_numerics, enqueue_check_numerics,
};
pub use ops::*;
pub use report::{NumericsReport, NumericsStats, Role};
pub use tensor::{
    Layout, RawTensorDescriptor, Tensor, TensorDescriptor, TensorView, TensorViewMut,
};
