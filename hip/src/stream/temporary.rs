//! The folder in which AMD's runtime compiles its own kernels, when a device gets its first stream.

use std::env;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::{Error, ErrorKind, Result};

/// Without the folder, HIP 6 reports that it is out of memory, and HIP 7 crashes.
pub(super) fn require_folder() -> Result<()> {
    static FOUND: AtomicBool = AtomicBool::new(false);
    if FOUND.load(Ordering::Relaxed) {
        return Ok(());
    }
    let folder = env::temp_dir();
    if !folder.is_dir() && hip_sys::library().is_ok() {
        let message = format!(
            "HIP compiles kernels in the temporary folder, but {} does not exist; create it, or set TMPDIR to another",
            folder.display()
        );
        return Err(Error::new(ErrorKind::Io, message));
    }
    FOUND.store(true, Ordering::Relaxed);
    Ok(())
}
