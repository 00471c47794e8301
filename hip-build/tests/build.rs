//! Runs the real compiler. Each case that depends on the environment has a process of its own.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use hip_build::{Build, ErrorKind};
use tempfile::TempDir;
use testkit::{isolated, isolated_output, skip};

testkit::suite![
    a_bundle_has_each_architecture_once,
    gpu_targets_replaces_the_builders_list,
    cargo_watches_the_headers_of_every_architecture,
    a_compile_error_carries_the_compilers_output,
    a_warning_reaches_cargo,
    an_unknown_architecture_is_named,
    missing_settings_name_their_remedy,
    a_missing_source_is_named,
    a_wrong_installation_is_named,
    a_library_holds_every_source,
];

/// Needs no header, which keeps a compilation short.
const EMPTY_KERNEL: &str = "extern \"C\" __attribute__((global)) void empty() {}\n";
const NO_OVERRIDE: &[(&str, &str)] = &[("GPU_TARGETS", "")];

struct Project(TempDir);

impl Project {
    fn new() -> Self {
        Self(TempDir::with_prefix("mes données $HOME \"").unwrap())
    }

    fn write(&self, name: &str, text: &str) -> PathBuf {
        let file = self.0.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, text).unwrap();
        file
    }

    fn build(&self) -> Build {
        Build::new().out_dir(self.0.path().join("out dir"))
    }

    fn quick_build(&self) -> Build {
        self.build().flag("-nogpuinc").flag("-nogpulib")
    }
}

fn need_compiler() {
    if let Err(error) = hip_build::find_compiler() {
        assert!(env::var_os("WITH_ROCM_RELEASE").is_none(), "{error}");
        skip(error.to_string());
    }
}

fn archs_in(bundle: &Path) -> Vec<String> {
    let bytes = fs::read(bundle).unwrap();
    String::from_utf8_lossy(&bytes)
        .split("hipv4-amdgcn-amd-amdhsa--")
        .skip(1)
        .map(|rest| {
            rest.chars()
                .take_while(char::is_ascii_alphanumeric)
                .collect()
        })
        .collect()
}

fn cargo_instructions(body: impl FnOnce()) -> String {
    let output = isolated_output(NO_OVERRIDE, body);
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn a_bundle_has_each_architecture_once() {
    need_compiler();
    isolated(NO_OVERRIDE, || {
        let project = Project::new();
        let source = project.write("a kernel.hip", EMPTY_KERNEL);
        let build = project.quick_build().arch("gfx1030");
        let build = build.archs(["gfx90a", "GFX1030"]);
        let bundle = build.compile(source, "sub/a.co").unwrap();
        assert_eq!(bundle, project.0.path().join("out dir/sub/a.co"));
        assert_eq!(archs_in(&bundle), ["gfx1030", "gfx90a"]);
    });
}

fn gpu_targets_replaces_the_builders_list() {
    need_compiler();
    isolated(&[("GPU_TARGETS", " gfx908, GFX1100;gfx942\r")], || {
        let project = Project::new();
        let source = project.write("k.hip", EMPTY_KERNEL);
        let build = project.quick_build().arch("gfx1030");
        let bundle = build.compile(source, "k.co").unwrap();
        assert_eq!(archs_in(&bundle), ["gfx1100", "gfx908", "gfx942"]);
    });
}

fn cargo_watches_the_headers_of_every_architecture() {
    need_compiler();
    let instructions = cargo_instructions(|| {
        let project = Project::new();
        project.write("my headers/cdna.h", "#include \"nested.h\"\n");
        project.write("my headers/nested.h", "");
        project.write("rdna.h", "");
        let source = project.write(
            "k.hip",
            "#include <stddef.h>\n#ifdef __gfx90a__\n#include <cdna.h>\n#else\n#include \"rdna.h\"\n#endif\n",
        );
        let build = project.quick_build().archs(["gfx1030", "gfx90a"]);
        let build = build.include(project.0.path().join("my headers/"));
        build.compile(source, "k.co").unwrap();
    });
    let watched: Vec<_> = instructions
        .lines()
        .filter_map(|line| line.split_once("cargo::rerun-if-changed="))
        .map(|(_, path)| path)
        .collect();
    assert!(watched.iter().all(|path| path.contains("données $HOME \"")));
    let names: Vec<_> = watched.iter().flat_map(|p| p.rsplit('/').next()).collect();
    assert_eq!(names, ["k.hip", "cdna.h", "nested.h", "rdna.h"]);
    assert!(instructions.contains("cargo::rerun-if-env-changed=GPU_TARGETS"));
}

fn a_compile_error_carries_the_compilers_output() {
    need_compiler();
    let project = Project::new();
    let source = project.write("k.hip", "\nint x = no_such_name;\n");
    let build = project.quick_build().arch("gfx1030");
    let error = build.compile(source, "k.co").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Compilation);
    let text = format!("{error:?}");
    assert!(text.contains("k.hip:2:9: error"), "{text}");
    assert!(text.contains("int x = no_such_name;\n"), "{text}");
}

