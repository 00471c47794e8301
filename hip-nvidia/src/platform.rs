//! Chooses the platform, and resolves HIP's names on ours.

use std::{
    env,
    ffi::{CStr, c_void},
    ptr::NonNull,
};

use hip_sys::Resolver;
use rocm_loader::{Error, ErrorKind};

use crate::{context, cuda, device, graph, memory, module, rtc, status, stream};

pub(crate) fn choose() -> Option<Resolver> {
    match setting().to_ascii_lowercase().as_str() {
        "amd" => None,
        "nvidia" => Some(resolve),
        // Any complaint but "not found" is about an installation that the user means to use.
        "" if rocm_loader::installation().err()?.kind() != ErrorKind::NotFound => None,
        "" if cuda::driver().is_ok() => Some(resolve),
        "" => Some(neither_is_installed),
        _ => Some(unknown_platform),
    }
}

fn setting() -> String {
    env::var_os("HIP_PLATFORM")
        .unwrap_or_default()
        .to_string_lossy()
        .trim()
        .to_owned()
}

fn resolve(name: &CStr) -> Result<NonNull<c_void>, Error> {
    let name = name.to_string_lossy();
    if name.starts_with("hiprtc") {
        cuda::nvrtc()?
    } else {
        cuda::driver()?
    };
    let modules = [
        context::find,
        device::find,
        graph::find,
        memory::find,
        module::find,
        rtc::find,
        status::find,
        stream::find,
    ];
    modules.iter().find_map(|find| find(&name)).ok_or_else(|| {
        Error::new(
            ErrorKind::MissingFunction,
            format!("{name} is not supported on this platform (HIP on NVIDIA)."),
        )
    })
}

fn neither_is_installed(_: &CStr) -> Result<NonNull<c_void>, Error> {
    let causes = [rocm_loader::installation().err(), cuda::driver().err()];
    let causes: Vec<_> = causes.iter().flatten().map(Error::to_string).collect();
    Err(Error::new(ErrorKind::NotFound, causes.join("\n")))
}

fn unknown_platform(_: &CStr) -> Result<NonNull<c_void>, Error> {
    let message = format!(
        "HIP_PLATFORM is {:?}. Set it to amd or nvidia, or unset it.",
        setting()
    );
    Err(Error::new(ErrorKind::BadSetting, message))
}
