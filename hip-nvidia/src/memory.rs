//! Allocation, copies and fills. Addresses are unified, so the driver knows a copy's direction.

use std::{
    ffi::{c_int, c_uchar, c_uint, c_ushort, c_void},
    ptr::null_mut,
};

use cudarc::driver::sys::{
    CUDA_MEMCPY2D, CUdeviceptr, CUmemLocation, CUmemLocationType, CUmemPool_attribute, CUmemorytype,
};
use hip_sys::{
    hipDeviceptr_t, hipError_t, hipMemAccessDesc, hipMemPool_t, hipMemPoolAttr, hipMemPoolProps,
    hipMemcpyKind, hipStream_t,
};

use crate::{
    context::{on_current_device, primary},
    cuda::{INVALID_VALUE, Outcome, store},
    status::finish,
};

/// HIP's other flags choose among AMD's kinds of coherence, which NVIDIA does not have.
const HOST_FLAGS_OF_BOTH: c_uint = hip_sys::hipHostMallocPortable
    | hip_sys::hipHostMallocMapped
    | hip_sys::hipHostMallocWriteCombined;

pub(crate) fn address(pointer: *const c_void) -> CUdeviceptr {
    pointer.expose_provenance() as CUdeviceptr
}

fn pool_attribute(attribute: hipMemPoolAttr) -> Outcome<CUmemPool_attribute> {
    use CUmemPool_attribute::*;
    match attribute {
        hipMemPoolAttr::hipMemPoolAttrReleaseThreshold => Ok(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD),
        hipMemPoolAttr::hipMemPoolAttrReservedMemCurrent => {
            Ok(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)
        }
        hipMemPoolAttr::hipMemPoolAttrReservedMemHigh => Ok(CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH),
        hipMemPoolAttr::hipMemPoolAttrUsedMemCurrent => Ok(CU_MEMPOOL_ATTR_USED_MEM_CURRENT),
        hipMemPoolAttr::hipMemPoolAttrUsedMemHigh => Ok(CU_MEMPOOL_ATTR_USED_MEM_HIGH),
        _ => Err(INVALID_VALUE),
    }
}

pub(crate) fn location(device: c_int) -> CUmemLocation {
    match device {
        hip_sys::hipCpuDeviceId => CUmemLocation {
            type_: CUmemLocationType::CU_MEM_LOCATION_TYPE_HOST,
            id: 0,
        },
        id => CUmemLocation {
            type_: CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
            id,
        },
    }
}

