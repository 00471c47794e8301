//! Softmax.

use binding::call;
use miopen_sys::{miopenSoftmaxAlgorithm_t, miopenSoftmaxMode_t};

use super::operation::{Operand, Operation};
use super::require;
use super::scalar::{ONE, ZERO};
use crate::element::Element;
use crate::error::Result;
use crate::handle::Handle;
use crate::tensor::{RawTensorDescriptor, TensorDescriptor, TensorView, TensorViewMut};

const MODE: miopenSoftmaxMode_t = miopenSoftmaxMode_t::MIOPEN_SOFTMAX_MODE_CHANNEL;

/// Softmax along one axis of a packed `f32` or `f16` tensor.
///
/// For MIOpen's instance mode, reshape the tensor to two dimensions and take axis 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Softmax {
    axis: usize,
    algorithm: miopenSoftmaxAlgorithm_t,
}

impl Softmax {
    /// Probabilities. The maximum is subtracted first, so large values do not overflow.
    pub fn new(axis: usize) -> Self {
        Self {
            axis,
            algorithm: miopenSoftmaxAlgorithm_t::MIOPEN_SOFTMAX_ACCURATE,
        }
    }

    /// Probabilities, without subtracting the maximum.
    pub fn fast(axis: usize) -> Self {
        Self {
            axis,
            algorithm: miopenSoftmaxAlgorithm_t::MIOPEN_SOFTMAX_FAST,
        }
    }

    /// The logarithms of the probabilities.
    pub fn log(axis: usize) -> Self {
        Self {
            axis,
            algorithm: miopenSoftmaxAlgorithm_t::MIOPEN_SOFTMAX_LOG,
        }
    }

    /// Computes `y`, which has the dimensions and strides of `x`.
    #[doc(alias = "miopenSoftmaxForward", alias = "miopenSoftmaxForward_V2")]
    pub fn forward<'a, T: Element>(
        &self,
        handle: &Handle,
        x: impl Into<TensorView<'a, T>>,
        y: impl Into<TensorViewMut<'a, T>>,
    ) -> Result<()> {
        let (x, y) = (x.into(), y.into());
        Operation::perform(handle, "softmax forward", |operation| {
            require::same("y", y.descriptor(), x.descriptor())?;
            let shape = self.raw_shape("x", x.descriptor())?;
            let shape = shape.as_raw();
            // SAFETY: both tensors are packed, with as many elements as `shape`.
            operation.run(
                [Operand::input("x", x), Operand::output("y", y)],
                |raw, [x, y]| unsafe {
                    call!(miopenSoftmaxForward_V2(
                        raw,
                        ONE,
                        shape,
                        x,
                        ZERO,
                        shape,
                        y,
                        self.algorithm,
                        MODE
                    ))
                },
            )
        })
    }

    /// Computes `dx`, given the `y` of the forward pass.
    #[doc(alias = "miopenSoftmaxBackward", alias = "miopenSoftmaxBackward_V2")]
    pub fn backward<'a, T: Element>(
        &self,
        handle: &Handle,
        y: impl Into<TensorView<'a, T>>,
        dy: impl Into<TensorView<'a, T>>,
        dx: impl Into<TensorViewMut<'a, T>>,
    ) -> Result<()> {
        let (y, dy, dx) = (y.into(), dy.into(), dx.into());
        Operation::perform(handle, "softmax backward", |operation| {
            require::same("dy", dy.descriptor(), y.descriptor())?;
            require::same("dx", dx.descriptor(), y.descriptor())?;
            let shape = self.raw_shape("y", y.descriptor())?;
            let shape = shape.as_raw();
            let operands = [
                Operand::input("y", y),
                Operand::input("dy", dy),
                Operand::output("dx", dx),
            ];
            // SAFETY: all three tensors are packed, with as many elements as `shape`.
            operation.run(operands, |raw, [y, dy, dx]| unsafe {
                call!(miopenSoftmaxBackward_V2(
                    raw,
                    ONE,
                    shape,
                    y,
                    shape,
                    dy,
                    ZERO,
                    shape,
                    dx,
                    self.algorithm,
                    MODE
                ))
            })
        })
    }

    /// MIOpen takes every packed tensor for NCHW, so the axis is made the channels of one.
    fn raw_shape(&self, name: &str, tensor: &TensorDescriptor) -> Result<RawTensorDescriptor> {
        require::data_type(tensor, require::FLOATS)?;
        let [outer, len, inner] = require::around_axis(name, tensor, self.axis)?;
        require::raw(tensor.data_type(), &[outer, len, 1, inner])
    }
}
