use miopen::{
    Activation, Affine, BatchNorm, ErrorKind, FusedBatchNorm, Moments, Reserve, Result, bf16, f16,
};
use testkit::{Trial, cases};

use crate::activation;
use crate::reference::{Array, indices};
use crate::support::{Gpu, Number, describe, refused};

pub(crate) fn cases() -> Vec<Trial> {
    cases!["batch_norm" => spatial, per_activation, half, large_odd_images_are_nearly_right, cases_without_a_kernel, short_buffers]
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
    let (input, upstream) = (gpu.put::<T>(&x), gpu.put::<T>(&dy));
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
    match &fused {
        Some(fused) => fused.forward(handle, &input, affine, running, &mut y)?,
        None => norm.forward(handle, &input, affine, running, &mut y)?,
    }
    gpu.expect(
        "inferred y",
        &y,
        &activate(normalise(&x, [&scale, &bias], &before)),
    );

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
    check::<f32>(BatchNorm::spatial(), None, &[3, 2, 2, 1, 3], &[2])
}

fn per_activation() -> Result<()> {
    check::<f32>(BatchNorm::per_activation(), None, &[4, 2, 3], &[2, 3])
}

fn half() -> Result<()> {
    check::<f16>(BatchNorm::spatial(), None, &[6, 3], &[3])
}

/// MIOpen's sums stray into the next channel here. They must stay in bounds, and close.
fn large_odd_images_are_nearly_right() -> Result<()> {
    const POSITIONS: usize = 35 * 35;
    let (gpu, norm, mut reserve) = (Gpu::new(), BatchNorm::spatial(), Reserve::new());
    let x = gpu.put::<f32>(&Array::from_fn(&[2, 2, POSITIONS], |index| index[1] as f64));
    let mut y = gpu.blank::<f32>(x.descriptor());
    let [scale, mut first, mut second] =
        [1, 2, 3].map(|seed| gpu.put::<f32>(&Array::random(&[2], seed)));
    let (affine, running) = (
        Affine {
            scale: &scale,
            bias: &scale,
        },
        Moments {
            mean: &mut first,
            variance: &mut second,
        },
    );
    norm.forward_training(&gpu.handle, &x, affine, running, &mut y, &mut reserve)?;
    norm.backward(
        &gpu.handle,
        &x,
        &scale,
        &x,
        &mut y,
        Affine {
            scale: &mut first,
            bias: &mut second,
        },
        &reserve,
    )?;
    for (sum, exact) in gpu
        .get(&second)
        .values
        .iter()
        .zip([0.0, 2.0 * POSITIONS as f64])
    {
        assert!(
            (sum - exact).abs() <= 2.0 * 3.0,
            "{sum} is not near {exact}"
        );
    }
    Ok(())
}

fn cases_without_a_kernel() {
    let norm = BatchNorm::spatial();
    refused(
        check::<bf16>(norm, None, &[2, 3], &[3]),
        ErrorKind::NotSupported,
        &["bf16"],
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
