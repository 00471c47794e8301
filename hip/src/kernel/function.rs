//! Kernels, and their launch.

use std::fmt;
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::Arc;

use hip_sys::{
    LoadError, hipError_t, hipFunction_attribute, hipFunction_t, hipStream_t, ihipModuleSymbol_t,
};

use super::arguments::Args;
use super::config::LaunchConfig;
use super::occupancy::Occupancy;
use crate::code::Parameter;
use crate::device::{Attribute, Device};
use crate::error::{Error, ErrorKind, Result};
use crate::ffi::{Handle, call, check, clear_last_error};
use crate::order::{Resource, Touch};
use crate::reentry;
use crate::stream::{Access, Route, Stream};

const LAUNCH: &str = "hipModuleLaunchKernel";

/// What a compiled kernel needs and allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelAttributes {
    /// The most threads in a block, which `__launch_bounds__` lowers.
    pub max_threads_per_block: u32,
    /// The bytes of `__shared__` variables.
    pub static_shared_memory: u32,
    /// The most bytes of `extern __shared__` memory that a launch can ask for.
    pub max_dynamic_shared_memory: u32,
    /// The bytes of private memory for each thread.
    pub local_memory: u32,
    /// The registers for each thread.
    pub registers: u32,
}

/// A kernel with the parameters `S`, from [`Module::kernel`](crate::Module::kernel).
///
/// It keeps its module loaded.
pub struct Kernel<S> {
    raw: Handle<ihipModuleSymbol_t>,
    module: Arc<Resource>,
    attributes: KernelAttributes,
    /// The block size of the best occupancy.
    block_size: u32,
    name: Arc<str>,
    /// As compiled. They are unknown for a kernel that was looked up elsewhere.
    parameters: Option<Arc<[Parameter]>>,
    signature: PhantomData<fn(S)>,
}

