//! Holds the ranks of this process to the same calls.
//!
//! Such ranks write straight into each other's buffers, so a longer count would overrun the other's.
//! Data goes from one rank to another in the order of their calls. So each such lane has a queue, in
//! which the first to make a call leaves it for the other end to match. A collective uses every lane.

use std::collections::{BTreeMap, VecDeque};
use std::{ptr, sync::Mutex};

use binding::{bail, ensure, lock};

use crate::call::Call;
use crate::kind::Kind;
use crate::{DataType, Result};

/// The sender and the receiver.
type Lane = [usize; 2];
/// The end of the lane that has made a call, and the count and type that the other must match. A
/// collective adds its kind and the number of those in its group, which RCCL may reorder.
type Entry = (usize, (usize, DataType, Option<(Kind, usize)>));

#[derive(Default)]
pub(crate) struct Ledger {
    /// Those of this process, and whether each has been dropped.
    pub ranks: BTreeMap<usize, bool>,
    lanes: BTreeMap<Lane, VecDeque<Entry>>,
}

impl Ledger {
    /// Gives the entry that this one has matched, or None if it has been queued.
    fn enter(&mut self, lane: Lane, entry @ (end, terms): Entry) -> Result<Option<Entry>> {
        let (queue, other) = (self.lanes.entry(lane).or_default(), lane[1 - end]);
        let Some(&first) = queue.front().filter(|first| first.0 != end) else {
            ensure!(!self.ranks[&other], Peer, "rank {other} has been dropped");
            queue.push_back(entry);
            return Ok(None);
        };
        let describe = |(end, (count, of, collective)): Entry| match collective {
            Some((kind, n)) => format!("{kind:?} of {count} {of} in a group of {n}"),
            None => format!("{} of {count} {of}", ["a send", "a receive"][end]),
        };
        if terms != first.1 {
            let [own, its] = [entry, first].map(describe);
            bail!(Disagreement, "this is {own}, but rank {other} calls {its}");
        }
        Ok(queue.pop_front())
    }

    /// Whether a call that has been made waits for one of `rank`.
    pub(crate) fn awaits(&self, rank: usize) -> bool {
        let mut lanes = self.lanes.iter();
        lanes.any(|(lane, queue)| queue.front().is_some_and(|first| lane[1 - first.0] == rank))
    }
}

/// Enters all the calls, or none if one is refused.
pub(crate) fn record(calls: &[Call<'_>]) -> Result<()> {
    // No other thread may match an entry that could yet be taken back.
    static TURN: Mutex<()> = Mutex::new(());
    let (_turn, mut steps) = (lock(&TURN), Vec::new());
    let result = calls.iter().enumerate().try_for_each(|(index, call)| {
        let (on, rank) = (call.on, call.on.rank());
        let own = calls.iter().filter(|other| ptr::eq(other.on, on));
        let grouped = own.filter(|other| other.kind.peer().is_none()).count();
        let collective = call.kind.peer().is_none().then_some((call.kind, grouped));
        let mut ledger = lock(&on.link().set.ledger);
        for other in Vec::from_iter(ledger.ranks.keys().copied()) {
            let sending = ([rank, other], 0, Kind::Send { to: other });
            let receiving = ([other, rank], 1, Kind::Receive { from: other });
            for (lane, end, transfer) in [sending, receiving] {
                if collective.is_some() || call.kind == transfer {
                    let entry = (end, (call.count, call.data_type, collective));
                    steps.push((on, lane, ledger.enter(lane, entry)?));
                }
            }
        }
        let is_paired = ledger.lanes.get(&[rank; 2]).is_none_or(VecDeque::is_empty);
        ensure!(
            is_paired || calls[index + 1..].iter().any(|later| ptr::eq(later.on, on)),
            Disagreement,
            "a send to oneself and its receive must be in one group"
        );
        Ok(())
    });
    for (on, lane, matched) in steps.into_iter().rev().filter(|_| result.is_err()) {
        let mut ledger = lock(&on.link().set.ledger);
        let queue = ledger.lanes.entry(lane).or_default();
        match matched {
            Some(entry) => queue.push_front(entry),
            None => _ = queue.pop_back(),
        }
    }
    result
}
