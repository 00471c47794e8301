//! Where the libraries lie below an installation's prefix.

use std::{
    cmp::Reverse,
    env::consts::ARCH,
    fs,
    path::{Path, PathBuf},
};

use crate::{file_name::numbers_in_name, version::leading_numbers};

const LIBRARY_FOLDER: &str = if cfg!(windows) { "bin" } else { "lib" };

/// The installations that `prefix` may hold, best first, each as the folders of its libraries.
pub(crate) fn trees_below(prefix: &Path) -> Vec<Vec<PathBuf>> {
    let multiarch = format!("lib/{ARCH}-linux-gnu");
    let plain = if cfg!(windows) {
        ["bin", "Library/bin", "lib"]
    } else {
        [&*multiarch, "lib64", "lib"]
    };
    let cores = newest_first(prefix, "core-")
        .into_iter()
        .map(|core| core.join(LIBRARY_FOLDER));
    let folders = plain
        .iter()
        .map(|name| prefix.join(name))
        .chain(cores)
        .chain([prefix.to_owned()]);
    let mut trees: Vec<_> = folders.map(with_sibling_wheels).collect();

    let pythons = newest_first(&prefix.join("lib"), "python")
        .into_iter()
        .chain([prefix.join("Lib")]);
    let site_packages = pythons
        .map(|python| python.join("site-packages"))
        .chain([prefix.to_owned()]);
    trees.extend(
        site_packages
            .map(|site| with_sibling_wheels(site.join("_rocm_sdk_core").join(LIBRARY_FOLDER))),
    );
    trees
}

/// AMD's pip wheels spread one installation over the packages `_rocm_sdk_*`.
pub(crate) fn with_sibling_wheels(folder: PathBuf) -> Vec<PathBuf> {
    let is_wheel = |package: &Path| name_of(package).starts_with("_rocm_sdk_");
    let site_packages = folder
        .parent()
        .filter(|package| is_wheel(package))
        .and_then(Path::parent);
    let siblings = site_packages
        .map(entries)
        .unwrap_or_default()
        .into_iter()
        .filter(|path| is_wheel(path));
    let siblings = siblings
        .map(|package| package.join(LIBRARY_FOLDER))
        .filter(|other| *other != folder);
    std::iter::once(folder.clone()).chain(siblings).collect()
}

/// The entries of `parent` named `stem` and a version. Versions compare as numbers.
pub(crate) fn newest_first(parent: &Path, stem: &str) -> Vec<PathBuf> {
    let version = |path: &Path| {
        name_of(path)
            .strip_prefix(stem)
            .map(leading_numbers)
            .unwrap_or_default()
    };
    let mut found = entries(parent);
    found.retain(|path| !version(path).is_empty());
    found.sort_by_key(|path| Reverse(version(path)));
    found
}

#[derive(Clone, Debug)]
pub(crate) struct LibraryFile {
    pub(crate) path: PathBuf,
    /// From the name of the file that `path` leads to, which has the most digits.
    pub(crate) numbers: Vec<u32>,
}

/// The files of the library `stem` in `folders`, newest first. Dangling links are left out.
pub(crate) fn library_files(folders: &[PathBuf], stem: &str) -> Vec<LibraryFile> {
    let mut files: Vec<_> = folders
        .iter()
        .flat_map(|folder| entries(folder))
        .filter_map(|path| {
            let own = numbers_in_name(stem, name_of(&path))?;
            let target = numbers_in_name(stem, name_of(&path.canonicalize().ok()?));
            let is_soname = own.len() == 1;
            let numbers = target.filter(|numbers| !numbers.is_empty()).unwrap_or(own);
            Some((is_soname, LibraryFile { path, numbers }))
        })
        .collect();
    files.sort_by_key(|(is_soname, file)| Reverse((file.numbers.clone(), *is_soname)));
    files.into_iter().map(|(_, file)| file).collect()
}

/// The hiprtc that belongs to `hip`. A distribution may hold two of each, and on Windows the driver
/// and the SDK both bring some.
pub(crate) fn hiprtc_of<'a>(
    hip: &LibraryFile,
    hiprtcs: &'a [LibraryFile],
) -> Option<&'a LibraryFile> {
    let differs = |file: &LibraryFile, part: usize| {
        let numbers = file.numbers.get(part).zip(hip.numbers.get(part));
        numbers.is_some_and(|(own, of_hip)| own != of_hip)
    };
    hiprtcs
        .iter()
        .filter(|file| !differs(file, 0))
        .min_by_key(|file| (differs(file, 1), file.path.parent() != hip.path.parent()))
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}

fn name_of(path: &Path) -> &str {
    path.file_name()
        .and_then(|name| name.to_str())
        .unwrap_or_default()
}
