use miopen::{ErrorKind, Layout, Pooling, Reserve, Result, Tensor, bf16, f16};
use testkit::{Trial, cases};

use crate::reference::{Array, indices};
use crate::support::{Gpu, Number, describe, refused};

pub(crate) fn cases() -> Vec<Trial> {
    cases!["pooling" => each_mode, one_and_three_dimensions, impossible_windows, cases_without_a_kernel, a_reserve_must_match, short_buffers]
}

/// A constructor, and what it makes of a window's values and its full volume.
type Mode = (fn(&[usize]) -> Pooling, fn(&[f64], usize) -> f64);

const MAX: Mode = (Pooling::max, |values, _| {
    values.iter().copied().fold(f64::MIN, f64::max)
});
const AVERAGE: Mode = (Pooling::average, |values, _| {
    values.iter().sum::<f64>() / values.len() as f64
});
const INCLUSIVE: Mode = (Pooling::average_inclusive, |values, all| {
    values.iter().sum::<f64>() / all as f64
});

fn check<T: Number>(
    gpu: &Gpu,
    (make, combine): Mode,
    [window, stride, padding]: [&[usize]; 3],
    input: &[usize],
    output: &[usize],
) -> Result<()> {
    let reference = |x: &Array| {
        Array::from_fn(output, |index| {
            let inside = |offset: Vec<usize>| {
                let mut source = index.to_vec();
                for (axis, position) in source[2..].iter_mut().enumerate() {
                    let padded = *position * stride[axis] + offset[axis];
                    *position = padded
                        .checked_sub(padding[axis])
                        .filter(|&p| p < input[axis + 2])?;
                }
                Some(x.at(&source))
            };
            combine(
                &Vec::from_iter(indices(window).filter_map(inside)),
                window.iter().product(),
            )
        })
    };
    let pooling = make(window).stride(stride).padding(padding);
    let (x, dy) = (Array::random(input, 1), Array::random(output, 2));
    let (source, mut reserve) = (gpu.put::<T>(&x), Reserve::new());
    let result = pooling.output(source.descriptor())?;

    let (mut inferred, mut trained, mut dx) = (
        gpu.blank::<T>(&result),
        gpu.blank::<T>(&result),
        gpu.blank::<T>(source.descriptor()),
    );
    pooling.forward(&gpu.handle, &source, &mut inferred)?;
    pooling.forward_training(&gpu.handle, &source, &mut trained, &mut reserve)?;
    pooling.backward(&gpu.handle, &gpu.put::<T>(&dy), &mut dx, &reserve)?;
    gpu.expect(&pooling, &inferred, &reference(&x));
    gpu.expect(&pooling, &trained, &reference(&x));
    gpu.expect(
        (&pooling, "dx"),
        &dx,
        &x.gradient(|x| reference(x).dot(&dy)),
    );
    Ok(())
}

fn each_mode() -> Result<()> {
    let gpu = Gpu::new();
    let (settings, input, output) = (
        [&[3, 2][..], &[2, 1], &[1, 0]],
        &[2, 2, 5, 4],
        &[2, 2, 3, 3],
    );
    for mode in [MAX, AVERAGE, INCLUSIVE] {
        check::<f32>(&gpu, mode, settings, input, output)?;
    }
    check::<f16>(&gpu, MAX, settings, input, output)
}

fn one_and_three_dimensions() -> Result<()> {
    let gpu = Gpu::new();
    check::<f32>(&gpu, AVERAGE, [&[2], &[3], &[1]], &[1, 2, 7], &[1, 2, 3])?;
    check::<f32>(
        &gpu,
        MAX,
        [&[2], &[i32::MAX as usize], &[0]],
        &[1, 2, 7],
        &[1, 2, 1],
    )?;
    check::<f32>(
        &gpu,
        MAX,
        [&[2, 2, 3], &[1, 2, 1], &[0, 0, 1]],
        &[1, 2, 3, 4, 3],
        &[1, 2, 2, 2, 3],
    )
}

/// MIOpen divides by a stride of 0, and accepts the others.
fn impossible_windows() {
    let x = describe::<f32>(&[1, 1, 2, 2]);
    refused(
        Pooling::max(&[2]).stride(&[0]).output(&x),
        ErrorKind::InvalidValue,
        &["stride"],
    );
    refused(
        Pooling::max(&[0]).output(&x),
        ErrorKind::InvalidValue,
        &["window"],
    );
    refused(
        Pooling::max(&[2]).padding(&[2]).output(&x),
        ErrorKind::InvalidValue,
        &["padding"],
    );
    refused(
        Pooling::max(&[5]).output(&x),
        ErrorKind::ShapeMismatch,
        &["spans 5", "has 2"],
    );
    refused(
        Pooling::max(&[1, 1, 1]).output(&x),
        ErrorKind::ShapeMismatch,
        &["2 spatial"],
    );
    refused(
        Pooling::max(&[1]).output(&describe::<f32>(&[2, 2])),
        ErrorKind::ShapeMismatch,
        &["f32[2, 2]"],
    );
}

fn cases_without_a_kernel() -> Result<()> {
    let gpu = Gpu::new();
    refused(
        check::<bf16>(&gpu, MAX, [&[1], &[1], &[0]], &[1, 1, 2], &[1, 1, 2]),
        ErrorKind::NotSupported,
        &["bf16"],
    );
    let x = gpu.put_in::<f32>(&Array::random(&[1, 2, 2, 2], 1), Layout::ChannelsLast);
    let mut y = Tensor::zeros(&gpu.stream, &[1, 2, 1, 1])?;
    refused(
        Pooling::max(&[2]).forward(&gpu.handle, &x, &mut y),
        ErrorKind::LayoutMismatch,
        &["contiguous"],
    );
    Ok(())
}

fn a_reserve_must_match() -> Result<()> {
    let gpu = Gpu::new();
    let zeros = |dims: &[usize]| Tensor::<f32>::zeros(&gpu.stream, dims);
    let (average, mut reserve) = (
        Pooling::average(&[2]).stride(&[3]).padding(&[1]),
        Reserve::new(),
    );
    let (mut x, mut y) = (zeros(&[1, 2, 7])?, zeros(&[1, 2, 3])?);
    refused(
        average.backward(&gpu.handle, &y, &mut x, &reserve),
        ErrorKind::InvalidValue,
        &["empty"],
    );

    average.forward_training(&gpu.handle, &x, &mut y, &mut reserve)?;
    let max = Pooling::max(&[2]).stride(&[3]).padding(&[1]);
    refused(
        max.backward(&gpu.handle, &y, &mut x, &reserve),
        ErrorKind::InvalidValue,
        &["other settings"],
    );
    let larger = average.backward(
        &gpu.handle,
        &zeros(&[2, 2, 3])?,
        &mut zeros(&[2, 2, 7])?,
        &reserve,
    );
    refused(
        larger,
        ErrorKind::ShapeMismatch,
        &["f32[1, 2, 7]", "f32[2, 2, 7]"],
    );
    Ok(())
}

fn short_buffers() {
    let (gpu, pooling, mut reserve) = (Gpu::new(), Pooling::max(&[2]), Reserve::new());
    let dims = [&[2, 1, 4][..], &[2, 1, 2]];
    gpu.refuses_short(dims, |[x, y]| pooling.forward(&gpu.handle, &*x, y));
    gpu.refuses_short(dims, |[x, y]| {
        pooling.forward_training(&gpu.handle, &*x, y, &mut reserve)
    });
    gpu.refuses_short(dims, |[dx, dy]| {
        pooling.backward(&gpu.handle, &*dy, dx, &reserve)
    });
}
