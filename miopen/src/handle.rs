//! The library handle.

use std::borrow::Cow;
use std::cell::{Cell, RefCell, RefMut};
use std::collections::HashMap;
use std::fmt;
use std::ptr::null_mut;
use std::sync::Arc;

use hip::{Access, Device, DeviceBuffer, Queue, Stream};
use miopen_sys::{miopenHandle, miopenHandle_t};

use miopen_sys::Version;

use crate::databases;
use crate::error::{Result, ensure};
use crate::ffi::{Owned, call, create};
use crate::numerics::NumericsMode;

/// MIOpen's own version. ROCm 6.4 has 3.4.
#[doc(alias = "miopenGetVersion")]
pub fn version() -> Result<Version> {
    let (mut major, mut minor, mut patch) = (0, 0, 0);
    // SAFETY: the pointers are to locals.
    unsafe { call!(miopenGetVersion(&mut major, &mut minor, &mut patch)) }?;
    Ok(Version::new(major as u32, minor as u32, patch as u32))
}

/// The C handle. It owns the loaded kernels, so queued work and graphs share it.
#[derive(Debug)]
pub(crate) struct Context(Owned<miopenHandle>);

// SAFETY: only the one `Handle`, which is not `Sync`, calls MIOpen through a context. The other
// owners do nothing but drop it.
unsafe impl Sync for Context {}

/// MIOpen on one stream: its kernels, its workspace and its settings.
///
/// Operations are queued on the stream, and are ordered with other streams and captured into
/// graphs like any work of [`hip`]. MIOpen compiles a kernel when it is first needed, so keep a
/// handle for as long as its stream.
///
/// MIOpen does not lock a handle, so it can be sent to another thread but not shared:
///
/// ```compile_fail,E0277
/// fn share(_: impl Sync) {}
/// fn with(handle: miopen::Handle) { share(handle) }
/// ```
#[doc(alias = "miopenHandle_t")]
pub struct Handle {
    context: Arc<Context>,
    stream: Stream,
    workspace: RefCell<DeviceBuffer<u8>>,
    /// Some kernels keep indices in the workspace, and another thread may launch a graph at any
    /// time. So graphs get a workspace of their own.
    captured_workspace: RefCell<DeviceBuffer<u8>>,
    /// A byte that stands for rocBLAS's own scratch memory, so that graphs are ordered against it.
    hidden_scratch: RefCell<DeviceBuffer<u8>>,
    kernel_keys: RefCell<HashMap<String, Vec<usize>>>,
    numerics: Cell<NumericsMode>,
    label: RefCell<Cow<'static, str>>,
}

