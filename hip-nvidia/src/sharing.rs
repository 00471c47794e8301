//! Registered host memory, virtual memory, and handles for other processes.

use std::ffi::{c_uint, c_ulonglong, c_void};

use cudarc::driver::sys::{
    CUipcEventHandle, CUipcMemHandle, CUmemAccessDesc, CUmemAllocationGranularity_flags,
    CUmemAllocationProp, CUmemAllocationType,
};
use hip_sys::{
    hipDeviceptr_t, hipError_t, hipEvent_t, hipIpcEventHandle_t, hipIpcMemHandle_t,
    hipMemAccessDesc, hipMemAllocationGranularity_flags, hipMemAllocationProp,
    hipMemGenericAllocationHandle_t,
};

use crate::{
    context::on_current_device,
    memory::{address, location},
    status::finish,
};

// HIP copied its layout and numbering, and the flags of the functions below.
const _: () = assert!(size_of::<hipMemAccessDesc>() == size_of::<CUmemAccessDesc>());

/// Device memory with no extras. CUDA's struct has reserved bytes where HIP's has padding.
fn translate(properties: &hipMemAllocationProp) -> CUmemAllocationProp {
    CUmemAllocationProp {
        type_: CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
        location: location(properties.location.id),
        // SAFETY: zero is no handle type, no metadata and no flags.
        ..unsafe { std::mem::zeroed() }
    }
}

fn granularity(option: hipMemAllocationGranularity_flags) -> CUmemAllocationGranularity_flags {
    if option == hipMemAllocationGranularity_flags::hipMemAllocationGranularityMinimum {
        CUmemAllocationGranularity_flags::CU_MEM_ALLOC_GRANULARITY_MINIMUM
    } else {
        CUmemAllocationGranularity_flags::CU_MEM_ALLOC_GRANULARITY_RECOMMENDED
    }
}

export! {
    -> hipError_t, through finish {
        fn hipHostRegister(host: *mut c_void, bytes: usize, flags: c_uint) { on_current_device(|| cu!(cuMemHostRegister_v2(host, bytes, flags))) }
        fn hipHostUnregister(host: *mut c_void) { on_current_device(|| cu!(cuMemHostUnregister(host))) }
        fn hipHostGetDevicePointer(place: *mut *mut c_void, host: *mut c_void, flags: c_uint) {
            on_current_device(|| cu!(cuMemHostGetDevicePointer_v2(place.cast(), host, flags)))
        }

        fn hipMemGetAllocationGranularity(place: *mut usize, properties: *const hipMemAllocationProp, option: hipMemAllocationGranularity_flags) {
            on_current_device(|| cu!(cuMemGetAllocationGranularity(place, &translate(&*properties), granularity(option))))
        }
        fn hipMemAddressReserve(place: *mut *mut c_void, bytes: usize, alignment: usize, wish: *mut c_void, flags: c_ulonglong) {
            on_current_device(|| cu!(cuMemAddressReserve(place.cast(), bytes, alignment, address(wish), flags)))
        }
        fn hipMemAddressFree(start: *mut c_void, bytes: usize) { on_current_device(|| cu!(cuMemAddressFree(address(start), bytes))) }
        fn hipMemCreate(place: *mut hipMemGenericAllocationHandle_t, bytes: usize, properties: *const hipMemAllocationProp, flags: c_ulonglong) {
            on_current_device(|| cu!(cuMemCreate(place.cast(), bytes, &translate(&*properties), flags)))
        }
        fn hipMemRelease(memory: hipMemGenericAllocationHandle_t) { on_current_device(|| cu!(cuMemRelease(address(memory.cast())))) }
        fn hipMemMap(start: *mut c_void, bytes: usize, offset: usize, memory: hipMemGenericAllocationHandle_t, flags: c_ulonglong) {
            on_current_device(|| cu!(cuMemMap(address(start), bytes, offset, address(memory.cast()), flags)))
        }
        fn hipMemUnmap(start: *mut c_void, bytes: usize) { on_current_device(|| cu!(cuMemUnmap(address(start), bytes))) }
        fn hipMemSetAccess(start: *mut c_void, bytes: usize, access: *const hipMemAccessDesc, count: usize) {
            on_current_device(|| cu!(cuMemSetAccess(address(start), bytes, access.cast(), count)))
        }

        fn hipMemGetAddressRange(base: *mut hipDeviceptr_t, bytes: *mut usize, pointer: hipDeviceptr_t) {
            on_current_device(|| cu!(cuMemGetAddressRange_v2(base.cast(), bytes, address(pointer))))
        }
        fn hipIpcGetMemHandle(handle: *mut hipIpcMemHandle_t, pointer: *mut c_void) {
            on_current_device(|| cu!(cuIpcGetMemHandle(handle.cast(), address(pointer))))
        }
        fn hipIpcOpenMemHandle(place: *mut *mut c_void, handle: hipIpcMemHandle_t, flags: c_uint) {
            let handle = CUipcMemHandle { reserved: handle.reserved };
            on_current_device(|| cu!(cuIpcOpenMemHandle_v2(place.cast(), handle, flags)))
        }
        fn hipIpcCloseMemHandle(pointer: *mut c_void) { on_current_device(|| cu!(cuIpcCloseMemHandle(address(pointer)))) }
        fn hipIpcGetEventHandle(handle: *mut hipIpcEventHandle_t, event: hipEvent_t) {
            on_current_device(|| cu!(cuIpcGetEventHandle(handle.cast(), event.cast())))
        }
        fn hipIpcOpenEventHandle(event: *mut hipEvent_t, handle: hipIpcEventHandle_t) {
            let handle = CUipcEventHandle { reserved: handle.reserved };
            on_current_device(|| cu!(cuIpcOpenEventHandle(event.cast(), handle)))
        }
    }
}
