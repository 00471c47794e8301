//! Events.

use std::fmt;
use std::mem::ManuallyDrop;
use std::ptr::null_mut;
use std::sync::{PoisonError, RwLock};
use std::time::Duration;

use hip_sys::{hipEvent_t, ihipEvent_t};

use super::handle::Stream;
use super::latch::Latch;
use super::options::EventOptions;
use crate::device::{Device, require_no_fault};
use crate::error::{Error, ErrorKind, Result};
use crate::ffi::{Handle, call, is_ready};
use crate::order::{Mark, Position, Recording};
use crate::reentry;

/// A point on a stream, to wait for or to time.
///
/// An event that was never recorded counts as done.
pub struct Event {
    raw: Handle<ihipEvent_t>,
    device: Device,
    /// Held around the calls that record the event and that wait for it on a stream.
    state: Latch<State>,
    /// Keeps the event on its stream during the calls that can take long.
    stays: RwLock<()>,
}

#[derive(Default)]
struct State {
    /// HIP's event points at the stream that it was last recorded on, so that has to stay alive.
    recorded: Option<(Stream, Mark)>,
    /// Set instead if the last record was part of a capture.
    captured: Option<Position>,
}

impl Event {
    /// A new event, with timing.
    #[doc(alias = "hipEventCreate")]
    pub fn new(device: Device) -> Result<Self> {
        Self::with_options(device, EventOptions::new())
    }

    /// A new event with other settings.
    #[doc(alias = "hipEventCreateWithFlags", alias = "hipEventDestroy")]
    pub fn with_options(device: Device, options: EventOptions) -> Result<Self> {
        let _current = device.enter()?;
        let mut raw = null_mut();
        // SAFETY: the pointer is to a local, and the new event is ours, on the current device.
        unsafe {
            call!(hipEventCreateWithFlags(&mut raw, options.flags()))?;
            Ok(Self::from_raw(device, raw))
        }
    }

    /// Takes over an event that was created elsewhere, and destroys it in the end.
    ///
    /// # Safety
    /// `raw` is an event of `device` that nothing else destroys or records from now on. The stream
    /// that it was last recorded on, if any, outlives it.
    pub unsafe fn from_raw(device: Device, raw: hipEvent_t) -> Self {
        Self {
            raw: Handle(raw),
            device,
            state: Latch::default(),
            stays: RwLock::default(),
        }
    }

    /// The C handle. Other code may wait for it, but must not record it.
    #[inline]
    pub fn as_raw(&self) -> hipEvent_t {
        self.raw.0
    }

    /// Gives up the C handle, for the caller to destroy. HIP's event points at the stream that it
    /// was last recorded on, so that stream is then never destroyed.
    pub fn into_raw(mut self) -> hipEvent_t {
        if let Some((stream, _)) = self.state.get_mut().recorded.take() {
            stream.timeline.disown();
        }
        self.state.get_mut().captured = None;
        ManuallyDrop::new(self).as_raw()
    }

    /// The event's device.
    pub fn device(&self) -> Device {
        self.device
    }

    /// Runs `action` with the place of the last record. Meanwhile the event can move only further
    /// along the same stream.
    pub(super) fn with_record<R>(
        &self,
        action: impl FnOnce(Option<(Stream, Mark)>) -> Result<R>,
    ) -> Result<R> {
        reentry::forbid()?;
        let _stays = self.stays.read().unwrap_or_else(PoisonError::into_inner);
        let state = self.state.lock();
        if state.captured.is_some() {
            let message = "the event was recorded during a capture, so it marks a place in a graph and never happens; record it again outside";
            return Err(Error::new(ErrorKind::Capture, message));
        }
        let recorded = state.recorded.clone();
        drop(state);
        action(recorded)
    }

    fn observe(&self, observer: impl FnOnce() -> Result<()>) -> Result<()> {
        let recorded = self.with_record(|at| observer().map(|()| at))?;
        require_no_fault()?;
        if let Some((stream, mark)) = recorded {
            mark.reached();
            stream.timeline.release_finished();
        }
        Ok(())
    }

