//! Cases of rocBLAS's clients/gtest/*_gtest.yaml, under their names there.
//!
//! Each keeps upstream's sizes, strides, factors and types. Negative sizes and increments cannot be
//! written here. Upstream's `.NaN` as a factor means 0, with NaN in what it multiplies. A case runs
//! an even spread of its combinations, or with `ROCBLAS_TESTS=all` every one.

use rocblas::{Complex32, Complex64, Diagonal, ErrorKind, Result, Side, Triangle, bf16, f16};
use testkit::{Rng, Trial};

use crate::checks::{self, Level1};
use crate::host::Op::{C, N, T};
use crate::host::{Op, Place, Rig, Z, z};
use crate::seeded::is_thorough;

/// Runs the body for `$count` of the combinations of the lists.
macro_rules! grid {
    ($count:expr; $($item:pat in $list:expr),+ => $body:expr) => {{
        let total = 1 $(* $list.len())+;
        let mut chosen: Vec<usize> = (0..total).collect();
        if !is_thorough() {
            let mut rng = Rng::new(0);
            chosen = (0..total.min($count)).map(|_| chosen.swap_remove(rng.below(chosen.len()))).collect();
        }
        chosen.into_iter().try_for_each(|mut rest| {
            $(let $item = $list[take(&mut rest, $list.len())];)+
            $body
        })
    }};
}

fn take(rest: &mut usize, len: usize) -> usize {
    std::mem::replace(rest, *rest / len) % len
}

/// The check, for `f32` and `f64`, for the complex types, or for all four.
macro_rules! real {
    ($check:ident) => {
        [checks::$check::<f32>, checks::$check::<f64>]
    };
}
macro_rules! complex {
    ($check:ident) => {
        [checks::$check::<Complex32>, checks::$check::<Complex64>]
    };
}
macro_rules! scalar {
    ($check:ident) => {
        [
            checks::$check::<f32>,
            checks::$check::<f64>,
            checks::$check::<Complex32>,
            checks::$check::<Complex64>,
        ]
    };
}

const fn factors(alpha: f64, beta: f64) -> (Z, Z) {
    (z(alpha, 0.0), z(beta, 0.0))
}

/// In upstream's order: alpha, beta, alphai, betai.
const fn complex_factors(alpha: f64, beta: f64, alphai: f64, betai: f64) -> (Z, Z) {
    (z(alpha, alphai), z(beta, betai))
}

/// Upstream expects a leading dimension that is too small to be refused, unless nothing steps by it.
fn unless_invalid(places: &[Place], outcome: Result<()>) -> Result<()> {
    let overlaps =
        |place: &Place| place.lines().0 > 1 && place.count > 0 && place.stride < place.lines().1;
    if places.iter().any(overlaps) {
        assert_eq!(
            outcome.unwrap_err().kind(),
            ErrorKind::InvalidValue,
            "{places:?}"
        );
        return Ok(());
    }
    outcome
}

// gemm_gtest.yaml

type Gemm = fn(&Rig, [Place; 3], (Z, Z)) -> Result<()>;

const GEMM_REAL: [Gemm; 6] = [
    checks::gemm::<f16, f16>,
    checks::gemm::<f16, f32>,
    checks::gemm::<bf16, bf16>,
    checks::gemm::<bf16, f32>,
    checks::gemm::<f32, f32>,
    checks::gemm::<f64, f64>,
];
const GEMM_INT8: [Gemm; 1] = [checks::gemm::<i8, i32>];
const GEMM_COMPLEX: [Gemm; 2] = [
    checks::gemm::<Complex32, Complex32>,
    checks::gemm::<Complex64, Complex64>,
];
const GEMM_OPS: [(Op, Op); 4] = [(N, N), (N, T), (C, N), (T, C)];
const GEMM_FACTORS: [(Z, Z); 4] = [
    factors(5., 0.),
    factors(0., 3.),
    factors(1., 3.),
    factors(1., 1.),
];

/// M, N, K, lda, ldb and ldc.
type GemmSize = [usize; 6];

fn gemm_places((op_a, op_b): (Op, Op), [m, n, k, lda, ldb, ldc]: GemmSize) -> [Place; 3] {
    [
        Place::blas(op_a, m, k, lda),
        Place::blas(op_b, k, n, ldb),
        Place::blas(N, m, n, ldc),
    ]
}

fn gemm(types: &[Gemm], sizes: &[GemmSize], all_factors: &[(Z, Z)]) -> Result<()> {
    let rig = Rig::new()?;
    grid!(16; check in types, size in sizes, ops in GEMM_OPS, factors in all_factors => {
        check(&rig, gemm_places(ops, size), factors)
    })
}

