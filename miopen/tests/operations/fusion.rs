use miopen::{
    Activation, Affine, BatchNorm, Convolution, ErrorKind, FusedBatchNorm, FusedConvolution,
    Layout, Moments, Reserve, Result, f16,
};
use testkit::{Trial, cases, softgpu};

use crate::convolution::{Case, PLAIN};
use crate::reference::Array;
use crate::support::{Gpu, Number, describe, refused};
use crate::{activation, batch_norm};

pub(crate) fn cases() -> Vec<Trial> {
    cases!["fusion" => convolution_bias_and_activation, grouped_and_channels_last_convolutions, spatial_batch_norm, after_a_plain_batch_norm, batch_norm_per_activation, cases_without_a_kernel, short_buffers]
}

const LEAKY: Activation = Activation::LeakyRelu { slope: 0.25 };

fn convolution_bias_and_activation() -> Result<()> {
    let gpu = Gpu::new();
    let (x, w, bias) = (
        Array::random(PLAIN.x, 1),
        Array::random(PLAIN.w, 2),
        Array::random(&[3], 3),
    );
    let [input, filter, offsets] = [&x, &w, &bias].map(|array| gpu.put::<f32>(array));
    let fused = FusedConvolution::new(
        &gpu.handle,
        &PLAIN.convolution(),
        LEAKY,
        input.descriptor(),
        filter.descriptor(),
    );
    if fused
        .as_ref()
        .is_err_and(|error| error.kind() == ErrorKind::NotSupported)
        && !softgpu::is_in_use()
    {
        testkit::skip("MIOpen has no fused kernel for this shape on this device");
    }
    let fused = fused?;
    let mut y = gpu.blank(fused.output());
    fused.forward(&gpu.handle, &input, &filter, &offsets, &mut y)?;

    let sums = PLAIN.reference(&x, &w);
    let biased = Array::from_fn(PLAIN.y, |index| sums.at(index) + bias.at(&index[1..2]));
    gpu.expect("y", &y, &activation::reference(LEAKY, &biased));

    gpu.refuses_short([PLAIN.x, PLAIN.w, &[3], PLAIN.y], |[x, w, bias, y]| {
        fused.forward(&gpu.handle, &*x, &*w, &*bias, y)
    });
    let elsewhere = fused.forward(&Gpu::new().handle, &input, &filter, &offsets, &mut y);
    refused(
        elsewhere,
        ErrorKind::InvalidValue,
        &["the handle that compiled it"],
    );
    Ok(())
}

/// Only some devices have these kernels, so MIOpen itself must be the one to refuse.
fn grouped_and_channels_last_convolutions() -> Result<()> {
    fn check<T: Number>(gpu: &Gpu, case: Case, layout: Layout) -> Result<()> {
        let [x, w, bias] = [case.x, case.w, &case.y[1..2]].map(|dims| Array::random(dims, 1));
        let [input, filter, offsets] = [&x, &w, &bias].map(|array| gpu.put_in::<T>(array, layout));
        let (from, by) = (input.descriptor(), filter.descriptor());
        let fused = match FusedConvolution::new(&gpu.handle, &case.convolution(), LEAKY, from, by) {
            Err(error) if error.function() == Some("miopenCompileFusionPlan") => {
                assert_eq!(error.kind(), ErrorKind::NotSupported, "{error}");
                return Ok(());
            }
            fused => fused?,
        };
        let mut y = gpu.blank(fused.output());
        fused.forward(&gpu.handle, &input, &filter, &offsets, &mut y)?;
        let sums = case.reference(&x, &w);
        let biased = Array::from_fn(case.y, |index| sums.at(index) + bias.at(&index[1..2]));
        gpu.expect((case, layout), &y, &activation::reference(LEAKY, &biased));
        Ok(())
    }
    let gpu = Gpu::new();
    if miopen::version()? < miopen::Version::new(3, 4, 0) {
        testkit::skip("needs the MIOpen of ROCm 6.4");
    }
    let grouped = Case {
        w: &[4, 1, 3, 3],
        y: &[2, 4, 4, 4],
        groups: 2,
        ..PLAIN
    };
    check::<f32>(&gpu, PLAIN, Layout::ChannelsLast)?;
    check::<f32>(&gpu, grouped, Layout::ChannelsLast)?;
    check::<f16>(&gpu, grouped, Layout::ChannelsFirst)
}

