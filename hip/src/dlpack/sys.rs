//! The C structs of DLPack 1.x.

#![allow(missing_docs, reason = "dlpack.h documents the fields")]

use std::ffi::c_void;

use super::data_type::DataType;

pub const DEVICE_CUDA: i32 = 2;
pub const DEVICE_ROCM: i32 = 10;
pub const FLAG_READ_ONLY: u64 = 1;

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct DLTensor {
    pub data: *mut c_void,
    pub device_type: i32,
    pub device_id: i32,
    pub ndim: i32,
    pub dtype: DataType,
    pub shape: *mut i64,
    pub strides: *mut i64,
    pub byte_offset: u64,
}

/// What a Python capsule named `dltensor_versioned` holds.
#[derive(Debug)]
#[repr(C)]
pub struct DLManagedTensorVersioned {
    pub major: u32,
    pub minor: u32,
    pub manager_ctx: *mut c_void,
    pub deleter: Option<unsafe extern "C" fn(*mut Self)>,
    pub flags: u64,
    pub dl_tensor: DLTensor,
}

/// The form before DLPack 1.0, which a Python capsule named `dltensor` holds.
#[derive(Debug)]
#[repr(C)]
pub struct DLManagedTensor {
    pub dl_tensor: DLTensor,
    pub manager_ctx: *mut c_void,
    pub deleter: Option<unsafe extern "C" fn(*mut Self)>,
}
