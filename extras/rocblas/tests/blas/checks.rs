//! Each operation beside its definition. A factor of 0 leaves its operands NaN, as they must not be read.

use std::any::type_name;
use std::fmt::Debug;

use rocblas::{Diagonal, ProductOf, Result, Scalar, Side, Triangle};

use crate::host::{Data, NAN, Number, Place, Rig, SUM_ERROR, Z, is_close, z};

const ZERO: Z = z(0.0, 0.0);

/// A [`Scalar`] whose values, and whose parts, the tests can make.
pub(crate) trait Full: Number + Scalar<Real: Number> {}
impl<T: Number + Scalar<Real: Number>> Full for T {}

/// The factor as the type holds it.
fn held<T: Number>(factor: Z) -> (T, Z) {
    (T::narrow(factor), T::narrow(factor).widen())
}

/// A sum, with its rounding errors carried along, and the magnitude of its terms.
fn sum(terms: impl Iterator<Item = Z>) -> (Z, f64) {
    let (mut total, mut lost, mut magnitude) = (ZERO, ZERO, 0.0);
    for term in terms {
        let (before, added) = (total, term - lost);
        total += added;
        lost = (total - before) - added;
        magnitude += term.l1_norm();
    }
    (total, magnitude)
}

/// `alpha · Σ terms + beta · old`.
fn update(alpha: Z, terms: impl Iterator<Item = Z>, beta: Z, old: Z) -> Option<(Z, f64)> {
    let terms = terms.filter(|_| alpha != ZERO).map(|term| alpha * term);
    Some(sum(terms.chain((beta != ZERO).then(|| beta * old))))
}

#[track_caller]
fn expect<T: Number>(
    rig: &Rig,
    problem: impl Debug,
    output: &Data<T>,
    expected: impl Fn(usize, usize, usize) -> Option<(Z, f64)>,
) -> Result<()> {
    if let Some(difference) = output.first_difference(rig, expected)? {
        panic!("{difference}, in {} for {problem:?}", type_name::<T>());
    }
    Ok(())
}

pub(crate) fn gemm<I: Number, O: Number + ProductOf<I, Compute: Number>>(
    rig: &Rig,
    places: [Place; 3],
    factors: (Z, Z),
) -> Result<()> {
    let ((own_alpha, alpha), (own_beta, beta)) = (held(factors.0), held(factors.1));
    let (a, b) = (
        rig.data::<I>(places[0], alpha != ZERO)?,
        rig.data::<I>(places[1], alpha != ZERO)?,
    );
    let mut c = rig.data::<O>(places[2], beta != ZERO)?;
    rig.perform(|blas| {
        blas.gemm(
            own_alpha,
            a.matrix()?,
            b.matrix()?,
            own_beta,
            c.matrix_mut()?,
        )
    })?;
    expect(
        rig,
        ("gemm", type_name::<I>(), places, factors),
        &c,
        |n, i, j| {
            let terms = (0..a.place.columns).map(|k| a.at(n, i, k) * b.at(n, k, j));
            let (value, magnitude) = update(alpha, terms, beta, c.at(n, i, j))?;
            // Some kernels round `beta · c` to the output's type before they add to it.
            let rounded =
                (beta != ZERO).then(|| (beta * c.at(n, i, j)).norm() * O::EPSILON / SUM_ERROR);
            Some((value, magnitude + rounded.unwrap_or(0.0)))
        },
    )
}

pub(crate) fn gemv<T: Full>(
    rig: &Rig,
    place: Place,
    strides: (usize, usize),
    factors: (Z, Z),
) -> Result<()> {
    let ((own_alpha, alpha), (own_beta, beta)) = (held(factors.0), held(factors.1));
    let a = rig.data::<T>(place, alpha != ZERO)?;
    let x = rig.data::<T>(Place::vector(place.columns, strides.0), alpha != ZERO)?;
    let mut y = rig.data::<T>(Place::vector(place.rows, strides.1), beta != ZERO)?;
    rig.perform(|blas| {
        blas.gemv(
            own_alpha,
            a.matrix()?,
            x.vector()?,
            own_beta,
            y.vector_mut()?,
        )
    })?;
    expect(rig, ("gemv", place, strides, factors), &y, |_, i, _| {
        update(
            alpha,
            (0..place.columns).map(|k| a.at(0, i, k) * x.at(0, k, 0)),
            beta,
            y.at(0, i, 0),
        )
    })
}

pub(crate) fn ger<T: Full>(
    rig: &Rig,
    conjugate: bool,
    place: Place,
    strides: (usize, usize),
    alpha: Z,
) -> Result<()> {
    let (own_alpha, alpha) = held(alpha);
    let x = rig.data::<T>(Place::vector(place.rows, strides.0), alpha != ZERO)?;
    let y = rig.data::<T>(Place::vector(place.columns, strides.1), alpha != ZERO)?;
    let mut a = rig.data::<T>(place, true)?;
    rig.perform(|blas| match conjugate {
        true => blas.gerc(own_alpha, x.vector()?, y.vector()?, a.matrix_mut()?),
        false => blas.ger(own_alpha, x.vector()?, y.vector()?, a.matrix_mut()?),
    })?;
    expect(
        rig,
        ("ger", conjugate, place, strides, alpha),
        &a,
        |_, i, j| {
            let y = if conjugate {
                y.at(0, j, 0).conj()
            } else {
                y.at(0, j, 0)
            };
            update(
                alpha,
                [x.at(0, i, 0) * y].into_iter(),
                1.0.into(),
                a.at(0, i, j),
            )
        },
    )
}

