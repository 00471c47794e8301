//! One case for each defect of MIOpen's own check, which ours must not share.

use miopen::{
    DataType, ErrorKind, NumericsMode, NumericsReport, Result, TensorDescriptor, TensorView,
    check_numerics, f16,
};
use testkit::Trial;

use crate::source::BLOCK;

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases!["defects" =>
        extremes_do_not_start_at_zero,
        counts_and_statistics_reach_the_caller,
        more_than_2_to_the_32_elements,
        padding_is_skipped_and_the_tail_is_reached,
        overlapping_strides_stay_inside_the_slice,
        a_nan_is_found_at_every_position,
        f64_is_checked_and_integers_are_refused,
    ]
}

const NAN: f32 = f32::NAN;

fn check_f32(memory: &[f32], dims: &[usize], strides: &[usize]) -> Result<NumericsReport> {
    let stream = crate::stream();
    let buffer = stream.upload(memory)?;
    let tensor = TensorDescriptor::with_strides(DataType::F32, dims, strides)?;
    check_numerics(
        &stream,
        TensorView::new(tensor, buffer.slice(..tensor.extent())?)?,
        NumericsMode::COMPUTE_STATS,
    )
}

fn extremes(report: &NumericsReport) -> Option<(f64, f64)> {
    report.stats().map(|stats| (stats.min(), stats.max()))
}

fn extremes_do_not_start_at_zero() -> Result<()> {
    assert_eq!(
        extremes(&check_f32(&[3.0, 2.0, 5.0], &[3], &[1])?),
        Some((2.0, 5.0))
    );
    assert_eq!(
        extremes(&check_f32(&[-3.0, -2.0, -5.0], &[3], &[1])?),
        Some((-5.0, -2.0))
    );
    Ok(())
}

fn counts_and_statistics_reach_the_caller() -> Result<()> {
    let memory = [
        0.0,
        -0.0,
        0.0,
        6.0,
        f32::NEG_INFINITY,
        NAN,
        f32::INFINITY,
        -1.0,
    ];
    let report = check_f32(&memory, &[8], &[1])?;
    assert_eq!(
        (
            report.nan_count(),
            report.infinity_count(),
            report.zero_count()
        ),
        (1, 2, 3)
    );
    assert_eq!(report.first_bad_index(), Some(4));
    assert_eq!(
        report.stats().map(|stats| (stats.mean(), stats.abs_mean())),
        Some((1.0, 1.4))
    );
    Ok(())
}

fn more_than_2_to_the_32_elements() -> Result<()> {
    const LEN: usize = (1 << 32) + 6;
    let stream = crate::stream();
    if testkit::softgpu::is_in_use() {
        testkit::skip("the software GPU would take minutes over 8 GiB");
    }
    if stream.device().memory_info()?.free < 9 << 30 {
        testkit::skip("needs 9 GiB of free device memory");
    }
    let mut buffer = stream.zeros::<f16>(LEN)?;
    stream.copy_from_host(&[f16::NAN], buffer.slice_mut(LEN - 1..)?)?;
    let packed = TensorDescriptor::new(DataType::F16, &[LEN])?;
    let transposed = TensorDescriptor::with_strides(DataType::F16, &[2, LEN / 2], &[1, 2])?;
    let far_apart = TensorDescriptor::with_strides(DataType::F16, &[2], &[LEN - 1])?;
    let padded =
        TensorDescriptor::with_strides(DataType::F16, &[2, LEN / 2 - 1], &[LEN / 2 + 1, 1])?;
    for tensor in [packed, transposed, far_apart, padded] {
        let report = check_numerics(
            &stream,
            TensorView::new(tensor, &buffer)?,
            NumericsMode::COMPUTE_STATS,
        )?;
        let last = tensor.len() - 1;
        assert_eq!(
            (
                report.nan_count(),
                report.zero_count(),
                report.first_bad_index()
            ),
            (1, last, Some(last)),
            "{tensor}"
        );
    }
    Ok(())
}

fn padding_is_skipped_and_the_tail_is_reached() -> Result<()> {
    let padded = check_f32(&[1.0, 2.0, NAN, NAN, 3.0, 4.0], &[2, 2], &[4, 1])?;
    assert_eq!(
        (padded.is_abnormal(), extremes(&padded)),
        (false, Some((1.0, 4.0)))
    );
    let bad_tail = check_f32(&[1.0, 2.0, 0.0, 0.0, 3.0, NAN], &[2, 2], &[4, 1])?;
    assert_eq!(
        (bad_tail.first_bad_index(), bad_tail.zero_count()),
        (Some(3), 0)
    );
    Ok(())
}

fn overlapping_strides_stay_inside_the_slice() -> Result<()> {
    let report = check_f32(&[1.0, 0.0, 3.0, 4.0, NAN, NAN], &[2, 3], &[1, 1])?;
    assert_eq!(
        (
            report.element_count(),
            report.zero_count(),
            report.is_abnormal()
        ),
        (6, 2, false)
    );
    Ok(())
}

/// The short length gives each position a thread, and the long one puts it in a vector or an edge.
fn a_nan_is_found_at_every_position() -> Result<()> {
    let stream = crate::stream();
    for len in [BLOCK, BLOCK + 47] {
        let mut buffer = stream.zeros::<f32>(len + 1)?;
        for position in 0..len {
            let mut memory = vec![1.0; len + 1];
            memory[1 + position] = NAN;
            stream.copy_from_host(&memory, &mut buffer)?;
            let report = check_numerics(&stream, buffer.slice(1..)?, NumericsMode::empty())?;
            assert_eq!(
                (report.nan_count(), report.first_bad_index()),
                (1, Some(position))
            );
        }
    }
    Ok(())
}

fn f64_is_checked_and_integers_are_refused() -> Result<()> {
    let stream = crate::stream();
    let beyond_f32 = stream.upload(&[1e300, 1e-300, f64::NAN])?;
    let report = check_numerics(&stream, &beyond_f32, NumericsMode::COMPUTE_STATS)?;
    assert_eq!(
        (report.first_bad_index(), extremes(&report)),
        (Some(2), Some((1e-300, 1e300)))
    );

    let error = check_numerics(&stream, &stream.upload(&[1i32])?, NumericsMode::WARN).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TypeMismatch);
    assert!(error.to_string().contains("i32"), "{error}");
    Ok(())
}
