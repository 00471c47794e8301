//! Calls a C function, and turns its status and its message into a `Result`.

use std::ffi::CString;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use migraphx_sys::{LoadError, migraphx_status};

use super::output;
use crate::error::{Error, ErrorKind, Result, bail};

/// Whether the `gpu` target is loaded. Until then nothing here may start HIP.
pub(super) static USES_HIP: AtomicBool = AtomicBool::new(false);

/// Calls a C function, and turns a failure into an error with MIGraphX's message.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::ffi::checked(stringify!($function), || migraphx_sys::$function($($argument),*))
    };
}

/// Calls a C function whose first parameter receives a value, and returns the value.
macro_rules! get {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut out = std::mem::zeroed();
        $crate::ffi::call!($function(&raw mut out, $($argument),*)).map(|()| out)
    }};
}

/// Calls a C function whose first parameter receives a new handle, and returns its owner.
macro_rules! create {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::ffi::get!($function($($argument),*)).map(|raw| $crate::ffi::Object::adopt(raw))
    };
}

/// As `get`, for an accessor that fails only on a null handle, so that no message is listened for.
macro_rules! read {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut out = std::mem::zeroed();
        match migraphx_sys::$function(&raw mut out, $($argument),*) {
            Ok(migraphx_sys::migraphx_status::migraphx_status_success) => Ok(out),
            status => $crate::ffi::checked(stringify!($function), || status).map(|()| out),
        }
    }};
}

pub(crate) use {call, create, get, read};

#[inline]
pub(crate) fn checked(
    function: &'static str,
    call: impl FnOnce() -> Result<migraphx_status, LoadError>,
) -> Result<()> {
    match output::diagnostics(call) {
        (Ok(migraphx_status::migraphx_status_success), None) => Ok(()),
        (status, text) => interpret(function, status?, text),
    }
}

#[cold]
fn interpret(function: &'static str, status: migraphx_status, text: Option<Vec<u8>>) -> Result<()> {
    let text = text.unwrap_or_default();
    if status == migraphx_status::migraphx_status_success {
        // A warning belongs where MIGraphX meant it to go.
        output::release_diagnostics(&text);
        return Ok(());
    }
    if USES_HIP.load(Ordering::Relaxed) {
        binding::clear_last_error();
    }
    let (text, code) = (String::from_utf8_lossy(&text), status.0 as i32);
    let reason =
        reason(&text, function).unwrap_or("MIGraphX writes its reason, if any, to standard error");
    let message = format!("{function} failed with code {code}: {reason}");
    Err(Error::new(ErrorKind::Other, message).with_call(function, code))
}

/// The reason in `<function>: Error: <file>:<line>: <reason>`, which other output may precede.
/// Before ROCm 7.1 the line starts `MIGraphX Error: `.
fn reason<'a>(text: &'a str, function: &str) -> Option<&'a str> {
    let (_, report) = text
        .split_once("MIGraphX Error: ")
        .or_else(|| text[text.find(function).unwrap_or(0)..].split_once(": Error: "))?;
    let is_place = |place: &str| {
        place
            .rsplit_once("pp:")
            .is_some_and(|(_, line)| line.parse::<u32>().is_ok())
    };
    Some(match report.split_once(": ") {
        Some((place, reason)) if is_place(place) => reason.trim(),
        _ => report.trim(),
    })
}

pub(crate) fn c_string(text: &str) -> Result<CString> {
    c_path(text.as_ref())
}

pub(crate) fn c_path(path: &Path) -> Result<CString> {
    match CString::new(path.as_os_str().as_encoded_bytes()) {
        Ok(text) => Ok(text),
        Err(_) => bail!(
            InvalidValue,
            "{path:?} holds a NUL, which MIGraphX cannot take"
        ),
    }
}

#[cfg(test)]
#[test]
fn the_reason_is_found_in_the_text_of_every_release() {
    let thrown = "/src/register_op.cpp:60: load_op: Operator not found: x\n";
    for start in ["MIGraphX Error: ", "[WARNING]: old\nmigraphx_load: Error: "] {
        let text = format!("{start}{thrown}");
        let expected = "load_op: Operator not found: x";
        assert_eq!(reason(&text, "migraphx_load"), Some(expected));
    }
}
