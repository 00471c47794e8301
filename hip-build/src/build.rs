use std::{
    env,
    ffi::{OsStr, OsString},
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{
    archs, compiler,
    error::{Error, ErrorKind, Result},
};

/// The settings of a compilation. One value can compile any number of files.
///
/// Kernels are optimised (`-O3`) in every Cargo profile, unless a [`flag`](Self::flag) says otherwise.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Build {
    archs: Vec<String>,
    flags: Vec<OsString>,
    compiler: Option<PathBuf>,
    out_dir: Option<PathBuf>,
}

impl Build {
    /// Settings with no architecture yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an architecture, such as `gfx1100`, `gfx90a:xnack-` or `native`.
    ///
    /// `GPU_TARGETS` replaces the whole list, since whoever builds knows their own GPUs.
    pub fn arch(mut self, arch: impl Into<String>) -> Self {
        self.archs.push(arch.into());
        self
    }

    /// Adds each of these as [`arch`](Self::arch) does.
    pub fn archs(self, archs: impl IntoIterator<Item: Into<String>>) -> Self {
        archs.into_iter().fold(self, Self::arch)
    }

    /// Adds a folder to search for headers.
    pub fn include(self, folder: impl AsRef<Path>) -> Self {
        self.flag("-I").flag(folder.as_ref())
    }

    /// Defines a preprocessor macro.
    pub fn define(self, name: &str, value: impl std::fmt::Display) -> Self {
        self.flag(format!("-D{name}={value}"))
    }

    /// Adds one argument for `clang++`, such as `-ffast-math`.
    pub fn flag(mut self, flag: impl AsRef<OsStr>) -> Self {
        self.flags.push(flag.as_ref().to_owned());
        self
    }

    /// Uses this `clang++` instead of searching for one.
    pub fn compiler(mut self, clang: impl Into<PathBuf>) -> Self {
        self.compiler = Some(clang.into());
        self
    }

    /// Writes to this folder instead of Cargo's `OUT_DIR`.
    pub fn out_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.out_dir = Some(folder.into());
        self
    }

    /// Compiles the kernels of `source` into one code object for all the architectures.
    ///
    /// It becomes the file `name` in the output folder, whose path is returned.
    ///
    /// # Errors
    ///
    /// If there is no compiler or no architecture, or if the source does not compile.
    pub fn compile(&self, source: impl AsRef<Path>, name: impl AsRef<Path>) -> Result<PathBuf> {
        let output = self.output_file(name.as_ref())?;
        let mut clang = self.command()?;
        clang.arg("--cuda-device-only");
        compiler::run(clang, source.as_ref(), &output)?;
        Ok(output)
    }

    /// Compiles kernels and host code, as `hipcc -c` does, into the static library `name`, and has
    /// Cargo link it.
    ///
    /// This is for C++ that launches kernels with `<<<...>>>` or hands out their addresses. Such
    /// code calls the HIP runtime directly, so enable the feature `link` of `rocm` or `rocm-hip`.
    ///
    /// # Errors
    ///
    /// As for [`compile`](Self::compile), or if the archiver fails.
    pub fn compile_library(
        &self,
        sources: impl IntoIterator<Item: AsRef<Path>>,
        name: &str,
    ) -> Result<()> {
        let mut library = cc::Build::new();
        for (index, source) in sources.into_iter().enumerate() {
            let object = self.output_file(format!("{name}-{index}.o").as_ref())?;
            let mut clang = self.command()?;
            clang.arg("-c");
            if !cfg!(windows) {
                clang.arg("-fPIC");
            }
            compiler::run(clang, source.as_ref(), &object)?;
            library.object(object);
        }
        library.cpp(true).out_dir(self.output_folder()?);
        library.try_compile(name).map_err(|cause| {
            let message = format!("cannot make the library {name}: {cause}");
            Error::new(ErrorKind::Compilation, message)
        })
    }

    fn command(&self) -> Result<Command> {
        let archs = archs::select(&self.archs)?;
        let mut clang = Command::new(
            self.compiler
                .clone()
                .map_or_else(compiler::find_compiler, Ok)?,
        );
        clang.args(archs.iter().map(|arch| format!("--offload-arch={arch}")));
        clang.arg("-O3").args(&self.flags);
        Ok(clang)
    }

    fn output_folder(&self) -> Result<PathBuf> {
        let folder = self.out_dir.clone();
        folder
            .or_else(|| env::var_os("OUT_DIR").map(PathBuf::from))
            .ok_or_else(|| {
                Error::new(
                    ErrorKind::BadSetting,
                    "OUT_DIR is not set. Outside a build script, call `Build::out_dir`.",
                )
            })
    }

    fn output_file(&self, name: &Path) -> Result<PathBuf> {
        let file = self.output_folder()?.join(name);
        if let Some(folder) = file.parent() {
            fs::create_dir_all(folder).map_err(|cause| Error::io("create", folder, &cause))?;
        }
        Ok(file)
    }
}
