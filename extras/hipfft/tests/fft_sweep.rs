//! hipFFT's samples and tests, and seeded shapes: each out of place, in a graph and in place.
//!
//! `SWEEP_ROUNDS` adds shapes, and `SWEEP_SEED` picks others.

mod support;

use hipfft::{Complex32, Complex64, Result};
use testkit::Rng;

use support::{Pair, random};

testkit::suite![
    hipfft_1d_z2z,
    hipfft_2d_z2z,
    hipfft_3d_z2z,
    hipfft_1d_d2z,
    hipfft_2d_d2z,
    hipfft_3d_d2z,
    hipfft_planmany_2d_z2z,
    hipfft_setworkarea,
    run_r2c,
    outplace_only,
    one_element,
    seeded_shapes,
];

fn signal(len: usize, value: impl Fn(usize) -> usize) -> Vec<Complex64> {
    (0..len).map(|i| (value(i) as f64).into()).collect()
}

// The cases that begin with `hipfft_` are the files of those names in clients/samples.

fn complex_ramp(lengths: &[usize]) -> Result<()> {
    let ramp = signal(lengths.iter().product(), |i| i);
    Pair::<Complex64, Complex64>::new(lengths, &ramp)
        .forward()?
        .inverse()
}

fn hipfft_1d_z2z() -> Result<()> {
    complex_ramp(&[8])
}

fn hipfft_2d_z2z() -> Result<()> {
    complex_ramp(&[4, 4])
}

fn hipfft_3d_z2z() -> Result<()> {
    complex_ramp(&[4, 4, 4])
}

/// The samples count through the padding of each row too.
fn real_ramp(lengths: &[usize]) -> Pair<f64, Complex64> {
    let row = lengths[lengths.len() - 1];
    let ramp = signal(lengths.iter().product(), |i| {
        i / row * (row / 2 + 1) * 2 + i % row
    });
    Pair::new(lengths, &ramp)
}

fn hipfft_1d_d2z() -> Result<()> {
    real_ramp(&[8]).forward()?.inverse()
}

fn hipfft_2d_d2z() -> Result<()> {
    real_ramp(&[4, 5]).forward()?.inverse()
}

fn hipfft_3d_d2z() -> Result<()> {
    real_ramp(&[4, 5, 6]).forward()?.inverse()
}

fn hipfft_planmany_2d_z2z() -> Result<()> {
    let value = |at: usize| Complex64::new((at % 20 / 5 + at / 20) as f64, (at % 5) as f64);
    let signals = Vec::from_iter((0..60).map(value));
    Pair::<Complex64, Complex64>::new(&[4, 5], &signals)
        .forward()
        .map(drop)
}

fn hipfft_setworkarea() -> Result<()> {
    Pair::<f32, Complex32>::new(&[9], &signal(9, |i| i))
        .forward()
        .map(drop)
}

/// `RunR2C` of clients/tests/simple_test.cpp.
fn run_r2c() -> Result<()> {
    Pair::<f32, Complex32>::new(&[4096], &signal(4096, |i| i + i % 3 - i % 7))
        .forward()
        .map(drop)
}

/// `OutplaceOnly` of the same file.
fn outplace_only() -> Result<()> {
    Pair::<f32, Complex32>::new(&[4], &signal(4, |i| i + i % 3 - i % 7))
        .forward()
        .map(drop)
}

fn one_element() -> Result<()> {
    Pair::<Complex32, Complex32>::new(&[1], &random(2))
        .forward()?
        .inverse()?;
    Pair::<f32, Complex32>::new(&[1], &random(2))
        .forward()?
        .inverse()
}

/// 37 has no kernel of its own, and goes through a convolution in the workspace.
fn seeded_shapes() -> Result<()> {
    let setting =
        |name, default| std::env::var(name).map_or(default, |text| text.parse().expect("a number"));
    let mut rng = Rng::new(setting("SWEEP_SEED", 0));
    for round in 0..setting("SWEEP_ROUNDS", 4) {
        let lengths =
            Vec::from_iter((0..rng.range(1..4)).map(|_| *rng.pick(&[1, 2, 3, 4, 5, 6, 16, 37])));
        let signals = random(lengths.iter().product::<usize>() * rng.range(1..4));
        eprintln!("round {round}: {lengths:?}, {} elements", signals.len());
        match round % 4 {
            0 => Pair::<f32, Complex32>::new(&lengths, &signals)
                .forward()?
                .inverse(),
            1 => Pair::<Complex64, Complex64>::new(&lengths, &signals)
                .forward()?
                .inverse(),
            2 => Pair::<f64, Complex64>::new(&lengths, &signals)
                .forward()?
                .inverse(),
            _ => Pair::<Complex32, Complex32>::new(&lengths, &signals)
                .forward()?
                .inverse(),
        }?;
    }
    Ok(())
}
