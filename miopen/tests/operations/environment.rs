//! Folders and files that MIOpen needs, in the states in which users have them.

use std::env;
use std::fs::{self, File};
use std::path::PathBuf;

use hip::{Device, Stream};
use miopen::{Result, Tensor};
use testkit::{Trial, cases};

use crate::support::Gpu;

pub(crate) fn cases() -> Vec<Trial> {
    cases!["environment" => a_missing_temporary_folder, a_temporary_folder_with_a_space, a_damaged_cache]
}

const CACHE: &str = "MIOPEN_CUSTOM_CACHE_DIR";

/// Runs a kernel that MIOpen compiles quickly.
fn fill() -> Result<()> {
    let gpu = Gpu::new();
    let mut y = Tensor::zeros(&gpu.stream, &[2])?;
    miopen::fill(&gpu.handle, &mut y, 7.0f32)?;
    assert_eq!(y.to_vec(&gpu.stream)?, [7.0; 2]);
    Ok(())
}

#[track_caller]
fn assert_names(error: impl ToString, words: &[&str]) {
    let text = error.to_string();
    assert!(
        words.iter().all(|word| text.contains(word)),
        "{words:?} in: {text}"
    );
}

/// HIP 6 reports that it is out of memory, and HIP 7 crashes.
fn a_missing_temporary_folder() {
    const MISSING: &str = "/no such folder";
    testkit::isolated(&[("TMPDIR", MISSING)], || {
        let device = Device::new(0).unwrap();
        for stream in [Stream::new(device), Stream::null(device)] {
            assert_names(stream.unwrap_err(), &["TMPDIR", MISSING]);
        }
    });
}

/// A folder that the isolated process inherits, and does not make again.
fn folder(prefix: &str) -> (Option<tempfile::TempDir>, String) {
    let owner = (!testkit::is_isolated()).then(|| tempfile::TempDir::with_prefix(prefix).unwrap());
    let path = owner
        .as_ref()
        .map(|owner| owner.path().display().to_string());
    (owner, path.unwrap_or_default())
}

/// It works where MIOpen compiles with hiprtc, and not where it starts a shell.
fn a_temporary_folder_with_a_space() {
    let (_owner, path) = folder("données de ");
    testkit::isolated(&[("TMPDIR", &path), (CACHE, &path)], || {
        if let Err(error) = fill() {
            assert_names(error, &["TMPDIR", "données de "]);
        }
    });
}

fn a_damaged_cache() {
    let (_owner, path) = folder("cache");
    // The first process fills the cache and cuts it short, and the second finds it so.
    for _process in 0..2 {
        testkit::isolated(&[(CACHE, &path)], || {
            let file = || {
                let entry = fs::read_dir(env::var_os(CACHE).unwrap()).unwrap().next();
                entry.map(|entry| entry.unwrap().path())
            };
            let Some(cut): Option<PathBuf> = file() else {
                fill().unwrap();
                let whole = File::options().write(true).open(file().unwrap());
                return whole.unwrap().set_len(6000).unwrap();
            };
            assert_names(fill().unwrap_err(), &[cut.to_str().unwrap(), "delete"]);
        });
    }
}
