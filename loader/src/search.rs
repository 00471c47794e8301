//! Chooses an installation by looking at files. Nothing here loads a library.

use std::{
    env,
    ffi::OsString,
    fmt::{self, Write},
    fs,
    path::{Path, PathBuf},
};

use crate::{
    component::Component,
    error::{Error, ErrorKind},
    layout::{
        LibraryFile, hiprtc_of, library_files, newest_first, trees_below, with_sibling_wheels,
    },
};

/// How an installation was found.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// The process had loaded its HIP already, by linking or through another library.
    AlreadyLoaded,
    /// Through the environment variable of this name.
    Variable(&'static str),
    /// In one of the usual places.
    System,
    /// Through [`use_installation`](crate::use_installation).
    Program,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AlreadyLoaded => f.write_str("already loaded by this process"),
            Self::Variable(name) => write!(f, "from {name}"),
            Self::System => f.write_str("in a standard location"),
            Self::Program => f.write_str("chosen by the program"),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Choice {
    pub(crate) origin: Origin,
    pub(crate) folders: Vec<PathBuf>,
    pub(crate) hip: LibraryFile,
}

/// Whether a HIP whose version starts with `numbers` can be one of 6.2 through 7.x.
pub(crate) fn may_be_supported(numbers: &[u32]) -> bool {
    matches!(numbers, [] | [6] | [6, (2..), ..] | [7, ..])
}

pub(crate) fn unsupported_version(hip: &Path, numbers: &[u32]) -> Error {
    let version: Vec<_> = numbers.iter().take(2).map(u32::to_string).collect();
    let (age, remedy) = match numbers {
        [(8..), ..] => ("too new", "Update the rocm crates"),
        _ => ("too old", "Install a newer ROCm"),
    };
    let message = format!(
        "HIP {} ({}) is {age}: version 6.2 through 7.x is needed. {remedy}, or set ROCM_PATH to a supported installation.",
        version.join("."),
        hip.display(),
    );
    Error::new(ErrorKind::UnsupportedVersion, message)
}

/// What the search depends on, so that tests can describe a machine.
pub(crate) struct Machine<'a> {
    pub(crate) variable: &'a dyn Fn(&str) -> Option<OsString>,
    pub(crate) root: &'a Path,
}

type Place = (Origin, PathBuf);

