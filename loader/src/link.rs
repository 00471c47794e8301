use crate::{component::Component, installation::installation};

/// For the build scripts of the `-sys` crates: links `component` in the ordinary way.
///
/// # Panics
///
/// If the library is not installed, which is how a build script reports that.
pub fn emit_link_directives(component: Component) {
    for variable in ["ROCM_PATH", "HIP_PATH", "CONDA_PREFIX", "VIRTUAL_ENV"] {
        println!("cargo::rerun-if-env-changed={variable}");
    }
    if std::env::var_os("DOCS_RS").is_some() {
        return;
    }
    let path = match installation().and_then(|installation| installation.file(component)) {
        Ok(file) => file.path,
        Err(error) => panic!("the feature `link` needs {component} at build time. {error}"),
    };
    let (folder, name) = path
        .parent()
        .zip(path.file_name())
        .expect("the library was listed in a folder");
    if cfg!(windows) {
        println!(
            "cargo::rustc-link-search=native={}",
            folder.with_file_name("lib").display()
        );
        println!("cargo::rustc-link-lib=dylib={}", component.stem());
    } else {
        // By its full name, since run-time packages have no unversioned link.
        println!("cargo::rustc-link-search=native={}", folder.display());
        println!("cargo::rustc-link-lib=dylib:+verbatim={}", name.display());
    }
}
