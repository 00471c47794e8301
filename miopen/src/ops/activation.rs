//! Activation functions.

use std::ffi::c_void;

use binding::{call, ensure};
use miopen_sys::{
    miopenActivationDescriptor_t, miopenActivationMode_t, miopenHandle_t, miopenTensorDescriptor_t,
};

use super::operation::{Operand, Operation, Rows, WHOLE_BLOCKS};
use super::require;
use super::scalar::{ONE, ZERO};
use crate::element::Element;
use crate::error::Result;
use crate::handle::Handle;
use crate::tensor::{TensorDescriptor, TensorView, TensorViewMut};

/// A function applied to each element of a packed `f32` or `f16` tensor.
///
/// ```
/// use miopen::{Activation, Handle, Tensor};
///
/// let stream = hip::Stream::new(hip::Device::new(0)?)?;
/// let handle = Handle::new(&stream)?;
/// let mut x = Tensor::from_slice(&stream, &[3], &[-1.0f32, 0.5, 2.0])?;
///
/// Activation::Relu.forward_in_place(&handle, &mut x)?;
/// assert_eq!(x.to_vec(&stream)?, [0.0, 0.5, 2.0]);
/// # Ok::<(), miopen::Error>(())
/// ```
#[doc(alias = "miopenActivationDescriptor_t")]
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Activation {
    /// `x`
    Identity,
    /// `1 / (1 + exp(-x))`
    Sigmoid,
    /// `tanh(x)`
    Tanh,
    /// `outer * tanh(inner * x)`
    ScaledTanh {
        /// The factor on the argument.
        inner: f64,
        /// The factor on the result.
        outer: f64,
    },
    /// `max(0, x)`
    Relu,
    /// `ln(1 + exp(x))`
    Softplus,
    /// `|x|`
    Abs,
    /// `(shift + scale * x) ^ exponent`, and 0 where the base is not positive. Forward only.
    Power {
        /// Added to the scaled argument.
        shift: f64,
        /// The factor on the argument.
        scale: f64,
        /// The power.
        exponent: f64,
    },
    /// `min(ceiling, max(0, x))`
    ClippedRelu {
        /// The largest result.
        ceiling: f64,
    },
    /// `x` where it is positive, else `slope * x`.
    LeakyRelu {
        /// The slope below 0.
        slope: f64,
    },
    /// `x` where it is positive, else `alpha * (exp(x) - 1)`.
    Elu {
        /// The magnitude of the lower limit.
        alpha: f64,
    },
}

