//! Device properties, limits and peers.

use std::ffi::{c_char, c_int, c_uint};

use cudarc::driver::sys::{CUdevice_attribute as Cuda, CUlimit};
use hip_sys::{hipDeviceAttribute_t, hipDeviceProp_tR0600, hipError_t, hipLimit_t};

use crate::{
    context::{devices, on_current_device, primary},
    cuda::{INVALID_VALUE, Outcome, store},
    status::finish,
};

/// Each row is HIP's attribute, CUDA's, and the field of the properties that repeats it.
macro_rules! attributes {
    ($($hip:ident = $cuda:ident $(=> $field:ident $([$index:literal])?)?,)*) => {
        fn translate(attribute: hipDeviceAttribute_t) -> Option<Cuda> {
            match attribute {
                $(hipDeviceAttribute_t::$hip => Some(Cuda::$cuda),)*
                _ => None,
            }
        }

        fn fill_from_attributes(properties: &mut hipDeviceProp_tR0600, device: c_int) -> Outcome {
            $($(properties.$field $([$index])? = read(Cuda::$cuda, device)? as _;)?)*
            Ok(())
        }
    };
}

attributes! {
    hipDeviceAttributeAsyncEngineCount = CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT => asyncEngineCount,
    hipDeviceAttributeCanMapHostMemory = CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY => canMapHostMemory,
    hipDeviceAttributeClockRate = CU_DEVICE_ATTRIBUTE_CLOCK_RATE => clockRate,
    hipDeviceAttributeComputeCapabilityMajor = CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR => major,
    hipDeviceAttributeComputeCapabilityMinor = CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR => minor,
    hipDeviceAttributeComputeMode = CU_DEVICE_ATTRIBUTE_COMPUTE_MODE => computeMode,
    hipDeviceAttributeConcurrentKernels = CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS => concurrentKernels,
    hipDeviceAttributeConcurrentManagedAccess = CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS => concurrentManagedAccess,
    hipDeviceAttributeCooperativeLaunch = CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH => cooperativeLaunch,
    hipDeviceAttributeEccEnabled = CU_DEVICE_ATTRIBUTE_ECC_ENABLED => ECCEnabled,
    hipDeviceAttributeIntegrated = CU_DEVICE_ATTRIBUTE_INTEGRATED => integrated,
    hipDeviceAttributeIsMultiGpuBoard = CU_DEVICE_ATTRIBUTE_MULTI_GPU_BOARD => isMultiGpuBoard,
    hipDeviceAttributeKernelExecTimeout = CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT => kernelExecTimeoutEnabled,
    hipDeviceAttributeL2CacheSize = CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE => l2CacheSize,
    hipDeviceAttributeManagedMemory = CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY => managedMemory,
    hipDeviceAttributeMaxBlockDimX = CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X => maxThreadsDim[0],
    hipDeviceAttributeMaxBlockDimY = CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y => maxThreadsDim[1],
    hipDeviceAttributeMaxBlockDimZ = CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z => maxThreadsDim[2],
    hipDeviceAttributeMaxGridDimX = CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X => maxGridSize[0],
    hipDeviceAttributeMaxGridDimY = CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y => maxGridSize[1],
    hipDeviceAttributeMaxGridDimZ = CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z => maxGridSize[2],
    hipDeviceAttributeMaxPitch = CU_DEVICE_ATTRIBUTE_MAX_PITCH => memPitch,
    hipDeviceAttributeMaxRegistersPerBlock = CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK => regsPerBlock,
    hipDeviceAttributeMaxSharedMemoryPerBlock = CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK => sharedMemPerBlock,
    hipDeviceAttributeMaxSharedMemoryPerMultiprocessor = CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR => maxSharedMemoryPerMultiProcessor,
    hipDeviceAttributeMaxThreadsPerBlock = CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK => maxThreadsPerBlock,
    hipDeviceAttributeMaxThreadsPerMultiProcessor = CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR => maxThreadsPerMultiProcessor,
    hipDeviceAttributeMemoryBusWidth = CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH => memoryBusWidth,
    hipDeviceAttributeMemoryClockRate = CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE => memoryClockRate,
    hipDeviceAttributeMemoryPoolsSupported = CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED => memoryPoolsSupported,
    hipDeviceAttributeMultiprocessorCount = CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT => multiProcessorCount,
    hipDeviceAttributePageableMemoryAccess = CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS => pageableMemoryAccess,
    hipDeviceAttributePciBusId = CU_DEVICE_ATTRIBUTE_PCI_BUS_ID => pciBusID,
    hipDeviceAttributePciDeviceId = CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID => pciDeviceID,
    hipDeviceAttributePciDomainId = CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID => pciDomainID,
    hipDeviceAttributeStreamPrioritiesSupported = CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED => streamPrioritiesSupported,
    hipDeviceAttributeTotalConstantMemory = CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY => totalConstMem,
    hipDeviceAttributeUnifiedAddressing = CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING => unifiedAddressing,
    hipDeviceAttributeVirtualMemoryManagementSupported = CU_DEVICE_ATTRIBUTE_VIRTUAL_ADDRESS_MANAGEMENT_SUPPORTED,
    hipDeviceAttributeWarpSize = CU_DEVICE_ATTRIBUTE_WARP_SIZE => warpSize,
}

