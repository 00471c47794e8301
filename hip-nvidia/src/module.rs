//! Modules, launches and occupancy.

use std::{
    ffi::{c_char, c_int, c_uint, c_void},
    ptr::null_mut,
};

use cudarc::driver::sys::CUfunction_attribute;
use hip_sys::{
    hipDeviceptr_t, hipError_t, hipFunction_attribute, hipFunction_t, hipModule_t, hipStream_t,
};

use crate::{
    context::{on_current_device, on_device_of},
    cuda::{INVALID_VALUE, Outcome},
    status::finish,
};

fn function_attribute(attribute: hipFunction_attribute) -> Outcome<CUfunction_attribute> {
    use CUfunction_attribute::*;
    // In HIP's order, which is also CUDA's.
    const ATTRIBUTES: [CUfunction_attribute; 10] = [
        CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
        CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
        CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES,
        CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES,
        CU_FUNC_ATTRIBUTE_NUM_REGS,
        CU_FUNC_ATTRIBUTE_PTX_VERSION,
        CU_FUNC_ATTRIBUTE_BINARY_VERSION,
        CU_FUNC_ATTRIBUTE_CACHE_MODE_CA,
        CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
        CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
    ];
    ATTRIBUTES
        .get(attribute.0 as usize)
        .copied()
        .ok_or(INVALID_VALUE)
}

export! {
    -> hipError_t, through finish {
        fn hipModuleLoadData(module: *mut hipModule_t, image: *const c_void) { on_current_device(|| cu!(cuModuleLoadData(module.cast(), image))) }
        fn hipModuleUnload(module: hipModule_t) { on_current_device(|| cu!(cuModuleUnload(module.cast()))) }
        fn hipModuleGetFunction(function: *mut hipFunction_t, module: hipModule_t, name: *const c_char) {
            on_current_device(|| cu!(cuModuleGetFunction(function.cast(), module.cast(), name)))
        }
        fn hipModuleGetGlobal(pointer: *mut hipDeviceptr_t, bytes: *mut usize, module: hipModule_t, name: *const c_char) {
            // For the name of a kernel the driver says "invalid value", and HIP "not found".
            on_current_device(|| cu!(cuModuleGetGlobal_v2(pointer.cast(), bytes, module.cast(), name)))
                .map_err(|code| if code == INVALID_VALUE { hipError_t::hipErrorNotFound.0 } else { code })
        }
        fn hipFuncGetAttribute(value: *mut c_int, attribute: hipFunction_attribute, function: hipFunction_t) {
            on_current_device(|| cu!(cuFuncGetAttribute(value, function_attribute(attribute)?, function.cast())))
        }

        fn hipModuleLaunchKernel(
            function: hipFunction_t,
            grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
            block_x: c_uint, block_y: c_uint, block_z: c_uint,
            shared_bytes: c_uint, stream: hipStream_t, arguments: *mut *mut c_void, extra: *mut *mut c_void,
        ) {
            // HIP accepts one form of the list: two tagged entries and an end mark, which differs.
            let mut list;
            let extra = if extra.is_null() { extra } else {
                list = extra.cast::<[*mut c_void; 5]>().read();
                list[4] = null_mut();
                list.as_mut_ptr()
            };
            on_device_of(stream.cast(), || {
                cu!(cuLaunchKernel(function.cast(), grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream.cast(), arguments, extra))
            })
        }
        fn hipModuleLaunchCooperativeKernel(
            function: hipFunction_t,
            grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
            block_x: c_uint, block_y: c_uint, block_z: c_uint,
            shared_bytes: c_uint, stream: hipStream_t, arguments: *mut *mut c_void,
        ) {
            on_device_of(stream.cast(), || {
                cu!(cuLaunchCooperativeKernel(function.cast(), grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream.cast(), arguments))
            })
        }

        fn hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(blocks: *mut c_int, function: hipFunction_t, block_size: c_int, shared_bytes: usize) {
            on_current_device(|| cu!(cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function.cast(), block_size, shared_bytes)))
        }
        fn hipModuleOccupancyMaxPotentialBlockSize(grid: *mut c_int, block: *mut c_int, function: hipFunction_t, shared_bytes: usize, limit: c_int) {
            on_current_device(|| cu!(cuOccupancyMaxPotentialBlockSize(grid, block, function.cast(), None, shared_bytes, limit)))
        }
        fn hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks: *mut c_int, function: hipFunction_t, block_size: c_int, shared_bytes: usize, flags: c_uint) {
            on_current_device(|| cu!(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function.cast(), block_size, shared_bytes, flags)))
        }
        fn hipModuleOccupancyMaxPotentialBlockSizeWithFlags(grid: *mut c_int, block: *mut c_int, function: hipFunction_t, shared_bytes: usize, limit: c_int, flags: c_uint) {
            on_current_device(|| cu!(cuOccupancyMaxPotentialBlockSizeWithFlags(grid, block, function.cast(), None, shared_bytes, limit, flags)))
        }
    }
}
