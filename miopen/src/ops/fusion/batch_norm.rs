//! Batch normalisation and an activation in one kernel.

use std::cell::OnceCell;
use std::ptr::null;

use binding::{call, ensure};
use miopen_sys::{
    miopenFusionOpDescriptor_t, miopenFusionPlanDescriptor_t, miopenTensorDescriptor_t,
};

use super::plan::{Plan, bind_activation};
use crate::element::Element;
use crate::error::Result;
use crate::handle::Handle;
use crate::ops::activation::Activation;
use crate::ops::batch_norm::{Affine, BatchNorm, Moments, Problem};
use crate::ops::operation::{Operand, Operation};
use crate::ops::require;
use crate::ops::reserve::Reserve;
use crate::ops::scalar::{ONE, ZERO};
use crate::tensor::{TensorDescriptor, TensorView, TensorViewMut};

/// `y = activation(batch_norm(x))` in one kernel, for contiguous `f32` or `f16` tensors.
///
/// Each pass is compiled when it is first used, which cannot be during a capture, and then runs
/// only on that handle. To train on images of more than 512 positions, their number must be a
/// multiple of 4.
#[derive(Debug)]
pub struct FusedBatchNorm {
    norm: BatchNorm,
    activation: Activation,
    problem: Problem,
    inference: OnceCell<Plan<2>>,
    training: OnceCell<Plan<2>>,
    backward: OnceCell<Plan<2>>,
}

impl FusedBatchNorm {
    /// The pair for inputs with this descriptor.
    pub fn new(norm: BatchNorm, activation: Activation, x: &TensorDescriptor) -> Result<Self> {
        let problem = require::contiguous_floats("x", x)
            .and_then(|()| norm.problem(x))
            .map_err(|error| error.context("fused batch norm"))?;
        Ok(Self {
            norm,
            activation,
            problem,
            inference: OnceCell::new(),
            training: OnceCell::new(),
            backward: OnceCell::new(),
        })
    }

