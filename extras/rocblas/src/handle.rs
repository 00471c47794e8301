//! The library handle, and what every operation does round its C call.

use std::array::from_fn;
use std::cell::Cell;
use std::fmt;
use std::ptr::null_mut;

use binding::{Bound, Operand, Owned, Workspace, adopt, call, create, ensure};
use hip::{Access, Device, DeviceBuffer, Queue, Stream};
use rocblas_sys::{_rocblas_handle, rocblas_atomics_mode, rocblas_handle, rocblas_pointer_mode};

use crate::error::{Error, Result};
use crate::kernels;
use crate::routines::Strided;
use crate::view::Argument;

/// Options for [`Handle::new_with`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HandleOptions {
    atomics: bool,
    workspace_size: Option<usize>,
}

impl HandleOptions {
    /// The defaults: repeatable results, and a workspace of the size that rocBLAS would take.
    pub fn new() -> Self {
        Self::default()
    }

    /// Allows kernels that sum with atomics. Some are faster, but their rounding varies from run to run.
    #[doc(alias = "rocblas_set_atomics_mode")]
    #[must_use]
    pub fn atomics(mut self, allowed: bool) -> Self {
        self.atomics = allowed;
        self
    }

    /// The scratch memory that every call may use: by default 32 MiB, and 128 MiB on MI300 and its
    /// successors. A call that cannot do without more gets more.
    #[doc(alias = "rocblas_set_workspace")]
    #[must_use]
    pub fn workspace_size(mut self, bytes: usize) -> Self {
        self.workspace_size = Some(bytes);
        self
    }
}

/// rocBLAS on one stream, with its workspace.
///
/// Operations check their shapes, queue the work and return. They are ordered with other streams
/// and captured into graphs like any work of [`hip`]. An error leaves the handle as it was.
///
/// rocBLAS aborts if two threads use one handle, so it can be sent to another thread but not shared:
///
/// ```compile_fail,E0277
/// fn share(_: impl Sync) {}
/// fn with(handle: rocblas::Handle) { share(handle) }
/// ```
#[doc(alias = "rocblas_handle")]
pub struct Handle {
    bound: Bound<_rocblas_handle, Error>,
    workspace: Workspace,
    workspace_size: usize,
    /// The address and size that the C handle was last given.
    installed: Cell<(usize, usize)>,
}

impl Handle {
    /// A handle that works on `stream`.
    ///
    /// # Errors
    /// `Load` if rocBLAS is not installed, `NotSupported` if it has no kernels for the device, and
    /// `Capture` while the stream is being captured.
    #[doc(alias = "rocblas_create_handle", alias = "rocblas_destroy_handle")]
    pub fn new(stream: &Stream) -> Result<Self> {
        Self::new_with(stream, &HandleOptions::new())
    }

    /// As [`new`](Self::new), with options.
    pub fn new_with(stream: &Stream, options: &HandleOptions) -> Result<Self> {
        // SAFETY: the functions are a pair, and a handle has no tie to a thread.
        let create = || unsafe { create!(rocblas_create_handle(), rocblas_destroy_handle) };
        Self::bind(stream, options, create)
    }

    /// Takes over a handle that was created elsewhere, and destroys it in the end. Its stream,
    /// workspace and modes become those that [`new`](Self::new) sets.
    ///
    /// # Safety
    /// `raw` is a live handle that was created with the stream's device current. It has no work
    /// pending, and nothing else uses or destroys it.
    pub unsafe fn from_raw(stream: &Stream, raw: rocblas_handle) -> Result<Self> {
        // SAFETY: the caller gives up the handle.
        let owned = unsafe { adopt!(raw, rocblas_destroy_handle) };
        Self::bind(stream, &HandleOptions::new(), || Ok(owned))
    }

    fn bind(
        stream: &Stream,
        options: &HandleOptions,
        create: impl FnOnce() -> Result<Owned<_rocblas_handle>>,
    ) -> Result<Self> {
        ensure!(
            !stream.is_capturing(),
            Capture,
            "a handle cannot be made during a capture; make it before"
        );
        kernels::require(stream.device())?;
        let arch = stream.device().arch()?;
        let is_mi300 = arch.starts_with("gfx94") || arch.starts_with("gfx95");
        let default_size = if is_mi300 { 128 << 20 } else { 32 << 20 };
        let atomics = match options.atomics {
            true => rocblas_atomics_mode::rocblas_atomics_allowed,
            false => rocblas_atomics_mode::rocblas_atomics_not_allowed,
        };
        // SAFETY: a handle takes any stream of its device, and rocBLAS writes scratch memory before it reads it.
        let handle = unsafe {
            Self {
                bound: Bound::new(stream, create, |raw, stream| {
                    call!(rocblas_set_stream(raw, stream))
                })?,
                workspace: Workspace::uninit(stream)?,
                // With none, rocBLAS would allocate its own.
                workspace_size: options.workspace_size.unwrap_or(default_size).max(256),
                installed: Cell::default(),
            }
        };
        // Any call installs the workspace, which frees the one that rocBLAS allocated.
        // SAFETY: the handle is alive.
        handle.run([], |raw, []| unsafe {
            call!(rocblas_set_pointer_mode(
                raw,
                rocblas_pointer_mode::rocblas_pointer_mode_host
            ))?;
            call!(rocblas_set_atomics_mode(raw, atomics))
        })?;
        Ok(handle)
    }

    /// The C handle. Calls made with it are neither ordered nor captured; see [`enqueue`](Self::enqueue).
    pub fn as_raw(&self) -> rocblas_handle {
        self.bound.as_raw()
    }

