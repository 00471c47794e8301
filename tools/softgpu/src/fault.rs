//! How a fault ends the process.

use std::fmt::Display;
use std::io::Write;

/// Reports a fault and aborts. HIP has no way to return one to its caller: it aborts on a card too.
#[cold]
pub(crate) fn stop(message: impl Display) -> ! {
    // Held to the end, so that other workgroups with the same fault do not repeat it.
    let mut stderr = std::io::stderr().lock();
    let _ = stderr.write_all(format!("softgpu: {message}\n").as_bytes());
    std::process::abort()
}
