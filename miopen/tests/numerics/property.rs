//! Seeded tensors of many lengths, layouts and kinds of value, each held to the reference.

use std::env;

use hip::{Attribute, Stream};
use miopen::{NumericsMode, Result, TensorDescriptor, TensorView, bf16, check_numerics, f16};
use testkit::{Rng, Trial, case};

use crate::reference::{Float, compare};
use crate::source::{BLOCK, UNROLL, VECTOR_BYTES};

pub(crate) fn cases() -> Vec<Trial> {
    fn of<T: Float>() -> Vec<Trial> {
        let name = |subject| format!("property::{}::{subject}", T::DATA_TYPE);
        vec![
            case(
                name("lengths_around_every_boundary"),
                lengths_around_every_boundary::<T>,
            ),
            case(name("any_strides"), any_strides::<T>),
            case(
                name("padded_rows_of_any_length"),
                padded_rows_of_any_length::<T>,
            ),
            case(
                name("more_than_the_grid_holds"),
                more_than_the_grid_holds::<T>,
            ),
            case(
                name("nothing_but_the_maximum"),
                nothing_but_the_maximum::<T>,
            ),
        ]
    }
    let others = testkit::cases!["property" => roundings_that_all_lose_stay_in_bounds, the_reference_rejects_a_wrong_report];
    [of::<f16>(), of::<bf16>(), of::<f32>(), of::<f64>(), others]
        .into_iter()
        .flatten()
        .collect()
}

/// `NUMERICS_ROUNDS` multiplies the number of cases, for a longer sweep.
fn rounds() -> usize {
    env::var("NUMERICS_ROUNDS").map_or(1, |text| text.parse().expect("NUMERICS_ROUNDS is a number"))
}

#[derive(Clone, Copy, Debug)]
enum Values {
    NearOne,
    AnyFinite,
    Subnormal,
    MostlyZeros,
    AllNegative,
    NearMaximum,
    NearMaximumOfEitherSign,
    OftenBad,
    AllBad,
}

impl Values {
    const ALL: [Self; 9] = [
        Self::NearOne,
        Self::AnyFinite,
        Self::Subnormal,
        Self::MostlyZeros,
        Self::AllNegative,
        Self::NearMaximum,
        Self::NearMaximumOfEitherSign,
        Self::OftenBad,
        Self::AllBad,
    ];

    fn draw<T: Float>(self, rng: &mut Rng) -> T {
        let bits = rng.next_u64();
        let (sign, mantissa) = (bits & T::SIGN, bits % (1 << T::MANTISSA_BITS));
        match self {
            Self::AnyFinite => T::with_bits(sign | (rng.next_u64() % T::INFINITY_BITS)),
            Self::Subnormal => {
                T::with_bits(sign | (mantissa >> rng.below(T::MANTISSA_BITS as usize)))
            }
            Self::MostlyZeros if rng.below(50) > 0 => T::with_bits(sign),
            Self::AllNegative => T::nearest(rng.signed_unit() - 2.0),
            Self::NearMaximum => T::with_bits(T::INFINITY_BITS - 1 - bits % 4),
            Self::NearMaximumOfEitherSign => T::with_bits(sign | (T::INFINITY_BITS - 1 - mantissa)),
            Self::OftenBad if rng.below(100) == 0 => Self::AllBad.draw(rng),
            // Infinities, and quiet and signalling NaNs.
            Self::AllBad => T::with_bits(sign | T::INFINITY_BITS | rng.pick(&[0, 0, 1, mantissa])),
            Self::NearOne | Self::MostlyZeros | Self::OftenBad => T::nearest(rng.signed_unit()),
        }
    }
}

/// The place in memory of each element, in row-major order.
fn places(tensor: &TensorDescriptor, offset: usize) -> Vec<usize> {
    tensor
        .lengths()
        .iter()
        .zip(tensor.strides())
        .fold(vec![offset], |outer, (&dim, &stride)| {
            outer
                .iter()
                .flat_map(|start| (0..dim).map(move |step| start + step * stride))
                .collect()
        })
}

