use miopen::{
    Activation, Affine, BatchNorm, ErrorKind, FusedBatchNorm, Layout, Moments, Reserve, Result,
    bf16, f16,
};
use testkit::{Trial, cases};

use crate::activation;
use crate::reference::{Array, indices};
use crate::support::{Gpu, Number, describe, refused};

pub(crate) fn cases() -> Vec<Trial> {
    cases!["batch_norm" => spatial, per_activation, half, bfloat16, channels_last, odd_images, cases_without_a_kernel, short_buffers]
}

const EPSILON: f64 = 0.01;
const MOMENTUM: f64 = 0.25;

/// The mean and the biased variance of all that share each parameter.
fn moments(x: &Array, parameters: &[usize]) -> [Array; 2] {
    let mean_of = |x: &Array| {
        Array::from_fn(parameters, |own| {
            let shared = indices(&x.dims).filter(|index| index[1..].starts_with(own));
            shared.clone().map(|index| x.at(&index)).sum::<f64>() / shared.count() as f64
        })
    };
    let (mean, square) = (mean_of(x), mean_of(&x.map(|x| x * x)));
    [
        mean.clone(),
        Array::from_fn(parameters, |own| square.at(own) - mean.at(own).powi(2)),
    ]
}

fn normalise(x: &Array, [scale, bias]: [&Array; 2], [mean, variance]: &[Array; 2]) -> Array {
    Array::from_fn(&x.dims, |index| {
        let own = &index[1..=scale.dims.len()];
        scale.at(own) * (x.at(index) - mean.at(own)) / (variance.at(own) + EPSILON).sqrt()
            + bias.at(own)
    })
}

/// Checks the three passes, fused with an activation if there is one.
pub(crate) fn check<T: Number>(
    norm: BatchNorm,
    fuse: Option<Activation>,
    dims: &[usize],
    parameters: &[usize],
) -> Result<()> {
    check_in::<T>(norm, fuse, dims, parameters, Layout::ChannelsFirst)
}

fn check_in<T: Number>(
    norm: BatchNorm,
    fuse: Option<Activation>,
    dims: &[usize],
    parameters: &[usize],
    layout: Layout,
) -> Result<()> {
    let (gpu, norm) = (Gpu::new(), norm.epsilon(EPSILON).momentum(MOMENTUM));
    let handle = &gpu.handle;
    assert_eq!(
        norm.parameters(&describe::<T>(dims))?,
        describe::<f32>(parameters)
    );
    let fused = fuse
        .map(|activation| FusedBatchNorm::new(norm, activation, &describe::<T>(dims)))
        .transpose()?;
    let activate = |y: Array| activation::reference(fuse.unwrap_or(Activation::Identity), &y);

    let [x, dy] = [1, 2].map(|seed| Array::random(dims, seed));
    let [scale, bias, mean, variance] = [3, 4, 5, 6].map(|seed| Array::random(parameters, seed));
    let (scale, bias, before) = (
        scale.map(|v| v + 1.5),
        bias.map(|v| v / 2.0),
        [mean, variance.map(|v| v + 1.5)],
    );
    let (input, upstream) = (gpu.put_in::<T>(&x, layout), gpu.put_in::<T>(&dy, layout));
    let [on_scale, on_bias, mut mean, mut variance] =
        [&scale, &bias, &before[0], &before[1]].map(|a| gpu.put::<f32>(a));
    let affine = Affine {
        scale: &on_scale,
        bias: &on_bias,
    };

    let (mut y, running) = (
        gpu.blank::<T>(input.descriptor()),
        Moments {
            mean: &mean,
            variance: &variance,
        },
    );
    let inferred = match &fused {
        Some(fused) => fused.forward(handle, &input, affine, running, &mut y),
        None => norm.forward(handle, &input, affine, running, &mut y),
    };
    let may_lack =
        layout == Layout::ChannelsLast && miopen::version()? < miopen::Version::new(3, 5, 0);
    if may_lack
        && inferred
            .as_ref()
            .is_err_and(|error| error.function().is_some())
    {
        refused(inferred, ErrorKind::NotSupported, &["no kernel"]);
    } else {
        inferred?;
        gpu.expect(
            "inferred y",
            &y,
            &activate(normalise(&x, [&scale, &bias], &before)),
        );
    }

    let train =
        |x: &Array, affine: [&Array; 2]| activate(normalise(x, affine, &moments(x, parameters)));
    let (mut reserve, running) = (
        Reserve::new(),
        Moments {
            mean: &mut mean,
            variance: &mut variance,
        },
    );
    match &fused {
        Some(fused) => {
            fused.forward_training(handle, &input, affine, running, &mut y, &mut reserve)?
        }
        None => norm.forward_training(handle, &input, affine, running, &mut y, &mut reserve)?,
    }
    gpu.expect("trained y", &y, &train(&x, [&scale, &bias]));
    let stored = gpu.get(&input);
    let (batch, count) = (
        moments(&stored, parameters),
        (x.values.len() / scale.values.len()) as f64,
    );
    for (n, running, correction) in [(0, &mean, 1.0), (1, &variance, count / (count - 1.0))] {
        let blend = |own: &[usize]| {
            (1.0 - MOMENTUM) * before[n].at(own) + MOMENTUM * correction * batch[n].at(own)
        };
        gpu.expect(
            ("running moment", n),
            running,
            &Array::from_fn(parameters, blend),
        );
    }

    let mut dx = gpu.blank::<T>(input.descriptor());
    let [mut dscale, mut dbias] = [(); 2].map(|()| gpu.blank::<f32>(on_scale.descriptor()));
    let gradients = Affine {
        scale: &mut dscale,
        bias: &mut dbias,
    };
    match &fused {
        Some(fused) => fused.backward(
            handle, &input, affine, &y, &upstream, &mut dx, gradients, &reserve,
        )?,
        None => norm.backward(
            handle, &input, &on_scale, &upstream, &mut dx, gradients, &reserve,
        )?,
    }
    let (x, dy) = (stored, gpu.get(&upstream));
    gpu.expect(
        "dx",
        &dx,
        &x.gradient(|x| train(x, [&scale, &bias]).dot(&dy)),
    );
    gpu.expect(
        "dscale",
        &dscale,
        &scale.gradient(|scale| train(&x, [scale, &bias]).dot(&dy)),
    );
    gpu.expect(
        "dbias",
        &dbias,
        &bias.gradient(|bias| train(&x, [&scale, bias]).dot(&dy)),
    );
    Ok(())
}

