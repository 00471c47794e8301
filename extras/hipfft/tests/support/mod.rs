//! The transform by its definition in `f64`, and the checks that hold plans to it.

use std::f64::consts::TAU;

use hip::{Device, DeviceBuffer, Pod, Stream};
use hipfft::{Complex32, Complex64, Forward, Inverse, Plan, PlanOptions, Result};
use testkit::Rng;

pub(crate) trait Number: Pod {
    /// The error allowed, as a share of the largest expected magnitude.
    const TOLERANCE: f64;
    fn narrow(value: Complex64) -> Self;
    fn widen(self) -> Complex64;
}

macro_rules! numbers {
    ($($number:ty: $tolerance:literal, $narrow:expr, $widen:expr;)*) => {$(
        impl Number for $number {
            const TOLERANCE: f64 = $tolerance;
            fn narrow(value: Complex64) -> Self {
                $narrow(value)
            }
            fn widen(self) -> Complex64 {
                $widen(self)
            }
        }
    )*};
}

numbers! {
    f32: 1e-5, |z: Complex64| z.re as f32, |x: f32| f64::from(x).into();
    f64: 1e-12, |z: Complex64| z.re, Complex64::from;
    Complex32: 1e-5, |z: Complex64| Complex32::new(z.re as f32, z.im as f32), |z: Complex32| Complex64::new(z.re.into(), z.im.into());
    Complex64: 1e-12, Complex64::from, Complex64::from;
}

pub(crate) fn stream() -> Stream {
    Stream::new(Device::new(0).unwrap()).unwrap()
}

pub(crate) fn random(len: usize) -> Vec<Complex64> {
    let mut rng = Rng::new(len as u64);
    (0..len)
        .map(|_| Complex64::new(rng.signed_unit().into(), rng.signed_unit().into()))
        .collect()
}

pub(crate) fn upload<T: Number>(stream: &Stream, values: &[Complex64]) -> DeviceBuffer<T> {
    stream
        .upload(&Vec::from_iter(
            values.iter().map(|&value| T::narrow(value)),
        ))
        .unwrap()
}

/// The forward transform of each signal of a batch, one axis after another.
pub(crate) fn dft(signals: &[Complex64], lengths: &[usize]) -> Vec<Complex64> {
    let (mut values, mut stride) = (signals.to_vec(), 1);
    for &n in lengths.iter().rev() {
        let roots = Vec::from_iter((0..n).map(|j| Complex64::cis(-TAU * j as f64 / n as f64)));
        let output = |at: usize| {
            let k = at / stride % n;
            (0..n)
                .map(|j| values[at - k * stride + j * stride] * roots[j * k % n])
                .sum()
        };
        values = (0..values.len()).map(output).collect();
        stride *= n;
    }
    values
}

pub(crate) fn is_close<T: Number>(found: &[T], expected: &[Complex64]) -> bool {
    let allowed = T::TOLERANCE * expected.iter().fold(0.0, |most, z| z.norm().max(most));
    found.len() == expected.len()
        && found
            .iter()
            .zip(expected)
            .all(|(a, b)| (a.widen() - b).norm() <= allowed)
}

#[track_caller]
pub(crate) fn expect<T: Number>(stream: &Stream, found: &DeviceBuffer<T>, expected: &[Complex64]) {
    assert!(
        is_close(&stream.download(found).unwrap(), expected),
        "not {expected:?}"
    );
}

/// A batch of signals of type `S` with their spectra of type `C`.
pub(crate) struct Pair<S, C> {
    stream: Stream,
    lengths: Vec<usize>,
    options: PlanOptions,
    signals: Vec<Complex64>,
    spectra: Vec<Complex64>,
    /// The values of type `S` in a row of a signal, and in the room of a row of a spectrum.
    row: usize,
    padded_row: usize,
    _types: std::marker::PhantomData<(S, C)>,
}

impl<S: Number, C: Number> Pair<S, C> {
    pub(crate) fn new(lengths: &[usize], signals: &[Complex64]) -> Self {
        let signals = Vec::from_iter(signals.iter().map(|&value| S::narrow(value).widen()));
        let (row, per_complex) = (lengths[lengths.len() - 1], size_of::<C>() / size_of::<S>());
        let kept = if per_complex == 2 { row / 2 + 1 } else { row };
        Self {
            stream: stream(),
            lengths: lengths.to_vec(),
            options: PlanOptions::new().batch(signals.len() / lengths.iter().product::<usize>()),
            spectra: dft(&signals, lengths)
                .chunks(row)
                .flat_map(|row| row[..kept].to_vec())
                .collect(),
            signals,
            row,
            padded_row: kept * per_complex,
            _types: std::marker::PhantomData,
        }
    }

    /// Checks the forward transform out of place, in a graph and in place.
    pub(crate) fn forward(&self) -> Result<&Self>
    where
        S: Forward<C, Complex = C>,
    {
        let stream = &self.stream;
        let plan = Plan::<S, C>::new_with(stream, &self.lengths, &self.options)?;
        assert_eq!(
            (plan.input_len(), plan.output_len()),
            (self.signals.len(), self.spectra.len())
        );
        self.apart(&self.signals, &self.spectra, |x, y| plan.forward(x, y))?;

        let mut padded = Vec::new();
        for row in self.signals.chunks(self.row) {
            padded.extend(row.iter().map(|&value| S::narrow(value)));
            padded.resize(
                padded.len() + self.padded_row - self.row,
                S::narrow(f64::NAN.into()),
            );
        }
        let mut data = stream.zeros::<C>(self.spectra.len())?;
        stream.copy_from_host(&padded, data.as_mut_slice().cast::<S>()?)?;
        plan.forward_in_place(&mut data)?;
        expect(stream, &data, &self.spectra);
        Ok(self)
    }

    /// Checks the inverse transform likewise.
    pub(crate) fn inverse(&self) -> Result<()>
    where
        C: Inverse<S, Complex = C>,
    {
        let (stream, factor) = (&self.stream, self.lengths.iter().product::<usize>() as f64);
        let plan = Plan::<C, S>::new_with(stream, &self.lengths, &self.options)?;
        let scaled = Vec::from_iter(self.signals.iter().map(|value| value * factor));
        self.apart(&self.spectra, &scaled, |x, y| plan.inverse(x, y))?;

        let mut data = upload::<C>(stream, &self.spectra);
        plan.inverse_in_place(&mut data)?;
        let padded = stream.download(data.as_slice().cast::<S>()?)?;
        let rows = padded
            .chunks(self.padded_row)
            .flat_map(|row| row[..self.row].to_vec());
        assert!(
            is_close(&Vec::from_iter(rows), &scaled),
            "in place: {:?}",
            self.lengths
        );
        Ok(())
    }

    /// The graph comes first, so that it has the plan's first use.
    fn apart<I: Number, O: Number>(
        &self,
        input: &[Complex64],
        expected: &[Complex64],
        transform: impl Fn(&mut DeviceBuffer<I>, &mut DeviceBuffer<O>) -> Result<()>,
    ) -> Result<()> {
        let stream = &self.stream;
        for is_captured in [true, false] {
            let (mut x, mut y) = (upload(stream, input), stream.zeros(expected.len())?);
            let capture = is_captured.then(|| stream.begin_capture()).transpose()?;
            transform(&mut x, &mut y)?;
            if let Some(capture) = capture {
                capture.finish()?.instantiate()?.launch(stream)?;
            }
            expect(stream, &y, expected);
        }
        Ok(())
    }
}
