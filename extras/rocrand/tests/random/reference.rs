//! Every value, held to Philox and its distributions as computed on the host in `f64`.

use std::f64::consts::TAU;

use hip::{DeviceSliceMut, Pod};
use rocrand::{Generator, Result};
use testkit::{Rng, Trial, cases};

use crate::support::{assert_near, draw, generator, require_amd};

pub(crate) fn cases() -> Vec<Trial> {
    cases!["reference" => the_host_philox_gives_the_published_block, integers, uniform, normal_and_log_normal, poisson_frequencies]
}

/// Philox 4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
fn philox(seed: u64, offset: u64) -> impl Iterator<Item = u32> {
    let halves = |wide: u64| [wide as u32, (wide >> 32) as u32];
    let block = move |counter: u64| {
        let ([a, b], mut key) = (halves(counter), halves(seed));
        (0..10).fold([a, b, 0, 0], |[a, b, c, d], _| {
            let (left, right) = (
                halves(0xd251_1f53 * u64::from(a)),
                halves(0xcd9e_8d57 * u64::from(c)),
            );
            let next = [
                right[1] ^ b ^ key[0],
                right[0],
                left[1] ^ d ^ key[1],
                left[0],
            ];
            key = [
                key[0].wrapping_add(0x9e37_79b9),
                key[1].wrapping_add(0xbb67_ae85),
            ];
            next
        })
    };
    (offset / 4..).flat_map(block).skip(offset as usize % 4)
}

fn the_host_philox_gives_the_published_block() {
    assert!(
        philox(0, 0)
            .take(4)
            .eq([0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8])
    );
}

/// Compares two calls in a row, for seeded lengths, alignments and offsets. `expected` turns each
/// `N` words into `M` values.
fn compare<T: Pod + Into<f64>, const N: usize, const M: usize>(
    tolerance: f64,
    fill: impl Fn(&mut Generator, DeviceSliceMut<'_, T>) -> Result<()>,
    expected: impl Fn([u32; N]) -> [f64; M],
) {
    require_amd("cuRAND orders its sequence otherwise");
    let (mut rng, generator) = (Rng::new(1), &mut generator(0));
    for len in [0, 1, 2, 3, 5, 64, 1001] {
        let (seed, offset) = (rng.next_u64(), rng.next_u64() >> rng.range(20..64));
        generator.restart(seed, offset).unwrap();
        let mut words = philox(seed, offset);
        for start in [rng.range(1..16), 0] {
            for values in draw(generator, start, len, &fill).chunks(M) {
                let exact = expected(std::array::from_fn(|_| words.next().unwrap()));
                for (&value, exact) in values.iter().zip(exact) {
                    assert_near(value.into(), exact, tolerance * exact.abs().max(1.0));
                }
            }
        }
    }
}

fn integers() {
    compare::<u32, 1, 1>(0.0, |g, to| g.integers(to), |[word]| [word.into()]);
    compare::<u8, 1, 4>(
        0.0,
        |g, to| g.integers(to),
        |[word]| word.to_le_bytes().map(f64::from),
    );
    compare::<i16, 1, 2>(
        0.0,
        |g, to| g.integers(to),
        |[word]| [word as i16, (word >> 16) as i16].map(f64::from),
    );
}

fn unit(number: impl Into<u64>, bits: i32) -> f64 {
    (number.into() as f64 + 1.0) / 2f64.powi(bits)
}

fn uniform() {
    compare::<f32, 1, 1>(2e-7, |g, to| g.uniform(to), |[word]| [unit(word, 32)]);
    let joined = |[low, high]: [u32; 2]| [unit(u64::from(low) | u64::from(high >> 11) << 32, 53)];
    compare::<f64, 2, 1>(1e-15, |g, to| g.uniform(to), joined);
}

fn normal_and_log_normal() {
    let box_muller = |radius: f64, turn: f64| {
        [(TAU * turn).sin(), (TAU * turn).cos()]
            .map(|side| 1.0 + 0.5 * side * (-2.0 * radius.ln()).sqrt())
    };
    let narrow = |[a, b]: [u32; 2]| box_muller(unit(a, 32), unit(b, 32));
    let mixed = |low: u32, high: u32| unit(u64::from(low) ^ u64::from(high) << 21, 53);
    let wide = |[a, b, c, d]: [u32; 4]| box_muller(mixed(a, b), mixed(c, d));
    compare(1e-4, |g, to| g.normal(to, 1f32, 0.5), narrow);
    compare(1e-12, |g, to| g.normal(to, 1f64, 0.5), wide);
    compare(
        1e-4,
        |g, to| g.log_normal(to, 1f32, 0.5),
        |words| narrow(words).map(f64::exp),
    );
    compare(
        1e-12,
        |g, to| g.log_normal(to, 1f64, 0.5),
        |words| wide(words).map(f64::exp),
    );
}

fn poisson_frequencies() {
    const DRAWS: usize = 50_001;
    let counts = draw(&mut generator(3), 1, DRAWS, |g, to| g.poisson(to, 3.5));
    let mut expected = DRAWS as f64 * (-3.5f64).exp();
    for count in 0..12 {
        let found = counts.iter().filter(|&&other| other == count).count();
        assert_near(found as f64, expected, 5.0 * expected.sqrt());
        expected *= 3.5 / f64::from(count + 1);
    }
}
