//! Code that is loaded on a device.

use std::any::type_name;
use std::collections::HashMap;
use std::ffi::c_void;
use std::fmt;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

use bytemuck::Pod;
use hip_sys::hipModule_t;

use super::arguments::{Signature, mismatch};
use super::function::Kernel;
use crate::code::{CodeObject, CompileOptions, Image};
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::ffi::{c_string, call, lock};
use crate::memory::{GlobalBuffer, InModule};
use crate::order::{Backing, MemoryKind, Pending, Resource};

/// Kernels and globals, loaded on one device. Clones are the same module.
///
/// It stays loaded while any of its kernels or globals, or work that uses them, is alive.
#[derive(Clone)]
pub struct Module(Arc<Loaded>);

struct Loaded {
    resource: Arc<Resource>,
    code: CodeObject,
    image: Image,
    given_up: Arc<AtomicBool>,
    /// The globals that have a buffer, by address.
    globals: Mutex<HashMap<usize, Weak<()>>>,
}

/// HIP keeps pointing into the image, so that has to outlive the module.
struct Unload {
    _code: CodeObject,
    /// Set by [`Module::into_raw`].
    given_up: Arc<AtomicBool>,
}

impl Backing for Unload {
    unsafe fn release(self: Box<Self>, raw: *mut c_void, pending: Pending) {
        // SAFETY: the module is ours, and no work uses it any more.
        let destroy = |()| unsafe { call!(hipModuleUnload(raw.cast())) };
        let idle = pending.wait_on_host();
        if self.given_up.load(Ordering::Relaxed) || idle.and_then(destroy).is_err() {
            std::mem::forget(self);
        }
    }
}

impl Module {
    /// Compiles HIP source for `device` with hiprtc, and loads it.
    ///
    /// # Errors
    /// As for [`CodeObject::compile`].
    pub fn compile(device: Device, source: &str) -> Result<Self> {
        Self::compile_with(device, source, &CompileOptions::new())
    }

    /// As [`compile`](Self::compile), with options, headers or template names.
    pub fn compile_with(device: Device, source: &str, options: &CompileOptions) -> Result<Self> {
        Self::load(
            device,
            &CodeObject::compile_for(Some(device), source, options)?,
        )
    }

    /// Loads compiled code.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidImage`] if none of the code is for this device. Compile the source for
    /// it instead.
    #[doc(alias = "hipModuleLoadData", alias = "hipModuleUnload")]
    pub fn load(device: Device, code: &CodeObject) -> Result<Self> {
        let arch = device.arch()?;
        let (bytes, image) = code.image_for(&arch)?;
        let _current = device.enter()?;
        let mut raw = null_mut();
        // SAFETY: a `CodeObject` is a whole image from a compiler, and the module keeps it alive.
        unsafe {
            call!(hipModuleLoadData(&mut raw, bytes.as_ptr().cast())).map_err(|error| {
                error.context(format_args!(
                    "cannot load the code on {device}, which needs code for {arch}"
                ))
            })?;
            Ok(Self::adopt(device, raw, code, image))
        }
    }

    /// Loads a code object or offload bundle, such as one that `hip-build` embedded.
    ///
    /// # Safety
    /// As for [`CodeObject::from_bytes`].
    pub unsafe fn from_bytes(device: Device, bytes: &[u8]) -> Result<Self> {
        // SAFETY: the caller vouches for the bytes.
        Self::load(device, &unsafe { CodeObject::from_bytes(bytes) }?)
    }

    /// Loads a file that holds a code object or offload bundle.
    ///
    /// # Safety
    /// As for [`CodeObject::from_bytes`].
    #[doc(alias = "hipModuleLoad")]
    pub unsafe fn from_file(device: Device, path: impl AsRef<Path>) -> Result<Self> {
        // SAFETY: the caller vouches for the file.
        Self::load(device, &unsafe { CodeObject::from_file(path) }?)
    }

    /// Takes over a module that was loaded elsewhere, and unloads it in the end. HIP cannot say what
    /// a kernel's parameters are, so the code is needed too.
    ///
    /// # Safety
    /// `raw` was loaded on `device` from the same bytes as `code`, and nothing else unloads it.
    pub unsafe fn from_raw(device: Device, raw: hipModule_t, code: &CodeObject) -> Result<Self> {
        let (_, image) = code.image_for(&device.arch()?)?;
        // SAFETY: the caller vouches for the module.
        Ok(unsafe { Self::adopt(device, raw, code, image) })
    }

    /// # Safety
    /// As for `from_raw`.
    unsafe fn adopt(device: Device, raw: hipModule_t, code: &CodeObject, image: Image) -> Self {
        let given_up = Arc::<AtomicBool>::default();
        let backing = Box::new(Unload {
            _code: code.clone(),
            given_up: given_up.clone(),
        });
        // SAFETY: the module is ours to unload.
        let resource = unsafe {
            Resource::new(
                raw.cast(),
                Resource::EVERYTHING,
                device,
                MemoryKind::Device,
                backing,
            )
        };
        Self(Arc::new(Loaded {
            resource,
            code: code.clone(),
            image,
            given_up,
            globals: Mutex::default(),
        }))
    }

    /// The C handle.
    pub fn as_raw(&self) -> hipModule_t {
        self.0.resource.raw().cast()
    }

    /// Gives up the C handle, for the caller to unload once the module's clones, kernels, globals
    /// and graphs are dropped. HIP points into the code, so that stays in memory.
    pub fn into_raw(self) -> hipModule_t {
        self.0.given_up.store(true, Ordering::Relaxed);
        self.as_raw()
    }

