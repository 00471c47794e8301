//! Finding out about a kernel's fault where HIP does not say.

use std::sync::LazyLock;

use super::version::version;
use crate::error::Result;
use crate::ffi::call;

/// Whether the process lives on after a fault. HIP 6 ends it.
pub(crate) fn survives_faults() -> bool {
    static SURVIVES: LazyLock<bool> =
        LazyLock::new(|| version().is_ok_and(|version| version.major() >= 7));
    *SURVIVES
}

/// Comes after every wait. One that is under way when a kernel faults gives up and reports success,
/// and only the calls after it fail. This one touches no device and takes no lock.
pub(crate) fn require_no_fault() -> Result<()> {
    if !survives_faults() {
        return Ok(());
    }
    let mut count = 0;
    // SAFETY: the pointer is to a local.
    unsafe { call!(hipGetDeviceCount(&mut count)) }
        .map_err(|error| error.context("the work that was waited for will never finish"))
}
