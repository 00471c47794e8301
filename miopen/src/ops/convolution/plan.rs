//! A convolution that is ready to run.

use std::cell::{Cell, OnceCell};

use binding::ensure;
use hip::Device;

use super::geometry::Convolution;
use super::problem::Problem;
use super::solution::{Algorithm, Pass, PlanOptions, Search, Solution};
use crate::element::Element;
use crate::error::{Error, ErrorKind, Result};
use crate::handle::Handle;
use crate::ops::operation::{Operand, Operation};
use crate::tensor::{TensorDescriptor, TensorView, TensorViewMut};

/// A [`Convolution`] for one input and filter shape on one device, in `f32`, `f16`, `bf16` or `i8`.
///
/// Each pass chooses and compiles its solution when it is first used, and takes its workspace from
/// the handle. Any handle of the device can run the plan.
///
/// ```
/// use miopen::{Convolution, ConvolutionPlan, Handle, Tensor};
///
/// let stream = hip::Stream::new(hip::Device::new(0)?)?;
/// let handle = Handle::new(&stream)?;
/// let x = Tensor::from_slice(&stream, &[1, 1, 3, 3], &[1.0f32; 9])?;
/// let w = Tensor::from_slice(&stream, &[1, 1, 2, 2], &[1.0f32; 4])?;
///
/// let plan = ConvolutionPlan::new(&handle, &Convolution::new(), x.descriptor(), w.descriptor())?;
/// let mut y = Tensor::<f32>::zeros_like(&stream, plan.output())?;
/// plan.forward(&handle, &x, &w, &mut y)?;
/// assert_eq!(y.to_vec(&stream)?, [4.0; 4]);
/// # Ok::<(), miopen::Error>(())
/// ```
#[derive(Debug)]
pub struct ConvolutionPlan {
    problem: Problem,
    device: Device,
    options: PlanOptions,
    /// The solutions of each pass. MIOpen gives a shorter list once its database has the problem.
    listed: [OnceCell<Vec<Solution>>; 3],
    /// The compiled solution of each pass.
    chosen: [Cell<Option<Solution>>; 3],
}

impl ConvolutionPlan {
    /// A plan in immediate mode.
    pub fn new(
        handle: &Handle,
        convolution: &Convolution,
        x: &TensorDescriptor,
        w: &TensorDescriptor,
    ) -> Result<Self> {
        Self::new_with(handle, convolution, x, w, &PlanOptions::new())
    }

    /// [`new_with`](Self::new_with), with the options by value.
    pub fn with_options(
        handle: &Handle,
        convolution: &Convolution,
        x: &TensorDescriptor,
        w: &TensorDescriptor,
        options: PlanOptions,
    ) -> Result<Self> {
        Self::new_with(handle, convolution, x, w, &options)
    }

    /// A plan with a search or a limit on the workspace.
    pub fn new_with(
        handle: &Handle,
        convolution: &Convolution,
        x: &TensorDescriptor,
        w: &TensorDescriptor,
        options: &PlanOptions,
    ) -> Result<Self> {
        let problem =
            Problem::new(convolution, x, w).map_err(|error| error.context("convolution"))?;
        Ok(Self {
            problem,
            device: handle.device(),
            options: *options,
            listed: Default::default(),
            chosen: Default::default(),
        })
    }

    /// The descriptor of `y` and `dy`.
    pub fn output(&self) -> &TensorDescriptor {
        &self.problem.y
    }

