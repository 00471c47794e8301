//! Reading files, which are checked before MIGraphX sees them.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use hip::Device;
use migraphx_sys::migraphx_program_t;

use super::envelope::{self, Contents, Notes};
use super::json;
use crate::error::{Error, Result, bail, ensure};
use crate::ffi::mxr::{self, Node};
use crate::ffi::target::Placement;
use crate::program::Program;
use crate::run::CompiledProgram;
use crate::value::{Argument, Storage, saved_tensor};

impl Program {
    /// Loads a program that is not compiled, which this crate or AMD's tools saved as .mxr or JSON.
    ///
    /// A forged file can hold machine code, which compiling and running the program would execute.
    /// Trust the file as you would a library.
    ///
    /// # Errors
    ///
    /// [`InvalidFile`](crate::ErrorKind::InvalidFile) if the file is damaged or compiled, and
    /// [`StaleFile`](crate::ErrorKind::StaleFile) if a newer release of this crate wrote it.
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
    /// This runs the machine code in the file, so trust the file as you would a library.
    ///
    /// # Errors
    ///
    /// [`StaleFile`](crate::ErrorKind::StaleFile) if it was compiled by another MIGraphX or for
    /// another GPU, and [`InvalidFile`](crate::ErrorKind::InvalidFile) if it is damaged or not
    /// compiled. In both cases, compile the model again.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Saved::open(path.as_ref())?.load_compiled(None)
    }

    /// As [`load`](Self::load), with the device for a `gpu` program. It runs the file's machine
    /// code too.
    pub fn load_on(path: impl AsRef<Path>, device: Device) -> Result<Self> {
        Saved::open(path.as_ref())?.load_compiled(Some(device))
    }

    /// Takes over a compiled C program. Its inputs are not checked for indices out of range.
    ///
    /// # Safety
    ///
    /// `raw` is a live program that nothing else uses or destroys, and running it causes no
    /// undefined behaviour. One for `gpu` is on the thread's current device. If it has a `loop`, it
    /// will not be saved.
    pub unsafe fn from_raw(raw: migraphx_program_t) -> Result<Self> {
        // SAFETY: the caller gives up the program.
        let mut program = unsafe { Program::from_raw(raw) }?;
        let contents = envelope::open(&program.saved()?)?;
        program.metadata = contents.metadata();
        let Some(target) = contents.target else {
            bail!(
                InvalidProgram,
                "the program is not compiled; use `Program::from_raw`"
            );
        };
        let placement = Placement::new(target, None, contents.offload_copy)?;
        // SAFETY: the saved form says what the program is compiled for, and the caller where it is.
        unsafe { Self::new(program, placement) }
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
            let (shape, pieces) = saved_tensor(Node(&saved))?;
            Self::from_storage(shape, Storage::from_vec(pieces.concat()))
        };
        decode().map_err(|error| error.context(path.display()))
    }
}

/// A file that has been checked.
pub(super) struct Saved<'p> {
    path: &'p Path,
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    file: File,
    contents: Contents,
}

impl<'p> Saved<'p> {
    pub(super) fn open(path: &'p Path) -> Result<Self> {
        let unreadable = |error| Error::io("read", path, error);
        let (mut file, mut bytes) = (File::open(path).map_err(unreadable)?, Vec::new());
        file.read_to_end(&mut bytes).map_err(unreadable)?;
        let check = || {
            if !bytes.trim_ascii_start().starts_with(b"{") {
                return envelope::open(&bytes);
            }
            let converted = json::to_message_pack(&bytes)?;
            let mut contents = envelope::open(&converted)?;
            contents.mended.get_or_insert(converted);
            Ok(contents)
        };
        let contents = check().map_err(|error| error.context(path.display()))?;
        Ok(Self {
            path,
            file,
            contents,
        })
    }

    pub(super) fn notes(&self) -> Option<&Notes> {
        self.contents.notes.as_ref()
    }

    /// A name for the very file that was checked, even if another has been renamed over it since.
    fn checked_file(&self) -> PathBuf {
        #[cfg(target_os = "linux")]
        return format!(
            "/proc/self/fd/{}",
            std::os::fd::AsRawFd::as_raw_fd(&self.file)
        )
        .into();
        #[cfg(not(target_os = "linux"))]
        return self.path.to_owned();
    }

    fn load(&self) -> Result<Program> {
        let handle = match &self.contents.mended {
            Some(mended) => mxr::from_bytes(mended),
            None => mxr::load(&self.checked_file()),
        };
        handle
            .and_then(|handle| Program::new(handle, self.contents.metadata()))
            .inspect(|program| program.metadata.log_warnings())
            .map_err(|error| error.context(self.path.display()))
    }

    pub(super) fn load_compiled(&self, device: Option<Device>) -> Result<CompiledProgram> {
        let (path, contents) = (self.path.display(), &self.contents);
        let Some(target) = contents.target else {
            bail!(
                InvalidFile,
                "{path} is not compiled; load it with `Program::load`"
            )
        };
        // MIGraphX only warns, and then runs kernels that were made for other operators.
        let (version, installed) = (&contents.version, mxr::full_version()?);
        ensure!(
            version == installed,
            StaleFile,
            "{path} was compiled by MIGraphX {version}, and this is {installed}; compile it again"
        );
        let placement = Placement::new(target, device, contents.offload_copy)?;
        let saved_arch = self.notes().and_then(|notes| notes.arch.as_ref());
        if let Some((device, saved)) = placement.device().zip(saved_arch) {
            let arch = device.arch()?;
            ensure!(
                *saved == arch,
                StaleFile,
                "{path} was compiled for {saved}, and {device} is {arch}; compile it again"
            );
        }
        // SAFETY: the file says what the program is compiled for, and it loads on that device.
        placement.load(|| unsafe { CompiledProgram::new(self.load()?, placement) })
    }
}