impl Activation {
    /// Computes `y = f(x)`. Both have the same dimensions and strides.
    #[doc(alias = "miopenActivationForward")]
    pub fn forward<'a, T: Element>(
        &self,
        handle: &Handle,
        x: impl Into<TensorView<'a, T>>,
        y: impl Into<TensorViewMut<'a, T>>,
    ) -> Result<()> {
        let (x, y) = (x.into(), y.into());
        Operation::perform(handle, "activation forward", |operation| {
            require::same("y", y.descriptor(), x.descriptor())?;
            let operands = &mut Operand::x_and_y(&x, y.into_data());
            // SAFETY: both tensors are packed, with at least as many elements as `row`.
            self.run(
                operation,
                x.descriptor(),
                operands,
                |raw, function, row, [x, y]| unsafe {
                    call!(miopenActivationForward(
                        raw, function, ONE, row, x, ZERO, row, y
                    ))
                },
            )
        })
    }

    /// Computes `x = f(x)`.
    pub fn forward_in_place<'a, T: Element>(
        &self,
        handle: &Handle,
        x: impl Into<TensorViewMut<'a, T>>,
    ) -> Result<()> {
        let x = x.into();
        Operation::perform(handle, "activation forward", |operation| {
            let (input, operands) = (*x.descriptor(), &mut [Operand::updated("x", x)]);
            // SAFETY: `row` is inside the tensor, and a thread writes only the elements that it read.
            self.run(
                operation,
                &input,
                operands,
                |raw, function, row, [x]| unsafe {
                    call!(miopenActivationForward(
                        raw, function, ONE, row, x, ZERO, row, x
                    ))
                },
            )
        })
    }

    /// Computes `dx = f'(x) * dy`, given the `y` of the forward pass.
    #[doc(alias = "miopenActivationBackward")]
    pub fn backward<'a, T: Element>(
        &self,
        handle: &Handle,
        x: impl Into<TensorView<'a, T>>,
        y: impl Into<TensorView<'a, T>>,
        dy: impl Into<TensorView<'a, T>>,
        dx: impl Into<TensorViewMut<'a, T>>,
    ) -> Result<()> {
        let (x, y, dy, dx) = (x.into(), y.into(), dy.into(), dx.into());
        Operation::perform(handle, "activation backward", |operation| {
            self.require_gradient()?;
            require::same("y", y.descriptor(), x.descriptor())?;
            require::same("dy", dy.descriptor(), x.descriptor())?;
            require::same("dx", dx.descriptor(), x.descriptor())?;
            let operands = &mut [
                Operand::input("x", x),
                Operand::input("y", y),
                Operand::input("dy", dy),
                Operand::output("dx", dx),
            ];
            // SAFETY: all four tensors are packed, with at least as many elements as `row`.
            self.run(
                operation,
                x.descriptor(),
                operands,
                |raw, function, row, [x, y, dy, dx]| unsafe {
                    call!(miopenActivationBackward(
                        raw, function, ONE, row, y, row, dy, row, x, ZERO, row, dx
                    ))
                },
            )
        })
    }

    /// Makes `call` with the descriptors of this function and of a row, on operands that are like `x`.
    ///
    /// MIOpen's cache key for a kernel joins the size and the height with nothing between them, so
    /// two heights could share a kernel. With rank 1 it reads past its own list of dimensions.
    #[inline(always)]
    fn run<const N: usize>(
        &self,
        operation: &Operation<'_>,
        x: &TensorDescriptor,
        operands: &mut [Operand<'_>; N],
        call: impl Fn(
            miopenHandle_t,
            miopenActivationDescriptor_t,
            miopenTensorDescriptor_t,
            [*mut c_void; N],
        ) -> Result<()>,
    ) -> Result<()> {
        require::data_type(x, require::FLOATS)?;
        require::packed("x", x)?;
        if x.is_empty() {
            return Ok(());
        }
        x.require_indexable()?;
        let kept = &operation.handle().descriptors;
        let function = kept.activation(self.parts())?;
        let on_row =
            |len, raw, pointers| call(raw, function, kept.row(x.data_type(), len)?, pointers);
        if !operation.handle().drops_partial_blocks() {
            return operation
                .run_borrowed(operands, |raw, pointers| on_row(x.len(), raw, pointers));
        }
        let rest = x.len() % WHOLE_BLOCKS;
        let (whole, size) = (x.len() - rest, x.data_type().size());
        if whole > 0 {
            operation.run_borrowed(operands, |raw, pointers| on_row(whole, raw, pointers))?;
        }
        if rest > 0 {
            let last = Rows {
                start: whole * size,
                count: 1,
                width: rest * size,
                padded_width: WHOLE_BLOCKS * size,
            };
            operation.run_padded(
                operands.each_mut().map(Operand::reborrow),
                last,
                |raw, pointers| on_row(WHOLE_BLOCKS, raw, pointers),
            )?;
        }
        Ok(())
    }

    pub(super) fn require_gradient(&self) -> Result<()> {
        ensure!(
            !matches!(self, Self::Power { .. }),
            NotSupported,
            "MIOpen's gradient of the power function ignores dy"
        );
        Ok(())
    }

    /// MIOpen's mode, and its alpha, beta and gamma.
    #[inline]
    pub(super) fn parts(&self) -> (miopenActivationMode_t, [f64; 3]) {
        use miopenActivationMode_t as Mode;
        match *self {
            Self::Identity => (Mode::miopenActivationPASTHRU, [0.0; 3]),
            Self::Sigmoid => (Mode::miopenActivationLOGISTIC, [0.0; 3]),
            Self::Tanh => (Mode::miopenActivationTANH, [1.0, 1.0, 0.0]),
            Self::ScaledTanh { inner, outer } => (Mode::miopenActivationTANH, [inner, outer, 0.0]),
            Self::Relu => (Mode::miopenActivationRELU, [0.0; 3]),
            Self::Softplus => (Mode::miopenActivationSOFTRELU, [0.0; 3]),
            Self::Abs => (Mode::miopenActivationABS, [0.0; 3]),
            Self::Power {
                shift,
                scale,
                exponent,
            } => (Mode::miopenActivationPOWER, [shift, scale, exponent]),
            Self::ClippedRelu { ceiling } => {
                (Mode::miopenActivationCLIPPEDRELU, [ceiling, 0.0, 0.0])
            }
            Self::LeakyRelu { slope } => (Mode::miopenActivationLEAKYRELU, [slope, 0.0, 0.0]),
            Self::Elu { alpha } => (Mode::miopenActivationELU, [alpha, 0.0, 0.0]),
        }
    }
}
