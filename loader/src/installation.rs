use std::{
    fmt,
    ops::RangeInclusive,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use crate::{
    component::Component,
    error::{Error, ErrorKind},
    layout::{LibraryFile, hiprtc_of, library_files, with_sibling_wheels},
    needed::hip_needed_by,
    process::loaded_hip,
    search::{Choice, Machine, Origin},
};

/// The ROCm installation from which this process takes every library.
#[derive(Debug)]
pub struct Installation(Choice);

static CHOSEN: OnceLock<Result<Installation, Error>> = OnceLock::new();

/// The installation in use. The first call searches, and its outcome stands for the process.
///
/// # Errors
///
/// [`ErrorKind::NotFound`] if there is none, [`ErrorKind::UnsupportedVersion`] if its HIP is too
/// old, and [`ErrorKind::BadSetting`] if `ROCM_PATH` or `HIP_PATH` leads to none.
pub fn installation() -> Result<&'static Installation, Error> {
    CHOSEN
        .get_or_init(|| choose().map(Installation))
        .as_ref()
        .map_err(Clone::clone)
}

/// Takes every library from the installation at `prefix`, whatever `ROCM_PATH` says. Call it before
/// any other function of the `rocm` crates.
///
/// # Errors
///
/// [`ErrorKind::BadSetting`] or [`ErrorKind::UnsupportedVersion`] if `prefix` leads to no supported
/// HIP, after which another may be tried. [`ErrorKind::Conflict`] if the process has already
/// searched with another outcome, or loaded another HIP.
pub fn use_installation(prefix: impl AsRef<Path>) -> Result<&'static Installation, Error> {
    let prefix = prefix.as_ref();
    let absolute = std::path::absolute(prefix).map_err(|error| {
        Error::new(
            ErrorKind::BadSetting,
            format!("the chosen folder is {prefix:?}: {error}"),
        )
    })?;
    let choice = Machine::this().named(Origin::Program, "the chosen folder", &absolute)?;
    let hip = choice.hip.path.clone();
    if loaded_hip().is_none_or(|loaded| is_same_file(&loaded, &hip)) {
        CHOSEN.get_or_init(|| Ok(Installation(choice)));
    }
    let instead = match installation() {
        Ok(chosen) if is_same_file(&chosen.0.hip.path, &hip) => return Ok(chosen),
        Ok(chosen) => format!("already uses {}", chosen.0.hip.path.display()),
        Err(_) => "has already searched for ROCm in vain".to_owned(),
    };
    let message = format!(
        "cannot use the ROCm in {}: this process {instead}. Choose before any other call.",
        prefix.display()
    );
    Err(Error::new(ErrorKind::Conflict, message))
}

pub(crate) fn is_same_file(a: &Path, b: &Path) -> bool {
    a.canonicalize().ok() == b.canonicalize().ok()
}

fn choose() -> Result<Choice, Error> {
    let machine = Machine::this();
    let Some(path) = loaded_hip() else {
        return machine.choose();
    };
    // Two copies of HIP reject each other's streams, so the loaded one wins even over a setting.
    if let Some(setting) = machine.setting().transpose()?
        && is_same_file(&setting.hip.path, &path)
    {
        return Ok(setting);
    }
    let folders = path
        .parent()
        .map(|folder| with_sibling_wheels(folder.to_owned()))
        .unwrap_or_default();
    let listed = library_files(&folders, Component::Hip.stem())
        .into_iter()
        .find(|file| file.path == path);
    let hip = listed.unwrap_or(LibraryFile {
        path,
        numbers: Vec::new(),
    });
    Ok(Choice {
        origin: Origin::AlreadyLoaded,
        folders,
        hip,
    })
}

impl Installation {
    /// How it was found.
    pub fn origin(&self) -> Origin {
        self.0.origin
    }

    /// The folders that hold its libraries: one, except for pip wheels and on Windows.
    pub fn library_folders(&self) -> &[PathBuf] {
        &self.0.folders
    }

    pub(crate) fn hip(&self) -> &LibraryFile {
        &self.0.hip
    }

    /// The newest file of `component` that has a known soname and was built for our HIP.
    pub(crate) fn file(&self, component: Component) -> Result<LibraryFile, Error> {
        let record = component.record();
        let files = library_files(self.library_folders(), record.stem);
        let files = match component {
            Component::Hip => return Ok(self.hip().clone()),
            Component::Hiprtc => Vec::from_iter(hiprtc_of(self.hip(), &files).cloned()),
            _ => files,
        };
        let mut refusal = None;
        for file in files {
            let known = match file.numbers.first() {
                Some(soname) if !record.sonames.contains(soname) => Err(unsupported(
                    component,
                    &file.path,
                    "soname",
                    *soname,
                    &record.sonames,
                )),
                _ => Ok(()),
            };
            match self.require_built_for_our_hip(&file.path).and(known) {
                Ok(()) => return Ok(file),
                Err(error) => _ = refusal.get_or_insert(error),
            }
        }
        Err(refusal.unwrap_or_else(|| self.lacks(component)))
    }

    /// Several libraries keep one soname from HIP to HIP, and loading one would bring in its own.
    pub(crate) fn require_built_for_our_hip(&self, library: &Path) -> Result<(), Error> {
        match (hip_needed_by(library), self.hip().numbers.first()) {
            (Some(its), Some(&ours)) if its != ours => Err(self.conflict(format_args!(
                "{} was built for HIP {its}",
                library.display()
            ))),
            _ => Ok(()),
        }
    }

    pub(crate) fn conflict(&self, other: fmt::Arguments<'_>) -> Error {
        let message = format!(
            "two ROCm installations conflict: {other}, but the HIP in use is {}. Set ROCM_PATH to the installation that everything was built for.",
            self.hip().path.display(),
        );
        Error::new(ErrorKind::Conflict, message)
    }

    fn lacks(&self, component: Component) -> Error {
        let folders = self.library_folders().iter();
        let folders: Vec<_> = folders.map(|folder| folder.display().to_string()).collect();
        let message = format!(
            "{component} is not installed: the ROCm in use ({}) has no library {} in {}. Install {}.",
            self.origin(),
            component.stem(),
            folders.join(" or "),
            component.remedy(),
        );
        Error::new(ErrorKind::NotFound, message)
    }
}

/// The error for a library whose `what`, a soname or a major version, is outside `known`.
pub(crate) fn unsupported(
    component: Component,
    path: &Path,
    what: &str,
    found: u32,
    known: &RangeInclusive<u32>,
) -> Error {
    let (age, remedy) = match found > *known.end() {
        true => ("too new", "Update the rocm crates".to_owned()),
        false => ("too old", format!("Install {}", component.remedy())),
    };
    let known: Vec<_> = known.clone().map(|number| number.to_string()).collect();
    let message = format!(
        "{component} ({}) is {age}: its {what} is {found}, and {} is needed. {remedy}, or set ROCM_PATH to a supported installation.",
        path.display(),
        known.join(" or "),
    );
    Error::new(ErrorKind::UnsupportedVersion, message)
}
