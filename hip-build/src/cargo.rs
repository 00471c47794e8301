//! What a build script tells Cargo.

use std::{env, ffi::OsString, path::Path};

/// The variable's value unless it is empty. A change of it reruns the build script.
pub(crate) fn watched_variable(name: &str) -> Option<OsString> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var_os(name).filter(|value| !value.is_empty())
}

pub(crate) fn watch_file(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}

pub(crate) fn warn(text: &str) {
    for line in text.lines() {
        println!("cargo::warning={line}");
    }
}
