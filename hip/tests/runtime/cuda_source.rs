//! Compiling ordinary CUDA source.

use std::sync::LazyLock;
use std::{env, fs};

use hip::{CodeObject, CompileOptions, ErrorKind, LaunchConfig, Module, Out, Result};

use crate::support::{device, refused, stream};

pub(crate) fn cases() -> Vec<testkit::Trial> {
    let mut cases = testkit::cases!["cuda_source" =>
        a_warp_has_32_threads,
        number_types_and_standard_headers_work,
        messages_keep_their_lines_and_own_headers_win,
    ];
    if env::var_os("CUDA_SOURCES").is_some() {
        cases.extend(testkit::cases!["cuda_source" => a_folder_of_sources_compiles]);
    }
    cases
}

const SOURCE: &str = include_str!("cuda_source.cu");

fn cuda() -> CompileOptions {
    CompileOptions::new().cuda_source(true)
}

static MODULE: LazyLock<Module> =
    LazyLock::new(|| Module::compile_with(device(), SOURCE, &cuda()).unwrap());

fn a_warp_has_32_threads() -> Result<()> {
    let (stream, warps) = (stream(), MODULE.kernel::<(Out<[u32; 12]>,)>("warps")?);
    let mut out = stream.zeros(96)?;
    // SAFETY: each thread writes its own element.
    unsafe { warps.launch(&stream, LaunchConfig::new(1, 96), (&mut out,)) }?;
    for (id, results) in (0..).zip(stream.download(&out)?) {
        let first = id / 32 * 32;
        let votes = (0..32).filter(|lane| (first + lane) % 3 == 0);
        let expected = [
            (first..first + 32).sum(),
            first + 3,
            id / 8 * 8 + 1,
            if id % 32 >= 3 { id - 3 } else { id },
            if id % 16 < 13 { id + 3 } else { id },
            // Only an earlier group of lanes can be reached.
            id & !8,
            votes.map(|lane| 1 << lane).sum(),
            u32::from(first == 32),
            u32::from(first != 32),
            u32::MAX,
            1004u32.wrapping_sub(128 * id),
            0x807f_ff00 | (5u32.wrapping_sub(id) & 0xff),
        ];
        assert_eq!(results, expected, "thread {id}");
    }
    Ok(())
}

fn number_types_and_standard_headers_work() -> Result<()> {
    let numbers = MODULE.kernel::<(f32, Out<u16>, Out<u16>, Out<f32>)>("numbers")?;
    let stream = stream();
    let (mut halves, mut bfloats, mut out) = (stream.zeros(2)?, stream.zeros(2)?, stream.zeros(4)?);
    let arguments = (16.0, &mut halves, &mut bfloats, &mut out);
    // SAFETY: the kernel touches 2, 2 and 4 elements.
    unsafe { numbers.launch(&stream, LaunchConfig::new(1, 64), arguments) }?;
    // 32 and 128.
    assert_eq!(stream.download(&halves)?, [0, 0x5000]);
    assert_eq!(stream.download(&bfloats)?, [0, 0x4300]);
    assert_eq!(stream.download(&out)?, [3.0, 12.0, 18.0, 256.0]);
    Ok(())
}

fn messages_keep_their_lines_and_own_headers_win() {
    let source = "\u{feff}#include <cmath>\r\nstatic_assert(MINE + uint8_t(1) == 3);\r\n__device__ int i = wrong;";
    let options = cuda().file_name("k.cu").header("cmath", "#define MINE 2");
    let error = refused(
        CodeObject::compile(source, &options),
        ErrorKind::Compile,
        "1 error",
    );
    let log = error.log().unwrap();
    assert!(log.contains("k.cu:3:") || log.contains("k.cu(3)"), "{log}");
    let without = CodeObject::compile(SOURCE, &CompileOptions::new());
    refused(without, ErrorKind::Compile, "error");
}

fn a_folder_of_sources_compiles() {
    let folder = env::var_os("CUDA_SOURCES").unwrap();
    let paths = fs::read_dir(&folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut failures = 0;
    for path in paths.filter(|path| path.extension().is_some_and(|ending| ending == "cu")) {
        let source = fs::read_to_string(&path).unwrap();
        let compiled = Module::compile_with(device(), &source, &cuda().include(&folder));
        failures += usize::from(compiled.is_err());
        println!(
            "{}: {:?}",
            path.display(),
            compiled.map(|module| module.kernel_names().len())
        );
    }
    assert_eq!(failures, 0);
}