    /// The device that the module is loaded on.
    pub fn device(&self) -> Device {
        self.0.resource.device()
    }

    /// The code that was loaded, to save it or load it on another device.
    pub fn code(&self) -> &CodeObject {
        &self.0.code
    }

    /// The symbol names of the kernels, sorted.
    pub fn kernel_names(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.0.image.kernels.keys().map(String::as_str).collect();
        names.sort_unstable();
        names
    }

    fn symbol<'a>(&'a self, name: &'a str) -> &'a str {
        self.0.code.lowered_name(name).unwrap_or(name)
    }

    /// The kernel with this symbol name or [name expression](CompileOptions::name_expression).
    ///
    /// `S` is the tuple of its parameters: [`In<T>`](crate::In) for `const T*`,
    /// [`Out<T>`](crate::Out) for `T*`, and the Rust type for a value. Their number and sizes are
    /// checked against the compiled code. With [`Dynamic`](crate::Dynamic), each launch checks its
    /// own [`ArgList`](crate::ArgList).
    ///
    /// # Errors
    /// [`ErrorKind::NotFound`], which lists the module's kernels, and
    /// [`ErrorKind::SignatureMismatch`].
    #[doc(alias = "hipModuleGetFunction")]
    pub fn kernel<S: Signature>(&self, name: &str) -> Result<Kernel<S>> {
        let symbol = self.symbol(name);
        let parameters = self.0.image.kernels.get(symbol).ok_or_else(|| {
            let message = format!(
                "the module has no kernel `{name}`, only {:?}; a C++ name needs `extern \"C\"` or a name expression",
                self.kernel_names()
            );
            Error::new(ErrorKind::NotFound, message)
        })?;
        if let Some(layouts) = S::layouts()
            && let Some(mismatch) = mismatch(parameters, &layouts, "signature")
        {
            return Err(Error::new(
                ErrorKind::SignatureMismatch,
                format!("kernel `{name}` {mismatch}"),
            ));
        }
        let symbol = c_string("the kernel's name", symbol)?;
        // HIP aborts if the module's device is not the current one.
        let _current = self.device().enter()?;
        let mut raw = null_mut();
        // SAFETY: the module and the name are alive, and the parameters were just checked.
        unsafe {
            call!(hipModuleGetFunction(
                &mut raw,
                self.as_raw(),
                symbol.as_ptr()
            ))?;
            Kernel::new(self.0.resource.clone(), raw, name, Some(parameters.clone()))
        }
    }

    /// The `__device__` or `__constant__` variable with this name, as elements of `T`.
    ///
    /// A global has one buffer at a time. Work on it is ordered against every launch of the
    /// module's kernels, since any of them may use it.
    ///
    /// # Errors
    /// [`ErrorKind::NotFound`], [`ErrorKind::LengthMismatch`] unless it is whole elements of `T`,
    /// and [`ErrorKind::InUse`] while an earlier buffer for it lives.
    #[doc(
        alias = "hipModuleGetGlobal",
        alias = "hipMemcpyToSymbol",
        alias = "hipMemcpyFromSymbol"
    )]
    pub fn global<T: Pod>(&self, name: &str) -> Result<GlobalBuffer<T>> {
        // HIP lists kernel descriptors among the globals, and aborts if it is asked for one.
        if name.ends_with(".kd") {
            return Err(Error::new(
                ErrorKind::NotFound,
                format!("`{name}` describes a kernel, and is not a global"),
            ));
        }
        let symbol = c_string("the global's name", self.symbol(name))?;
        let _current = self.device().enter()?;
        let (mut raw, mut bytes) = (null_mut(), 0);
        // SAFETY: the module and the name are alive, and the pointers are to locals.
        unsafe {
            call!(hipModuleGetGlobal(
                &mut raw,
                &mut bytes,
                self.as_raw(),
                symbol.as_ptr()
            ))
        }
        .map_err(|error| error.context(format_args!("cannot find the global `{name}`")))?;
        if bytes.checked_rem(size_of::<T>()) != Some(0) || !raw.cast::<T>().is_aligned() {
            let message = format!(
                "the global `{name}` has {bytes} bytes, which are not whole, aligned elements of {}",
                type_name::<T>()
            );
            return Err(Error::new(ErrorKind::LengthMismatch, message));
        }
        let mut globals = lock(&self.0.globals);
        let holder = globals.entry(raw.addr()).or_default();
        if holder.strong_count() > 0 {
            return Err(Error::new(
                ErrorKind::InUse,
                format!("the global `{name}` already has a buffer; use or drop that one"),
            ));
        }
        let claim = Arc::new(());
        *holder = Arc::downgrade(&claim);
        // SAFETY: the elements are within the module and aligned, and the claim makes them ours alone.
        Ok(unsafe {
            GlobalBuffer::within(
                self.0.resource.clone(),
                raw.cast(),
                bytes / size_of::<T>(),
                InModule { _claim: claim },
            )
        })
    }
}

impl<S> Kernel<S> {
    /// A kernel that was looked up elsewhere. Its parameters are not checked.
    ///
    /// # Safety
    /// `raw` is a function of `module` whose parameters have the number and sizes of `S`, or for
    /// [`Dynamic`](crate::Dynamic) those of every list that it is launched with.
    pub unsafe fn from_raw(module: &Module, raw: hip_sys::hipFunction_t) -> Result<Self> {
        // SAFETY: the caller vouches for the function.
        unsafe { Self::new(module.0.resource.clone(), raw, &format!("{raw:p}"), None) }
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module")
            .field("device", &self.device().id())
            .field("kernels", &self.kernel_names())
            .finish()
    }
}
