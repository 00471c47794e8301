//! Batch normalisation.

use std::ffi::c_void;

use binding::{call, ensure};
use miopen_sys::miopenBatchNormMode_t;

use super::operation::{Operand, Operation};
use super::repairs::OddImages;
use super::reserve::{Origin, Reserve};
use super::scalar::{ONE, ZERO};
use super::{require, window};
use crate::element::{DataType, Element};
use crate::error::Result;
use crate::handle::Handle;
use crate::tensor::{Layout, RawTensorDescriptor, TensorDescriptor, TensorView, TensorViewMut};

/// The learned pair of a [`BatchNorm`], or its gradients: `Affine { scale: &scale, bias: &bias }`.
#[derive(Clone, Copy, Debug)]
pub struct Affine<V> {
    /// The factor on the normalised value.
    pub scale: V,
    /// Added after the factor.
    pub bias: V,
}

/// The running statistics of a [`BatchNorm`]: `Moments { mean: &mean, variance: &variance }`.
#[derive(Clone, Copy, Debug)]
pub struct Moments<V> {
    /// The mean.
    pub mean: V,
    /// The variance, unbiased.
    pub variance: V,
}

/// Batch normalisation of an `f32`, `f16` or `bf16` tensor with a batch and channels.
///
/// `y = scale * (x - mean) / sqrt(variance + epsilon) + bias`. Those four are always `f32`, with
/// the descriptor that [`parameters`](Self::parameters) gives.
///
/// The tensor is contiguous, or in the spatial mode channels-last. That and `bf16` need ROCm 6.4, and
/// channels-last inference ROCm 7 on most devices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BatchNorm {
    pub(super) mode: miopenBatchNormMode_t,
    pub(super) epsilon: f64,
    pub(super) momentum: f64,
}

/// The descriptors of one checked problem.
#[derive(Debug)]
pub(super) struct Problem {
    pub(super) input: TensorDescriptor,
    parameters: TensorDescriptor,
    pub(super) raw_input: RawTensorDescriptor,
    pub(super) raw_parameters: RawTensorDescriptor,
    odd_images: Option<OddImages>,
}

impl BatchNorm {
    /// One mean for each channel, as after a convolution.
    pub fn spatial() -> Self {
        Self {
            mode: miopenBatchNormMode_t::miopenBNSpatial,
            epsilon: 1e-5,
            momentum: 0.1,
        }
    }

    /// One mean for each channel and position.
    pub fn per_activation() -> Self {
        Self {
            mode: miopenBatchNormMode_t::miopenBNPerActivation,
            ..Self::spatial()
        }
    }

    /// Added to the variance. The default is 0.00001.
    #[must_use]
    pub fn epsilon(self, epsilon: f64) -> Self {
        Self { epsilon, ..self }
    }

    /// The weight of a batch in the running statistics, from 0 to 1. The default is 0.1.
    #[must_use]
    pub fn momentum(self, momentum: f64) -> Self {
        Self { momentum, ..self }
    }

    /// The descriptor of the scale, bias, mean and variance for this `x`: its channels, or all of
    /// its dimensions but the batch.
    #[doc(alias = "miopenDeriveBNTensorDescriptor")]
    pub fn parameters(&self, x: &TensorDescriptor) -> Result<TensorDescriptor> {
        require::axis(x, 1)?;
        let end = if self.is_spatial() { 2 } else { x.rank() };
        TensorDescriptor::new(DataType::F32, &x.lengths()[1..end])
    }

