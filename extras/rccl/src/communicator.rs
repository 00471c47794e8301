//! One rank's end of a set of ranks.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use binding::{bail, call, lock};
use hip::{Allocator, Stream};
use rccl_sys::ncclComm_t;

use crate::link::{Link, Owner};
use crate::{Error, ErrorKind, Result};

/// One rank's end of a set of ranks, on one stream.
///
/// Calls check their lengths, queue the work and return. They are ordered with other streams like any
/// work of [`hip`], and can be captured if this is the set's only rank in the process.
///
/// A call that is refused leaves the communicator as it was. One that fails in RCCL, or passes
/// [the time limit](crate::CommunicatorOptions::timeout), aborts the set's ranks in this process: its
/// results are then arbitrary, and every later call gives that error. The stream knows nothing of this,
/// so ask [`synchronize`](Self::synchronize) or [`completion`](Self::completion) before you trust a result.
///
/// Dropping it waits for its stream. It can be sent to another thread, but not shared.
#[doc(alias = "ncclComm_t", alias = "ncclCommDestroy")]
pub struct Communicator {
    pub(crate) owner: Arc<Owner>,
    stream: Stream,
    rank: usize,
    size: usize,
    /// Whether the set has other ranks in this process.
    pub(crate) has_neighbours: bool,
    /// Keeps its memory, since freeing any would wait for kernels that wait for other ranks.
    pub(crate) scratch: Allocator,
    /// Calls reach the ledger and RCCL in the same order only if one thread makes them.
    not_sync: PhantomData<Cell<()>>,
}

impl Communicator {
    /// `owner` has connected.
    pub(crate) fn new(stream: &Stream, owner: Arc<Owner>) -> Result<Self> {
        let (link, mut rank, mut size) = (owner.link.clone(), 0, 0);
        // SAFETY: the communicator is alive during the attempt, and the pointers are to locals.
        link.attempt(|| unsafe {
            call!(ncclCommUserRank(link.raw.load(Relaxed), &mut rank))?;
            call!(ncclCommCount(link.raw.load(Relaxed), &mut size))
        })?;
        lock(&link.set.ledger).ranks.insert(rank as usize, false);
        Ok(Self {
            owner,
            stream: stream.clone(),
            rank: rank as usize,
            size: size as usize,
            has_neighbours: lock(&link.set.links).len() > 1,
            scratch: Allocator::new(stream.device()),
            not_sync: PhantomData,
        })
    }

    /// Takes over a communicator that was made elsewhere, and destroys it in the end.
    ///
    /// # Safety
    /// `raw` is alive, blocking and on the stream's device, and nothing else uses or ends it. If its set has
    /// other ranks in this process, all agree on every call: that is not checked.
    pub unsafe fn from_raw(stream: &Stream, raw: ncclComm_t) -> Result<Self> {
        let owner = Owner::new(Arc::default(), stream.device(), None)?;
        owner.link.raw.store(raw, Relaxed);
        Self::new(stream, Arc::new(owner))
    }

    /// Waits for its work, and gives it up.
    pub fn into_raw(self) -> Result<ncclComm_t> {
        self.synchronize().map(|()| self.link().take())
    }

    /// The C handle, for calls that have no wrapper; make them in [`Stream::enqueue`]. A failure ends
    /// it. Under a time limit, calls with it may return `ncclInProgress`.
    pub fn as_raw(&self) -> ncclComm_t {
        self.link().raw.load(Relaxed)
    }

    /// This rank's number, from 0.
    #[doc(alias = "ncclCommUserRank")]
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of ranks.
    #[doc(alias = "ncclCommCount")]
    pub fn size(&self) -> usize {
        self.size
    }

    /// The stream that calls are queued on.
    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// Changes [the time limit](crate::CommunicatorOptions::timeout) for later calls, which often need a
    /// shorter one than connecting. The error is `InvalidValue` if the communicator was made without one.
    pub fn set_timeout(&self, limit: Duration) -> Result<()> {
        let Some(current) = &self.link().timeout else {
            bail!(InvalidValue, "it was made with no time limit");
        };
        *lock(current) = limit;
        Ok(())
    }

    /// The error that has ended the communicator, if any. It does not wait.
    #[doc(alias = "ncclCommGetAsyncError")]
    pub fn status(&self) -> Result<()> {
        self.link().status()
    }

    /// Waits for the stream, and says whether the calls so far have worked. The time limit covers all
    /// of the stream's work here, a graph's too.
    pub fn synchronize(&self) -> Result<()> {
        // If it has failed, asking starts the abort that frees the stream.
        let _ = self.status();
        self.watch()?;
        self.stream.synchronize()?;
        self.status()
    }

    /// [`synchronize`](Self::synchronize) as a future, which works on any executor.
    pub fn completion(&self) -> Result<impl Future<Output = Result<()>> + Send + use<>> {
        self.status().and_then(|()| self.watch())?;
        let (reached, link) = (self.stream.completion()?, self.link().clone());
        Ok(async move { reached.await.map(|()| link.status())? })
    }

    /// Ends the set's ranks in this process without waiting for the others. Unfinished calls leave
    /// arbitrary results, here and there.
    #[doc(alias = "ncclCommAbort")]
    pub fn abort(self) {
        let message = format!("rank {} has left before its calls were done", self.rank);
        self.link().set.fail(Error::new(ErrorKind::Peer, message));
    }

    pub(crate) fn link(&self) -> &Arc<Link> {
        &self.owner.link
    }

    /// Puts what the stream has now under the time limit.
    pub(crate) fn watch(&self) -> Result<()> {
        if let Some((events, _)) = &self.owner.watcher
            && !self.stream.is_capturing()
        {
            let _ = events.send(self.stream.record_event()?);
        }
        Ok(())
    }
}

impl Drop for Communicator {
    fn drop(&mut self) {
        let set = &self.link().set;
        lock(&set.ledger).ranks.insert(self.rank, true);
        if lock(&set.ledger).awaits(self.rank) {
            let message = format!("rank {} was dropped while another waited for it", self.rank);
            set.fail(Error::new(ErrorKind::Peer, message));
        }
        if self.stream.is_capturing() || self.synchronize().is_err() {
            self.stream.keep_alive(self.owner.clone());
        }
    }
}

impl fmt::Debug for Communicator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Communicator(rank {} of {})", self.rank, self.size)
    }
}