fn spatial() -> Result<()> {
    check::<f32>(BatchNorm::spatial(), None, &[3, 2, 2, 1, 3], &[2])?;
    check::<f32>(BatchNorm::spatial(), None, &[3, 2, 2, 2], &[2])
}

fn per_activation() -> Result<()> {
    check::<f32>(BatchNorm::per_activation(), None, &[4, 2, 3], &[2, 3])
}

fn half() -> Result<()> {
    check::<f16>(BatchNorm::spatial(), None, &[6, 3], &[3])
}

fn require_rocm_6_4() -> Result<()> {
    if miopen::version()? < miopen::Version::new(3, 4, 0) {
        testkit::skip("needs the MIOpen of ROCm 6.4");
    }
    Ok(())
}

fn bfloat16() -> Result<()> {
    require_rocm_6_4()?;
    check::<bf16>(BatchNorm::spatial(), None, &[2, 3, 4], &[3])?;
    check::<bf16>(BatchNorm::spatial(), None, &[2, 3, 5], &[3])?;
    check::<bf16>(BatchNorm::per_activation(), None, &[6, 2, 3], &[2, 3])
}

fn channels_last() -> Result<()> {
    require_rocm_6_4()?;
    let (norm, last) = (BatchNorm::spatial(), Layout::ChannelsLast);
    check_in::<f32>(norm, None, &[2, 3, 3, 3], &[3], last)?;
    check_in::<bf16>(norm, None, &[4, 4, 1, 2, 3], &[4], last)
}

/// MIOpen reads four positions at once on these, and so strays into the next channel.
fn odd_images() -> Result<()> {
    exact_statistics::<f32>([2, 2, 35 * 35])?;
    exact_statistics::<f32>([2, 2, 65 * 65])?;
    exact_statistics::<f32>([1, 1, 35 * 35])?;
    exact_statistics::<f16>([2, 2, 13 * 13])
}