    /// Computes `y`. Its type is that of `x`, or `i32` for `i8`.
    #[doc(
        alias = "miopenConvolutionForward",
        alias = "miopenConvolutionForwardImmediate"
    )]
    pub fn forward<'a, T: Element, U: Element>(
        &self,
        handle: &Handle,
        x: impl Into<TensorView<'a, T>>,
        w: impl Into<TensorView<'a, T>>,
        y: impl Into<TensorViewMut<'a, U>>,
    ) -> Result<()> {
        let operands = [
            Operand::input("x", x.into()),
            Operand::input("w", w.into()),
            Operand::output("y", y.into()),
        ];
        self.run(handle, "convolution forward", Pass::Forward, operands)
    }

    /// Computes `dx`.
    #[doc(
        alias = "miopenConvolutionBackwardData",
        alias = "miopenConvolutionBackwardDataImmediate"
    )]
    pub fn backward_data<'a, T: Element>(
        &self,
        handle: &Handle,
        w: impl Into<TensorView<'a, T>>,
        dy: impl Into<TensorView<'a, T>>,
        dx: impl Into<TensorViewMut<'a, T>>,
    ) -> Result<()> {
        let operands = [
            Operand::output("dx", dx.into()),
            Operand::input("w", w.into()),
            Operand::input("dy", dy.into()),
        ];
        self.run(
            handle,
            "convolution backward data",
            Pass::BackwardData,
            operands,
        )
    }

    /// Computes `dw`.
    #[doc(
        alias = "miopenConvolutionBackwardWeights",
        alias = "miopenConvolutionBackwardWeightsImmediate"
    )]
    pub fn backward_weights<'a, T: Element>(
        &self,
        handle: &Handle,
        x: impl Into<TensorView<'a, T>>,
        dy: impl Into<TensorView<'a, T>>,
        dw: impl Into<TensorViewMut<'a, T>>,
    ) -> Result<()> {
        let operands = [
            Operand::input("x", x.into()),
            Operand::output("dw", dw.into()),
            Operand::input("dy", dy.into()),
        ];
        self.run(
            handle,
            "convolution backward weights",
            Pass::BackwardWeights,
            operands,
        )
    }

    /// Chooses and compiles a pass's solution now, if that has not been done, and returns it.
    ///
    /// It is the best one that compiles. A plan with a search must be prepared before a capture.
    ///
    /// # Errors
    /// [`NotSupported`](crate::ErrorKind::NotSupported) if no solution fits the device and the
    /// workspace limit, and [`Capture`](crate::ErrorKind::Capture) if a search is due during a
    /// capture.
    #[doc(
        alias = "miopenConvolutionForwardCompileSolution",
        alias = "miopenConvolutionBackwardDataCompileSolution"
    )]
    #[doc(alias = "miopenConvolutionBackwardWeightsCompileSolution")]
    pub fn prepare(&self, handle: &Handle, pass: Pass) -> Result<Solution> {
        handle.bound.require_device("the plan", self.device)?;
        if let Some(solution) = self.chosen[pass as usize].get() {
            return Ok(solution);
        }
        let mut first_failure = None;
        for solution in self.solutions(handle, pass)? {
            match self.choose(handle, pass, solution) {
                Ok(solution) => return Ok(solution),
                Err(error) => first_failure = first_failure.or(Some(error)),
            }
        }
        Err(first_failure.unwrap_or_else(|| {
            let Problem { x, w, .. } = &self.problem;
            Error::new(ErrorKind::NotSupported, format!("MIOpen has no solution for {x} and {w} on this device within the workspace limit"))
        }))
    }

    /// The solutions of a pass that fit the workspace limit, best first.
    #[doc(
        alias = "miopenConvolutionForwardGetSolution",
        alias = "miopenConvolutionBackwardDataGetSolution"
    )]
    #[doc(alias = "miopenConvolutionBackwardWeightsGetSolution")]
    pub fn solutions(&self, handle: &Handle, pass: Pass) -> Result<Vec<Solution>> {
        handle.bound.require_device("the plan", self.device)?;
        let listed = &self.listed[pass as usize];
        if let Some(solutions) = listed.get() {
            return Ok(solutions.clone());
        }
        let PlanOptions {
            search,
            workspace_limit,
        } = self.options;
        let mut solutions = match search {
            Search::Immediate => self.problem.look_up(handle, pass)?,
            _ => self
                .problem
                .find(handle, pass, search == Search::Exhaustive, workspace_limit)?,
        };
        solutions.retain(|solution| solution.workspace_size() <= workspace_limit);
        Ok(listed.get_or_init(|| solutions).clone())
    }

    /// Makes a pass use one of its [`solutions`](Self::solutions).
    ///
    /// # Errors
    /// [`InvalidValue`](crate::ErrorKind::InvalidValue) for any other solution. The pass then keeps
    /// the one that it had.
    pub fn select(&mut self, handle: &Handle, pass: Pass, solution: Solution) -> Result<()> {
        // MIOpen would build any solver for any problem, and run it out of bounds.
        let applies = self
            .solutions(handle, pass)?
            .iter()
            .any(|own| own.id() == solution.id());
        ensure!(
            applies,
            InvalidValue,
            "solver {} is not among this plan's solutions for {pass:?} within the workspace limit",
            solution.id()
        );
        self.choose(handle, pass, solution).map(drop)
    }

    fn choose(&self, handle: &Handle, pass: Pass, solution: Solution) -> Result<Solution> {
        let solution = self.problem.compile(handle, pass, solution)?;
        let (needed, limit) = (solution.workspace_size(), self.options.workspace_limit);
        ensure!(
            needed <= limit,
            InvalidValue,
            "the solution needs {needed} bytes of workspace, but the limit is {limit}"
        );
        self.chosen[pass as usize].set(Some(solution));
        Ok(solution)
    }

    /// The chosen solution, unless a capture would drop some of its threads; then the best other.
    fn solution_to_run(&self, handle: &Handle, pass: Pass) -> Result<Solution> {
        let (problem, chosen) = (&self.problem, self.prepare(handle, pass)?);
        if !handle.drops_partial_blocks() || !problem.has_partial_blocks(pass, chosen)? {
            return Ok(chosen);
        }
        for listed in self.solutions(handle, pass)? {
            if !problem.has_partial_blocks(pass, listed)?
                && let Ok(solution) = problem.compile(handle, pass, listed)
            {
                return Ok(solution);
            }
        }
        problem.compile(handle, pass, problem.naive(pass)?)
    }

    /// The operands are in the order `x`, `w`, `y`, and the pass's output is one of them.
    fn run(
        &self,
        handle: &Handle,
        name: &'static str,
        pass: Pass,
        [x, w, y]: [Operand<'_>; 3],
    ) -> Result<()> {
        Operation::perform(handle, name, |operation| {
            let problem = &self.problem;
            let (x, w, y) = (
                x.fitting(&problem.x)?,
                w.fitting(&problem.w)?,
                y.fitting(&problem.y)?,
            );
            let solution = self.solution_to_run(handle, pass)?;
            let strays = handle.defects.clears_on_the_null_stream
                && (pass, solution.algorithm()) == (Pass::BackwardWeights, Algorithm::ImplicitGemm)
                && solution.workspace_size() > 0;
            let mut workspace = handle.workspace(solution.workspace_size())?;
            let scratch = match solution.workspace_size() {
                0 => Operand::ABSENT,
                _ => Operand::scratch("the workspace", &mut *workspace),
            };
            // SAFETY: the solution was compiled for this pass and device, the tensors were just
            // checked, and the workspace was just grown.
            operation.run([x, w, y, scratch], |raw, tensors| unsafe {
                handle.on_null_stream(strays, || problem.run(raw, pass, solution, tensors))
            })
        })
    }
}
