//! Awaiting streams and events, on the smallest executor there is.

use std::pin::Pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};

use hip::{ErrorKind, Event, PinnedBuffer, Result};

use crate::support::{Gate, Hold, PATIENCE, alone, device, refused, stream};

pub(crate) fn cases() -> Vec<testkit::Trial> {
    testkit::cases!["futures" =>
        a_stream_wakes_its_task_once,
        an_event_does_not_wait_for_later_work,
        many_waits_need_no_threads,
        dropping_a_future_releases_its_task,
        errors_arrive_through_the_future,
    ]
}

struct Task(mpsc::Sender<()>);

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        let _ = self.0.send(());
    }
}

fn poll<F: Future + Unpin>(future: &mut F, task: &Arc<Task>) -> Poll<F::Output> {
    Pin::new(future).poll(&mut Context::from_waker(&Waker::from(task.clone())))
}

fn task() -> (Arc<Task>, mpsc::Receiver<()>) {
    let (sender, woken) = mpsc::channel();
    (Arc::new(Task(sender)), woken)
}

/// Polls now. The closure finishes, and fails unless the future is ready after its first wake.
pub(crate) fn start<F: Future + Unpin>(mut future: F) -> impl FnOnce() -> F::Output {
    let (task, woken) = task();
    let first = poll(&mut future, &task);
    move || {
        if let Poll::Ready(result) = first {
            return result;
        }
        (woken.recv_timeout(PATIENCE)).expect("the future wakes its task");
        match poll(&mut future, &task) {
            Poll::Ready(result) => result,
            Poll::Pending => panic!("woken too early"),
        }
    }
}

pub(crate) fn block_on<F: IntoFuture<IntoFuture: Unpin>>(future: F) -> F::Output {
    start(future.into_future())()
}

fn a_stream_wakes_its_task_once() {
    alone(|| {
        let (stream, mut pinned) = (stream(), PinnedBuffer::zeros(device(), 1)?);
        let source = stream.upload(&[3u32])?;
        let gate = Gate::close(&stream)?;
        stream.copy(&source, &mut pinned)?;
        let (mut future, (earlier, stale), (task, woken)) = (stream.completion()?, task(), task());
        assert!(poll(&mut future, &earlier).is_pending() && poll(&mut future, &task).is_pending());
        assert!(woken.try_recv().is_err());
        drop(gate);
        woken.recv_timeout(PATIENCE).unwrap();
        assert_eq!(poll(&mut future, &task), Poll::Ready(Ok(())));
        // SAFETY: the copy is done. `read` would hide it if it were not.
        assert_eq!(unsafe { pinned.as_raw().read() }, 3);
        assert!(woken.try_recv().is_err() && stale.try_recv().is_err());
        Ok(())
    });
}

fn an_event_does_not_wait_for_later_work() {
    alone(|| {
        let stream = stream();
        // The stream's own callbacks would come after this kernel, which runs until the host says so.
        let hold = Hold::new()?;
        let gate = Gate::close(&stream)?;
        let event = stream.record_event()?;
        hold.start(&stream)?;
        let mut future = event.completion()?;
        assert!(poll(&mut future, &task().0).is_pending());
        drop(gate);
        block_on(future)?;
        assert!(!stream.is_done()?);
        hold.release();
        block_on(&stream)
    });
}

fn many_waits_need_no_threads() {
    if !cfg!(target_os = "linux") {
        testkit::skip("needs /proc to count threads");
    }
    alone(|| {
        let (stream, threads) = (stream(), || {
            std::fs::read_dir("/proc/self/task").unwrap().count()
        });
        let gate = Gate::close(&stream)?;
        let wait = || stream.record_event()?.completion();
        let (first, before) = (wait()?, threads());
        let rest = (0..12).map(|_| wait()).collect::<Result<Vec<_>>>()?;
        assert_eq!(threads(), before);
        drop(gate);
        rest.into_iter().rev().chain([first]).try_for_each(block_on)
    });
}

fn dropping_a_future_releases_its_task() {
    alone(|| {
        let (stream, (task, _woken)) = (stream(), task());
        let gate = Gate::close(&stream)?;
        let mut future = stream.completion()?;
        assert!(poll(&mut future, &task).is_pending());
        drop(future);
        assert_eq!(Arc::strong_count(&task), 1);
        drop(gate);
        block_on(&stream)
    });
}

fn errors_arrive_through_the_future() -> Result<()> {
    let stream = stream();
    block_on(Event::new(device())?)?;
    stream.callback(|| std::panic::resume_unwind(Box::new("on purpose")))?;
    refused(block_on(&stream), ErrorKind::CallbackPanicked, "on purpose");
    let _capture = stream.begin_capture()?;
    refused(block_on(&stream), ErrorKind::Capture, "awaiting");
    Ok(())
}