/// Checks a tensor at a random offset, then again with one bad element. Everything around it is NaN.
fn check_layout<T: Float>(
    stream: &Stream,
    rng: &mut Rng,
    tensor: TensorDescriptor,
    values: Values,
) -> Result<()> {
    let offset = rng.below(3).min(1) * rng.below(70);
    let places = places(&tensor, offset);
    let mut memory = vec![T::nearest(f32::NAN); offset + tensor.extent() + 9];
    places
        .iter()
        .for_each(|&place| memory[place] = values.draw(rng));

    let check = |memory: &[T]| -> Result<()> {
        let buffer = stream.upload(memory)?;
        let view = TensorView::new(tensor, buffer.slice(offset..)?)?;
        let report = check_numerics(stream, view, NumericsMode::COMPUTE_STATS)?;
        let elements = Vec::from_iter(places.iter().map(|&place| memory[place].widen()));
        if let Err(difference) = compare(&report, &elements) {
            panic!("{tensor} of {values:?} at offset {offset}: {difference}");
        }
        Ok(())
    };
    check(&memory)?;
    if let Some(last) = places.len().checked_sub(1) {
        let (near, anywhere) = (rng.below(places.len().min(70)), rng.below(places.len()));
        memory[places[*rng.pick(&[0, near, anywhere, anywhere, last - near, last])]] =
            Values::AllBad.draw(rng);
        check(&memory)?;
    }
    Ok(())
}

fn lengths_around_every_boundary<T: Float>() -> Result<()> {
    let (stream, mut rng) = (crate::stream(), Rng::new(1));
    let lanes = VECTOR_BYTES / size_of::<T>();
    let (row, tile) = (BLOCK * lanes, BLOCK * lanes * UNROLL);
    let boundaries = [
        0,
        lanes,
        32,
        64,
        BLOCK,
        BLOCK + 64,
        row,
        tile - row,
        tile,
        2 * tile,
    ];
    let mut kinds = Values::ALL.into_iter().cycle();
    for _ in 0..rounds() {
        for boundary in boundaries {
            let around = [
                boundary.saturating_sub(lanes),
                boundary.saturating_sub(1),
                boundary,
                boundary + 1,
                boundary + rng.below(80),
            ];
            for (length, values) in around.into_iter().zip(&mut kinds) {
                check_layout::<T>(
                    &stream,
                    &mut rng,
                    TensorDescriptor::new(T::DATA_TYPE, &[length])?,
                    values,
                )?;
            }
        }
    }
    Ok(())
}

/// Axes in any order in memory: packed, padded, stepped, broadcast or overlapping.
fn random_layout<T: Float>(rng: &mut Rng) -> Result<TensorDescriptor> {
    let rank = *rng.pick(&[0, 1, 2, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8]);
    let longest = [0, 1500, 70, 18, 9, 5, 4, 3, 3][rank];
    let dims = Vec::from_iter((0..rank).map(|_| {
        if rng.below(80) == 0 {
            0
        } else {
            rng.range(1..longest + 1)
        }
    }));
    let mut order = Vec::from_iter((0..rank).rev());
    if rng.below(2) == 0 {
        (0..rank).for_each(|axis| order.swap(axis, rng.below(axis + 1)));
    }
    let (mut strides, mut reach) = (vec![0; rank], 1);
    for axis in order {
        strides[axis] = match rng.below(12) {
            0 => 0,
            1 => rng.range(1..reach + 1),
            2 => 2 * reach,
            3 | 4 => reach + rng.range(1..9),
            _ => reach,
        };
        reach = reach.max(strides[axis] * dims[axis]);
    }
    TensorDescriptor::with_strides(T::DATA_TYPE, &dims, &strides)
}

fn any_strides<T: Float>() -> Result<()> {
    let (stream, mut rng) = (crate::stream(), Rng::new(2));
    for values in Values::ALL.into_iter().cycle().take(135 * rounds()) {
        let tensor = random_layout::<T>(&mut rng)?;
        check_layout::<T>(&stream, &mut rng, tensor, values)?;
    }
    Ok(())
}

