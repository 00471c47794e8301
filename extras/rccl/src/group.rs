//! Making calls, alone or in a group.

use std::ptr;

use binding::ensure;

use crate::call::Call;
use crate::link::attempt_all;
use crate::{Communicator, Result, ledger};

/// The calls that a [`group()`] has collected. It holds their buffers until the group ends.
#[derive(Debug)]
pub struct Group<'a> {
    pub(crate) calls: Vec<Call<'a>>,
}

/// Collects calls, and then queues them all at once. They run at the same time, in any order.
///
/// A thread that drives several ranks needs this, or one call could wait for the next. So does a rank
/// that sends and receives at once. Many small calls are also faster this way.
///
/// RCCL sees nothing until `collect` has returned `Ok`: after an error or a panic, no call is made.
///
/// # Errors
/// `Disagreement` if ranks of this process differ on a call, and `InvalidValue` if some communicators
/// have a time limit and some do not. No call is made then.
#[doc(alias = "ncclGroupStart", alias = "ncclGroupEnd")]
pub fn group<'a, R>(collect: impl FnOnce(&mut Group<'a>) -> Result<R>) -> Result<R> {
    let mut group = Group { calls: Vec::new() };
    let value = collect(&mut group)?;
    make_all(&group.calls).map(|()| value)
}

/// A call that has no other party in this process, and repeats its slices' last use, takes a short path.
pub(crate) fn make_one(call: Call<'_>) -> Result<()> {
    let (on, stream) = (call.on, call.on.stream());
    // SAFETY: the attempt keeps the communicator alive, and `repeat` has found the stream ordered.
    let make = || on.link().attempt(|| unsafe { call.make() });
    let made = match call.accesses() {
        _ if on.has_neighbours || call.kind.peer() == Some(on.rank()) => None,
        [Some(source), Some(target), None] => stream.repeat(&[source, target], make),
        [Some(only), None, None] | [None, Some(only), None] => stream.repeat(&[only], make),
        _ => None,
    };
    made.map_or_else(|| make_all(&[call]), |made| made.and_then(|()| on.watch()))
}

fn make_all(calls: &[Call<'_>]) -> Result<()> {
    let mut ranks = Vec::<&Communicator>::new();
    for &Call { on, .. } in calls {
        if ranks.iter().all(|&known| !ptr::eq(known, on)) {
            on.status()?;
            ensure!(
                !(on.has_neighbours && on.stream().is_capturing()),
                Capture,
                "ranks that share a process cannot be captured; run one process for each rank"
            );
            ensure!(
                on.owner.watcher.is_some() == calls[0].on.owner.watcher.is_some(),
                InvalidValue,
                "in one group, either all communicators have a time limit or none has"
            );
            ranks.push(on);
        }
    }
    let make = |call: &Call<'_>| {
        let _current = call.on.stream().device().make_current()?;
        // SAFETY: the attempt keeps the communicator alive, the queue stays open until the group has
        // ended, and the ledger has accepted the call.
        unsafe { call.make() }
    };
    let links = Vec::from_iter(ranks.iter().map(|on| on.link()));
    order(calls, &ranks, &|| {
        ledger::record(calls)?;
        attempt_all(&links, &|| calls.iter().try_for_each(make))
    })?;
    ranks.iter().try_for_each(|on| on.watch())
}

/// Enters each rank's stream for its calls, and runs `work` inside them all.
fn order(calls: &[Call<'_>], ranks: &[&Communicator], work: &dyn Fn() -> Result<()>) -> Result<()> {
    let [on, rest @ ..] = ranks else {
        return work();
    };
    let own = calls.iter().filter(|call| ptr::eq(call.on, *on));
    let accesses = Vec::from_iter(own.clone().flat_map(Call::accesses).flatten());
    on.stream().enqueue(&accesses, |queue| {
        own.for_each(|call| call.enter(queue));
        order(calls, rest, work)
    })?
}
