use miopen::{
    Activation, DataType, ErrorKind, Layout, Result, Tensor, TensorDescriptor, TensorView,
    TensorViewMut,
};
use testkit::{Rng, Trial, cases};

use crate::reference::indices;
use crate::support::{Gpu, describe, refused};

pub(crate) fn cases() -> Vec<Trial> {
    cases!["tensor" => measures_match_the_offsets, layouts, sizes_that_overflow, limits_of_the_library, views_prove_the_fit, tensors_and_slices_convert, shared_and_read_only_buffers_are_tensors]
}

fn measures_match_the_offsets() -> Result<()> {
    let (gpu, mut rng) = (Gpu::new(), Rng::new(5));
    let mut buffer = gpu.stream.zeros::<f32>(200)?;
    for _ in 0..2000 {
        let rank = rng.below(4);
        let [dims, strides] =
            [4, 13].map(|bound| Vec::from_iter((0..rank).map(|_| rng.below(bound))));
        let descriptor = TensorDescriptor::with_strides(DataType::F32, &dims, &strides)?;
        let mut offsets = Vec::from_iter(indices(&dims).map(|index| {
            index
                .iter()
                .zip(&strides)
                .map(|(i, s)| i * s)
                .sum::<usize>()
        }));
        let counts_up = |offsets: &[usize]| offsets.iter().copied().eq(0..offsets.len());

        assert_eq!(descriptor.len(), offsets.len(), "{descriptor}");
        assert_eq!(
            descriptor.is_contiguous(),
            counts_up(&offsets),
            "{descriptor}"
        );
        offsets.sort_unstable();
        assert_eq!(
            descriptor.extent(),
            offsets.last().map_or(0, |last| last + 1),
            "{descriptor}"
        );
        assert_eq!(descriptor.is_packed(), counts_up(&offsets), "{descriptor}");
        if offsets.windows(2).any(|pair| pair[0] == pair[1]) {
            refused(
                TensorViewMut::new(descriptor, &mut buffer),
                ErrorKind::LayoutMismatch,
                &["overlap"],
            );
        }
    }
    Ok(())
}

fn layouts() -> Result<()> {
    let last =
        TensorDescriptor::with_layout(DataType::F16, &[2, 3, 4, 5, 6], Layout::ChannelsLast)?;
    assert_eq!(last.strides(), [360, 1, 90, 18, 3]);
    assert!(last.has_layout(Layout::ChannelsLast) && last.is_packed() && !last.is_contiguous());
    assert!(describe::<f32>(&[2, 1, 4, 5]).has_layout(Layout::ChannelsLast));
    refused(
        last.reshape(&[720]),
        ErrorKind::LayoutMismatch,
        &["contiguous"],
    );
    assert_eq!(
        describe::<f32>(&[2, 3]).reshape(&[6])?,
        describe::<f32>(&[6])
    );
    refused(
        describe::<f32>(&[2, 3]).reshape(&[7]),
        ErrorKind::ShapeMismatch,
        &["6", "7"],
    );
    Ok(())
}

/// MIOpen accepts the first two, and reports 0 and 4 bytes.
fn sizes_that_overflow() {
    for dims in [&[65536; 4][..], &[(1 << 62) + 1], &[1; 9]] {
        refused(
            TensorDescriptor::new(DataType::F32, dims),
            ErrorKind::TooLarge,
            &[],
        );
    }
    refused(
        TensorDescriptor::with_strides(DataType::I8, &[3], &[usize::MAX]),
        ErrorKind::TooLarge,
        &[],
    );
    refused(
        TensorDescriptor::with_strides(DataType::I8, &[3], &[]),
        ErrorKind::ShapeMismatch,
        &[],
    );
}

fn limits_of_the_library() -> Result<()> {
    describe::<i8>(&[TensorDescriptor::MAX_MIOPEN_EXTENT]).to_raw()?;
    refused(
        describe::<i8>(&[(1 << 32) + 5]).to_raw(),
        ErrorKind::TooLarge,
        &["split the batch"],
    );
    refused(
        describe::<f32>(&[2, 0]).to_raw(),
        ErrorKind::NotSupported,
        &["empty"],
    );
    refused(
        TensorDescriptor::with_strides(DataType::F32, &[2], &[0])?.to_raw(),
        ErrorKind::NotSupported,
        &["strides of 0"],
    );
    Ok(())
}

fn views_prove_the_fit() -> Result<()> {
    let gpu = Gpu::new();
    let mut buffer = gpu.stream.zeros::<f32>(6)?;
    let gapped = TensorDescriptor::with_strides(DataType::F32, &[2, 3], &[4, 1])?;
    refused(
        TensorView::new(gapped, &buffer),
        ErrorKind::BufferTooSmall,
        &["needs 7", "has 6"],
    );
    refused(
        TensorViewMut::new(gapped, &mut buffer),
        ErrorKind::BufferTooSmall,
        &["needs 7", "has 6"],
    );
    refused(
        TensorView::new(describe::<i32>(&[6]), &buffer),
        ErrorKind::TypeMismatch,
        &["i32", "f32"],
    );
    refused(
        Tensor::new(gapped, buffer),
        ErrorKind::BufferTooSmall,
        &["needs 7"],
    );
    refused(
        Tensor::from_slice(&gpu.stream, &[2], &[1.0f32]),
        ErrorKind::ShapeMismatch,
        &["2 elements", "1 values"],
    );
    Ok(())
}

fn tensors_and_slices_convert() -> Result<()> {
    let gpu = Gpu::new();
    let mut buffer = gpu.stream.zeros::<f32>(3)?;
    miopen::fill(&gpu.handle, &mut buffer, 7.0)?;
    let mut tensor = Tensor::new(describe::<f32>(&[2]), buffer)?;
    gpu.stream.copy_from_host(&[1.0, 2.0], &mut tensor)?;
    assert_eq!(gpu.stream.download(&tensor)?, [1.0, 2.0]);
    assert_eq!(gpu.stream.download(&tensor.into_buffer())?, [1.0, 2.0, 7.0]);
    Ok(())
}

fn shared_and_read_only_buffers_are_tensors() -> Result<()> {
    let Gpu { stream, handle } = Gpu::new();
    let x = hip::RegisteredBuffer::register_read_only(stream.device(), vec![-1.0f32, 2.0])?;
    let y = stream.zeros::<f32>(2)?.into_shared();
    Activation::Identity.forward(&handle, &x, &y)?;
    let overlap = Activation::Relu.forward(&handle, &y, &y).unwrap_err();
    assert_eq!(overlap.hip().unwrap().kind(), hip::ErrorKind::InUse);
    assert_eq!(stream.download(&y)?, [-1.0, 2.0]);
    Activation::Relu.forward_in_place(&handle, &y)?;
    assert_eq!(stream.download(&y)?, [0.0, 2.0]);
    Ok(())
}
