//! `catch/unit/rtc`.

use std::fs;

use rocm::hip::{CodeObject, CompileOptions, ErrorKind, In, LaunchConfig, Module, Out, Stream};

use crate::{
    kernels::{one_thread, ramp},
    support::*,
};

ports! {
    "rtc/saxpy.cc": Safe hiprtc_saxpy;
    "rtc/includepath.cc": Safe hiprtc_includepath;
    "rtc/hipRtcFunctional.cc": Safe hiprtc_functional;
    "rtc/warpsize.cc": Safe hiprtc_warpsize;
    "rtc/customOptions.cc": Safe hiprtc_cpp17, Safe hiprtc_namehandling;
    "rtc/hiprtcComplrOptnTesting.cc":
        Safe hiprtc_define_macro_complr_optn_tst,
        Safe hiprtc_undef_macro_complr_optn_tst;
    "rtc/hiprtcGetLoweredName.cc": Safe hiprtc_get_lowered_name_template_krnls;
    "rtc/hipStreamCaptureRtc.cc": Safe stream_capture_rtc;
}

const SAXPY: &str = r#"
    extern "C" __global__ void saxpy(real a, const real* x, const real* y, real* out, size_t n) {
        size_t i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) out[i] = a * x[i] + y[i];
    }"#;

fn saxpy_works(prelude: &str, options: CompileOptions) -> Outcome {
    let module = Module::compile_with(device(), &format!("{prelude}\n{SAXPY}"), &options)?;
    let saxpy = module.kernel::<(f32, In<f32>, In<f32>, Out<f32>, usize)>("saxpy")?;
    let (stream, n) = (Stream::new(device())?, 32 * 128);
    let x = ramp::<f32>(n);
    let y: Vec<_> = x.iter().map(|x| 2.0 * x).collect();
    let mut out = stream.zeros(n)?;
    let arguments = (5.1, &stream.upload(&x)?, &stream.upload(&y)?, &mut out, n);
    // SAFETY: the kernel touches `n` elements of each buffer.
    unsafe { saxpy.launch(&stream, LaunchConfig::new(32, 128), arguments) }?;
    for (x, out) in x.iter().zip(stream.download(&out)?) {
        assert!((out - 7.1 * x).abs() <= out * 1e-6, "{out} for {x}");
    }
    Ok(())
}

/// Runs `body` as one thread of a kernel with the parameter `int* value`.
fn value_after(value: i32, prelude: &str, body: &str, options: CompileOptions) -> Outcome<i32> {
    let source = format!("{prelude}\nextern \"C\" __global__ void run(int* value) {{ {body} }}");
    let kernel = Module::compile_with(device(), &source, &options)?.kernel::<(Out<i32>,)>("run")?;
    let stream = Stream::new(device())?;
    let mut value = stream.upload(&[value])?;
    // SAFETY: the bodies in this file touch only `*value`.
    unsafe { kernel.launch(&stream, one_thread(), (&mut value,)) }?;
    Ok(stream.download(&value)?[0])
}

fn hiprtc_saxpy() -> Outcome {
    saxpy_works(
        "typedef float real;",
        CompileOptions::new().arch(device().arch()?),
    )
}

fn hiprtc_includepath() -> Outcome {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("real.h"), "typedef float real;\n")?;
    let search = format!("-I{}", folder.path().display());
    saxpy_works("#include \"real.h\"", CompileOptions::new().option(search))
}

fn hiprtc_functional() -> Outcome {
    let inlined = "__forceinline__ __device__ float f() { return 123.4f; }";
    assert_eq!(
        value_after(0, inlined, "*value = f();", CompileOptions::new())?,
        123
    );
    Ok(())
}

fn hiprtc_warpsize() -> Outcome {
    let seen = value_after(0, "", "*value = warpSize;", CompileOptions::new())?;
    assert_eq!(u32::try_from(seen)?, device().properties()?.warp_size());
    Ok(())
}

fn hiprtc_cpp17() -> Outcome {
    let body = "if (int j = 10; *value % 2 == 0) *value = 10 + j; else *value = 20 + j;";
    let options = CompileOptions::new().option("-std=c++17");
    assert_eq!(value_after(1, "", body, options)?, 30);
    Ok(())
}

fn hiprtc_define_macro_complr_optn_tst() -> Outcome {
    let options = CompileOptions::new().define("PI", 50);
    assert_eq!(value_after(0, "", "*value = PI;", options)?, 50);
    Ok(())
}

fn hiprtc_undef_macro_complr_optn_tst() {
    let options = CompileOptions::new().define("Z", 1).option("-UZ");
    let error = CodeObject::compile("__device__ int z = Z;", &options).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Compile);
    let log = error.log().unwrap_or_default();
    assert!(
        log.contains("undeclared") || log.contains("undefined"),
        "{log}"
    );
}

fn compile_templates(source: &str, expressions: &[&str]) -> rocm::hip::Result<CodeObject> {
    let options = expressions
        .iter()
        .fold(CompileOptions::new(), |options, name| {
            options.name_expression(*name)
        });
    CodeObject::compile(source, &options)
}

fn hiprtc_namehandling() -> Outcome {
    let source = "template <typename T> struct complex { T re, im; };
        template <typename T> __global__ void my_sqrt(T* input, int n) {}";
    let names = [
        "my_sqrt<int>",
        "my_sqrt<float>",
        "my_sqrt<complex<double>>",
        "my_sqrt<complex<double> >",
    ];
    let code = compile_templates(source, &names)?;
    let [int, float, tight, spaced] = names.map(|name| code.lowered_name(name).unwrap());
    assert!(int != float && float != tight);
    assert_eq!(tight, spaced);
    Ok(())
}

fn hiprtc_get_lowered_name_template_krnls() -> Outcome {
    let source = "template <int N, typename T> __global__ void my_kernel(T* data) {}
        template <int N, typename T, typename K> __global__ void my_kernel(T* data, K* more) {}";
    let expected = [
        ("my_kernel<(int)3, float >", "_Z9my_kernelILi3EfEvPT0_"),
        (
            "my_kernel<(int)11, long long >",
            "_Z9my_kernelILi11ExEvPT0_",
        ),
        (
            "my_kernel<(int)12345, unsigned char >",
            "_Z9my_kernelILi12345EhEvPT0_",
        ),
        (
            "my_kernel<(int)66, float, int >",
            "_Z9my_kernelILi66EfiEvPT0_PT1_",
        ),
        (
            "my_kernel<(int)(4 + 6), long, double >",
            "_Z9my_kernelILi10EldEvPT0_PT1_",
        ),
    ];
    let code = compile_templates(source, &expected.map(|(expression, _)| expression))?;
    for (expression, symbol) in expected {
        assert_eq!(code.lowered_name(expression), Some(symbol));
    }
    Ok(())
}

fn stream_capture_rtc() -> Outcome {
    let source = r#"extern "C" __global__ void store_one(float* f) { f[0] = 1.0; }"#;
    let kernel = Module::compile(device(), source)?.kernel::<(Out<f32>,)>("store_one")?;
    let stream = Stream::new(device())?;
    let mut data = stream.zeros(1)?;
    // SAFETY: the kernel writes the one element.
    let graph = stream.capture(|| unsafe { kernel.launch(&stream, one_thread(), (&mut data,)) })?;
    assert_eq!(stream.download(&data)?, [0.0]);
    graph.instantiate()?.launch(&stream)?;
    assert_eq!(stream.download(&data)?, [1.0]);
    Ok(())
}
