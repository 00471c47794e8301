use std::{
    ffi::{CStr, c_int, c_void},
    mem::transmute,
    path::{Path, PathBuf},
    ptr::NonNull,
    sync::OnceLock,
};

use crate::{
    component::Component,
    error::{Error, ErrorKind},
    installation::{Installation, installation},
    layout::library_files,
    process::{HIP_MARKER, Mapped, file_holding, loaded_hip},
    search::{may_be_supported, unsupported_version},
    version::Version,
};

/// An open ROCm library. It is never unloaded.
#[derive(Debug)]
pub struct Library {
    component: Component,
    path: PathBuf,
    version: Option<Version>,
    mapped: Mapped,
}

/// Opens a library of the [`installation`]. The first outcome stands for the process.
///
/// # Errors
///
/// If there is no usable installation, or it lacks the library, or the library does not load.
pub fn open(component: Component) -> Result<&'static Library, Error> {
    static OPENED: [OnceLock<Result<Library, Error>>; Component::ALL.len()] =
        [const { OnceLock::new() }; Component::ALL.len()];
    OPENED[component as usize]
        .get_or_init(|| Library::load(component))
        .as_ref()
        .map_err(Clone::clone)
}

impl Library {
    /// Which library this is.
    pub fn component(&self) -> Component {
        self.component
    }

    /// The file that was loaded.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its version. HIP and MIOpen are asked; for the others it comes from file names, if they tell.
    pub fn version(&self) -> Option<Version> {
        self.version
    }

    /// The address of an exported symbol, which stays valid for the life of the process.
    pub fn symbol(&self, name: &CStr) -> Option<NonNull<c_void>> {
        self.mapped.symbol(name)
    }

    /// Like [`symbol`](Self::symbol), with an error that names the function and the version found.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::MissingFunction`] if this version does not export it.
    pub fn function(&self, name: &CStr) -> Result<NonNull<c_void>, Error> {
        self.symbol(name).ok_or_else(|| {
            let version = self
                .version
                .map(|version| format!(" {version}"))
                .unwrap_or_default();
            let message = format!(
                "{} is not available in {}{version} ({}). It needs a newer ROCm.",
                name.to_string_lossy(),
                self.component,
                self.path.display(),
            );
            Error::new(ErrorKind::MissingFunction, message)
        })
    }

    fn load(component: Component) -> Result<Self, Error> {
        let installation = installation()?;
        let file = installation.file(component)?;
        // The system resolves a dependency to the loaded library of that soname, if there is
        // one. Loading ours first keeps another installation on the search path out.
        match component {
            Component::Hip => {
                require_our_hip(installation, loaded_hip(), "this process has loaded")?;
                pin_compiler(installation);
                // MIOpen 7 and MIGraphX's gpu target depend on it. HIP works without it.
                let _ = installation
                    .file(Component::Hiprtc)
                    .and_then(|hiprtc| Mapped::open(&hiprtc.path));
            }
            Component::Hiprtc => pin_compiler(installation),
            Component::Miopen => _ = open(Component::Hip)?,
            // Mapped but not started, and optional: the `ref` target works without HIP.
            Component::Migraphx if loaded_hip().is_none() => {
                _ = Mapped::open(&installation.file(Component::Hip)?.path)
            }
            Component::Migraphx => {}
        }
        let mapped = Mapped::open(&file.path)?;
        if matches!(component, Component::Miopen | Component::Migraphx) {
            let its_hip = mapped.symbol(HIP_MARKER).and_then(file_holding);
            require_our_hip(
                installation,
                its_hip,
                &format!("{} uses", file.path.display()),
            )?;
        }

        let from_name = match file.numbers[..] {
            [major, minor, ref rest @ ..] => Some(Version::new(
                major,
                minor,
                rest.first().copied().unwrap_or(0),
            )),
            _ => None,
        };
        let version = match component {
            Component::Hip => hip_version(&mapped).or(from_name),
            Component::Hiprtc => from_name,
            Component::Miopen => miopen_version(&mapped),
            Component::Migraphx => migraphx_version(&file.path),
        };
        if component == Component::Hip {
            let numbers = version.map_or(file.numbers, |version| {
                vec![version.major(), version.minor()]
            });
            if !may_be_supported(&numbers) {
                return Err(unsupported_version(&file.path, &numbers));
            }
        }
        Ok(Self {
            component,
            path: file.path,
            version,
            mapped,
        })
    }
}

fn require_our_hip(
    installation: &Installation,
    other: Option<PathBuf>,
    user: &str,
) -> Result<(), Error> {
    let ours = installation.file(Component::Hip)?.path;
    match other {
        Some(other) if other.canonicalize().ok() != ours.canonicalize().ok() => {
            let message = format!(
                "two ROCm installations conflict: {user} {}, but the HIP in use is {}. Set ROCM_PATH to the installation that everything was built for.",
                other.display(),
                ours.display(),
            );
            Err(Error::new(ErrorKind::Conflict, message))
        }
        _ => Ok(()),
    }
}

/// HIP and hiprtc open comgr by its soname later on, and a second copy of it aborts the process.
fn pin_compiler(installation: &Installation) {
    let files = library_files(installation.library_folders(), "amd_comgr");
    let Some((newest, &major)) = files
        .first()
        .and_then(|file| Some((file, file.numbers.first()?)))
    else {
        return;
    };
    // With two major versions here, only HIP knows which is its own.
    let unambiguous = files
        .iter()
        .all(|file| file.numbers.first() == Some(&major));
    if cfg!(unix) && unambiguous && Mapped::already(&format!("libamd_comgr.so.{major}")).is_none() {
        // HIP reports a compiler that does not load when it needs one.
        let _ = Mapped::open(&newest.path);
    }
}

fn hip_version(hip: &Mapped) -> Option<Version> {
    type GetVersion = unsafe extern "C" fn(*mut c_int) -> c_int;
    let (address, mut packed) = (hip.symbol(HIP_MARKER)?, 0);
    // SAFETY: hip_runtime_api.h has declared the function so in every version.
    let status = unsafe { transmute::<NonNull<c_void>, GetVersion>(address)(&mut packed) };
    let packed = u32::try_from(packed).ok().filter(|_| status == 0)?;
    Some(Version::new(
        packed / 10_000_000,
        packed / 100_000 % 100,
        packed % 100_000,
    ))
}

fn miopen_version(miopen: &Mapped) -> Option<Version> {
    type GetVersion = unsafe extern "C" fn(*mut usize, *mut usize, *mut usize) -> c_int;
    let (address, [mut major, mut minor, mut patch]) =
        (miopen.symbol(c"miopenGetVersion")?, [0; 3]);
    // SAFETY: miopen.h has declared the function so in every version.
    let status = unsafe {
        transmute::<NonNull<c_void>, GetVersion>(address)(&mut major, &mut minor, &mut patch)
    };
    (status == 0).then(|| Version::new(major as u32, minor as u32, patch as u32))
}

/// The C API has no version function, but the C++ library's soname packs 2.14.0 as 2014000.
fn migraphx_version(c_api: &Path) -> Option<Version> {
    let folder = c_api.canonicalize().ok()?.parent()?.to_owned();
    let packed = *library_files(&[folder.join("migraphx/lib"), folder], "migraphx")
        .first()?
        .numbers
        .first()?;
    Some(Version::new(
        packed / 1_000_000,
        packed / 1000 % 1000,
        packed % 1000,
    ))
}
