//! The loader on the real libraries, arranged as users' machines have them. Each case has a
//! process of its own, because a process chooses its installation once.

use std::{
    collections::BTreeSet,
    env, fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
    ptr,
};

use hip_sys::{hipError_t, hiprtcResult};
use rocm::loader::{self, Component, ErrorKind, Origin};
use testkit::skip;

testkit::suite![
    versioned_names_suffice,
    the_newest_nested_core_is_loaded,
    a_second_installation_on_the_search_path_stays_out,
    a_hip_that_is_already_loaded_is_reused,
    a_miopen_of_another_hip_is_a_conflict,
    a_bad_setting_is_reported_by_every_call,
    a_missing_library_is_not_taken_from_elsewhere,
    a_damaged_library_is_an_error,
    a_hip_that_reports_an_old_version_is_refused,
    a_missing_function_is_named_with_the_version,
    a_function_that_7_redeclared_is_refused_before_it,
    a_library_built_for_another_hip_is_never_loaded,
    a_companion_built_for_another_hip_is_refused,
    the_file_built_for_our_hip_is_chosen,
    an_unknown_soname_or_major_version_is_refused,
    each_library_tells_its_own_version,
    a_call_chooses_the_installation,
    diagnose_opens_only_what_the_features_use,
];

/// Lays out a tree with `arrange`, then runs `check` in a process with `ROCM_PATH` set to it.
/// The tree's folder `second` comes last on `LD_LIBRARY_PATH`.
fn with_tree(arrange: impl FnOnce(&Path), check: impl FnOnce(&Path)) {
    if cfg!(feature = "link") {
        skip("the feature `link` leaves the choice to the system's loader");
    }
    if testkit::is_isolated() {
        return testkit::isolated(&[], || check(Path::new(&env::var("ROCM_PATH").unwrap())));
    }
    let tree = tempfile::Builder::new()
        .prefix("my résumé ")
        .tempdir()
        .unwrap();
    arrange(tree.path());
    let prefix = format!("{}/", tree.path().display());
    let search_path = format!(
        "{}:{prefix}second",
        env::var("LD_LIBRARY_PATH").unwrap_or_default()
    );
    testkit::isolated(
        &[("ROCM_PATH", &prefix), ("LD_LIBRARY_PATH", &search_path)],
        || (),
    );
}

/// The real installation's files whose names are `lib<stem>.so.<one number>`.
fn real_libraries(stems: &[&str]) -> Vec<PathBuf> {
    let is_soname = |name: &str| {
        let major = |stem| name.strip_prefix(&format!("lib{stem}.so."));
        stems
            .iter()
            .filter_map(major)
            .any(|major| major.parse::<u32>().is_ok())
    };
    let folders = loader::installation().unwrap().library_folders();
    let files = folders
        .iter()
        .flat_map(|folder| fs::read_dir(folder).unwrap())
        .map(Result::unwrap);
    files
        .filter(|file| file.file_name().to_str().is_some_and(is_soname))
        .map(|file| file.path())
        .collect()
}

fn link_real(folder: &Path, stems: &[&str]) {
    fs::create_dir_all(folder).unwrap();
    for library in real_libraries(stems) {
        symlink(&library, folder.join(library.file_name().unwrap())).unwrap();
    }
}

/// Copies, unlike links, are other libraries to the system's loader.
fn copy_real(folder: &Path, stems: &[&str]) {
    fs::create_dir_all(folder).unwrap();
    for library in real_libraries(stems) {
        fs::copy(&library, folder.join(library.file_name().unwrap())).unwrap();
    }
}

/// A library that has nothing but `hipRuntimeGetVersion`.
fn build_bare_hip(file: &Path, packed_version: u32) {
    let code = format!("int hipRuntimeGetVersion(int *v) {{ *v = {packed_version}; return 0; }}");
    build_library(file, &code, &[]);
}

fn build_library(file: &Path, code: &str, needed: &[&Path]) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    let source = file.with_file_name("bare.c");
    fs::write(&source, code).unwrap();
    let mut cc = Command::new("cc");
    let soname = format!(
        "-Wl,--no-as-needed,-soname,{}",
        file.file_name().unwrap().display()
    );
    cc.args(["-shared", "-fPIC", &soname, "-o"])
        .args([file, &source])
        .args(needed);
    assert!(cc.status().unwrap().success());
}

