//! The networks whose passes a graph cannot hold.

use std::env;

use binding::ensure;

use super::network::{Rnn, RnnCell};
use crate::error::Result;
use crate::handle::Handle;
use crate::ops::operation::WHOLE_BLOCKS;

/// From this many steps, MIOpen spreads a one-way LSTM over streams unless it is told otherwise.
const LONG: usize = 32;

#[derive(Clone, Copy)]
pub(super) enum Way {
    Forward,
    Backward,
}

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
    /// Whether each [`Way`] has a form for several streams.
    may_fork: [bool; 2],
    is_long: bool,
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
        let one_way_lstm = rnn.cell == RnnCell::Lstm && rnn.directions == 1;
        Self {
            may_fork: [one_way_lstm && rnn.layers > 1, one_way_lstm],
            is_long: batches.len() >= LONG,
            partial_blocks: rnn.cell != RnnCell::Lstm && !whole,
            copies_output: one_gate && rnn.layers == 1,
            copies_state: one_gate
                && matches!(batches, &[batch] if batch == 1 || rnn.directions == 1),
        }
    }

    /// Refuses a pass that the capture under way, if any, would get wrong or be ended by.
    pub(super) fn admit(self, handle: &Handle, way: Way, copies: bool) -> Result<()> {
        if !handle.stream().is_capturing() {
            return Ok(());
        }
        if let Some(switch) = handle.defects.lstm_stream_switches[way as usize] {
            ensure!(
                !(self.may_fork[way as usize] && setting(switch).unwrap_or(self.is_long)),
                Capture,
                "MIOpen runs an LSTM of {LONG} steps or more on several streams, which crashes a capture; run it outside the capture, or start the program with {switch}=0"
            );
        }
        ensure!(
            !(copies && handle.defects.copies_break_captures),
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

/// A switch as MIOpen reads it.
fn setting(name: &str) -> Option<bool> {
    let value = env::var_os(name)?.to_ascii_lowercase();
    let off = ["0", "no", "off", "false", "disable", "disabled"];
    Some(!off.iter().any(|off| value == *off))
}
