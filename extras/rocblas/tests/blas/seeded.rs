//! Every operation on seeded shapes, strides, orders and transpositions, directly and captured.

use rocblas::{
    Complex32, Complex64, Diagonal, ErrorKind, ProductOf, Result, Side, Triangle, bf16, f16,
};
use testkit::{Rng, Trial, case};

use crate::checks::{self, Full, Level1};
use crate::host::{Number, Op, Place, Rig, Z, z};

/// Whether `ROCBLAS_TESTS=all` asks for every round and every ported combination.
pub(crate) fn is_thorough() -> bool {
    std::env::var_os("ROCBLAS_TESTS").is_some_and(|value| value == "all")
}

struct Problems(Rng);

impl Problems {
    /// Often empty or 1, and seldom a multiple of a tile.
    fn size(&mut self) -> usize {
        *self.0.pick(&[0, 1, 1, 2, 3, 5, 8, 13, 17, 33])
    }

    fn flip(&mut self) -> bool {
        self.0.below(2) == 0
    }

    fn factors(&mut self) -> (Z, Z) {
        let choices = [
            z(0.0, 0.0),
            z(1.0, 0.0),
            z(2.0, 0.5),
            z(-3.0, -1.0),
            z(-1.0, 2.0),
        ];
        (*self.0.pick(&choices), *self.0.pick(&choices))
    }

    fn strides(&mut self) -> (usize, usize) {
        (self.0.range(1..4), self.0.range(1..4))
    }

    fn triangle(&mut self) -> Triangle {
        *self.0.pick(&[Triangle::Lower, Triangle::Upper])
    }

    fn place(&mut self, ops: &[Op], rows: usize, columns: usize) -> Place {
        let place = Place {
            row_major: self.flip(),
            ..Place::blas(*self.0.pick(ops), rows, columns, 0)
        };
        Place {
            stride: place.lines().1 + self.0.below(3),
            offset: self.0.below(3),
            ..place
        }
    }

    fn output(&mut self, rows: usize, columns: usize) -> Place {
        self.place(&[Op::N, Op::T], rows, columns)
    }

    /// An adjoint is stored in the order of `output`, as rocBLAS needs.
    fn input(&mut self, output: Place, rows: usize, columns: usize) -> Place {
        let place = self.place(&[Op::N, Op::T, Op::C], rows, columns);
        let supported = place.row_major == (output.row_major == (output.op == Op::N));
        if place.op == Op::C && !supported {
            Place { op: Op::T, ..place }
        } else {
            place
        }
    }

    /// One after the other, or side by side.
    fn batched(&mut self, place: Place, count: usize) -> Place {
        let (lines, width) = place.lines();
        match self.flip() {
            true => place.batch(count, lines * place.stride + self.0.below(3)),
            false => Place {
                stride: count.max(1) * place.stride,
                ..place.batch(count, width)
            },
        }
    }
}

fn sweep(mut round: impl FnMut(&Rig, &mut Problems) -> Result<()>) -> Result<()> {
    let rigs = [Rig::new()?, Rig::capturing()?];
    let rounds = if is_thorough() { 400 } else { 24 };
    (0..rounds).try_for_each(|seed| {
        round(
            &rigs[usize::from(seed % 4 == 0)],
            &mut Problems(Rng::new(seed)),
        )
    })
}

fn gemm<I: Number, O: Number + ProductOf<I, Compute: Number>>() -> Result<()> {
    sweep(|rig, next| {
        let (m, n, k, count) = (
            next.size(),
            next.size(),
            next.size(),
            *next.0.pick(&[1, 1, 1, 3, 2, 3, 0]),
        );
        let c = next.output(m, n);
        let [a, b] = [(m, k), (k, n)].map(|(rows, columns)| {
            let place = next.input(c, rows, columns);
            if next.0.below(3) == 0 {
                place
            } else {
                next.batched(place, count)
            }
        });
        let c = next.batched(c, count);
        checks::gemm::<I, O>(rig, [a, b, c], next.factors())
    })
}

fn gemv<T: Full>() -> Result<()> {
    sweep(|rig, next| {
        let (m, n) = (next.size(), next.size());
        checks::gemv::<T>(
            rig,
            next.place(&[Op::N, Op::T, Op::C], m, n),
            next.strides(),
            next.factors(),
        )
    })
}

fn ger<T: Full>() -> Result<()> {
    sweep(|rig, next| {
        let (m, n) = (next.size(), next.size());
        checks::ger::<T>(
            rig,
            next.flip(),
            next.output(m, n),
            next.strides(),
            next.factors().0,
        )
    })
}

fn trsm<T: Full>() -> Result<()> {
    sweep(|rig, next| {
        let (m, n, side) = (
            next.size(),
            next.size(),
            *next.0.pick(&[Side::Left, Side::Right]),
        );
        let (b, size) = (next.output(m, n), if side == Side::Left { m } else { n });
        let how = (
            side,
            next.triangle(),
            *next.0.pick(&[Diagonal::NonUnit, Diagonal::Unit]),
        );
        checks::trsm::<T>(rig, how, [next.input(b, size, size), b], next.factors().0)
    })
}

fn syrk<T: Full>() -> Result<()> {
    sweep(|rig, next| {
        let (n, k) = (next.size(), next.size());
        checks::syrk::<T>(
            rig,
            next.triangle(),
            [next.output(n, k), next.output(n, n)],
            next.factors(),
        )
    })
}

