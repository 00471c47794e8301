//! Events between processes.

use std::ffi::c_char;
use std::fmt;
use std::mem::ManuallyDrop;
use std::ptr::null_mut;
use std::sync::Mutex;

use hip_sys::{hipEvent_t, hipIpcEventHandle_t, ihipEvent_t};

use super::wire;
use crate::device::Device;
use crate::error::Result;
use crate::ffi::{Handle, call, is_ready, lock};
use crate::reentry;
use crate::stream::Stream;

const TAG: &str = "hip event 1:";

/// A point on a stream of any of the processes that have the event. One that was never recorded
/// counts as done.
///
/// Unlike [`hip::Event`](crate::Event), it tells this process nothing about its own streams, since
/// another may have moved it. It cannot be timed or captured.
pub struct Event {
    raw: Handle<ihipEvent_t>,
    device: Device,
    /// HIP's event points at the stream that it was last recorded on, so that has to stay alive.
    recorded_on: Mutex<Option<Stream>>,
}

impl Event {
    /// A new event.
    #[doc(alias = "hipEventInterprocess")]
    pub fn new(device: Device) -> Result<Self> {
        let (_current, mut raw) = (device.enter()?, null_mut());
        let flags = hip_sys::hipEventInterprocess | hip_sys::hipEventDisableTiming;
        // SAFETY: the pointer is to a local, and the new event is ours, on the current device.
        let event = unsafe {
            call!(hipEventCreateWithFlags(&mut raw, flags))?;
            Self::from_raw(device, raw)
        };
        // HIP sets up what the processes share at the first need, with no lock and no check.
        event.handle().map(|_| event)
    }

    /// Takes over an event that was created or opened elsewhere, and destroys it in the end.
    ///
    /// # Safety
    /// `raw` is an interprocess event of `device` that nothing else in this process destroys or
    /// records from now on. The stream that it was last recorded on, if any, outlives it.
    pub unsafe fn from_raw(device: Device, raw: hipEvent_t) -> Self {
        Self {
            raw: Handle(raw),
            device,
            recorded_on: Mutex::default(),
        }
    }

    /// The C handle.
    pub fn as_raw(&self) -> hipEvent_t {
        self.raw.0
    }

    /// Gives up the C handle. The stream that it was last recorded on must outlive it.
    pub fn into_raw(self) -> hipEvent_t {
        let event = ManuallyDrop::new(self);
        let stream = lock(&event.recorded_on).take();
        drop(stream);
        event.raw.0
    }

    /// The event's device.
    pub fn device(&self) -> Device {
        self.device
    }

    /// Names the event to other processes.
    #[doc(alias = "hipIpcGetEventHandle")]
    pub fn handle(&self) -> Result<EventHandle> {
        let (_current, mut raw) = (self.device.enter()?, hipIpcEventHandle_t::default());
        // SAFETY: the event is alive, and the pointer is to a local.
        unsafe { call!(hipIpcGetEventHandle(&mut raw, self.raw.0)) }?;
        Ok(EventHandle(raw.reserved))
    }

    /// Moves the event to the end of the work enqueued on `stream` so far. On HIP 6 this blocks
    /// until that work is done.
    pub fn record(&self, stream: &Stream) -> Result<()> {
        stream.device().require_same("event", self.device)?;
        stream.forbid_capture("recording an event for other processes")?;
        let _current = self.device.enter()?;
        let mut recorded_on = lock(&self.recorded_on);
        // SAFETY: the event and the stream are alive, and on one device.
        unsafe { call!(hipEventRecord(self.raw.0, stream.as_raw())) }?;
        let previous = recorded_on.replace(stream.clone());
        // It may be a stream's last handle, whose drop blocks.
        drop(recorded_on);
        drop(previous);
        // HIP 6 never publishes a record, and calls the event done at once. This makes that true.
        if self.is_done()? {
            stream.timeline.synchronize()?;
        }
        Ok(())
    }

    /// Makes later work on `stream` wait for the event as it is recorded now. On AMD, whose own wait
    /// cannot be trusted, this blocks until then.
    #[doc(alias = "hipStreamWaitEvent")]
    pub fn hold_back(&self, stream: &Stream) -> Result<()> {
        stream.forbid_capture("waiting for an event of other processes")?;
        if hip_sys::library().is_ok() {
            // HIP 6 lets the stream run ahead, and HIP 7 waits on memory outside the event before
            // its first record and after its 32nd.
            return self.synchronize();
        }
        let _current = stream.device().enter()?;
        let _stream = lock(&self.recorded_on).clone();
        // SAFETY: the event and the streams are alive.
        unsafe { call!(hipStreamWaitEvent(stream.as_raw(), self.raw.0, 0)) }
    }

    /// Blocks until the event is reached.
    pub fn synchronize(&self) -> Result<()> {
        let _current = self.device.enter()?;
        let _stream = lock(&self.recorded_on).clone();
        // SAFETY: the event is alive, and so is the stream that it points at.
        unsafe { call!(hipEventSynchronize(self.raw.0)) }
    }

    /// Whether the event is reached.
    pub fn is_done(&self) -> Result<bool> {
        let _current = self.device.enter()?;
        let _stream = lock(&self.recorded_on).clone();
        // SAFETY: the event is alive, and so is the stream that it points at.
        is_ready(unsafe { call!(hipEventQuery(self.raw.0)) })
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        let (raw, stream) = (self.raw, lock(&self.recorded_on).take());
        reentry::release(move || {
            // SAFETY: the event is ours.
            let _: Result<()> = unsafe { call!(hipEventDestroy({ raw }.0)) };
            drop(stream);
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

/// Names an [`Event`] to other processes. It does not keep the event alive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EventHandle([c_char; 64]);

impl EventHandle {
    /// The handle as bytes, to send to another process.
    pub fn to_bytes(&self) -> Vec<u8> {
        wire::encode(TAG, &self.0)
    }

    /// The handle that [`to_bytes`](Self::to_bytes) gave these bytes for.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidValue`](crate::ErrorKind::InvalidValue) if they are too few, too many or
    /// of something else.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        wire::decode(TAG, bytes).map(Self)
    }

    /// The event, for this process.
    ///
    /// # Safety
    /// The handle is as another process made it, for this device, and that process keeps its event
    /// until this one is dropped.
    #[doc(alias = "hipIpcOpenEventHandle")]
    pub unsafe fn open(&self, device: Device) -> Result<Event> {
        let (_current, mut raw) = (device.enter()?, null_mut());
        let handle = hipIpcEventHandle_t { reserved: self.0 };
        // SAFETY: the caller vouches for the handle, and the opened event is ours.
        unsafe {
            call!(hipIpcOpenEventHandle(&mut raw, handle)).map_err(wire::cannot_open)?;
            Ok(Event::from_raw(device, raw))
        }
    }
}
