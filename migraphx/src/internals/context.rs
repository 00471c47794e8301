//! A compiled program's context, and a run that must leave it alone.

use std::ffi::c_void;
use std::fmt;

use super::shim::{Shim, guarded, shim};
use crate::error::Result;
use crate::ffi::registry;
use crate::run::CompiledProgram;

/// A copy of a compiled program's context, which holds its streams and its scratch memory.
///
/// The copy and the original are one object until either is changed. Running the program counts as
/// a change.
pub struct Context {
    raw: *mut c_void,
    shim: &'static Shim,
}

impl Context {
    /// Copies the context of `program`.
    #[doc(alias = "get_context")]
    pub fn of(program: &CompiledProgram) -> Result<Self> {
        let (shim, mut raw) = (shim()?, std::ptr::null_mut());
        // SAFETY: the program is live and compiled for one target, so it has one context.
        guarded("get_context", |error| unsafe {
            (shim.context_copy)(program.as_raw(), &mut raw, error)
        })?;
        Ok(Self { raw, shim })
    }

    /// Takes over a copy that [`into_raw`](Self::into_raw) gave up.
    ///
    /// # Safety
    ///
    /// Nothing else owns the copy.
    pub unsafe fn from_raw(raw: *mut c_void) -> Result<Self> {
        shim().map(|shim| Self { raw, shim })
    }

    /// The `migraphx::context`, which stays this object's.
    pub fn as_raw(&self) -> *mut c_void {
        self.raw
    }

    /// Gives up the `migraphx::context`, which C++ code frees with `delete`.
    pub fn into_raw(self) -> *mut c_void {
        std::mem::ManuallyDrop::new(self).raw
    }

    /// Whether this is still the very object that `program` uses.
    pub fn is_shared(&self, program: &CompiledProgram) -> bool {
        // SAFETY: both are live, the program is compiled, and only two pointers are compared.
        unsafe { (self.shim.context_is_shared)(self.raw, program.as_raw()) }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: the copy is ours. It counts its own reference, so it may outlive the program.
        unsafe { (self.shim.context_destroy)(self.raw) }
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").finish_non_exhaustive()
    }
}

/// Steps through the instructions of the main module and computes none, so it needs no inputs.
pub fn dry_run(program: &mut CompiledProgram) -> Result<()> {
    let dry_run = shim()?.dry_run;
    let _tables = registry::read();
    // SAFETY: the program is live, compiled and borrowed exclusively.
    guarded("dry_run", |error| unsafe {
        dry_run(program.as_raw(), error)
    })
}
