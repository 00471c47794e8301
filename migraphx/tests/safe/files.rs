//! Saved programs and the cache, on `ref`.

use std::ffi::{CString, c_char};
use std::fs;
use std::path::{Path, PathBuf};

use migraphx::ErrorKind::{InvalidFile, InvalidProgram, InvalidShape, Io};
use migraphx::{
    Argument, Cache, CacheOutcome, CompileOptions, CompiledProgram, DataType, OnnxOptions,
    Operation, Program, Result, Shape, Target, sys,
};
use testkit::Trial;
use testkit::onnx::{Graph, Node, Tensor, Type};

use crate::eval::check_lookup;
use crate::support::{Outcome, build, lookup, refused, vector};

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases!["files" =>
        saved_programs_keep_their_state_and_checks,
        plain_files_pass_both_ways,
        a_loop_keeps_the_order_of_its_parameters,
        another_versions_compiled_program_is_stale,
        damage_is_found,
        saving_replaces_only_a_file_and_only_when_whole,
        a_short_argument_is_refused,
        both_spellings_of_a_dynamic_dimension_pass,
        programs_pass_through_their_c_handles,
        the_cache_tells_programs_apart,
        the_key_is_that_of_the_first_release,
        no_key_is_made_of_part_of_a_program,
        the_cache_replaces_a_bad_entry,
        threads_share_a_cache,
    ]
}

