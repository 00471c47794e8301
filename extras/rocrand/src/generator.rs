//! A generator on a stream.

use std::ffi::c_void;

use binding::{Bound, Operand, Owned, Workspace, adopt, call, create, ensure};
use hip::{Device, DeviceSliceMut, Pod, Stream};
use rocrand_sys::{rocrand_generator, rocrand_generator_base_type};

use crate::element::{Distribution, Float, Integer};
use crate::error::{Error, Result};
use crate::options::GeneratorOptions;

/// The kernels store this many bytes at once. Philox miscounts the words that it spends on what
/// comes before the first such place, and hands some out twice.
const VECTOR_BYTES: usize = 16;

/// Far enough below 2^32 that no count overflows.
const MAX_POISSON_MEAN: f64 = 4e9;

/// A sequence of random numbers, which each call continues.
///
/// The same seed and calls give the same values, wherever the slices lie. rocRAND does not lock a
/// generator, so it can be sent to another thread but not shared:
///
/// ```compile_fail,E0277
/// fn share(_: impl Sync) {}
/// fn with(generator: rocrand::Generator) { share(generator) }
/// ```
///
/// # Errors
/// During a capture every call fails with [`Capture`](crate::ErrorKind::Capture), and the capture
/// goes on. The position in the sequence is kept on the host, so a graph would repeat its values.
/// The first call after a restart, or with a new Poisson mean, takes turns with captures of other
/// streams too; see [`hip::between_captures`].
#[doc(alias = "rocrand_generator")]
#[derive(Debug)]
pub struct Generator {
    bound: Bound<rocrand_generator_base_type, Error>,
    staging: Workspace,
    /// The mean that the library last built a table for.
    poisson_mean: Option<f64>,
    /// Whether the next call sets up states or a table, which may block on the whole device.
    sets_up: bool,
}

impl Generator {
    /// A Philox generator that works on `stream`.
    ///
    /// # Errors
    /// [`Load`](crate::ErrorKind::Load) if rocRAND is not installed.
    pub fn new(stream: &Stream, seed: u64) -> Result<Self> {
        Self::new_with(stream, seed, &GeneratorOptions::new())
    }