    /// Computes `y` with the running statistics.
    #[doc(
        alias = "miopenCreateOpBatchNormInference",
        alias = "miopenCreateOpActivationForward"
    )]
    pub fn forward<'a, T: Element>(
        &self,
        handle: &Handle,
        x: impl Into<TensorView<'a, T>>,
        affine: Affine<impl Into<TensorView<'a, f32>>>,
        running: Moments<impl Into<TensorView<'a, f32>>>,
        y: impl Into<TensorViewMut<'a, T>>,
    ) -> Result<()> {
        let (x, mut y) = (x.into(), y.into());
        Operation::perform(handle, "fused batch norm forward", |operation| {
            if handle.drops_partial_blocks() {
                // The fused kernel has a thread for each position, in blocks of 256.
                require::same("x", x.descriptor(), &self.problem.input)?;
                let affine = Affine {
                    scale: affine.scale.into(),
                    bias: affine.bias.into(),
                };
                let running = Moments {
                    mean: running.mean.into(),
                    variance: running.variance.into(),
                };
                self.norm.forward(handle, x, affine, running, &mut y)?;
                return self.activation.forward_in_place(handle, y);
            }
            let [x, scale, bias, mean, variance, y] =
                self.problem.inference_operands(x, affine, running, y)?;
            // SAFETY: both operations are stored, and each operand was checked against the problem.
            unsafe {
                let plan = self.compiled(&self.inference, handle, |plan, [norm, activation]| {
                    call!(miopenCreateOpBatchNormInference(
                        plan,
                        norm,
                        self.norm.mode,
                        self.problem.raw_parameters.as_raw()
                    ))?;
                    call!(miopenCreateOpActivationForward(
                        plan,
                        activation,
                        self.activation.parts().0
                    ))
                })?;
                let operands = [x, scale, bias, mean, variance, y, Operand::ABSENT];
                plan.execute(
                    operation,
                    self.ends(),
                    operands,
                    |args, [norm, activation], [x, scale, bias, mean, variance, y, _]| {
                        call!(miopenSetOpArgsBatchNormInference(
                            args,
                            norm,
                            ONE,
                            ZERO,
                            scale,
                            bias,
                            mean,
                            variance,
                            self.norm.epsilon
                        ))?;
                        bind_activation(args, activation, self.activation)?;
                        Ok([x, y])
                    },
                )
            }
        })
    }

    /// Computes `y` as [`BatchNorm::forward_training`] and then the activation would.
    #[doc(alias = "miopenCreateOpBatchNormForward")]
    pub fn forward_training<'a, T: Element>(
        &self,
        handle: &Handle,
        x: impl Into<TensorView<'a, T>>,
        affine: Affine<impl Into<TensorView<'a, f32>>>,
        running: Moments<impl Into<TensorViewMut<'a, f32>>>,
        y: impl Into<TensorViewMut<'a, T>>,
        reserve: &mut Reserve,
    ) -> Result<()> {
        Operation::perform(handle, "fused batch norm forward", |operation| {
            self.require_whole_reads()?;
            let BatchNorm {
                mode,
                epsilon,
                momentum,
            } = self.norm;
            let [x, scale, bias, mean, variance, y] =
                self.problem
                    .training_operands(x.into(), affine, running, y.into())?;
            // SAFETY: both operations are stored, each operand was checked against the problem,
            // and the reserve has room for two sets of parameters.
            reserve.fill(handle, self.norm.origin(&self.problem), |saved| unsafe {
                let plan = self.compiled(&self.training, handle, |plan, [norm, activation]| {
                    call!(miopenCreateOpBatchNormForward(plan, norm, mode, true))?;
                    call!(miopenCreateOpActivationForward(
                        plan,
                        activation,
                        self.activation.parts().0
                    ))
                })?;
                let operands = [
                    x,
                    scale,
                    bias,
                    mean,
                    variance,
                    y,
                    Operand::scratch("the reserve", saved),
                    Operand::ABSENT,
                ];
                plan.execute(
                    operation,
                    self.ends(),
                    operands,
                    |args, [norm, activation], [x, scale, bias, mean, variance, y, saved, _]| {
                        let [saved_mean, saved_inverse] = self.problem.split_saved(saved);
                        call!(miopenSetOpArgsBatchNormForward(
                            args,
                            norm,
                            ONE,
                            ZERO,
                            scale,
                            bias,
                            saved_mean,
                            saved_inverse,
                            mean,
                            variance,
                            momentum,
                            epsilon
                        ))?;
                        bind_activation(args, activation, self.activation)?;
                        Ok([x, y])
                    },
                )
            })
        })
    }

    /// Computes `dx`, and the gradients of the scale and the bias. Only the spatial mode has this.
    #[doc(
        alias = "miopenCreateOpBatchNormBackward",
        alias = "miopenCreateOpActivationBackward"
    )]
    #[expect(clippy::too_many_arguments, reason = "each is a tensor of the C call")]
    pub fn backward<'a, T: Element>(
        &self,
        handle: &Handle,
        x: impl Into<TensorView<'a, T>>,
        affine: Affine<impl Into<TensorView<'a, f32>>>,
        y: impl Into<TensorView<'a, T>>,
        dy: impl Into<TensorView<'a, T>>,
        dx: impl Into<TensorViewMut<'a, T>>,
        gradients: Affine<impl Into<TensorViewMut<'a, f32>>>,
        reserve: &Reserve,
    ) -> Result<()> {
        Operation::perform(handle, "fused batch norm backward", |operation| {
            self.activation.require_gradient()?;
            self.require_whole_reads()?;
            ensure!(
                self.norm.is_spatial(),
                NotSupported,
                "MIOpen's kernel for the per-activation mode does not compile; run the two backward passes one by one"
            );
            let (problem, (mode, [alpha, beta, gamma])) = (&self.problem, self.activation.parts());
            let [dx, dscale, dbias] = problem.gradient_operands(dx.into(), gradients)?;
            let operands = [
                problem.input("x", x.into())?,
                problem.parameter("scale", affine.scale)?,
                problem.parameter("bias", affine.bias)?,
                problem.input("y", y.into())?,
                problem.input("dy", dy.into())?,
                dx,
                dscale,
                dbias,
                Operand::saved(
                    "the reserve",
                    reserve.filled_by(&self.norm.origin(problem))?,
                ),
                Operand::ABSENT,
            ];
            // SAFETY: both operations are stored, each operand was checked against the problem,
            // and the reserve has two sets of parameters.
            unsafe {
                let plan = self.compiled(&self.backward, handle, |plan, [norm, activation]| {
                    call!(miopenCreateOpBatchNormBackward(plan, norm, self.norm.mode))?;
                    call!(miopenCreateOpActivationBackward(plan, activation, mode))
                })?;
                plan.execute(
                    operation,
                    self.ends(),
                    operands,
                    |args,
                     [norm, activation],
                     [x, scale, bias, y, dy, dx, dscale, dbias, saved, _]| {
                        let [saved_mean, saved_inverse] = problem.split_saved(saved);
                        call!(miopenSetOpArgsBatchNormBackward(
                            args,
                            norm,
                            ONE,
                            ZERO,
                            x,
                            scale,
                            bias,
                            dscale,
                            dbias,
                            saved_mean,
                            saved_inverse
                        ))?;
                        call!(miopenSetOpArgsActivBackward(
                            args,
                            activation,
                            ONE,
                            ZERO,
                            y,
                            null(),
                            alpha,
                            beta,
                            gamma
                        ))?;
                        Ok([dy, dx])
                    },
                )
            }
        })
    }

    /// On large images the training kernels read four positions at once, even past the tensor's end.
    fn require_whole_reads(&self) -> Result<()> {
        let x = &self.problem.input;
        let positions: usize = x.lengths()[2..].iter().product();
        ensure!(
            !self.norm.is_spatial() || positions <= 512 || positions.is_multiple_of(4),
            NotSupported,
            "MIOpen's kernel would read past the end of {x}, whose {positions} positions are more than 512 and not a multiple of 4; run the two operations one by one"
        );
        Ok(())
    }

    fn ends(&self) -> [miopenTensorDescriptor_t; 2] {
        [self.problem.raw_input.as_raw(); 2]
    }

    /// # Safety
    /// `add` stores the operations that it adds to the plan.
    unsafe fn compiled<'p>(
        &self,
        slot: &'p OnceCell<Plan<2>>,
        handle: &Handle,
        add: impl FnOnce(
            miopenFusionPlanDescriptor_t,
            &mut [miopenFusionOpDescriptor_t; 2],
        ) -> Result<()>,
    ) -> Result<&'p Plan<2>> {
        if let Some(plan) = slot.get() {
            return Ok(plan);
        }
        // SAFETY: the descriptor is alive, and the caller vouches for `add`.
        let plan = unsafe { Plan::compile(handle, self.problem.raw_input.as_raw(), add) }?;
        Ok(slot.get_or_init(|| plan))
    }
}