fn a_warning_reaches_cargo() {
    need_compiler();
    let instructions = cargo_instructions(|| {
        let project = Project::new();
        let source = project.write("k.hip", "#pragma message(TEXT)\n");
        let build = project.quick_build().arch("gfx1030");
        let build = build.define("TEXT", "\"it's $HOME; `text`\"");
        build.compile(source, "k.co").unwrap();
    });
    let is_the_warning = |line: &str| {
        line.starts_with("cargo::warning=") && line.contains("warning: it's $HOME; `text`")
    };
    assert!(instructions.lines().any(is_the_warning), "{instructions}");
}

fn an_unknown_architecture_is_named() {
    need_compiler();
    isolated(NO_OVERRIDE, || {
        let project = Project::new();
        let source = project.write("k.hip", EMPTY_KERNEL);
        let build = project.quick_build().arch("gfx9999");
        let error = build.compile(source, "k.co").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Compilation);
        let text = error.to_string();
        let complaint = text.lines().find(|line| line.contains("error:"));
        assert!(complaint.unwrap().contains("gfx9999"), "{text}");
    });
}

fn missing_settings_name_their_remedy() {
    isolated(NO_OVERRIDE, || {
        let project = Project::new();
        for (build, remedy) in [
            (project.build(), "GPU_TARGETS"),
            (Build::new().arch("gfx1030"), "out_dir"),
        ] {
            let error = build.compile("k.hip", "k.co").unwrap_err();
            assert_eq!(error.kind(), ErrorKind::BadSetting);
            assert!(error.to_string().contains(remedy), "{error}");
        }
    });
}

fn a_missing_source_is_named() {
    let project = Project::new();
    let build = project.build().arch("gfx1030").compiler("unused");
    let error = build.compile("absent.hip", "k.co").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Io);
    assert!(error.to_string().contains("absent.hip"), "{error}");
}

fn a_wrong_installation_is_named() {
    let not_rocm = env!("CARGO_MANIFEST_DIR");
    isolated(&[("HIP_CLANG_PATH", ""), ("ROCM_PATH", not_rocm)], || {
        let project = Project::new();
        let build = project.build().arch("gfx1030");
        let error = build.compile("k.hip", "k.co").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::CompilerNotFound);
        let expected = format!("ROCM_PATH is {not_rocm}");
        assert!(error.to_string().contains(&expected), "{error}");
    });
}

fn a_library_holds_every_source() {
    need_compiler();
    let target = format!("{}-unknown-linux-gnu", env::consts::ARCH);
    let as_cargo_sets = [("TARGET", &*target), ("HOST", &target), ("OPT_LEVEL", "0")];
    isolated(&as_cargo_sets, || {
        let project = Project::new();
        let sources = ["first", "second"].map(|name| {
            let text = format!("extern \"C\" int {name}() {{ return 1; }}\n");
            project.write(&format!("{name}/same name.hip"), &text)
        });
        let build = project.quick_build().arch("gfx1030");
        build.compile_library(sources, "both").unwrap();
        let archive = project.0.path().join("out dir/libboth.a");
        let symbols = Command::new("nm").arg(archive).output().unwrap().stdout;
        let symbols = String::from_utf8_lossy(&symbols);
        assert!(symbols.contains("T first") && symbols.contains("T second"));
    });
}
