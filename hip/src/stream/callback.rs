//! Host code that runs in stream order.

use super::handle::Stream;
use super::pending_calls;
use crate::error::Result;
use crate::ffi::lock;
use crate::reentry;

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
        reentry::forbid()?;
        self.timeline.settle(|| 0);
        let mark = self.timeline.mark();
        pending_calls::add(&self.timeline, move |outcome| {
            if outcome.is_err() {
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
