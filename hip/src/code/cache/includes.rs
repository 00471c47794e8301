//! Finds the headers on disk that a source may include, which no run-time compiler reports.
//!
//! It ignores conditions and the order of folders, so it finds too many, which costs only a miss.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::super::job::Job;
use crate::error::{Error, ErrorKind, Result};

/// What may stand in front of a folder or a header in an option. The empty one is for a path that
/// is an option of its own.
const FLAGS: [&str; 11] = [
    "-I",
    "-isystem",
    "-iquote",
    "-idirafter",
    "--include-directory=",
    "--include-path=",
    "-include",
    "--include=",
    "-imacros",
    "--pre-include=",
    "",
];

/// The texts of those headers. The compiler's own folders count as part of the compiler.
pub(super) fn on_disk(job: &Job) -> Result<Vec<String>> {
    let named = job.options.iter().flat_map(|option| {
        let paths = FLAGS.iter().filter_map(|flag| option.strip_prefix(flag));
        paths.map(|path| PathBuf::from(path.trim_start()))
    });
    let (mut folders, files): (Vec<_>, Vec<_>) = named.partition(|path| path.is_dir());
    for variable in ["CPATH", "CPLUS_INCLUDE_PATH"] {
        folders.extend(env::var_os(variable).iter().flat_map(env::split_paths));
    }
    // The working folder, which also stands in for the folder of a text in memory.
    let here = PathBuf::new();
    let mut wanted = Vec::from_iter(files.into_iter().map(|file| (here.clone(), file)));
    for text in job
        .headers
        .iter()
        .map(|(_, text)| text)
        .chain([&job.source])
    {
        wanted.extend(
            included_by(text)?
                .into_iter()
                .map(|name| (here.clone(), name)),
        );
    }

    let (mut seen, mut texts) = (HashSet::new(), Vec::new());
    while let Some((beside, name)) = wanted.pop() {
        for path in folders
            .iter()
            .chain([&beside])
            .map(|folder| folder.join(&name))
        {
            let is_new = path.is_file() && path.canonicalize().is_ok_and(|real| seen.insert(real));
            let Some(Ok(bytes)) = is_new.then(|| fs::read(&path)) else {
                continue;
            };
            let folder = path.parent().unwrap_or(Path::new(""));
            let names = included_by(&String::from_utf8_lossy(&bytes))?;
            wanted.extend(names.into_iter().map(|name| (folder.to_owned(), name)));
            texts.push(format!("{}\n{}", name.display(), bytes.escape_ascii()));
        }
    }
    Ok(texts)
}

/// The names behind `#include` and `__has_include`.
fn included_by(text: &str) -> Result<Vec<PathBuf>> {
    let text = text.replace("\\\r\n", "").replace("\\\n", "");
    let mut names = Vec::new();
    for (at, word) in text.match_indices("include") {
        let before = text[..at].trim_end_matches([' ', '\t']);
        let after = &text[at + word.len()..];
        let after = after
            .trim_start_matches("_next")
            .trim_start_matches([' ', '\t', '(']);
        let line = after.lines().next().unwrap_or_default();
        let is_directive = before.strip_suffix('#').is_some_and(|start| {
            let start = start.trim_end_matches([' ', '\t', '\u{feff}']);
            start.is_empty() || start.ends_with('\n') || start.ends_with("*/")
        });
        match line.strip_prefix(['"', '<']) {
            Some(name) => names.extend(name.split(['"', '>']).next().map(PathBuf::from)),
            None if is_directive
                && line.starts_with(|c: char| c.is_alphabetic() || "_/".contains(c)) =>
            {
                let message = format!(
                    "`#include {line}` does not spell out its file, so a change to that would go unnoticed"
                );
                return Err(Error::new(ErrorKind::NotSupported, message));
            }
            None => {}
        }
    }
    Ok(names)
}