    /// Computes `y` with the running statistics.
    #[doc(alias = "miopenBatchNormalizationForwardInference")]
    pub fn forward<'a, T: Element>(
        &self,
        handle: &Handle,
        x: impl Into<TensorView<'a, T>>,
        affine: Affine<impl Into<TensorView<'a, f32>>>,
        running: Moments<impl Into<TensorView<'a, f32>>>,
        y: impl Into<TensorViewMut<'a, T>>,
    ) -> Result<()> {
        let x = x.into();
        Operation::perform(handle, "batch norm forward", |operation| {
            let problem = self.problem_for(handle, x.descriptor())?;
            let (shape, parameters) = (problem.raw_input.as_raw(), problem.raw_parameters.as_raw());
            let operands = problem.inference_operands(x, affine, running, y.into())?;
            // SAFETY: each operand was checked against `shape` or `parameters`, and the
            // parameters are only read.
            operation.run(
                operands,
                |raw, [x, scale, bias, mean, variance, y]| unsafe {
                    call!(miopenBatchNormalizationForwardInference(
                        raw,
                        self.mode,
                        ONE,
                        ZERO,
                        shape,
                        x,
                        shape,
                        y,
                        parameters,
                        scale,
                        bias,
                        mean,
                        variance,
                        self.epsilon
                    ))
                },
            )
        })
    }

    /// Computes `y` with the batch's own statistics, moves the running ones towards them, and
    /// keeps what [`backward`](Self::backward) needs.
    #[doc(alias = "miopenBatchNormalizationForwardTraining")]
    pub fn forward_training<'a, T: Element>(
        &self,
        handle: &Handle,
        x: impl Into<TensorView<'a, T>>,
        affine: Affine<impl Into<TensorView<'a, f32>>>,
        running: Moments<impl Into<TensorViewMut<'a, f32>>>,
        y: impl Into<TensorViewMut<'a, T>>,
        reserve: &mut Reserve,
    ) -> Result<()> {
        let x = x.into();
        Operation::perform(handle, "batch norm forward", |operation| {
            let problem = self.problem_for(handle, x.descriptor())?;
            let (shape, parameters) = (problem.raw_input.as_raw(), problem.raw_parameters.as_raw());
            let [x, scale, bias, mean, variance, y] =
                problem.training_operands(x, affine, running, y.into())?;
            reserve.fill(handle, self.origin(&problem), |saved| {
                let operands = [
                    x,
                    scale,
                    bias,
                    mean,
                    variance,
                    y,
                    Operand::scratch("the reserve", saved),
                ];
                operation.run(
                    operands,
                    |raw, [x, scale, bias, mean, variance, y, saved]| {
                        let [saved_mean, saved_inverse] = problem.split_saved(saved);
                        let odd = problem
                            .odd_images
                            .filter(OddImages::affect_the_forward_pass);
                        // SAFETY: each operand was checked against `shape` or `parameters`, the reserve
                        // has room for two sets of parameters, and the scale and bias are only read.
                        unsafe {
                            if let Some(images) = odd {
                                let tensors =
                                    [x, scale, bias, mean, variance, y, saved_mean, saved_inverse];
                                return images.forward(
                                    handle,
                                    tensors,
                                    [self.momentum, self.epsilon],
                                );
                            }
                            call!(miopenBatchNormalizationForwardTraining(
                                raw,
                                self.mode,
                                ONE,
                                ZERO,
                                shape,
                                x,
                                shape,
                                y,
                                parameters,
                                scale,
                                bias,
                                self.momentum,
                                mean,
                                variance,
                                self.epsilon,
                                saved_mean,
                                saved_inverse
                            ))
                        }
                    },
                )
            })
        })
    }

    /// Computes `dx`, and the gradients of the scale and the bias.
    #[doc(alias = "miopenBatchNormalizationBackward")]
    #[expect(clippy::too_many_arguments, reason = "each is a tensor of the C call")]
    pub fn backward<'a, T: Element>(
        &self,
        handle: &Handle,
        x: impl Into<TensorView<'a, T>>,
        scale: impl Into<TensorView<'a, f32>>,
        dy: impl Into<TensorView<'a, T>>,
        dx: impl Into<TensorViewMut<'a, T>>,
        gradients: Affine<impl Into<TensorViewMut<'a, f32>>>,
        reserve: &Reserve,
    ) -> Result<()> {
        let x = x.into();
        Operation::perform(handle, "batch norm backward", |operation| {
            let problem = self.problem_for(handle, x.descriptor())?;
            let (shape, parameters) = (problem.raw_input.as_raw(), problem.raw_parameters.as_raw());
            let [dx, dscale, dbias] = problem.gradient_operands(dx.into(), gradients)?;
            let (x, scale, dy) = (
                problem.input("x", x)?,
                problem.parameter("scale", scale)?,
                problem.input("dy", dy.into())?,
            );
            let saved = Operand::saved("the reserve", reserve.filled_by(&self.origin(&problem))?);
            let operands = [x, scale, dy, dx, dscale, dbias, saved];
            operation.run(operands, |raw, [x, scale, dy, dx, dscale, dbias, saved]| {
                let [saved_mean, saved_inverse] = problem.split_saved(saved);
                // SAFETY: each operand was checked against `shape` or `parameters`, and the reserve
                // has two sets of parameters.
                unsafe {
                    if let Some(images) = problem.odd_images {
                        let tensors = [x, scale, dy, dx, dscale, dbias, saved_mean, saved_inverse];
                        return images.backward(handle, tensors);
                    }
                    call!(miopenBatchNormalizationBackward(
                        raw,
                        self.mode,
                        ONE,
                        ZERO,
                        ONE,
                        ZERO,
                        shape,
                        x,
                        shape,
                        dy,
                        shape,
                        dx,
                        parameters,
                        scale,
                        dscale,
                        dbias,
                        self.epsilon,
                        saved_mean,
                        saved_inverse
                    ))
                }
            })
        })
    }

    pub(super) fn is_spatial(&self) -> bool {
        self.mode == miopenBatchNormMode_t::miopenBNSpatial
    }

    pub(super) fn origin(&self, problem: &Problem) -> Origin {
        Origin::new(
            "batch norm",
            &problem.input,
            (self.mode, self.epsilon.to_bits()),
            2 * problem.saved_stride(),
        )
    }

    fn problem_for(&self, handle: &Handle, x: &TensorDescriptor) -> Result<Problem> {
        if handle.defects.lacks_bf16_and_channels_last {
            require::contiguous_floats("x", x).map_err(|error| error.context("before ROCm 6.4"))?;
        }
        self.problem(x)
    }

    pub(super) fn problem(&self, x: &TensorDescriptor) -> Result<Problem> {
        ensure!(
            self.epsilon >= 0.0,
            InvalidValue,
            "epsilon is {}, but must not be negative",
            self.epsilon
        );
        ensure!(
            (0.0..=1.0).contains(&self.momentum),
            InvalidValue,
            "the momentum is {}, but must be from 0 to 1",
            self.momentum
        );
        require::data_type(x, &[DataType::F32, DataType::F16, DataType::BF16])?;
        let is_last = self.is_spatial() && !x.is_contiguous() && x.has_layout(Layout::ChannelsLast);
        let layout = if is_last {
            Layout::ChannelsLast
        } else {
            require::contiguous("x", x)?;
            Layout::ChannelsFirst
        };
        require::axis(x, 1)?;
        x.require_indexable()?;
        let dims @ [_, channels, positions] = [
            x.lengths()[0],
            x.lengths()[1],
            x.lengths()[2..].iter().product(),
        ];
        let own_positions = if self.is_spatial() { 1 } else { positions };
        Ok(Problem {
            input: *x,
            parameters: self.parameters(x)?,
            raw_input: window::raw(&TensorDescriptor::new(x.data_type(), &dims)?, layout)?,
            odd_images: OddImages::new(x.data_type(), dims)
                .filter(|_| self.is_spatial() && !is_last),
            raw_parameters: require::raw(DataType::F32, &[1, channels, 1, own_positions])?,
        })
    }
}

