//! Compiled device code that is fit to load.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::bundle;
use super::cache::{self, CacheOutcome};
use super::image::{Image, inspect};
use super::options::CompileOptions;
use super::rtc::Program;
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};

/// Compiled device code, which [`Module::load`](crate::Module::load) puts on a device. Clones share
/// the bytes.
#[derive(Clone)]
pub struct CodeObject(Arc<Contents>);

struct Contents {
    /// In words, since HIP reads the image's headers in place.
    words: Vec<u64>,
    len: usize,
    log: String,
    lowered_names: BTreeMap<String, String>,
    cache_outcome: Option<CacheOutcome>,
}

impl CodeObject {
    /// Compiles HIP source with hiprtc, by default for the current device.
    ///
    /// # Errors
    /// [`ErrorKind::Compile`], with the compiler's messages in [`Error::log`]. [`ErrorKind::Io`] if
    /// the temporary folder cannot be used, and [`ErrorKind::InvalidImage`] for a device
    /// constructor.
    #[doc(
        alias = "hiprtcCreateProgram",
        alias = "hiprtcCompileProgram",
        alias = "hiprtcDestroyProgram"
    )]
    pub fn compile(source: &str, options: &CompileOptions) -> Result<Self> {
        Self::compile_for(None, source, options)
    }

    pub(crate) fn compile_for(
        device: Option<Device>,
        source: &str,
        options: &CompileOptions,
    ) -> Result<Self> {
        let job = options.job(source, device)?;
        // This also loads the compiler, which the cache's key describes.
        let program = Program::new(&job)?;
        let (output, outcome) = match &options.cache {
            Some(folder) => cache::load_or(folder, &job, || program.compile(&job))
                .map(|(output, outcome)| (output, Some(outcome)))?,
            None => (program.compile(&job)?, None),
        };
        if inspect(&output.code)?.runs_on_load {
            let message = "the source has a device constructor or destructor, which would run with no `unsafe` launch; make it a kernel";
            return Err(Error::new(ErrorKind::InvalidImage, message));
        }
        Ok(Self::new(
            &output.code,
            output.log,
            output.lowered_names,
            outcome,
        ))
    }

    /// A code object or an offload bundle, compressed or not, as hiprtc or `hipcc --genco` wrote it.
    ///
    /// # Safety
    /// Apart from that, the bytes are as a compiler wrote them, and any device constructors in them
    /// are sound: HIP trusts an image's relocations and metadata as it would a shared library's.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidImage`] for a truncated image, or a file of another kind.
    pub unsafe fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let bytes = bundle::expand(bytes)?;
        match bundle::entries(&bytes)? {
            Some(entries) => (entries.iter().filter(|entry| !entry.is_spirv()))
                .try_for_each(|entry| inspect(entry.code).map(drop))?,
            None => drop(inspect(&bytes)?),
        }
        Ok(Self::new(&bytes, String::new(), BTreeMap::new(), None))
    }

    /// As [`from_bytes`](Self::from_bytes), from a file.
    ///
    /// # Safety
    /// As for `from_bytes`.
    ///
    /// # Errors
    /// Also [`ErrorKind::Io`] if the file cannot be read.
    pub unsafe fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes =
            std::fs::read(path).map_err(|error| Error::new(ErrorKind::Io, error.to_string()));
        // SAFETY: the caller vouches for the file.
        bytes
            .and_then(|bytes| unsafe { Self::from_bytes(&bytes) })
            .map_err(|error| error.context(path.display()))
    }

    fn new(
        bytes: &[u8],
        log: String,
        lowered_names: BTreeMap<String, String>,
        cache_outcome: Option<CacheOutcome>,
    ) -> Self {
        let mut words = vec![0; bytes.len().div_ceil(size_of::<u64>())];
        bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
        Self(Arc::new(Contents {
            words,
            len: bytes.len(),
            log,
            lowered_names,
            cache_outcome,
        }))
    }

    /// The one code object to load on a device of `arch`, and what is in it. HIP is never given a
    /// bundle, so what it loads is what was checked.
    pub(crate) fn image_for(&self, arch: &str) -> Result<(&[u8], Image)> {
        let code = match bundle::entries(self.as_bytes())? {
            Some(entries) => bundle::choose(&entries, arch)?,
            None => self.as_bytes(),
        };
        Ok((code, inspect(code)?))
    }

    /// The image, never compressed, to save for [`from_bytes`](Self::from_bytes).
    #[doc(alias = "hiprtcGetCode", alias = "hiprtcGetCodeSize")]
    pub fn as_bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.0.words)[..self.0.len]
    }

    /// The compiler's warnings.
    #[doc(alias = "hiprtcGetProgramLog", alias = "hiprtcGetProgramLogSize")]
    pub fn log(&self) -> &str {
        &self.0.log
    }

    /// What the [cache](CompileOptions::cache) did, if there was one.
    pub fn cache_outcome(&self) -> Option<&CacheOutcome> {
        self.0.cache_outcome.as_ref()
    }

    /// The symbol for one of the [name expressions](CompileOptions::name_expression).
    #[doc(alias = "hiprtcGetLoweredName")]
    pub fn lowered_name(&self, expression: &str) -> Option<&str> {
        self.0.lowered_names.get(expression).map(String::as_str)
    }
}

impl fmt::Debug for CodeObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CodeObject")
            .field("bytes", &self.0.len)
            .finish_non_exhaustive()
    }
}
