//! What can be asked of a device, one number at a time.

use hip_sys::{hipDeviceAttribute_t, hipLimit_t};

macro_rules! attributes {
    ($($doc:literal $name:ident = $raw:ident,)*) => {
        /// A number that [`Device::attribute`](crate::Device::attribute) reads. Yes is 1 and no is 0.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Attribute {
            $(#[doc = $doc] $name,)*
        }

        impl Attribute {
            /// The value as C takes it.
            pub fn as_raw(self) -> hipDeviceAttribute_t {
                match self {
                    $(Self::$name => hipDeviceAttribute_t::$raw,)*
                }
            }
        }
    };
}

// The HDP register attributes are left out on purpose: HIP writes a pointer through their `int*`.
attributes! {
    "Copy engines that run beside kernels." AsyncEngineCount = hipDeviceAttributeAsyncEngineCount,
    "Whether kernels can use pinned memory." CanMapHostMemory = hipDeviceAttributeCanMapHostMemory,
    "Peak clock, in kHz." ClockRate = hipDeviceAttributeClockRate,
    "The major number of the compute capability." ComputeCapabilityMajor = hipDeviceAttributeComputeCapabilityMajor,
    "The minor number of the compute capability." ComputeCapabilityMinor = hipDeviceAttributeComputeCapabilityMinor,
    "The `hipComputeMode`." ComputeMode = hipDeviceAttributeComputeMode,
    "Whether kernels can run at the same time." ConcurrentKernels = hipDeviceAttributeConcurrentKernels,
    "Whether the host can use managed memory while kernels run." ConcurrentManagedAccess = hipDeviceAttributeConcurrentManagedAccess,
    "Whether cooperative launches work." CooperativeLaunch = hipDeviceAttributeCooperativeLaunch,
    "Whether memory is error-correcting." EccEnabled = hipDeviceAttributeEccEnabled,
    "Whether the GPU shares the host's memory." Integrated = hipDeviceAttributeIntegrated,
    "Whether all device memory is visible over PCI (AMD only)." IsLargeBar = hipDeviceAttributeIsLargeBar,
    "Whether the board has several GPUs." IsMultiGpuBoard = hipDeviceAttributeIsMultiGpuBoard,
    "Whether kernels have a time limit." KernelExecTimeout = hipDeviceAttributeKernelExecTimeout,
    "L2 cache, in bytes." L2CacheSize = hipDeviceAttributeL2CacheSize,
    "Whether managed memory migrates; if not, it stays on the host." ManagedMemory = hipDeviceAttributeManagedMemory,
    "The largest block, along x." MaxBlockDimX = hipDeviceAttributeMaxBlockDimX,
    "The largest block, along y." MaxBlockDimY = hipDeviceAttributeMaxBlockDimY,
    "The largest block, along z." MaxBlockDimZ = hipDeviceAttributeMaxBlockDimZ,
    "The largest grid, along x." MaxGridDimX = hipDeviceAttributeMaxGridDimX,
    "The largest grid, along y." MaxGridDimY = hipDeviceAttributeMaxGridDimY,
    "The largest grid, along z." MaxGridDimZ = hipDeviceAttributeMaxGridDimZ,
    "The largest pitch of a 2D copy, in bytes." MaxPitch = hipDeviceAttributeMaxPitch,
    "32-bit registers for one block." MaxRegistersPerBlock = hipDeviceAttributeMaxRegistersPerBlock,
    "Shared memory for one block, in bytes." MaxSharedMemoryPerBlock = hipDeviceAttributeMaxSharedMemoryPerBlock,
    "Shared memory of one multiprocessor, in bytes." MaxSharedMemoryPerMultiprocessor = hipDeviceAttributeMaxSharedMemoryPerMultiprocessor,
    "Threads in one block." MaxThreadsPerBlock = hipDeviceAttributeMaxThreadsPerBlock,
    "Resident threads of one multiprocessor." MaxThreadsPerMultiprocessor = hipDeviceAttributeMaxThreadsPerMultiProcessor,
    "Memory bus width, in bits." MemoryBusWidth = hipDeviceAttributeMemoryBusWidth,
    "Peak memory clock, in kHz." MemoryClockRate = hipDeviceAttributeMemoryClockRate,
    "Whether stream-ordered pools work." MemoryPoolsSupported = hipDeviceAttributeMemoryPoolsSupported,
    "The number of multiprocessors." MultiprocessorCount = hipDeviceAttributeMultiprocessorCount,
    "Whether kernels can use ordinary host memory." PageableMemoryAccess = hipDeviceAttributePageableMemoryAccess,
    "The PCI bus." PciBusId = hipDeviceAttributePciBusId,
    "The PCI device." PciDeviceId = hipDeviceAttributePciDeviceId,
    "Whether streams have priorities." StreamPrioritiesSupported = hipDeviceAttributeStreamPrioritiesSupported,
    "Constant memory, in bytes." TotalConstantMemory = hipDeviceAttributeTotalConstantMemory,
    "Whether host and device share one address space." UnifiedAddressing = hipDeviceAttributeUnifiedAddressing,
    "The rate of `wall_clock64()`, in kHz (AMD only)." WallClockRate = hipDeviceAttributeWallClockRate,
    "Threads in one wave." WarpSize = hipDeviceAttributeWarpSize,
    "Whether buffers can grow in place." VirtualMemoryManagementSupported = hipDeviceAttributeVirtualMemoryManagementSupported,
}

/// A size that [`Device::set_limit`](crate::Device::set_limit) changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Limit {
    /// The stack of each device thread.
    StackSize,
    /// The buffer behind device `printf`. AMD devices have none.
    PrintfFifoSize,
    /// The heap behind device `malloc`.
    MallocHeapSize,
}

impl Limit {
    /// The value as C takes it.
    pub fn as_raw(self) -> hipLimit_t {
        match self {
            Self::StackSize => hipLimit_t::hipLimitStackSize,
            Self::PrintfFifoSize => hipLimit_t::hipLimitPrintfFifoSize,
            Self::MallocHeapSize => hipLimit_t::hipLimitMallocHeapSize,
        }
    }
}