/// A library that was linked against HIP 5, and that aborts if it is loaded.
fn build_for_hip_5(tree: &Path, name: &str) {
    let hip = tree.join("second/libamdhip64.so.5");
    build_bare_hip(&hip, 50_700_000);
    let code = "__attribute__((constructor)) void start() { __builtin_trap(); }";
    build_library(&tree.join("lib").join(name), code, &[&hip]);
}

fn mapped_copies(stem: &str) -> BTreeSet<PathBuf> {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let files = maps
        .lines()
        .filter_map(|line| Some(&line[line.find('/')?..]));
    files
        .filter(|file| file.contains(&format!("/lib{stem}.so")))
        .map(PathBuf::from)
        .collect()
}

fn device_count() -> Result<i32, loader::Error> {
    let mut count = 0;
    // SAFETY: `count` is a valid place for the result.
    let status = unsafe { hip_sys::hipGetDeviceCount(&mut count) }?;
    assert_eq!(status, hipError_t::hipSuccess);
    Ok(count)
}

fn compile_a_kernel() {
    let source = c"extern \"C\" __global__ void fill(float *x) { *x = 1; }";
    let mut options = [c"--offload-arch=gfx1030".as_ptr()];
    let mut program = ptr::null_mut();
    // SAFETY: the strings end in NUL, there are no headers, and `options` has one entry.
    let statuses = unsafe {
        [
            hip_sys::hiprtcCreateProgram(
                &mut program,
                source.as_ptr(),
                c"fill".as_ptr(),
                0,
                ptr::null(),
                ptr::null(),
            ),
            hip_sys::hiprtcCompileProgram(program, 1, options.as_mut_ptr()),
            hip_sys::hiprtcDestroyProgram(&mut program),
        ]
    };
    assert_eq!(
        statuses.map(Result::unwrap),
        [hiprtcResult::HIPRTC_SUCCESS; 3]
    );
}

fn assert_fails<T: std::fmt::Debug>(
    outcome: Result<T, loader::Error>,
    kind: ErrorKind,
    parts: &[&str],
) {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(
        parts.iter().all(|part| error.to_string().contains(part)),
        "{error}"
    );
}

fn versioned_names_suffice() {
    let stems = ["amdhip64", "hiprtc", "MIOpen", "migraphx_c"];
    with_tree(
        |tree| {
            if real_libraries(&stems[3..]).is_empty() {
                skip("this installation has no MIGraphX");
            }
            link_real(&tree.join("lib"), &stems);
        },
        |tree| {
            for &component in &Component::ALL[..4] {
                assert_eq!(
                    loader::open(component).unwrap().path().parent(),
                    Some(&*tree.join("lib"))
                );
            }
            assert!(device_count().unwrap() > 0);
        },
    );
}

fn the_newest_nested_core_is_loaded() {
    with_tree(
        |tree| {
            ["core-7.9/lib", "core-7.14/lib"]
                .iter()
                .for_each(|lib| link_real(&tree.join(lib), &["amdhip64"]))
        },
        |tree| {
            assert!(
                hip_sys::library()
                    .unwrap()
                    .path()
                    .starts_with(tree.join("core-7.14"))
            );
            assert!(device_count().unwrap() > 0);
        },
    );
}

fn a_second_installation_on_the_search_path_stays_out() {
    let stems = ["amdhip64", "hiprtc", "amd_comgr"];
    with_tree(
        |tree| {
            link_real(&tree.join("lib"), &[&stems[..], &["MIOpen"]].concat());
            copy_real(&tree.join("second"), &stems);
        },
        |tree| {
            miopen_sys::library().unwrap();
            assert!(device_count().unwrap() > 0);
            compile_a_kernel();
            for stem in stems {
                let copies = mapped_copies(stem);
                assert!(
                    copies.len() == 1 && !copies.iter().any(|file| file.starts_with(tree)),
                    "{copies:?}"
                );
            }
        },
    );
}