export! {
    -> hipError_t, through finish {
        fn hipMalloc(place: *mut *mut c_void, bytes: usize) {
            // The driver refuses a size of 0, for which HIP gives null.
            if bytes == 0 { store(place, null_mut()) } else { on_current_device(|| cu!(cuMemAlloc_v2(place.cast(), bytes))) }
        }
        fn hipFree(pointer: *mut c_void) { on_current_device(|| cu!(cuMemFree_v2(address(pointer)))) }
        fn hipHostMalloc(place: *mut *mut c_void, bytes: usize, flags: c_uint) {
            on_current_device(|| cu!(cuMemHostAlloc(place, bytes, flags & HOST_FLAGS_OF_BOTH)))
        }
        fn hipHostFree(pointer: *mut c_void) { on_current_device(|| cu!(cuMemFreeHost(pointer))) }
        fn hipMallocManaged(place: *mut *mut c_void, bytes: usize, flags: c_uint) {
            on_current_device(|| cu!(cuMemAllocManaged(place.cast(), bytes, flags)))
        }
        fn hipMemPrefetchAsync(pointer: *const c_void, bytes: usize, device: c_int, stream: hipStream_t) {
            on_current_device(|| cu!(cuMemPrefetchAsync_v2(address(pointer), bytes, location(device), 0, stream.cast())))
        }

        fn hipMemcpyAsync(to: *mut c_void, from: *const c_void, bytes: usize, _kind: hipMemcpyKind, stream: hipStream_t) {
            on_current_device(|| cu!(cuMemcpyAsync(address(to), address(from), bytes, stream.cast())))
        }
        fn hipMemcpyPeerAsync(to: *mut c_void, to_device: c_int, from: *const c_void, from_device: c_int, bytes: usize, stream: hipStream_t) {
            let (to_context, from_context) = (primary(to_device)?, primary(from_device)?);
            on_current_device(|| cu!(cuMemcpyPeerAsync(address(to), to_context, address(from), from_context, bytes, stream.cast())))
        }
        fn hipMemcpy2DAsync(to: *mut c_void, to_pitch: usize, from: *const c_void, from_pitch: usize, width: usize, height: usize, _kind: hipMemcpyKind, stream: hipStream_t) {
            let copy = CUDA_MEMCPY2D {
                srcXInBytes: 0,
                srcY: 0,
                srcMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
                srcHost: null_mut(),
                srcDevice: address(from),
                srcArray: null_mut(),
                srcPitch: from_pitch,
                dstXInBytes: 0,
                dstY: 0,
                dstMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
                dstHost: null_mut(),
                dstDevice: address(to),
                dstArray: null_mut(),
                dstPitch: to_pitch,
                WidthInBytes: width,
                Height: height,
            };
            on_current_device(|| cu!(cuMemcpy2DAsync_v2(&copy, stream.cast())))
        }
        fn hipMemsetAsync(to: *mut c_void, value: c_int, bytes: usize, stream: hipStream_t) {
            on_current_device(|| cu!(cuMemsetD8Async(address(to), value as c_uchar, bytes, stream.cast())))
        }
        fn hipMemsetD8Async(to: hipDeviceptr_t, value: c_uchar, count: usize, stream: hipStream_t) {
            on_current_device(|| cu!(cuMemsetD8Async(address(to), value, count, stream.cast())))
        }
        fn hipMemsetD16Async(to: hipDeviceptr_t, value: c_ushort, count: usize, stream: hipStream_t) {
            on_current_device(|| cu!(cuMemsetD16Async(address(to), value, count, stream.cast())))
        }
        fn hipMemsetD32Async(to: hipDeviceptr_t, value: c_int, count: usize, stream: hipStream_t) {
            on_current_device(|| cu!(cuMemsetD32Async(address(to), value as c_uint, count, stream.cast())))
        }

        fn hipMemPoolCreate(pool: *mut hipMemPool_t, properties: *const hipMemPoolProps) {
            // HIP copied the layout and the numbering of CUmemPoolProps.
            const { assert!(size_of::<hipMemPoolProps>() == size_of::<cudarc::driver::sys::CUmemPoolProps>()) };
            on_current_device(|| cu!(cuMemPoolCreate(pool.cast(), properties.cast())))
        }
        fn hipMemPoolDestroy(pool: hipMemPool_t) { on_current_device(|| cu!(cuMemPoolDestroy(pool.cast()))) }
        fn hipMemPoolTrimTo(pool: hipMemPool_t, bytes: usize) { on_current_device(|| cu!(cuMemPoolTrimTo(pool.cast(), bytes))) }
        fn hipMemPoolSetAccess(pool: hipMemPool_t, access: *const hipMemAccessDesc, count: usize) {
            const { assert!(size_of::<hipMemAccessDesc>() == size_of::<cudarc::driver::sys::CUmemAccessDesc>()) };
            on_current_device(|| cu!(cuMemPoolSetAccess(pool.cast(), access.cast(), count)))
        }
        fn hipMemPoolGetAttribute(pool: hipMemPool_t, attribute: hipMemPoolAttr, value: *mut c_void) {
            on_current_device(|| cu!(cuMemPoolGetAttribute(pool.cast(), pool_attribute(attribute)?, value)))
        }
        fn hipMemPoolSetAttribute(pool: hipMemPool_t, attribute: hipMemPoolAttr, value: *mut c_void) {
            on_current_device(|| cu!(cuMemPoolSetAttribute(pool.cast(), pool_attribute(attribute)?, value)))
        }
        fn hipMallocFromPoolAsync(place: *mut *mut c_void, bytes: usize, pool: hipMemPool_t, stream: hipStream_t) {
            on_current_device(|| cu!(cuMemAllocFromPoolAsync(place.cast(), bytes, pool.cast(), stream.cast())))
        }
        fn hipFreeAsync(pointer: *mut c_void, stream: hipStream_t) { on_current_device(|| cu!(cuMemFreeAsync(address(pointer), stream.cast()))) }
    }
}