fn holds(triangle: Triangle, row: usize, column: usize) -> bool {
    if triangle == Triangle::Lower {
        row >= column
    } else {
        row <= column
    }
}

pub(crate) fn trsm<T: Full>(
    rig: &Rig,
    how: (Side, Triangle, Diagonal),
    places: [Place; 2],
    alpha: Z,
) -> Result<()> {
    let ((side, triangle, diagonal), (own_alpha, alpha), size) = (how, held(alpha), places[0].rows);
    // Diagonally dominant, so that errors do not grow.
    let a = rig.data_with::<T>(places[0], |i, j, value| match () {
        () if !holds(triangle, i, j) || (i == j && diagonal == Diagonal::Unit) || alpha == ZERO => {
            NAN
        }
        () if i == j => value / 2.0 + 2.0,
        () => value / (2 * size) as f64,
    })?;
    let mut b = rig.data::<T>(places[1], alpha != ZERO)?;
    rig.perform(|blas| {
        blas.trsm(
            side,
            triangle,
            diagonal,
            own_alpha,
            a.matrix()?,
            b.matrix_mut()?,
        )
    })?;

    // Substitution, for each column of b, or on the right for each row.
    let left = side == Side::Left;
    let flip = |i, j| if left { (i, j) } else { (j, i) };
    let forwards = (triangle == Triangle::Lower) == left;
    let order: Vec<_> = (0..size)
        .map(|i| if forwards { i } else { size - 1 - i })
        .collect();
    let factor = |i, k| a.at(0, flip(i, k).0, flip(i, k).1);
    let solve = |system| {
        let mut x = vec![ZERO; size];
        for (done, &i) in order.iter().enumerate().filter(|_| alpha != ZERO) {
            let known = sum(order[..done].iter().map(|&k| factor(i, k) * x[k])).0;
            let pivot = if diagonal == Diagonal::Unit {
                1.0.into()
            } else {
                factor(i, i)
            };
            x[i] = (alpha * b.at(0, flip(i, system).0, flip(i, system).1) - known) / pivot;
        }
        x
    };
    let x: Vec<_> = (0..flip(places[1].rows, places[1].columns).1)
        .map(solve)
        .collect();
    // Each unknown inherits the rounding of those before it.
    let magnitude = alpha.norm() * (size as f64 / 256.0).sqrt().max(1.0);
    expect(rig, ("trsm", how, places, alpha), &b, |_, i, j| {
        Some((x[flip(i, j).1][flip(i, j).0], magnitude))
    })
}

pub(crate) fn syrk<T: Full>(
    rig: &Rig,
    triangle: Triangle,
    places: [Place; 2],
    factors: (Z, Z),
) -> Result<()> {
    let ((own_alpha, alpha), (own_beta, beta)) = (held(factors.0), held(factors.1));
    let (a, mut c) = (
        rig.data::<T>(places[0], alpha != ZERO)?,
        rig.data::<T>(places[1], beta != ZERO)?,
    );
    rig.perform(|blas| blas.syrk(triangle, own_alpha, a.matrix()?, own_beta, c.matrix_mut()?))?;
    expect(rig, ("syrk", triangle, places, factors), &c, |_, i, j| {
        let terms = (0..a.place.columns).map(|k| a.at(0, i, k) * a.at(0, j, k));
        holds(triangle, i, j).then(|| update(alpha, terms, beta, c.at(0, i, j)))?
    })
}

pub(crate) fn geam<T: Full>(rig: &Rig, places: [Place; 3], factors: (Z, Z)) -> Result<()> {
    let ((own_alpha, alpha), (own_beta, beta)) = (held(factors.0), held(factors.1));
    let (a, b) = (
        rig.data::<T>(places[0], alpha != ZERO)?,
        rig.data::<T>(places[1], beta != ZERO)?,
    );
    let mut c = rig.data::<T>(places[2], false)?;
    rig.perform(|blas| {
        blas.geam(
            own_alpha,
            a.matrix()?,
            own_beta,
            b.matrix()?,
            c.matrix_mut()?,
        )
    })?;
    expect(rig, ("geam", places, factors), &c, |_, i, j| {
        update(alpha, [a.at(0, i, j)].into_iter(), beta, b.at(0, i, j))
    })
}

/// The routines of level 1.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Level1 {
    Scal,
    Axpy,
    Copy,
    Swap,
    Rot,
    Dot,
    Dotc,
    Nrm2,
    Asum,
    Iamax,
    Iamin,
}