fn geam<T: Full>() -> Result<()> {
    sweep(|rig, next| {
        let (m, n) = (next.size(), next.size());
        let c = next.output(m, n);
        checks::geam::<T>(
            rig,
            [next.input(c, m, n), next.input(c, m, n), c],
            next.factors(),
        )
    })
}

fn level1<T: Full>() -> Result<()> {
    use Level1::*;
    let mut routines = [
        Scal, Axpy, Copy, Swap, Rot, Dot, Dotc, Nrm2, Asum, Iamax, Iamin,
    ]
    .into_iter()
    .cycle();
    sweep(|rig, next| {
        let routine = routines.next().unwrap();
        [0, 1, next.0.range(2..700)]
            .into_iter()
            .try_for_each(|len| {
                checks::level1::<T>(rig, routine, len, next.strides(), next.factors().0)
            })
    })
}

fn an_adjoint_in_the_other_order_is_refused() -> Result<()> {
    let (rig, place) = (Rig::new()?, Place::blas(Op::N, 2, 2, 0));
    let adjoint = Place {
        op: Op::C,
        row_major: true,
        ..place
    };
    let factors = (z(1.0, 0.0), z(0.0, 0.0));
    let refusals = [
        checks::gemm::<Complex32, Complex32>(&rig, [adjoint, place, place], factors),
        checks::geam::<Complex32>(&rig, [adjoint, place, place], factors),
        checks::syrk::<Complex32>(&rig, Triangle::Lower, [adjoint, place], factors),
    ];
    assert_eq!(
        refusals.map(|outcome| outcome.unwrap_err().kind()),
        [ErrorKind::NotSupported; 3]
    );
    checks::gemm::<f32, f32>(&rig, [adjoint, place, place], factors)
}

/// rocBLAS changes method at these sizes, and one of its methods is wrong for a complex diagonal.
fn adjoint_solves_are_right_by_every_method() -> Result<()> {
    let (rig, mut next) = (Rig::new()?, Problems(Rng::new(0)));
    let (sizes, systems): (&[usize], &[usize]) = match is_thorough() {
        true => (&[32, 33, 65, 128, 341], &[1, 32, 33, 64, 65, 128, 129, 200]),
        false => (&[65], &[33, 129]),
    };
    for (&size, &systems) in sizes
        .iter()
        .flat_map(|size| systems.iter().map(move |systems| (size, systems)))
    {
        for (side, m, n) in [(Side::Left, size, systems), (Side::Right, systems, size)] {
            let orders: &[bool] = if is_thorough() {
                &[false, true]
            } else {
                &[side == Side::Right]
            };
            for &row_major in orders {
                let places = [
                    Place::blas(Op::C, size, size, 0),
                    Place::blas(Op::N, m, n, m.max(n)),
                ];
                let (how, places) = (
                    (side, next.triangle(), Diagonal::NonUnit),
                    places.map(|place| Place { row_major, ..place }),
                );
                checks::trsm::<Complex32>(&rig, how, places, z(1.0, 3.0))?;
            }
        }
    }
    Ok(())
}

fn gemv_with_no_columns_scales_y() -> Result<()> {
    let rig = Rig::new()?;
    for (op, row_major) in [(Op::N, false), (Op::C, false), (Op::C, true)] {
        let place = Place {
            row_major,
            ..Place::blas(op, 3, 0, 0)
        };
        checks::gemv::<Complex32>(&rig, place, (1, 2), (z(1.0, 0.0), z(2.0, 1.0)))?;
    }
    Ok(())
}

fn the_comparison_finds_a_wrong_value_and_a_stray_write() -> Result<()> {
    let rig = Rig::new()?;
    let mut x = rig.data::<f32>(Place::vector(3, 2), true)?;
    assert_eq!(
        x.first_difference(&rig, |_, i, _| Some((x.at(0, i, 0), 1.0)))?,
        None
    );
    rig.blas.scal(1.001, x.vector_mut()?)?;
    assert!(
        x.first_difference(&rig, |_, i, _| Some((x.at(0, i, 0), 1.0)))?
            .is_some()
    );
    assert!(x.first_difference(&rig, |_, _, _| None)?.is_some());
    Ok(())
}

pub(crate) fn cases() -> Vec<Trial> {
    let mut cases = testkit::cases!["seeded" =>
        an_adjoint_in_the_other_order_is_refused,
        adjoint_solves_are_right_by_every_method,
        gemv_with_no_columns_scales_y,
        the_comparison_finds_a_wrong_value_and_a_stray_write,
    ];
    macro_rules! add {
        ($($operation:ident<$($type:ident),+>)+) => {$(
            cases.push(case(concat!("seeded::", stringify!($operation) $(, "_", stringify!($type))+), $operation::<$($type),+>));
        )+};
    }
    macro_rules! add_scalars {
        ($($type:ident)+) => {$(
            add!(gemm<$type, $type> gemv<$type> ger<$type> trsm<$type> syrk<$type> geam<$type> level1<$type>);
        )+};
    }
    add!(gemm<f16, f16> gemm<f16, f32> gemm<bf16, bf16> gemm<bf16, f32> gemm<i8, i32>);
    add_scalars!(f32 f64 Complex32 Complex64);
    cases
}
