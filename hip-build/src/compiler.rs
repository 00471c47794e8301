//! Finds and runs the compiler.
//!
//! That is the `clang++` behind `hipcc`. `hipcc` itself hands its arguments to a shell, which
//! would interpret quotes and dollar signs in paths and macro values.

use std::{
    collections::BTreeSet,
    env::consts::EXE_SUFFIX,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{
    cargo,
    error::{Error, ErrorKind, Result},
};

/// Where AMD's packages, its wheels, and conda or the Windows SDK keep clang.
const FOLDERS_OF_AN_INSTALLATION: [&str; 3] = ["llvm/bin", "lib/llvm/bin", "bin"];

/// The `clang++` that a [`Build`](crate::Build) uses unless it is given another.
///
/// # Errors
///
/// If the machine has none, or the [environment](crate#environment) names a place without one.
pub fn find_compiler() -> Result<PathBuf> {
    type Search = fn(&Path) -> Option<PathBuf>;
    let settings: [(&str, Search); 3] = [
        ("HIP_CLANG_PATH", in_folder),
        ("ROCM_PATH", in_installation),
        ("HIP_PATH", in_installation),
    ];
    for (variable, search) in settings {
        if let Some(folder) = cargo::watched_variable(variable) {
            return search(Path::new(&folder)).ok_or_else(|| {
                let message = format!(
                    "{variable} is {}, which holds no clang++. Install hipcc there, or set \
                     HIP_CLANG_PATH to the folder of a clang++ that compiles HIP.",
                    folder.display()
                );
                Error::new(ErrorKind::CompilerNotFound, message)
            });
        }
    }
    named_by(Path::new("hipconfig"))
        .or_else(|| in_installation(Path::new("/opt/rocm")))
        .ok_or_else(|| {
            Error::new(
                ErrorKind::CompilerNotFound,
                "no HIP compiler was found through hipconfig on PATH or in /opt/rocm. Install the \
                 package hipcc, or set ROCM_PATH to an installation that has it.",
            )
        })
}

fn in_folder(folder: &Path) -> Option<PathBuf> {
    Some(folder.join(format!("clang++{EXE_SUFFIX}"))).filter(|file| file.is_file())
}

fn in_installation(root: &Path) -> Option<PathBuf> {
    // A distribution's /usr/bin/clang++ need not be the version that its ROCm was built for.
    named_by(&root.join("bin/hipconfig")).or_else(|| {
        FOLDERS_OF_AN_INSTALLATION
            .iter()
            .find_map(|folder| in_folder(&root.join(folder)))
    })
}

fn named_by(hipconfig: &Path) -> Option<PathBuf> {
    let answer = Command::new(hipconfig)
        .arg("--hipclangpath")
        .output()
        .ok()
        .filter(|answer| answer.status.success())?;
    in_folder(Path::new(String::from_utf8_lossy(&answer.stdout).trim()))
}

/// Compiles `source` to `output`, and has Cargo watch the source and the headers that it used.
pub(crate) fn run(mut clang: Command, source: &Path, output: &Path) -> Result<()> {
    cargo::watch_file(source);
    // An absolute path cannot be taken for an option.
    let source = &std::path::absolute(source)
        .and_then(|path| fs::metadata(&path).map(|_| path))
        .map_err(|cause| Error::io("read", source, &cause))?;

    // Unlike a Makefile depfile, this list is appended to by the pass for each architecture.
    let mut header_list = output.as_os_str().to_owned();
    header_list.push(".headers");
    let header_list = Path::new(&header_list);
    fs::write(header_list, "").map_err(|cause| Error::io("write", header_list, &cause))?;
    clang.args(["-Xclang", "-header-include-file", "-Xclang"]);
    clang.arg(header_list);
    clang.arg("-o").arg(output).args(["-x", "hip"]).arg(source);

    let result = clang
        .output()
        .map_err(|cause| Error::io("run", Path::new(clang.get_program()), &cause))?;
    watch_headers(header_list)?;
    let log = String::from_utf8_lossy(&result.stderr);
    if !result.status.success() {
        let message = format!(
            "{} did not compile ({}).\n\n{log}\nThe command was: {clang:?}",
            source.display(),
            result.status
        );
        return Err(Error::new(ErrorKind::Compilation, message));
    }
    cargo::warn(&log);
    Ok(())
}

fn watch_headers(list: &Path) -> Result<()> {
    let text = fs::read(list).map_err(|cause| Error::io("read", list, &cause))?;
    let text = String::from_utf8_lossy(&text);
    for line in text.lines().collect::<BTreeSet<_>>() {
        // clang escapes each path as it would a string literal.
        cargo::watch_file(Path::new(&line.replace("\\\"", "\"").replace("\\\\", "\\")));
    }
    Ok(())
}
