//! Holds the published crates to the public API of the last release.

mod surface;

use std::{fs, path::Path, process::Command};

use anyhow::{Result, ensure};

use crate::workspace::{output_of, root};

const RELEASE: &str = "433a85c";

pub(crate) fn run() -> Result<()> {
    let scratch = root().join("target/api");
    let released = scratch.join(RELEASE);
    if !released.exists() {
        let archive = scratch.join("release.tar");
        fs::create_dir_all(&scratch)?;
        let git = ["archive", RELEASE, "--prefix", &format!("{RELEASE}/"), "-o"];
        output_of(
            Command::new("git")
                .current_dir(root())
                .args(git)
                .arg(&archive),
        )?;
        output_of(
            Command::new("tar")
                .current_dir(&scratch)
                .arg("-xf")
                .arg(&archive),
        )?;
    }
    let kept = compare(&released, root(), &scratch)?;
    println!("all {kept} public items and features of {RELEASE} are still there");
    Ok(())
}

/// Fails with what `old` has and `new` lacks, or returns how many items were compared.
fn compare(old: &Path, new: &Path, scratch: &Path) -> Result<usize> {
    // Cargo cannot tell two copies of a workspace apart in one target folder.
    let old = surface::of_workspace(old, &scratch.join("old"))?;
    let mut new = surface::of_workspace(new, &scratch.join("new"))?;
    // Whoever called the plain function can call the `const` one.
    let plain: Vec<_> = new
        .iter()
        .map(|line| line.replace(" const fn ", " fn "))
        .collect();
    new.extend(plain);
    let lost: Vec<_> = old.difference(&new).map(String::as_str).collect();
    ensure!(
        lost.is_empty(),
        "released items were removed or changed:\n{}",
        lost.join("\n")
    );
    Ok(old.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    const RELEASED: &str = "
        #[allow(dead_code)] pub struct Stream(u8);
        impl Stream { pub fn wait(&self, _: Mode) -> u32 { 0 } }
        #[derive(Clone)] pub enum Mode { Spin }";

    /// Compares `RELEASED` with a workspace whose crate `top` can use a crate `base`.
    fn compare_with(top: &str, base: &str) -> Result<usize> {
        let folder = tempfile::tempdir()?;
        for (name, top, base) in [("a", RELEASED, ""), ("b", top, base)] {
            let package =
                |name| format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2024'\n");
            let links = "[dependencies]\nbase.path = 'base'\n[workspace]";
            for (file, text) in [
                ("Cargo.toml", &*(package("top") + links)),
                ("src/lib.rs", top),
                ("base/Cargo.toml", &package("base")),
                ("base/src/lib.rs", base),
            ] {
                let path = folder.path().join(name).join(file);
                fs::create_dir_all(path.parent().unwrap())?;
                fs::write(path, text)?;
            }
        }
        compare(
            &folder.path().join("a"),
            &folder.path().join("b"),
            folder.path(),
        )
    }

    #[test]
    fn breaks_are_named() {
        for (from, to, named) in [
            ("pub fn", "fn", "top::Stream::wait"),
            ("-> u32", "-> u64", "top::Stream::wait"),
            ("(u8)", "(*const u8)", "Send for Stream"),
            ("Clone", "Debug", "Clone for Mode"),
            ("Spin", "Spin, Sleep", "Mode"),
        ] {
            let error = compare_with(&RELEASED.replace(from, to), "").unwrap_err();
            assert!(error.to_string().contains(named), "{to}: {error}");
        }
    }

    #[test]
    fn items_may_be_added_or_move_to_another_crate() {
        let moved = RELEASED.replace("pub fn", "pub fn new() {} pub const fn");
        let base = format!("mod inner {{ {moved} }} pub use inner::*;");
        assert!(compare_with("pub use base::{Mode, Stream};", &base).unwrap() > 10);
    }
}
