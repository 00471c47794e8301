//! comgr, the compiler that HIP and hiprtc open for themselves.

use std::{
    ffi::{CStr, c_void},
    path::PathBuf,
    ptr::NonNull,
};

use crate::{
    process::{Mapped, file_holding},
    version::Version,
};

/// A function of the comgr that this version of hiprtc has loaded, if it has, and comgr's file.
pub fn compiler_function(hip: Version, name: &CStr) -> Option<(NonNull<c_void>, PathBuf)> {
    let names = if cfg!(windows) {
        vec![format!("amd_comgr{:02}{:02}.dll", hip.major(), hip.minor())]
    } else {
        Vec::from_iter((2..=4).rev().map(|n| format!("libamd_comgr.so.{n}")))
    };
    let comgr = names.iter().find_map(|name| Mapped::already(name))?;
    let address = comgr.symbol(name)?;
    Some((address, file_holding(address)?))
}