fn gemm_small_sizes() -> Vec<GemmSize> {
    let odd = [
        [0, 8, 8, 8, 8, 8],
        [8, 0, 8, 8, 8, 8],
        [8, 8, 0, 8, 8, 8],
        [9, 1, 9, 9, 9, 9],
        [1, 2, 3, 4, 5, 6],
        [7, 9, 15, 17, 18, 19],
        [8, 1, 1, 8, 8, 8],
    ];
    odd.into_iter()
        .chain((1..=9).map(|size| [size; 6]))
        .collect()
}

fn ranges([m, n, k]: [std::ops::RangeInclusive<usize>; 3]) -> Vec<GemmSize> {
    let pairs = m.flat_map(|m| n.clone().map(move |n| (m, n)));
    pairs
        .flat_map(|(m, n)| k.clone().map(move |k| [m, n, k, 0, 0, 0]))
        .collect()
}

fn gemm_small() -> Result<()> {
    gemm(&GEMM_REAL, &gemm_small_sizes(), &GEMM_FACTORS)
}

fn gemm_small_int8() -> Result<()> {
    gemm(&GEMM_INT8, &gemm_small_sizes(), &GEMM_FACTORS)
}

fn gemm_small_complex() -> Result<()> {
    let all_factors = [
        [2, 0, 0, 0],
        [0, 3, 0, 0],
        [5, 0, 0, 5],
        [-5, 0, -5, 0],
        [0, 5, 0, -5],
        [1, 3, 3, 1],
        [-1, -3, 3, 1],
        [0, 0, 2, 1],
    ];
    gemm(
        &GEMM_COMPLEX,
        &gemm_small_sizes(),
        &all_factors.map(from_integers),
    )
}

fn from_integers(parts: [i32; 4]) -> (Z, Z) {
    let [alpha, beta, alphai, betai] = parts.map(f64::from);
    complex_factors(alpha, beta, alphai, betai)
}

macro_rules! gemm_ranges {
    ($($real:ident, $int8:ident: $ranges:expr;)+) => {$(
        fn $real() -> Result<()> {
            gemm(&GEMM_REAL, &ranges($ranges), &GEMM_FACTORS)
        }

        fn $int8() -> Result<()> {
            gemm(&GEMM_INT8, &ranges($ranges), &GEMM_FACTORS)
        }
    )+};
}

gemm_ranges! {
    gemm_1_8, gemm_1_8_int8: [1..=8, 1..=8, 1..=8];
    gemm_64_1_4_5_8, gemm_64_1_4_5_8_int8: [63..=65, 1..=4, 5..=8];
    gemm_5_8_64_1_4, gemm_5_8_64_1_4_int8: [5..=8, 63..=65, 1..=4];
    gemm_1_4_5_8_64, gemm_1_4_5_8_64_int8: [1..=4, 5..=8, 63..=65];
}

fn gemm_invalid_sizes() -> Result<()> {
    let rig = Rig::new()?;
    let rows = [
        ((N, N), [4, 5, 5]),
        ((N, N), [5, 4, 5]),
        ((N, N), [5, 5, 4]),
        ((N, T), [5, 4, 5]),
    ];
    grid!(24; check in GEMM_REAL, (ops, [lda, ldb, ldc]) in rows => {
        let error = check(&rig, gemm_places(ops, [5, 5, 5, lda, ldb, ldc]), factors(1., 1.)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidValue);
        Ok(())
    })
}

const ZERO_OR_TWO: [(Z, Z); 4] = [
    factors(0., 0.),
    factors(0., 2.),
    factors(2., 0.),
    factors(2., 2.),
];

fn alpha_beta_zero_nan() -> Result<()> {
    let rig = Rig::new()?;
    let rows = [
        (GEMM_REAL[4], (N, N), [256, 128, 64]),
        (GEMM_REAL[5], (N, T), [128, 64, 256]),
        (GEMM_COMPLEX[0], (T, N), [64, 256, 128]),
        (GEMM_COMPLEX[1], (T, T), [128, 64, 256]),
        (GEMM_REAL[0], (N, N), [255, 127, 63]),
        (GEMM_REAL[2], (N, T), [62, 126, 254]),
        (GEMM_REAL[4], (T, N), [253, 61, 125]),
        (GEMM_REAL[5], (T, T), [256, 128, 64]),
    ];
    grid!(3; (check, ops, [m, n, k]) in rows, factors in ZERO_OR_TWO => {
        check(&rig, gemm_places(ops, [m, n, k, 0, 0, 0]), factors)
    })
}

