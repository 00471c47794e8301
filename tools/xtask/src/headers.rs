//! The C headers that the bindings come from.

use std::fs;

use anyhow::Result;
use tempfile::TempDir;

pub(crate) struct HeaderSet {
    /// The library's name, or `None` where only types are bound.
    pub(crate) library: Option<&'static str>,
    /// The folder that gets `types.rs` and `functions.rs`.
    pub(crate) output: &'static str,
    pub(crate) includes: &'static [&'static str],
    pub(crate) language: &'static str,
    /// What the headers lack when they are read as C.
    pub(crate) prelude: &'static str,
    /// The headers whose declarations are bound, as a regular expression.
    pub(crate) files: &'static str,
    /// If not empty, only these types are bound, with enums as plain constants.
    pub(crate) only_types: &'static [&'static str],
    /// Types that another crate defines. Each is a pointer.
    pub(crate) imports: &'static [&'static str],
    /// Whether Debian has the headers for ROCm 6 too.
    pub(crate) in_rocm_6: bool,
}

const fn library(
    name: &'static str,
    output: &'static str,
    includes: &'static [&'static str],
    files: &'static str,
) -> HeaderSet {
    HeaderSet {
        library: Some(name),
        output,
        includes,
        language: "c",
        prelude: "",
        files,
        only_types: &[],
        imports: &["hip_sys::hipStream_t"],
        in_rocm_6: true,
    }
}

pub(crate) const HEADER_SETS: &[HeaderSet] = &[
    HeaderSet {
        imports: &[],
        ..library(
            "HIP and hiprtc",
            "hip-sys/src",
            &["hip/hip_runtime_api.h", "hip/hiprtc.h"],
            r".*/hip/(hip_runtime_api|hiprtc|\w+_types|amd_detail/amd_hip_runtime_pt_api)\.h",
        )
    },
    HeaderSet {
        // The header does not parse as C.
        language: "c++",
        ..library(
            "MIOpen",
            "miopen-sys/src",
            &["miopen/miopen.h"],
            r".*/miopen/miopen\.h",
        )
    },
    HeaderSet {
        imports: &[],
        ..library(
            "MIGraphX",
            "migraphx-sys/src",
            &["migraphx/migraphx.h"],
            r".*/migraphx/migraphx\.h",
        )
    },
    HeaderSet {
        imports: &["hip_sys::hipEvent_t", "hip_sys::hipStream_t"],
        ..library(
            "rocBLAS",
            "extras/rocblas-sys/src",
            &["rocblas/rocblas.h"],
            r".*/include/rocblas/.*\.h",
        )
    },
    HeaderSet {
        prelude: "typedef struct __half { unsigned short bits; } __half;",
        ..library(
            "rocRAND",
            "extras/rocrand-sys/src",
            &["rocrand/rocrand.h"],
            r".*/include/rocrand/.*\.h",
        )
    },
    library(
        "hipFFT",
        "extras/hipfft-sys/src",
        &["hipfft/hipfft.h"],
        r".*/include/hipfft/.*\.h",
    ),
    HeaderSet {
        imports: &[],
        ..library(
            "roctx",
            "extras/roctx-sys/src",
            &["roctracer/roctx.h"],
            r".*/roctracer/roctx\.h",
        )
    },
    HeaderSet {
        in_rocm_6: false,
        ..library(
            "RCCL",
            "extras/rccl-sys/src",
            &["rccl/rccl.h"],
            r".*/rccl/rccl\.h",
        )
    },
    HeaderSet {
        library: None,
        output: "tools/softgpu/src/hsa",
        includes: &[
            "hsa/hsa_ext_amd.h",
            "hsa/amd_hsa_queue.h",
            "hsa/amd_hsa_signal.h",
        ],
        language: "c",
        prelude: "",
        files: "",
        only_types: &[
            "hsa_(status|agent|isa|extension|profile|device_type|symbol_kind|dim3|pitched_ptr)_t",
            "hsa_(system|agent|isa|executable_symbol)_info_t",
            "hsa_(signal_condition|wait_state|queue_type|queue_feature|packet_type)_t",
            "hsa_(kernel_dispatch|barrier_and)_packet_t",
            "hsa_amd_(agent|pointer|memory_pool|agent_memory_pool|memory_pool_link)_info_t",
            "hsa_amd_(segment|memory_pool_access|memory_pool_global_flag)_t",
            "hsa_amd_(event|memory_fault_reason|memory_access_desc|agent_memory_properties)_t",
            "hsa_amd_(packet_type|barrier_value_packet)_t",
            "amd_(queue|signal|signal_kind)_t",
        ],
        imports: &[],
        in_rocm_6: true,
    },
];

impl HeaderSet {
    pub(crate) fn source(&self) -> String {
        let includes = self.includes.iter();
        let includes: String = includes
            .map(|header| format!("#include <{header}>\n"))
            .collect();
        format!("#ifndef __cplusplus\n{}\n#endif\n{includes}", self.prelude)
    }
}

/// A scratch folder and the compiler flags that all the headers need.
pub(crate) fn compiler_setup() -> Result<(TempDir, Vec<String>)> {
    let scratch = tempfile::tempdir()?;
    // migraphx.h includes this visibility macro from a private folder of another package.
    fs::create_dir_all(scratch.path().join("migraphx/api"))?;
    fs::write(
        scratch.path().join("migraphx/api/export.h"),
        "#define MIGRAPHX_C_EXPORT\n",
    )?;
    let include = format!("-I{}", scratch.path().display());
    Ok((
        scratch,
        vec![
            include,
            "-D__HIP_PLATFORM_AMD__".into(),
            "-DMIOPEN_BETA_API=1".into(),
        ],
    ))
}
