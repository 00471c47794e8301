//! How many blocks of a kernel run at once.

use std::ffi::{c_int, c_uint, c_void};
use std::marker::PhantomData;

use hip_sys::ihipModuleSymbol_t;

use super::config::LaunchConfig;
use crate::device::{Attribute, Device};
use crate::error::{Error, ErrorKind, Result};
use crate::ffi::{Handle, call};

/// A `__global__` function that hipcc compiled into this program.
#[derive(Clone, Copy, Debug)]
pub struct HostFunction(Handle<c_void>);

impl HostFunction {
    /// The kernel whose host stub is at `raw`, which C++ writes as `(const void*)kernel`.
    ///
    /// # Safety
    /// `raw` is such an address, in code that stays loaded.
    pub unsafe fn from_raw(raw: *const c_void) -> Self {
        Self(Handle(raw.cast_mut()))
    }

    /// The address of the host stub.
    pub fn as_raw(self) -> *const c_void {
        self.0.0
    }

    /// The same as [`as_raw`](Self::as_raw), since a host function owns nothing.
    pub fn into_raw(self) -> *const c_void {
        self.as_raw()
    }

    /// Questions about how many of the kernel's blocks run at once on `device`.
    pub fn occupancy(self, device: Device) -> Occupancy<'static> {
        Occupancy::new(device, Function::Host(self))
    }
}

#[derive(Clone, Copy, Debug)]
enum Function {
    /// With the most threads that its launch bounds allow, which HIP's answers ignore.
    Module(Handle<ihipModuleSymbol_t>, u32),
    Host(HostFunction),
}

/// The block size with the best occupancy, from [`Occupancy::max_potential_block_size`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BlockSize {
    /// The threads in a block.
    pub block_size: u32,
    /// The fewest blocks of that size that fill the device.
    pub min_grid_size: u32,
}

/// Questions about a kernel's occupancy, from [`Kernel::occupancy`](crate::Kernel::occupancy) or
/// [`HostFunction::occupancy`]. The settings come first, then the question.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Occupancy<'a> {
    device: Device,
    function: Function,
    shared_memory: usize,
    block_size_limit: u32,
    flags: Option<c_uint>,
    kernel: PhantomData<&'a ()>,
}