impl Handle {
    /// A handle that works on `stream`.
    #[doc(
        alias = "miopenCreate",
        alias = "miopenCreateWithStream",
        alias = "miopenDestroy"
    )]
    pub fn new(stream: &Stream) -> Result<Self> {
        let _current = stream.device().make_current()?;
        // SAFETY: the functions are a pair, and `wrap` keeps the stream alive.
        let raw = unsafe { create!(miopenCreateWithStream(stream.as_raw()), miopenDestroy) }?;
        Self::wrap(raw, stream)
    }

    /// Takes over a handle that was created elsewhere, and destroys it in the end.
    ///
    /// # Safety
    /// `raw` is a live handle whose stream is `stream`. It was created with that stream's device
    /// current, and nothing else uses or destroys it.
    pub unsafe fn from_raw(stream: &Stream, raw: miopenHandle_t) -> Result<Self> {
        // SAFETY: the caller gives up the handle.
        Self::wrap(
            unsafe { Owned::adopt(raw, miopen_sys::miopenDestroy) },
            stream,
        )
    }

    fn wrap(raw: Owned<miopenHandle>, stream: &Stream) -> Result<Self> {
        let _current = stream.device().make_current()?;
        // SAFETY: the handle is ours alone, and its device is current.
        unsafe { databases::open_fusion_first(raw.raw()) };
        Ok(Self {
            context: Arc::new(Context(raw)),
            stream: stream.clone(),
            workspace: RefCell::new(stream.zeros(0)?),
            captured_workspace: RefCell::new(stream.zeros(0)?),
            hidden_scratch: RefCell::new(stream.zeros(1)?),
            kernel_keys: RefCell::default(),
            numerics: Cell::default(),
            label: RefCell::default(),
        })
    }

    /// The C handle. Calls made with it are neither ordered nor captured; see [`enqueue`](Self::enqueue).
    pub fn as_raw(&self) -> miopenHandle_t {
        self.context.0.raw()
    }

    /// The stream that operations are queued on.
    #[doc(alias = "miopenGetStream")]
    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    /// The stream's device.
    pub fn device(&self) -> Device {
        self.stream.device()
    }

    /// Runs [`check_numerics`](crate::check_numerics) on each floating-point input before every
    /// operation, and on each output after it. The empty mode, which is the default, turns that off.
    ///
    /// Each report is named after the operation and the tensor, so the first abnormal output shows
    /// where a NaN was born. Every check waits for the device, and none can be captured.
    ///
    /// ```
    /// use miopen::{Handle, NumericsMode, Tensor};
    ///
    /// let stream = hip::Stream::new(hip::Device::new(0)?)?;
    /// let handle = Handle::new(&stream)?;
    /// let mut y = Tensor::from_slice(&stream, &[2], &[1.0f32, 1e30])?;
    ///
    /// handle.set_check_numerics(NumericsMode::THROW);
    /// handle.set_label("layer 3");
    /// let error = miopen::scale(&handle, &mut y, 1e30).unwrap_err();
    /// assert!(error.to_string().starts_with("layer 3: scale: y (output): 0 NaN, 1 infinite"));
    /// # Ok::<(), miopen::Error>(())
    /// ```
    #[doc(alias = "MIOPEN_CHECK_NUMERICS")]
    pub fn set_check_numerics(&self, mode: NumericsMode) {
        self.numerics.set(mode);
    }

    /// The mode that [`set_check_numerics`](Self::set_check_numerics) set.
    pub fn numerics_mode(&self) -> NumericsMode {
        self.numerics.get()
    }

    /// Puts a name, such as the layer's, in front of the errors and numerics reports of the
    /// operations that follow. An empty one removes it.
    pub fn set_label(&self, label: impl Into<Cow<'static, str>>) {
        self.label.replace(label.into());
    }

    pub(crate) fn labelled(&self, text: &str) -> String {
        match &**self.label.borrow() {
            "" => text.to_owned(),
            label => format!("{label}: {text}"),
        }
    }

    /// [`Stream::enqueue`] for a MIOpen function that this crate does not wrap.
    ///
    /// `work` gets the C handle, set to the right stream even during a capture. The same rules
    /// hold for its `unsafe` code, which must also leave the handle's stream as it is.
    #[doc(alias = "miopenSetStream")]
    pub fn enqueue<R>(
        &self,
        accesses: &[Access<'_>],
        work: impl FnOnce(miopenHandle_t, &Queue) -> R,
    ) -> Result<R> {
        // In a nested call the outer one has declared it.
        let mut hidden = self.hidden_scratch.try_borrow_mut().ok();
        let hidden = hidden.as_deref_mut().map(Access::write);
        let accesses = Vec::from_iter(accesses.iter().copied().chain(hidden));
        self.stream.enqueue(&accesses, |queue| {
            queue.keep_alive(self.context.clone());
            let _detour = (queue.as_raw() != self.stream.as_raw())
                .then(|| Detour::new(self, queue))
                .transpose()?;
            Ok(work(self.as_raw(), queue))
        })?
    }

    /// Runs MIOpen calls that queue nothing, with the device current.
    pub(crate) fn query<R>(&self, work: impl FnOnce(miopenHandle_t) -> Result<R>) -> Result<R> {
        let _current = self.device().make_current()?;
        work(self.as_raw())
    }

    pub(crate) fn context(&self) -> &Arc<Context> {
        &self.context
    }

    /// The workspace, grown to at least `bytes`. Its contents are arbitrary.
    pub(crate) fn workspace(&self, bytes: usize) -> Result<RefMut<'_, DeviceBuffer<u8>>> {
        let slot = if self.stream.is_capturing() {
            &self.captured_workspace
        } else {
            &self.workspace
        };
        let mut workspace = slot.borrow_mut();
        if workspace.len() < bytes {
            *workspace = self.stream.zeros(bytes)?;
        }
        Ok(workspace)
    }

    pub(crate) fn require_device(&self, what: &str, device: Device) -> Result<()> {
        ensure!(
            device == self.device(),
            DeviceMismatch,
            "{what} is on device {}, but the handle is on device {}",
            device.id(),
            self.device().id()
        );
        Ok(())
    }

    pub(crate) fn forbid_capture(&self, what: &str) -> Result<()> {
        ensure!(
            !self.stream.is_capturing(),
            Capture,
            "{what} cannot be part of a graph; do it before or after the capture"
        );
        Ok(())
    }

    /// Refuses a problem whose key in MIOpen's kernel cache already belongs to another.
    pub(crate) fn claim_kernel_key(&self, key: String, problem: &[usize]) -> Result<()> {
        let mut keys = self.kernel_keys.borrow_mut();
        let owner = keys.entry(key).or_insert_with(|| problem.to_vec());
        ensure!(
            owner == problem,
            NotSupported,
            "MIOpen would run the kernel that it built for {owner:?} on {problem:?}; use a second handle"
        );
        Ok(())
    }
}

/// Points a handle at a capture's private stream, and back before that stream can be destroyed.
struct Detour<'a> {
    handle: miopenHandle_t,
    previous: hip::sys::hipStream_t,
    _borrow: &'a Handle,
}

impl<'a> Detour<'a> {
    fn new(handle: &'a Handle, queue: &Queue) -> Result<Self> {
        let mut previous = null_mut();
        // SAFETY: the handle is alive, and the pointer is to a local.
        unsafe { call!(miopenGetStream(handle.as_raw(), &mut previous)) }?;
        let detour = Self {
            handle: handle.as_raw(),
            previous,
            _borrow: handle,
        };
        // SAFETY: the queue's stream outlives the detour.
        unsafe { call!(miopenSetStream(detour.handle, queue.as_raw())) }?;
        Ok(detour)
    }
}

impl Drop for Detour<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle is borrowed, and `previous` is its own stream or an outer detour's.
        let _ = unsafe { call!(miopenSetStream(self.handle, self.previous)) };
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // Queued work or a graph may keep the context for longer than the stream lives.
        // SAFETY: the handle is alive, and the null stream always is.
        let _ = self.query(|raw| unsafe { call!(miopenSetStream(raw, null_mut())) });
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle")
            .field("raw", &self.as_raw())
            .field("stream", &self.stream)
            .finish_non_exhaustive()
    }
}
