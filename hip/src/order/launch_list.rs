//! HIP 6.2's list of the graph instances that have been launched.
//!
//! An instance that is on the list is not destroyed when asked, but at some later synchronise,
//! after its modules and buffers. Each entry also points at a stream, and is followed even if that
//! has been destroyed. Synchronising a stream removes one entry only; an event removes them all.

use std::ptr::null_mut;
use std::sync::LazyLock;

use hip_sys::Version;

use crate::device::{Device, version};
use crate::error::Result;
use crate::ffi::call;

/// Empties the list of `device`, without waiting. It comes before an instance or a stream is
/// destroyed.
pub(crate) fn clear_launch_list(device: Device) -> Result<()> {
    static HAS_LIST: LazyLock<bool> =
        LazyLock::new(|| version().is_ok_and(|version| version < Version::new(6, 4, 0)));
    if !*HAS_LIST {
        return Ok(());
    }
    let (_current, mut event) = (device.enter()?, null_mut());
    // SAFETY: the pointer is to a local, and the event is ours alone.
    unsafe {
        call!(hipEventCreateWithFlags(&mut event, 0))?;
        call!(hipEventSynchronize(event)).and(call!(hipEventDestroy(event)))
    }
}
