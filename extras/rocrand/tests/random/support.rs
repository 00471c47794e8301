use hip::{Device, DeviceSliceMut, Pod, Stream};
use rocrand::{Generator, Result};

pub(crate) fn generator(seed: u64) -> Generator {
    Generator::new(&Stream::new(Device::new(0).unwrap()).unwrap(), seed).unwrap()
}

pub(crate) fn require_amd(reason: &str) {
    if rocrand::sys::library().is_err() {
        testkit::skip(reason);
    }
}

/// `len` values from `fill`, on a slice that begins `start` values into its buffer. The values on
/// either side must stay 0.
#[track_caller]
pub(crate) fn draw<T: Pod>(
    generator: &mut Generator,
    start: usize,
    len: usize,
    fill: impl Fn(&mut Generator, DeviceSliceMut<'_, T>) -> Result<()>,
) -> Vec<T> {
    let stream = generator.stream().clone();
    let mut buffer = stream.zeros::<T>(start + len + 16).unwrap();
    fill(generator, buffer.slice_mut(start..start + len).unwrap()).unwrap();
    let mut around = stream.download(&buffer).unwrap();
    let values = around.drain(start..start + len).collect();
    assert!(
        hip::bytemuck::cast_slice::<T, u8>(&around)
            .iter()
            .all(|&byte| byte == 0)
    );
    values
}

pub(crate) fn words(generator: &mut Generator, len: usize) -> Vec<u32> {
    draw(generator, 0, len, |g, to| g.integers(to))
}

/// The mean and the standard deviation.
pub(crate) fn moments<T: Into<f64>>(values: Vec<T>) -> (f64, f64) {
    let values = Vec::from_iter(values.into_iter().map(Into::into));
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let squares = values.iter().map(|value| (value - mean).powi(2));
    (mean, (squares.sum::<f64>() / count).sqrt())
}

#[track_caller]
pub(crate) fn assert_near(found: f64, expected: f64, allowed: f64) {
    assert!(
        (found - expected).abs() <= allowed,
        "{found} is not within {allowed} of {expected}"
    );
}
