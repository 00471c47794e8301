//! Making communicators: for a process's devices, from an id, and by splitting.
//!
//! A process makes all its ranks of a set in one call, which is how they come to share a ledger.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_int;
use std::sync::{Arc, Mutex, atomic::Ordering::Relaxed};
use std::{mem, ptr::null_mut, slice, time::Duration};

use binding::{bail, call, ensure, int, lock};
use hip::Stream;
use rccl_sys::{NCCL_SPLIT_NOCOLOR, NCCL_VERSION_CODE, ncclComm_t, ncclConfig_t};

use crate::kind::require_rank;
use crate::link::{Owner, Set, attempt_all};
use crate::wait::{spawn, wait};
use crate::{Communicator, Result, UniqueId};

/// Options for a new [`Communicator`]. A split inherits them.
#[doc(alias = "ncclConfig_t")]
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CommunicatorOptions {
    timeout: Option<Duration>,
}

impl CommunicatorOptions {
    /// The defaults: as in C, a rank waits for the others for ever.
    pub fn new() -> Self {
        Self::default()
    }

    /// How long to wait for the other ranks: to connect, which takes seconds at best, and then for
    /// each call. A call's time starts when the one before it is done, and so includes the stream's other
    /// work between the two. Past the limit the communicator is aborted, which frees its stream.
    #[must_use]
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.timeout = Some(limit);
        self
    }
}

impl Communicator {
    /// A set of ranks within this process: one for each stream, in their order.
    #[doc(alias = "ncclCommInitAll")]
    pub fn all(streams: &[Stream], options: &CommunicatorOptions) -> Result<Vec<Self>> {
        Self::join_all(streams, UniqueId::new()?, 0, streams.len(), options)
    }

    /// Joins the set `id` as number `rank` of `size`, and waits until all have.
    #[doc(alias = "ncclCommInitRank", alias = "ncclCommInitRankConfig")]
    pub fn join(
        on: &Stream,
        id: UniqueId,
        rank: usize,
        size: usize,
        options: &CommunicatorOptions,
    ) -> Result<Self> {
        Ok(Self::join_all(slice::from_ref(on), id, rank, size, options)?.remove(0))
    }

    /// [`join`](Self::join) for a process that has several of the ranks, numbered from `first`.
    ///
    /// # Errors
    /// `InvalidValue` if a rank is not below `size`, two share a device, or another thread is joining
    /// the same set. `Timeout` if a rank does not come within [the time limit](CommunicatorOptions::timeout).
    pub fn join_all(
        streams: &[Stream],
        id: UniqueId,
        first: usize,
        size: usize,
        &CommunicatorOptions { timeout }: &CommunicatorOptions,
    ) -> Result<Vec<Self>> {
        static JOINING: Mutex<BTreeSet<Vec<u8>>> = Mutex::new(BTreeSet::new());
        let devices = BTreeSet::from_iter(streams.iter().map(|stream| stream.device().id()));
        ensure!(
            devices.len() == streams.len().max(1),
            InvalidValue,
            "each rank needs a stream on a device of its own"
        );
        require_rank(first.saturating_add(streams.len() - 1), size)?;
        let size = int("the number of ranks", size)?;
        // An id starts with a random number, and RCCL connects no ranks that differ in it.
        let name = id.to_bytes()[..8].to_vec();
        ensure!(
            lock(&JOINING).insert(name.clone()),
            InvalidValue,
            "another thread is joining this set; give all of a process's ranks to one `join_all`"
        );
        let ranks = Vec::from_iter(streams.iter().map(|stream| (stream, 0)));
        let made = create(&ranks, timeout, &[], move |index, place| {
            let config = &mut ncclConfig_t {
                // RCCL takes its defaults for the fields past this size.
                size: mem::offset_of!(ncclConfig_t, cgaClusterSize),
                magic: 0xcafe_beef,
                version: NCCL_VERSION_CODE,
                // Only a communicator whose calls do not block can be aborted in the middle of one.
                blocking: timeout.is_none().into(),
                ..Default::default()
            };
            let (id, rank) = (id.as_raw(), (first + index) as c_int);
            // SAFETY: `create` keeps the place valid, and RCCL copies the configuration.
            unsafe { call!(ncclCommInitRankConfig(place, size, id, rank, config)) }
        });
        lock(&JOINING).remove(&name);
        Ok(made?.into_iter().flatten().collect())
    }