    /// A generator with another engine, or an offset.
    #[doc(
        alias = "rocrand_create_generator",
        alias = "rocrand_destroy_generator"
    )]
    pub fn new_with(stream: &Stream, seed: u64, options: &GeneratorOptions) -> Result<Self> {
        let engine = options.engine.as_raw();
        // SAFETY: the functions are a pair.
        let create =
            || unsafe { create!(rocrand_create_generator(engine), rocrand_destroy_generator) };
        let mut generator = Self::wrap(stream, create)?;
        generator.restart(seed, options.offset)?;
        Ok(generator)
    }

    /// Takes over a generator that was created elsewhere, and destroys it in the end.
    ///
    /// # Safety
    /// `raw` is a live pseudo-random generator for the device of `stream`. It has no work pending,
    /// and nothing else uses or destroys it.
    pub unsafe fn from_raw(stream: &Stream, raw: rocrand_generator) -> Result<Self> {
        // SAFETY: the caller gives up the generator.
        let owned = unsafe { adopt!(raw, rocrand_destroy_generator) };
        Self::wrap(stream, || Ok(owned))
    }

    fn wrap(
        stream: &Stream,
        create: impl FnOnce() -> Result<Owned<rocrand_generator_base_type>>,
    ) -> Result<Self> {
        Ok(Self {
            // SAFETY: the generator is of the stream's device, and takes any stream of that.
            bound: unsafe {
                Bound::new(stream, create, |raw, to| call!(rocrand_set_stream(raw, to)))
            }?,
            staging: Workspace::new(stream)?,
            poisson_mean: None,
            sets_up: true,
        })
    }

    /// The C handle. Calls made with it are not ordered.
    pub fn as_raw(&self) -> rocrand_generator {
        self.bound.as_raw()
    }

    /// Gives up the C handle, set to the null stream. Wait for its work before destroying it.
    pub fn into_raw(self) -> rocrand_generator {
        self.bound
            .into_raw()
            .expect("no graph can hold a generator")
    }

    /// The stream that calls are queued on.
    #[doc(alias = "rocrand_set_stream")]
    pub fn stream(&self) -> &Stream {
        self.bound.stream()
    }

    /// The stream's device.
    pub fn device(&self) -> Device {
        self.bound.device()
    }

    /// Goes on with the sequence of `seed`, after `offset` of its 32-bit words.
    #[doc(alias = "rocrand_set_seed", alias = "rocrand_set_offset")]
    pub fn restart(&mut self, seed: u64, offset: u64) -> Result<()> {
        self.sets_up = true;
        // SAFETY: the generator is alive and ours alone.
        self.bound.query(|raw| unsafe {
            call!(rocrand_set_seed(raw, seed))?;
            call!(rocrand_set_offset(raw, offset))
        })
    }

    /// Fills `output` with values above 0 and up to 1.
    #[doc(alias = "rocrand_generate_uniform")]
    pub fn uniform<'a, T: Float>(
        &mut self,
        output: impl Into<DeviceSliceMut<'a, T>>,
    ) -> Result<()> {
        self.floats(output.into(), Distribution::Uniform)
    }

    /// Fills `output` from the normal distribution with this mean and standard deviation.
    ///
    /// # Errors
    /// [`InvalidValue`](crate::ErrorKind::InvalidValue) unless both are finite, and the deviation
    /// is not negative.
    #[doc(alias = "rocrand_generate_normal")]
    pub fn normal<'a, T: Float>(
        &mut self,
        output: impl Into<DeviceSliceMut<'a, T>>,
        mean: T,
        deviation: T,
    ) -> Result<()> {
        self.floats(output.into(), Distribution::Normal(mean, deviation))
    }

    /// Fills `output` with values whose logarithms have this mean and standard deviation.
    ///
    /// # Errors
    /// As for [`normal`](Self::normal).
    #[doc(alias = "rocrand_generate_log_normal")]
    pub fn log_normal<'a, T: Float>(
        &mut self,
        output: impl Into<DeviceSliceMut<'a, T>>,
        mean: T,
        deviation: T,
    ) -> Result<()> {
        self.floats(output.into(), Distribution::LogNormal(mean, deviation))
    }

    /// Fills `output` with counts from the Poisson distribution with this mean, of up to 4e9.
    ///
    /// A call with another mean than the last first waits for the stream.
    ///
    /// # Errors
    /// [`InvalidValue`](crate::ErrorKind::InvalidValue) for a mean that is not above 0 or is too
    /// large.
    #[doc(alias = "rocrand_generate_poisson")]
    pub fn poisson<'a>(
        &mut self,
        output: impl Into<DeviceSliceMut<'a, u32>>,
        mean: f64,
    ) -> Result<()> {
        ensure!(
            mean > 0.0 && mean <= MAX_POISSON_MEAN,
            InvalidValue,
            "the mean is {mean}, but must be above 0 and at most {MAX_POISSON_MEAN:e}"
        );
        self.forbid_capture()?;
        // The library notes a new mean only when the stream gets to it. Until then, it would take
        // a return to the old one for no change, and use the wrong table.
        if self.poisson_mean.is_some_and(|last| last != mean) {
            self.stream().synchronize()?;
        }
        self.sets_up |= self.poisson_mean.replace(mean) != Some(mean);
        // SAFETY: `fill` gives room for `len` values.
        self.fill(output.into(), 1, |raw, to, len| unsafe {
            call!(rocrand_generate_poisson(raw, to.cast(), len, mean))
        })
    }

    /// Fills `output` with integers from the whole range of their type.
    #[doc(alias = "rocrand_generate", alias = "rocrand_generate_long_long")]
    #[doc(alias = "rocrand_generate_char", alias = "rocrand_generate_short")]
    pub fn integers<'a, T: Integer>(
        &mut self,
        output: impl Into<DeviceSliceMut<'a, T>>,
    ) -> Result<()> {
        const WORD: usize = size_of::<u32>();
        // SAFETY: `fill` gives room for `bytes`, which are whole words.
        self.fill(output.into().into_bytes(), WORD, |raw, to, bytes| unsafe {
            call!(rocrand_generate(raw, to.cast(), bytes / WORD))
        })
    }

    fn floats<T: Float>(
        &mut self,
        output: DeviceSliceMut<'_, T>,
        from: Distribution<T>,
    ) -> Result<()> {
        if let Distribution::Normal(mean, deviation) | Distribution::LogNormal(mean, deviation) =
            from
        {
            let (mean, deviation): (f64, f64) = (mean.into(), deviation.into());
            ensure!(
                mean.is_finite() && deviation.is_finite() && deviation >= 0.0,
                InvalidValue,
                "the mean is {mean} and the deviation {deviation}, but both must be finite and the deviation not negative"
            );
        }
        // SAFETY: `fill` gives room for `len` values.
        self.fill(output, 1, |raw, to, len| unsafe {
            T::generate(raw, to, len, from)
        })
    }

    fn forbid_capture(&self) -> Result<()> {
        self.bound
            .forbid_capture("making random numbers, which would be the same at every launch,")
    }

    /// Lets `generate` write an aligned multiple of `unit` values: in `output` if that is one, or
    /// else in a buffer that it is then copied from.
    fn fill<T: Pod>(
        &mut self,
        mut output: DeviceSliceMut<'_, T>,
        unit: usize,
        generate: impl FnOnce(rocrand_generator, *mut c_void, usize) -> Result<()>,
    ) -> Result<()> {
        self.forbid_capture()?;
        if output.is_empty() {
            return Ok(());
        }
        let len = output.len().next_multiple_of(unit);
        let run = |to: Operand<'_>| {
            let call = || self.bound.run([to], |raw, [to], _| generate(raw, to, len));
            match self.sets_up {
                true => hip::between_captures("setting up a generator", call)??,
                false => call()?,
            }
            self.sets_up = false;
            Ok(())
        };
        if len == output.len() && output.as_raw().addr().is_multiple_of(VECTOR_BYTES) {
            return run(Operand::write("the output", output));
        }
        // A copy reaches any device, so the usual refusal comes first.
        self.bound.run(
            [Operand::write("the output", &mut output)],
            |_, _, _| Ok(()),
        )?;
        let mut staging = self.staging.get(len * size_of::<T>())?;
        run(Operand::write("the staging buffer", &mut *staging))?;
        let output = output.into_bytes();
        Ok(self.stream().copy(staging.slice(..output.len())?, output)?)
    }
}
