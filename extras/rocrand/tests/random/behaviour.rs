//! Refusals, ordering and ownership.

use std::thread;

use hip::{Device, Stream};
use rocrand::{Engine, ErrorKind, Generator, GeneratorOptions, Result};
use testkit::{Trial, cases, softgpu};

use crate::support::{assert_near, draw, generator, moments, words};

pub(crate) fn cases() -> Vec<Trial> {
    cases!["behaviour" =>
        alignment_does_not_change_the_values, an_offset_skips_words, other_engines, a_return_to_an_earlier_poisson_mean,
        bad_parameters, a_capture_is_refused_and_goes_on, two_streams_match_a_sequential_model,
        another_thread_and_device, raw_handles,
    ]
}

fn alignment_does_not_change_the_values() {
    for len in [0, 1, 2, 7, 100] {
        let twice = |start| {
            let generator = &mut generator(5);
            [(); 2]
                .map(|()| draw(generator, start, len, |g, to| g.normal(to, 0f64, 1.0)))
                .concat()
        };
        let aligned = twice(0);
        assert!(aligned.iter().all(|&value| value != 0.0));
        assert_eq!(aligned, twice(1));
    }
}

fn an_offset_skips_words() -> Result<()> {
    let whole = &mut generator(9);
    let rest = &mut Generator::new_with(whole.stream(), 9, &GeneratorOptions::new().offset(13))?;
    let all = words(whole, 100);
    assert_eq!(all[13..], words(rest, 87));
    whole.restart(9, 0)?;
    assert_eq!(all, words(whole, 100));
    Ok(())
}

fn other_engines() -> Result<()> {
    let philox = &mut generator(1);
    let mut seen = vec![words(philox, 4)];
    for engine in [Engine::Xorwow, Engine::Mrg32k3a] {
        let generator =
            &mut Generator::new_with(philox.stream(), 1, &GeneratorOptions::new().engine(engine))?;
        let first = words(generator, 4);
        assert!(!seen.contains(&first), "{engine:?}");
        seen.push(first);
        let (mean, deviation) = moments(draw(generator, 1, 9999, |g, to| g.normal(to, 5f32, 2.0)));
        assert_near(mean, 5.0, 0.1);
        assert_near(deviation, 2.0, 0.1);
    }
    Ok(())
}

/// In C the third call uses the table of the second, if the stream has not got to that yet.
fn a_return_to_an_earlier_poisson_mean() {
    testkit::isolated(&softgpu::delayed("3"), || {
        let mut generator = generator(1);
        let stream = generator.stream().clone();
        let mut counts = stream.zeros(5000).unwrap();
        for _ in 0..8 {
            generator.poisson(&mut counts, 900.0).unwrap();
            generator.poisson(&mut counts, 4.0).unwrap();
            assert_near(moments(stream.download(&counts).unwrap()).0, 4.0, 0.2);
        }
    });
}

fn bad_parameters() -> Result<()> {
    let mut tried = generator(1);
    let (mut values, mut counts) = (tried.stream().zeros::<f32>(4)?, tried.stream().zeros(4)?);
    for (result, named) in [
        (tried.normal(&mut values, 0.0, -1.0), "deviation -1"),
        (tried.normal(&mut values, f32::NAN, 1.0), "NaN"),
        (tried.log_normal(&mut values, 0.0, f32::INFINITY), "inf"),
        (tried.poisson(&mut counts, f64::NAN), "NaN"),
        (tried.poisson(&mut counts, 1e10), "at most 4e9"),
    ] {
        let error = result.unwrap_err();
        assert!(
            error.kind() == ErrorKind::InvalidValue && error.to_string().contains(named),
            "{error}"
        );
    }
    assert_eq!(words(&mut tried, 4), words(&mut generator(1), 4));
    Ok(())
}

fn a_capture_is_refused_and_goes_on() -> Result<()> {
    let mut tried = generator(1);
    let stream = tried.stream().clone();
    let mut counts = stream.zeros::<u32>(4)?;
    let mut ready = generator(2);
    words(&mut ready, 4);
    let capture = stream.begin_capture()?;
    for result in [tried.integers(&mut counts), tried.poisson(&mut counts, 2.0)] {
        assert_eq!(result.unwrap_err().kind(), ErrorKind::Capture);
    }
    // On another stream, only a generator that is set up can go on.
    assert_ne!(words(&mut ready, 4), [0; 4]);
    let error = generator(2).integers(&mut counts).unwrap_err();
    assert!(error.to_string().contains("setting up"), "{error}");
    stream.fill(&mut counts, 7)?;
    capture.finish()?.instantiate()?.launch(&stream)?;
    assert_eq!(stream.download(&counts)?, [7; 4]);
    assert_eq!(words(&mut tried, 4), words(&mut generator(1), 4));
    Ok(())
}

fn two_streams_match_a_sequential_model() {
    let run = |is_sequential: bool| -> Result<Vec<u32>> {
        let mut generators = [generator(1), generator(2)];
        let streams = generators
            .each_ref()
            .map(|generator| generator.stream().clone());
        let (mut shared, mut log) = (
            streams[0].zeros::<u32>(64)?,
            streams[0].zeros::<u32>(12 * 64)?,
        );
        for step in 0..12 {
            generators[step % 2].integers(shared.slice_mut(step % 3..)?)?;
            if is_sequential {
                streams[0].device().synchronize()?;
            }
            streams[step / 2 % 2].copy(&shared, log.slice_mut(64 * step..64 * (step + 1))?)?;
            if is_sequential {
                streams[0].device().synchronize()?;
            }
        }
        drop((generators, shared));
        Ok(streams[1].download(&log)?)
    };
    testkit::isolated(&softgpu::delayed("7"), || {
        assert_eq!(run(true).unwrap(), run(false).unwrap())
    });
}

fn another_thread_and_device() -> Result<()> {
    if Device::count()? < 2 {
        testkit::skip("needs two devices");
    }
    let (mut here, mut there) = (
        generator(1),
        Generator::new(&Stream::new(Device::new(1)?)?, 1)?,
    );
    let mut theirs = there.stream().zeros::<u32>(4)?;
    for start in [0, 1] {
        let error = here.integers(theirs.slice_mut(start..)?).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::DeviceMismatch);
    }
    assert_eq!(
        thread::spawn(move || words(&mut there, 4)).join().unwrap(),
        words(&mut here, 4)
    );
    Ok(())
}

fn raw_handles() -> Result<()> {
    let first = generator(4);
    let (stream, raw) = (first.stream().clone(), first.as_raw());
    assert_eq!(first.into_raw(), raw);
    // SAFETY: the generator is idle, and was just given up.
    let mut again = unsafe { Generator::from_raw(&stream, raw) }?;
    assert_eq!(words(&mut again, 4), words(&mut generator(4), 4));
    Ok(())
}
