//! Compiling HIP source at run time, with hiprtc.

use std::collections::HashMap;
use std::ffi::{CString, c_char, c_int};
use std::ptr::{null, null_mut};

use hip_sys::{LoadError, Version, hiprtcProgram, hiprtcResult};

use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::ffi::{buffer_text, c_string, static_text};
use crate::temp_folder;

/// Calls a hiprtc function and turns its status into a [`Result`].
macro_rules! rtc {
    ($function:ident($($argument:expr),*)) => {
        check(stringify!($function), hip_sys::$function($($argument),*))
    };
}

fn check(function: &'static str, status: Result<hiprtcResult, LoadError>) -> Result<()> {
    let status = status?;
    let kind = match status {
        hiprtcResult::HIPRTC_SUCCESS => return Ok(()),
        hiprtcResult::HIPRTC_ERROR_OUT_OF_MEMORY => ErrorKind::OutOfMemory,
        _ => ErrorKind::Compile,
    };
    // SAFETY: hiprtc's error strings are static.
    let meaning = unsafe { static_text(hip_sys::hiprtcGetErrorString(status)) };
    Err(Error::from_call(kind, function, status.0 as i32, &meaning))
}

/// hiprtc's version.
#[doc(alias = "hiprtcVersion")]
pub fn rtc_version() -> Result<Version> {
    let (mut major, mut minor) = (0, 0);
    // SAFETY: the pointers are to locals.
    unsafe { rtc!(hiprtcVersion(&mut major, &mut minor)) }?;
    Ok(Version::new(major as u32, minor as u32, 0))
}

/// Settings for [`CodeObject::compile`](crate::CodeObject::compile) and
/// [`Module::compile_with`](crate::Module::compile_with).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct CompileOptions {
    file_name: Option<String>,
    arch: Option<String>,
    options: Vec<String>,
    headers: Vec<(String, String)>,
    name_expressions: Vec<String>,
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

    /// The compiler's arguments, with exactly one architecture, and that architecture.
    fn arguments(&self, device: Option<Device>) -> Result<(Vec<CString>, String)> {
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
                _ => others.push(option),
            }
        }
        let arch = arch.map_or_else(|| device.map_or_else(Device::current, Ok)?.arch(), Ok)?;
        let first = format!("--offload-arch={arch}");
        let arguments = [&first]
            .into_iter()
            .chain(others)
            .map(|option| c_string("a compiler option", option));
        Ok((arguments.collect::<Result<_>>()?, arch))
    }
}

fn unusable(text: &str, why: &str) -> Error {
    Error::new(
        ErrorKind::InvalidValue,
        format!("cannot compile with {text:?}: {why}"),
    )
}

/// The compiler writes each source to a file of this name in a folder of its own.
fn file_name(what: &str, name: &str) -> Result<CString> {
    if name
        .split(['/', '\\'])
        .any(|part| part.is_empty() || part == "..")
    {
        let message = format!("{what} is {name:?}, but must be a relative path without `..`");
        return Err(Error::new(ErrorKind::InvalidValue, message));
    }
    c_string(what, name)
}

fn pointers(strings: &[CString]) -> Vec<*const c_char> {
    strings.iter().map(|string| string.as_ptr()).collect()
}

pub(super) struct Output {
    pub(super) code: Vec<u8>,
    pub(super) log: String,
    pub(super) lowered_names: HashMap<String, String>,
}

struct Program(hiprtcProgram);

