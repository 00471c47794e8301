//! Cases of rocRAND's own tests, on Philox. Each module names its files in that project's `test/`.

use testkit::Trial;

pub(crate) fn cases() -> Vec<Trial> {
    [generate::cases(), poisson::cases(), prng::cases()]
        .into_iter()
        .flatten()
        .collect()
}

/// test_rocrand_generate.cpp, and its _uniform, _normal and _log_normal siblings. Upstream looks only
/// at the statuses, and these at the values too.
mod generate {
    use hip::{DeviceSliceMut, Pod};
    use rocrand::{Float, Generator, Integer, Result, f16};
    use testkit::{Trial, case};

    use crate::support::{assert_near, draw, generator, moments, require_amd};

    pub(super) fn cases() -> Vec<Trial> {
        let half = |test: fn([f16; 2])| {
            move || {
                require_amd("cuRAND has no f16");
                test([5.0, 2.0].map(f16::from_f32))
            }
        };
        vec![
            case("generate::char_test", integers::<u8>),
            case("generate::short_test", integers::<u16>),
            case("generate::int_test", integers::<u32>),
            case("generate::long_long_test", integers::<u64>),
            case("generate_uniform::float_test", uniform::<f32>),
            case("generate_uniform::double_test", uniform::<f64>),
            case("generate_uniform::half_test", half(|_| uniform::<f16>())),
            case("generate_normal::float_test", || normal([5f32, 2.0])),
            case("generate_normal::double_test", || normal([5f64, 2.0])),
            case("generate_normal::half_test", half(normal)),
            case("generate_log_normal::float_test", || {
                log_normal([5f32, 2.0])
            }),
            case("generate_log_normal::double_test", || {
                log_normal([5f64, 2.0])
            }),
            case("generate_log_normal::half_test", half(log_normal)),
        ]
    }

    fn any_size_and_alignment<T: Pod>(
        fill: impl Fn(&mut Generator, DeviceSliceMut<'_, T>) -> Result<()>,
    ) -> Vec<T> {
        let generator = &mut generator(0);
        [(0, 1), (1, 2), (0, 12563)]
            .map(|(start, len)| draw(generator, start, len, &fill))
            .concat()
    }

    fn integers<T: Integer>() {
        let values = any_size_and_alignment::<T>(|g, to| g.integers(to));
        let bytes: &[u8] = hip::bytemuck::cast_slice(&values);
        for place in 0..size_of::<T>() {
            let column = bytes[place..].iter().step_by(size_of::<T>());
            assert_near(moments(column.copied().collect()).0, 127.5, 3.0);
        }
    }

    fn uniform<T: Float>() {
        let (mean, deviation) = moments(any_size_and_alignment::<T>(|g, to| g.uniform(to)));
        assert_near(mean, 0.5, 0.01);
        assert_near(deviation, 12f64.sqrt().recip(), 0.01);
    }

    fn normal<T: Float>([mean, deviation]: [T; 2]) {
        let found = moments(any_size_and_alignment(|g, to| {
            g.normal(to, mean, deviation)
        }));
        assert_near(found.0, 5.0, 0.1);
        assert_near(found.1, 2.0, 0.1);
    }

    fn log_normal<T: Float>([mean, deviation]: [T; 2]) {
        let values = any_size_and_alignment(|g, to| g.log_normal(to, mean, deviation));
        // The largest overflow an `f16`.
        let found = moments(
            values
                .into_iter()
                .map(|value| value.into().min(1e6).ln())
                .collect(),
        );
        assert_near(found.0, 5.0, 0.1);
        assert_near(found.1, 2.0, 0.1);
    }
}

/// test_rocrand_generate_poisson.cpp
mod poisson {
    use hip::{Device, Stream, StreamOptions};
    use rocrand::{ErrorKind, Generator, Result};
    use testkit::{Rng, Trial, cases};

    use crate::support::{assert_near, draw, generator, moments};

    pub(super) fn cases() -> Vec<Trial> {
        cases!["generate_poisson" => generate_test, out_of_range_test, multiple_lambdas_test, multiple_lambdas_non_blocking_stream]
    }

    fn generate_test() {
        let (mean, deviation) = moments(draw(&mut generator(0), 0, 12563, |g, to| {
            g.poisson(to, 100.0)
        }));
        assert_near(mean, 100.0, 0.5);
        assert_near(deviation, 10.0, 0.5);
    }

    fn out_of_range_test() -> Result<()> {
        let mut generator = generator(0);
        let mut counts = generator.stream().zeros(256)?;
        assert_eq!(
            generator.poisson(&mut counts, 0.0).unwrap_err().kind(),
            ErrorKind::InvalidValue
        );
        Ok(())
    }

