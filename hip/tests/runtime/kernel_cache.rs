//! The cache of compiled code on disk.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use hip::{CacheOutcome, CodeObject, CompileOptions, LaunchConfig, Module, Out, Result};

use crate::support::{device, stream};

pub(crate) fn cases() -> Vec<testkit::Trial> {
    testkit::cases!["kernel_cache" =>
        a_second_run_compiles_nothing,
        each_input_is_in_the_key,
        a_changed_header_on_disk_is_noticed,
        a_damaged_entry_is_compiled_again,
        a_folder_that_cannot_be_written_is_no_error,
    ]
}

const SET: &str = "template <class T> __global__ void set(T* out) { *out = VALUE; }";

fn folder() -> tempfile::TempDir {
    tempfile::Builder::new()
        .prefix("le cache é")
        .tempdir()
        .unwrap()
}

fn options(folder: &Path) -> CompileOptions {
    CompileOptions::new()
        .cache(folder)
        .name_expression("set<int>")
}

/// What the kernel writes, and what the cache did.
fn run(source: &str, options: &CompileOptions) -> Result<(i32, CacheOutcome)> {
    let (stream, module) = (stream(), Module::compile_with(device(), source, options)?);
    let (set, mut out) = (module.kernel::<(Out<i32>,)>("set<int>")?, stream.zeros(1)?);
    // SAFETY: one thread writes one element.
    unsafe { set.launch(&stream, LaunchConfig::new(1, 1), (&mut out,)) }?;
    let outcome = module.code().cache_outcome().unwrap().clone();
    Ok((stream.download(&out)?[0], outcome))
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    Vec::from_iter(
        fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path()),
    )
}

/// The first run has a rival for its first entries. In the second, AMD's compiler logs all that it does.
fn a_second_run_compiles_nothing() -> Result<()> {
    if let Some(folder) = env::var_os("SHARED_CACHE") {
        let is_second = env::var_os("SECOND_RUN").is_some();
        for value in 0..if env::var_os("RIVAL").is_some() {
            4
        } else {
            20
        } {
            let (written, outcome) = run(SET, &options(folder.as_ref()).define("VALUE", value))?;
            assert_eq!(written, value);
            let may_store = outcome == CacheOutcome::Stored && !is_second;
            assert!(outcome == CacheOutcome::Loaded || may_store, "{outcome:?}");
        }
        return Ok(());
    }
    let folder = folder();
    let start = |variables: &[(&str, &str)]| {
        let name = "kernel_cache::a_second_run_compiles_nothing";
        (Command::new(env::current_exe().unwrap()).args([name, "--exact", "--test-threads=1"]))
            .env("SHARED_CACHE", folder.path().join("new/"))
            .envs(variables.iter().copied())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let finish = |child: std::process::Child| {
        let printed = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
        assert!(printed.contains("ok. 1 passed"), "{printed}");
    };
    [start(&[]), start(&[("RIVAL", "1")])]
        .into_iter()
        .for_each(finish);
    let log = folder.path().join("compiler.log");
    finish(start(&[
        ("SECOND_RUN", "1"),
        ("AMD_COMGR_EMIT_VERBOSE_LOGS", "1"),
        ("AMD_COMGR_REDIRECT_LOGS", log.to_str().unwrap()),
    ]));
    if device().arch()?.starts_with("gfx") {
        // HIP compiles its own copy and fill kernels from OpenCL.
        let log = fs::read_to_string(log).unwrap();
        assert!(
            log.contains("LANGUAGE_OPENCL") && !log.contains("LANGUAGE_HIP"),
            "{log}"
        );
    }
    assert_eq!(entries(&folder.path().join("new")).len(), 20);
    Ok(())
}

fn each_input_is_in_the_key() -> Result<()> {
    let folder = folder();
    let base = || options(folder.path()).define("VALUE", 1);
    let other_arch = if device().arch()?.starts_with("gfx") {
        "gfx900"
    } else {
        "sm_80"
    };
    let warning = format!("#warning careful\n{SET}");
    for (source, options) in [
        (SET, base()),
        (&warning, base()),
        (SET, base().option("-ffast-math")),
        (SET, base().header("a.h", "")),
        (SET, base().header("a.h", "// other")),
        (SET, base().name_expression("set<short>")),
        (SET, base().file_name("other.hip")),
        (SET, base().arch(other_arch)),
        (SET, base().cuda_source(true)),
    ] {
        let first = CodeObject::compile(source, &options)?;
        let second = CodeObject::compile(source, &options)?;
        assert_eq!(
            first.cache_outcome(),
            Some(&CacheOutcome::Stored),
            "{options:?}"
        );
        assert_eq!(second.cache_outcome(), Some(&CacheOutcome::Loaded));
        assert_eq!(
            (first.as_bytes(), first.log()),
            (second.as_bytes(), second.log())
        );
    }
    assert!(CodeObject::compile("no code", &base()).is_err());
    assert_eq!(entries(folder.path()).len(), 9);
    Ok(())
}

fn a_changed_header_on_disk_is_noticed() -> Result<()> {
    let (folder, headers) = (folder(), folder());
    let write = |name, text: &str| fs::write(headers.path().join(name), text).unwrap();
    fs::create_dir(headers.path().join("sub")).unwrap();
    write(
        "sub/outer.h",
        "#pragma once\r\n # include \\\r\n \"inner.h\"\r\n",
    );
    let options = options(folder.path()).include(headers.path());
    let source = format!("#include <sub/outer.h>\n{SET}");
    for (value, outcome) in [
        (1, CacheOutcome::Stored),
        (2, CacheOutcome::Stored),
        (1, CacheOutcome::Loaded),
    ] {
        write(
            "sub/inner.h",
            &format!("#include \"outer.h\"\n#define VALUE {value}\n"),
        );
        assert_eq!(run(&source, &options)?, (value, outcome));
    }
    let hidden = format!("#define NAME <sub/outer.h>\n#include NAME\n{SET}");
    let (value, outcome) = run(&hidden, &options)?;
    assert!(value == 1 && matches!(outcome, CacheOutcome::NotStored(_)));
    Ok(())
}

fn a_damaged_entry_is_compiled_again() -> Result<()> {
    let folder = folder();
    let options = options(folder.path()).define("VALUE", 7);
    run(SET, &options)?;
    let entry = entries(folder.path()).remove(0);
    let whole = fs::read(&entry).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    let another_s = include_bytes!("../fixtures/format-1.kernel");
    for damaged in [&[][..], &whole[..whole.len() - 1], &flipped, another_s] {
        fs::write(&entry, damaged).unwrap();
        let (value, outcome) = run(SET, &options)?;
        assert!(value == 7 && matches!(outcome, CacheOutcome::Replaced(_)));
        assert_eq!(run(SET, &options)?, (7, CacheOutcome::Loaded));
    }
    Ok(())
}

fn a_folder_that_cannot_be_written_is_no_error() -> Result<()> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (value, outcome) = run(SET, &options(file.path()).define("VALUE", 7))?;
    let CacheOutcome::NotStored(reason) = outcome else {
        panic!("{outcome:?}")
    };
    assert!(value == 7 && reason.to_string().contains(file.path().to_str().unwrap()));
    Ok(())
}
