use miopen::{
    DataType, ErrorKind, Layout, Result, Tensor, TensorDescriptor, TensorOp, TensorView, bf16, f16,
};
use testkit::{Trial, cases};

use crate::reference::{Array, indices};
use crate::support::{Gpu, Number, describe, refused};

pub(crate) fn cases() -> Vec<Trial> {
    cases!["tensor_op" =>
        each_operator, every_broadcast, fill_and_scale_keep_to_their_elements, transform_changes_the_strides,
        cases_without_a_kernel, short_buffers,
    ]
}

fn check<T: Number>(
    gpu: &Gpu,
    op: TensorOp,
    combine: fn(f64, f64) -> f64,
    [full, broadcast]: [&[usize]; 2],
    layout: Layout,
) -> Result<()> {
    let (a, b, c) = (
        Array::random(full, 1),
        Array::random(broadcast, 2),
        Array::random(full, 3),
    );
    let (mut first, second, mut third) = (
        gpu.put_in::<T>(&a, layout),
        gpu.put_in::<T>(&b, layout),
        gpu.put_in::<T>(&c, layout),
    );
    let op = op.scale_a(2.0).scale_b(-0.5);
    let result = |index: &[usize]| combine(2.0 * a.at(index), -0.5 * b.at(index));

    op.blend(0.25)
        .apply(&gpu.handle, &first, &second, &mut third)?;
    gpu.expect(
        (op, broadcast),
        &third,
        &Array::from_fn(full, |index| result(index) + 0.25 * c.at(index)),
    );
    op.apply_in_place(&gpu.handle, &mut first, &second)?;
    gpu.expect(
        (op, broadcast, "in place"),
        &first,
        &Array::from_fn(full, result),
    );
    Ok(())
}

fn each_operator() -> Result<()> {
    let (gpu, dims, layout) = (Gpu::new(), [&[2, 3][..], &[3]], Layout::ChannelsFirst);
    check::<f16>(&gpu, TensorOp::add(), |a, b| a + b, dims, layout)?;
    check::<f32>(&gpu, TensorOp::mul(), |a, b| a * b, dims, layout)?;
    check::<f32>(&gpu, TensorOp::min(), f64::min, dims, layout)?;
    check::<f32>(&gpu, TensorOp::max(), f64::max, dims, layout)
}

fn every_broadcast() -> Result<()> {
    let (gpu, full) = (Gpu::new(), [2usize, 3, 4, 3, 5]);
    for kept in indices(&[2; 5]) {
        let broadcast = Vec::from_iter(
            full.iter()
                .zip(kept)
                .map(|(&dim, kept)| dim.pow(kept as u32)),
        );
        for layout in [Layout::ChannelsFirst, Layout::ChannelsLast] {
            check::<f32>(
                &gpu,
                TensorOp::add(),
                |a, b| a + b,
                [&full, &broadcast],
                layout,
            )?;
        }
    }
    check::<f32>(
        &gpu,
        TensorOp::add(),
        |a, b| a + b,
        [&[], &[]],
        Layout::ChannelsFirst,
    )
}

fn fill_and_scale_keep_to_their_elements() -> Result<()> {
    fn check<T: Number>(gpu: &Gpu, scales: bool) -> Result<()> {
        let columns = TensorDescriptor::with_strides(T::DATA_TYPE, &[2, 2], &[1, 3])?;
        let mut y = Tensor::<T>::zeros_like(&gpu.stream, &columns)?;
        miopen::fill(&gpu.handle, &mut y, T::nearest(3.0))?;
        let scaled = miopen::scale(&gpu.handle, &mut y, T::nearest(-2.0));
        let value = if scales {
            scaled.map(|()| -6.0)?
        } else {
            refused(scaled, ErrorKind::NotSupported, &["scale"]);
            3.0
        };
        let stored = Vec::from_iter(
            gpu.stream
                .download(&y.into_buffer())?
                .into_iter()
                .map(T::into),
        );
        assert_eq!(
            stored,
            [value, value, 0.0, value, value],
            "{}",
            T::DATA_TYPE
        );
        Ok(())
    }
    let gpu = Gpu::new();
    check::<f32>(&gpu, true)?;
    check::<f16>(&gpu, true)?;
    check::<i32>(&gpu, true)?;
    check::<bf16>(&gpu, false)?;
    check::<i8>(&gpu, false)
}