impl Occupancy<'_> {
    fn new(device: Device, function: Function) -> Self {
        Self {
            device,
            function,
            shared_memory: 0,
            block_size_limit: 0,
            flags: None,
            kernel: PhantomData,
        }
    }

    /// # Safety
    /// `raw` is a function on `device` that outlives the result.
    pub(super) unsafe fn of_module_function(
        device: Device,
        raw: Handle<ihipModuleSymbol_t>,
        max_threads: u32,
    ) -> Self {
        Self::new(device, Function::Module(raw, max_threads))
    }

    /// Assumes this many bytes of `extern __shared__` memory for each block.
    pub fn shared_memory(mut self, bytes: usize) -> Self {
        self.shared_memory = bytes;
        self
    }

    /// Suggests no block larger than this. Zero, the default, is no limit.
    pub fn block_size_limit(mut self, threads: u32) -> Self {
        self.block_size_limit = threads;
        self
    }

    /// Asks through the `WithFlags` functions, with or without `hipOccupancyDisableCachingOverride`.
    pub fn disable_caching_override(mut self, disable: bool) -> Self {
        self.flags = Some(if disable {
            hip_sys::hipOccupancyDisableCachingOverride
        } else {
            hip_sys::hipOccupancyDefault
        });
        self
    }

    /// HIP adds the kernel's own shared memory to this, and must not wrap around.
    fn shared_bytes(&self) -> usize {
        self.shared_memory.min(c_int::MAX as usize)
    }

    /// The most threads in a block that the kernel's launch bounds allow. Its device is current.
    fn launch_bound(&self) -> Result<c_int> {
        match self.function {
            Function::Module(_, max_threads) => Ok(saturate(max_threads)),
            Function::Host(function) => {
                let mut attributes = hip_sys::hipFuncAttributes::default();
                // SAFETY: the function is alive, and the pointer is to a local.
                unsafe { call!(hipFuncGetAttributes(&mut attributes, function.as_raw())) }?;
                Ok(attributes.maxThreadsPerBlock)
            }
        }
    }

    /// How many blocks of `block_size` threads one multiprocessor runs at once. It is zero if even
    /// one is too large.
    #[doc(alias = "hipOccupancyMaxActiveBlocksPerMultiprocessor")]
    #[doc(alias = "hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags")]
    #[doc(alias = "hipModuleOccupancyMaxActiveBlocksPerMultiprocessor")]
    #[doc(alias = "hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags")]
    pub fn max_active_blocks(&self, block_size: u32) -> Result<u32> {
        let _current = self.device.enter()?;
        let (mut blocks, threads, shared) = (0, saturate(block_size), self.shared_bytes());
        // SAFETY: the function is alive, and the pointer is to a local.
        unsafe {
            match (self.function, self.flags) {
                (Function::Module(f, _), None) => {
                    call!(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
                        &mut blocks,
                        f.0,
                        threads,
                        shared
                    ))
                }
                (Function::Module(f, _), Some(flags)) => {
                    call!(hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
                        &mut blocks,
                        f.0,
                        threads,
                        shared,
                        flags
                    ))
                }
                (Function::Host(f), None) => call!(hipOccupancyMaxActiveBlocksPerMultiprocessor(
                    &mut blocks,
                    f.as_raw(),
                    threads,
                    shared
                )),
                (Function::Host(f), Some(flags)) => {
                    call!(hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
                        &mut blocks,
                        f.as_raw(),
                        threads,
                        shared,
                        flags
                    ))
                }
            }
        }
        .map_err(|error| {
            error.context(format_args!(
                "no occupancy for blocks of {block_size} threads"
            ))
        })?;
        let fits = threads <= self.launch_bound()?;
        Ok(if fits { blocks as u32 } else { 0 })
    }

    /// The share of a multiprocessor's threads that blocks of `block_size` keep busy, from 0 to 1.
    pub fn fraction(&self, block_size: u32) -> Result<f64> {
        let threads = f64::from(self.max_active_blocks(block_size)?) * f64::from(block_size);
        Ok(threads
            / f64::from(
                self.device
                    .attribute(Attribute::MaxThreadsPerMultiprocessor)?,
            ))
    }

    /// The block size with the best occupancy.
    #[doc(
        alias = "hipOccupancyMaxPotentialBlockSize",
        alias = "hipModuleOccupancyMaxPotentialBlockSize"
    )]
    #[doc(alias = "hipModuleOccupancyMaxPotentialBlockSizeWithFlags")]
    pub fn max_potential_block_size(&self) -> Result<BlockSize> {
        let _current = self.device.enter()?;
        let bound = self.launch_bound()?;
        let limit = if self.block_size_limit == 0 {
            bound
        } else {
            bound.min(saturate(self.block_size_limit))
        };
        let (mut grid, mut block, shared) = (0, 0, self.shared_bytes());
        // SAFETY: the function is alive, and the pointers are to locals.
        unsafe {
            match (self.function, self.flags) {
                (Function::Module(f, _), None) => call!(hipModuleOccupancyMaxPotentialBlockSize(
                    &mut grid, &mut block, f.0, shared, limit
                )),
                (Function::Module(f, _), Some(flags)) => {
                    call!(hipModuleOccupancyMaxPotentialBlockSizeWithFlags(
                        &mut grid, &mut block, f.0, shared, limit, flags
                    ))
                }
                // C has no form with flags for host functions; C++'s ignores them too.
                (Function::Host(f), _) => call!(hipOccupancyMaxPotentialBlockSize(
                    &mut grid,
                    &mut block,
                    f.as_raw(),
                    shared,
                    limit
                )),
            }
        }?;
        Ok(BlockSize {
            // HIP rounds the limit up to whole waves. The grid is right for the limit too.
            block_size: block.min(limit) as u32,
            min_grid_size: grid as u32,
        })
    }

    /// A launch with one thread for each of `elements`, in blocks of the size with the best
    /// occupancy, and with the shared memory that was assumed.
    pub fn config_for(&self, elements: usize) -> Result<LaunchConfig> {
        let best = self.max_potential_block_size()?;
        if best.min_grid_size == 0 {
            let message = format!(
                "no block fits a multiprocessor with {} bytes of dynamic shared memory",
                self.shared_memory
            );
            return Err(Error::new(ErrorKind::InvalidConfiguration, message));
        }
        Ok(LaunchConfig::for_elements(elements, best.block_size).shared_memory(self.shared_memory))
    }
}

fn saturate(threads: u32) -> c_int {
    c_int::try_from(threads).unwrap_or(c_int::MAX)
}
