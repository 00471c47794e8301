//! Reporting a fault.

use std::fmt::Display;
use std::io::Write;

pub(crate) fn report(message: impl Display) {
    let _ = std::io::stderr().write_all(format!("softgpu: {message}\n").as_bytes());
}

/// Reports a fault and aborts.
#[cold]
pub(crate) fn stop(message: impl Display) -> ! {
    // Held to the end, so that other threads with the same fault do not repeat it.
    let _stderr = std::io::stderr().lock();
    report(message);
    std::process::abort()
}
