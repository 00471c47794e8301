//! The networks whose passes a graph cannot hold.

use binding::ensure;

use super::network::{Rnn, RnnCell};
use crate::error::Result;
use crate::handle::Handle;
use crate::ops::operation::WHOLE_BLOCKS;

/// How MIOpen will run a network on one shape of batch.
#[derive(Clone, Copy, Debug)]
pub(super) struct Launches {
    /// Whether an activation, which has no launch of its own for the rest, ends in part of a block.
    partial_blocks: bool,
    /// Whether inference copies `y`, and the backward pass `dy`, with a blocking call. MIOpen does
    /// that between two packed tensors at the start of their buffers.
    pub(super) copies_output: bool,
    /// Whether inference does so for the last hidden state.
    pub(super) copies_state: bool,
}

impl Launches {
    pub(super) fn of(rnn: &Rnn, batches: &[usize]) -> Self {
        let one_gate = rnn.cell.gates() == 1;
        // Rows with nothing between them are taken as one.
        let row = |batch: usize| match one_gate && rnn.directions == 1 {
            true => batch * rnn.hidden_size,
            false => rnn.hidden_size,
        };
        let whole = batches
            .iter()
            .all(|&batch| row(batch).is_multiple_of(WHOLE_BLOCKS));
        Self {
            partial_blocks: rnn.cell != RnnCell::Lstm && !whole,
            copies_output: one_gate && rnn.layers == 1,
            copies_state: one_gate
                && matches!(batches, &[batch] if batch == 1 || rnn.directions == 1),
        }
    }

    /// Refuses a pass that the capture under way, if any, would get wrong or be ended by.
    pub(super) fn admit(self, handle: &Handle, copies: bool) -> Result<()> {
        ensure!(
            !(copies && handle.defects.copies_break_captures && handle.stream().is_capturing()),
            Capture,
            "MIOpen makes a blocking copy for a ReLU or tanh network of one layer or one step, which cannot be part of a graph; run it outside the capture"
        );
        ensure!(
            !(self.partial_blocks && handle.drops_partial_blocks()),
            Capture,
            "before ROCm 7.1 a graph would skip some of this network's activations; run it outside the capture, or use an LSTM or a hidden size that is a multiple of {WHOLE_BLOCKS}"
        );
        Ok(())
    }
}