/// Too large for finite differences, so the gradients come from their formulas.
fn exact_statistics<T: Number>(dims: [usize; 3]) -> Result<()> {
    let (gpu, own, mut reserve) = (Gpu::new(), &dims[1..2], Reserve::new());
    let norm = BatchNorm::spatial().epsilon(EPSILON).momentum(1.0);
    let [input, upstream] = [1, 2].map(|seed| {
        let noise = Array::random(&dims, seed);
        gpu.put::<T>(&Array::from_fn(&dims, |index| {
            noise.at(index) + (1 + 2 * index[1]) as f64
        }))
    });
    let (x, dy) = (gpu.get(&input), gpu.get(&upstream));
    let [ones, zeros] = [1.0, 0.0].map(|value| Array::from_fn(own, |_| value));
    let [scale, bias, mut mean, mut variance, mut dscale, mut dbias] =
        [&ones, &zeros, &zeros, &zeros, &zeros, &zeros].map(|array| gpu.put::<f32>(array));
    let [mut y, mut dx] = [(); 2].map(|()| gpu.blank::<T>(input.descriptor()));

    let affine = Affine {
        scale: &scale,
        bias: &bias,
    };
    let running = Moments {
        mean: &mut mean,
        variance: &mut variance,
    };
    norm.forward_training(&gpu.handle, &input, affine, running, &mut y, &mut reserve)?;
    let gradients = Affine {
        scale: &mut dscale,
        bias: &mut dbias,
    };
    norm.backward(
        &gpu.handle,
        &input,
        &scale,
        &upstream,
        &mut dx,
        gradients,
        &reserve,
    )?;

    let (batch, count) = (moments(&x, own), (dims[0] * dims[2]) as f64);
    let normal = normalise(&x, [&ones, &zeros], &batch);
    let [mean_dy, _] = moments(&dy, own);
    let [mean_product, _] = moments(&Array::from_fn(&dims, |i| dy.at(i) * normal.at(i)), own);
    let slopes = Array::from_fn(&dims, |i| {
        let centred = dy.at(i) - mean_dy.at(&i[1..2]) - normal.at(i) * mean_product.at(&i[1..2]);
        centred / (batch[1].at(&i[1..2]) + EPSILON).sqrt()
    });
    gpu.expect(("mean", dims), &mean, &batch[0]);
    gpu.expect(("dbias", dims), &dbias, &mean_dy.map(|v| v * count));
    gpu.expect(("y", dims), &y, &normal);
    gpu.expect(("dx", dims), &dx, &slopes);
    // Sums of terms of both signs, so the error allowed is a share of their magnitudes.
    let unbiased = batch[1].map(|v| v * count / (count - 1.0));
    for (found, exact, size) in [
        (&variance, unbiased, 10.0),
        (&dscale, mean_product.map(|v| v * count), count),
    ] {
        for (found, exact) in gpu.get(found).values.iter().zip(exact.values) {
            assert!(
                (found - exact).abs() <= f32::TOLERANCE * size,
                "{found} is not {exact}"
            );
        }
    }
    Ok(())
}

fn cases_without_a_kernel() {
    let norm = BatchNorm::spatial();
    refused(
        check::<bf16>(norm, Some(Activation::Relu), &[2, 3], &[3]),
        ErrorKind::NotSupported,
        &["bf16"],
    );
    refused(
        check_in::<f32>(
            BatchNorm::per_activation(),
            None,
            &[2; 3],
            &[2; 2],
            Layout::ChannelsLast,
        ),
        ErrorKind::LayoutMismatch,
        &["contiguous"],
    );
    refused(
        check::<f32>(norm, None, &[1, 3], &[3]),
        ErrorKind::ShapeMismatch,
        &["more than one value"],
    );
}

fn short_buffers() {
    let (gpu, norm, mut reserve) = (Gpu::new(), BatchNorm::spatial(), Reserve::new());
    let (data, own) = (&[3, 2][..], &[2][..]);
    gpu.refuses_short(
        [data, own, own, own, own, data],
        |[x, scale, bias, mean, variance, y]| {
            norm.forward(
                &gpu.handle,
                &*x,
                Affine {
                    scale: &*scale,
                    bias,
                },
                Moments {
                    mean: &*mean,
                    variance,
                },
                y,
            )
        },
    );
    gpu.refuses_short(
        [data, own, own, own, own, data],
        |[x, scale, bias, mean, variance, y]| {
            norm.forward_training(
                &gpu.handle,
                &*x,
                Affine {
                    scale: &*scale,
                    bias,
                },
                Moments { mean, variance },
                y,
                &mut reserve,
            )
        },
    );
    gpu.refuses_short(
        [data, own, data, data, own, own],
        |[x, own_scale, dy, dx, scale, bias]| {
            norm.backward(
                &gpu.handle,
                &*x,
                &*own_scale,
                &*dy,
                dx,
                Affine { scale, bias },
                &reserve,
            )
        },
    );
}