impl<S> Kernel<S> {
    /// # Safety
    /// `raw` is a function of `module` that takes `S`.
    pub(super) unsafe fn new(
        module: Arc<Resource>,
        raw: hipFunction_t,
        name: &str,
        parameters: Option<Arc<[Parameter]>>,
    ) -> Result<Self> {
        use hipFunction_attribute as A;
        let device = module.device();
        let _current = device.enter()?;
        let get = |attribute| {
            let mut value = 0;
            // SAFETY: the function is alive, and the pointer is to a local.
            unsafe { call!(hipFuncGetAttribute(&mut value, attribute, raw)) }.map(|()| value as u32)
        };
        let static_shared_memory = get(A::HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
        let attributes = KernelAttributes {
            max_threads_per_block: get(A::HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            static_shared_memory,
            max_dynamic_shared_memory: (device.attribute(Attribute::MaxSharedMemoryPerBlock)?
                as u32)
                .saturating_sub(static_shared_memory),
            local_memory: get(A::HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?,
            registers: get(A::HIP_FUNC_ATTRIBUTE_NUM_REGS)?,
        };
        let mut kernel = Self {
            raw: Handle(raw),
            module,
            attributes,
            block_size: 0,
            name: name.into(),
            parameters,
            signature: PhantomData,
        };
        kernel.block_size = kernel.occupancy().max_potential_block_size()?.block_size;
        Ok(kernel)
    }

    /// The C handle.
    pub fn as_raw(&self) -> hipFunction_t {
        self.raw.0
    }

    /// Gives up the C handle. Its module then stays loaded for the life of the process.
    pub fn into_raw(self) -> hipFunction_t {
        std::mem::forget(self.module);
        self.raw.0
    }

    /// The name by which the kernel was looked up.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The device that the kernel is loaded on.
    pub fn device(&self) -> Device {
        self.module.device()
    }

    /// What the kernel needs and allows.
    #[doc(alias = "hipFuncGetAttribute")]
    pub fn attributes(&self) -> KernelAttributes {
        self.attributes
    }

    /// Questions about how many of the kernel's blocks run at once.
    pub fn occupancy(&self) -> Occupancy<'_> {
        // SAFETY: the borrow keeps the function's module loaded.
        unsafe {
            Occupancy::of_module_function(
                self.device(),
                self.raw,
                self.attributes.max_threads_per_block,
            )
        }
    }

    /// A launch with one thread for each of `elements`, in blocks of the size with the best
    /// occupancy. The last block may have spare threads, so the kernel must check its index.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidConfiguration`] if no grid has that many threads.
    #[inline]
    pub fn config_for(&self, elements: usize) -> Result<LaunchConfig> {
        let config = LaunchConfig::for_elements(elements, self.block_size);
        self.check(&config).map(|()| config)
    }

    #[inline(always)]
    fn fits(&self, config: &LaunchConfig) -> bool {
        config.fits(
            self.attributes.max_threads_per_block,
            self.attributes.max_dynamic_shared_memory,
        )
    }

    #[inline]
    fn check(&self, config: &LaunchConfig) -> Result<()> {
        if self.fits(config) {
            return Ok(());
        }
        let error = config.misfit(
            self.attributes.max_threads_per_block,
            self.attributes.max_dynamic_shared_memory,
        );
        Err(error.context(format_args!("cannot launch `{}`", self.name)))
    }

    #[inline(always)]
    fn takes(&self, arguments: &impl Args<S>) -> bool {
        (self.parameters.as_deref()).is_none_or(|parameters| arguments.fit(parameters))
    }

    fn check_arguments(&self, arguments: &impl Args<S>) -> Result<()> {
        let misfit = self
            .parameters
            .as_deref()
            .filter(|_| !self.takes(arguments));
        match misfit.and_then(|parameters| arguments.mismatch(parameters)) {
            Some(mismatch) => {
                let message = format!("kernel `{}` {mismatch}", self.name);
                Err(Error::new(ErrorKind::SignatureMismatch, message))
            }
            None => Ok(()),
        }
    }

    /// Enqueues the kernel, after whatever work conflicts with its arguments.
    ///
    /// # Safety
    /// With these arguments and this configuration, now and in each launch of a graph that captures
    /// it, the kernel is free of undefined behaviour. In particular it stays within its slices,
    /// writes only those that are [`Out`](crate::Out), and takes each value as the type that `S`
    /// says. Memory that it reaches in another way, such as by an address in a struct, is declared
    /// with a surrounding [`Stream::enqueue`].
    ///
    /// # Errors
    /// [`ErrorKind::InvalidConfiguration`] if the grid, block or shared memory is impossible for
    /// this kernel, [`ErrorKind::SignatureMismatch`] for an [`ArgList`](crate::ArgList) that does
    /// not fit, and [`ErrorKind::DeviceMismatch`] for memory that the stream's device cannot reach.
    /// Nothing is enqueued then. A fault inside the kernel shows at a later wait.
    #[doc(alias = "hipModuleLaunchKernel", alias = "hipLaunchKernelGGL")]
    #[inline(always)]
    pub unsafe fn launch<A: Args<S>>(
        &self,
        stream: &Stream,
        config: LaunchConfig,
        arguments: A,
    ) -> Result<()> {
        let timeline = &stream.timeline;
        let epoch = timeline.epoch();
        // A stamp on the module also shows that it is on the stream's device.
        if Touch::everything(&self.module, false).is_stamped(timeline, epoch)
            && (arguments.all(|access| access.touch.is_stamped(timeline, epoch))
                || Self::are_on_record(stream, epoch, &arguments))
            && self.fits(&config)
            && self.takes(&arguments)
            && !timeline.has_detour()
            && !reentry::in_callback()
        {
            // SAFETY: the caller vouches for the kernel, and the stamps for the ordering.
            let status = unsafe { self.enqueue(timeline.raw(), &config, &arguments) };
            if matches!(status, Ok(hipError_t::hipSuccess)) {
                if timeline.epoch() != epoch {
                    self.stamp_again(stream, &arguments);
                }
                return Ok(());
            }
            Self::excuse(status)?;
        }
        self.submit(stream, &config, &arguments, |raw| {
            // SAFETY: the caller vouches for the kernel.
            check(LAUNCH, unsafe { self.enqueue(raw, &config, &arguments) })
        })
    }

    /// Lets the launch be tried again if it failed for want of the current device.
    ///
    /// Asking for the current device costs more than all our other checks together. So the fast
    /// path does not: HIP 6 has no need of it, and HIP 7 refuses before it enqueues anything.
    #[cold]
    #[inline(never)]
    fn excuse(status: Result<hipError_t, LoadError>) -> Result<()> {
        match status {
            Ok(hipError_t::hipErrorInvalidHandle) => {
                clear_last_error();
                Ok(())
            }
            other => check(LAUNCH, other),
        }
    }

    /// As [`launch`](Self::launch), with all blocks resident at once so that the grid can
    /// synchronise. [`Occupancy::max_active_blocks`] for each multiprocessor is the limit.
    ///
    /// It cannot be captured.
    ///
    /// # Safety
    /// As for `launch`.
    ///
    /// # Errors
    /// Also [`ErrorKind::NotSupported`] if the device cannot do this, and
    /// [`ErrorKind::InvalidConfiguration`] for too many blocks.
    #[doc(alias = "hipModuleLaunchCooperativeKernel")]
    pub unsafe fn launch_cooperative<A: Args<S>>(
        &self,
        stream: &Stream,
        config: LaunchConfig,
        arguments: A,
    ) -> Result<()> {
        stream.forbid_capture("a cooperative launch")?;
        if self.device().attribute(Attribute::CooperativeLaunch)? == 0 {
            let message = format!("{} cannot launch cooperatively", self.device());
            return Err(Error::new(ErrorKind::NotSupported, message));
        }
        let (grid, block, shared) = (config.grid(), config.block(), config.shared_memory_bytes());
        self.submit(stream, &config, &arguments, |raw| {
            // SAFETY: the caller vouches for the kernel, and the values' sizes were checked.
            arguments.with_pointers(|values| unsafe {
                call!(hipModuleLaunchCooperativeKernel(
                    self.raw.0, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared, raw,
                    values
                ))
            })
        })
    }

    /// # Safety
    /// As for `launch`, and the caller sees to the ordering.
    #[inline(always)]
    unsafe fn enqueue(
        &self,
        stream: hipStream_t,
        config: &LaunchConfig,
        arguments: &impl Args<S>,
    ) -> Result<hipError_t, LoadError> {
        let (grid, block, shared) = (config.grid(), config.block(), config.shared_memory_bytes());
        // SAFETY: the caller vouches for the kernel, and the values' sizes were checked.
        arguments.with_pointers(|values| unsafe {
            hip_sys::hipModuleLaunchKernel(
                self.raw.0,
                grid.x,
                grid.y,
                grid.z,
                block.x,
                block.y,
                block.z,
                shared,
                stream,
                values,
                null_mut(),
            )
        })
    }

    /// The second chance for the fast path, which parts of buffers need.
    #[inline(never)]
    fn are_on_record(stream: &Stream, epoch: u64, arguments: &impl Args<S>) -> bool {
        arguments.all(|access| access.touch.is_on_record(&stream.timeline, epoch))
    }

    fn touches<'a>(
        &'a self,
        accesses: &'a [Option<Access<'a>>],
    ) -> impl Iterator<Item = Touch<'a>> + Clone {
        let buffers = accesses
            .iter()
            .filter_map(|access| Some(access.as_ref()?.touch));
        buffers.chain(std::iter::once(Touch::everything(&self.module, false)))
    }

    #[cold]
    #[inline(never)]
    fn submit(
        &self,
        stream: &Stream,
        config: &LaunchConfig,
        arguments: &impl Args<S>,
        enqueue: impl FnOnce(hipStream_t) -> Result<()>,
    ) -> Result<()> {
        self.check(config)?;
        self.check_arguments(arguments)?;
        stream.device().require_same("kernel", self.device())?;
        stream.submit(
            Route::Kernel,
            self.touches(arguments.accesses().as_ref()),
            enqueue,
        )
    }

    /// Another thread ended the epoch meanwhile, so the launch may be in the next one.
    #[cold]
    #[inline(never)]
    fn stamp_again(&self, stream: &Stream, arguments: &impl Args<S>) {
        self.touches(arguments.accesses().as_ref())
            .for_each(|touch| _ = touch.stamp(&stream.timeline));
    }
}

impl<S> Clone for Kernel<S> {
    fn clone(&self) -> Self {
        Self {
            module: self.module.clone(),
            name: self.name.clone(),
            parameters: self.parameters.clone(),
            ..*self
        }
    }
}

impl<S> fmt::Debug for Kernel<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel")
            .field("name", &self.name)
            .field("device", &self.device().id())
            .finish_non_exhaustive()
    }
}
