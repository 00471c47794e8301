//! Compiling, loading and launching.

use hip::{
    Attribute, CodeObject, CompileOptions, ErrorKind, In, Kernel, LaunchConfig, Module, Out, Pod,
    Result, Stream, Zeroable, sys,
};

use crate::support::{alone, code, device, module, refused, require_amd, stream};

pub(crate) fn cases() -> Vec<testkit::Trial> {
    testkit::cases!["kernels" =>
        signatures_are_checked,
        a_buffer_is_not_a_value,
        structs_bytes_and_null_pointers_arrive,
        configurations_are_checked,
        occupancy_respects_launch_bounds,
        blocks_stay_within_bounds_that_are_not_whole_waves,
        a_cooperative_launch_runs_or_is_refused,
        templates_headers_and_defines_compile,
        a_compile_error_has_the_log,
        unknown_architectures_are_errors,
        the_compiler_says_which_architectures_it_knows,
        bad_text_is_refused,
        files_load_or_are_named_in_the_error,
        a_missing_temporary_folder_is_named,
        a_missing_temporary_folder_is_named_by_the_runtime,
        the_temporary_folder_may_have_spaces_and_accents,
        raw_handles_can_be_given_up_and_taken_back,
        globals_are_checked,
    ]
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Affine {
    scale: f64,
    offset: f32,
    count: u16,
    tag: u8,
    unused: u8,
}

// SAFETY: the fields are numbers.
unsafe impl Zeroable for Affine {}
// SAFETY: the fields are numbers, with no padding between them.
unsafe impl Pod for Affine {}

fn signatures_are_checked() {
    let (module, kind) = (module(), ErrorKind::SignatureMismatch);
    refused(module.kernel::<()>("reverse"), kind, "has 1 parameters");
    refused(module.kernel::<(u32,)>("nothing"), kind, "has 0 parameters");
    refused(
        module.kernel::<(In<u32>, In<u32>, Out<u32>, usize, u32)>("mix"),
        kind,
        "4 bytes as parameter 4, but the signature has usize",
    );
    refused(
        module.kernel::<(u8, [u8; 12], In<f32>, Out<f32>)>("affine"),
        kind,
        "16 bytes as parameter 2",
    );
    refused(
        module.kernel::<()>("Nothing"),
        ErrorKind::NotFound,
        "\"nothing\"",
    );
}

fn a_buffer_is_not_a_value() -> Result<()> {
    require_amd("for the kinds of parameters");
    let module = Module::compile(device(), r#"extern "C" __global__ void f(double) {}"#)?;
    refused(
        module.kernel::<(In<f64>,)>("f"),
        ErrorKind::SignatureMismatch,
        "takes a value",
    );
    Ok(())
}

fn structs_bytes_and_null_pointers_arrive() -> Result<()> {
    let (stream, affine) = (
        stream(),
        module().kernel::<(u8, Affine, In<f32>, Out<f32>)>("affine")?,
    );
    let (x, mut out) = (stream.upload(&[1.0, 2.0])?, stream.zeros(3)?);
    let (f, config) = (
        Affine {
            scale: 2.0,
            offset: 0.5,
            count: 2,
            tag: 10,
            unused: 0,
        },
        affine.config_for(2)?,
    );
    for (input, expected) in [
        (Some(x.as_slice()), [112.5, 114.5, 0.0]),
        (None, [112.5, 112.5, 0.0]),
    ] {
        // SAFETY: the kernel touches `count` elements, and checks its input for null.
        unsafe { affine.launch(&stream, config, (100, f, input, &mut out)) }?;
        assert_eq!(stream.download(&out)?, expected);
    }
    Ok(())
}

fn configurations_are_checked() -> Result<()> {
    let (stream, reverse) = (stream(), module().kernel::<(Out<u32>,)>("reverse")?);
    let mut values = stream.upload(&[1, 2, 3])?;
    // SAFETY: the one configuration that passes has 3 threads, and shared memory for them.
    let mut launch = |config| unsafe { reverse.launch(&stream, config, (&mut values,)) };
    launch(LaunchConfig::new(1, 3).shared_memory(12))?;
    for (config, words) in [
        (LaunchConfig::new(0, 3), "zero"),
        (LaunchConfig::new(1, (3, 0)), "zero"),
        (LaunchConfig::new(1, 65), "at most 64 threads"),
        (
            LaunchConfig::new(1, (1 << 16, 1 << 16)),
            "at most 64 threads",
        ),
        (LaunchConfig::new((1, 1 << 16), 1), "65535"),
        (LaunchConfig::new(1 << 26, 64), "2^32"),
        (LaunchConfig::for_elements(usize::MAX, 1), "2^31"),
        (
            LaunchConfig::new(1, 3).shared_memory((1 << 32) + 12),
            "shared memory",
        ),
    ] {
        refused(launch(config), ErrorKind::InvalidConfiguration, words);
    }
    assert_eq!(stream.download(&values)?, [3, 2, 1]);
    Ok(())
}

fn occupancy_respects_launch_bounds() -> Result<()> {
    let reverse = module().kernel::<(Out<u32>,)>("reverse")?;
    let (config, occupancy) = (reverse.config_for(129)?, reverse.occupancy());
    assert_eq!((config.grid().x, config.block().x), (3, 64));
    assert_eq!(reverse.config_for(0)?.grid().x, 1);
    refused(
        reverse.config_for(1 << 32),
        ErrorKind::InvalidConfiguration,
        "2^32",
    );
    assert_eq!(
        occupancy
            .block_size_limit(1024)
            .max_potential_block_size()?
            .block_size,
        64
    );
    assert_eq!(
        occupancy
            .shared_memory(256)
            .config_for(1)?
            .shared_memory_bytes(),
        256
    );
    assert!(occupancy.shared_memory(32 << 10).fraction(64)? < occupancy.fraction(64)?);
    assert_eq!(
        occupancy.shared_memory(usize::MAX).max_active_blocks(64)?,
        0
    );
    refused(
        occupancy.shared_memory(usize::MAX).config_for(1),
        ErrorKind::InvalidConfiguration,
        "no block fits",
    );
    refused(
        occupancy.max_active_blocks(0),
        ErrorKind::InvalidValue,
        "0 threads",
    );
    Ok(())
}

fn blocks_stay_within_bounds_that_are_not_whole_waves() -> Result<()> {
    let bounds = [16, 32, 96, 100, 1000];
    let source = bounds.map(|bound| {
        format!(
            r#"extern "C" __global__ void __launch_bounds__({bound}) size_{bound}(unsigned* out) {{ *out = blockDim.x; }}"#
        )
    });
    let (stream, module) = (stream(), Module::compile(device(), &source.join("\n"))?);
    for bound in bounds {
        let kernel = module.kernel::<(Out<u32>,)>(&format!("size_{bound}"))?;
        let (occupancy, mut size) = (kernel.occupancy(), stream.zeros(1)?);
        let config = kernel.config_for(1)?;
        assert_eq!(occupancy.config_for(1)?, config);
        // SAFETY: every thread writes the same value to the one element.
        unsafe { kernel.launch(&stream, config, (&mut size,)) }?;
        assert_eq!(stream.download(&size)?, [config.block().x]);
        assert!(config.block().x <= bound);
        let limited = occupancy.block_size_limit(10).max_potential_block_size()?;
        assert_eq!(limited.block_size, 10);
        assert!(occupancy.max_active_blocks(bound)? > 0);
        assert_eq!(occupancy.max_active_blocks(bound + 1)?, 0);
    }
    Ok(())
}

fn a_cooperative_launch_runs_or_is_refused() -> Result<()> {
    let (stream, reverse) = (stream(), module().kernel::<(Out<u32>,)>("reverse")?);
    let mut values = stream.upload(&[1, 2, 3])?;
    // SAFETY: there are 3 threads, and shared memory for them.
    let launched = unsafe {
        reverse.launch_cooperative(
            &stream,
            LaunchConfig::new(1, 3).shared_memory(12),
            (&mut values,),
        )
    };
    if device().attribute(Attribute::CooperativeLaunch)? == 0 {
        refused(launched, ErrorKind::NotSupported, "cooperatively");
        testkit::skip("the device has no cooperative launch, which is refused as it should be");
    }
    launched?;
    assert_eq!(stream.download(&values)?, [3, 2, 1]);
    Ok(())
}

fn templates_headers_and_defines_compile() -> Result<()> {
    let source = r#"
        #include "sub folder/é.h"
        #include "empty.h"
        #include "on_disk.h"
        #warning careful
        template <class T> __global__ void set(T* out) { *out = BASE + EXTRA + ONE; }"#;
    let folder = tempfile::Builder::new()
        .prefix("en tête")
        .tempdir()
        .unwrap();
    std::fs::write(folder.path().join("on_disk.h"), "#define ONE 1").unwrap();
    let options = (CompileOptions::new()
        .include(folder.path())
        .header("sub folder/é.h", "#define BASE 40\r\n")
        .header("empty.h", ""))
    .define("EXTRA", 1)
    .name_expression("set<short>")
    .name_expression("set<short>");
    let (stream, module) = (stream(), Module::compile_with(device(), source, &options)?);
    assert!(
        module.code().log().contains("careful"),
        "{}",
        module.code().log()
    );
    assert_eq!(module.kernel_names(), ["_Z3setIsEvPT_"]);
    let mut out = stream.zeros(1)?;
    // SAFETY: one thread writes one element.
    unsafe {
        module.kernel::<(Out<i16>,)>("set<short>")?.launch(
            &stream,
            LaunchConfig::new(1, 1),
            (&mut out,),
        )
    }?;
    assert_eq!(stream.download(&out)?, [42]);
    Ok(())
}

fn a_compile_error_has_the_log() {
    let compiled = CodeObject::compile(
        "__global__ void f() { no_such_name(); }",
        &CompileOptions::new().file_name("mine.hip"),
    );
    let error = refused(compiled, ErrorKind::Compile, "no_such_name");
    assert_eq!(error.function(), Some("hiprtcCompileProgram"));
    assert!(error.log().unwrap().contains("mine.hip"));
}

fn unknown_architectures_are_errors() {
    for arch in [
        "",
        "gfx1",
        "GFX1030",
        "gfx1030 ",
        "gfx1030:xnack+",
        "gfx90a:xnack",
        "gfx90a:other+",
        "gfx90a:",
    ] {
        for options in [
            CompileOptions::new().arch(arch),
            CompileOptions::new().option(format!("--offload-arch={arch}")),
        ] {
            refused(
                CodeObject::compile("", &options),
                ErrorKind::Compile,
                &format!("cannot compile for {arch:?}"),
            );
        }
    }
}

/// Releases and builds differ in which of these they have, and hiprtc 6 crashes on the others.
fn the_compiler_says_which_architectures_it_knows() {
    require_amd("for its architectures");
    let compile = |arch| CodeObject::compile("", &CompileOptions::new().arch(arch));
    for arch in [
        "gfx940",
        "gfx1152",
        "gfx1250",
        "gfx12-generic",
        "amdgcnspirv",
    ] {
        if let Err(error) = compile(arch) {
            assert!(error.to_string().contains(arch), "{error}");
        }
    }
    // No device that runs HIP has this one, but every compiler does.
    compile("gfx600").unwrap();
}

fn bad_text_is_refused() {
    let (compile, options) = (
        |source, options| CodeObject::compile(source, &options),
        CompileOptions::new,
    );
    refused(
        compile("a\0b", options()),
        ErrorKind::InvalidValue,
        "the source has a NUL at byte 1",
    );
    refused(
        compile("", options().option("\0")),
        ErrorKind::InvalidValue,
        "option",
    );
    refused(
        compile("", options().name_expression(" ")),
        ErrorKind::InvalidValue,
        "empty",
    );
    refused(
        compile("", options().name_expression("f)")),
        ErrorKind::InvalidValue,
        "parameter list",
    );
    refused(
        compile("", options().arch("gfx900").option("--offload-arch=gfx906")),
        ErrorKind::InvalidValue,
        "one architecture",
    );
    refused(
        compile("", options().option("-fgpu-rdc")),
        ErrorKind::InvalidValue,
        "bitcode",
    );
    refused(
        compile("", options().header("../up.h", "")),
        ErrorKind::InvalidValue,
        "relative path",
    );
    refused(
        compile("", options().file_name("")),
        ErrorKind::InvalidValue,
        "relative path",
    );
}

fn files_load_or_are_named_in_the_error() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mes noyaux é.co");
    // SAFETY: the file is missing, or not an image at all, or the compiler's.
    let load = || unsafe { Module::from_file(device(), &path) };
    refused(load(), ErrorKind::Io, "mes noyaux é.co");
    for (content, words) in [
        (&b""[..], "0 bytes"),
        (b"__global__ void f() {}", "neither ELF"),
        (b"CCOB", "truncated"),
    ] {
        std::fs::write(&path, content).unwrap();
        refused(load(), ErrorKind::InvalidImage, words);
    }
    std::fs::write(&path, code().as_bytes()).unwrap();
    load()?.kernel::<()>("nothing").map(drop)
}

/// Without the compiler's own cache, which would spare it the folder.
fn with_temporary_folder(folder: &str, case: impl FnOnce()) {
    require_amd("for its compiler's files");
    testkit::isolated(&[("TMPDIR", folder), ("AMD_COMGR_CACHE", "0")], case);
}

const MISSING_FOLDER: &str = "/no such folder/é";

fn a_missing_temporary_folder_is_named() {
    with_temporary_folder(MISSING_FOLDER, || {
        let compiled = CodeObject::compile("", &CompileOptions::new());
        refused(compiled, ErrorKind::Io, MISSING_FOLDER);
    });
}

fn a_missing_temporary_folder_is_named_by_the_runtime() {
    with_temporary_folder(MISSING_FOLDER, || {
        for stream in [Stream::new, Stream::null, Stream::per_thread] {
            let used = stream(device()).and_then(|stream| stream.zeros::<u8>(1));
            let error = refused(used, ErrorKind::Io, MISSING_FOLDER);
            assert!(!error.to_string().contains("drop other"), "{error}");
        }
    });
}

fn the_temporary_folder_may_have_spaces_and_accents() {
    let folder = format!("{}/mes fichiers é/", env!("CARGO_TARGET_TMPDIR"));
    std::fs::create_dir_all(&folder).unwrap();
    with_temporary_folder(&folder, || templates_headers_and_defines_compile().unwrap());
}

fn raw_handles_can_be_given_up_and_taken_back() {
    alone(|| {
        let (stream, mut values) = (stream(), hip::PinnedBuffer::from_slice(device(), &[1, 2])?);
        let raw = module().into_raw();
        // SAFETY: the module is from this code, and was given up.
        let module = unsafe { Module::from_raw(device(), raw, code()) }?;
        let function = module.kernel::<(Out<u32>,)>("reverse")?.into_raw();
        // SAFETY: the function is this module's, with this parameter.
        let reverse = unsafe { Kernel::<(Out<u32>,)>::from_raw(&module, function) }?;
        let config = LaunchConfig::new(1, 2).shared_memory(8);
        // SAFETY: there are 2 threads, and shared memory for them.
        unsafe { reverse.launch(&stream, config, (&mut values,)) }?;
        assert_eq!(values.to_vec()?, [2, 1]);

        // SAFETY: the module was given up, and nothing refers to it.
        let unloaded = unsafe { sys::hipModuleUnload(self::module().into_raw()) }?;
        assert_eq!(unloaded, sys::hipError_t::hipSuccess);
        Ok(())
    });
}

fn globals_are_checked() -> Result<()> {
    let module = module();
    refused(
        module.global::<u8>("mix.kd"),
        ErrorKind::NotFound,
        "not a global",
    );
    refused(module.global::<u8>("mix"), ErrorKind::NotFound, "`mix`");
    refused(
        module.global::<u32>("missing"),
        ErrorKind::NotFound,
        "`missing`",
    );
    refused(
        module.global::<[u32; 3]>("table"),
        ErrorKind::LengthMismatch,
        "16 bytes",
    );
    assert_eq!(
        stream().download(&module.global::<[u32; 4]>("table")?)?,
        [[1, 2, 3, 4]]
    );
    Ok(())
}
