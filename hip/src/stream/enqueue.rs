//! The door through which all work reaches a stream, ours and other libraries'.

use std::cell::RefCell;
use std::ffi::c_void;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use hip_sys::hipStream_t;

use super::handle::Stream;
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::ffi::Handle;
use crate::order::{Kept, MemoryKind, Recording, Timeline, Touch};

/// A read or a write of a slice, with the element type erased, for [`Stream::enqueue`].
///
/// It holds the slice's borrow.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub(crate) touch: Touch<'a>,
    pub(crate) ptr: Handle<c_void>,
    /// Whether the borrow fails to keep other views of these elements away.
    pub(crate) aliased: bool,
}

impl Access<'_> {
    /// The slice's address, or null if its buffer is empty.
    #[inline]
    pub fn as_ptr(&self) -> *mut c_void {
        self.ptr.0
    }

    /// The slice's size in bytes.
    pub fn size_in_bytes(&self) -> usize {
        self.touch.bytes
    }

    /// The device that the memory was allocated for.
    #[inline]
    pub fn device(&self) -> Device {
        self.touch.resource.device()
    }

    /// Where the memory lives.
    pub fn memory_kind(&self) -> MemoryKind {
        self.touch.resource.kind()
    }
}

/// Refuses what the borrows of shared buffers let through: libraries take their operands for apart.
#[cold]
fn require_apart(accesses: &[Access<'_>]) -> Result<()> {
    for (index, a) in accesses.iter().enumerate() {
        let clashes = |b: &Access<'_>| {
            (a.aliased || b.aliased)
                && (a.touch.write || b.touch.write)
                && a.touch.overlaps(b.touch)
        };
        if let Some(earlier) = accesses[..index].iter().position(clashes) {
            let message = format!(
                "operands {earlier} and {index} share elements, and one of them is written; use another buffer, or an operation that works in place"
            );
            return Err(Error::new(ErrorKind::InUse, message));
        }
    }
    Ok(())
}

impl fmt::Debug for Access<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Touch { bytes, write, .. } = self.touch;
        f.debug_struct("Access")
            .field("ptr", &self.ptr.0)
            .field("bytes", &bytes)
            .field("write", &write)
            .finish()
    }
}

/// Where the closure of [`Stream::enqueue`] puts its work.
pub struct Queue {
    raw: hipStream_t,
    capturing: bool,
    kept: RefCell<Vec<Kept>>,
}

impl Queue {
    /// The stream to give to the library, for this call only: during a capture it is not
    /// [`Stream::as_raw`], and it is destroyed when the capture ends.
    #[inline]
    pub fn as_raw(&self) -> hipStream_t {
        self.raw
    }

    /// Whether the work goes into a graph. If so it must not block on the stream.
    pub fn is_capturing(&self) -> bool {
        self.capturing
    }

    /// Keeps `object` alive until the work is done, or as long as the graph that captures it.
    ///
    /// It is dropped by a later call on the stream, on any thread. It should not own the
    /// [`Stream`], or both would live until the stream is next synchronised.
    pub fn keep_alive(&self, object: impl Send + 'static) {
        self.kept.borrow_mut().push(Box::new(object));
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queue")
            .field("raw", &self.raw)
            .field("capturing", &self.capturing)
            .finish_non_exhaustive()
    }
}

/// How work gets at its memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Route {
    /// Through kernels, which reach only their own device and its enabled peers.
    Kernel,
    /// Through HIP's copies, which reach every device.
    Copy,
    /// Through kernels, now, even during a capture.
    Immediate,
}

/// Puts work on record when dropped, since a closure that fails or panics may have enqueued some.
struct Submission<'s, 'a, I: Iterator<Item = Touch<'a>> + Clone> {
    timeline: &'s Arc<Timeline>,
    touches: I,
    capture: Option<InCapture>,
    /// The epoch in which all the uses were on record already, or 0.
    repeated_in: u64,
    queue: Queue,
}

/// The capture, the stream's branch in it, and the branch to go back to.
type InCapture = (Rc<Recording>, usize, usize);

impl<'a, I: Iterator<Item = Touch<'a>> + Clone> Submission<'_, 'a, I> {
    #[inline(never)]
    fn put_on_record(&mut self) {
        let kept = self.queue.kept.take();
        if let Some((recording, branch, previous)) = &self.capture {
            return recording.stamp(*branch, *previous, self.touches.clone(), kept);
        }
        let (mut for_stream, mut for_host) = (false, 0);
        for touch in self.touches.clone() {
            for_stream |= touch.stamp(self.timeline);
            for_host += usize::from(touch.is_for_host());
        }
        if for_stream {
            self.timeline.leave_fence();
        } else if for_host > 0 {
            self.timeline.owe_fence(for_host);
        }
        if !kept.is_empty() {
            self.timeline.keep(kept);
        }
    }
}

impl<'a, I: Iterator<Item = Touch<'a>> + Clone> Drop for Submission<'_, 'a, I> {
    #[inline]
    fn drop(&mut self) {
        if self.timeline.epoch() != self.repeated_in || !self.queue.kept.get_mut().is_empty() {
            self.put_on_record();
        }
    }
}

