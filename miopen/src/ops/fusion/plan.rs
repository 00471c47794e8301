//! A compiled chain of two or three operations.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use binding::{Owned, Shared, call, create, ensure};
use miopen_sys::{
    miopenConvFwdAlgorithm_t, miopenFusionDirection_t, miopenFusionOpDescriptor_t,
    miopenFusionPlanDescriptor, miopenFusionPlanDescriptor_t, miopenHandle, miopenOperatorArgs_t,
    miopenTensorDescriptor_t,
};

use crate::error::{Error, Result};
use crate::handle::Handle;
use crate::ops::activation::Activation;
use crate::ops::operation::{Operand, Operation};
use crate::ops::scalar::{ONE, ZERO};

/// A plan and its `N` operations, which it owns.
#[derive(Debug)]
pub(super) struct Plan<const N: usize> {
    raw: Owned<miopenFusionPlanDescriptor>,
    ops: [miopenFusionOpDescriptor_t; N],
    /// Its kernel stays loaded for queued work only because this handle's cache has it too.
    context: Arc<Shared<miopenHandle>>,
    /// `None` where MIOpen has only the older function, which takes no workspace.
    workspace_bytes: Option<usize>,
}

// SAFETY: the operations belong to the plan, and move with it.
unsafe impl<const N: usize> Send for Plan<N> {}

impl<const N: usize> Plan<N> {
    /// # Safety
    /// `input` is a live descriptor, and `add` stores the operations that it adds to the plan.
    pub(super) unsafe fn compile(
        handle: &Handle,
        input: miopenTensorDescriptor_t,
        add: impl FnOnce(
            miopenFusionPlanDescriptor_t,
            &mut [miopenFusionOpDescriptor_t; N],
        ) -> Result<()>,
    ) -> Result<Self> {
        handle.bound.forbid_capture("compiling a fusion plan")?;
        // SAFETY: the functions are a pair, and the caller vouches for the descriptor.
        let raw = unsafe {
            create!(
                miopenCreateFusionPlan(miopenFusionDirection_t::miopenVerticalFusion, input),
                miopenDestroyFusionPlan
            )
        }?;
        let (mut ops, mut workspace_bytes) = ([null_mut(); N], takes_workspace().then_some(0));
        add(raw.as_raw(), &mut ops)?;
        // SAFETY: the plan is alive. If MIOpen times candidates, it does so on memory of its own.
        handle.enqueue(&[], |handle, _| unsafe {
            call!(miopenCompileFusionPlan(handle, raw.as_raw()))?;
            if let Some(bytes) = &mut workspace_bytes {
                let unused = miopenConvFwdAlgorithm_t::miopenConvolutionFwdAlgoDirect;
                call!(miopenFusionPlanGetWorkSpaceSize(
                    handle,
                    raw.as_raw(),
                    bytes,
                    unused
                ))?;
            }
            Ok::<_, Error>(())
        })??;
        Ok(Self {
            raw,
            ops,
            context: handle.bound.share(),
            workspace_bytes,
        })
    }

    /// Runs the plan on `operands`, the last of which is [`Operand::ABSENT`] and becomes the
    /// workspace. `bind` sets each operation's arguments, and returns the input and the output.
    ///
    /// # Safety
    /// The descriptors are those of the plan's input and output, and all that `bind` passes on
    /// fits its place.
    pub(super) unsafe fn execute<const M: usize>(
        &self,
        operation: &Operation<'_>,
        [from, to]: [miopenTensorDescriptor_t; 2],
        operands: [Operand<'_>; M],
        bind: impl FnOnce(
            miopenOperatorArgs_t,
            [miopenFusionOpDescriptor_t; N],
            [*mut c_void; M],
        ) -> Result<[*mut c_void; 2]>,
    ) -> Result<()> {
        let handle = operation.handle();
        ensure!(
            self.context.as_raw() == handle.as_raw(),
            InvalidValue,
            "a fusion plan runs only on the handle that compiled it"
        );
        let mut workspace = handle.workspace(self.workspace_bytes.unwrap_or(0))?;
        let mut operands = operands;
        operands[M - 1] = Operand::scratch("the workspace", &mut *workspace);
        // SAFETY: the functions are a pair, the workspace has its size, and the caller vouches for
        // the rest.
        operation.run(operands, |handle, pointers| unsafe {
            let args = create!(miopenCreateOperatorArgs(), miopenDestroyOperatorArgs)?;
            let [input, output] = bind(args.as_raw(), self.ops, pointers)?;
            if let Some(bytes) = self.workspace_bytes {
                let workspace = if bytes == 0 {
                    null_mut()
                } else {
                    pointers[M - 1]
                };
                call!(miopenExecuteFusionPlan_v2(
                    handle,
                    self.raw.as_raw(),
                    from,
                    input,
                    to,
                    output,
                    args.as_raw(),
                    workspace,
                    bytes
                ))
            } else {
                call!(miopenExecuteFusionPlan(
                    handle,
                    self.raw.as_raw(),
                    from,
                    input,
                    to,
                    output,
                    args.as_raw()
                ))
            }
        })
    }
}

/// Newer versions deprecate the function without a workspace, and older ones have no other.
fn takes_workspace() -> bool {
    miopen_sys::library()
        .is_ok_and(|library| library.symbol(c"miopenExecuteFusionPlan_v2").is_some())
}

/// # Safety
/// `args` is alive, and `op` is a forward activation of a live plan.
pub(super) unsafe fn bind_activation(
    args: miopenOperatorArgs_t,
    op: miopenFusionOpDescriptor_t,
    activation: Activation,
) -> Result<()> {
    let [alpha, beta, gamma] = activation.parts().1;
    // SAFETY: the caller vouches for both objects.
    unsafe {
        call!(miopenSetOpArgsActivForward(
            args, op, ONE, ZERO, alpha, beta, gamma
        ))
    }
}
