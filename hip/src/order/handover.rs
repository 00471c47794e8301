//! Predicts which uses of a resource another stream will wait for.
//!
//! An event that is recorded only when the wait is needed comes after all that was enqueued in
//! between, which costs a pipeline its overlap. A wrong guess costs one event and is never unsafe.

/// How many streams can read one resource without leaving the fast path.
pub(super) const LANES: usize = u16::BITS as usize;

/// Sets of lanes, one for reads and one for writes.
#[derive(Default)]
pub(super) struct Handovers {
    /// Where such a use has made another stream wait.
    awaited: [u16; 2],
    /// Where the last prediction has not been followed by a use on another lane yet.
    unanswered: [u16; 2],
}

impl Handovers {
    pub(super) fn note_wait_for(&mut self, lane: usize, write: bool) {
        self.awaited[usize::from(write)] |= 1 << lane;
    }

    /// Whether another stream will probably wait for this use.
    pub(super) fn note_use(&mut self, lane: usize, write: bool) -> bool {
        let (lane, kind) = (1 << lane, usize::from(write));
        self.unanswered = self.unanswered.map(|lanes| lanes & lane);
        self.awaited[kind] &= !self.unanswered[kind];
        self.unanswered[kind] = self.awaited[kind] & lane;
        self.unanswered[kind] != 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prediction_lasts_while_the_streams_take_turns() {
        let mut handovers = Handovers::default();
        assert!(!handovers.note_use(0, true));
        handovers.note_wait_for(0, true);
        for _ in 0..3 {
            assert!(!handovers.note_use(1, false));
            assert!(handovers.note_use(0, true));
        }
        assert!(!handovers.note_use(0, true));
        assert!(!handovers.note_use(1, false));
        assert!(!handovers.note_use(0, true));
    }
}
