//! The folders that MIOpen works in, as causes of its failures. Its statuses do not name them.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// Why a kernel may not have compiled.
pub(crate) fn blame_temporary_folder() -> Option<String> {
    let folder = env::temp_dir();
    let is_special =
        |c: char| c.is_ascii() && !c.is_ascii_alphanumeric() && !"/._-+,:@=~%".contains(c);
    let fault = if !folder.is_dir() {
        "does not exist"
    } else if cfg!(unix) && folder.to_string_lossy().contains(is_special) {
        "has a space or another character that the shell reads, and MIOpen does not quote it"
    } else {
        return None;
    };
    Some(format!(
        "probably a kernel that did not compile, since the temporary folder {} {fault}; set TMPDIR to another",
        folder.display()
    ))
}

/// Why MIOpen may have failed inside. The files are not opened to find out, since closing one would
/// release the locks that MIOpen's other threads hold on it.
pub(crate) fn blame_kernel_cache() -> Option<String> {
    let custom = env::var_os("MIOPEN_CUSTOM_CACHE_DIR").filter(|folder| !folder.is_empty());
    let folders = match custom {
        Some(folder) => vec![folder.into()],
        // It has a folder for each version.
        None => entries(&env::home_dir()?.join(".cache/miopen")),
    };
    let mut caches = Vec::from_iter(folders.iter().flat_map(|folder| entries(folder)));
    caches.retain(|file| file.extension().is_some_and(|ending| ending == "ukdb"));
    let suspects = if caches.is_empty() { folders } else { caches };
    let suspects = Vec::from_iter(suspects.iter().map(|path| path.display().to_string()));
    (!suspects.is_empty()).then(|| {
        format!(
            "often because its kernel cache, {}, is damaged or cannot be written; delete that, or set MIOPEN_CUSTOM_CACHE_DIR to another folder",
            suspects.join(" or ")
        )
    })
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).collect()
}
