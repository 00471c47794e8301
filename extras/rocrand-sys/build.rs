//! Links the library if the feature `link` is on.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "link")]
    rocm_loader::emit_link_directives(rocm_loader::Component::Rocrand);
}