impl Machine<'_> {
    pub(crate) fn this() -> Self {
        Self {
            variable: &|name| env::var_os(name),
            root: Path::new("/"),
        }
    }

    pub(crate) fn choose(&self) -> Result<Choice, Error> {
        if let Some(choice) = self.setting() {
            return choice;
        }
        let places = self.usual_places();
        self.first_usable(&places)
            .unwrap_or_else(|| Err(not_found(&places)))
    }

    /// The outcome of `ROCM_PATH` or `HIP_PATH`, if one is set.
    pub(crate) fn setting(&self) -> Option<Result<Choice, Error>> {
        let (name, prefix) = ["ROCM_PATH", "HIP_PATH"]
            .into_iter()
            .find_map(|name| Some((name, self.path(name)?)))?;
        Some(self.named(Origin::Variable(name), name, &prefix))
    }

    /// The installation at `prefix`, which the setting or argument `name` gave.
    pub(crate) fn named(&self, origin: Origin, name: &str, prefix: &Path) -> Result<Choice, Error> {
        self.first_usable(&[(origin, prefix.to_owned())]).unwrap_or_else(|| {
            let cause = match fs::read_dir(prefix) {
                Ok(_) => format!("holds no {}", hip_file_name()),
                Err(error) => format!("cannot be read as a folder: {error}"),
            };
            // Debug shows a stray space, quote or carriage return in the value.
            let message = format!(
                "{name} is {prefix:?}, which {cause}. Set it to the top folder of a ROCm installation, or unset it to search the usual places."
            );
            Err(Error::new(ErrorKind::BadSetting, message))
        })
    }

    /// `None` if no place has any HIP; an error if only unsupported ones were seen.
    fn first_usable(&self, places: &[Place]) -> Option<Result<Choice, Error>> {
        let mut refusal = None;
        for (origin, prefix) in places {
            let mut trees = match origin {
                Origin::Variable(SEARCH_PATH) => vec![with_sibling_wheels(prefix.clone())],
                _ => trees_below(prefix),
            };
            if let Some(windows) = self.path("SystemRoot").filter(|_| cfg!(windows)) {
                // The driver installs the runtime there, and the SDK holds the rest.
                let with_sdk = trees
                    .iter_mut()
                    .filter(|tree| !library_files(tree, Component::Hiprtc.stem()).is_empty());
                with_sdk.for_each(|tree| tree.push(windows.join("System32")));
            }
            for folders in trees {
                let hiprtcs = library_files(&folders, Component::Hiprtc.stem());
                let mut hips = library_files(&folders, Component::Hip.stem());
                // Windows' driver may bring a newer HIP than the SDK has a compiler for.
                hips.sort_by_key(|hip| hiprtc_of(hip, &hiprtcs).is_none());
                for hip in hips {
                    if may_be_supported(&hip.numbers) {
                        return Some(Ok(Choice {
                            origin: *origin,
                            folders,
                            hip,
                        }));
                    }
                    refusal.get_or_insert_with(|| unsupported_version(&hip.path, &hip.numbers));
                }
            }
        }
        refusal.map(Err)
    }

    fn usual_places(&self) -> Vec<Place> {
        let mut places = Vec::new();
        for name in ["CONDA_PREFIX", "VIRTUAL_ENV"] {
            places.extend(
                self.path(name)
                    .map(|prefix| (Origin::Variable(name), prefix)),
            );
        }
        let search_path = (self.variable)(SEARCH_PATH).unwrap_or_default();
        // An empty or relative entry would load code from the working directory.
        let folders = env::split_paths(&search_path).filter(|folder| folder.is_absolute());
        places.extend(folders.map(|folder| (Origin::Variable(SEARCH_PATH), folder)));

        let mut system = Vec::new();
        if cfg!(windows) {
            system.extend(
                self.path("ProgramFiles")
                    .iter()
                    .flat_map(|programs| newest_first(&programs.join("AMD/ROCm"), "")),
            );
            system.extend(
                self.path("SystemRoot")
                    .map(|windows| windows.join("System32")),
            );
        } else {
            system.push(self.root.join("opt/rocm"));
            system.extend(newest_first(&self.root.join("opt"), "rocm-"));
            system.extend(["usr/local", "usr"].map(|prefix| self.root.join(prefix)));
            system.extend(self.path("HOME").map(|home| home.join(".local")));
        }
        places.extend(system.into_iter().map(|prefix| (Origin::System, prefix)));
        places
    }

    /// An empty variable counts as unset. The result survives a change of working directory.
    fn path(&self, name: &str) -> Option<PathBuf> {
        std::path::absolute((self.variable)(name)?).ok()
    }
}

const SEARCH_PATH: &str = if cfg!(windows) {
    "PATH"
} else {
    "LD_LIBRARY_PATH"
};

fn hip_file_name() -> &'static str {
    if cfg!(windows) {
        "amdhip64_7.dll or amdhip64_6.dll"
    } else {
        "libamdhip64.so.7 or libamdhip64.so.6"
    }
}

fn not_found(places: &[Place]) -> Error {
    let mut message = format!(
        "ROCm was not found: there is no {} in or below",
        hip_file_name()
    );
    for (origin, prefix) in places {
        let _ = write!(message, "\n  {}", prefix.display());
        if let Origin::Variable(_) = origin {
            let _ = write!(message, " ({origin})");
        }
    }
    let remedy = Component::Hip.remedy();
    let _ = write!(
        message,
        "\nInstall ROCm 6.2 or newer ({remedy}), or set ROCM_PATH to an installation."
    );
    Error::new(ErrorKind::NotFound, message)
}

#[cfg(all(test, unix))]
mod tests;
