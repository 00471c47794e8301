//! Files in memory, through which two mappings or two processes see the same device memory.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{FromRawFd, RawFd};

/// A shared file's name is this and the index of the device that owns the memory.
const SHARED: &str = "softgpu-device-";

pub(super) fn in_memory(name: &str) -> io::Result<File> {
    let name = CString::new(name)?;
    // SAFETY: the name is a C string.
    match unsafe { libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) } {
        ..0 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is open and nothing else owns it.
        descriptor => Ok(unsafe { File::from_raw_fd(descriptor) }),
    }
}

pub(super) fn shared(device: usize, contents: &[u8]) -> Option<File> {
    let mut file = in_memory(&format!("{SHARED}{device}")).ok()?;
    file.write_all(contents).ok()?;
    Some(file)
}

/// Opens the shared file that a process holds, and gives its device. None for any other file.
pub(crate) fn open_shared(process: u32, descriptor: RawFd) -> Option<(File, usize)> {
    let path = format!("/proc/{process}/fd/{descriptor}");
    let target = std::fs::read_link(&path).ok()?;
    let name = target.to_str()?.strip_prefix("/memfd:")?;
    let device = name.strip_prefix(SHARED)?.split(' ').next()?.parse().ok()?;
    let file = File::options().read(true).write(true).open(path).ok()?;
    Some((file, device))
}
