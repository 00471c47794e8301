//! Links the library if the feature `link` is on.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // hiprtc comes first, because HIP 6 exports its functions too.
    #[cfg(feature = "link")]
    [rocm_loader::Component::Hiprtc, rocm_loader::Component::Hip]
        .into_iter()
        .for_each(rocm_loader::emit_link_directives);
}
