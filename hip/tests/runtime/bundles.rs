//! Offload bundles: which entry is loaded, and compressed ones.

use std::process::Command;

use hip::{CodeObject, CompileOptions, ErrorKind, Module, Result};

use crate::support::{code, device, refused, require_amd};

pub(crate) fn cases() -> Vec<testkit::Trial> {
    testkit::cases!["bundles" =>
        bundles_are_checked_and_loaded,
        the_entry_that_is_checked_is_the_one_that_is_loaded,
        spirv_is_passed_over,
        each_compressed_form_loads,
        the_compiler_s_compressed_bundle_loads,
    ]
}

const SPIRV: (&str, &[u8]) = ("hip-spirv64-amd-amdhsa--amdgcnspirv", b"\x03\x02\x23\x07");

fn id(arch: &str) -> String {
    format!("hipv4-amdgcn-amd-amdhsa--{arch}")
}

fn own_id() -> String {
    require_amd("for offload bundles");
    id(&device().arch().unwrap())
}

fn bundle(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut header = b"__CLANG_OFFLOAD_BUNDLE__".to_vec();
    header.extend((entries.len() as u64).to_le_bytes());
    let mut contents = Vec::new();
    for (id, code) in entries {
        contents.resize(contents.len().next_multiple_of(4096), 0);
        let numbers = [4096 + contents.len(), code.len(), id.len()];
        header.extend(numbers.map(|n| (n as u64).to_le_bytes()).as_flattened());
        header.extend(id.as_bytes());
        contents.extend(*code);
    }
    header.resize(4096, 0);
    [header, contents].concat()
}

fn load(bytes: &[u8]) -> Result<Module> {
    // SAFETY: apart from their end, the bytes are the compiler's, in the bundler's wrapping.
    unsafe { Module::from_bytes(device(), bytes) }
}

fn bundles_are_checked_and_loaded() -> Result<()> {
    let whole = bundle(&[(&own_id(), code().as_bytes())]);
    for len in (0..128).chain([4096, whole.len() - 1]) {
        refused(load(&whole[..len]), ErrorKind::InvalidImage, "code object");
    }
    refused(
        load(&bundle(&[(&id("gfx803"), code().as_bytes())])),
        ErrorKind::InvalidImage,
        "[\"gfx803\"] but none for gfx",
    );
    let foreign = CodeObject::compile(
        "__global__ void f() {}",
        &CompileOptions::new().arch("gfx900"),
    )?;
    refused(
        Module::load(device(), &foreign),
        ErrorKind::InvalidImage,
        "needs code for gfx",
    );
    load(&whole)?.kernel::<()>("nothing").map(drop)
}

/// The entries disagree on a kernel's parameters, as `#if` can make them.
fn the_entry_that_is_checked_is_the_one_that_is_loaded() -> Result<()> {
    let own = own_id();
    let other = CodeObject::compile(
        r#"extern "C" __global__ void nothing(int) {}"#,
        &CompileOptions::new().arch("gfx900"),
    )?;
    let other_setting = match own.split_once(':') {
        Some((processor, _)) if own.contains("xnack+") => format!("{processor}:xnack-"),
        Some((processor, _)) => format!("{processor}:xnack+"),
        None => format!("{own}:xnack+"),
    };
    let (other, right) = (other.as_bytes(), code().as_bytes());
    let mixed = bundle(&[(&other_setting, other), (&own, right)]);
    load(&mixed)?.kernel::<()>("nothing")?;

    let family = match device().arch()?.split(':').next() {
        Some("gfx1030") => "gfx10-3-generic",
        _ => return Ok(()),
    };
    let generic = bundle(&[(&id("gfx9-generic"), other), (&id(family), right)]);
    load(&generic)?.kernel::<()>("nothing").map(drop)
}

fn spirv_is_passed_over() -> Result<()> {
    let both = bundle(&[SPIRV, (&own_id(), code().as_bytes())]);
    load(&both)?.kernel::<()>("nothing")?;
    refused(load(&bundle(&[SPIRV])), ErrorKind::InvalidImage, "SPIR-V");
    Ok(())
}

fn each_compressed_form_loads() -> Result<()> {
    let plain = bundle(&[(&own_id(), code().as_bytes())]);
    let level = ruzstd::encoding::CompressionLevel::Fastest;
    let zlib = miniz_oxide::deflate::compress_to_vec_zlib(&plain, 1);
    let zstd = ruzstd::encoding::compress_to_vec(&plain[..], level);
    let wrap = |version: u8, method: u8, size: usize, packed: &[u8]| {
        let (size, total) = (size.to_le_bytes(), (packed.len() + 32).to_le_bytes());
        let sizes = match version {
            1 => size[..4].to_vec(),
            2 => [&total[..4], &size[..4]].concat(),
            _ => [total, size].concat(),
        };
        [b"CCOB", &[version, 0, method, 0], &*sizes, &[0; 8], packed].concat()
    };
    let (size, kind) = (plain.len(), ErrorKind::InvalidImage);
    for (version, method, packed) in [(1, 0, &zlib), (2, 1, &zstd), (3, 0, &zlib), (3, 1, &zstd)] {
        let whole = wrap(version, method, size, packed);
        assert_eq!(load(&whole)?.code().as_bytes(), plain);
        for len in (4..40).chain([whole.len() / 2, whole.len() - 5]) {
            refused(load(&whole[..len]), kind, "truncated");
        }
        for wrong in [size - 1, size + 1] {
            refused(load(&wrap(version, method, wrong, packed)), kind, "damaged");
        }
    }
    refused(load(&wrap(4, 1, size, &zstd)), kind, "version 4");
    refused(load(&wrap(3, 2, size, &zstd)), kind, "method 2");
    refused(load(&wrap(3, 1, 1 << 40, &zstd)), kind, "limit");
    Ok(())
}

fn the_compiler_s_compressed_bundle_loads() -> Result<()> {
    require_amd("for offload bundles");
    let folder = tempfile::tempdir().unwrap();
    let source = r#"extern "C" __attribute__((global)) void packed(int) {}"#;
    std::fs::write(folder.path().join("k.hip"), source).unwrap();
    let arch = format!("--offload-arch={}", device().arch()?);
    let Ok(output) = Command::new("hipcc")
        // That may name an installation that has no compiler.
        .env_remove("ROCM_PATH")
        .current_dir(&folder)
        .args(["--genco", "--offload-compress", "-nogpuinc", "-nogpulib"])
        .args([&arch, "k.hip", "-o", "k.co"])
        .output()
    else {
        testkit::skip("needs hipcc");
    };
    assert!(output.status.success(), "{output:?}");
    let packed = std::fs::read(folder.path().join("k.co")).unwrap();
    assert!(packed.starts_with(b"CCOB"));
    load(&packed)?.kernel::<(i32,)>("packed").map(drop)
}
