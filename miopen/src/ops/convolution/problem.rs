//! A checked convolution in MIOpen's terms, and the C calls for each of its passes.

use std::ffi::c_void;
use std::ptr::null_mut;

use binding::{Owned, adopt, call, create, ensure};
use miopen_sys::{
    miopenConvAlgorithm_t, miopenConvSolution_t, miopenConvolutionDescriptor,
    miopenConvolutionDescriptor_t, miopenHandle_t, miopenProblemDirection_t, miopenSolution,
    miopenTensorArgumentId_t, miopenTensorDescriptor_t,
};

use super::geometry::{Convolution, shared_layout};
use super::solution::{Algorithm, Pass, Solution};
use crate::element::DataType::{BF16, F16, F32, I8};
use crate::error::Result;
use crate::handle::Handle;
use crate::ops::{require, window};
use crate::tensor::{RawTensorDescriptor, TensorDescriptor};

/// More solutions than MIOpen has for any one problem.
const MAX_SOLUTIONS: usize = 64;

/// The numbers of solvers, which MIOpen never changes: `ConvOclDirectFwd1x1`, and
/// `ConvDirectNaiveConvFwd`, which those of the other two passes follow.
const DIRECT_POINTWISE: u64 = 13;
const NAIVE_FORWARD: u64 = 85;

/// The most threads in a block of the kernel that folds columns back into an image.
const FOLDING_BLOCK: usize = 256;

/// A transposed convolution is an ordinary one from `y` to `x`, run backwards. The descriptors
/// here are the caller's, and the swap is made at each C call.
#[derive(Debug)]
pub(in crate::ops) struct Problem {
    pub(in crate::ops) x: TensorDescriptor,
    pub(in crate::ops) w: TensorDescriptor,
    pub(in crate::ops) y: TensorDescriptor,
    pub(in crate::ops) transposed: bool,
    convolution: Owned<miopenConvolutionDescriptor>,
    tensors: [RawTensorDescriptor; 3],
}

impl Problem {
    pub(in crate::ops) fn new(
        convolution: &Convolution,
        x: &TensorDescriptor,
        w: &TensorDescriptor,
    ) -> Result<Self> {
        require::data_type(x, &[F32, F16, BF16, I8])?;
        let (y, layout) = (convolution.output(x, w)?, shared_layout(x, w)?);
        Ok(Self {
            x: *x,
            w: *w,
            y,
            transposed: convolution.transposed,
            convolution: convolution.to_raw(x)?,
            tensors: [
                window::raw(x, layout)?,
                window::raw(w, layout)?,
                window::raw(&y, layout)?,
            ],
        })
    }

    /// The ordinary convolution, with its `x`, `w` and `y`.
    pub(in crate::ops) fn raw(
        &self,
    ) -> (miopenConvolutionDescriptor_t, [miopenTensorDescriptor_t; 3]) {
        (
            self.convolution.as_raw(),
            self.orient(self.tensors.each_ref().map(RawTensorDescriptor::as_raw)),
        )
    }

    fn orient<T>(&self, [x, w, y]: [T; 3]) -> [T; 3] {
        if self.transposed {
            [y, w, x]
        } else {
            [x, w, y]
        }
    }

    /// The pass of the ordinary convolution.
    fn raw_pass(&self, pass: Pass) -> Result<Pass> {
        let pass = match pass {
            Pass::Forward if self.transposed => Pass::BackwardData,
            Pass::BackwardData if self.transposed => Pass::Forward,
            pass => pass,
        };
        ensure!(
            pass == Pass::Forward || self.x.data_type() != I8,
            NotSupported,
            "for i8 MIOpen has only the forward pass, and not transposed"
        );
        Ok(pass)
    }