    /// Divides a set into a new one for each colour. Every process calls this with all its `ranks` of the
    /// set, and `choose` gives each one's colour, or none to join no set, and its key. The new ranks are
    /// in the order of their keys and then of the old ones, whose streams they wait for and keep.
    #[doc(alias = "ncclCommSplit")]
    pub fn split(
        ranks: &[Self],
        choose: impl FnMut(&Self) -> (Option<u32>, i32),
    ) -> Result<Vec<Option<Self>>> {
        let is_whole = |on: &Self| {
            let set = &on.link().set;
            Arc::ptr_eq(set, &ranks[0].link().set) && lock(&set.links).len() == ranks.len()
        };
        if ranks.is_empty() || !ranks.iter().all(is_whole) {
            bail!(InvalidValue, "a split takes all of a set's local ranks");
        }
        let (mut children, mut choices) = (Vec::new(), Vec::new());
        for (on, (color, key)) in ranks.iter().zip(Vec::from_iter(ranks.iter().map(choose))) {
            let color = color.map_or(Ok(NCCL_SPLIT_NOCOLOR), |c| int("the colour", c as usize))?;
            // If the split is given up, nothing could abort the work before it.
            on.synchronize()?;
            children.push((on.stream(), color));
            choices.push((on.link().clone(), color, key));
        }
        let timeout = ranks[0].link().timeout();
        create(&children, timeout, ranks, move |index, place| {
            let (parent, color, key) = &choices[index];
            let parent = parent.raw.load(Relaxed);
            // SAFETY: `create` keeps the parent alive, and the place valid.
            unsafe { call!(ncclCommSplit(parent, *color, *key, place, null_mut())) }
        })
    }
}

/// Calls `start` with each rank's index and the place for its C communicator, and waits until all have
/// connected. Those of one colour are a set. If one fails, all are aborted, and the parents too.
fn create(
    ranks: &[(&Stream, c_int)],
    timeout: Option<Duration>,
    parents: &[Communicator],
    start: impl Fn(usize, *mut ncclComm_t) -> Result<()> + Send + 'static,
) -> Result<Vec<Option<Communicator>>> {
    let (mut sets, mut owners) = (BTreeMap::<_, Arc<Set>>::new(), Vec::new());
    for &(stream, color) in ranks {
        ensure!(!stream.is_capturing(), Capture, "a capture is under way");
        let set = sets.entry(color).or_default().clone();
        owners.push(Arc::new(Owner::new(set, stream.device(), timeout)?));
    }
    owners.extend(parents.iter().map(|on| on.owner.clone()));
    let (held, count) = (owners.clone(), ranks.len());
    // RCCL 2.27 blocks here even when told not to, so the work gets a thread that can be left behind.
    let thread = spawn(move || {
        let links = Vec::from_iter(held.iter().map(|owner| &owner.link));
        let start = |index: usize| {
            let _current = links[index].device.make_current()?;
            start(index, links[index].raw.as_ptr())
        };
        if attempt_all(&links, &|| (0..count).try_for_each(start)).is_err() {
            // If an abort is slow, a thread of RCCL's may yet write to the places.
            links.into_iter().cloned().for_each(mem::forget);
        }
    })?;
    let late = wait(timeout, || Ok(thread.is_finished())).err();
    let sets = || owners.iter().map(|owner| &owner.link.set);
    if let Some(error) = late.or_else(|| sets().find_map(|set| set.status().err())) {
        return Err(sets().fold(error, |error, set| set.fail(error)));
    }
    let finish = |(&(stream, color), owner)| {
        (color != NCCL_SPLIT_NOCOLOR).then(|| Communicator::new(stream, owner))
    };
    let made = ranks.iter().zip(owners).map(finish);
    made.map(Option::transpose).collect()
}