impl Program {
    fn new(source: &str, options: &CompileOptions) -> Result<Self> {
        // hiprtc refuses an empty text, which is a valid source or header.
        let text = |what, text: &str| c_string(what, if text.is_empty() { "\n" } else { text });
        let source = text("the source", source)?;
        let name = file_name(
            "the file name",
            options.file_name.as_deref().unwrap_or("kernel.hip"),
        )?;
        let names = options
            .headers
            .iter()
            .map(|(name, _)| file_name("a header's name", name))
            .collect::<Result<Vec<_>>>()?;
        let texts = options
            .headers
            .iter()
            .map(|(_, header)| text("a header", header))
            .collect::<Result<Vec<_>>>()?;
        let (mut name_list, mut text_list, mut raw) =
            (pointers(&names), pointers(&texts), null_mut());
        let (names, texts) = if names.is_empty() {
            (null_mut(), null_mut())
        } else {
            (name_list.as_mut_ptr(), text_list.as_mut_ptr())
        };
        // SAFETY: the strings outlive the call, which copies them, and both lists have this length.
        unsafe {
            rtc!(hiprtcCreateProgram(
                &mut raw,
                source.as_ptr(),
                name.as_ptr(),
                name_list.len() as c_int,
                texts,
                names
            ))
        }?;
        Ok(Self(raw))
    }

    fn log(&self) -> Result<String> {
        let mut size = 0;
        // SAFETY: the program is alive, and the pointer is to a local.
        unsafe { rtc!(hiprtcGetProgramLogSize(self.0, &mut size)) }?;
        let mut log = vec![0; size + 1];
        // SAFETY: the buffer has the size that hiprtc asked for, and room for a NUL.
        unsafe { rtc!(hiprtcGetProgramLog(self.0, log.as_mut_ptr())) }?;
        Ok(buffer_text(&log).trim_end().to_owned())
    }

    fn code(&self) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the program is alive, and the pointer is to a local.
        unsafe { rtc!(hiprtcGetCodeSize(self.0, &mut size)) }?;
        let mut code = vec![0u8; size];
        // SAFETY: the buffer has the size that hiprtc asked for.
        unsafe { rtc!(hiprtcGetCode(self.0, code.as_mut_ptr().cast())) }?;
        Ok(code)
    }

    fn lowered_name(&self, expression: &CString) -> Result<String> {
        let mut name = null();
        // SAFETY: the program is alive, and so is the string that it returns.
        unsafe {
            rtc!(hiprtcGetLoweredName(self.0, expression.as_ptr(), &mut name))?;
            Ok(static_text(Ok(name)))
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the program is ours.
        let _ = unsafe { rtc!(hiprtcDestroyProgram(&mut self.0)) };
    }
}

/// Compiles for the architecture in `options`, or else that of `device`, or else the current one's.
pub(super) fn compile(
    source: &str,
    options: &CompileOptions,
    device: Option<Device>,
) -> Result<Output> {
    let (arguments, arch) = options.arguments(device)?;
    let program = Program::new(source, options)?;
    super::compiler::check_arch(&arch)?;
    let mut expressions = HashMap::new();
    for expression in &options.name_expressions {
        // hiprtc strips brackets from the end, and then reads a first character that may be gone.
        if expression.trim().is_empty() || expression.ends_with(')') {
            return Err(unusable(
                expression,
                "a name expression is a name such as `scale<float>`, not empty and with no parameter list",
            ));
        }
        expressions.insert(expression, c_string("a name expression", expression)?);
    }
    for expression in expressions.values() {
        // SAFETY: the program and the string are alive.
        unsafe { rtc!(hiprtcAddNameExpression(program.0, expression.as_ptr())) }?;
    }
    let mut list = pointers(&arguments);
    // SAFETY: the program and the strings are alive, and the length is the list's.
    let compiled = unsafe {
        rtc!(hiprtcCompileProgram(
            program.0,
            list.len() as c_int,
            list.as_mut_ptr()
        ))
    };
    let log = program.log();
    compiled.map_err(|error| {
        let error = match temp_folder::problem() {
            Some(problem) => error.context(problem).with_kind(ErrorKind::Io),
            None => error,
        };
        error
            .context(format_args!("cannot compile for {arch:?}"))
            .with_log(log.clone().unwrap_or_default())
    })?;
    let lowered_names = expressions
        .iter()
        .map(|(&name, expression)| Ok((name.clone(), program.lowered_name(expression)?)));
    Ok(Output {
        lowered_names: lowered_names.collect::<Result<_>>()?,
        code: program.code()?,
        log: log?,
    })
}