    /// Whether a kernel of `solution` may end in part of a block. Those that do are helpers round the
    /// main one, which transpose, subsample or sum through the workspace.
    pub(super) fn has_partial_blocks(&self, pass: Pass, solution: Solution) -> Result<bool> {
        let is_pointwise = self.w.lengths()[2..].iter().all(|&side| side == 1);
        let [x, ..] = self.orient([&self.x, &self.w, &self.y]);
        let image = x.len() / x.lengths()[0];
        let has_helpers = solution.workspace_size() > 0;
        Ok(match (solution.algorithm(), self.raw_pass(pass)?) {
            (Algorithm::Direct, _) => has_helpers || solution.id() == DIRECT_POINTWISE,
            (Algorithm::Gemm, Pass::Forward) => {
                has_helpers && (is_pointwise || x.data_type() == I8)
            }
            (Algorithm::Gemm, Pass::BackwardData) => {
                let ragged = image > FOLDING_BLOCK && !image.is_multiple_of(FOLDING_BLOCK);
                has_helpers && (is_pointwise || ragged)
            }
            _ => false,
        })
    }

    /// The slowest solution, which applies to every problem here.
    pub(super) fn naive(&self, pass: Pass) -> Result<Solution> {
        Ok(Solution(miopenConvSolution_t {
            solution_id: NAIVE_FORWARD + self.raw_pass(pass)? as u64,
            algorithm: miopenConvAlgorithm_t::miopenConvolutionAlgoDirect,
            ..Default::default()
        }))
    }

    /// The solutions of immediate mode, best first.
    pub(super) fn look_up(&self, handle: &Handle, pass: Pass) -> Result<Vec<Solution>> {
        let ((conv, [x, w, y]), pass) = (self.raw(), self.raw_pass(pass)?);
        let (mut solutions, mut count) = ([miopenConvSolution_t::default(); MAX_SOLUTIONS], 0);
        let list = solutions.as_mut_ptr();
        // SAFETY: the descriptors are alive, and the list has the room that is stated.
        handle.bound.query(|raw| unsafe {
            match pass {
                Pass::Forward => call!(miopenConvolutionForwardGetSolution(
                    raw,
                    w,
                    x,
                    conv,
                    y,
                    MAX_SOLUTIONS,
                    &mut count,
                    list
                )),
                Pass::BackwardData => call!(miopenConvolutionBackwardDataGetSolution(
                    raw,
                    y,
                    w,
                    conv,
                    x,
                    MAX_SOLUTIONS,
                    &mut count,
                    list
                )),
                Pass::BackwardWeights => call!(miopenConvolutionBackwardWeightsGetSolution(
                    raw,
                    y,
                    x,
                    conv,
                    w,
                    MAX_SOLUTIONS,
                    &mut count,
                    list
                )),
            }
        })?;
        Ok(solutions.into_iter().take(count).map(Solution).collect())
    }

    /// The solutions that a search ran, fastest first.
    pub(super) fn find(
        &self,
        handle: &Handle,
        pass: Pass,
        tune: bool,
        workspace_limit: usize,
    ) -> Result<Vec<Solution>> {
        use {miopenProblemDirection_t as Direction, miopenTensorArgumentId_t as Id};
        handle.bound.forbid_capture("a search for solutions")?;
        let direction = match self.raw_pass(pass)? {
            Pass::Forward => Direction::miopenProblemDirectionForward,
            Pass::BackwardData => Direction::miopenProblemDirectionBackward,
            Pass::BackwardWeights => Direction::miopenProblemDirectionBackwardWeights,
        };
        let (conv, tensors) = self.raw();
        let ids = [
            Id::miopenTensorConvolutionX,
            Id::miopenTensorConvolutionW,
            Id::miopenTensorConvolutionY,
        ];
        let (mut found, mut count) = ([null_mut(); MAX_SOLUTIONS], 0);

        // SAFETY: each pair of functions matches, the descriptors are alive, and the list has the
        // room that is stated. The search touches only memory that it allocates.
        handle.enqueue(&[], |raw, _| unsafe {
            let problem = create!(
                miopenCreateConvProblem(conv, direction),
                miopenDestroyProblem
            )?;
            for (id, tensor) in ids.into_iter().zip(tensors) {
                call!(miopenSetProblemTensorDescriptor(
                    problem.as_raw(),
                    id,
                    tensor
                ))?;
            }
            let options = create!(miopenCreateFindOptions(), miopenDestroyFindOptions)?;
            call!(miopenSetFindOptionTuning(options.as_raw(), tune.into()))?;
            call!(miopenSetFindOptionWorkspaceLimit(
                options.as_raw(),
                workspace_limit
            ))?;
            call!(miopenFindSolutions(
                raw,
                problem.as_raw(),
                options.as_raw(),
                found.as_mut_ptr(),
                &mut count,
                MAX_SOLUTIONS
            ))
        })??;
        // SAFETY: the search made `count` solutions, and gave them to us.
        let adopt = |raw| unsafe { adopt!(raw, miopenDestroySolution) };
        Vec::from_iter(found.into_iter().take(count).map(adopt))
            .iter()
            .map(describe)
            .collect()
    }

