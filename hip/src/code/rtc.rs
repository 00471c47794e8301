//! Compiling HIP source at run time, with hiprtc.

use std::ffi::{CString, c_char, c_int};
use std::ptr::{null, null_mut};

use hip_sys::{LoadError, Version, hiprtcProgram, hiprtcResult};

use super::job::{Job, Output};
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

/// The installation's own header folder, in which hiprtc does not always look.
fn hip_headers() -> Option<String> {
    let library = hip_sys::library().ok()?.path();
    let mut folders = library
        .ancestors()
        .skip(2)
        .take(2)
        .map(|root| root.join("include"));
    let found = folders.find(|folder| folder.join("hip").is_dir())?;
    found.into_os_string().into_string().ok()
}

pub(super) struct Program(hiprtcProgram);

impl Program {
    pub(super) fn new(job: &Job) -> Result<Self> {
        // hiprtc refuses an empty text, which is a valid source or header.
        let text = |what, text: &str| c_string(what, if text.is_empty() { "\n" } else { text });
        let source = text("the source", &job.source)?;
        let name = file_name("the file name", &job.file_name)?;
        let names = job
            .headers
            .iter()
            .map(|(name, _)| file_name("a header's name", name))
            .collect::<Result<Vec<_>>>()?;
        let texts = job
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

    /// `job` is the one that the program was made from.
    pub(super) fn compile(self, job: &Job) -> Result<Output> {
        let arch = &job.arch;
        super::compiler::check_arch(arch)?;
        let first = format!("--offload-arch={arch}");
        let system = job.system_headers.then(hip_headers).flatten();
        let last = system.map(|folder| format!("-idirafter{folder}"));
        let arguments = ([&first].into_iter().chain(&job.options).chain(&last))
            .map(|option| c_string("a compiler option", option))
            .collect::<Result<Vec<_>>>()?;
        let expressions = (job.name_expressions.iter())
            .map(|expression| c_string("a name expression", expression))
            .collect::<Result<Vec<_>>>()?;
        for expression in &expressions {
            // SAFETY: the program and the string are alive.
            unsafe { rtc!(hiprtcAddNameExpression(self.0, expression.as_ptr())) }?;
        }
        let mut list = pointers(&arguments);
        let (count, list) = (list.len() as c_int, list.as_mut_ptr());
        // SAFETY: the program and the strings are alive, and the count is the list's.
        let compiled = unsafe { rtc!(hiprtcCompileProgram(self.0, count, list)) };
        let log = self.log();
        compiled.map_err(|error| {
            let error = match temp_folder::problem() {
                Some(problem) => error.context(problem).with_kind(ErrorKind::Io),
                None => error,
            };
            error
                .context(format_args!("cannot compile for {arch:?}"))
                .with_log(log.clone().unwrap_or_default())
        })?;
        let lowered_names = (job.name_expressions.iter().zip(&expressions))
            .map(|(name, expression)| Ok((name.clone(), self.lowered_name(expression)?)));
        Ok(Output {
            lowered_names: lowered_names.collect::<Result<_>>()?,
            code: self.code()?,
            log: log?,
        })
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
