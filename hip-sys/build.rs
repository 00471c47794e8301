//! Links the library if the feature `link` is on.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "link")]
    [rocm_loader::Component::Hip, rocm_loader::Component::Hiprtc]
        .into_iter()
        .for_each(rocm_loader::emit_link_directives);
}