pub(crate) fn level1<T: Full>(
    rig: &Rig,
    routine: Level1,
    len: usize,
    strides: (usize, usize),
    alpha: Z,
) -> Result<()> {
    let (problem, (own_alpha, alpha), one) = (
        (routine, len, strides, alpha),
        held::<T>(alpha),
        z(1.0, 0.0),
    );
    let mut x = rig.data::<T>(Place::vector(len, strides.0), true)?;
    let mut y = rig.data::<T>(Place::vector(len, strides.1), true)?;
    let ((own_cosine, cosine), (own_sine, sine)) =
        (held::<T::Real>(0.6.into()), held::<T::Real>(0.8.into()));
    // The new x and the new y, each as factors of the old two.
    let (operation, new_x, new_y) = match routine {
        Level1::Scal => (
            rig.perform(|blas| blas.scal(own_alpha, x.vector_mut()?)),
            [alpha, ZERO],
            [ZERO, one],
        ),
        Level1::Axpy => (
            rig.perform(|blas| blas.axpy(own_alpha, x.vector()?, y.vector_mut()?)),
            [one, ZERO],
            [alpha, one],
        ),
        Level1::Copy => (
            rig.perform(|blas| blas.copy(x.vector()?, y.vector_mut()?)),
            [one, ZERO],
            [one, ZERO],
        ),
        Level1::Swap => (
            rig.perform(|blas| blas.swap(x.vector_mut()?, y.vector_mut()?)),
            [ZERO, one],
            [one, ZERO],
        ),
        Level1::Rot => {
            let rotated = rig
                .perform(|blas| blas.rot(x.vector_mut()?, y.vector_mut()?, own_cosine, own_sine));
            (rotated, [cosine, sine], [-sine, cosine])
        }
        _ => return reduction(rig, routine, &x, &y),
    };
    operation?;
    [(&x, new_x), (&y, new_y)]
        .into_iter()
        .try_for_each(|(vector, [of_x, of_y])| {
            expect(rig, problem, vector, |_, i, _| {
                Some(sum([of_x * x.at(0, i, 0), of_y * y.at(0, i, 0)].into_iter()))
            })
        })
}

/// Takes the result on the host and on the device.
pub(crate) fn reduction<T: Full>(
    rig: &Rig,
    routine: Level1,
    x: &Data<T>,
    y: &Data<T>,
) -> Result<()> {
    fn both<R: Number>(
        rig: &Rig,
        problem: impl Debug,
        (expected, magnitude): (Z, f64),
        on_host: R,
        on_device: impl FnOnce(&mut rocblas::hip::DeviceBuffer<R>) -> Result<()>,
    ) -> Result<()> {
        let mut result = rig.stream().upload(&[R::narrow((-7.0).into())])?;
        rig.perform(|_| on_device(&mut result))?;
        for actual in [on_host, rig.stream().download(&result)?[0]] {
            assert!(
                is_close(actual, expected, magnitude),
                "{actual:?} is not {expected}, for {problem:?}"
            );
        }
        Ok(())
    }

    let (blas, problem, u, v) = (
        &rig.blas,
        (routine, type_name::<T>(), x.place, y.place),
        x.vector()?,
        y.vector()?,
    );
    let dot = |first: fn(Z) -> Z| sum(x.values().zip(y.values()).map(|(x, y)| first(x) * y));
    // The first of the best, counted from 1.
    let position = |sign: f64| {
        let sizes = x
            .values()
            .map(|value| sign * held::<T::Real>(value.l1_norm().into()).1.re);
        let best = (1..).zip(sizes).min_by(|a, b| a.1.total_cmp(&b.1));
        (
            f64::from(best.map_or(0, |(position, _)| position)).into(),
            0.0,
        )
    };
    let counted = |index: Option<usize>| index.map_or(0, |index| index as i32 + 1);
    match routine {
        Level1::Dot => both(rig, problem, dot(|x| x), blas.dot(u, v)?, |out| {
            blas.dot_into(u, v, out)
        }),
        Level1::Dotc => both(rig, problem, dot(|x| x.conj()), blas.dotc(u, v)?, |out| {
            blas.dotc_into(u, v, out)
        }),
        Level1::Nrm2 => {
            let norm = sum(x.values().map(|value| value.norm_sqr().into()))
                .0
                .re
                .sqrt();
            both(rig, problem, (norm.into(), norm), blas.nrm2(u)?, |out| {
                blas.nrm2_into(u, out)
            })
        }
        Level1::Asum => {
            let total = sum(x.values().map(|value| value.l1_norm().into()));
            both(rig, problem, total, blas.asum(u)?, |out| {
                blas.asum_into(u, out)
            })
        }
        Level1::Iamax => both(
            rig,
            problem,
            position(-1.0),
            counted(blas.iamax(u)?),
            |out| blas.iamax_into(u, out),
        ),
        Level1::Iamin => both(
            rig,
            problem,
            position(1.0),
            counted(blas.iamin(u)?),
            |out| blas.iamin_into(u, out),
        ),
        _ => unreachable!("{routine:?} gives no scalar"),
    }
}
