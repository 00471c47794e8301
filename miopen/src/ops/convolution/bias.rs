//! A convolution's bias.

use binding::{call, ensure};

use crate::element::{DataType, Element};
use crate::error::Result;
use crate::handle::Handle;
use crate::ops::operation::{Operand, Operation};
use crate::ops::require;
use crate::ops::scalar::{ONE, ZERO};
use crate::tensor::{RawTensorDescriptor, TensorDescriptor, TensorView, TensorViewMut};

/// The gradient's kernel multiplies its indices in 24 bits.
const MAX_FACTOR: usize = 1 << 24;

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
        let (full, channels) = shapes(T::DATA_TYPE, dims)?;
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
        ensure!(
            dims[0].max(dims[2]) < MAX_FACTOR,
            TooLarge,
            "MIOpen cannot sum as many positions as {} has; a `Reduction` can",
            dy.descriptor()
        );
        let (full, channels) = shapes(T::DATA_TYPE, dims)?;
        let operands = [
            Operand::input("dy", dy),
            Operand::output("dbias", dbias)
                .fitting(&TensorDescriptor::new(T::DATA_TYPE, &[dims[1]])?)?,
        ];
        // SAFETY: each tensor is packed, with the size of its descriptor.
        operation.run(operands, |raw, [dy, dbias]| unsafe {
            call!(miopenConvolutionBackwardBias(
                raw,
                ONE,
                full.as_raw(),
                dy,
                ZERO,
                channels.as_raw(),
                dbias
            ))
        })
    })
}

/// Both kernels assume NCHW, so a channels-last tensor becomes a large batch of single positions.
fn shapes(
    data_type: DataType,
    [outer, channels, inner]: [usize; 3],
) -> Result<(RawTensorDescriptor, RawTensorDescriptor)> {
    Ok((
        require::raw(data_type, &[outer, channels, 1, inner])?,
        require::raw(data_type, &[1, channels, 1, 1])?,
    ))
}
