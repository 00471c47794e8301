//! The libraries of the CUDA toolkit, and which of ROCm's functions each stands in for.
//!
//! A further library is a row of [`TABLES`] and a module here, named as cudarc's, that has a
//! `LIBRARY` and an `export!`. It calls NVIDIA's functions with `cu!(module::function(..))`.

pub(crate) mod cublas;
pub(crate) mod cufft;
pub(crate) mod curand;
mod nccl;
pub(crate) mod nvtx;

use std::{ffi::c_void, path::PathBuf, ptr::NonNull, sync::OnceLock};

use libloading::Library;
use rocm_loader::Error;

use crate::cuda::{open_first, toolkits};

pub(crate) type Find = fn(&str) -> Option<NonNull<c_void>>;

/// The start of ROCm's names, the library that must be there, and the functions.
pub(crate) static TABLES: &[(&str, &Toolkit, Find)] = &[
    ("hiprtc", &NVRTC, crate::rtc::find),
    ("nccl", &nccl::LIBRARY, nccl::find),
    ("rocblas_", &cublas::LIBRARY, cublas::find),
    ("hipfft", &cufft::LIBRARY, cufft::find),
    ("rocrand_", &curand::LIBRARY, curand::find),
    ("roctx", &nvtx::LIBRARY, nvtx::find),
];

pub(crate) static NVRTC: Toolkit = Toolkit::new(
    "NVRTC",
    &["libnvrtc.so.13", "libnvrtc.so.12"],
    &["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"],
);

/// A library that is opened at its first use.
pub(crate) struct Toolkit {
    name: &'static str,
    files: &'static [&'static str],
    opened: OnceLock<Result<Library, Error>>,
}

impl Toolkit {
    pub(crate) const fn new(
        name: &'static str,
        on_linux: &'static [&'static str],
        on_windows: &'static [&'static str],
    ) -> Self {
        Self {
            name,
            files: if cfg!(windows) { on_windows } else { on_linux },
            opened: OnceLock::new(),
        }
    }

    pub(crate) fn open(&self) -> Result<&Library, Error> {
        let open = || {
            let folder = if cfg!(windows) { "bin" } else { "lib64" };
            // The empty folder leaves the search to the system.
            let folders = toolkits()
                .map(|toolkit| toolkit.join(folder))
                .chain(["".into(), "/usr/local/cuda/lib64".into()]);
            let files: Vec<_> = folders
                .flat_map(|folder: PathBuf| self.files.iter().map(move |name| folder.join(name)))
                .collect();
            open_first(
                &files,
                self.name,
                "Install the CUDA toolkit, or set CUDA_HOME to it",
            )
        };
        self.opened.get_or_init(open).as_ref().map_err(Clone::clone)
    }
}
