//! The forward and backward passes of a recurrent network.

use binding::{call, ensure};

use super::capture::Way;
use super::network::RnnCell;
use super::plan::RnnPlan;
use super::state::{RnnState, RnnStateMut};
use crate::element::Element;
use crate::error::Result;
use crate::handle::Handle;
use crate::ops::operation::{Operand, Operation};
use crate::ops::reserve::Reserve;
use crate::tensor::{TensorView, TensorViewMut};

/// What a recurrent network's forward pass reads. The backward pass takes the same value.
#[derive(Clone, Copy, Debug)]
pub struct RnnInputs<'a, T: Element> {
    x: TensorView<'a, T>,
    w: TensorView<'a, T>,
    first: RnnState<'a, T>,
}

impl<'a, T: Element> RnnInputs<'a, T> {
    /// The sequences and the weights, with states that start at 0.
    pub fn new(x: impl Into<TensorView<'a, T>>, w: impl Into<TensorView<'a, T>>) -> Self {
        Self {
            x: x.into(),
            w: w.into(),
            first: RnnState::none(),
        }
    }

    /// The states before the first step.
    #[must_use]
    pub fn first_state(self, first: RnnState<'a, T>) -> Self {
        Self { first, ..self }
    }
}

/// What a recurrent network's backward pass writes: a gradient for each of the [`RnnInputs`].
#[derive(Debug)]
pub struct RnnGradients<'a, T: Element> {
    dx: TensorViewMut<'a, T>,
    dw: TensorViewMut<'a, T>,
    first: RnnStateMut<'a, T>,
}

impl<'a, T: Element> RnnGradients<'a, T> {
    /// The gradients of the sequences and the weights.
    pub fn new(dx: impl Into<TensorViewMut<'a, T>>, dw: impl Into<TensorViewMut<'a, T>>) -> Self {
        Self {
            dx: dx.into(),
            dw: dw.into(),
            first: RnnStateMut::none(),
        }
    }

    /// The gradients of the states before the first step.
    #[must_use]
    pub fn first_state(self, first: RnnStateMut<'a, T>) -> Self {
        Self { first, ..self }
    }
}

