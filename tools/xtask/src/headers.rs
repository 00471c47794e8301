//! The C headers that the bindings come from.

use std::fs;

use anyhow::Result;
use tempfile::TempDir;

pub(crate) struct HeaderSet {
    /// The folder that gets `types.rs` and `functions.rs`.
    pub(crate) output: &'static str,
    pub(crate) includes: &'static [&'static str],
    pub(crate) language: &'static str,
    /// The headers whose declarations are bound, as a regular expression.
    pub(crate) files: &'static str,
    /// If not empty, only these types are bound, with enums as plain constants.
    pub(crate) only_types: &'static [&'static str],
    /// Types that another crate defines.
    pub(crate) imports: &'static [&'static str],
    /// Whether functions are bound too, through the loader.
    pub(crate) functions: bool,
}

pub(crate) const HEADER_SETS: &[HeaderSet] = &[
    HeaderSet {
        output: "hip-sys/src",
        includes: &["hip/hip_runtime_api.h", "hip/hiprtc.h"],
        language: "c",
        files: r".*/hip/(hip_runtime_api|hiprtc|\w+_types|amd_detail/amd_hip_runtime_pt_api)\.h",
        only_types: &[],
        imports: &[],
        functions: true,
    },
    HeaderSet {
        output: "miopen-sys/src",
        includes: &["miopen/miopen.h"],
        // The header does not parse as C.
        language: "c++",
        files: r".*/miopen/miopen\.h",
        only_types: &[],
        imports: &["hip_sys::hipStream_t"],
        functions: true,
    },
    HeaderSet {
        output: "migraphx-sys/src",
        includes: &["migraphx/migraphx.h"],
        language: "c",
        files: r".*/migraphx/migraphx\.h",
        only_types: &[],
        imports: &[],
        functions: true,
    },
    HeaderSet {
        output: "tools/softgpu/src/hsa",
        includes: &[
            "hsa/hsa_ext_amd.h",
            "hsa/amd_hsa_queue.h",
            "hsa/amd_hsa_signal.h",
        ],
        language: "c",
        files: "",
        only_types: &[
            "hsa_(status|agent|isa|extension|profile|device_type|symbol_kind|dim3|pitched_ptr)_t",
            "hsa_(system|agent|isa|executable_symbol)_info_t",
            "hsa_(signal_condition|wait_state|queue_type|queue_feature|packet_type)_t",
            "hsa_(kernel_dispatch|barrier_and)_packet_t",
            "hsa_amd_(agent|pointer|memory_pool|agent_memory_pool|memory_pool_link)_info_t",
            "hsa_amd_(segment|memory_pool_access|memory_pool_global_flag)_t",
            "amd_(queue|signal|signal_kind)_t",
        ],
        imports: &[],
        functions: false,
    },
];

impl HeaderSet {
    pub(crate) fn source(&self) -> String {
        self.includes
            .iter()
            .map(|header| format!("#include <{header}>\n"))
            .collect()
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