    fn multiple_lambdas_test() -> Result<()> {
        multiple_lambdas(&Stream::null(Device::new(0)?)?)
    }

    fn multiple_lambdas_non_blocking_stream() -> Result<()> {
        multiple_lambdas(&Stream::with_options(
            Device::new(0)?,
            StreamOptions::new().non_blocking(true),
        )?)
    }

    fn multiple_lambdas(stream: &Stream) -> Result<()> {
        let (mut generator, mut rng) = (Generator::new(stream, 0)?, Rng::new(654321));
        let mut queued = Vec::new();
        for _ in 0..20 {
            let lambda = 0.001 + 2500.0 * f64::from(1.0 + rng.signed_unit());
            let mut counts = stream.zeros(125638)?;
            generator.poisson(&mut counts, lambda)?;
            queued.push((lambda, counts));
        }
        for (lambda, counts) in queued {
            let (mean, deviation) = moments(stream.download(&counts)?);
            assert_near(mean, lambda, (lambda * 3e-2).max(1.0));
            assert_near(deviation.powi(2), lambda, (lambda * 2e-2).max(1.0));
        }
        Ok(())
    }
}

/// internal/test_rocrand_prng.hpp
mod prng {
    use rocrand::{Float, Generator};
    use testkit::{Trial, cases};

    use crate::support::{assert_near, draw, generator, moments, words};

    const SEED: u64 = 0xdead_beef_dead_beef;

    pub(super) fn cases() -> Vec<Trial> {
        cases!["prng" =>
            uniform_uint_test, uniform_float_test, uniform_double_test, normal_float_test, normal_double_test,
            log_normal_float_test, poisson_test, state_progress_test, same_seed_test, different_seed_test,
        ]
    }

    fn uniform_uint_test() {
        let (mean, _) = moments(draw::<u32>(&mut generator(0), 1, 1313, |g, to| {
            g.integers(to)
        }));
        assert_near(mean, f64::from(u32::MAX / 2), f64::from(u32::MAX / 20));
    }

    fn uniform<T: Float>() {
        let values = draw::<T>(&mut generator(0), 0, 1313, |g, to| g.uniform(to));
        assert!(
            values
                .iter()
                .all(|&value| value.into() > 0.0 && value.into() <= 1.0)
        );
        assert_near(moments(values).0, 0.5, 0.05);
    }

    fn uniform_float_test() {
        uniform::<f32>()
    }

    fn uniform_double_test() {
        uniform::<f64>()
    }

    fn normal<T: Float + From<f32>>() {
        let values = draw::<T>(&mut generator(0), 0, 1313, |g, to| {
            g.normal(to, 2.0.into(), 5.0.into())
        });
        let (mean, deviation) = moments(values);
        assert_near(mean, 2.0, 0.4);
        assert_near(deviation, 5.0, 1.0);
    }

    fn normal_float_test() {
        normal::<f32>()
    }

    fn normal_double_test() {
        normal::<f64>()
    }

    fn log_normal_float_test() {
        let mean = (3.0f64 + 1.5 * 1.5 / 2.0).exp();
        let deviation = (1.5f64 * 1.5).exp_m1().sqrt() * mean;
        let found = moments(draw(&mut generator(0), 0, 131313, |g, to| {
            g.log_normal(to, 3f32, 1.5)
        }));
        assert_near(found.0, mean, 0.2 * mean);
        assert_near(found.1, deviation, 0.2 * deviation);
    }

    fn poisson_test() {
        let (mean, deviation) =
            moments(draw(&mut generator(0), 0, 1313, |g, to| g.poisson(to, 5.5)));
        assert_near(mean, 5.5, 1.0);
        assert_near(deviation.powi(2), 5.5, 1.0);
    }

    fn equal_places(first: &[u32], second: &mut Generator) -> usize {
        first
            .iter()
            .zip(words(second, first.len()))
            .filter(|(a, b)| *a == b)
            .count()
    }

    fn state_progress_test() {
        let generator = &mut generator(0);
        assert!(equal_places(&words(generator, 1025), generator) < 10);
    }

    fn same_seed_test() {
        assert_eq!(
            equal_places(&words(&mut generator(SEED), 1024), &mut generator(SEED)),
            1024
        );
    }

    fn different_seed_test() {
        let other = &mut generator(0xbeef_dead_beef_dead);
        assert!(equal_places(&words(&mut generator(SEED), 1024), other) < 10);
    }
}
