//! Builds the C++ shim of the `internals` feature.

fn main() {
    println!("cargo::rerun-if-changed=src/internals.cpp");
    #[cfg(feature = "internals")]
    cc::Build::new()
        .cpp(true)
        .std("c++11")
        .file("src/internals.cpp")
        .compile("rocm_miopen_internals");
}
