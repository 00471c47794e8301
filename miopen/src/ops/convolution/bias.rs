//! A convolution's bias.

use binding::call;
use miopen_sys::miopenReduceTensorOp_t;

use crate::element::Element;
use crate::error::Result;
use crate::handle::Handle;
use crate::ops::operation::{Operand, Operation};
use crate::ops::scalar::{ONE, ZERO};
use crate::ops::{repairs, require};
use crate::tensor::{TensorDescriptor, TensorView, TensorViewMut};

/// Adds `bias`, which is `[channels]`, to each position of a packed `f32` or `f16` tensor.
#[doc(alias = "miopenConvolutionForwardBias")]
pub fn add_bias<'a, T: Element>(
    handle: &Handle,
    bias: impl Into<TensorView<'a, T>>,
    y: impl Into<TensorViewMut<'a, T>>,
) -> Result<()> {
    let (bias, y) = (bias.into(), y.into());
    Operation::perform(handle, "bias forward", |operation| {
        require::data_type(y.descriptor(), require::FLOATS)?;
        let dims = require::around_axis("y", y.descriptor(), 1)?;
        // The kernel assumes NCHW, so a channels-last tensor becomes a large batch of single positions.
        let full = require::raw(T::DATA_TYPE, &[dims[0], dims[1], 1, dims[2]])?;
        let channels = require::raw(T::DATA_TYPE, &[1, dims[1], 1, 1])?;
        let operands = [
            Operand::input("bias", bias)
                .fitting(&TensorDescriptor::new(T::DATA_TYPE, &[dims[1]])?)?,
            Operand::updated("y", y),
        ];
        // SAFETY: each tensor is packed, with the size of its descriptor.
        operation.run(operands, |raw, [bias, y]| unsafe {
            call!(miopenConvolutionForwardBias(
                raw,
                ONE,
                channels.as_raw(),
                bias,
                ZERO,
                full.as_raw(),
                y
            ))
        })
    })
}

/// Sums a packed `f32` or `f16` tensor over all but its channels, into `[channels]`.
#[doc(alias = "miopenConvolutionBackwardBias")]
pub fn bias_gradient<'a, T: Element>(
    handle: &Handle,
    dy: impl Into<TensorView<'a, T>>,
    dbias: impl Into<TensorViewMut<'a, T>>,
) -> Result<()> {
    let (dy, dbias) = (dy.into(), dbias.into());
    Operation::perform(handle, "bias backward", |operation| {
        require::data_type(dy.descriptor(), require::FLOATS)?;
        let dims = require::around_axis("dy", dy.descriptor(), 1)?;
        let input = TensorDescriptor::new(T::DATA_TYPE, &dims)?;
        let operands = [
            Operand::input("dy", dy),
            Operand::output("dbias", dbias)
                .fitting(&TensorDescriptor::new(T::DATA_TYPE, &[dims[1]])?)?,
        ];
        // From ROCm 7.13, MIOpen's function for this answers that it is not implemented.
        let sum = miopenReduceTensorOp_t::MIOPEN_REDUCE_TENSOR_ADD;
        // SAFETY: `dy` is packed with the size of `input`, and `dbias` has its channels.
        unsafe { repairs::reduce(operation, sum, (&input, &[1, dims[1], 1]), operands) }
    })
}
