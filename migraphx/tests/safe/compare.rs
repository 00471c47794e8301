//! Comparing a result with its reference.

use migraphx::verify::{Comparison, Mismatch, Tolerance, compare};
use migraphx::{Argument, DataType, Element, Shape, bf16};
use testkit::Trial;

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases!["compare" =>
        the_error_is_relative_to_the_largest_magnitude,
        the_threshold_is_sharp,
        no_tolerance_accepts_a_blank_result,
        infinities_and_nans_must_match_and_hide_nothing,
        extreme_magnitudes_neither_overflow_nor_vanish,
        integers_match_exactly,
        layout_is_free_but_lengths_and_types_are_not,
    ]
}

fn compared<T: Element>(expected: &[T], actual: &[T], tolerance: Tolerance) -> Comparison {
    let tensor = |values| Argument::from_slice(&[<[T]>::len(values)], values).unwrap();
    compare(&tensor(expected), &tensor(actual), tolerance).unwrap()
}

fn mismatch<T: Element>(expected: &[T], actual: &[T]) -> Option<Mismatch> {
    compared(expected, actual, Tolerance::default()).mismatch()
}

fn the_error_is_relative_to_the_largest_magnitude() {
    let found = compared(
        &[1.0_f32, 2.0, -3.0, 4.0],
        &[1.0, 2.5, -8.0, 4.0],
        Tolerance::default(),
    );
    assert_eq!(found.rms_error(), (25.25_f64 / 4.0).sqrt() / 8.0);
    assert_eq!(found.threshold(), 80.0 * f64::from(f32::EPSILON));
    assert_eq!(
        found.to_string(),
        "f32[4]: RMS error 3.14e-1 fails the threshold 9.54e-6; worst element [2] is -8.0, expected -3.0"
    );
}

fn the_threshold_is_sharp() {
    let off_by = |epsilons: f32| [1.0 - epsilons * f32::EPSILON];
    assert_eq!(mismatch(&[1.0], &off_by(80.0)), None);
    assert_eq!(mismatch(&[1.0], &off_by(81.0)), Some(Mismatch::Values));
    assert!(compared(&[1.0], &off_by(81.0), Tolerance::rms(1e-3)).passed());
    assert!(!compared(&[1.0], &off_by(1.0), Tolerance::rms(f64::NAN)).passed());
}

fn no_tolerance_accepts_a_blank_result() {
    let expected = [1.0, 0.25, -0.25, 0.5].map(bf16::from_f32);
    let blank = compared(&expected, &[bf16::ZERO; 4], Tolerance::default());
    assert!(
        blank.rms_error() < 80.0 / 128.0,
        "MIGraphX's rule alone accepts it"
    );
    assert_eq!(blank.mismatch(), Some(Mismatch::Values));
    assert!(!compared(&[1.0_f32], &[0.0], Tolerance::rms(f64::INFINITY)).passed());

    let shape = Shape::new(DataType::F8E5M2, &[2]).unwrap();
    let fp8 = |bytes| Argument::from_bytes(&shape, bytes).unwrap();
    let passes = |bytes| {
        compare(&fp8(&[0x3c, 0x40]), &fp8(bytes), Tolerance::default())
            .unwrap()
            .passed()
    };
    assert!(passes(&[0x3d, 0x40]));
    assert!(!passes(&[0, 0]));
}

fn infinities_and_nans_must_match_and_hide_nothing() {
    let (inf, nan) = (f32::INFINITY, f32::NAN);
    assert_eq!(mismatch(&[inf, nan, 1.0], &[inf, nan, 1.0]), None);
    for wrong in [
        [-inf, nan, 1.0],
        [inf, 0.0, 1.0],
        [inf, nan, nan],
        [inf, nan, 1.1],
    ] {
        assert_eq!(
            mismatch(&[inf, nan, 1.0], &wrong),
            Some(Mismatch::Values),
            "{wrong:?}"
        );
    }
    assert_eq!(
        mismatch(&[nan, inf], &[nan, inf]),
        Some(Mismatch::NothingFinite)
    );
}

fn extreme_magnitudes_neither_overflow_nor_vanish() {
    for size in [1e-300, 1e300] {
        assert_eq!(mismatch(&[size], &[size * (1.0 + f64::EPSILON)]), None);
        assert_eq!(mismatch(&[size], &[size * 1.001]), Some(Mismatch::Values));
    }
}

fn integers_match_exactly() {
    assert_eq!(mismatch(&[u64::MAX, 0], &[u64::MAX, 0]), None);
    assert_eq!(
        mismatch(&[u64::MAX, 0], &[u64::MAX - 1, 0]),
        Some(Mismatch::Values)
    );
    assert_eq!(
        mismatch(&[false, false], &[false, true]),
        Some(Mismatch::Values)
    );
}

fn layout_is_free_but_lengths_and_types_are_not() {
    let rows = Argument::from_slice(&[2, 3], &[1, 2, 3, 4, 5, 6]).unwrap();
    let by_column = Shape::with_strides(DataType::I32, &[2, 3], &[1, 2]).unwrap();
    let columns = Argument::with_shape(&by_column, &[1, 4, 2, 5, 3, 6]).unwrap();
    let found = |actual: &Argument<'_>| {
        compare(&rows, actual, Tolerance::default())
            .unwrap()
            .mismatch()
    };
    assert_eq!(found(&columns), None);
    assert_eq!(
        found(&Argument::from_slice(&[3, 2], &[1, 2, 3, 4, 5, 6]).unwrap()),
        Some(Mismatch::Shape)
    );
    assert_eq!(
        found(&Argument::from_slice(&[2, 3], &[1_u32, 2, 3, 4, 5, 6]).unwrap()),
        Some(Mismatch::Shape)
    );
    assert_eq!(mismatch::<f32>(&[], &[]), None);
}
