//! Builds the C++ shim of the feature `internals`.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "internals")]
    shim::build();
}

/// The shim is a shared object that the crate embeds and opens at run time. Linking it would make
/// every binary need MIGraphX, and one exact version of it, just to start.
#[cfg(feature = "internals")]
mod shim {
    use std::{
        env, fs,
        path::{Path, PathBuf},
    };

    const SOURCE: &str = "src/internals/shim.cpp";

    struct Sdk {
        public_headers: PathBuf,
        /// Holds the C++ libraries in `lib` and their headers in `include`.
        private: PathBuf,
    }

    pub(super) fn build() {
        // The SDK's own files are not watched: a binary must move to another machine unchanged.
        println!("cargo::rerun-if-changed={SOURCE}");
        for variable in ["ROCM_PATH", "HIP_PATH", "CONDA_PREFIX", "VIRTUAL_ENV"] {
            println!("cargo::rerun-if-env-changed={variable}");
        }
        let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
        let shim = out.join("shim.so");
        let version = match find_sdk() {
            Some(sdk) => {
                compile(&sdk, &shim);
                version(&sdk.public_headers)
            }
            None => {
                fs::write(&shim, []).expect("OUT_DIR is writable");
                if env::var_os("DOCS_RS").is_none() {
                    println!(
                        "cargo::warning=MIGraphX's C++ headers were not found, so every function of migraphx::internals will return an error"
                    );
                    // A file that never exists makes the next build look again.
                    println!("cargo::rerun-if-changed={}", out.join("sdk").display());
                }
                String::new()
            }
        };
        println!("cargo::rustc-env=ROCM_SHIM_VERSION={version}");
    }

    fn find_sdk() -> Option<Sdk> {
        if env::var("CARGO_CFG_TARGET_OS").ok()? != "linux" {
            return None;
        }
        let folders = rocm_loader::installation().ok()?.library_folders();
        folders.iter().find_map(|folder| {
            let private = folder.join("migraphx");
            let public_headers = folder
                .ancestors()
                .map(|prefix| prefix.join("include"))
                .find(|headers| headers.join("migraphx/version.h").exists())?;
            let is_complete = private.join("include/migraphx/program.hpp").exists();
            is_complete.then_some(Sdk {
                public_headers,
                private,
            })
        })
    }

    fn compile(sdk: &Sdk, shim: &Path) {
        let compiler = cc::Build::new()
            .cpp(true)
            .std("c++17")
            .pic(true)
            .opt_level(1)
            .debug(false)
            .warnings(false)
            .include(sdk.private.join("include"))
            .include(&sdk.public_headers)
            .get_compiler();
        let mut command = compiler.to_command();
        // No run path: the shim must bind to the libraries that are loaded already.
        command
            .args(["-shared", "-s", "-fvisibility=hidden", SOURCE, "-L"])
            .arg(sdk.private.join("lib"))
            .args(["-lmigraphx", "-lmigraphx_gpu", "-Wl,--no-undefined", "-o"])
            .arg(shim);
        match command.status() {
            Ok(status) if status.success() => {}
            outcome => panic!(
                "the feature `internals` needs a C++17 compiler, but {command:?} gave {outcome:?}"
            ),
        }
    }

    fn version(headers: &Path) -> String {
        let header = fs::read_to_string(headers.join("migraphx/version.h"))
            .expect("version.h was just compiled");
        let number = |part| {
            let definition = format!("#define MIGRAPHX_VERSION_{part} ");
            let value = header
                .lines()
                .find_map(|line| line.strip_prefix(&definition));
            value.expect("version.h defines three numbers").trim()
        };
        ["MAJOR", "MINOR", "PATCH"].map(number).join(".")
    }
}