// gemm_strided_batched_gtest.yaml

fn strided_batched(types: &[Gemm]) -> Result<()> {
    let rig = Rig::new()?;
    let sizes = [
        ([0, 8, 8, 8, 8, 8], [64, 64, 64]),
        ([8, 0, 8, 8, 8, 8], [64, 64, 64]),
        ([8, 8, 0, 8, 8, 8], [64, 64, 64]),
        ([8, 9, 10, 8, 10, 8], [80, 90, 82]),
        ([4, 3, 4, 4, 4, 4], [16, 12, 12]),
        ([3; 6], [0, 9, 9]),
        ([3; 6], [9, 0, 9]),
        ([3; 6], [9, 9, 9]),
        ([4, 3, 4, 4, 4, 4], [16, 16, 16]),
        ([4, 4, 4, 4, 4, 5], [16, 16, 20]),
    ];
    let all_factors = [factors(1., 0.), factors(-2., -3.), factors(0., 1.)];
    grid!(32; check in types, (size, steps) in sizes, ops in GEMM_OPS, factors in all_factors, count in [0, 3] => {
        let single = gemm_places(ops, size);
        let places = std::array::from_fn(|index| single[index].batch(count, steps[index]));
        unless_invalid(&places, check(&rig, places, factors))
    })
}

fn gemm_strided_batched_small() -> Result<()> {
    strided_batched(&GEMM_REAL)
}

fn gemm_strided_batched_small_int8() -> Result<()> {
    strided_batched(&GEMM_INT8)
}

// gemv_gtest.yaml

/// Upstream's M, N and lda are those of the stored matrix.
fn stored(op: Op, [m, n, lda]: [usize; 3]) -> Place {
    if op == N {
        Place::blas(op, m, n, lda)
    } else {
        Place::blas(op, n, m, lda)
    }
}

const GEMV_FACTORS: [(Z, Z); 4] = [
    complex_factors(2., 0., 1.5, 0.5),
    complex_factors(-1., -1., 0.5, 1.5),
    complex_factors(2., 1., -1.5, 0.5),
    complex_factors(0., 1., -0.5, 0.),
];

fn gemv_small() -> Result<()> {
    let rig = Rig::new()?;
    grid!(12; check in scalar!(gemv), op in [N, T, C], size in [[10, 10, 2], [100, 200, 200]],
        strides in [(2, 1), (1, 1), (10, 100)], factors in GEMV_FACTORS => {
        unless_invalid(&[stored(op, size)], check(&rig, stored(op, size), strides, factors))
    })
}

fn gemv_nan() -> Result<()> {
    let rig = Rig::new()?;
    grid!(8; check in real!(gemv), op in [N, T], size in [[4096, 2, 4096], [32, 32, 32], [100, 200, 200]],
        alpha in [1., 0.], beta in [0.5, 1., 0.] => check(&rig, stored(op, size), (2, 2), factors(alpha, beta)))
}

fn gemv_skinny_n() -> Result<()> {
    let rig = Rig::new()?;
    grid!(1; check in scalar!(gemv), op in [N, T, C], size in [[32000, 11, 32000], [20480, 7, 20480]],
        factors in GEMV_FACTORS => check(&rig, stored(op, size), (2, 2), factors))
}

fn gemv_graph_test() -> Result<()> {
    let rig = Rig::capturing()?;
    grid!(4; check in scalar!(gemv) => check(&rig, stored(N, [100, 200, 200]), (2, 2), complex_factors(2., 2., 1.5, -1.5)))
}

// ger_gtest.yaml and geruc_gtest.yaml

const GER_SIZES: [[usize; 3]; 6] = [
    [11, 12, 13],
    [16, 16, 16],
    [33, 32, 33],
    [10, 60, 20],
    [24, 1, 24],
    [1, 11, 4],
];

fn ger_small() -> Result<()> {
    let rig = Rig::new()?;
    grid!(16; check in real!(ger), size in GER_SIZES, strides in [(1, 1), (1, 2), (2, 1), (10, 99)], alpha in [-0.5, 2., 0.] => {
        check(&rig, false, stored(N, size), strides, z(alpha, 0.))
    })
}

fn ger_nan() -> Result<()> {
    let rig = Rig::new()?;
    grid!(2; check in real!(ger) => check(&rig, false, stored(N, [16; 3]), (1, 1), z(0., 0.)))
}

