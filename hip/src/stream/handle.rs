//! The stream type.

use std::cell::RefCell;
use std::fmt;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, MutexGuard};

use hip_sys::hipStream_t;

use super::options::StreamOptions;
use super::staging::Staging;
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::ffi::{call, lock};
use crate::order::{Recording, Timeline};
use crate::{reentry, temp_folder};

/// The message of a callback's panic, until someone has been told of it.
pub(super) type Panicked = Arc<Mutex<Option<String>>>;

/// A queue of work on one device.
///
/// Work on one stream runs in order. Work on different streams may overlap, except where it
/// touches the same memory: then the later call waits for the earlier one, without being asked.
///
/// Clones are the same stream. Dropping the last one waits for its work.
#[derive(Clone)]
pub struct Stream {
    pub(crate) timeline: Arc<Timeline>,
    pub(super) shared: Arc<Shared>,
}

/// What goes away with the last handle, while buffers may still refer to the timeline.
pub(super) struct Shared {
    timeline: Arc<Timeline>,
    pub(super) panicked: Panicked,
    /// Streams that wait for this one's events for futures, each with the last epoch it was given.
    pub(super) watchers: Mutex<Vec<(Arc<Timeline>, u64)>>,
    staging: Mutex<Staging>,
}

impl Drop for Shared {
    fn drop(&mut self) {
        let timeline = self.timeline.clone();
        let staging = std::mem::replace(&mut *lock(&self.staging), Staging::new(None));
        reentry::release(move || {
            if !timeline.close() {
                std::mem::forget(staging);
            }
        });
    }
}

impl Stream {
    /// A new stream.
    #[doc(alias = "hipStreamCreate")]
    pub fn new(device: Device) -> Result<Self> {
        Self::with_options(device, StreamOptions::new())
    }

