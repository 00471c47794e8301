//! Whole layers, whose operands must agree with each other.

use super::site::{Role, Site};
use crate::fault::{Result, ensure};
use crate::rules::Demand;

pub(crate) const SEQUENCE_LENGTH: Role = Role("sequence lengths", "a sequence length of `{}`");

/// An RNN, a GRU or an LSTM, with its operands in ONNX's order.
pub(crate) struct Recurrent {
    /// The operator, in either case.
    pub(crate) kind: String,
    pub(crate) hidden: i64,
    pub(crate) directions: i64,
    pub(crate) batch_first: bool,
}

impl Recurrent {
    /// `input` has the lengths of operand 0. Gives the number of steps and the size of the batch.
    pub(crate) fn check(&self, site: &mut impl Site, input: [i64; 3]) -> Result<[i64; 2]> {
        let (hidden, directions, [first, second, width]) = (self.hidden, self.directions, input);
        let (steps, batch, state) = match self.batch_first {
            true => (second, first, [first, directions, hidden]),
            false => (first, second, [directions, second, hidden]),
        };
        ensure!(steps > 0, "MIGraphX does not support an empty sequence");
        let gates = match self.kind.to_lowercase().as_str() {
            "rnn" => hidden,
            "gru" => 3 * hidden,
            _ => 4 * hidden,
        };
        let due: [&[i64]; 7] = [
            &[directions, gates, width],
            &[directions, gates, hidden],
            &[directions, 2 * gates],
            &[batch],
            &state,
            &state,
            &[directions, 3 * hidden],
        ];
        for (operand, lens) in (1..).zip(due) {
            site.expect(operand, lens)?;
        }
        site.demand(4, SEQUENCE_LENGTH, Demand::within(1..=steps))?;
        Ok([steps, batch])
    }
}

/// Operand 0 has the boxes of a non-maximum suppression.
pub(crate) fn boxes(site: &impl Site) -> Result<()> {
    ensure!(
        site.lens(0).is_none_or(|lens| lens.last() == Some(&4)),
        "each box has 4 coordinates"
    );
    Ok(())
}

/// A window along one dimension.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    /// From the first element that it touches to the last.
    pub(crate) reach: i64,
    pub(crate) stride: i64,
    /// The padding at each end.
    pub(crate) before: i64,
    pub(crate) after: i64,
}

impl Window {
    /// The window along each dimension of a kernel. Any other list may be empty, for its default,
    /// and there are one or two pads for each dimension. All are within the limit of a count.
    pub(crate) fn all(
        kernel: &[i64],
        [strides, dilations, pads]: [&[i64]; 3],
    ) -> Result<Vec<Self>> {
        let rank = kernel.len();
        for (name, count) in [("strides", strides.len()), ("dilations", dilations.len())] {
            ensure!(
                [0, rank].contains(&count),
                "it has {count} {name} for {rank} dimensions"
            );
        }
        ensure!(
            [0, rank, 2 * rank].contains(&pads.len()),
            "it has {} pads for {rank} dimensions",
            pads.len()
        );
        let window = |axis: usize| {
            let before = *pads.get(axis).unwrap_or(&0);
            let gaps = (kernel[axis] - 1).saturating_mul(*dilations.get(axis).unwrap_or(&1));
            Self {
                reach: gaps.saturating_add(1),
                stride: *strides.get(axis).unwrap_or(&1),
                before,
                after: *pads.get(axis + rank).unwrap_or(&before),
            }
        };
        Ok((0..rank).map(window).collect())
    }

    /// A window that is larger than the padded dimension gives a length below zero.
    pub(crate) fn fit(self, len: i64) -> Result<()> {
        let (reach, padded) = (self.reach, len.saturating_add(self.before + self.after));
        ensure!(
            reach <= padded,
            "the window spans {reach}, and the padded input only {padded}"
        );
        Ok(())
    }

    /// The number of places that it takes in a dimension of `len`.
    pub(crate) fn places(self, len: i64, rounds_up: bool) -> i64 {
        let room = (len + self.before + self.after - self.reach).max(0);
        (room + if rounds_up { self.stride - 1 } else { 0 }) / self.stride + 1
    }
}