fn a_hip_that_is_already_loaded_is_reused() {
    with_tree(
        |tree| {
            link_real(&tree.join("lib"), &["amdhip64"]);
            copy_real(&tree.join("other"), &["amdhip64"]);
        },
        |tree| {
            let other = fs::read_dir(tree.join("other"))
                .unwrap()
                .next()
                .unwrap()
                .unwrap()
                .path();
            // SAFETY: this is a copy of the real HIP, and it is never unloaded.
            std::mem::forget(unsafe { libloading::Library::new(&other) }.unwrap());
            assert!(device_count().unwrap() > 0);
            assert_eq!(
                loader::installation().unwrap().origin(),
                Origin::AlreadyLoaded
            );
            assert_eq!(mapped_copies("amdhip64"), [other].into());
        },
    );
}

fn a_miopen_of_another_hip_is_a_conflict() {
    with_tree(
        |tree| {
            // MIOpen cannot use a HIP of the other major version, so it loads the real one too.
            let other = 6 + 7 - hip_sys::library().unwrap().version().unwrap().major();
            build_bare_hip(
                &tree.join(format!("lib/libamdhip64.so.{other}")),
                other * 10_000_000 + 200_000,
            );
            link_real(&tree.join("lib"), &["MIOpen"]);
        },
        |_| {
            assert_fails(
                miopen_sys::library(),
                ErrorKind::Conflict,
                &["libMIOpen", "ROCM_PATH"],
            )
        },
    );
}

fn a_bad_setting_is_reported_by_every_call() {
    with_tree(
        |_| (),
        |_| {
            assert_fails(
                device_count(),
                ErrorKind::BadSetting,
                &["ROCM_PATH", "résumé"],
            );
            assert_fails(device_count(), ErrorKind::BadSetting, &["ROCM_PATH"]);
            assert_fails(
                migraphx_sys::library(),
                ErrorKind::BadSetting,
                &["ROCM_PATH"],
            );
        },
    );
}

fn a_missing_library_is_not_taken_from_elsewhere() {
    with_tree(
        |tree| link_real(&tree.join("lib"), &["amdhip64"]),
        |_| {
            assert_fails(
                miopen_sys::library(),
                ErrorKind::NotFound,
                &["MIOpen is not installed", "libmiopen-dev"],
            );
            assert!(device_count().unwrap() > 0);
        },
    );
}

fn a_damaged_library_is_an_error() {
    with_tree(
        |tree| fs::write(tree.join("libamdhip64.so.6"), "not a library").unwrap(),
        |_| {
            assert_fails(
                device_count(),
                ErrorKind::LoadFailed,
                &["libamdhip64.so.6", "too short"],
            )
        },
    );
}

fn a_hip_that_reports_an_old_version_is_refused() {
    with_tree(
        |tree| build_bare_hip(&tree.join("lib/libamdhip64.so.6"), 60_140_093),
        |_| {
            assert_fails(
                device_count(),
                ErrorKind::UnsupportedVersion,
                &["HIP 6.1", "6.2 through 7.x"],
            )
        },
    );
}

fn a_missing_function_is_named_with_the_version() {
    with_tree(
        |tree| build_bare_hip(&tree.join("lib/libamdhip64.so.6"), 60_241_134),
        |_| {
            assert_fails(
                device_count(),
                ErrorKind::MissingFunction,
                &["hipGetDeviceCount", "HIP 6.2.41134"],
            )
        },
    );
}

fn a_function_that_7_redeclared_is_refused_before_it() {
    with_tree(
        |tree| {
            if hip_sys::library().unwrap().version().unwrap().major() >= 7 {
                skip("needs HIP 6");
            }
            link_real(&tree.join("lib"), &["amdhip64"]);
        },
        |_| {
            // SAFETY: HIP checks its arguments for null.
            let outcome = unsafe {
                hip_sys::hipDeviceGetTexture1DLinearMaxWidth(ptr::null_mut(), ptr::null(), 0)
            };
            assert_fails(
                outcome,
                ErrorKind::MissingFunction,
                &["other arguments", "ROCm 7"],
            );
        },
    );
}

