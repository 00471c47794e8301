//! The system's dynamic loader.

use std::{
    error::Error as _,
    ffi::{CStr, c_void},
    mem::ManuallyDrop,
    path::{Path, PathBuf},
    ptr::NonNull,
};

use crate::error::{Error, ErrorKind};

#[cfg(unix)]
use libloading::os::unix as os;
#[cfg(windows)]
use libloading::os::windows as os;

/// A library that stays mapped: unloading HIP crashes in the HSA runtime's teardown.
#[derive(Debug)]
pub(crate) struct Mapped(ManuallyDrop<os::Library>);

impl Mapped {
    /// `path` must be a library of the ROCm installation.
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        // SAFETY: loading runs the library's initialisers. Those of ROCm's libraries have no
        // preconditions, and an installation is trusted like any library that a program links.
        let opened = unsafe {
            // RTLD_NOW reports a mismatched dependency here; lazy binding would abort in a call.
            #[cfg(unix)]
            let opened = os::Library::open(Some(path), os::RTLD_NOW | os::RTLD_LOCAL);
            #[cfg(windows)]
            let opened = os::Library::load_with_flags(path, os::LOAD_WITH_ALTERED_SEARCH_PATH);
            opened
        };
        opened.map(Self::keep).map_err(|error| {
            let cause = error
                .source()
                .map_or_else(|| error.to_string(), ToString::to_string);
            let message = format!(
                "{} could not be loaded: {cause}. Install what it depends on, or reinstall ROCm.",
                path.display()
            );
            Error::new(ErrorKind::LoadFailed, message)
        })
    }

    /// The library of this soname or DLL name, if the process has loaded one.
    pub(crate) fn already(name: &str) -> Option<Self> {
        // SAFETY: with RTLD_NOLOAD nothing is loaded, so no initialiser runs.
        #[cfg(unix)]
        let opened = unsafe { os::Library::open(Some(name), os::RTLD_LAZY | libc::RTLD_NOLOAD) };
        #[cfg(windows)]
        let opened = os::Library::open_already_loaded(name);
        opened.ok().map(Self::keep)
    }

    fn keep(library: os::Library) -> Self {
        Self(ManuallyDrop::new(library))
    }

    /// On Linux this also searches the libraries that this one depends on.
    pub(crate) fn symbol(&self, name: &CStr) -> Option<NonNull<c_void>> {
        // SAFETY: the symbol is taken as an untyped address, which any symbol is.
        let symbol = unsafe { self.0.get::<*mut c_void>(name) };
        NonNull::new(*symbol.ok()?)
    }
}

/// A function that every version of the HIP runtime has.
pub(crate) const HIP_MARKER: &CStr = c"hipRuntimeGetVersion";

/// The file of the HIP runtime that the process has loaded, if it has.
pub(crate) fn loaded_hip() -> Option<PathBuf> {
    let name = |major| {
        if cfg!(windows) {
            format!("amdhip64_{major}.dll")
        } else {
            format!("libamdhip64.so.{major}")
        }
    };
    (5..=8)
        .rev()
        .find_map(|major| file_holding(Mapped::already(&name(major))?.symbol(HIP_MARKER)?))
}

/// The library in which `address` lies.
#[cfg(unix)]
pub(crate) fn file_holding(address: NonNull<c_void>) -> Option<PathBuf> {
    use std::{ffi::OsStr, mem::MaybeUninit, os::unix::ffi::OsStrExt};

    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: dladdr accepts any address and fills `info` when it returns non-zero. The name
    // lives as long as the library, and we hold a reference to that for good.
    let name = unsafe {
        if libc::dladdr(address.as_ptr(), info.as_mut_ptr()) == 0 {
            return None;
        }
        CStr::from_ptr(info.assume_init().dli_fname)
    };
    std::path::absolute(OsStr::from_bytes(name.to_bytes())).ok()
}

/// The library in which `address` lies.
#[cfg(windows)]
pub(crate) fn file_holding(address: NonNull<c_void>) -> Option<PathBuf> {
    use std::{ffi::OsString, os::windows::ffi::OsStringExt, ptr};

    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn GetModuleHandleExW(flags: u32, address: *const c_void, module: *mut *mut c_void) -> i32;
        fn GetModuleFileNameW(module: *mut c_void, name: *mut u16, capacity: u32) -> u32;
    }
    const FROM_ADDRESS: u32 = 4;

    let (mut module, mut name) = (ptr::null_mut(), vec![0; 32_768]);
    // SAFETY: FROM_ADDRESS accepts any address, and `name` has the capacity that is passed.
    let length = unsafe {
        if GetModuleHandleExW(FROM_ADDRESS, address.as_ptr(), &mut module) == 0 {
            return None;
        }
        GetModuleFileNameW(module, name.as_mut_ptr(), name.len() as u32)
    };
    (length > 0).then(|| OsString::from_wide(&name[..length as usize]).into())
}
