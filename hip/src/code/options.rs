//! Settings for compiling.

use std::path::PathBuf;

use super::cuda;
use super::job::Job;
use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};

/// Settings for [`CodeObject::compile`](crate::CodeObject::compile) and
/// [`Module::compile_with`](crate::Module::compile_with).
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct CompileOptions {
    file_name: Option<String>,
    arch: Option<String>,
    options: Vec<String>,
    headers: Vec<(String, String)>,
    name_expressions: Vec<String>,
    cuda_source: bool,
    pub(super) cache: Option<PathBuf>,
}

impl CompileOptions {
    /// The compiler's defaults, for the device's architecture.
    pub fn new() -> Self {
        Self::default()
    }

    /// What the compiler's messages call the source: a name with no folder.
    pub fn file_name(mut self, name: impl Into<String>) -> Self {
        self.file_name = Some(name.into());
        self
    }

    /// The architecture to compile for, such as `gfx942`. Compiling then needs no device.
    pub fn arch(mut self, arch: impl Into<String>) -> Self {
        self.arch = Some(arch.into());
        self
    }

    /// Adds one compiler option, such as `-ffast-math`.
    pub fn option(mut self, option: impl Into<String>) -> Self {
        self.options.push(option.into());
        self
    }

    /// Defines a macro, as `-Dname=value` does.
    pub fn define(self, name: &str, value: impl std::fmt::Display) -> Self {
        self.option(format!("-D{name}={value}"))
    }

    /// Adds a folder in which `#include` looks, as `-I` does.
    pub fn include(self, folder: impl AsRef<std::path::Path>) -> Self {
        self.option(format!("-I{}", folder.as_ref().display()))
    }

    /// Makes `#include "name"` find `text`.
    pub fn header(mut self, name: impl Into<String>, text: impl Into<String>) -> Self {
        self.headers.push((name.into(), text.into()));
        self
    }

    /// Instantiates a C++ name such as `scale<float>`, by which the module then finds it.
    #[doc(alias = "hiprtcAddNameExpression")]
    pub fn name_expression(mut self, expression: impl Into<String>) -> Self {
        self.name_expressions.push(expression.into());
        self
    }

    /// Lets ordinary CUDA kernel source compile, on both platforms.
    ///
    /// It supplies what kernels use of the standard headers, such as `<stdint.h>`, `<cmath>` and
    /// `assert`. On AMD it also supplies `<cuda_fp16.h>`, `<cuda_bf16.h>`, `<cuda_fp8.h>` and the
    /// `_sync` warp functions, for which a wave of 64 acts as two warps of 32. bf16 and fp8 need
    /// HIP's or CUDA's headers to be installed. Inline PTX does not compile for AMD.
    pub fn cuda_source(mut self, on: bool) -> Self {
        self.cuda_source = on;
        self
    }

    /// Keeps the compiled code in `folder`, which is created if need be, and takes it from there
    /// while the source, its headers, these settings and the compiler stay the same.
    ///
    /// Processes can share the folder. A damaged entry is compiled again, and a folder that cannot
    /// be written is no error: [`cache_outcome`](crate::CodeObject::cache_outcome) tells.
    ///
    /// Entries are machine code that this process loads and runs, so only those whom you trust
    /// should be able to write there.
    pub fn cache(mut self, folder: impl Into<PathBuf>) -> Self {
        self.cache = Some(folder.into());
        self
    }

    /// The job for the architecture given here, or else that of `device`, or else the current one's.
    pub(super) fn job(&self, source: &str, device: Option<Device>) -> Result<Job> {
        let (mut arch, mut others) = (self.arch.clone(), Vec::new());
        for option in &self.options {
            // hiprtc takes the architecture from any option that has one of these in it.
            let names_arch = ["--offload-arch", "--gpu-architecture"]
                .iter()
                .any(|flag| option.contains(flag));
            match option.split_once('=') {
                Some(("--offload-arch" | "--gpu-architecture", name))
                    if arch.as_deref().is_none_or(|arch| arch == name) =>
                {
                    arch = Some(name.to_owned());
                }
                _ if names_arch => {
                    return Err(unusable(
                        option,
                        "give one architecture, with `CompileOptions::arch`",
                    ));
                }
                _ if option == "-fgpu-rdc" => {
                    return Err(unusable(option, "it gives bitcode, which cannot be loaded"));
                }
                _ => others.push(option.clone()),
            }
        }
        let arch = arch.map_or_else(|| device.map_or_else(Device::current, Ok)?.arch(), Ok)?;
        for expression in &self.name_expressions {
            // hiprtc strips brackets from the end, and then reads a first character that may be gone.
            if expression.trim().is_empty() || expression.ends_with(')') {
                return Err(unusable(
                    expression,
                    "a name expression is a name such as `scale<float>`, not empty and with no parameter list",
                ));
            }
        }
        let mut job = Job {
            source: source.to_owned(),
            file_name: self.file_name.as_deref().unwrap_or("kernel.hip").to_owned(),
            arch,
            options: others,
            system_headers: false,
            headers: self.headers.clone(),
            name_expressions: self.name_expressions.iter().cloned().collect(),
        };
        if self.cuda_source {
            cuda::supply(&mut job);
        }
        Ok(job)
    }
}

fn unusable(text: &str, why: &str) -> Error {
    Error::new(
        ErrorKind::InvalidValue,
        format!("cannot compile with {text:?}: {why}"),
    )
}
