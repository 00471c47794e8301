//! Reading files, which are checked before MIGraphX sees them.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use hip::Device;
use tempfile::NamedTempFile;

use super::envelope::{self, Contents, Notes};
use super::json;
use crate::error::{Error, Result, bail, ensure};
use crate::ffi::mxr::{self, Node};
use crate::program::target::Placement;
use crate::program::{Metadata, Program};
use crate::run::CompiledProgram;
use crate::value::{Argument, Storage};

impl Program {
    /// Loads a program that is not compiled, which this crate or AMD's tools saved as .mxr or JSON.
    #[doc(alias = "migraphx_load")]
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let saved = Saved::open(path.as_ref())?;
        if let Some(target) = saved.contents.target {
            bail!(
                InvalidFile,
                "{} is compiled for `{target}`; load it with `CompiledProgram::load`",
                saved.path.display()
            );
        }
        saved.load()
    }
}

impl CompiledProgram {
    /// Loads a compiled program that this crate or AMD's tools saved. One for `gpu` goes to the
    /// thread's current device, and takes the kind of memory that it was compiled for.
    ///
    /// The file holds machine code, so trust it as you would a library.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Saved::open(path.as_ref())?.load_compiled(None)
    }

    /// As [`load`](Self::load), with the device for a `gpu` program.
    pub fn load_on(path: impl AsRef<Path>, device: Device) -> Result<Self> {
        Saved::open(path.as_ref())?.load_compiled(Some(device))
    }
}

impl Argument<'static> {
    /// Loads a tensor that [`save`](Self::save) or MIGraphX wrote.
    #[doc(alias = "migraphx_argument_load")]
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = mxr::read(path)?;
        let decode = || {
            let (saved, _) = mxr::decode(&bytes)?;
            let (shape, pieces) = Node(&saved).tensor()?;
            let data = if shape.elements() == 0 {
                Vec::new()
            } else {
                pieces.concat()
            };
            Self::from_storage(shape, Storage::from_vec(data))
        };
        decode().map_err(|error| error.context(path.display()))
    }
}

/// A file that has been checked.
pub(super) struct Saved<'p> {
    path: &'p Path,
    source: Source,
    contents: Contents,
}

enum Source {
    Original(#[cfg_attr(not(target_os = "linux"), expect(dead_code))] File),
    /// JSON, in MIGraphX's other form.
    Converted(NamedTempFile),
}

impl<'p> Saved<'p> {
    pub(super) fn open(path: &'p Path) -> Result<Self> {
        let unreadable = |error| Error::io("read", path, error);
        let (mut file, mut bytes) = (File::open(path).map_err(unreadable)?, Vec::new());
        file.read_to_end(&mut bytes).map_err(unreadable)?;
        let check = move || {
            let mut source = Source::Original(file);
            if bytes.trim_ascii_start().starts_with(b"{") {
                let converted = mxr::scratch_file()?;
                bytes = json::to_message_pack(&bytes)?;
                mxr::write(converted.path(), &bytes)?;
                source = Source::Converted(converted);
            }
            Ok(Self {
                path,
                source,
                contents: envelope::open(&bytes)?,
            })
        };
        check().map_err(|error: Error| error.context(path.display()))
    }

    pub(super) fn notes(&self) -> Option<&Notes> {
        self.contents.notes.as_ref()
    }

    /// A name for the very file that was checked, even if another has been renamed over it since.
    fn checked_file(&self) -> PathBuf {
        match &self.source {
            Source::Converted(file) => file.path().to_owned(),
            #[cfg(target_os = "linux")]
            Source::Original(file) => {
                format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file)).into()
            }
            #[cfg(not(target_os = "linux"))]
            Source::Original(_) => self.path.to_owned(),
        }
    }

    fn load(&self) -> Result<Program> {
        let rules = self
            .notes()
            .map(|notes| notes.rules.clone())
            .unwrap_or_default();
        let metadata = Metadata {
            rules,
            operators: None,
            loop_order: Some(self.contents.loop_order.clone()),
        };
        mxr::load(&self.checked_file())
            .and_then(|handle| Program::new(handle, metadata))
            .map_err(|error| error.context(self.path.display()))
    }

    pub(super) fn load_compiled(&self, device: Option<Device>) -> Result<CompiledProgram> {
        let (
            path,
            Contents {
                version,
                target,
                offload_copy,
                ..
            },
        ) = (self.path.display(), &self.contents);
        let Some(target) = *target else {
            bail!(
                InvalidFile,
                "{path} is not compiled; load it with `Program::load`"
            )
        };
        // MIGraphX only warns, and then runs kernels that were made for other operators.
        let installed = mxr::full_version()?;
        ensure!(
            version == installed,
            StaleFile,
            "{path} was compiled by MIGraphX {version}, and this is {installed}; compile it again"
        );
        let placement = Placement::new(target, device, *offload_copy)?;
        if let (Some(device), Some(saved)) = (
            placement.device(),
            self.notes().and_then(|notes| notes.arch.as_ref()),
        ) {
            let arch = device.arch()?;
            ensure!(
                *saved == arch,
                StaleFile,
                "{path} was compiled for {saved}, and {device} is {arch}; compile it again"
            );
        }
        let _current = placement.enter()?;
        // SAFETY: the file says what the program is compiled for, and it loads on the current device.
        unsafe { CompiledProgram::new(self.load()?, placement) }
    }
}