impl Stream {
    /// Lets another library put work on this stream, ordered and captured like our own.
    ///
    /// The stream first waits for whatever conflicts with `accesses`. Then `work` runs, with the
    /// stream's device current, and its result is returned. The memory stays allocated until the
    /// work is done, even if its buffers are dropped. Calls may nest.
    ///
    /// The `unsafe` code in `work` must enqueue only on [`Queue::as_raw`], touch only what it
    /// declared, and write only what it declared with [`Access::write`].
    ///
    /// ```
    /// use hip::{Access, Device, Stream, sys};
    ///
    /// let stream = Stream::new(Device::new(0)?)?;
    /// let source = stream.upload(&[1u32, 2, 3])?;
    /// let mut target = stream.zeros::<u32>(3)?;
    ///
    /// let (from, to) = (Access::read(&source), Access::write(&mut target));
    /// let status = stream.enqueue(&[from, to], |queue| {
    ///     let kind = sys::hipMemcpyKind::hipMemcpyDefault;
    ///     // SAFETY: both slices are declared, and have 12 bytes.
    ///     unsafe { sys::hipMemcpyAsync(to.as_ptr(), from.as_ptr(), 12, kind, queue.as_raw()) }
    /// })??;
    ///
    /// assert_eq!(status, sys::hipError_t::hipSuccess);
    /// assert_eq!(stream.download(&target)?, [1, 2, 3]);
    /// # Ok::<(), hip::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`ErrorKind::InUse`] if a write overlaps another access, as views of a
    /// [`SharedBuffer`](crate::SharedBuffer) can, and [`ErrorKind::DeviceMismatch`] for memory that
    /// the device cannot reach. `work` has not run then.
    #[inline]
    pub fn enqueue<R>(&self, accesses: &[Access<'_>], work: impl FnOnce(&Queue) -> R) -> Result<R> {
        if accesses.iter().any(|access| access.aliased) {
            require_apart(accesses)?;
        }
        let _current = self.device().enter_foreign()?;
        self.order(
            Route::Kernel,
            accesses.iter().map(|access| access.touch),
            |queue| Ok(work(queue)),
        )
    }

    /// A quicker [`enqueue`](Self::enqueue) for `rocm-binding`. It runs `work` only if there is no
    /// capture and the accesses repeat earlier ones, so that they need no wait and no new record.
    /// `work` enqueues on [`as_raw`](Self::as_raw), does not panic, and leaves the current device alone.
    #[doc(hidden)]
    #[inline(always)]
    #[expect(
        clippy::needless_range_loop,
        reason = "an iterator keeps the array in memory"
    )]
    pub fn repeat<R>(&self, accesses: &[Access<'_>], work: impl FnOnce() -> R) -> Option<R> {
        let (timeline, epoch) = (&self.timeline, self.timeline.epoch());
        let mut is_repeated = !timeline.has_detour();
        for index in 0..accesses.len() {
            let Access { touch, aliased, .. } = accesses[index];
            is_repeated = is_repeated && !aliased && touch.is_repeated(timeline, epoch);
        }
        let _current = is_repeated.then(|| self.device().enter())?.ok()?;
        let result = work();
        if timeline.epoch() != epoch {
            // Another thread has observed the stream meanwhile, perhaps before this work.
            for index in 0..accesses.len() {
                accesses[index].touch.stamp(timeline);
            }
        }
        Some(result)
    }

    /// Keeps `object` alive until the work that is on the stream now is done. It is never captured.
    ///
    /// If there is such work, `object` is dropped as by [`Queue::keep_alive`].
    pub fn keep_alive(&self, object: impl Send + 'static) {
        let stream = self.clone();
        crate::reentry::release(move || {
            if stream.timeline.is_done() != Ok(true) {
                stream.timeline.keep(vec![Box::new(object)]);
            }
        });
    }

    /// Enqueues work of our own.
    pub(crate) fn submit<'a, R>(
        &self,
        route: Route,
        touches: impl IntoIterator<Item = Touch<'a>, IntoIter: Clone>,
        work: impl FnOnce(hipStream_t) -> Result<R>,
    ) -> Result<R> {
        let _current = self.device().enter()?;
        self.order(route, touches.into_iter(), |queue| work(queue.raw))
    }

    #[inline]
    fn order<'a, R>(
        &self,
        route: Route,
        touches: impl Iterator<Item = Touch<'a>> + Clone,
        work: impl FnOnce(&Queue) -> Result<R>,
    ) -> Result<R> {
        let timeline = &self.timeline;
        let epoch = timeline.epoch();
        let is_repeated = |touch: Touch<'_>| touch.is_repeated(timeline, epoch);
        let (repeated_in, capture) = if !timeline.has_detour() && touches.clone().all(is_repeated) {
            (epoch, None)
        } else {
            (0, self.prepare(route, touches.clone())?)
        };
        let queue = Queue {
            raw: match &capture {
                Some((recording, ..)) => recording.private().raw(),
                None => timeline.raw(),
            },
            capturing: capture.is_some(),
            kept: RefCell::default(),
        };
        let submission = Submission {
            timeline,
            touches,
            capture,
            repeated_in,
            queue,
        };
        work(&submission.queue).inspect_err(|error| {
            if let Some((recording, ..)) = &submission.capture {
                recording.fail(error);
            }
        })
    }

    /// Puts the stream, or its branch of a capture, behind the work that conflicts.
    #[inline(never)]
    fn prepare<'a>(
        &self,
        route: Route,
        mut touches: impl Iterator<Item = Touch<'a>> + Clone,
    ) -> Result<Option<InCapture>> {
        let timeline = &self.timeline;
        if route != Route::Copy {
            (touches.clone()).try_for_each(|touch| touch.require_reachable(self.device()))?;
        }
        if let Some((recording, branch)) = Recording::of(timeline)
            && route != Route::Immediate
        {
            let previous = recording.prepare(branch, touches)?;
            return Ok(Some((recording, branch, previous)));
        }
        timeline.settle(|| {
            let for_host = touches.clone().filter(|touch| touch.is_for_host());
            (for_host.filter(|touch| touch.is_repeated(timeline, timeline.epoch()))).count()
        });
        touches.try_for_each(|touch| touch.prepare(timeline))?;
        Ok(None)
    }
}