fn a_library_built_for_another_hip_is_never_loaded() {
    with_tree(
        |tree| {
            link_real(&tree.join("lib"), &["amdhip64"]);
            build_for_hip_5(tree, "librccl.so.1");
        },
        |_| {
            let parts = ["librccl.so.1 was built for HIP 5", "ROCM_PATH"];
            assert_fails(loader::open(Component::Rccl), ErrorKind::Conflict, &parts);
            assert!(device_count().unwrap() > 0);
        },
    );
}

fn a_companion_built_for_another_hip_is_refused() {
    with_tree(
        |tree| {
            link_real(&tree.join("lib"), &["amdhip64", "hipfft"]);
            build_for_hip_5(tree, "librocfft.so.0");
        },
        |_| {
            let parts = ["librocfft.so.0 was built for HIP 5"];
            assert_fails(loader::open(Component::Hipfft), ErrorKind::Conflict, &parts);
        },
    );
}

fn the_file_built_for_our_hip_is_chosen() {
    with_tree(
        |tree| {
            link_real(&tree.join("lib"), &["amdhip64", "rocblas"]);
            build_for_hip_5(tree, "librocblas.so.5.99");
        },
        |_| {
            assert!(
                !loader::open(Component::Rocblas)
                    .unwrap()
                    .path()
                    .ends_with("librocblas.so.5.99")
            )
        },
    );
}

fn an_unknown_soname_or_major_version_is_refused() {
    with_tree(
        |tree| {
            link_real(&tree.join("lib"), &["amdhip64"]);
            build_library(&tree.join("lib/libMIOpen.so.2"), "", &[]);
            let code = "int rocrand_get_version(int *v) { *v = 201000; return 0; }";
            build_library(&tree.join("lib/librocrand.so.1"), code, &[]);
        },
        |_| {
            for (component, parts) in [
                (Component::Miopen, ["too new", "soname is 2, and 1 is"]),
                (
                    Component::Rocrand,
                    ["too old", "major version is 2, and 3 or 4 is"],
                ),
            ] {
                assert_fails(
                    loader::open(component),
                    ErrorKind::UnsupportedVersion,
                    &parts,
                );
            }
        },
    );
}

fn each_library_tells_its_own_version() {
    let version = |component| loader::open(component).unwrap().version().unwrap();
    let hip = version(Component::Hip).major();
    assert_eq!(version(Component::Rocblas).major(), hip - 2);
    assert_eq!(version(Component::Rocrand).major(), hip - 3);
    assert_eq!(version(Component::Roctx).major(), 4);
    // Its file is libhipfft.so.0.1.
    assert!(version(Component::Hipfft) >= loader::Version::new(1, 0, 15));
}

fn a_call_chooses_the_installation() {
    with_tree(
        |tree| {
            link_real(&tree.join("lib"), &["amdhip64"]);
            copy_real(&tree.join("chosen/lib"), &["amdhip64"]);
        },
        |tree| {
            let absent = loader::use_installation(tree.join("absent"));
            assert_fails(absent, ErrorKind::BadSetting, &["absent", "No such file"]);
            let chosen = loader::use_installation(tree.join("chosen/")).unwrap();
            assert_eq!(chosen.origin(), Origin::Program);
            assert!(device_count().unwrap() > 0);
            assert!(
                hip_sys::library()
                    .unwrap()
                    .path()
                    .starts_with(tree.join("chosen"))
            );
            loader::use_installation(tree.join("chosen/lib")).unwrap();
            assert_fails(
                loader::use_installation(tree),
                ErrorKind::Conflict,
                &["already uses"],
            );
        },
    );
}

fn diagnose_opens_only_what_the_features_use() {
    testkit::isolated(&[], || {
        let diagnosis = rocm::diagnose();
        assert_eq!(
            diagnosis.to_string().contains("MIOpen"),
            cfg!(feature = "miopen")
        );
        let listed = diagnosis.to_string().contains("hipFFT");
        assert_eq!(mapped_copies("hipfft").len(), usize::from(listed));
        assert!(diagnosis.library(Component::Hipfft).is_some());
    });
}
