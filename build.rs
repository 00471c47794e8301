//! Compiles the `.hip` files of the tests and examples. For dependents it does nothing.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(hipcc)");
    #[cfg(feature = "test-kernels")]
    match compile_kernels() {
        Ok(()) => println!("cargo::rustc-cfg=hipcc"),
        // Not fatal: the example `doctor` has to build on the machines that it diagnoses.
        Err(error) => {
            if error.kind() != hip_build::ErrorKind::CompilerNotFound {
                for line in error.to_string().lines() {
                    println!("cargo::warning={line}");
                }
            }
            let text = error.to_string();
            let reason = text.lines().next().unwrap_or_default();
            println!("cargo::rustc-env=HIPCC_FAILURE={reason}");
        }
    }
}

#[cfg(feature = "test-kernels")]
fn compile_kernels() -> hip_build::Result<()> {
    // The software GPU, which stands in where there is no card, is a gfx1030 or a gfx90a.
    let mut build = hip_build::Build::new().archs(["gfx1030", "gfx90a"]);
    if std::path::Path::new("/dev/kfd").exists() {
        build = build.arch("native");
    }
    build.compile("examples/kernels/preprocess.hip", "preprocess.co")?;
    build.compile("examples/kernels/reverse.hip", "reverse.co")?;
    build.compile_library(["tests/hip_support/host_functions.hip"], "host_functions")
}
