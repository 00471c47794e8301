//! The application that tools/check-release builds outside the checkout: a kernel, two libraries and a model.

use rocm::hip::{Device, Module, Out, Stream};
use rocm::migraphx::{Argument, OnnxOptions, Program, Target};

/// A protobuf field that holds fewer than 128 bytes.
fn field(number: u8, parts: &[&[u8]]) -> Vec<u8> {
    let content = parts.concat();
    [&[number << 3 | 2, content.len() as u8], &content[..]].concat()
}

/// The ONNX model `y = Relu(x)` on two floats.
fn relu_model() -> Vec<u8> {
    let two_floats = field(
        2,
        &[&field(1, &[&[8, 1], &field(2, &[&field(1, &[&[8, 2]])])])],
    );
    let node = field(
        1,
        &[
            &field(1, &[b"x"]),
            &field(2, &[b"y"]),
            &field(4, &[b"Relu"]),
        ],
    );
    let input = field(11, &[&field(1, &[b"x"]), &two_floats]);
    let output = field(12, &[&field(1, &[b"y"]), &two_floats]);
    [field(7, &[&node, &input, &output]), field(8, &[&[16, 13]])].concat()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = Device::new(0)?;
    let source = r#"extern "C" __global__ void negate(float* x) { x[threadIdx.x] *= -1; }"#;
    let negate = Module::compile(device, source)?.kernel::<(Out<f32>,)>("negate")?;
    let stream = Stream::new(device)?;
    let mut x = stream.upload(&[1.0, -2.0])?;
    // SAFETY: each of the two threads touches one of the two elements.
    unsafe { negate.launch(&stream, rocm::hip::LaunchConfig::new(1, 2), (&mut x,)) }?;
    let mut doubled = stream.zeros(2)?;
    rocm::rocblas::Handle::new(&stream)?.axpy(2.0, &x, &mut doubled)?;
    rocm::rocrand::Generator::new(&stream, 1)?.uniform(&mut x)?;
    assert!(stream.download(&x)?.iter().all(|x| (0.0..=1.0).contains(x)));
    let x = Argument::from_vec(&[2], stream.download(&doubled)?)?;

    let mut model =
        Program::parse_onnx_buffer(&relu_model(), &OnnxOptions::new())?.compile(Target::Gpu)?;
    let y = model.eval([("x", &x)])?[0].to_vec::<f32>()?;
    assert_eq!(y, [0.0, 4.0]);
    println!("the kernel and the model gave {y:?}");
    Ok(())
}
