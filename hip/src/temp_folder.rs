//! The folder in which AMD's compiler keeps its files. Neither HIP nor hiprtc says so when that is
//! the trouble.

use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, fs};

use crate::error::{Error, ErrorKind, Result};

/// A name that no other thread or process comes up with.
pub(crate) fn unique_name() -> String {
    format!("hip-{:016x}.tmp", RandomState::new().hash_one(()))
}

/// HIP compiles its copy and fill kernels for its first stream. Without the folder HIP 6 calls that
/// a lack of memory, and HIP 7 crashes.
pub(crate) fn require_for_stream() -> Result<()> {
    static FOUND: AtomicBool = AtomicBool::new(false);
    if !FOUND.load(Ordering::Relaxed) {
        problem().map_or(Ok(()), |problem| Err(Error::new(ErrorKind::Io, problem)))?;
        FOUND.store(true, Ordering::Relaxed);
    }
    Ok(())
}

/// Why the compiler cannot make its files, if it cannot.
#[cold]
pub(crate) fn problem() -> Option<String> {
    hip_sys::library().ok()?;
    // In LLVM's order.
    let (variable, folder) = ["TMPDIR", "TMP", "TEMP", "TEMPDIR"]
        .into_iter()
        .filter(|&name| cfg!(unix) || name != "TMPDIR")
        .find_map(|name| Some((name, PathBuf::from(env::var_os(name)?))))
        .unwrap_or_else(|| ("TMPDIR", env::temp_dir()));
    let probe = folder.join(unique_name());
    let cause = fs::create_dir(&probe).and_then(|()| fs::remove_dir(&probe));
    let (folder, cause) = (folder.display(), cause.err()?);
    Some(format!(
        "AMD's compiler cannot write to the temporary folder {folder}: {cause}; create it, or set {variable} to another"
    ))
}