    /// Blocks until the stream has reached the event.
    #[doc(alias = "hipEventSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the event is alive, and so is the stream that it points at.
        self.observe(|| unsafe { call!(hipEventSynchronize(self.as_raw())) })
    }

    /// Whether the stream has reached the event.
    #[doc(alias = "hipEventQuery")]
    pub fn is_done(&self) -> Result<bool> {
        // SAFETY: the event is alive, and so is the stream that it points at.
        is_ready(self.observe(|| unsafe { call!(hipEventQuery(self.as_raw())) }))
    }

    /// The time on the device from `start` to this event, or zero if this one came first.
    ///
    /// # Errors
    /// [`ErrorKind::NotReady`] until both are done, since it does not wait.
    #[doc(alias = "hipEventElapsedTime")]
    pub fn elapsed_since(&self, start: &Self) -> Result<Duration> {
        if self.device != start.device {
            let message = format!(
                "cannot time from an event of {} to one of {}",
                start.device, self.device
            );
            return Err(Error::new(ErrorKind::DeviceMismatch, message));
        }
        let _streams = (start.with_record(Ok)?, self.with_record(Ok)?);
        let _current = self.device.enter()?;
        let mut milliseconds = 0.0;
        // SAFETY: the events and their streams are alive, and the pointer is to a local.
        unsafe {
            call!(hipEventElapsedTime(
                &mut milliseconds,
                start.as_raw(),
                self.as_raw()
            ))
        }
        .map_err(|error| error.context("both events must have timing, be recorded and be done"))?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        let (raw, recorded) = (self.raw, self.state.get_mut().recorded.take());
        reentry::release(move || {
            // SAFETY: the event is ours. HIP lets waits that are already enqueued outlive it.
            let _ = unsafe { call!(hipEventDestroy({ raw }.0)) };
            drop(recorded);
        });
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event")
            .field("device", &self.device.id())
            .field("raw", &self.raw.0)
            .finish()
    }
}

impl Stream {
    /// Moves `event` to the end of the work enqueued so far.
    #[doc(alias = "hipEventRecord")]
    #[inline]
    pub fn record(&self, event: &Event) -> Result<()> {
        if !self.timeline.has_detour() && !reentry::in_callback() {
            let state = &mut *event.state.lock();
            if let (Some((stream, mark)), None) = (&mut state.recorded, &state.captured)
                && stream == self
            {
                // SAFETY: the event is alive, and has been recorded on this stream, which is not
                // the null one.
                return unsafe { self.timeline.record(event.as_raw(), mark) };
            }
        }
        self.record_anew(event)
    }

    #[inline(never)]
    fn record_anew(&self, event: &Event) -> Result<()> {
        self.device().require_same("event", event.device)?;
        let _current = self.timeline.enter()?;
        let moves = event.stays.write().unwrap_or_else(PoisonError::into_inner);
        let mut state = event.state.lock();
        if let Some((recording, branch)) = Recording::of(&self.timeline) {
            state.captured = Some(recording.record(branch)?);
            return Ok(());
        }
        let mut mark = self.timeline.blank_mark();
        // SAFETY: the event is alive and on this device, and the stream has been entered.
        unsafe { self.timeline.record(event.as_raw(), &mut mark) }?;
        state.captured = None;
        let previous = state.recorded.replace((self.clone(), mark));
        // It may be a stream's last handle, whose drop blocks.
        drop((state, moves));
        drop(previous);
        Ok(())
    }

    /// A new event, with timing, at the end of the work enqueued so far.
    pub fn record_event(&self) -> Result<Event> {
        let event = Event::new(self.device())?;
        self.record(&event)?;
        Ok(event)
    }

    /// Makes later work on this stream wait for `event`, which may be of another device.
    ///
    /// Waiting for an event from a capture draws this stream into that capture.
    #[doc(alias = "hipStreamWaitEvent")]
    #[inline]
    pub fn wait(&self, event: &Event) -> Result<()> {
        if !self.timeline.has_detour() && !reentry::in_callback() {
            let state = event.state.lock();
            if let (Some((_, mark)), None) = (&state.recorded, &state.captured) {
                // SAFETY: the event is alive, the latch keeps it and its mark together, and the
                // stream is not the null one.
                return unsafe { self.timeline.wait(event.as_raw(), Some(mark)) };
            }
        }
        self.wait_with_detour(event)
    }

    #[inline(never)]
    fn wait_with_detour(&self, event: &Event) -> Result<()> {
        let _current = self.timeline.enter()?;
        let state = event.state.lock();
        if let Some(position) = &state.captured {
            return Recording::wait(&self.timeline, position);
        }
        self.forbid_capture("waiting for an event from outside the capture")?;
        self.timeline.settle(|| 0);
        let mark = state.recorded.as_ref().map(|(_, mark)| mark);
        // SAFETY: the event is alive, the latch keeps it and its mark together, and the stream has
        // been entered.
        unsafe { self.timeline.wait(event.as_raw(), mark) }
    }
}
