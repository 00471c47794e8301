//! Host code that runs in stream order.

use std::ffi::c_void;

use hip_sys::{hipError_t, hipStream_t};

use super::handle::Stream;
use crate::error::Result;
use crate::ffi::{call, lock};
use crate::order::Timeline;
use crate::reentry;

/// Has HIP call `callback` with the stream's status.
///
/// This uses `hipStreamAddCallback` since, unlike `hipLaunchHostFunc`, it also calls back after a
/// fault. Otherwise a future would never wake.
pub(super) fn add<F: FnOnce(hipError_t) + Send + 'static>(
    timeline: &Timeline,
    callback: F,
) -> Result<()> {
    unsafe extern "C" fn trampoline<F: FnOnce(hipError_t)>(
        _: hipStream_t,
        status: hipError_t,
        data: *mut c_void,
    ) {
        // SAFETY: `data` is the box made below, and HIP calls back exactly once.
        let callback = unsafe { Box::from_raw(data.cast::<F>()) };
        let _ = reentry::run_callback(|| callback(status));
    }

    let _current = timeline.device().enter()?;
    let data = Box::into_raw(Box::new(callback));
    // SAFETY: the stream is alive, and the closure may run on any thread at any later time.
    unsafe {
        call!(hipStreamAddCallback(
            timeline.raw(),
            Some(trampoline::<F>),
            data.cast(),
            0
        ))
    }
    // SAFETY: HIP refused the callback, so the box is still ours.
    .inspect_err(|_| drop(unsafe { Box::from_raw(data) }))
}

impl Stream {
    /// Runs `callback` on one of HIP's threads after the work so far, and before later work.
    ///
    /// HIP cannot be used in there: calls that need it fail with
    /// [`ErrorKind::InCallback`](crate::ErrorKind::InCallback), and objects of this crate that are
    /// dropped are released on another thread. A panic is caught, and reported by the next
    /// [`synchronize`](Self::synchronize). After a device fault the callback is dropped unrun.
    #[doc(alias = "hipStreamAddCallback", alias = "hipLaunchHostFunc")]
    pub fn callback(&self, callback: impl FnOnce() + Send + 'static) -> Result<()> {
        self.forbid_capture("a callback")?;
        let panicked = self.shared.panicked.clone();
        let mark = self.timeline.mark();
        add(&self.timeline, move |status| {
            if status != hipError_t::hipSuccess {
                return;
            }
            // So the callback can read what earlier work wrote, with no call to HIP.
            mark.reached();
            if let Err(message) = reentry::contain(callback) {
                lock(&panicked).get_or_insert(message);
            }
        })
    }
}
