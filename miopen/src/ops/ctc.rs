//! Connectionist temporal classification.

use std::ffi::c_int;

use binding::{call, create, ensure, int};
use miopen_sys::miopenCTCLossAlgo_t;

use super::operation::{Operand, Operation};
use super::require;
use crate::element::DataType;
use crate::error::Result;
use crate::handle::Handle;
use crate::tensor::{TensorDescriptor, TensorView, TensorViewMut};

const ALGORITHM: miopenCTCLossAlgo_t = miopenCTCLossAlgo_t::MIOPEN_CTC_LOSS_ALGO_DETERMINISTIC;

/// The CTC loss of a batch of sequences, and its gradient, in `f32`.
#[doc(
    alias = "miopenCTCLossDescriptor_t",
    alias = "miopenSetCTCLossDescriptor"
)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CtcLoss {
    blank: usize,
}

/// What one sequence of the batch should say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CtcTarget<'a> {
    labels: &'a [usize],
    steps: Option<usize>,
}

impl<'a> CtcTarget<'a> {
    /// One or more classes, none of them the blank.
    pub fn new(labels: &'a [usize]) -> Self {
        Self {
            labels,
            steps: None,
        }
    }

    /// How many time steps this sequence has. The default is all of them.
    #[must_use]
    pub fn steps(self, steps: usize) -> Self {
        Self {
            steps: Some(steps),
            ..self
        }
    }
}

/// The targets as MIOpen takes them.
#[derive(Default)]
struct Targets {
    labels: Vec<c_int>,
    label_counts: Vec<c_int>,
    steps: Vec<c_int>,
}

impl CtcLoss {
    /// A loss whose blank is class 0.
    pub fn new() -> Self {
        Self::default()
    }

    /// The class that stands for no label.
    #[must_use]
    pub fn blank(self, blank: usize) -> Self {
        Self { blank }
    }

    /// Computes each sequence's loss, and its gradient with respect to `logits`.
    ///
    /// `logits` and `gradients` are contiguous `[steps, batch, classes]`, and `losses` is `[batch]`.
    /// The softmax is part of the loss. Beyond a sequence's steps, its gradient is 0.
    ///
    /// The call waits for the stream's earlier work, and MIOpen compiles a kernel for each new
    /// total or greatest number of labels.
    #[doc(alias = "miopenCTCLoss", alias = "miopenGetCTCLossWorkspaceSize")]
    pub fn compute<'a>(
        &self,
        handle: &Handle,
        logits: impl Into<TensorView<'a, f32>>,
        targets: &[CtcTarget<'_>],
        losses: impl Into<TensorViewMut<'a, f32>>,
        gradients: impl Into<TensorViewMut<'a, f32>>,
    ) -> Result<()> {
        let (logits, losses, mut gradients) = (logits.into(), losses.into(), gradients.into());
        Operation::perform(handle, "CTC loss", |operation| {
            handle.bound.forbid_capture("copying the labels")?;
            let input = *logits.descriptor();
            let host = self.targets(&input, targets)?;
            require::contiguous("logits", &input)?;
            require::same("gradients", gradients.descriptor(), &input)?;
            require::same(
                "losses",
                losses.descriptor(),
                &TensorDescriptor::new(DataType::F32, &[targets.len()])?,
            )?;

            let shape = require::raw(DataType::F32, input.lengths())?;
            let (shape, mut bytes) = (shape.as_raw(), 0);
            let (labels, counts, steps) = (
                host.labels.as_ptr(),
                host.label_counts.as_ptr(),
                host.steps.as_ptr(),
            );
            // SAFETY: the functions are a pair. There is a count and a number of steps for each
            // sequence, and the counts add up to the labels.
            let ctc = handle.bound.query(|raw| unsafe {
                let ctc = create!(
                    miopenCreateCTCLossDescriptor(),
                    miopenDestroyCTCLossDescriptor
                )?;
                call!(miopenSetCTCLossDescriptor(
                    ctc.as_raw(),
                    DataType::F32.as_raw(),
                    self.blank as c_int,
                    true
                ))?;
                call!(miopenGetCTCLossWorkspaceSize(
                    raw,
                    shape,
                    shape,
                    labels,
                    counts,
                    steps,
                    ALGORITHM,
                    ctc.as_raw(),
                    &mut bytes
                ))?;
                Ok(ctc)
            })?;
            int(
                "the number of values in the workspace",
                bytes / size_of::<f32>(),
            )?;
            let mut workspace = handle.workspace(bytes)?;

            let stream = handle.stream();
            stream.fill(
                TensorViewMut::from(&mut gradients)
                    .into_data()
                    .slice_mut(..input.len())?,
                0.0,
            )?;
            let operands = [
                Operand::input("logits", logits),
                Operand::output("losses", losses),
                Operand::output("gradients", gradients),
                Operand::scratch("the workspace", &mut *workspace),
            ];
            operation.run(operands, |raw, [logits, losses, gradients, workspace]| {
                // MIOpen copies the labels into the workspace on the null stream, not on ours.
                stream.synchronize()?;
                // SAFETY: the tensors fit `shape`, every label and step is inside it, and the
                // workspace has the size asked for and is idle.
                handle.uploading("copying the labels", || unsafe {
                    call!(miopenCTCLoss(
                        raw,
                        shape,
                        logits,
                        labels,
                        counts,
                        steps,
                        losses,
                        shape,
                        gradients,
                        ALGORITHM,
                        ctc.as_raw(),
                        workspace,
                        bytes
                    ))
                })?
            })
        })
    }

    fn targets(&self, logits: &TensorDescriptor, targets: &[CtcTarget<'_>]) -> Result<Targets> {
        ensure!(
            logits.rank() == 3,
            ShapeMismatch,
            "logits is {logits}, but must be [steps, batch, classes]"
        );
        logits.require_indexable()?;
        let [all_steps, batch, classes] = std::array::from_fn(|axis| logits.lengths()[axis]);
        ensure!(
            targets.len() == batch,
            ShapeMismatch,
            "there are {} targets, but {logits} has a batch of {batch}",
            targets.len()
        );
        ensure!(
            self.blank < classes,
            InvalidValue,
            "the blank is {}, but {logits} has {classes} classes",
            self.blank
        );

        // Every number below is at most the tensor's length, so it fits an int.
        let mut host = Targets::default();
        for (index, &CtcTarget { labels, steps }) in targets.iter().enumerate() {
            let steps = steps.unwrap_or(all_steps);
            ensure!(
                steps <= all_steps,
                InvalidValue,
                "target {index} has {steps} steps, but {logits} has {all_steps}"
            );
            ensure!(
                !labels.is_empty(),
                NotSupported,
                "target {index} has no labels, and MIOpen's kernel would index before its start"
            );
            for &label in labels {
                ensure!(
                    label < classes && label != self.blank,
                    InvalidValue,
                    "target {index} has the label {label}, but there are {classes} classes and {} is the blank",
                    self.blank
                );
            }
            let needed = labels.len() + labels.windows(2).filter(|pair| pair[0] == pair[1]).count();
            ensure!(
                needed <= steps,
                InvalidValue,
                "target {index} takes {needed} steps to say, but has {steps}"
            );
            host.labels
                .extend(labels.iter().map(|&label| label as c_int));
            host.label_counts.push(labels.len() as c_int);
            host.steps.push(steps as c_int);
        }
        Ok(host)
    }
}
