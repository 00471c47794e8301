use hip::{DeviceBuffer, In, Kernel, LaunchConfig, Out, Stream};

unsafe fn misuse(kernel: &Kernel<(In<f32>, Out<f32>)>, stream: &Stream, config: LaunchConfig, x: &DeviceBuffer<f32>) {
    let _ = unsafe { kernel.launch(stream, config, (x, x)) };
}

fn main() {}