    /// Compiles a solution, and gives it back with the workspace that it needs for this problem.
    pub(super) fn compile(
        &self,
        handle: &Handle,
        pass: Pass,
        Solution(mut solution): Solution,
    ) -> Result<Solution> {
        let ((conv, [x, w, y]), pass) = (self.raw(), self.raw_pass(pass)?);
        let (id, bytes) = (solution.solution_id, &mut solution.workspace_size);
        // SAFETY: the descriptors are alive, and the pointer is to a local.
        handle.bound.query(|raw| unsafe {
            match pass {
                Pass::Forward => {
                    call!(miopenConvolutionForwardGetSolutionWorkspaceSize(
                        raw, w, x, conv, y, id, bytes
                    ))?;
                    call!(miopenConvolutionForwardCompileSolution(
                        raw, w, x, conv, y, id
                    ))
                }
                Pass::BackwardData => {
                    call!(miopenConvolutionBackwardDataGetSolutionWorkspaceSize(
                        raw, y, w, conv, x, id, bytes
                    ))?;
                    call!(miopenConvolutionBackwardDataCompileSolution(
                        raw, y, w, conv, x, id
                    ))
                }
                Pass::BackwardWeights => {
                    call!(miopenConvolutionBackwardWeightsGetSolutionWorkspaceSize(
                        raw, y, x, conv, w, id, bytes
                    ))?;
                    call!(miopenConvolutionBackwardWeightsCompileSolution(
                        raw, y, x, conv, w, id
                    ))
                }
            }
        })?;
        Ok(Solution(solution))
    }

    /// Queues a pass on the caller's `x`, `w` and `y` or their gradients, and a workspace.
    ///
    /// # Safety
    /// `solution` was listed for this pass and the handle's device, and came back from
    /// [`compile`](Self::compile). The tensors fit this problem, the pass's output may be written, and so may a workspace of the
    /// solution's size.
    pub(super) unsafe fn run(
        &self,
        handle: miopenHandle_t,
        pass: Pass,
        solution: Solution,
        [x, w, y, workspace]: [*mut c_void; 4],
    ) -> Result<()> {
        let ((conv, [xd, wd, yd]), [x, w, y]) = (self.raw(), self.orient([x, w, y]));
        let (id, bytes) = (solution.id(), solution.workspace_size());
        // MIOpen asserts that the pointer is null exactly when the size is 0.
        let workspace = if bytes == 0 { null_mut() } else { workspace };
        // SAFETY: the descriptors are alive, and the caller vouches for the rest.
        unsafe {
            match self.raw_pass(pass)? {
                Pass::Forward => call!(miopenConvolutionForwardImmediate(
                    handle, wd, w, xd, x, conv, yd, y, workspace, bytes, id
                )),
                Pass::BackwardData => call!(miopenConvolutionBackwardDataImmediate(
                    handle, yd, y, wd, w, conv, xd, x, workspace, bytes, id
                )),
                Pass::BackwardWeights => call!(miopenConvolutionBackwardWeightsImmediate(
                    handle, yd, y, xd, x, conv, wd, w, workspace, bytes, id
                )),
            }
        }
    }
}

fn describe(found: &Owned<miopenSolution>) -> Result<Solution> {
    let mut solution = miopenConvSolution_t::default();
    // SAFETY: the solution is alive, and the pointers are to a local's fields.
    unsafe {
        call!(miopenGetSolutionSolverId(
            found.as_raw(),
            &mut solution.solution_id
        ))?;
        call!(miopenGetSolutionTime(found.as_raw(), &mut solution.time))?;
        call!(miopenGetSolutionWorkspaceSize(
            found.as_raw(),
            &mut solution.workspace_size
        ))?;
        call!(miopenGetSolverIdConvAlgorithm(
            solution.solution_id,
            &mut solution.algorithm
        ))?;
    }
    Ok(Solution(solution))
}
