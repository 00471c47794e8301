//! Convolution, bias and activation in one kernel.

use binding::{call, ensure};

use super::plan::{Plan, bind_activation};
use crate::element::{DataType, Element};
use crate::error::Result;
use crate::handle::Handle;
use crate::ops::activation::Activation;
use crate::ops::convolution::{Convolution, Problem};
use crate::ops::operation::{Operand, Operation};
use crate::ops::require;
use crate::ops::scalar::{ONE, ZERO};
use crate::tensor::{TensorDescriptor, TensorView, TensorViewMut};

/// `y = activation(convolution(x, w) + bias)` in one kernel, for the `f32` or `f16` tensors of a
/// [`Convolution`]. Channels-last ones need ROCm 6.4.
///
/// MIOpen has such kernels only for some shapes on some devices. Where [`new`](Self::new) fails
/// with [`ErrorKind::NotSupported`](crate::ErrorKind::NotSupported), run the three one by one.
#[doc(
    alias = "miopenCreateFusionPlan",
    alias = "miopenCreateOpConvForward",
    alias = "miopenCreateOpBiasForward"
)]
#[derive(Debug)]
pub struct FusedConvolution {
    problem: Problem,
    bias: TensorDescriptor,
    activation: Activation,
    plan: Plan<3>,
}

impl FusedConvolution {
    /// Compiles the kernel, which then runs only on this handle.
    ///
    /// # Errors
    /// [`NotSupported`](crate::ErrorKind::NotSupported) where MIOpen has no fused kernel, which
    /// depends on the device. Run the three operations instead.
    #[doc(alias = "miopenCompileFusionPlan")]
    pub fn new(
        handle: &Handle,
        convolution: &Convolution,
        activation: Activation,
        x: &TensorDescriptor,
        w: &TensorDescriptor,
    ) -> Result<Self> {
        Operation::perform(handle, "fused convolution", |_| {
            require::data_type(x, require::FLOATS)?;
            if handle.defects.lacks_bf16_and_channels_last {
                require::contiguous("x", x)?;
                require::contiguous("w", w)?;
            }
            let problem = Problem::new(convolution, x, w)?;
            ensure!(
                !problem.transposed && x.rank() < 5,
                NotSupported,
                "MIOpen fuses neither transposed nor 3D convolutions"
            );
            // The other fused kernels either know of groups, or decline them. MIOpen tells the layout
            // from the strides, so a tensor that is in both may count as contiguous.
            let may_be_direct = x.data_type() == DataType::F32 && x.is_contiguous();
            ensure!(
                w.lengths()[1] == x.lengths()[1] || !may_be_direct,
                NotSupported,
                "MIOpen's fused kernel for contiguous f32 ignores groups, and would read past the end of w, {w}"
            );
            let channels = problem.y.lengths()[1];
            let raw_bias = require::raw(x.data_type(), &[1, channels, 1, 1])?;
            let (conv, [input, filter, _]) = problem.raw();
            // SAFETY: the descriptors are alive, and the plan copies them.
            let plan = unsafe {
                Plan::compile(handle, input, |plan, [conv_op, bias_op, activation_op]| {
                    call!(miopenCreateOpConvForward(plan, conv_op, conv, filter))?;
                    call!(miopenCreateOpBiasForward(plan, bias_op, raw_bias.as_raw()))?;
                    call!(miopenCreateOpActivationForward(
                        plan,
                        activation_op,
                        activation.parts().0
                    ))
                })
            }?;
            Ok(Self {
                problem,
                bias: TensorDescriptor::new(x.data_type(), &[channels])?,
                activation,
                plan,
            })
        })
    }

    /// The descriptor of `y`.
    pub fn output(&self) -> &TensorDescriptor {
        &self.problem.y
    }

    /// Computes `y`. The bias is `[channels]`.
    #[doc(
        alias = "miopenExecuteFusionPlan",
        alias = "miopenExecuteFusionPlan_v2"
    )]
    pub fn forward<'a, T: Element>(
        &self,
        handle: &Handle,
        x: impl Into<TensorView<'a, T>>,
        w: impl Into<TensorView<'a, T>>,
        bias: impl Into<TensorView<'a, T>>,
        y: impl Into<TensorViewMut<'a, T>>,
    ) -> Result<()> {
        Operation::perform(handle, "fused convolution", |operation| {
            let operands = [
                Operand::input("x", x.into()).fitting(&self.problem.x)?,
                Operand::input("w", w.into()).fitting(&self.problem.w)?,
                Operand::input("bias", bias.into()).fitting(&self.bias)?,
                Operand::output("y", y.into()).fitting(&self.problem.y)?,
                Operand::ABSENT,
            ];
            let (_, [from, _, to]) = self.problem.raw();
            // SAFETY: each tensor was just checked against the descriptor that was compiled.
            unsafe {
                self.plan.execute(
                    operation,
                    [from, to],
                    operands,
                    |args, [conv_op, bias_op, activation_op], [x, w, bias, y, _]| {
                        call!(miopenSetOpArgsConvForward(args, conv_op, ONE, ZERO, w))?;
                        call!(miopenSetOpArgsBiasForward(args, bias_op, ONE, ZERO, bias))?;
                        bind_activation(args, activation_op, self.activation)?;
                        Ok([x, y])
                    },
                )
            }
        })
    }
}
