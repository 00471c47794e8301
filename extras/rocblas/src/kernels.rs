//! rocBLAS reads its matrix kernels from files, and aborts the process if the GPU has none. So we
//! look first, where it will (library/src/tensile_host.cpp).

use std::path::{Path, PathBuf};
use std::{env, fs};

use binding::bail;
use hip::Device;

use crate::error::Result;

const SETTING: &str = "ROCBLAS_TENSILE_LIBPATH";

/// Refuses a device for which AMD's rocBLAS has no kernels.
pub(crate) fn require(device: Device) -> Result<()> {
    // Whatever keeps the library from loading is reported by its first call.
    let Ok(library) = rocblas_sys::library() else {
        return Ok(());
    };
    let folder = match env::var_os(SETTING) {
        Some(folder) => folder.into(),
        None => default_folder(library),
    };
    let arch = device.arch()?;
    let arch = arch.split(':').next().unwrap_or_default();
    if !serves(&folder, arch) {
        bail!(
            NotSupported,
            "rocBLAS has no kernels for {arch} ({device}) in {folder:?}. Install a rocBLAS that was built for {arch}, \
             or set {SETTING} to the folder that has its TensileLibrary files"
        );
    }
    Ok(())
}

fn default_folder(library: &rocblas_sys::Library) -> PathBuf {
    let base = library.path().parent().unwrap_or(Path::new(""));
    // Debian puts the version, or its first number, into the path.
    let versions = library
        .version()
        .map(|version| [version.to_string(), version.major().to_string()]);
    let debian = versions
        .iter()
        .flatten()
        .map(|version| format!("rocblas/{version}/library"));
    let upstream = ["../../Tensile/library", "library", "../rocblas/library"].map(String::from);
    debian
        .chain(upstream)
        .map(|folder| base.join(folder))
        .find(|folder| folder.exists())
        .unwrap_or_else(|| base.join("rocblas/library"))
}

fn serves(folder: &Path, arch: &str) -> bool {
    let own = folder.join(arch);
    let indexes = [
        format!("_lazy_{arch}."),
        format!("_{arch}."),
        ".".to_owned(),
    ];
    let files = fs::read_dir(if own.exists() { &own } else { folder });
    files.into_iter().flatten().flatten().any(|file| {
        let name = file.file_name();
        let rest = name
            .to_str()
            .and_then(|name| name.strip_prefix("TensileLibrary"));
        rest.is_some_and(|rest| indexes.iter().any(|index| rest.starts_with(index)))
            && fs::File::open(file.path()).is_ok()
    })
}
