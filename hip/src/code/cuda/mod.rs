//! What ordinary CUDA source expects, and a run-time compiler does not have.

use super::job::Job;

const STANDARD: &str = "cuda_source/standard.h";
const BUILTINS: &str = "cuda_source/builtins.h";

/// Headers for every compiler, besides the [`EMPTY`] ones.
const COMMON: [(&str, &str); 2] = [
    (STANDARD, include_str!("standard.h")),
    ("limits", include_str!("limits.h")),
];

/// What these declare is built in, or in `standard.h`.
const EMPTY: &str = "assert.h cassert float.h cfloat limits.h climits math.h cmath stddef.h cstddef \
    stdint.h cstdint stdio.h cstdio stdlib.h cstdlib cuda.h cuda_runtime.h cuda_runtime_api.h \
    device_launch_parameters.h";

/// Headers that CUDA's own toolkit has.
const FOR_AMD: [(&str, &str); 6] = [
    (BUILTINS, include_str!("builtins.h")),
    ("cuda_source/warp_names.h", include_str!("warp_names.h")),
    ("cuda_fp16.h", ""),
    ("cuda_bf16.h", include_str!("bf16.h")),
    ("cuda_fp8.h", include_str!("fp8.h")),
    (
        "cuda/std/limits",
        "#include <limits>\nnamespace cuda { namespace std { using ::std::numeric_limits; } }",
    ),
];

/// Adds the headers, except those that the user has given.
pub(super) fn supply(job: &mut Job) {
    let is_amd = job.arch.starts_with("gfx");
    let empty = EMPTY.split(' ').map(|name| (name, ""));
    let for_amd = FOR_AMD.into_iter().filter(|_| is_amd);
    for (name, text) in COMMON.into_iter().chain(empty).chain(for_amd) {
        if job.headers.iter().all(|(own, _)| own != name) {
            job.headers.push((name.to_owned(), text.to_owned()));
        }
    }
    let mut prelude = format!("#include \"{STANDARD}\"\n");
    if is_amd {
        prelude += &format!("#include \"{BUILTINS}\"\n");
    }
    // A byte order mark is allowed only at the very start.
    let source = job.source.trim_start_matches('\u{feff}');
    job.source = format!("{prelude}#line 1\n{source}");

    // The default of nvcc and NVRTC, where hiprtc 6 has C++14.
    let names_standard = |option: &String| option.trim_start_matches('-').starts_with("std=");
    if !job.options.iter().any(names_standard) {
        job.options.push("-std=c++17".to_owned());
    }
    job.system_headers = true;
}
