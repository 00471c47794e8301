//! What the programs would compute if each operation finished before the next began.

use std::ops::Range;

use crate::support::Mix;

/// The elements in every buffer.
pub(super) const LEN: usize = 8;

/// Some elements of a buffer. Buffers are numbered as they are made, and 0 is the shared table.
#[derive(Clone, Debug)]
pub(super) struct Place {
    pub(super) buffer: usize,
    pub(super) range: Range<usize>,
}

#[derive(Clone, Debug)]
pub(super) enum Operation {
    Fill(u32),
    Copy(Place),
    Mix(Place, Place),
    /// With the target as the first input too.
    MixInPlace(Place),
    /// Consecutive numbers from this one, from the host.
    Write(u32),
    /// As `Write`, by way of an allocator's temporary.
    Upload(u32),
    /// As `Copy`, by way of an allocator's temporary.
    Relay(Place),
}

/// Dropped buffers stay, since a graph may go on using them.
pub(super) struct Model(pub(super) Vec<[u32; LEN]>);

impl Model {
    pub(super) fn get(&self, place: &Place) -> &[u32] {
        &self.0[place.buffer][place.range.clone()]
    }

    pub(super) fn apply(&mut self, operation: &Operation, target: &Place) {
        for (i, at) in target.range.clone().enumerate() {
            self.0[target.buffer][at] = match operation {
                Operation::Fill(value) => *value,
                Operation::Write(first) | Operation::Upload(first) => first.wrapping_add(i as u32),
                Operation::MixInPlace(b) => {
                    Mix::expected(self.get(target)[i], self.get(b)[i], self.get(target)[i])
                }
                Operation::Copy(source) | Operation::Relay(source) => self.get(source)[i],
                Operation::Mix(a, b) => {
                    Mix::expected(self.get(a)[i], self.get(b)[i], self.get(target)[i])
                }
            };
        }
    }
}
