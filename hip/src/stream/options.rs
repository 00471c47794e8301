//! Settings for new streams and events.

use std::ffi::c_uint;
use std::ptr::null_mut;

use hip_sys::hipStream_t;

use crate::error::{Error, ErrorKind, Result};
use crate::ffi::call;

/// Settings for [`Stream::with_options`](crate::Stream::with_options).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct StreamOptions {
    non_blocking: bool,
    priority: Option<i32>,
    cu_mask: Option<Vec<u32>>,
    pub(super) staging_limit: Option<usize>,
}

impl StreamOptions {
    /// The settings of `hipStreamCreate`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether the stream runs beside the null stream, where by default the two take turns.
    pub fn non_blocking(mut self, non_blocking: bool) -> Self {
        self.non_blocking = non_blocking;
        self
    }

    /// Smaller numbers run first. HIP clamps it to
    /// [`Device::stream_priority_range`](crate::Device::stream_priority_range).
    pub fn priority(mut self, priority: i32) -> Self {
        self.priority = Some(priority);
        self
    }

    /// The compute units that the stream may use, one bit each, lowest first. HIP cannot combine
    /// this with the other settings.
    pub fn cu_mask(mut self, mask: &[u32]) -> Self {
        self.cu_mask = Some(mask.to_vec());
        self
    }

    /// The most pinned memory that the stream holds for [`write`](crate::Stream::write)s that the
    /// device has yet to read. It is 64 MiB by default, and at least 8 KiB.
    pub fn staging_limit(mut self, bytes: usize) -> Self {
        self.staging_limit = Some(bytes);
        self
    }

    /// Creates a stream on the current device.
    pub(super) fn create(&self) -> Result<hipStream_t> {
        let flags = if self.non_blocking {
            hip_sys::hipStreamNonBlocking
        } else {
            hip_sys::hipStreamDefault
        };
        let invalid = |message| Err(Error::new(ErrorKind::InvalidValue, message));
        let mut raw = null_mut();
        // SAFETY: the pointer is to a local, and the mask's length is at most its own.
        unsafe {
            match (&self.cu_mask, self.priority) {
                (None, None) => call!(hipStreamCreateWithFlags(&mut raw, flags)),
                (None, Some(priority)) => {
                    call!(hipStreamCreateWithPriority(&mut raw, flags, priority))
                }
                (Some(mask), _) if mask.is_empty() => invalid("the CU mask is empty"),
                (Some(mask), None) if !self.non_blocking => call!(hipExtStreamCreateWithCUMask(
                    &mut raw,
                    mask.len() as u32,
                    mask.as_ptr()
                )),
                (Some(_), _) => invalid(
                    "a stream with a CU mask can have no priority and cannot be non-blocking",
                ),
            }
        }?;
        Ok(raw)
    }
}

/// Settings for [`Event::with_options`](crate::Event::with_options).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct EventOptions {
    timing: bool,
    blocking_sync: bool,
}

impl Default for EventOptions {
    fn default() -> Self {
        Self {
            timing: true,
            blocking_sync: false,
        }
    }
}

impl EventOptions {
    /// The settings of `hipEventCreate`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether the event takes a timestamp, as it does by default. Without one it is cheaper.
    pub fn timing(mut self, timing: bool) -> Self {
        self.timing = timing;
        self
    }

    /// Whether a thread that waits for the event sleeps, where by default it may spin.
    pub fn blocking_sync(mut self, blocking_sync: bool) -> Self {
        self.blocking_sync = blocking_sync;
        self
    }

    pub(super) fn flags(self) -> c_uint {
        let timing = if self.timing {
            0
        } else {
            hip_sys::hipEventDisableTiming
        };
        timing
            | if self.blocking_sync {
                hip_sys::hipEventBlockingSync
            } else {
                0
            }
    }
}
