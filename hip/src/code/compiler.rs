//! Questions for comgr, the compiler behind AMD's hiprtc, which loads it with its first program.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::transmute;
use std::path::PathBuf;
use std::ptr::NonNull;

use crate::error::{Error, ErrorKind, Result};
use crate::ffi::c_string;

fn function(name: &CStr) -> Option<(NonNull<c_void>, PathBuf)> {
    rocm_loader::compiler_function(hip_sys::library().ok()?.version()?, name)
}

pub(super) fn file() -> Option<PathBuf> {
    Some(function(c"amd_comgr_get_version")?.1)
}

/// Keeps an architecture that comgr rejects from hiprtc 6, which would go on with an object that
/// it has freed, and crash. Which ones those are differs between releases and between builds.
pub(super) fn check_arch(arch: &str) -> Result<()> {
    let version = hip_sys::library().ok().and_then(|hip| hip.version());
    let Some(version) = version.filter(|version| version.major() < 7) else {
        return Ok(());
    };
    let isa = c_string("the architecture", &format!("amdgcn-amd-amdhsa--{arch}"))?;
    if accepts(&isa) != Some(false) {
        return Ok(());
    }
    let message = format!(
        "HIP {version} cannot compile for {arch:?}; architectures look like gfx1100 or gfx90a:xnack-, and a new one needs a newer ROCm"
    );
    Err(Error::new(ErrorKind::Compile, message))
}

/// Makes the call whose failure hiprtc 6 mishandles.
fn accepts(isa: &CStr) -> Option<bool> {
    type Create = unsafe extern "C" fn(*mut u64) -> c_int;
    type SetIsa = unsafe extern "C" fn(u64, *const c_char) -> c_int;
    type Destroy = unsafe extern "C" fn(u64) -> c_int;
    let create = function(c"amd_comgr_create_action_info")?.0;
    let set_isa = function(c"amd_comgr_action_info_set_isa_name")?.0;
    let destroy = function(c"amd_comgr_destroy_action_info")?.0;
    let mut action = 0;
    // SAFETY: amd_comgr.h has declared the functions so since 1.8, with a handle of 64 bits. The
    // action is ours, and the name is a C string.
    unsafe {
        (transmute::<NonNull<c_void>, Create>(create)(&mut action) == 0).then(|| {
            let status = transmute::<NonNull<c_void>, SetIsa>(set_isa)(action, isa.as_ptr());
            transmute::<NonNull<c_void>, Destroy>(destroy)(action);
            status == 0
        })
    }
}