/// Upstream's `incy` of -1 is 1 here.
fn geruc_small() -> Result<()> {
    let rig = Rig::new()?;
    grid!(16; check in complex!(ger), conjugate in [false, true], size in GER_SIZES, re in [-0.5, 2., 0.], im in [-0.5, 0.] => {
        check(&rig, conjugate, stored(N, size), (1, 1), z(re, im))
    })
}

// geam_gtest.yaml

fn geam(
    types: [Gemm; 2],
    count: usize,
    sizes: &[[usize; 5]],
    all_factors: &[(Z, Z)],
) -> Result<()> {
    let rig = Rig::new()?;
    grid!(count; check in types, op_a in [N, T, C], op_b in [N, T, C], [m, n, lda, ldb, ldc] in sizes, factors in all_factors => {
        let places = [(op_a, lda), (op_b, ldb), (N, ldc)].map(|(op, stride)| Place::blas(op, m, n, stride));
        unless_invalid(&places, check(&rig, places, factors))
    })
}

const GEAM_SIZES: [[usize; 5]; 4] = [
    [0, 1, 1, 1, 1],
    [1, 0, 1, 1, 1],
    [3, 33, 35, 35, 35],
    [10, 11, 100, 12, 13],
];

fn geam_small() -> Result<()> {
    geam(
        real!(geam),
        24,
        &GEAM_SIZES,
        &[
            factors(0., 0.),
            factors(2., 0.),
            factors(0., 2.),
            factors(-3., -2.),
        ],
    )
}

fn geam_small_complex() -> Result<()> {
    let all_factors = [
        [2, 0, 0, 0],
        [0, 2, 0, 0],
        [0, 0, 2, 0],
        [0, 0, 0, 2],
        [-2, -3, -4, -5],
    ];
    geam(
        complex!(geam),
        24,
        &GEAM_SIZES,
        &all_factors.map(from_integers),
    )
}

fn geam_nan() -> Result<()> {
    let all_factors = [0.5, 1., 0.].map(|beta| [factors(1., beta), factors(0., beta)]);
    geam(
        real!(geam),
        3,
        &[[192, 193, 194, 195, 196]],
        all_factors.as_flattened(),
    )
}

fn geam_invalid_size() -> Result<()> {
    geam(
        real!(geam),
        6,
        &[[2, 2, 1, 2, 2], [2, 2, 2, 1, 2], [2, 2, 2, 2, 1]],
        &[factors(1., 0.)],
    )
}

// syrk_gtest.yaml

/// N, lda, K and ldc.
fn syrk_places(op: Op, [n, lda, k, ldc]: [usize; 4]) -> [Place; 2] {
    [Place::blas(op, n, k, lda), Place::blas(N, n, n, ldc)]
}

const SYRK_TINY: [[usize; 4]; 2] = [[199, 199, 32, 199], [2, 501, 501, 2]];
const SYRK_FACTORS: [(Z, Z); 4] = [
    factors(1.5, 0.),
    factors(-2., -1.),
    factors(0., 1.),
    factors(0., 2.),
];

fn syrk_quick() -> Result<()> {
    let rig = Rig::new()?;
    let sizes = [
        [0, 3, 3, 3],
        [3, 3, 0, 3],
        [3, 1, 1, 3],
        [1, 1, 3, 3],
        [3, 3, 3, 1],
    ];
    grid!(40; check in scalar!(syrk), op in [N, T], size in sizes => {
        let places = syrk_places(op, size);
        unless_invalid(&places, check(&rig, Triangle::Upper, places, factors(0., 1.)))
    })
}

fn syrk_conj() -> Result<()> {
    let rig = Rig::new()?;
    grid!(2; check in real!(syrk), size in SYRK_TINY => check(&rig, Triangle::Upper, syrk_places(C, size), factors(2., 2.)))
}

fn syrk_nan() -> Result<()> {
    let rig = Rig::new()?;
    grid!(4; check in scalar!(syrk), size in SYRK_TINY, alpha in [2., 0.], beta in [1., 0.] => {
        check(&rig, Triangle::Upper, syrk_places(N, size), factors(alpha, beta))
    })
}

fn syrk_graph_test() -> Result<()> {
    let rig = Rig::capturing()?;
    grid!(2; check in real!(syrk), op in [N, T], factors in SYRK_FACTORS => {
        check(&rig, Triangle::Lower, syrk_places(op, [199, 199, 33, 199]), factors)
    })
}

// trsm_gtest.yaml

type Trsm = fn(&Rig, (Side, Triangle, Diagonal), [Place; 2], Z) -> Result<()>;

