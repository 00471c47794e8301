use std::{
    ffi::{CStr, c_int, c_void},
    mem::transmute,
    path::{Path, PathBuf},
    ptr::NonNull,
    sync::OnceLock,
};

use crate::{
    component::{Component, HipUse, VersionSource},
    error::{Error, ErrorKind},
    installation::{Installation, installation, is_same_file, unsupported},
    layout::{LibraryFile, library_files},
    process::{HIP_MARKER, Mapped, file_holding, loaded_hip},
    search::{may_be_supported, unsupported_version},
    version::{Version, leading_numbers},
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
/// Those of [`installation`]. Also [`ErrorKind::NotFound`] if it lacks the library,
/// [`ErrorKind::LoadFailed`], [`ErrorKind::UnsupportedVersion`], and [`ErrorKind::Conflict`] if the
/// library was built for another HIP.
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

    /// Its own version, if it or its file's name tells.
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
        let (installation, record) = (installation()?, component.record());
        let file = installation.file(component)?;
        // The system resolves a dependency to the loaded library of that soname, if there is
        // one. Loading ours first keeps another installation on the search path out.
        match record.hip {
            HipUse::Part if component == Component::Hip => {
                require_our_hip(installation, loaded_hip(), "this process has loaded")?;
                pin_compiler(installation);
                // MIOpen 7 and MIGraphX's gpu target depend on it. HIP works without it.
                let _ = installation
                    .file(Component::Hiprtc)
                    .and_then(|hiprtc| Mapped::open(&hiprtc.path));
            }
            HipUse::Part => pin_compiler(installation),
            HipUse::Needed => _ = open(Component::Hip)?,
            // Mapped, but not started.
            HipUse::Optional if loaded_hip().is_none() => {
                _ = Mapped::open(&installation.hip().path)
            }
            HipUse::Optional => {}
        }
        for stem in record.companions {
            if let Some(companion) = library_files(installation.library_folders(), stem).first() {
                installation.require_built_for_our_hip(&companion.path)?;
                Mapped::open(&companion.path)?;
            }
        }
        let mapped = Mapped::open(&file.path)?;
        if record.hip != HipUse::Part {
            let its_hip = mapped.symbol(HIP_MARKER).and_then(file_holding);
            require_our_hip(
                installation,
                its_hip,
                &format!("{} uses", file.path.display()),
            )?;
        }

        let mut version = version_from(&record.version, &mapped, &file);
        if component == Component::Hip {
            version = version.or_else(|| version_from(&VersionSource::FileName, &mapped, &file));
            let numbers = version.map_or(file.numbers, |version| {
                vec![version.major(), version.minor()]
            });
            if !may_be_supported(&numbers) {
                return Err(unsupported_version(&file.path, &numbers));
            }
        } else if let Some(major) = version.map(Version::major)
            && !record.majors.contains(&major)
        {
            return Err(unsupported(
                component,
                &file.path,
                "major version",
                major,
                &record.majors,
            ));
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
    match other {
        Some(other) if !is_same_file(&other, &installation.hip().path) => {
            Err(installation.conflict(format_args!("{user} {}", other.display())))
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

fn version_from(source: &VersionSource, library: &Mapped, file: &LibraryFile) -> Option<Version> {
    type Address = NonNull<c_void>;
    type Packed = unsafe extern "C" fn(*mut c_int) -> c_int;
    type Parts = unsafe extern "C" fn(*mut usize, *mut usize, *mut usize) -> c_int;
    type Text = unsafe extern "C" fn(*mut u8, usize) -> c_int;

    let unpack =
        |packed: u32, major, minor| vec![packed / major, packed % major / minor, packed % minor];
    let succeeded = |status| (status == 0).then_some(());
    let numbers = match *source {
        VersionSource::FileName => file.numbers.clone(),
        VersionSource::Packed(name, major, minor) => {
            let mut packed = 0;
            // SAFETY: the table gives the function's signature, which no version has changed.
            succeeded(unsafe { transmute::<Address, Packed>(library.symbol(name)?)(&mut packed) })?;
            unpack(packed.try_into().ok()?, major, minor)
        }
        VersionSource::Parts(name) => {
            let mut parts = [0; 3];
            let [major, minor, patch] = &mut parts;
            // SAFETY: as above.
            succeeded(unsafe {
                transmute::<Address, Parts>(library.symbol(name)?)(major, minor, patch)
            })?;
            parts.map(|part| part as u32).into()
        }
        VersionSource::Text(name) => {
            let mut text = [0; 256];
            // SAFETY: as above, and the length is the buffer's.
            succeeded(unsafe {
                transmute::<Address, Text>(library.symbol(name)?)(text.as_mut_ptr(), text.len())
            })?;
            leading_numbers(CStr::from_bytes_until_nul(&text).ok()?.to_str().ok()?)
        }
        VersionSource::Sibling(stem) => {
            let folder = file.path.canonicalize().ok()?.parent()?.to_owned();
            let siblings = library_files(&[folder.join(stem).join("lib"), folder], stem);
            unpack(*siblings.first()?.numbers.first()?, 1_000_000, 1000)
        }
    };
    let patch = numbers.get(2).copied().unwrap_or(0);
    Some(Version::new(*numbers.first()?, *numbers.get(1)?, patch))
}