fn spatial_batch_norm() -> Result<()> {
    batch_norm::check::<f32>(BatchNorm::spatial(), Some(LEAKY), &[3, 2, 2, 3], &[2])?;
    batch_norm::check::<f16>(BatchNorm::spatial(), Some(LEAKY), &[6, 3], &[3])
}

/// Both forward passes are checked before the backward one is refused.
fn batch_norm_per_activation() {
    let passes = batch_norm::check::<f32>(
        BatchNorm::per_activation(),
        Some(LEAKY),
        &[4, 2, 3],
        &[2, 3],
    );
    refused(
        passes,
        ErrorKind::NotSupported,
        &["fused batch norm backward", "one by one"],
    );
}

/// In C this order can crash a new process, once the first has opened its tuning database.
fn after_a_plain_batch_norm() {
    testkit::isolated(&[], || {
        for fuse in [None, Some(LEAKY)] {
            batch_norm::check::<f16>(BatchNorm::spatial(), fuse, &[6, 3], &[3]).unwrap();
        }
    });
}

fn cases_without_a_kernel() {
    let odd_images =
        batch_norm::check::<f32>(BatchNorm::spatial(), Some(LEAKY), &[1, 1, 513], &[1]);
    refused(
        odd_images,
        ErrorKind::NotSupported,
        &["513 positions", "one by one"],
    );

    let gpu = Gpu::new();
    let fuse = |convolution: Convolution, dims: &[usize]| {
        FusedConvolution::new(
            &gpu.handle,
            &convolution,
            LEAKY,
            &describe::<f32>(dims),
            &describe::<f32>(dims),
        )
    };
    refused(
        fuse(Convolution::transposed(), &[2; 4]),
        ErrorKind::NotSupported,
        &["transposed"],
    );
    refused(
        fuse(Convolution::new(), &[2; 5]),
        ErrorKind::NotSupported,
        &["3D"],
    );
    let (x, w) = (
        describe::<f32>(&[1, 2, 3, 3]),
        describe::<f32>(&[2, 1, 3, 3]),
    );
    refused(
        FusedConvolution::new(&gpu.handle, &Convolution::new().groups(2), LEAKY, &x, &w),
        ErrorKind::NotSupported,
        &["groups"],
    );

    // Other architectures may have these.
    if gpu.handle.device().arch().unwrap() != "gfx1030" {
        return;
    }
    let half = describe::<f16>(&[2; 4]);
    refused(
        FusedConvolution::new(&gpu.handle, &Convolution::new(), LEAKY, &half, &half),
        ErrorKind::NotSupported,
        &["no kernel"],
    );
    let dilated = fuse(Convolution::new().dilation(&[2]).padding(&[1]), &[2; 4]);
    refused(
        dilated,
        ErrorKind::NotSupported,
        &["miopenCompileFusionPlan", "no kernel"],
    );
}

fn short_buffers() -> Result<()> {
    let (gpu, mut reserve, data, own) = (Gpu::new(), Reserve::new(), &[3, 2][..], &[2][..]);
    let fused = FusedBatchNorm::new(BatchNorm::spatial(), LEAKY, &describe::<f32>(data))?;
    gpu.refuses_short(
        [data, data, own, own, own, own],
        |[x, y, scale, bias, mean, variance]| {
            let affine = Affine {
                scale: &*scale,
                bias,
            };
            let running = Moments {
                mean: &*mean,
                variance,
            };
            fused.forward(&gpu.handle, &*x, affine, running, y)
        },
    );
    gpu.refuses_short(
        [data, data, own, own, own, own],
        |[x, y, scale, bias, mean, variance]| {
            let affine = Affine {
                scale: &*scale,
                bias,
            };
            let running = Moments { mean, variance };
            fused.forward_training(&gpu.handle, &*x, affine, running, y, &mut reserve)
        },
    );
    gpu.refuses_short(
        [data, data, data, data, own, own, own, own],
        |[x, y, dy, dx, scale, bias, dscale, dbias]| {
            let (affine, gradients) = (
                Affine {
                    scale: &*scale,
                    bias,
                },
                Affine {
                    scale: dscale,
                    bias: dbias,
                },
            );
            fused.backward(&gpu.handle, &*x, affine, &*y, &*dy, dx, gradients, &reserve)
        },
    );
    Ok(())
}
