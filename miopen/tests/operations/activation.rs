use miopen::{Activation, ErrorKind, Layout, Result, Tensor, bf16, f16};
use testkit::{Trial, cases};

use crate::reference::Array;
use crate::support::{Gpu, Number, refused};

pub(crate) fn cases() -> Vec<Trial> {
    cases!["activation" => every_function, half_and_channels_last, shapes_with_one_kernel_key, more_sizes_than_a_handle_keeps, cases_without_a_kernel, short_buffers]
}

pub(crate) fn reference(activation: Activation, x: &Array) -> Array {
    x.map(|x| match activation {
        Activation::Identity => x,
        Activation::Sigmoid => 1.0 / (1.0 + (-x).exp()),
        Activation::Tanh => x.tanh(),
        Activation::ScaledTanh { inner, outer } => outer * (inner * x).tanh(),
        Activation::Relu => x.max(0.0),
        Activation::Softplus => x.exp().ln_1p(),
        Activation::Abs => x.abs(),
        Activation::Power {
            shift,
            scale,
            exponent,
        } => (shift + scale * x).max(0.0).powf(exponent),
        Activation::ClippedRelu { ceiling } => x.clamp(0.0, ceiling),
        Activation::LeakyRelu { slope } => x.max(0.0) + slope * x.min(0.0),
        Activation::Elu { alpha } => x.max(0.0) + alpha * x.min(0.0).exp_m1(),
        other => panic!("{other:?} has no reference"),
    })
}

fn check<T: Number>(
    gpu: &Gpu,
    activation: Activation,
    dims: &[usize],
    layout: Layout,
) -> Result<()> {
    let (x, dy) = (Array::random(dims, 1), Array::random(dims, 2));
    let (mut input, upstream) = (gpu.put_in::<T>(&x, layout), gpu.put_in::<T>(&dy, layout));
    let (mut y, mut dx) = (
        gpu.blank::<T>(input.descriptor()),
        gpu.blank::<T>(input.descriptor()),
    );
    activation.forward(&gpu.handle, &input, &mut y)?;
    gpu.expect(activation, &y, &reference(activation, &x));

    let backward = activation.backward(&gpu.handle, &input, &y, &upstream, &mut dx);
    if matches!(activation, Activation::Power { .. }) {
        refused(
            backward,
            ErrorKind::NotSupported,
            &["activation backward", "ignores dy"],
        );
    } else {
        backward?;
        gpu.expect(
            (activation, "dx"),
            &dx,
            &x.gradient(|x| reference(activation, x).dot(&dy)),
        );
    }

    activation.forward_in_place(&gpu.handle, &mut input)?;
    assert_eq!(gpu.get(&input), gpu.get(&y));
    Ok(())
}

fn every_function() -> Result<()> {
    let gpu = Gpu::new();
    [
        Activation::Identity,
        Activation::Sigmoid,
        Activation::Tanh,
        Activation::ScaledTanh {
            inner: 0.5,
            outer: 3.0,
        },
        Activation::Relu,
        Activation::Softplus,
        Activation::Abs,
        Activation::Power {
            shift: 0.5,
            scale: 2.0,
            exponent: 1.5,
        },
        Activation::ClippedRelu { ceiling: 0.5 },
        Activation::LeakyRelu { slope: 0.1 },
        Activation::Elu { alpha: 0.7 },
    ]
    .into_iter()
    .try_for_each(|activation| check::<f32>(&gpu, activation, &[15], Layout::ChannelsFirst))
}

fn half_and_channels_last() -> Result<()> {
    check::<f16>(
        &Gpu::new(),
        Activation::Relu,
        &[2, 3, 2, 2],
        Layout::ChannelsLast,
    )
}

/// Given these shapes as they are, MIOpen would run the first one's kernel on the second.
fn shapes_with_one_kernel_key() -> Result<()> {
    let gpu = Gpu::new();
    check::<f32>(
        &gpu,
        Activation::Relu,
        &[1, 1, 1, 111],
        Layout::ChannelsFirst,
    )?;
    check::<f32>(
        &gpu,
        Activation::Relu,
        &[1, 1, 11, 1],
        Layout::ChannelsFirst,
    )
}

fn cases_without_a_kernel() -> Result<()> {
    let gpu = Gpu::new();
    let mut x = Tensor::<bf16>::zeros(&gpu.stream, &[4])?;
    refused(
        Activation::Relu.forward_in_place(&gpu.handle, &mut x),
        ErrorKind::NotSupported,
        &["bf16", "f32, f16"],
    );

    let x = Array::random(&[1, 2, 2, 2], 1);
    let (first, mut last) = (
        gpu.put::<f32>(&x),
        gpu.put_in::<f32>(&x, Layout::ChannelsLast),
    );
    refused(
        Activation::Relu.forward(&gpu.handle, &first, &mut last),
        ErrorKind::LayoutMismatch,
        &["[8, 1, 4, 2]"],
    );

    Activation::Relu.forward_in_place(
        &gpu.handle,
        &mut Tensor::<f32>::zeros(&gpu.stream, &[0, 3])?,
    )
}

fn short_buffers() {
    let (gpu, relu) = (Gpu::new(), Activation::Relu);
    gpu.refuses_short([&[4]; 2], |[x, y]| relu.forward(&gpu.handle, &*x, y));
    gpu.refuses_short([&[4]; 4], |[x, y, dy, dx]| {
        relu.backward(&gpu.handle, &*x, &*y, &*dy, dx)
    });
}

fn more_sizes_than_a_handle_keeps() -> Result<()> {
    let gpu = Gpu::new();
    for len in (1..40).chain([1, 39]).map(|vectors| 4 * vectors) {
        let x = Array::random(&[len], 1);
        let mut y = gpu.put::<f32>(&x);
        Activation::Relu.forward_in_place(&gpu.handle, &mut y)?;
        gpu.expect(len, &y, &reference(Activation::Relu, &x));
    }
    Ok(())
}