impl Problem {
    /// The distance in bytes from the saved means to the saved inverse deviations.
    fn saved_stride(&self) -> usize {
        (self.parameters.len() * size_of::<f32>()).next_multiple_of(256)
    }

    pub(super) fn split_saved(&self, saved: *mut c_void) -> [*mut c_void; 2] {
        [saved, saved.wrapping_byte_add(self.saved_stride())]
    }

    pub(super) fn input<'a, T: Element>(
        &self,
        name: &'static str,
        view: TensorView<'a, T>,
    ) -> Result<Operand<'a>> {
        Operand::input(name, view).fitting(&self.input)
    }

    fn output<'a, T: Element>(
        &self,
        name: &'static str,
        view: TensorViewMut<'a, T>,
    ) -> Result<Operand<'a>> {
        Operand::output(name, view).fitting(&self.input)
    }

    pub(super) fn parameter<'a>(
        &self,
        name: &'static str,
        view: impl Into<TensorView<'a, f32>>,
    ) -> Result<Operand<'a>> {
        Operand::input(name, view.into()).fitting(&self.parameters)
    }

    fn parameter_mut<'a>(
        &self,
        name: &'static str,
        view: impl Into<TensorViewMut<'a, f32>>,
        role: fn(&'static str, TensorViewMut<'a, f32>) -> Operand<'a>,
    ) -> Result<Operand<'a>> {
        role(name, view.into()).fitting(&self.parameters)
    }

    /// `x`, the scale, the bias, the mean, the variance and `y`.
    pub(super) fn inference_operands<'a, T: Element>(
        &self,
        x: TensorView<'a, T>,
        affine: Affine<impl Into<TensorView<'a, f32>>>,
        running: Moments<impl Into<TensorView<'a, f32>>>,
        y: TensorViewMut<'a, T>,
    ) -> Result<[Operand<'a>; 6]> {
        Ok([
            self.input("x", x)?,
            self.parameter("scale", affine.scale)?,
            self.parameter("bias", affine.bias)?,
            self.parameter("mean", running.mean)?,
            self.parameter("variance", running.variance)?,
            self.output("y", y)?,
        ])
    }

    /// As for inference, but with statistics that are updated.
    pub(super) fn training_operands<'a, T: Element>(
        &self,
        x: TensorView<'a, T>,
        affine: Affine<impl Into<TensorView<'a, f32>>>,
        running: Moments<impl Into<TensorViewMut<'a, f32>>>,
        y: TensorViewMut<'a, T>,
    ) -> Result<[Operand<'a>; 6]> {
        ensure!(
            self.input.len() > self.parameters.len(),
            ShapeMismatch,
            "x is {}, but a variance needs more than one value for each mean",
            self.input
        );
        Ok([
            self.input("x", x)?,
            self.parameter("scale", affine.scale)?,
            self.parameter("bias", affine.bias)?,
            self.parameter_mut("mean", running.mean, Operand::updated)?,
            self.parameter_mut("variance", running.variance, Operand::updated)?,
            self.output("y", y)?,
        ])
    }

    /// `dx`, and the gradients of the scale and the bias.
    pub(super) fn gradient_operands<'a, T: Element>(
        &self,
        dx: TensorViewMut<'a, T>,
        gradients: Affine<impl Into<TensorViewMut<'a, f32>>>,
    ) -> Result<[Operand<'a>; 3]> {
        Ok([
            self.output("dx", dx)?,
            self.parameter_mut("dscale", gradients.scale, Operand::output)?,
            self.parameter_mut("dbias", gradients.bias, Operand::output)?,
        ])
    }
}
