//! Compiles a kernel at run time and launches it: `y = a * x + y`.

use rocm::hip::{Device, In, Module, Out, Result, Stream};

const SOURCE: &str = r#"
extern "C" __global__ void saxpy(float a, const float* x, float* y, size_t n) {
    size_t i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}"#;

fn main() -> Result<()> {
    let device = Device::new(0)?;
    let module = Module::compile(device, SOURCE)?;
    // The signature is checked here, against the compiled code.
    let saxpy = module.kernel::<(f32, In<f32>, Out<f32>, usize)>("saxpy")?;

    let n = 100_000;
    let values: Vec<f32> = (0..n).map(|i| i as f32).collect();
    let stream = Stream::new(device)?;
    let x = stream.upload(&values)?;
    let mut y = stream.upload(&vec![1.0; n])?;

    // SAFETY: the kernel touches the first `n` elements of each buffer.
    unsafe { saxpy.launch(&stream, saxpy.config_for(n)?, (2.0, &x, &mut y, n)) }?;

    let y = stream.download(&y)?;
    assert!(values.iter().zip(&y).all(|(x, y)| *y == 2.0 * x + 1.0));
    println!("{n} elements on {}: y = {:?}...", device.name()?, &y[..4]);
    Ok(())
}
