//! Safe bindings to roctx, which names the parts of a program in a profiler's timeline.
//!
//! ```
//! let _step = roctx::range("training step");
//! roctx::mark("weights loaded");
//! ```
//!
//! Ranges measure the host: work that one queues may run after it ends. Where the library is not
//! installed, every call does nothing. A NUL ends a name.

use std::ffi::{CString, c_char};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::sync::LazyLock;

#[cfg(feature = "nvidia")]
use hip_nvidia as _;
pub use roctx_sys as sys;

/// Whether the library is installed, so that calls reach a profiler if one is attached.
pub fn is_available() -> bool {
    // SAFETY: the function takes no argument.
    static FOUND: LazyLock<bool> = LazyLock::new(|| unsafe { sys::roctx_version_major() }.is_ok());
    *FOUND
}

/// Makes `call` with `name` as a C string, if there is a library.
fn named<R>(
    name: &str,
    call: impl FnOnce(*const c_char) -> Result<R, sys::LoadError>,
) -> Option<R> {
    if !is_available() {
        return None;
    }
    let name = CString::new(name.split('\0').next()?).ok()?;
    call(name.as_ptr()).ok()
}

/// Marks this instant.
#[doc(alias = "roctxMarkA")]
pub fn mark(name: &str) {
    // SAFETY: the name is a C string, which the library copies if it keeps it.
    named(name, |name| unsafe { sys::roctxMarkA(name) });
}

/// Opens a range inside this thread's open ones. It ends when the result is dropped.
#[doc(alias = "roctxRangePushA", alias = "roctxRangePop")]
pub fn range(name: &str) -> Range {
    Range {
        // SAFETY: as in `mark`.
        level: named(name, |name| unsafe { sys::roctxRangePushA(name) }),
        _this_thread: PhantomData,
    }
}

/// An open [`range`]. Dropping one ends its thread's innermost, so it stays on that thread:
///
/// ```compile_fail,E0277
/// let range = roctx::range("here");
/// std::thread::spawn(move || drop(range));
/// ```
#[derive(Debug)]
#[must_use = "the range ends as soon as this is dropped"]
pub struct Range {
    level: Option<i32>,
    _this_thread: PhantomData<*const ()>,
}

impl Range {
    /// How many of this thread's ranges are open round it, if the library counts them.
    pub fn depth(&self) -> Option<usize> {
        self.level?.try_into().ok()
    }
}

impl Drop for Range {
    fn drop(&mut self) {
        if self.level.is_some() {
            // SAFETY: the function takes no argument, and this thread has a range open.
            let _ = unsafe { sys::roctxRangePop() };
        }
    }
}

/// Opens a range that may overlap others and end on any thread, as one held across `.await` does.
#[doc(alias = "roctxRangeStartA", alias = "roctxRangeStop")]
pub fn span(name: &str) -> Span {
    // SAFETY: as in `mark`.
    Span(named(name, |name| unsafe { sys::roctxRangeStartA(name) }))
}

/// An open [`span`], which ends when this is dropped.
#[derive(Debug)]
#[must_use = "the span ends as soon as this is dropped"]
pub struct Span(Option<sys::roctx_range_id_t>);

impl Span {
    /// Takes over a range that was started elsewhere, and stops it in the end.
    pub fn from_raw(raw: sys::roctx_range_id_t) -> Self {
        Self(Some(raw))
    }

    /// The library's number for the range, or `None` if there is no library.
    pub fn as_raw(&self) -> Option<sys::roctx_range_id_t> {
        self.0
    }

    /// Gives up the range, which stays open.
    pub fn into_raw(self) -> Option<sys::roctx_range_id_t> {
        ManuallyDrop::new(self).0
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        if let Some(id) = self.0 {
            // SAFETY: the library only passes the number on to a profiler.
            let _ = unsafe { sys::roctxRangeStop(id) };
        }
    }
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/guide/roctx.md")]
struct Guide;
