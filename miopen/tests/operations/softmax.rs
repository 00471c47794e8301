use miopen::{ErrorKind, Layout, Result, Softmax, Tensor, bf16, f16};
use testkit::{Trial, cases};

use crate::reference::{Array, moved};
use crate::support::{Gpu, Number, refused};

pub(crate) fn cases() -> Vec<Trial> {
    cases!["softmax" => each_algorithm, any_axis_and_layout, large_values_do_not_overflow, cases_without_a_kernel, short_buffers]
}

pub(crate) fn reference(x: &Array, axis: usize) -> Array {
    Array::from_fn(&x.dims, |index| {
        1.0 / (0..x.dims[axis])
            .map(|i| (x.at(&moved(index, axis, i)) - x.at(index)).exp())
            .sum::<f64>()
    })
}

fn check<T: Number>(
    gpu: &Gpu,
    softmax: Softmax,
    layout: Layout,
    reference: impl Fn(&Array) -> Array,
) -> Result<()> {
    let (x, dy) = (Array::random(&[3, 3, 3], 1), Array::random(&[3, 3, 3], 2));
    let input = gpu.put_in::<T>(&x, layout);
    let (mut y, mut dx) = (
        gpu.blank::<T>(input.descriptor()),
        gpu.blank::<T>(input.descriptor()),
    );
    softmax.forward(&gpu.handle, &input, &mut y)?;
    gpu.expect(softmax, &y, &reference(&x));
    softmax.backward(&gpu.handle, &y, &gpu.put_in::<T>(&dy, layout), &mut dx)?;
    gpu.expect((softmax, "dx"), &dx, &x.gradient(|x| reference(x).dot(&dy)));
    Ok(())
}

fn each_algorithm() -> Result<()> {
    let (gpu, layout) = (Gpu::new(), Layout::ChannelsFirst);
    check::<f16>(&gpu, Softmax::new(1), layout, |x| reference(x, 1))?;
    check::<f32>(&gpu, Softmax::fast(1), layout, |x| reference(x, 1))?;
    check::<f32>(&gpu, Softmax::log(1), layout, |x| {
        reference(x, 1).map(f64::ln)
    })
}

fn any_axis_and_layout() -> Result<()> {
    let gpu = Gpu::new();
    for axis in 0..3 {
        for layout in [Layout::ChannelsFirst, Layout::ChannelsLast] {
            check::<f32>(&gpu, Softmax::new(axis), layout, |x| reference(x, axis))?;
        }
    }
    Ok(())
}

fn large_values_do_not_overflow() -> Result<()> {
    let gpu = Gpu::new();
    let x = Array::from_fn(&[3], |index| 1000.0 + index[0] as f64);
    let mut y = Tensor::<f32>::zeros(&gpu.stream, &[3])?;
    Softmax::new(0).forward(&gpu.handle, &gpu.put::<f32>(&x), &mut y)?;
    gpu.expect("y", &y, &reference(&x, 0));
    Ok(())
}

fn cases_without_a_kernel() {
    let gpu = Gpu::new();
    let layout = Layout::ChannelsFirst;
    refused(
        check::<bf16>(&gpu, Softmax::new(1), layout, Array::clone),
        ErrorKind::NotSupported,
        &["bf16"],
    );
    refused(
        check::<f32>(&gpu, Softmax::new(3), layout, Array::clone),
        ErrorKind::ShapeMismatch,
        &["no axis 3"],
    );
}

fn short_buffers() {
    let (gpu, softmax) = (Gpu::new(), Softmax::new(1));
    gpu.refuses_short([&[2, 3]; 2], |[x, y]| softmax.forward(&gpu.handle, &*x, y));
    gpu.refuses_short([&[2, 3]; 3], |[y, dy, dx]| {
        softmax.backward(&gpu.handle, &*y, &*dy, dx)
    });
}
