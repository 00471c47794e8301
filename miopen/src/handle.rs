//! The library handle.

use std::borrow::Cow;
use std::cell::{Cell, RefCell, RefMut};
use std::collections::HashMap;
use std::ffi::c_void;
use std::fmt;

use binding::{Bound, Operand, Owned, Workspace, adopt, call, create, ensure};
use hip::{Access, Device, DeviceBuffer, Event, Queue, Stream};
use miopen_sys::{Version, miopenHandle, miopenHandle_t};

use crate::databases;
use crate::defects::Defects;
use crate::descriptors::Descriptors;
use crate::error::{Error, Result};
use crate::numerics::NumericsMode;

/// MIOpen's own version. ROCm 6.4 has 3.4.
#[doc(alias = "miopenGetVersion")]
pub fn version() -> Result<Version> {
    let (mut major, mut minor, mut patch) = (0, 0, 0);
    // SAFETY: the pointers are to locals.
    unsafe { call!(miopenGetVersion(&mut major, &mut minor, &mut patch)) }?;
    Ok(Version::new(major as u32, minor as u32, patch as u32))
}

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
    pub(crate) bound: Bound<miopenHandle, Error>,
    pub(crate) defects: Defects,
    pub(crate) descriptors: Descriptors,
    workspace: Workspace,
    /// A byte that stands for rocBLAS's own scratch memory, so that graphs are ordered against it.
    hidden_scratch: RefCell<DeviceBuffer<u8>>,
    kernel_keys: RefCell<HashMap<String, Vec<usize>>>,
    numerics: Cell<NumericsMode>,
    label: RefCell<Cow<'static, str>>,
}

impl Handle {
    /// A handle that works on `stream`.
    ///
    /// # Errors
    /// [`Load`](crate::ErrorKind::Load) if MIOpen is not installed.
    #[doc(
        alias = "miopenCreate",
        alias = "miopenCreateWithStream",
        alias = "miopenDestroy"
    )]
    pub fn new(stream: &Stream) -> Result<Self> {
        // SAFETY: the functions are a pair, and `wrap` keeps the stream alive.
        Self::wrap(stream, || unsafe {
            create!(miopenCreateWithStream(stream.as_raw()), miopenDestroy)
        })
    }

    /// Takes over a handle that was created elsewhere, and destroys it in the end.
    ///
    /// # Safety
    /// `raw` is a live handle that was created with the device of `stream` current, and nothing else
    /// uses or destroys it.
    pub unsafe fn from_raw(stream: &Stream, raw: miopenHandle_t) -> Result<Self> {
        // SAFETY: the caller gives up the handle.
        let owned = unsafe { adopt!(raw, miopenDestroy) };
        Self::wrap(stream, || Ok(owned))
    }

    fn wrap(stream: &Stream, create: impl FnOnce() -> Result<Owned<miopenHandle>>) -> Result<Self> {
        // SAFETY: the handle is of the stream's device, and takes any stream of that.
        let bound =
            unsafe { Bound::new(stream, create, |raw, to| call!(miopenSetStream(raw, to))) }?;
        bound.query(|raw| {
            // SAFETY: the handle is ours alone, and its device is current.
            unsafe { databases::open_fusion_first(raw) };
            Ok(())
        })?;
        Ok(Self {
            bound,
            defects: Defects::of(hip::version()?, version()?),
            descriptors: Descriptors::new()?,
            workspace: Workspace::new(stream)?,
            hidden_scratch: RefCell::new(stream.zeros(1)?),
            kernel_keys: RefCell::default(),
            numerics: Cell::default(),
            label: RefCell::default(),
        })
    }

    /// The C handle. Calls made with it are neither ordered nor captured; see [`enqueue`](Self::enqueue).
    pub fn as_raw(&self) -> miopenHandle_t {
        self.bound.as_raw()
    }

    /// Gives up the C handle, set to the null stream. Wait for its work before destroying it.
    ///
    /// ```
    /// let stream = hip::Stream::new(hip::Device::new(0)?)?;
    /// let raw = miopen::Handle::new(&stream)?.into_raw().expect("no graph holds it");
    /// // SAFETY: the handle is of this device, and was just given up.
    /// let handle = unsafe { miopen::Handle::from_raw(&stream, raw) }?;
    ///
    /// let mut y = stream.zeros::<f32>(2)?;
    /// let capture = stream.begin_capture()?;
    /// miopen::fill(&handle, &mut y, 1.0)?;
    /// let graph = capture.finish()?;
    /// assert!(handle.into_raw().is_err());
    /// # Ok::<(), miopen::Error>(())
    /// ```
    ///
    /// # Errors
    /// The handle comes back while a graph or a fusion plan needs its kernels.
    #[expect(clippy::result_large_err, reason = "the error is the handle itself")]
    pub fn into_raw(self) -> Result<miopenHandle_t, Self> {
        self.bound
            .into_raw()
            .map_err(|bound| Self { bound, ..self })
    }

    /// The stream that operations are queued on.
    #[doc(alias = "miopenGetStream")]
    pub fn stream(&self) -> &Stream {
        self.bound.stream()
    }

    /// The stream's device.
    pub fn device(&self) -> Device {
        self.bound.device()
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
        self.bound.enqueue(&accesses, work)
    }

    /// Queues `work`, which gets the C handle and the operands' addresses. MIOpen selects no device
    /// but its handle's.
    #[inline(always)]
    pub(crate) fn run<const N: usize>(
        &self,
        operands: [Operand<'_>; N],
        work: impl FnOnce(miopenHandle_t, [*mut c_void; N]) -> Result<()>,
    ) -> Result<()> {
        let mut hidden = self.hidden_scratch.try_borrow_mut().ok();
        let hidden = hidden.as_deref_mut().map(Access::write);
        self.bound.run_often(operands, hidden, work)
    }

    /// The workspace, grown to at least `bytes`. Its contents are arbitrary.
    pub(crate) fn workspace(&self, bytes: usize) -> Result<RefMut<'_, DeviceBuffer<u8>>> {
        Ok(self.workspace.get(bytes)?)
    }

    /// Whether a kernel that ends in part of a block would now lose that part.
    #[inline]
    pub(crate) fn drops_partial_blocks(&self) -> bool {
        self.defects.graphs_drop_partial_blocks && self.stream().is_capturing()
    }

    /// Makes a call in which MIOpen uploads something of its own.
    pub(crate) fn uploading<R>(&self, what: &str, call: impl FnOnce() -> R) -> Result<R> {
        match self.defects.uploads_break_captures {
            true => Ok(hip::between_captures(what, call)?),
            false => Ok(call()),
        }
    }

    /// Makes `call` on the null stream if MIOpen `strays` there, which a non-blocking stream would
    /// not be ordered with. It is for use inside [`enqueue`](Self::enqueue).
    pub(crate) fn on_null_stream<R>(
        &self,
        strays: bool,
        call: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        if !strays {
            return call();
        }
        self.bound
            .forbid_capture("a call that uses the null stream in ROCm 6.2")?;
        let (own, null) = (self.stream(), &Stream::null(self.device())?);
        let move_over = |from: &Stream, to: &Stream| {
            // SAFETY: the handle is alive, and both streams are of its device and outlive it.
            unsafe { call!(miopenSetStream(self.as_raw(), to.as_raw())) }?;
            let done = Event::new(self.device())?;
            from.record(&done)?;
            Ok::<_, Error>(to.wait(&done)?)
        };
        let result = move_over(own, null).and_then(|()| self.uploading("this call", call)?);
        move_over(null, own).and(result)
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

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.bound.fmt(f)
    }
}
