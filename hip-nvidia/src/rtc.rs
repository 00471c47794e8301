//! hiprtc over NVRTC. The code that it gives is a cubin.

use std::{
    convert::identity,
    ffi::{CStr, CString, c_char, c_int},
    slice,
};

use hip_sys::{hiprtcProgram, hiprtcResult};

use crate::cuda::{NOT_SUPPORTED, Outcome, toolkits};

/// The statuses have the same numbers.
fn finish(outcome: Outcome) -> hiprtcResult {
    match outcome {
        Ok(()) => hiprtcResult::HIPRTC_SUCCESS,
        Err(NOT_SUPPORTED) => hiprtcResult::HIPRTC_ERROR_INTERNAL_ERROR,
        Err(code) => hiprtcResult(code),
    }
}

/// NVRTC's spelling of one of clang's options, or `None` for one that it has no need of.
fn translate(option: &CStr) -> Option<CString> {
    let text = option.to_bytes();
    let architecture = [&b"--offload-arch="[..], b"--gpu-architecture="]
        .iter()
        .find_map(|flag| text.strip_prefix(*flag));
    match (architecture, text) {
        (Some(name), _) => CString::new([b"--gpu-architecture=", name].concat()).ok(),
        // NVRTC always optimises, and refuses the flag.
        (_, [b'-', b'O', ..]) => None,
        (_, b"-ffast-math") => Some(c"--use_fast_math".into()),
        _ => Some(option.into()),
    }
}

/// Lets `#include` find the toolkit's headers, as hiprtc finds HIP's.
fn toolkit_headers() -> impl Iterator<Item = CString> {
    let folders = toolkits().chain(["/usr/local/cuda".into(), "/usr".into()]);
    let found = folders
        .map(|toolkit| toolkit.join("include"))
        .find(|folder| folder.join("cuda_fp16.h").is_file());
    // CUDA 13 moved the C++ library down a folder.
    let both = found
        .into_iter()
        .flat_map(|folder| [folder.join("cccl"), folder]);
    both.filter_map(|folder| CString::new(format!("-I{}", folder.to_str()?)).ok())
}

export! {
    -> hiprtcResult, through finish {
        fn hiprtcVersion(major: *mut c_int, minor: *mut c_int) { cu!(rtc nvrtcVersion(major, minor)) }
        fn hiprtcCreateProgram(program: *mut hiprtcProgram, source: *const c_char, name: *const c_char, header_count: c_int, headers: *const *const c_char, header_names: *const *const c_char) {
            cu!(rtc nvrtcCreateProgram(program.cast(), source, name, header_count, headers, header_names))
        }
        fn hiprtcDestroyProgram(program: *mut hiprtcProgram) { cu!(rtc nvrtcDestroyProgram(program.cast())) }
        fn hiprtcAddNameExpression(program: hiprtcProgram, expression: *const c_char) { cu!(rtc nvrtcAddNameExpression(program.cast(), expression)) }
        fn hiprtcCompileProgram(program: hiprtcProgram, count: c_int, options: *const *const c_char) {
            let options = if count > 0 { slice::from_raw_parts(options, count as usize) } else { &[] };
            let translated = options.iter().filter_map(|&option| translate(CStr::from_ptr(option)));
            let translated: Vec<_> = translated.chain(toolkit_headers()).collect();
            let pointers: Vec<_> = translated.iter().map(|option| option.as_ptr()).collect();
            cu!(rtc nvrtcCompileProgram(program.cast(), pointers.len() as c_int, pointers.as_ptr()))
        }
        fn hiprtcGetLoweredName(program: hiprtcProgram, expression: *const c_char, name: *mut *const c_char) {
            cu!(rtc nvrtcGetLoweredName(program.cast(), expression, name))
        }
        fn hiprtcGetProgramLogSize(program: hiprtcProgram, size: *mut usize) { cu!(rtc nvrtcGetProgramLogSize(program.cast(), size)) }
        fn hiprtcGetProgramLog(program: hiprtcProgram, log: *mut c_char) { cu!(rtc nvrtcGetProgramLog(program.cast(), log)) }
        fn hiprtcGetCodeSize(program: hiprtcProgram, size: *mut usize) { cu!(rtc nvrtcGetCUBINSize(program.cast(), size)) }
        fn hiprtcGetCode(program: hiprtcProgram, code: *mut c_char) { cu!(rtc nvrtcGetCUBIN(program.cast(), code)) }
    }
    -> *const c_char, through identity {
        fn hiprtcGetErrorString(status: hiprtcResult) {
            match status {
                hiprtcResult::HIPRTC_SUCCESS => c"NVRTC_SUCCESS",
                hiprtcResult::HIPRTC_ERROR_OUT_OF_MEMORY => c"NVRTC_ERROR_OUT_OF_MEMORY",
                hiprtcResult::HIPRTC_ERROR_INVALID_INPUT => c"NVRTC_ERROR_INVALID_INPUT",
                hiprtcResult::HIPRTC_ERROR_INVALID_OPTION => c"NVRTC_ERROR_INVALID_OPTION",
                hiprtcResult::HIPRTC_ERROR_COMPILATION => c"NVRTC_ERROR_COMPILATION",
                hiprtcResult::HIPRTC_ERROR_BUILTIN_OPERATION_FAILURE => c"NVRTC_ERROR_BUILTIN_OPERATION_FAILURE",
                hiprtcResult::HIPRTC_ERROR_NAME_EXPRESSION_NOT_VALID => c"NVRTC_ERROR_NAME_EXPRESSION_NOT_VALID",
                _ => c"NVRTC_ERROR",
            }
            .as_ptr()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_get_nvrtc_s_spelling() {
        assert_eq!(
            translate(c"--offload-arch=sm_90").as_deref(),
            Some(c"--gpu-architecture=sm_90")
        );
        assert_eq!(translate(c"-DN=4").as_deref(), Some(c"-DN=4"));
        assert_eq!(translate(c"-O3"), None);
    }
}
