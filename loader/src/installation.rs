use std::{
    env,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use crate::{
    component::Component,
    error::{Error, ErrorKind},
    layout::{LibraryFile, library_files, with_sibling_wheels},
    process::loaded_hip,
    search::{Choice, Machine, Origin},
};

/// The ROCm installation from which this process takes every library.
#[derive(Debug)]
pub struct Installation(Choice);

/// The installation in use. The first call searches, and its outcome stands for the process.
///
/// # Errors
///
/// If there is none, if its HIP is too old, or if `ROCM_PATH` or `HIP_PATH` leads to none.
pub fn installation() -> Result<&'static Installation, Error> {
    static CHOSEN: OnceLock<Result<Installation, Error>> = OnceLock::new();
    CHOSEN
        .get_or_init(|| choose().map(Installation))
        .as_ref()
        .map_err(Clone::clone)
}

fn choose() -> Result<Choice, Error> {
    let machine = Machine {
        variable: &|name| env::var_os(name),
        root: Path::new("/"),
    };
    let Some(path) = loaded_hip() else {
        return machine.choose();
    };
    // Two copies of HIP reject each other's streams, so the loaded one wins even over a setting.
    if let Some(setting) = machine.setting().transpose()?
        && setting.hip.path.canonicalize().ok() == path.canonicalize().ok()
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

    pub(crate) fn file(&self, component: Component) -> Result<LibraryFile, Error> {
        let Choice {
            folders,
            hip,
            origin,
        } = &self.0;
        if component == Component::Hip {
            return Ok(hip.clone());
        }
        // hiprtc's major version follows HIP's, and a distribution may hold two of each.
        let fits = |file: &LibraryFile| match (component, file.numbers.first(), hip.numbers.first())
        {
            (Component::Hiprtc, Some(own), Some(of_hip)) => own == of_hip,
            _ => true,
        };
        library_files(folders, component.stem()).into_iter().find(fits).ok_or_else(|| {
            let folders: Vec<_> = folders.iter().map(|folder| folder.display().to_string()).collect();
            let message = format!(
                "{component} is not installed: the ROCm in use ({origin}) has no library {} in {}. Install {}.",
                component.stem(),
                folders.join(" or "),
                component.remedy(),
            );
            Error::new(ErrorKind::NotFound, message)
        })
    }
}
