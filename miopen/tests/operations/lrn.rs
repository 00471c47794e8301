use miopen::{ErrorKind, Lrn, Reserve, Result, Tensor, bf16, f16};
use testkit::{Trial, cases};

use crate::reference::{Array, indices};
use crate::support::{Gpu, Number, refused};

pub(crate) fn cases() -> Vec<Trial> {
    cases!["lrn" => across_channels, within_channel, cases_without_a_kernel, shapes_with_one_kernel_key, short_buffers]
}

/// `window` has a side for each of the four dimensions.
fn reference(x: &Array, window: [usize; 4]) -> Array {
    Array::from_fn(&x.dims, |index| {
        let neighbour = |offset: Vec<usize>| {
            let along = |a: usize| {
                (index[a] + offset[a])
                    .checked_sub((window[a] - 1) / 2)
                    .filter(|&p| p < x.dims[a])
            };
            Some(
                x.at(&(0..4).map(along).collect::<Option<Vec<_>>>()?)
                    .powi(2),
            )
        };
        let mean =
            indices(&window).filter_map(neighbour).sum::<f64>() / indices(&window).count() as f64;
        x.at(index) / (2.0 + 1.5 * mean).powf(0.6)
    })
}

fn check<T: Number>(gpu: &Gpu, lrn: Lrn, window: [usize; 4], dims: &[usize]) -> Result<()> {
    let (lrn, x, dy) = (
        lrn.alpha(1.5).beta(0.6).k(2.0),
        Array::random(dims, 1),
        Array::random(dims, 2),
    );
    let (input, mut reserve) = (gpu.put::<T>(&x), Reserve::new());
    let [mut inferred, mut y, mut dx] = [(); 3].map(|()| gpu.blank::<T>(input.descriptor()));
    lrn.forward(&gpu.handle, &input, &mut inferred)?;
    lrn.forward_training(&gpu.handle, &input, &mut y, &mut reserve)?;
    gpu.expect(lrn, &inferred, &reference(&x, window));
    gpu.expect(lrn, &y, &reference(&x, window));
    lrn.backward(
        &gpu.handle,
        &input,
        &y,
        &gpu.put::<T>(&dy),
        &mut dx,
        &reserve,
    )?;
    gpu.expect(
        (lrn, "dx"),
        &dx,
        &x.gradient(|x| reference(x, window).dot(&dy)),
    );
    Ok(())
}

fn across_channels() -> Result<()> {
    let gpu = Gpu::new();
    check::<f32>(&gpu, Lrn::across_channels(3), [1, 3, 1, 1], &[2, 5, 1, 3])?;
    check::<f16>(&gpu, Lrn::across_channels(4), [1, 4, 1, 1], &[1, 4, 2, 2])
}

fn within_channel() -> Result<()> {
    check::<f32>(
        &Gpu::new(),
        Lrn::within_channel(3),
        [1, 1, 3, 3],
        &[2, 2, 3, 4],
    )
}

fn cases_without_a_kernel() {
    let (gpu, lrn, window) = (Gpu::new(), Lrn::across_channels(3), [1, 3, 1, 1]);
    refused(
        check::<bf16>(&gpu, lrn, window, &[1, 3, 1, 1]),
        ErrorKind::NotSupported,
        &["bf16"],
    );
    refused(
        check::<f32>(&gpu, lrn, window, &[1, 2, 1, 1]),
        ErrorKind::NotSupported,
        &["LRN backward", "3 channels"],
    );
    refused(
        check::<f32>(&gpu, lrn, window, &[1, 3, 1]),
        ErrorKind::ShapeMismatch,
        &["4 dimensions"],
    );
    refused(
        check::<f32>(&gpu, Lrn::within_channel(0), window, &[1; 4]),
        ErrorKind::InvalidValue,
        &["size 0"],
    );
}

/// MIOpen would run the first kernel, for 111 elements, on the second tensor's 11.
fn shapes_with_one_kernel_key() -> Result<()> {
    let gpu = Gpu::new();
    let forward = |dims: &[usize]| {
        let (x, mut y) = (
            Tensor::<f32>::zeros(&gpu.stream, dims)?,
            Tensor::zeros(&gpu.stream, dims)?,
        );
        Lrn::across_channels(1).forward(&gpu.handle, &x, &mut y)
    };
    forward(&[111, 1, 1, 1])?;
    refused(
        forward(&[1, 11, 1, 1]),
        ErrorKind::NotSupported,
        &["second handle"],
    );
    Ok(())
}

fn short_buffers() {
    let (gpu, lrn, mut reserve) = (Gpu::new(), Lrn::across_channels(3), Reserve::new());
    let dims = &[2, 3, 1, 1][..];
    gpu.refuses_short([dims; 2], |[x, y]| lrn.forward(&gpu.handle, &*x, y));
    gpu.refuses_short([dims; 2], |[x, y]| {
        lrn.forward_training(&gpu.handle, &*x, y, &mut reserve)
    });
    gpu.refuses_short([dims; 4], |[x, y, dy, dx]| {
        lrn.backward(&gpu.handle, &*x, &*y, &*dy, dx, &reserve)
    });
}