fn transform_changes_the_strides() -> Result<()> {
    fn check<T: Number>(gpu: &Gpu, strides: &[usize]) -> Result<()> {
        let x = Array::random(&[2, 3, 4], 1).map(|value| (value * 50.0).round());
        let source = gpu.put_as::<T>(
            &x,
            &TensorDescriptor::with_strides(T::DATA_TYPE, &x.dims, strides)?,
        );
        let mut y = gpu.blank::<T>(&TensorDescriptor::with_layout(
            T::DATA_TYPE,
            &x.dims,
            Layout::ChannelsLast,
        )?);
        miopen::transform(&gpu.handle, &source, &mut y)?;
        assert_eq!(gpu.get(&y), x, "{}", T::DATA_TYPE);
        Ok(())
    }
    let gpu = Gpu::new();
    check::<f32>(&gpu, &[12, 4, 1])?;
    check::<f32>(&gpu, &[40, 10, 2])?;
    check::<f16>(&gpu, &[12, 4, 1])?;
    refused(
        check::<bf16>(&gpu, &[12, 4, 1]),
        ErrorKind::NotSupported,
        &["bf16"],
    );
    refused(
        check::<i32>(&gpu, &[12, 4, 1]),
        ErrorKind::NotSupported,
        &["i32"],
    );
    Ok(())
}

fn cases_without_a_kernel() -> Result<()> {
    let (gpu, layout) = (Gpu::new(), Layout::ChannelsFirst);
    let add = |dims| check::<f32>(&gpu, TensorOp::add(), f64::max, dims, layout);
    refused(
        check::<bf16>(&gpu, TensorOp::add(), f64::max, [&[2], &[2]], layout),
        ErrorKind::NotSupported,
        &["bf16"],
    );
    refused(
        add([&[2; 6], &[2, 1, 2, 1, 2, 1]]),
        ErrorKind::NotSupported,
        &["5 dimensions"],
    );
    refused(
        add([&[2, 3], &[2]]),
        ErrorKind::ShapeMismatch,
        &["f32[2]", "f32[2, 3]"],
    );

    // MIOpen takes these strides for a single axis, since 7 / 2 rounds down to 3.
    let mut uneven = Tensor::<f32>::zeros_like(
        &gpu.stream,
        &TensorDescriptor::with_strides(DataType::F32, &[2, 3], &[7, 2])?,
    )?;
    refused(
        miopen::fill(&gpu.handle, &mut uneven, 1.0),
        ErrorKind::NotSupported,
        &["[7, 2]"],
    );
    let repeated = TensorView::new(
        TensorDescriptor::with_strides(DataType::F32, &[2, 3], &[0, 1])?,
        uneven.view().data(),
    )?;
    let mut y = gpu.blank::<f32>(&describe::<f32>(&[2, 3]));
    refused(
        miopen::transform(&gpu.handle, repeated, &mut y),
        ErrorKind::NotSupported,
        &["strides of 0"],
    );
    Ok(())
}

fn short_buffers() {
    let (gpu, add) = (Gpu::new(), TensorOp::add());
    gpu.refuses_short([&[4]; 3], |[a, b, c]| add.apply(&gpu.handle, &*a, &*b, c));
    gpu.refuses_short([&[4]; 2], |[a, b]| add.apply_in_place(&gpu.handle, a, &*b));
    gpu.refuses_short([&[4]; 2], |[x, y]| miopen::transform(&gpu.handle, &*x, y));
}
