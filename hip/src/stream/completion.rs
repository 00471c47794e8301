//! Streams and events as futures.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use super::event::Event;
use super::handle::Stream;
use super::pending_calls;
use crate::error::{Error, ErrorKind, Result};
use crate::ffi::lock;
use crate::order::{Mark, Timeline};

#[derive(Default)]
struct Signal {
    outcome: Option<Result<()>>,
    waker: Option<Waker>,
}

enum State {
    Ready(Result<()>),
    Waiting {
        signal: Arc<Mutex<Signal>>,
        stream: Stream,
    },
}

/// A future that is ready when a stream has reached a point. It works on any executor.
///
/// HIP wakes it from a callback, so no thread waits for it. After a device fault it ends with that
/// as its error. The work does not depend on it: dropping or forgetting it changes nothing.
#[must_use = "the work runs anyway, but nothing waits for it unless this is awaited"]
pub struct Completion(State);

impl Completion {
    /// Completes when `watcher` has run what it has now, which includes `mark` of `stream`.
    fn new(watcher: &Timeline, stream: &Stream, mark: Mark) -> Result<Self> {
        let signal = Arc::<Mutex<Signal>>::default();
        let sender = signal.clone();
        pending_calls::add(watcher, move |outcome| {
            if outcome.is_ok() {
                mark.reached();
            }
            let waker = {
                let mut signal = lock(&sender);
                signal.outcome = Some(outcome);
                signal.waker.take()
            };
            if let Some(waker) = waker {
                waker.wake();
            }
        })?;
        Ok(Self(State::Waiting {
            signal,
            stream: stream.clone(),
        }))
    }
}

impl Future for Completion {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        let (signal, stream) = match &self.0 {
            State::Ready(result) => return Poll::Ready(result.clone()),
            State::Waiting { signal, stream } => (signal, stream),
        };
        let waker = Some(context.waker().clone());
        let (outcome, _previous) = {
            let mut signal = lock(signal);
            let previous = std::mem::replace(&mut signal.waker, waker);
            (signal.outcome.clone(), previous)
        };
        match outcome {
            Some(outcome) => Poll::Ready(outcome.and_then(|()| stream.caught_up())),
            None => Poll::Pending,
        }
    }
}

impl Drop for Completion {
    fn drop(&mut self) {
        if let State::Waiting { signal, .. } = &self.0 {
            // The waker may own the task, which should not live on until the device is done.
            let _waker = lock(signal).waker.take();
        }
    }
}

impl fmt::Debug for Completion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Completion").finish_non_exhaustive()
    }
}

impl Stream {
    /// A future for the work enqueued so far. `(&stream).await` does the same.
    pub fn completion(&self) -> Result<Completion> {
        self.forbid_capture("awaiting")?;
        Completion::new(&self.timeline, self, self.timeline.mark())
    }
}

impl Event {
    /// A future for the event as it is recorded now. `(&event).await` does the same.
    pub fn completion(&self) -> Result<Completion> {
        if self.is_done()? {
            return Ok(Completion(State::Ready(Ok(()))));
        }
        self.with_record(|recorded| {
            let Some((stream, mark)) = recorded else {
                let message = "an event that other code recorded cannot be awaited; make a stream wait for it, and await that";
                return Err(Error::new(ErrorKind::InvalidValue, message));
            };
            // A callback on the stream itself would also wait for the work after the event.
            let watcher = watcher_for(&stream, mark.epoch())?;
            // SAFETY: the event is alive, no mark is claimed, and the stream is not the null one.
            unsafe { watcher.wait(self.as_raw(), None) }?;
            Completion::new(&watcher, &stream, mark)
        })
    }
}

/// A stream that is waiting for nothing later than `epoch` of `stream`.
fn watcher_for(stream: &Stream, epoch: u64) -> Result<Arc<Timeline>> {
    let mut watchers = lock(&stream.shared.watchers);
    let free = |(_, last): &&mut (_, u64)| *last <= epoch || stream.timeline.has_finished(*last);
    if let Some((watcher, last)) = watchers.iter_mut().find(free) {
        *last = epoch;
        return Ok(watcher.clone());
    }
    let watcher = Timeline::private(stream.device())?;
    watchers.push((watcher.clone(), epoch));
    Ok(watcher)
}

macro_rules! awaitable {
    ($($type:ty),*) => {$(
        impl IntoFuture for $type {
            type Output = Result<()>;
            type IntoFuture = Completion;

            fn into_future(self) -> Completion {
                self.completion().unwrap_or_else(|error| Completion(State::Ready(Err(error))))
            }
        }
    )*};
}

awaitable!(&Stream, &Event, Event);
