//! Chooses the platform, and resolves HIP's names on ours.

use std::{
    env,
    ffi::{CStr, c_void},
    ptr::NonNull,
};

use hip_sys::Resolver;
use rocm_loader::{DriverProblem, Error, ErrorKind, Origin};

use crate::{
    context, cuda, device, graph, libraries::TABLES, memory, module, sharing, status, stream,
};

pub(crate) fn choose() -> Option<Resolver> {
    match setting().to_ascii_lowercase().as_str() {
        "amd" => None,
        "nvidia" => Some(resolve),
        "" => choose_by_machine(),
        _ => Some(unknown_platform),
    }
}

/// MPI and other packages bring HIP onto machines with no AMD card, so finding it is not enough.
fn choose_by_machine() -> Option<Resolver> {
    let rocm = rocm_loader::installation();
    let means_amd = match &rocm {
        Ok(found) => {
            let named = matches!(
                found.origin(),
                Origin::AlreadyLoaded
                    | Origin::Program
                    | Origin::Variable("ROCM_PATH" | "HIP_PATH")
            );
            named || rocm_loader::check_driver() != Err(DriverProblem::Missing)
        }
        Err(error) => error.kind() == ErrorKind::BadSetting,
    };
    match (means_amd, rocm) {
        (true, _) => None,
        _ if cuda::driver().is_ok() => Some(resolve),
        (_, Ok(_)) => None,
        (_, Err(_)) => Some(neither_is_usable),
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
    let unsupported = || {
        let message = format!("{name} is not supported on this platform (HIP on NVIDIA).");
        Error::new(ErrorKind::MissingFunction, message)
    };
    if let Some((_, library, find)) = TABLES.iter().find(|(start, ..)| name.starts_with(start)) {
        library.open()?;
        return find(&name).ok_or_else(unsupported);
    }
    cuda::driver()?;
    if !name.trim_start_matches('_').starts_with("hip") {
        // A library with no table here: this says that it needs an AMD GPU.
        hip_sys::library()?;
    }
    let modules = [
        context::find,
        device::find,
        graph::find,
        memory::find,
        module::find,
        sharing::find,
        status::find,
        stream::find,
    ];
    modules
        .iter()
        .find_map(|find| find(&name))
        .ok_or_else(unsupported)
}

fn neither_is_usable(_: &CStr) -> Result<NonNull<c_void>, Error> {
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
