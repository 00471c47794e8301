//! Opens the shared object that build.rs made of shim.cpp.

use std::ffi::{CString, c_void};
use std::sync::OnceLock;

use migraphx_sys::{Library, migraphx_program_t};

use crate::error::{Error, ErrorKind, Result, bail, ensure};
use crate::ffi::target::Target;

/// The version of the headers that the shim was built with; empty if there were none.
const BUILT_FOR: &str = env!("ROCM_SHIM_VERSION");

/// The functions of shim.cpp. Those that take a last [`TextSink`] return false and give it the
/// message if they caught an exception.
pub(super) struct Shim {
    pub(super) analyze_streams:
        unsafe extern "C" fn(migraphx_program_t, TextSink, TextSink) -> bool,
    pub(super) dry_run: unsafe extern "C" fn(migraphx_program_t, TextSink) -> bool,
    pub(super) context_copy:
        unsafe extern "C" fn(migraphx_program_t, *mut *mut c_void, TextSink) -> bool,
    pub(super) context_is_shared: unsafe extern "C" fn(*const c_void, migraphx_program_t) -> bool,
    pub(super) context_destroy: unsafe extern "C" fn(*mut c_void),
}

#[repr(C)]
pub(super) struct TextSink {
    texts: *mut Vec<String>,
    push: unsafe extern "C" fn(*mut Vec<String>, *const u8, usize),
}

impl TextSink {
    /// A sink for one call, during which `texts` is not otherwise used.
    pub(super) fn new(texts: &mut Vec<String>) -> Self {
        unsafe extern "C" fn push(texts: *mut Vec<String>, text: *const u8, length: usize) {
            // SAFETY: the shim passes the sink's own pointer and the bytes of a live C++ string.
            let (texts, text) = unsafe { (&mut *texts, std::slice::from_raw_parts(text, length)) };
            texts.push(String::from_utf8_lossy(text).into_owned());
        }
        Self { texts, push }
    }
}

/// Makes a call of the shim, and turns an exception that it caught into an error.
pub(super) fn guarded(function: &str, call: impl FnOnce(TextSink) -> bool) -> Result<()> {
    let mut message = Vec::new();
    ensure!(
        call(TextSink::new(&mut message)),
        Other,
        "{function} threw: {}",
        message.concat()
    );
    Ok(())
}

pub(super) fn shim() -> Result<&'static Shim> {
    static SHIM: OnceLock<Result<Shim, String>> = OnceLock::new();
    let opened = match SHIM.get() {
        Some(opened) => opened,
        None => {
            require_version(migraphx_sys::library()?, BUILT_FOR)?;
            // The shim names its libraries but has no path to them, so it can bind only to those
            // that the C API and this target have loaded.
            Target::Gpu.load()?;
            SHIM.get_or_init(|| open().map_err(|error| error.to_string()))
        }
    };
    opened.as_ref().map_err(|reason| {
        Error::new(
            ErrorKind::Load,
            format!("cannot open the shim of `internals`: {reason}"),
        )
    })
}

/// Every C++ symbol has the version in its namespace, so looking for one asks the very library that
/// the C API uses.
fn require_version(library: &Library, built_for: &str) -> Result<()> {
    ensure!(
        !built_for.is_empty(),
        Load,
        "`internals` was built without MIGraphX's C++ headers. On Linux, install them (Debian's migraphx-dev, or AMD's migraphx-dev) and build again."
    );
    let namespace = format!("version_{}", built_for.replace('.', "_"));
    let symbol = format!(
        "_ZNK8migraphx{}{namespace}7program11get_contextEv",
        namespace.len()
    );
    if CString::new(symbol).is_ok_and(|symbol| library.symbol(&symbol).is_some()) {
        return Ok(());
    }
    let found = library
        .version()
        .map_or("another version".to_owned(), |version| version.to_string());
    bail!(
        Load,
        "`internals` was built for MIGraphX {built_for}, but {} is {found}. Its C++ interface changes with each release: run `cargo clean -p rocm-migraphx` and build again.",
        library.path().display()
    )
}

#[cfg(target_os = "linux")]
fn open() -> Result<Shim, crate::error::BoxError> {
    use std::io::Write;
    use std::os::fd::{FromRawFd, IntoRawFd};

    use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

    // SAFETY: the name ends in NUL.
    let descriptor =
        unsafe { libc::memfd_create(c"rocm-migraphx-internals".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(std::io::Error::last_os_error().into());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    let mut file = unsafe { std::fs::File::from_raw_fd(descriptor) };
    file.write_all(include_bytes!(concat!(env!("OUT_DIR"), "/shim.so")))?;
    // A debugger reads this path too, and its `self` is another process. The system knows a
    // library by its path, so the number must never be used again.
    let path = std::fs::canonicalize("/proc/self")?.join(format!("fd/{}", file.into_raw_fd()));

    // SAFETY: the file is our own shim, which has no initialisers and is never unloaded. Each
    // function has the type that shim.cpp gives it.
    unsafe {
        let library =
            Library::open(Some(path.as_path()), RTLD_NOW | RTLD_LOCAL).map_err(|error| {
                std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string)
            })?;
        let library = Box::leak(Box::new(library));
        Ok(Shim {
            analyze_streams: *library.get(c"shim_analyze_streams")?,
            dry_run: *library.get(c"shim_dry_run")?,
            context_copy: *library.get(c"shim_context_copy")?,
            context_is_shared: *library.get(c"shim_context_is_shared")?,
            context_destroy: *library.get(c"shim_context_destroy")?,
        })
    }
}

#[cfg(not(target_os = "linux"))]
fn open() -> Result<Shim, crate::error::BoxError> {
    Err("it needs Linux".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_version_that_it_was_built_for_is_used() {
        let library = migraphx_sys::library().unwrap();
        require_version(library, BUILT_FOR).unwrap();

        let error = require_version(library, "1.9.0").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Load);
        let expected = format!(
            "built for MIGraphX 1.9.0, but {} is {BUILT_FOR}",
            library.path().display()
        );
        assert!(error.to_string().contains(&expected), "{error}");
        assert!(
            require_version(library, "")
                .unwrap_err()
                .to_string()
                .contains("migraphx-dev")
        );
    }
}