/// A row is shared among more threads at each of these numbers of vectors.
fn padded_rows_of_any_length<T: Float>() -> Result<()> {
    let (stream, mut rng) = (crate::stream(), Rng::new(4));
    let lanes = VECTOR_BYTES / size_of::<T>();
    let mut kinds = Values::ALL.into_iter().cycle();
    for vectors in [3, UNROLL, 2 * UNROLL, 31 * UNROLL, 32 * UNROLL, 64 * UNROLL] {
        let lengths = [
            vectors * lanes - 1,
            vectors * lanes,
            (vectors + 1) * lanes + 1,
        ];
        for (length, values) in lengths.into_iter().zip(&mut kinds) {
            let strides = [length + rng.range(1..9), 1];
            let rows = TensorDescriptor::with_strides(T::DATA_TYPE, &[3, length], &strides)?;
            check_layout::<T>(&stream, &mut rng, rows, values)?;
        }
    }
    Ok(())
}

/// Threads come round for more, and every block has totals to merge.
fn more_than_the_grid_holds<T: Float>() -> Result<()> {
    let (stream, mut rng) = (crate::stream(), Rng::new(3));
    let attribute = |attribute| {
        stream
            .device()
            .attribute(attribute)
            .map(|value| value as usize)
    };
    let threads = attribute(Attribute::MultiprocessorCount)?
        * attribute(Attribute::MaxThreadsPerMultiprocessor)?;
    let length = 2 * threads * VECTOR_BYTES / size_of::<T>();
    let layouts = [
        TensorDescriptor::new(T::DATA_TYPE, &[length * UNROLL + 12_345])?,
        TensorDescriptor::with_strides(T::DATA_TYPE, &[3, length / 2], &[1, 3])?,
        TensorDescriptor::with_strides(T::DATA_TYPE, &[length / 64, 77], &[83, 1])?,
    ];
    layouts
        .into_iter()
        .try_for_each(|tensor| check_layout::<T>(&stream, &mut rng, tensor, Values::NearOne))
}

/// The sums are far beyond the type, and for f64 beyond any type.
fn nothing_but_the_maximum<T: Float>() -> Result<()> {
    let stream = crate::stream();
    for sign in [0, T::SIGN] {
        let values = vec![T::with_bits(sign | (T::INFINITY_BITS - 1)); 40_001];
        let elements = Vec::from_iter(values.iter().map(|x| x.widen()));
        let report = check_numerics(
            &stream,
            &stream.upload(&values)?,
            NumericsMode::COMPUTE_STATS,
        )?;
        assert_eq!(compare(&report, &elements), Ok(()));
    }
    Ok(())
}

/// The worst case of the kernel's f32 partial sums: each addition to the leading 1 is rounded away.
fn roundings_that_all_lose_stay_in_bounds() -> Result<()> {
    let stream = crate::stream();
    let (lanes, lost) = (VECTOR_BYTES / size_of::<bf16>(), 0.5f32.powi(24));
    let values = Vec::from_iter((0..BLOCK * UNROLL * lanes).map(|index| {
        match (index / (BLOCK * lanes), index % lanes) {
            (0, 0) => bf16::ONE,
            (0, _) | (_, 0) => bf16::from_f32(lost),
            _ => bf16::ZERO,
        }
    }));
    let report = check_numerics(
        &stream,
        &stream.upload(&values)?,
        NumericsMode::COMPUTE_STATS,
    )?;
    assert_eq!(
        compare(&report, &Vec::from_iter(values.iter().map(|x| x.widen()))),
        Ok(())
    );
    Ok(())
}

fn the_reference_rejects_a_wrong_report() -> Result<()> {
    const NAN: f64 = f64::NAN;
    let stream = crate::stream();
    let elements = [-3.0, 0.0, NAN, 1.0, -1.0, 3.0];
    let report = check_numerics(
        &stream,
        &stream.upload(&elements)?,
        NumericsMode::COMPUTE_STATS,
    )?;
    assert_eq!(compare(&report, &elements), Ok(()));
    for other in [
        [-3.0, 0.0, f64::INFINITY, 1.0, -1.0, 3.0],
        [-3.0, NAN, 0.0, 1.0, -1.0, 3.0],
        [-3.0, 1e-300, NAN, 1.0, -1.0, 3.0],
        [-3.0, 0.0, NAN, 1.0, -1.0, 3.0f64.next_up()],
        [-3.0, 0.0, NAN, 1.00001, -0.99999, 3.0],
        [-3.0, 0.0, NAN, 1.00001, -1.00001, 3.0],
    ] {
        assert!(compare(&report, &other).is_err(), "{other:?}");
    }
    Ok(())
}
