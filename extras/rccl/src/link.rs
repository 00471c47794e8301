//! The life of a C communicator: its calls, its time limit and its end.
//!
//! A kernel that waits for a lost peer ends only when its communicator is aborted, while the user's
//! thread may be blocked behind that kernel. So under a time limit, a thread watches the work.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};
use std::thread::JoinHandle;
use std::time::Duration;

use binding::{call, check, lock};
use hip::{Device, Event};
use rccl_sys::{ncclComm, ncclResult_t};

use crate::ledger::Ledger;
use crate::wait::{spawn, wait};
use crate::{Error, Result};

/// The most unfinished calls under a time limit. Many more would fill a queue and block inside RCCL,
/// where no abort may disturb them.
const BACKLOG: usize = 32;
/// How long to wait for a communicator to end, which takes about a second.
const GRACE: Option<Duration> = Some(Duration::from_secs(20));

/// What the ranks of one set share within this process.
#[derive(Default)]
pub(crate) struct Set {
    pub links: Mutex<Vec<Weak<Link>>>,
    pub ledger: Mutex<Ledger>,
    failure: OnceLock<Error>,
}

impl Set {
    pub(crate) fn status(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Aborts all the ranks, since each one's kernels use the others' buffers. Gives the first failure.
    pub(crate) fn fail(&self, error: Error) -> Error {
        let first = self.failure.get_or_init(|| error);
        for link in lock(&self.links).iter().filter_map(Weak::upgrade) {
            link.end();
        }
        first.clone()
    }
}

pub(crate) struct Link {
    pub set: Arc<Set>,
    pub device: Device,
    /// With none, the communicator is blocking.
    pub timeout: Option<Mutex<Duration>>,
    /// RCCL stores it here. Null until then, and once it has ended.
    pub raw: AtomicPtr<ncclComm>,
    /// Held during each call: any thread may call a communicator, if only one does at a time.
    turn: Mutex<()>,
    ending: OnceLock<Option<JoinHandle<Result<()>>>>,
}

impl Link {
    /// Runs calls on the communicator, which stays alive meanwhile, and waits until RCCL has queued
    /// their work. An error ends the communicator, as RCCL requires.
    pub(crate) fn attempt(self: &Arc<Self>, calls: impl FnOnce() -> Result<()>) -> Result<()> {
        // A split that was given up has the turn for good.
        self.set.status()?;
        let turn = lock(&self.turn);
        let called = self.set.status().and_then(|()| calls());
        let is_queued = || Ok(self.timeout.is_none() || self.is_idle(&turn)?);
        let result = called.and_then(|()| wait(self.timeout(), is_queued));
        drop(turn);
        let result = result.map_err(|error| self.set.fail(error));
        // Until the abort, a thread of RCCL's could still queue the work.
        result.inspect_err(|_| linger(self.end()))
    }

    pub(crate) fn timeout(&self) -> Option<Duration> {
        self.timeout.as_ref().map(|limit| *lock(limit))
    }

    pub(crate) fn status(&self) -> Result<()> {
        // Whoever else has the turn is asking already.
        let asked = self.turn.try_lock().map(|turn| self.is_idle(&turn));
        (asked.unwrap_or(Ok(false))).map_err(|error| self.set.fail(error))?;
        self.set.status()
    }

    /// Whether RCCL is done with the last call. An error is that of any call so far.
    fn is_idle(&self, _turn: &MutexGuard<'_, ()>) -> Result<bool> {
        self.set.status()?;
        let (raw, mut status) = (self.raw.load(SeqCst), ncclResult_t::ncclSuccess);
        if !raw.is_null() {
            // SAFETY: the turn keeps the communicator alive.
            unsafe { call!(ncclCommGetAsyncError(raw, &mut status)) }?;
        }
        check("ncclCommGetAsyncError", Ok(status)).map(|()| status != ncclResult_t::ncclInProgress)
    }

    pub(crate) fn take(&self) -> *mut ncclComm {
        let _turn = lock(&self.turn);
        self.raw.swap(null_mut(), SeqCst)
    }

    /// Aborts or destroys the communicator, on a thread: RCCL blocks while a graph has one of its calls.
    fn end(self: &Arc<Self>) -> Option<&JoinHandle<Result<()>>> {
        let link = self.clone();
        let release = move || {
            let (raw, _current) = (link.take(), link.device.make_current());
            // SAFETY: the communicator is ours, and no call on it is under way or can begin.
            unsafe {
                match link.set.status() {
                    _ if raw.is_null() => Ok(()),
                    Ok(()) => call!(ncclCommDestroy(raw)),
                    Err(_) => call!(ncclCommAbort(raw)),
                }
            }
        };
        self.ending.get_or_init(|| spawn(release).ok()).as_ref()
    }
}

fn linger<T>(thread: Option<&JoinHandle<T>>) {
    let _ = wait(GRACE, || Ok(thread.is_none_or(JoinHandle::is_finished)));
}

/// Ends the link when it is dropped. A communicator shares it with the graphs that have its calls.
pub(crate) struct Owner {
    pub link: Arc<Link>,
    /// Takes an event behind each call, if there is a time limit.
    pub watcher: Option<(SyncSender<Event>, JoinHandle<()>)>,
}

impl Owner {
    /// Whoever stores a communicator in the link gives it up.
    pub(crate) fn new(set: Arc<Set>, device: Device, limit: Option<Duration>) -> Result<Self> {
        let link = Arc::new(Link {
            set,
            device,
            timeout: limit.map(Mutex::new),
            raw: AtomicPtr::default(),
            turn: Mutex::default(),
            ending: OnceLock::new(),
        });
        let ((sender, events), watched) = (sync_channel::<Event>(BACKLOG), link.clone());
        let keep_watch = move || {
            for event in events {
                let is_done = || Ok(event.is_done()? || watched.status().map(|()| false)?);
                let _ = wait(watched.timeout(), is_done).map_err(|error| watched.set.fail(error));
            }
        };
        let thread = limit.map(|_| spawn(keep_watch)).transpose()?;
        let watcher = thread.map(|thread| (sender, thread));
        lock(&link.set.links).push(Arc::downgrade(&link));
        Ok(Self { link, watcher })
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        linger(self.watcher.take().map(|(_, thread)| thread).as_ref());
        linger(self.link.end());
    }
}

/// [`Link::attempt`] on all of `links`, as one of RCCL's groups, whose end starts the work.
pub(crate) fn attempt_all(links: &[&Arc<Link>], calls: &dyn Fn() -> Result<()>) -> Result<()> {
    if let [first, rest @ ..] = links {
        return first.attempt(|| attempt_all(rest, calls));
    }
    // SAFETY: neither takes an argument, and a failed call makes the end discard the group.
    unsafe {
        call!(ncclGroupStart())?;
        calls().and(call!(ncclGroupEnd()))
    }
}