fn read(attribute: Cuda, device: c_int) -> Outcome<c_int> {
    devices()?;
    let mut value = 0;
    // SAFETY: the pointer is to a local.
    unsafe { cu!(cuDeviceGetAttribute(&mut value, attribute, device)) }?;
    Ok(value)
}

fn properties(device: c_int) -> Outcome<hipDeviceProp_tR0600> {
    let mut properties = hipDeviceProp_tR0600::default();
    fill_from_attributes(&mut properties, device)?;
    // SAFETY: each pointer is to a field of the size that the driver fills.
    unsafe {
        cu!(cuDeviceGetName(
            properties.name.as_mut_ptr(),
            properties.name.len() as c_int,
            device
        ))?;
        cu!(cuDeviceGetUuid_v2(
            (&raw mut properties.uuid).cast(),
            device
        ))?;
        cu!(cuDeviceTotalMem_v2(&mut properties.totalGlobalMem, device))?;
    }
    let arch = format!("sm_{}{}", properties.major, properties.minor);
    properties
        .gcnArchName
        .iter_mut()
        .zip(arch.bytes())
        .for_each(|(place, byte)| *place = byte as c_char);
    Ok(properties)
}

fn limit(limit: hipLimit_t) -> Outcome<CUlimit> {
    match limit {
        hipLimit_t::hipLimitStackSize => Ok(CUlimit::CU_LIMIT_STACK_SIZE),
        hipLimit_t::hipLimitPrintfFifoSize => Ok(CUlimit::CU_LIMIT_PRINTF_FIFO_SIZE),
        hipLimit_t::hipLimitMallocHeapSize => Ok(CUlimit::CU_LIMIT_MALLOC_HEAP_SIZE),
        _ => Err(hipError_t::hipErrorUnsupportedLimit.0),
    }
}

export! {
    -> hipError_t, through finish {
        fn hipRuntimeGetVersion(version: *mut c_int) {
            // CUDA packs 13.0 as 13000, and HIP would as 130000000.
            let mut cuda = 0;
            cu!(cuDriverGetVersion(&mut cuda))?;
            store(version, cuda / 1000 * 10_000_000 + cuda % 1000 / 10 * 100_000)
        }
        fn hipGetDevicePropertiesR0600(place: *mut hipDeviceProp_tR0600, device: c_int) { store(place, properties(device)?) }
        fn hipDeviceGetAttribute(value: *mut c_int, attribute: hipDeviceAttribute_t, device: c_int) {
            store(value, read(translate(attribute).ok_or(INVALID_VALUE)?, device)?)
        }
        fn hipDeviceGetPCIBusId(text: *mut c_char, capacity: c_int, device: c_int) {
            on_current_device(|| cu!(cuDeviceGetPCIBusId(text, capacity, device)))
        }
        fn hipMemGetInfo(free: *mut usize, total: *mut usize) { on_current_device(|| cu!(cuMemGetInfo_v2(free, total))) }
        fn hipDeviceGetLimit(value: *mut usize, which: hipLimit_t) { on_current_device(|| cu!(cuCtxGetLimit(value, limit(which)?))) }
        fn hipDeviceSetLimit(which: hipLimit_t, value: usize) { on_current_device(|| cu!(cuCtxSetLimit(limit(which)?, value))) }
        fn hipDeviceGetStreamPriorityRange(least: *mut c_int, greatest: *mut c_int) {
            on_current_device(|| cu!(cuCtxGetStreamPriorityRange(least, greatest)))
        }
        fn hipDeviceSynchronize() { on_current_device(|| cu!(cuCtxSynchronize())) }
        fn hipDeviceCanAccessPeer(can: *mut c_int, device: c_int, peer: c_int) {
            on_current_device(|| cu!(cuDeviceCanAccessPeer(can, device, peer)))
        }
        fn hipDeviceEnablePeerAccess(peer: c_int, flags: c_uint) { on_current_device(|| cu!(cuCtxEnablePeerAccess(primary(peer)?, flags))) }
        fn hipDeviceDisablePeerAccess(peer: c_int) { on_current_device(|| cu!(cuCtxDisablePeerAccess(primary(peer)?))) }
    }
}