    /// Waits for the handle's work and gives it up, on the null stream and with no workspace of ours.
    ///
    /// # Errors
    /// The handle itself, while a graph holds it.
    #[allow(clippy::result_large_err)]
    pub fn into_raw(self) -> Result<rocblas_handle, Self> {
        // SAFETY: the handle is alive. This fails only for one that is not.
        let _ = unsafe { call!(rocblas_set_workspace(self.as_raw(), null_mut(), 0)) };
        self.installed.take();
        self.bound
            .into_raw()
            .map_err(|bound| Self { bound, ..self })
    }

    /// The stream that operations are queued on.
    #[doc(alias = "rocblas_get_stream")]
    pub fn stream(&self) -> &Stream {
        self.bound.stream()
    }

    /// The stream's device.
    pub fn device(&self) -> Device {
        self.bound.device()
    }

    /// [`Stream::enqueue`] for a rocBLAS function that this crate does not wrap.
    ///
    /// `work` gets the C handle, with its workspace, and set to the right stream even during a
    /// capture. The same rules hold for its `unsafe` code, which must also leave the handle's
    /// stream, workspace and pointer mode (host) as they are.
    ///
    /// # Panics
    /// If `work` calls an operation of this handle.
    #[doc(alias = "rocblas_set_stream")]
    pub fn enqueue<R>(
        &self,
        accesses: &[Access<'_>],
        work: impl FnOnce(rocblas_handle, &Queue) -> R,
    ) -> Result<R> {
        let mut workspace = self.workspace.get(self.workspace_size)?;
        self.install(&workspace, self.workspace_size)?;
        let accesses = [accesses, &[Access::write(&mut *workspace)]].concat();
        self.bound.enqueue(&accesses, work)
    }

    /// Queues `work`, which gets the C handle and the operands' addresses.
    #[inline(always)]
    pub(crate) fn run<const N: usize>(
        &self,
        operands: [Argument<'_>; N],
        work: impl FnOnce(rocblas_handle, [Strided; N]) -> Result<()>,
    ) -> Result<()> {
        self.run_in(self.workspace_size, operands, work)
    }

    /// See [`Bound::repeat`].
    #[inline(always)]
    pub(crate) fn repeat<R>(
        &self,
        [a, b, c]: [Access<'_>; 3],
        work: impl FnOnce(rocblas_handle) -> R,
    ) -> Option<R> {
        let mut workspace = self.workspace.get(0).ok()?;
        if self.installed.get() != (workspace.as_raw().addr(), self.workspace_size) {
            return None;
        }
        self.bound
            .repeat([a, b, c, Access::write(&mut *workspace)], work)
    }

    /// As [`run`](Self::run), for a function whose need for workspace grows with its operands.
    pub(crate) fn run_sized<const N: usize>(
        &self,
        operands: [Argument<'_>; N],
        work: impl Fn(rocblas_handle, [Strided; N]) -> Result<()>,
    ) -> Result<()> {
        let mut needed = 0;
        self.bound.run([], |raw, [], _| {
            // SAFETY: the handle is alive. Until the query is stopped, functions only note their needs.
            unsafe {
                call!(rocblas_start_device_memory_size_query(raw))?;
                let asked = work(
                    raw,
                    operands.map(|(operand, stride)| (operand.as_ptr(), stride)),
                );
                asked.and(call!(rocblas_stop_device_memory_size_query(
                    raw,
                    &mut needed
                )))
            }
        })?;
        self.run_in(needed.max(self.workspace_size), operands, work)
    }

    #[inline(always)]
    fn run_in<const N: usize>(
        &self,
        bytes: usize,
        operands: [Argument<'_>; N],
        work: impl FnOnce(rocblas_handle, [Strided; N]) -> Result<()>,
    ) -> Result<()> {
        let mut workspace = self.workspace.get(bytes)?;
        self.install(&workspace, bytes)?;
        const { assert!(N < 4) };
        let scratch = Operand::write("the workspace", &mut *workspace);
        let all: [_; 4] = from_fn(|index| operands.get(index).map_or(scratch, |given| given.0));
        self.bound.run(all, |raw, all, _| {
            work(raw, from_fn(|index| (all[index], operands[index].1)))
        })
    }

    /// rocBLAS chooses kernels by the room that it has, so it gets `bytes` even if the buffer has grown.
    #[inline(always)]
    fn install(&self, workspace: &DeviceBuffer<u8>, bytes: usize) -> Result<()> {
        let wanted = (workspace.as_raw().addr(), bytes);
        if self.installed.get() != wanted {
            // SAFETY: the buffer has that many bytes, and every call that may use it declares it.
            unsafe {
                call!(rocblas_set_workspace(
                    self.as_raw(),
                    workspace.as_raw().cast(),
                    bytes
                ))
            }?;
            self.installed.set(wanted);
        }
        Ok(())
    }

    pub(crate) fn forbid_capture(&self, what: &str) -> Result<()> {
        self.bound.forbid_capture(what)
    }
}

/// Runs `work` with rocBLAS taking scalars and results to be in device memory.
///
/// # Safety
/// `raw` is a live handle.
#[doc(alias = "rocblas_set_pointer_mode")]
pub(crate) unsafe fn with_device_scalars(
    raw: rocblas_handle,
    work: impl FnOnce() -> Result<()>,
) -> Result<()> {
    // SAFETY: the caller vouches for the handle.
    let set = |mode| unsafe { call!(rocblas_set_pointer_mode(raw, mode)) };
    set(rocblas_pointer_mode::rocblas_pointer_mode_device)?;
    work().and(set(rocblas_pointer_mode::rocblas_pointer_mode_host))
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.bound.fmt(f)
    }
}
