//! The manual's links lead somewhere, and its Rust examples are compiled.

use std::{
    fs,
    path::{Path, PathBuf},
};

fn files_below(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_name().unwrap().to_string_lossy();
        if path.is_dir() && name != "target" && !name.starts_with('.') {
            files.extend(files_below(&path, extension));
        } else if path.extension().is_some_and(|found| found == extension) {
            files.push(path);
        }
    }
    files
}

fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The texts between each `open` and the next `close`.
fn enclosed<'a>(text: &'a str, open: &'a str, close: char) -> impl Iterator<Item = &'a str> {
    let rests = text.split(open).skip(1);
    rests.filter_map(move |rest| Some(rest.split_once(close)?.0))
}

fn has_heading(page: &str, anchor: &str) -> bool {
    let headings = page.lines().filter(|line| line.starts_with('#'));
    headings
        .map(|line| line.trim_start_matches('#').trim())
        .any(|heading| {
            let slug = heading.to_lowercase().replace(' ', "-");
            slug.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "") == anchor
        })
}

fn broken_links<'a>(page: &Path, text: &'a str) -> Vec<&'a str> {
    let prose = text
        .split("```")
        .step_by(2)
        .flat_map(|part| part.split('`').step_by(2));
    let resolves = |link: &str| {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let target = if file.is_empty() {
            page.to_owned()
        } else {
            page.with_file_name(file)
        };
        target.exists()
            && (anchor.is_empty() || has_heading(&fs::read_to_string(target).unwrap(), anchor))
    };
    prose
        .flat_map(|part| enclosed(part, "](", ')'))
        .filter(|link| !link.starts_with("https://") && !resolves(link))
        .collect()
}

/// The opening lines of the page's Rust blocks that no doctest compiles.
fn uncompiled_blocks(text: &str, is_doctest: bool) -> Vec<&str> {
    let blocks = text
        .lines()
        .filter(|line| line.trim_start().starts_with("```rust"));
    blocks
        .filter(|line| !is_doctest || line.contains("ignore"))
        .collect()
}

#[test]
fn links_resolve() {
    for page in files_below(checkout(), "md") {
        let text = fs::read_to_string(&page).unwrap();
        assert_eq!(broken_links(&page, &text), [""; 0], "in {}", page.display());
    }
}

#[test]
fn examples_are_compiled() {
    let mut doctests = Vec::new();
    for source in files_below(checkout(), "rs") {
        let text = fs::read_to_string(&source).unwrap();
        let pages = enclosed(&text, "doc = include_str!(\"", '"');
        doctests.extend(pages.filter_map(|page| source.with_file_name(page).canonicalize().ok()));
    }
    for page in files_below(checkout(), "md") {
        let text = fs::read_to_string(&page).unwrap();
        let is_doctest = doctests.contains(&page.canonicalize().unwrap());
        assert_eq!(
            uncompiled_blocks(&text, is_doctest),
            [""; 0],
            "in {}",
            page.display()
        );
    }
}

#[test]
fn the_checks_can_fail() {
    let text = "[a](absent.md) [b](#licence) [c](README.md#absent) `[d](code)`";
    let broken = broken_links(&checkout().join("README.md"), text);
    assert_eq!(broken, ["absent.md", "README.md#absent"]);

    let text = "```rust\n```\n```rust,ignore\n```\n```sh\n```";
    assert_eq!(uncompiled_blocks(text, true), ["```rust,ignore"]);
    assert_eq!(uncompiled_blocks(text, false).len(), 2);
}
