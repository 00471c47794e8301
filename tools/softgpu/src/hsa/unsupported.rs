//! The rest of what HIP imports. It binds every symbol at load time, so each must exist.
//!
//! These functions ignore their arguments, which the C calling convention allows.

use super::abi::{OK, Status};
use super::types::HSA_STATUS_ERROR;

/// Settings that make no difference to an interpreter.
macro_rules! accepted {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> Status {
            OK
        }
    )*};
}

/// Features that the devices do not have.
macro_rules! refused {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> Status {
            eprintln!(concat!("softgpu: ", stringify!($name), " is not implemented"));
            HSA_STATUS_ERROR
        }
    )*};
}

accepted! {
    hsa_amd_agent_set_async_scratch_limit hsa_amd_coherency_set_type hsa_amd_enable_logging
    hsa_amd_profiling_async_copy_enable hsa_amd_profiling_set_profiler_enabled
    hsa_amd_queue_cu_set_mask hsa_amd_queue_set_priority
    hsa_executable_freeze hsa_memory_deregister hsa_memory_register
}

refused! {
    hsa_amd_ais_file_read hsa_amd_ais_file_write
    hsa_amd_interop_map_buffer hsa_amd_interop_unmap_buffer hsa_amd_portable_export_dmabuf
    hsa_amd_svm_attributes_get hsa_amd_svm_attributes_set hsa_amd_svm_prefetch_async
    hsa_amd_image_create hsa_ext_image_create hsa_ext_image_create_with_layout
    hsa_ext_image_data_get_info hsa_ext_image_destroy hsa_ext_image_export hsa_ext_image_import
    hsa_ext_sampler_create hsa_ext_sampler_create_v2 hsa_ext_sampler_destroy
}