fn saved_programs_keep_their_state_and_checks() -> Outcome {
    let folder = tempfile::tempdir()?;
    let (source, compiled) = (
        folder.path().join("modèle 1.mxr"),
        folder.path().join("compiled.mxr"),
    );
    lookup()?.save(&source)?;
    Program::load(&source)?
        .compile(Target::Ref)?
        .save(&compiled)?;
    check_lookup(&mut CompiledProgram::load(&compiled)?)?;
    let json = folder.path().join("compiled.json");
    CompiledProgram::load(&compiled)?.save_json(&json)?;
    assert_eq!(
        CompiledProgram::load(&json)?.eval([("ids", &vector(&[1, 1]))])?,
        [vector(&[20_f32; 2])]
    );
    fs::write(
        &json,
        fs::read_to_string(&json)?.replace(r#""lens":[3]"#, r#""lens":[3000]"#),
    )?;
    refused(
        CompiledProgram::load(&json),
        InvalidFile,
        "f32[3000] has 12 bytes",
    );
    refused(
        Program::load(&compiled),
        InvalidFile,
        "compiled for `ref`; load it with `CompiledProgram::load`",
    );
    refused(
        CompiledProgram::load(&source),
        InvalidFile,
        "not compiled; load it with `Program::load`",
    );
    Ok(())
}

/// Gives `call` the name of a file, and the default options for it.
fn with_file_options(
    path: &Path,
    call: impl FnOnce(
        *const c_char,
        sys::migraphx_file_options_t,
    ) -> Result<sys::migraphx_status, sys::LoadError>,
) -> Outcome {
    let name = CString::new(path.as_os_str().as_encoded_bytes())?;
    let mut options = std::ptr::null_mut();
    // SAFETY: the options are used between their creation and their destruction.
    let statuses = unsafe {
        [
            sys::migraphx_file_options_create(&raw mut options)?,
            call(name.as_ptr(), options)?,
            sys::migraphx_file_options_destroy(options)?,
        ]
    };
    assert_eq!(statuses, [sys::migraphx_status::migraphx_status_success; 3]);
    Ok(())
}

/// Saves a live program through the C API alone, as AMD's tools would.
pub(crate) fn save_plainly(program: sys::migraphx_program_t, path: &Path) -> Outcome {
    // SAFETY: the handles are live.
    with_file_options(path, |name, options| unsafe {
        sys::migraphx_save(program, name, options)
    })?;
    assert!(!fs::read(path)?.ends_with(b"ROCMRSMX"));
    Ok(())
}

/// Loads a file and saves it again through the C API alone.
pub(crate) fn resave_plainly(path: &Path) -> Outcome {
    let mut program = std::ptr::null_mut();
    // SAFETY: the handles are live. Saving the file has loaded its target already.
    with_file_options(path, |name, options| unsafe {
        sys::migraphx_load(&raw mut program, name, options)
    })?;
    save_plainly(program, path)?;
    // SAFETY: the program is ours.
    unsafe { sys::migraphx_program_destroy(program) }?;
    Ok(())
}

/// In a process of its own, since the C calls bypass the crate's lock on the table of operators.
fn plain_files_pass_both_ways() {
    let check = || -> Outcome {
        let file = tempfile::NamedTempFile::new()?;
        lookup()?.compile(Target::Ref)?.save(&file)?;
        resave_plainly(file.path())?;
        assert_eq!(
            CompiledProgram::load(&file)?.eval([("ids", &vector(&[2, 1]))])?,
            [vector(&[30_f32, 20.])]
        );
        Ok(())
    };
    testkit::isolated(&[], || check().unwrap());
}

/// Three times `(a, b) = (a + b, b + b)`, whose two carried values have the same shape.
pub(crate) fn two_value_loop() -> Result<Program> {
    let body = Graph::new()
        .input("i", Type::I64, &[1])
        .input("go", Type::BOOL, &[1])
        .input("p", Type::F32, &[1])
        .input("q", Type::F32, &[1])
        .op("Greater", &["q", "zero"], "again")
        .op("Add", &["p", "q"], "sum")
        .op("Add", &["q", "q"], "twice");
    let body = ["again", "sum", "twice"]
        .into_iter()
        .fold(body, Graph::output);
    let graph = Graph::new()
        .input("a", Type::F32, &[1])
        .input("b", Type::F32, &[1])
        .initializer("zero", Tensor::new(&[1], &[0_f32]))
        .initializer("trips", Tensor::list(&[3]))
        .initializer("yes", Tensor::new(&[1], &[true]))
        .node(Node::new("Loop", &["trips", "yes", "a", "b"], &["y", "z"]).attr("body", body));
    Program::parse_onnx_buffer(&graph.output("y").output("z").model(), &OnnxOptions::new())
}

/// `program` is [`two_value_loop`]. It is run, and run again after saving and loading.
pub(crate) fn check_loop(mut program: CompiledProgram) -> Outcome {
    let file = tempfile::NamedTempFile::new()?;
    program.save(&file)?;
    for program in [&mut program, &mut CompiledProgram::load(&file)?] {
        let results = program.eval([("a", &vector(&[100_f32])), ("b", &vector(&[1_f32]))])?;
        assert_eq!(results, [vector(&[107_f32]), vector(&[8_f32])]);
    }
    Ok(())
}

fn a_loop_keeps_the_order_of_its_parameters() -> Outcome {
    let (file, mut program) = (tempfile::NamedTempFile::new()?, two_value_loop()?);
    check_loop(program.try_clone()?.compile(Target::Ref)?)?;
    for json in [false, true, false] {
        if json {
            program.save_json(&file)
        } else {
            program.save(&file)
        }?;
        program = Program::load(&file)?;
        check_loop(program.try_clone()?.compile(Target::Ref)?)?;
        program.sort()?;
    }
    Ok(())
}

fn another_versions_compiled_program_is_stale() -> Outcome {
    let file = tempfile::NamedTempFile::new()?;
    lookup()?.compile(Target::Ref)?.save_json(&file)?;
    fs::write(
        &file,
        fs::read_to_string(&file)?.replace(&migraphx::version()?.to_string(), "1.2.3"),
    )?;
    refused(
        CompiledProgram::load(&file),
        migraphx::ErrorKind::StaleFile,
        "compiled by MIGraphX 1.2.3",
    );
    Ok(())
}

fn damage_is_found() -> Outcome {
    let file = tempfile::NamedTempFile::new()?;
    lookup()?.compile(Target::Ref)?.save(&file)?;
    let whole = fs::read(&file)?;
    for position in 0..whole.len() {
        let mut flipped = whole.clone();
        flipped[position] ^= 1 << (position % 8);
        fs::write(&file, flipped)?;
        refused(
            CompiledProgram::load(&file),
            InvalidFile,
            &file.path().display().to_string(),
        );
    }
    let mut loaded = 0;
    for length in 0..whole.len() {
        fs::write(&file, &whole[..length])?;
        loaded += usize::from(CompiledProgram::load(&file).is_ok());
    }
    assert_eq!(
        loaded, 1,
        "only the cut that leaves exactly MIGraphX's own file loads"
    );
    Ok(())
}

fn saving_replaces_only_a_file_and_only_when_whole() -> Outcome {
    let (folder, program) = (tempfile::tempdir()?, lookup()?);
    refused(program.save(folder.path()), Io, "not a regular file");
    refused(
        program.save(folder.path().join("missing/p.mxr")),
        Io,
        "missing/p.mxr",
    );
    refused(
        Program::load(folder.path().join("absent.mxr")),
        Io,
        "absent.mxr",
    );

    let (real, link) = (
        folder.path().join("real.mxr"),
        folder.path().join("link.mxr"),
    );
    fs::write(&real, "old")?;
    let permissions = fs::metadata(&real)?.permissions();
    std::os::unix::fs::symlink(&real, &link)?;
    program.save(&link)?;
    assert!(link.is_symlink());
    assert_eq!(Program::load(&real)?.parameters(), program.parameters());
    assert_eq!(fs::metadata(&real)?.permissions(), permissions);
    assert_eq!(entries(folder.path())?.len(), 2, "no draft is left");
    Ok(())
}

fn a_short_argument_is_refused() -> Outcome {
    let file = tempfile::NamedTempFile::new()?;
    vector(&[1_f32; 3]).save(&file)?;
    let mut bytes = fs::read(&file)?;
    let lens = bytes
        .windows(6)
        .position(|window| window == b"lens\x91\x03")
        .expect("the one length");
    bytes[lens + 5] = 100;
    fs::write(&file, bytes)?;
    refused(Argument::load(&file), InvalidFile, "f32[100] has 12 bytes");
    Ok(())
}

/// The layout is that of `dynamic_dimension::reflect` on MIGraphX's development branch of May 2026.
fn both_spellings_of_a_dynamic_dimension_pass() -> Outcome {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(
        &file,
        b"\x81\xa5shape\x82\xa4type\xaafloat_type\xb2dynamic_dimensions\x91\
          \x83\xa5range\x82\xa3min\x01\xa3max\x04\xa8optimals\xc0\xa3sym\xc0",
    )?;
    // No argument can be dynamic, but the refusal shows what was read.
    refused(Argument::load(&file), InvalidShape, "f32[1..=4] is not one");

    let outline =
        Operation::new("outline").attribute("shape", Shape::dynamic(DataType::F32, [1..=4])?);
    let both = r#"{"min":1,"max":4,"optimals":[],"range":{"min":1,"max":4}}"#;
    assert!(outline.to_string().contains(both), "{outline}");
    Ok(())
}

fn programs_pass_through_their_c_handles() -> Outcome {
    // SAFETY: each program has just been given up, and is given only valid indices.
    unsafe {
        refused(
            CompiledProgram::from_raw(lookup()?.into_raw()),
            InvalidProgram,
            "not compiled",
        );
        let compiled = Program::from_raw(lookup()?.into_raw())?.compile(Target::Ref)?;
        let results =
            CompiledProgram::from_raw(compiled.into_raw())?.eval([("ids", &vector(&[2, 0]))])?;
        assert_eq!(results, [vector(&[30_f32, 10.])]);
    }
    Ok(())
}

/// MIGraphX does not report that the disk filled up, and two programs can start alike.
fn no_key_is_made_of_part_of_a_program() {
    crate::defects::alone(|| {
        let folder = tempfile::tempdir()?;
        let program = lookup()?;
        let limit = libc::rlimit {
            rlim_cur: 100,
            rlim_max: 100,
        };
        // SAFETY: the limit is valid, and no handler is installed.
        unsafe {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            libc::setrlimit(libc::RLIMIT_FSIZE, &limit);
        }
        let outcome =
            Cache::new(folder.path()).compile(program, Target::Ref, &CompileOptions::new());
        refused(outcome, Io, "wrote only part");
        Ok(())
    });
}

pub(crate) fn entries(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    fs::read_dir(folder)?
        .map(|entry| Ok(entry?.path()))
        .collect()
}

/// Compiles, through the cache, a program that returns 100 values too many to be listed.
fn cached_constant(cache: &Cache, last: i32) -> Result<CacheOutcome> {
    let constant = vector(&Vec::from_iter((0..99).chain([last])));
    let program = build(&[], |main, _| Ok(vec![main.add_literal_from(&constant)?]))?;
    let (mut compiled, outcome) = cache.compile(program, Target::Ref, &CompileOptions::new())?;
    assert_eq!(compiled.eval([])?, [constant]);
    Ok(outcome)
}

fn the_cache_tells_programs_apart() -> Outcome {
    let folder = tempfile::tempdir()?;
    let cache = Cache::new(folder.path().join("not yet/là/"));
    assert!(matches!(cached_constant(&cache, 1)?, CacheOutcome::Stored));
    assert!(matches!(cached_constant(&cache, 2)?, CacheOutcome::Stored));
    assert!(matches!(cached_constant(&cache, 1)?, CacheOutcome::Loaded));
    assert_eq!(entries(cache.folder())?.len(), 2);

    cache.compile(lookup()?, Target::Ref, &CompileOptions::new())?;
    let (mut loaded, outcome) = cache.compile(lookup()?, Target::Ref, &CompileOptions::new())?;
    assert!(matches!(outcome, CacheOutcome::Loaded));
    check_lookup(&mut loaded)?;
    refused(
        cached_constant(&Cache::new(&entries(cache.folder())?[0]), 1),
        Io,
        "cannot write to the cache folder",
    );
    Ok(())
}

/// Entries that a release has stored must still be found.
fn the_key_is_that_of_the_first_release() -> Outcome {
    let has_setting = std::env::vars().any(|(name, _)| name.starts_with("MIGRAPHX_"));
    if has_setting || migraphx::version()?.to_string() != "2.14.0" {
        testkit::skip("the key is known for MIGraphX 2.14.0 with no settings");
    }
    let folder = tempfile::tempdir()?;
    Cache::new(folder.path()).compile(two_value_loop()?, Target::Ref, &CompileOptions::new())?;
    assert_eq!(
        entries(folder.path())?,
        [folder.path().join("342a53048ad0c12e49c27483400e1cc8.mxr")]
    );
    Ok(())
}

fn the_cache_replaces_a_bad_entry() -> Outcome {
    let (folder, elsewhere) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let cache = Cache::new(folder.path());
    cached_constant(&cache, 1)?;
    cached_constant(&Cache::new(elsewhere.path()), 2)?;
    let entry = entries(folder.path())?.remove(0);
    let whole = fs::read(&entry)?;
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 4;
    let anothers = fs::read(&entries(elsewhere.path())?[0])?;
    for bad in [
        Vec::new(),
        whole[..whole.len() - 1].to_vec(),
        flipped,
        anothers,
    ] {
        fs::write(&entry, bad)?;
        assert!(
            matches!(cached_constant(&cache, 1)?, CacheOutcome::Replaced(reason) if reason.kind() == InvalidFile)
        );
        assert!(matches!(cached_constant(&cache, 1)?, CacheOutcome::Loaded));
    }
    fs::remove_file(&entry)?;
    fs::create_dir(&entry)?;
    assert!(matches!(
        cached_constant(&cache, 1)?,
        CacheOutcome::NotStored(_)
    ));
    Ok(())
}

fn threads_share_a_cache() -> Outcome {
    let folder = tempfile::tempdir()?;
    let cache = Cache::new(folder.path());
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for last in 0..10 {
                    let outcome = cached_constant(&cache, last).unwrap();
                    assert!(
                        matches!(outcome, CacheOutcome::Stored | CacheOutcome::Loaded),
                        "{outcome:?}"
                    );
                }
            });
        }
    });
    assert_eq!(entries(folder.path())?.len(), 10);
    Ok(())
}