    /// A new stream with flags, a priority or a CU mask.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidValue`] for a CU mask that is empty or comes with other settings.
    #[doc(
        alias = "hipStreamCreateWithFlags",
        alias = "hipStreamCreateWithPriority"
    )]
    #[doc(alias = "hipExtStreamCreateWithCUMask", alias = "hipStreamDestroy")]
    pub fn with_options(device: Device, options: StreamOptions) -> Result<Self> {
        let _current = device.enter()?;
        temp_folder::require_for_stream()?;
        let raw = options.create()?;
        // SAFETY: the stream is new, and on the current device.
        let timeline = unsafe { Timeline::new(device, raw, true) };
        Ok(Self::wrap(timeline, options.staging_limit))
    }

    /// The device's null stream.
    pub fn null(device: Device) -> Result<Self> {
        static STREAMS: Mutex<Vec<Stream>> = Mutex::new(Vec::new());
        temp_folder::require_for_stream()?;
        // SAFETY: every device has a null stream for the life of the process.
        let create = || Ok(unsafe { Self::borrow_raw(device, null_mut()) });
        cached(&mut lock(&STREAMS), device, create)
    }

    /// The calling thread's own stream on `device`, created on first use.
    ///
    /// It behaves as `hipStreamPerThread` does, but is a stream apart: that handle changes meaning
    /// from thread to thread, whereas this one can be sent to another and outlive its own.
    #[doc(alias = "hipStreamPerThread")]
    pub fn per_thread(device: Device) -> Result<Self> {
        thread_local! {
            static STREAMS: ThreadStreams = const { ThreadStreams(RefCell::new(Vec::new())) };
        }
        let create = || ThreadStreams::inherit(device).map_or_else(|| Self::new(device), Ok);
        STREAMS
            .try_with(|streams| cached(&mut streams.0.borrow_mut(), device, create))
            .unwrap_or_else(|_| create())
    }

    /// Takes over a stream that was created elsewhere, and destroys it in the end.
    ///
    /// # Safety
    /// `raw` is a created stream of `device` that nothing else destroys or captures.
    pub unsafe fn from_raw(device: Device, raw: hipStream_t) -> Self {
        // SAFETY: the caller vouches for the stream.
        Self::wrap(unsafe { Timeline::new(device, raw, true) }, None)
    }

    /// Uses a stream that stays someone else's, such as a framework's.
    ///
    /// # Safety
    /// `raw` is a stream of `device`, and not `hipStreamPerThread`. It is neither destroyed nor
    /// captured until this value, its clones and the events recorded on it have been dropped, and
    /// the calls that other threads were then making on its buffers have returned.
    pub unsafe fn borrow_raw(device: Device, raw: hipStream_t) -> Self {
        // SAFETY: the caller vouches for the stream.
        Self::wrap(unsafe { Timeline::new(device, raw, false) }, None)
    }

    fn wrap(timeline: Arc<Timeline>, staging_limit: Option<usize>) -> Self {
        let shared = Shared {
            timeline: timeline.clone(),
            panicked: Arc::default(),
            watchers: Mutex::default(),
            staging: Mutex::new(Staging::new(staging_limit)),
        };
        Self {
            timeline,
            shared: Arc::new(shared),
        }
    }

    /// The C handle. Work put on it directly is neither ordered against other streams nor captured;
    /// [`enqueue`](Self::enqueue) gives both.
    pub fn as_raw(&self) -> hipStream_t {
        self.timeline.raw()
    }

    /// Gives up the C handle, for the caller to destroy. Until then, clones of the stream and
    /// events that were recorded on it go on working. Otherwise this is like a drop.
    pub fn into_raw(self) -> hipStream_t {
        self.timeline.disown();
        self.as_raw()
    }

    pub(crate) fn staging(&self) -> MutexGuard<'_, Staging> {
        lock(&self.shared.staging)
    }

    /// The stream's device.
    #[doc(alias = "hipStreamGetDevice")]
    #[inline]
    pub fn device(&self) -> Device {
        self.timeline.device()
    }

    /// The number of the stream's device, as HIP reports it.
    #[doc(alias = "hipGetStreamDeviceId")]
    pub fn device_id(&self) -> Result<usize> {
        // Only the null stream goes by the current device.
        let _current = self
            .as_raw()
            .is_null()
            .then(|| self.device().enter())
            .transpose()?;
        // SAFETY: the stream is alive.
        let id = unsafe { hip_sys::hipGetStreamDeviceId(self.as_raw()) }?;
        Ok(Device::from_raw(id)?.id())
    }

    /// Whether the stream runs beside the null stream.
    #[doc(alias = "hipStreamGetFlags")]
    pub fn is_non_blocking(&self) -> Result<bool> {
        let mut flags = 0;
        if !self.as_raw().is_null() {
            let _current = self.device().enter()?;
            // SAFETY: the stream is alive, and the pointer is to a local.
            unsafe { call!(hipStreamGetFlags(self.as_raw(), &mut flags)) }?;
        }
        Ok(flags & hip_sys::hipStreamNonBlocking != 0)
    }

    /// The stream's priority. Smaller numbers run first.
    #[doc(alias = "hipStreamGetPriority")]
    pub fn priority(&self) -> Result<i32> {
        let _current = self.device().enter()?;
        let mut priority = 0;
        // SAFETY: the stream is alive, and the pointer is to a local.
        unsafe { call!(hipStreamGetPriority(self.as_raw(), &mut priority)) }?;
        Ok(priority)
    }

    /// The compute units that the stream may use, one bit each, lowest first.
    #[doc(alias = "hipExtStreamGetCUMask")]
    pub fn cu_mask(&self) -> Result<Vec<u32>> {
        let _current = self.device().enter()?;
        // Room for 8,192 compute units: HIP writes the whole mask whatever size it is told.
        let mut mask = vec![0; 256];
        // SAFETY: the stream is alive, and the length is the vector's.
        unsafe {
            call!(hipExtStreamGetCUMask(
                self.as_raw(),
                mask.len() as u32,
                mask.as_mut_ptr()
            ))
        }?;
        mask.truncate(
            mask.iter()
                .rposition(|&word| word != 0)
                .map_or(0, |last| last + 1),
        );
        Ok(mask)
    }

    /// Blocks until all work so far is done.
    ///
    /// # Errors
    /// [`ErrorKind::CallbackPanicked`], once, after a panic in one of the stream's callbacks, and
    /// [`ErrorKind::DeviceFault`] after a kernel's fault.
    #[doc(alias = "hipStreamSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        self.forbid_capture("synchronising")?;
        self.timeline.synchronize()?;
        self.caught_up()
    }

    /// Whether all work so far is done.
    #[doc(alias = "hipStreamQuery")]
    pub fn is_done(&self) -> Result<bool> {
        self.forbid_capture("a query")?;
        let done = self.timeline.is_done()?;
        if done {
            self.caught_up()?;
        }
        Ok(done)
    }

    pub(super) fn caught_up(&self) -> Result<()> {
        self.timeline.release_finished();
        match lock(&self.shared.panicked).take() {
            Some(message) => Err(Error::new(
                ErrorKind::CallbackPanicked,
                format!("a host callback panicked: {message}"),
            )),
            None => Ok(()),
        }
    }

    /// Whether this thread's work on the stream goes into a graph.
    #[doc(alias = "hipStreamIsCapturing")]
    #[inline]
    pub fn is_capturing(&self) -> bool {
        Recording::of(&self.timeline).is_some()
    }

    /// Refuses what a graph cannot hold. The capture goes on.
    pub(crate) fn forbid_capture(&self, what: &str) -> Result<()> {
        if self.is_capturing() {
            let message = format!(
                "{what} is not possible while the stream is being captured; do it before or after"
            );
            return Err(Error::new(ErrorKind::Capture, message));
        }
        Ok(())
    }
}

/// One thread's streams, which pass to later threads when it ends.
///
/// Destroying them would crash: nothing waits for a thread-local's destructor, so it can run while
/// the process exits and HIP shuts down.
struct ThreadStreams(RefCell<Vec<Stream>>);

static LEFT_BY_THREADS: Mutex<Vec<Stream>> = Mutex::new(Vec::new());

impl ThreadStreams {
    fn inherit(device: Device) -> Option<Stream> {
        let mut left = lock(&LEFT_BY_THREADS);
        let unused =
            |stream: &Stream| stream.device() == device && Arc::strong_count(&stream.shared) == 1;
        let found = left.iter().position(unused)?;
        Some(left.swap_remove(found))
    }
}

impl Drop for ThreadStreams {
    fn drop(&mut self) {
        lock(&LEFT_BY_THREADS).append(self.0.get_mut());
    }
}

fn cached(
    streams: &mut Vec<Stream>,
    device: Device,
    create: impl FnOnce() -> Result<Stream>,
) -> Result<Stream> {
    if let Some(stream) = streams.iter().find(|stream| stream.device() == device) {
        return Ok(stream.clone());
    }
    let stream = create()?;
    streams.push(stream.clone());
    Ok(stream)
}

impl PartialEq for Stream {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.timeline, &other.timeline)
    }
}

impl Eq for Stream {}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream")
            .field("device", &self.device().id())
            .field("raw", &self.as_raw())
            .finish()
    }
}