fn trsm(types: [Trsm; 2], alphas: [Z; 2]) -> Result<()> {
    let rig = Rig::new()?;
    let sizes = [
        [10, 10, 20, 100],
        [24, 33, 33, 33],
        [32, 33, 33, 33],
        [33, 32, 33, 33],
        [64, 65, 65, 65],
        [65, 64, 64, 65],
        [128, 1, 128, 128],
        [1024, 1, 2000, 1024],
    ];
    grid!(8; check in types, side in [Side::Left, Side::Right], triangle in [Triangle::Lower, Triangle::Upper], op in [N, C],
        diagonal in [Diagonal::NonUnit, Diagonal::Unit], [m, n, lda, ldb] in sizes, alpha in alphas => {
        let size = if side == Side::Left { m } else { n };
        let places = [Place::blas(op, size, size, lda), Place::blas(N, m, n, ldb)];
        unless_invalid(&places, check(&rig, (side, triangle, diagonal), places, alpha))
    })
}

fn trsm_small() -> Result<()> {
    trsm(real!(trsm), [z(1., 0.), z(-5., 0.)])
}

fn trsm_small_complex() -> Result<()> {
    trsm(complex!(trsm), [z(-5., -5.), z(1., 3.)])
}

fn trsm_zero() -> Result<()> {
    let (rig, places) = (
        Rig::new()?,
        [Place::blas(N, 64, 64, 64), Place::blas(N, 64, 50, 128)],
    );
    grid!(2; check in real!(trsm) => check(&rig, (Side::Left, Triangle::Lower, Diagonal::NonUnit), places, z(0., 0.)))
}

// blas1_gtest.yaml, whose cases are all called blas1 or blas1_with_alpha

const LENGTHS: [usize; 10] = [0, 5, 10, 500, 1000, 1024, 1025, 7111, 10000, 33792];
const ONE_VECTOR: [(usize, usize); 2] = [(1, 1), (2, 1)];
const TWO_VECTORS: [(usize, usize); 3] = [(1, 1), (1, 2), (2, 1)];

macro_rules! blas1 {
    ($($name:ident: $routine:ident, $types:ident, $lengths:expr, $strides:expr, $re:expr, $im:expr;)+) => {$(
        fn $name() -> Result<()> {
            let rig = Rig::new()?;
            grid!(5; check in $types!(level1), len in $lengths, strides in $strides, re in $re, im in $im => {
                check(&rig, Level1::$routine, len, strides, z(re, im))
            })
        }
    )+};
}

blas1! {
    axpy: Axpy, scalar, [0, 5, 33792], TWO_VECTORS, [1., 2., 0.], [0., 1., 2.];
    scal: Scal, scalar, LENGTHS, ONE_VECTOR, [1., 2., 0.], [0., 1., 2.];
    nrm2: Nrm2, scalar, LENGTHS, ONE_VECTOR, [1.], [0.];
    asum: Asum, scalar, LENGTHS, ONE_VECTOR, [1.], [0.];
    iamax: Iamax, scalar, LENGTHS, ONE_VECTOR, [1.], [0.];
    iamin: Iamin, scalar, LENGTHS, ONE_VECTOR, [1.], [0.];
    copy: Copy, scalar, [0, 1025, 13000], TWO_VECTORS, [1.], [0.];
    dot: Dot, scalar, [0, 1025, 13000], TWO_VECTORS, [1.], [0.];
    dotc: Dotc, complex, [0, 1025, 13000], TWO_VECTORS, [1.], [0.];
    swap: Swap, scalar, [0, 1025], [(1, 1)], [1.], [0.];
    rot: Rot, scalar, [0, 1025], [(1, 1)], [1.], [0.];
}

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases! { "ported" =>
        gemm_small, gemm_small_int8, gemm_small_complex, gemm_invalid_sizes, alpha_beta_zero_nan,
        gemm_1_8, gemm_64_1_4_5_8, gemm_5_8_64_1_4, gemm_1_4_5_8_64,
        gemm_1_8_int8, gemm_64_1_4_5_8_int8, gemm_5_8_64_1_4_int8, gemm_1_4_5_8_64_int8,
        gemm_strided_batched_small, gemm_strided_batched_small_int8,
        gemv_small, gemv_nan, gemv_skinny_n, gemv_graph_test, ger_small, ger_nan, geruc_small,
        geam_small, geam_small_complex, geam_nan, geam_invalid_size,
        syrk_quick, syrk_conj, syrk_nan, syrk_graph_test, trsm_small, trsm_small_complex, trsm_zero,
        axpy, scal, nrm2, asum, iamax, iamin, copy, dot, dotc, swap, rot,
    }
}
