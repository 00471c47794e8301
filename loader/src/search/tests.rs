//! The search reads names only, so empty files describe these machines.

use std::os::unix::fs::symlink;

use tempfile::TempDir;

use super::*;

struct Fixture(TempDir);

impl Fixture {
    fn with_files(files: &[&str]) -> Self {
        let root = tempfile::Builder::new()
            .prefix("my résumé ")
            .tempdir()
            .unwrap();
        for file in files {
            let path = root.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        Self(root)
    }

    /// A `~` in a value stands for the fixture's root.
    fn choose(&self, variables: &[(&str, &str)]) -> Result<Choice, Error> {
        let root = self.0.path();
        let variable = |name: &str| {
            let (_, value) = variables.iter().find(|(key, _)| *key == name)?;
            Some(value.replace('~', root.to_str().unwrap()).into())
        };
        Machine {
            variable: &variable,
            root,
        }
        .choose()
    }

    fn hip(&self, variables: &[(&str, &str)]) -> String {
        let path = self.choose(variables).unwrap().hip.path;
        path.strip_prefix(self.0.path())
            .unwrap()
            .display()
            .to_string()
    }
}

#[test]
fn every_standard_layout_is_found() {
    let multiarch = format!("usr/lib/{}-linux-gnu", env::consts::ARCH);
    for folder in [
        "opt/rocm/lib",
        "opt/rocm-6.4.1/lib",
        "opt/rocm/core-7.14/lib",
        "usr/lib64",
        "usr/local/lib",
        &multiarch,
        "home/.local/lib/python3.12/site-packages/_rocm_sdk_core/lib",
    ] {
        let file = format!("{folder}/libamdhip64.so.7");
        assert_eq!(
            Fixture::with_files(&[&file]).hip(&[("HOME", "~/home")]),
            file
        );
    }
}

#[test]
fn versions_compare_as_numbers() {
    for (older, newer) in [
        ("opt/rocm-7.9.0", "opt/rocm-7.10.0"),
        ("opt/rocm/core-7.9", "opt/rocm/core-7.14"),
    ] {
        let [older, newer] = [older, newer].map(|prefix| format!("{prefix}/lib/libamdhip64.so.7"));
        assert_eq!(Fixture::with_files(&[&older, &newer]).hip(&[]), newer);
    }
}

#[test]
fn settings_and_environments_come_before_the_system() {
    let files = ["a", "b", "conda", "venv", "module", "opt/rocm"]
        .map(|prefix| format!("{prefix}/lib/libamdhip64.so.6"));
    let machine = Fixture::with_files(&files.each_ref().map(String::as_str));
    let variables = [
        ("ROCM_PATH", "~/a"),
        ("HIP_PATH", "~/b"),
        ("CONDA_PREFIX", "~/conda"),
        ("VIRTUAL_ENV", "~/venv"),
        ("LD_LIBRARY_PATH", "~/nothing::~/module/lib"),
    ];
    for (unset, expected) in files.iter().enumerate() {
        assert_eq!(machine.hip(&variables[unset..]), *expected);
    }
}

#[test]
fn a_setting_may_be_typed_in_several_ways() {
    let machine =
        Fixture::with_files(&["rocm/lib/libamdhip64.so.6", "opt/rocm/lib/libamdhip64.so.7"]);
    for value in [
        "~/rocm",
        "~/rocm/",
        "~//rocm/.",
        "~/rocm/lib",
        "~/rocm/lib/",
    ] {
        assert_eq!(
            machine.hip(&[("ROCM_PATH", value)]),
            "rocm/lib/libamdhip64.so.6",
            "{value}"
        );
    }
    assert_eq!(
        machine.hip(&[("ROCM_PATH", "")]),
        "opt/rocm/lib/libamdhip64.so.7"
    );
}

#[test]
fn a_bad_setting_is_an_error_although_another_installation_exists() {
    let machine = Fixture::with_files(&["opt/rocm/lib/libamdhip64.so.7", "empty/readme"]);
    for (name, value, cause) in [
        ("ROCM_PATH", "~/empty", "holds no libamdhip64"),
        ("HIP_PATH", "~/absent", "No such file"),
        ("ROCM_PATH", "~/empty/readme", "Not a directory"),
        ("ROCM_PATH", "~/opt/rocm\r", r#"rocm\r""#),
    ] {
        let error = machine.choose(&[(name, value)]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::BadSetting);
        assert!(
            error.to_string().starts_with(name) && error.to_string().contains(cause),
            "{error}"
        );
    }
}

#[test]
fn an_unsupported_hip_is_refused_with_the_version_needed() {
    for (name, found) in [
        ("5.2.21153", "HIP 5.2 "),
        ("6.1.40093", "HIP 6.1 "),
        ("8.0.1", "HIP 8.0 "),
    ] {
        let machine = Fixture::with_files(&[&format!("usr/lib/libamdhip64.so.{name}")]);
        let lib = machine.0.path().join("usr/lib");
        for link in ["libamdhip64.so", &format!("libamdhip64.so.{}", &name[..1])] {
            symlink(format!("libamdhip64.so.{name}"), lib.join(link)).unwrap();
        }
        let error = machine.choose(&[]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::UnsupportedVersion);
        assert!(
            error.to_string().contains(found) && error.to_string().contains("6.2 through 7.x"),
            "{error}"
        );
    }
}

#[test]
fn an_old_hip_does_not_hide_a_supported_one() {
    let machine = Fixture::with_files(&[
        "opt/rocm/lib/libamdhip64.so.5",
        "usr/lib/libamdhip64.so.5",
        "usr/lib/libamdhip64.so.6",
    ]);
    assert_eq!(machine.hip(&[]), "usr/lib/libamdhip64.so.6");
    assert_eq!(
        machine
            .choose(&[("ROCM_PATH", "~/opt/rocm")])
            .unwrap_err()
            .kind(),
        ErrorKind::UnsupportedVersion
    );
}

#[test]
fn hip_and_hiprtc_are_a_pair() {
    let files = ["amdhip64.so.7", "amdhip64.so.6", "hiprtc.so.6.4"]
        .map(|name| format!("usr/lib/lib{name}"));
    assert_eq!(
        Fixture::with_files(&files.each_ref().map(String::as_str)).hip(&[]),
        files[1]
    );

    let file = |path: &str, numbers: &[u32]| LibraryFile {
        path: path.into(),
        numbers: numbers.into(),
    };
    let hiprtcs = [
        file("System32/hiprtc07013.dll", &[7, 13]),
        file("sdk/hiprtc0701.dll", &[7, 1]),
        file("sdk/hiprtc0604.dll", &[6, 4]),
    ];
    for (hip, major, hiprtc) in [
        ("sdk/amdhip64_7.dll", 7, 1),
        ("System32/amdhip64_7.dll", 7, 0),
        ("System32/amdhip64_6.dll", 6, 2),
    ] {
        assert_eq!(
            hiprtc_of(&file(hip, &[major]), &hiprtcs).unwrap().path,
            hiprtcs[hiprtc].path
        );
    }
}

#[test]
fn wheels_form_one_installation() {
    let site = "venv/lib/python3.12/site-packages";
    let machine = Fixture::with_files(&[
        &format!("{site}/_rocm_sdk_core/lib/libamdhip64.so.7"),
        &format!("{site}/_rocm_sdk_libraries_gfx110X/lib/libMIOpen.so.1"),
        &format!("{site}/torch/lib/libMIOpen.so.1"),
    ]);
    let choice = machine.choose(&[("VIRTUAL_ENV", "~/venv")]).unwrap();
    let [miopen] = &library_files(&choice.folders, "MIOpen")[..] else {
        panic!("{choice:?}")
    };
    assert!(
        miopen
            .path
            .ends_with("_rocm_sdk_libraries_gfx110X/lib/libMIOpen.so.1")
    );
}

#[test]
fn without_rocm_the_error_lists_the_places_and_the_remedy() {
    let machine = Fixture::with_files(&["opt/rocm/lib/readme"]);
    symlink(
        "gone",
        machine.0.path().join("opt/rocm/lib/libamdhip64.so.6"),
    )
    .unwrap();
    let error = machine.choose(&[("CONDA_PREFIX", "~/conda")]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
    for part in [
        "libamdhip64.so.6",
        "opt/rocm",
        "conda (from CONDA_PREFIX)",
        "Install ROCm 6.2",
    ] {
        assert!(error.to_string().contains(part), "{error}");
    }
}