impl RnnPlan {
    /// Computes `y`, and the states after each sequence's last step.
    #[doc(alias = "miopenRNNForwardInference")]
    pub fn forward<'a, T: Element>(
        &self,
        handle: &Handle,
        inputs: RnnInputs<'a, T>,
        y: impl Into<TensorViewMut<'a, T>>,
        last: RnnStateMut<'a, T>,
    ) -> Result<()> {
        Operation::perform(handle, "RNN forward", |operation| {
            let copies =
                self.launches.copies_output || self.launches.copies_state && last.hidden.is_some();
            let inputs = self.inputs(handle, inputs, Way::Forward, copies)?;
            self.run_forward(operation, inputs, y.into(), last, Operand::ABSENT, copies)
        })
    }

    /// Like [`forward`](Self::forward), and keeps what [`backward`](Self::backward) needs.
    #[doc(alias = "miopenRNNForwardTraining")]
    pub fn forward_training<'a, T: Element>(
        &self,
        handle: &Handle,
        inputs: RnnInputs<'a, T>,
        y: impl Into<TensorViewMut<'a, T>>,
        last: RnnStateMut<'a, T>,
        reserve: &mut Reserve,
    ) -> Result<()> {
        Operation::perform(handle, "RNN forward", |operation| {
            let inputs = self.inputs(handle, inputs, Way::Forward, false)?;
            reserve.fill(handle, self.origin, |saved| {
                self.run_forward(
                    operation,
                    inputs,
                    y.into(),
                    last,
                    Operand::scratch("the reserve", saved),
                    false,
                )
            })
        })
    }

    /// Computes the gradients, from `dy` and those of the last states. It empties the reserve.
    #[doc(alias = "miopenRNNBackwardData", alias = "miopenRNNBackwardWeights")]
    pub fn backward<'a, T: Element>(
        &self,
        handle: &Handle,
        inputs: RnnInputs<'a, T>,
        dy: impl Into<TensorView<'a, T>>,
        dlast: RnnState<'a, T>,
        gradients: RnnGradients<'a, T>,
        reserve: &mut Reserve,
    ) -> Result<()> {
        Operation::perform(handle, "RNN backward", |operation| {
            let copies = self.launches.copies_output;
            let [x, w, hx, cx] = self.inputs(handle, inputs, Way::Backward, copies)?;
            let dy = Operand::input("dy", dy.into()).fitting(self.output())?;
            let [dhy, dcy] =
                self.states([("dhy", dlast.hidden), ("dcy", dlast.cell)], Operand::input)?;
            let dx = Operand::output("dx", gradients.dx).fitting(self.input())?;
            let dw = Operand::output("dw", gradients.dw).fitting(self.weights())?;
            let [dhx, dcx] = self.states(
                [
                    ("dhx", gradients.first.hidden),
                    ("dcx", gradients.first.cell),
                ],
                Operand::output,
            )?;
            let mut workspace = handle.workspace(self.workspace_bytes)?;
            let workspace = Operand::scratch("the workspace", &mut *workspace);
            let saved = Operand::scratch("the reserve", reserve.consume(&self.origin)?);

            let (rnn, steps, xs, ys) = (
                self.raw.as_raw(),
                self.input_steps.count(),
                self.input_steps.as_ptr(),
                self.output_steps.as_ptr(),
            );
            let (state, weights) = (self.raw_state.as_raw(), self.raw_weights.as_raw());
            let operands = [
                x, w, hx, cx, dy, dhy, dcy, dx, dw, dhx, dcx, workspace, saved,
            ];
            // SAFETY: each tensor fits the plan or is an optional state, and the workspace and the
            // reserve have their sizes. MIOpen does not read `y`, and `dy` has its size. The second
            // call reads what the first leaves in the workspace.
            operation.run(
                operands,
                |raw,
                 [
                    x,
                    w,
                    hx,
                    cx,
                    dy,
                    dhy,
                    dcy,
                    dx,
                    dw,
                    dhx,
                    dcx,
                    workspace,
                    saved,
                ]| unsafe {
                    let strays = copies && handle.defects.copies_on_the_null_stream;
                    handle.on_null_stream(strays, || {
                        call!(miopenRNNBackwardData(
                            raw,
                            rnn,
                            steps,
                            ys,
                            dy,
                            ys,
                            dy,
                            state,
                            dhy,
                            state,
                            dcy,
                            weights,
                            w,
                            state,
                            hx,
                            state,
                            cx,
                            xs,
                            dx,
                            state,
                            dhx,
                            state,
                            dcx,
                            workspace,
                            self.workspace_bytes,
                            saved,
                            self.reserve_bytes
                        ))
                    })?;
                    call!(miopenRNNBackwardWeights(
                        raw,
                        rnn,
                        steps,
                        xs,
                        x,
                        state,
                        hx,
                        ys,
                        dy,
                        weights,
                        dw,
                        workspace,
                        self.workspace_bytes,
                        saved,
                        self.reserve_bytes
                    ))
                },
            )
        })
    }

    /// Trains if `saved` is present, and it then has the reserve's size.
    fn run_forward<T: Element>(
        &self,
        operation: &Operation<'_>,
        [x, w, hx, cx]: [Operand<'_>; 4],
        y: TensorViewMut<'_, T>,
        last: RnnStateMut<'_, T>,
        saved: Operand<'_>,
        copies: bool,
    ) -> Result<()> {
        let handle = operation.handle();
        let y = Operand::output("y", y).fitting(self.output())?;
        let [hy, cy] = self.states([("hy", last.hidden), ("cy", last.cell)], Operand::output)?;
        let mut workspace = handle.workspace(self.workspace_bytes)?;

        let (rnn, steps, xs, ys) = (
            self.raw.as_raw(),
            self.input_steps.count(),
            self.input_steps.as_ptr(),
            self.output_steps.as_ptr(),
        );
        let (state, weights, bytes) = (
            self.raw_state.as_raw(),
            self.raw_weights.as_raw(),
            self.workspace_bytes,
        );
        let operands = [
            x,
            w,
            hx,
            cx,
            y,
            hy,
            cy,
            Operand::scratch("the workspace", &mut *workspace),
            saved,
        ];
        // SAFETY: each tensor fits the plan or is an optional state, and the workspace and the
        // reserve have their sizes.
        operation.run(
            operands,
            |raw, [x, w, hx, cx, y, hy, cy, workspace, saved]| unsafe {
                if saved.is_null() {
                    let strays = copies && handle.defects.copies_on_the_null_stream;
                    handle.on_null_stream(strays, || {
                        call!(miopenRNNForwardInference(
                            raw, rnn, steps, xs, x, state, hx, state, cx, weights, w, ys, y, state,
                            hy, state, cy, workspace, bytes
                        ))
                    })
                } else {
                    call!(miopenRNNForwardTraining(
                        raw,
                        rnn,
                        steps,
                        xs,
                        x,
                        state,
                        hx,
                        state,
                        cx,
                        weights,
                        w,
                        ys,
                        y,
                        state,
                        hy,
                        state,
                        cy,
                        workspace,
                        bytes,
                        saved,
                        self.reserve_bytes
                    ))
                }
            },
        )
    }

    /// `x`, `w`, `hx` and `cx`, for a pass in which MIOpen `copies` with a blocking call, or not.
    fn inputs<'a, T: Element>(
        &'a self,
        handle: &Handle,
        inputs: RnnInputs<'a, T>,
        way: Way,
        copies: bool,
    ) -> Result<[Operand<'a>; 4]> {
        self.launches.admit(handle, way, copies)?;
        handle.bound.require_device("the plan", self.device)?;
        let x = Operand::input("x", inputs.x).fitting(self.input())?;
        let w = Operand::input("w", inputs.w).fitting(self.weights())?;
        let [hx, cx] = self.states(
            [("hx", inputs.first.hidden), ("cx", inputs.first.cell)],
            Operand::input,
        )?;
        let hx = if inputs.first.hidden.is_some() {
            hx
        } else {
            Operand::saved("hx", &self.zero_state)
        };
        Ok([x, w, hx, cx])
    }

    /// A hidden state and a cell state.
    fn states<'a, V>(
        &self,
        [hidden, cell]: [(&'static str, Option<V>); 2],
        role: fn(&'static str, V) -> Operand<'a>,
    ) -> Result<[Operand<'a>; 2]> {
        ensure!(
            cell.1.is_none() || self.rnn.cell == RnnCell::Lstm,
            InvalidValue,
            "{} is a cell state, but only an LSTM has one, and this is {:?}",
            cell.0,
            self.rnn.cell
        );
        let operand = |(name, view): (_, Option<V>)| {
            view.map_or(Ok(Operand::ABSENT), |view| {
                role(name, view).fitting(self.state())
            })
        };
        Ok([operand(hidden)?, operand(cell)?])
    }
}
