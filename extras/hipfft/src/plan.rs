//! A transform of known sizes, on a stream.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::ptr::null_mut;

use binding::{Bound, Operand, Owned, Workspace, adopt, call, create, ensure, int, require_extent};
use hip::{Device, DeviceSliceMut, Pod, Stream};
use hipfft_sys::{HIPFFT_BACKWARD, HIPFFT_FORWARD, hipfftHandle, hipfftHandle_t};

use crate::element::{Forward, Inverse, Transform};
use crate::error::{Error, Result};
use crate::options::PlanOptions;

/// Transforms of fixed sizes from `I` to `O`, compiled for one stream.
///
/// Data is row-major. The spectrum of a real signal is symmetric, so only `n / 2 + 1` values of its
/// last dimension are stored. Nothing is scaled: a forward and an inverse transform together
/// multiply by the product of the lengths.
///
/// The library may use any input as scratch memory, so inputs are mutable, and cannot be the output:
///
/// ```compile_fail,E0277
/// # use hipfft::{Complex32, Plan, hip::DeviceBuffer};
/// fn shared(plan: Plan<f32, Complex32>, x: &DeviceBuffer<f32>, y: &mut DeviceBuffer<Complex32>) {
///     plan.forward(x, y);
/// }
/// ```
///
/// A plan can be sent to another thread but not shared:
///
/// ```compile_fail,E0277
/// fn share(_: impl Sync) {}
/// fn with(plan: hipfft::Plan<f32, hipfft::Complex32>) { share(plan) }
/// ```
///
/// # Errors
/// A transform fails with [`BufferTooSmall`](crate::ErrorKind::BufferTooSmall) or
/// [`LengthMismatch`](crate::ErrorKind::LengthMismatch) unless each slice has just the plan's
/// elements, and with [`InvalidValue`](crate::ErrorKind::InvalidValue) if one starts where no
/// complex number could. The slices are then unchanged.
#[doc(alias = "hipfftHandle")]
#[derive(Debug)]
pub struct Plan<I, O> {
    bound: Bound<hipfftHandle_t, Error>,
    sizes: Sizes,
    workspace: Workspace,
    workspace_bytes: usize,
    _types: PhantomData<fn(I) -> O>,
}

#[derive(Debug)]
struct Sizes {
    lengths: Vec<usize>,
    batch: usize,
    /// The elements of the whole batch, as signals and as spectra.
    signals: usize,
    spectra: usize,
}

impl Sizes {
    fn new<I, O>(lengths: &[usize], batch: usize) -> Result<Self> {
        ensure!(
            (1..=3).contains(&lengths.len()) && !lengths.contains(&0),
            InvalidValue,
            "the lengths are {lengths:?}, but there must be 1 to 3, and none may be 0"
        );
        let count = |batch| {
            lengths
                .iter()
                .fold(batch, |count: usize, &n| count.saturating_mul(n))
        };
        int("the number of elements", count(batch.max(1)))?;
        let (signals, last) = (count(batch), lengths[lengths.len() - 1]);
        let is_real = size_of::<I>() != size_of::<O>();
        Ok(Self {
            lengths: lengths.to_vec(),
            batch,
            signals,
            spectra: if is_real {
                signals / last * (last / 2 + 1)
            } else {
                signals
            },
        })
    }
}

impl<I: Transform<O>, O: Pod> Plan<I, O> {
    /// A plan for one signal with these lengths, outermost first. It compiles kernels, which can
    /// take seconds, so keep it. It takes turns with other threads' captures.
    ///
    /// # Errors
    /// [`Load`](crate::ErrorKind::Load) if hipFFT is not installed,
    /// [`Capture`](crate::ErrorKind::Capture) while this thread captures,
    /// [`InvalidValue`](crate::ErrorKind::InvalidValue) unless there are 1 to 3 lengths above 0, and
    /// [`TooLarge`](crate::ErrorKind::TooLarge) for 2^31 elements or more.
    #[doc(alias = "hipfftPlan1d", alias = "hipfftPlan2d", alias = "hipfftPlan3d")]
    pub fn new(stream: &Stream, lengths: &[usize]) -> Result<Self> {
        Self::new_with(stream, lengths, &PlanOptions::new())
    }

    /// A plan for a batch of signals.
    #[doc(
        alias = "hipfftPlanMany",
        alias = "hipfftMakePlanMany",
        alias = "hipfftDestroy"
    )]
    pub fn new_with(stream: &Stream, lengths: &[usize], options: &PlanOptions) -> Result<Self> {
        let sizes = Sizes::new::<I, O>(lengths, options.batch)?;
        let mut lengths = Vec::from_iter(lengths.iter().map(|&n| n as c_int));
        let (rank, batch) = (lengths.len() as c_int, options.batch.max(1) as c_int);
        // SAFETY: the functions are a pair, there are `rank` lengths, and a layout that is null is
        // the packed one.
        let create = || unsafe {
            let plan = create!(hipfftCreate(), hipfftDestroy)?;
            let (raw, n, packed) = (plan.as_raw(), lengths.as_mut_ptr(), null_mut());
            call!(hipfftSetAutoAllocation(raw, 0))?;
            call!(hipfftMakePlanMany(
                raw,
                rank,
                n,
                packed,
                1,
                0,
                packed,
                1,
                0,
                I::KIND,
                batch,
                &mut 0
            ))?;
            Ok(plan)
        };
        // The library uploads its tables with `hipMemcpy`.
        hip::between_captures("making a plan", || Self::wrap(stream, sizes, create))?
    }

    /// Takes over a plan that was made elsewhere, and destroys it in the end.
    ///
    /// # Safety
    /// `raw` is a live plan from `I` to `O` on the device of `stream`, with these lengths and this
    /// batch in the default layout. It has no work pending, and nothing else uses or destroys it.
    pub unsafe fn from_raw(
        stream: &Stream,
        raw: hipfftHandle,
        lengths: &[usize],
        options: &PlanOptions,
    ) -> Result<Self> {
        // SAFETY: the caller gives up the plan.
        let owned = unsafe { adopt!(raw, hipfftDestroy) };
        Self::wrap(stream, Sizes::new::<I, O>(lengths, options.batch)?, || {
            Ok(owned)
        })
    }

    fn wrap(
        stream: &Stream,
        sizes: Sizes,
        create: impl FnOnce() -> Result<Owned<hipfftHandle_t>>,
    ) -> Result<Self> {
        // SAFETY: the plan is of the stream's device, and takes any stream of that.
        let bound =
            unsafe { Bound::new(stream, create, |raw, to| call!(hipfftSetStream(raw, to))) }?;
        let mut workspace_bytes = 0;
        // SAFETY: the plan is alive, and the pointer is to a local.
        bound.query(|raw| unsafe { call!(hipfftGetSize(raw, &mut workspace_bytes)) })?;
        Ok(Self {
            bound,
            sizes,
            workspace: Workspace::new(stream)?,
            workspace_bytes,
            _types: PhantomData,
        })
    }

    /// The C handle. Calls made with it are neither ordered nor captured, and need a work area.
    pub fn as_raw(&self) -> hipfftHandle {
        self.bound.as_raw()
    }

    /// Gives up the C handle, set to the null stream. It needs a new work area, and its work must be
    /// done before it is destroyed.
    ///
    /// # Errors
    /// The plan comes back while a graph needs it.
    #[expect(clippy::result_large_err, reason = "the error is the plan itself")]
    pub fn into_raw(self) -> Result<hipfftHandle, Self> {
        self.bound
            .into_raw()
            .map_err(|bound| Self { bound, ..self })
    }

    /// The stream that transforms are queued on.
    #[doc(alias = "hipfftSetStream")]
    pub fn stream(&self) -> &Stream {
        self.bound.stream()
    }

    /// The stream's device.
    pub fn device(&self) -> Device {
        self.bound.device()
    }

    /// The number of elements of an input, for the whole batch.
    pub fn input_len(&self) -> usize {
        self.len_of::<I>()
    }

    /// The number of elements of an output, for the whole batch.
    pub fn output_len(&self) -> usize {
        self.len_of::<O>()
    }

    /// The scratch memory that the plan allocates at its first transform, in bytes.
    #[doc(alias = "hipfftGetSize", alias = "hipfftSetWorkArea")]
    pub fn workspace_size(&self) -> usize {
        self.workspace_bytes
    }

    /// Computes the spectra, with `exp(-2πi jk/n)`. The input's contents are then arbitrary.
    #[doc(alias = "hipfftExecC2C", alias = "hipfftExecZ2Z")]
    #[doc(alias = "hipfftExecR2C", alias = "hipfftExecD2Z")]
    pub fn forward<'a>(
        &self,
        input: impl Into<DeviceSliceMut<'a, I>>,
        output: impl Into<DeviceSliceMut<'a, O>>,
    ) -> Result<()>
    where
        I: Forward<O>,
    {
        let input = self.operand("the input", input.into())?;
        self.run(
            input,
            Some(self.operand("the output", output.into())?),
            HIPFFT_FORWARD,
        )
    }

    /// Computes the signals, with `exp(2πi jk/n)`. The input's contents are then arbitrary.
    ///
    /// If they are real, the result is defined only for spectra that have the symmetry of one.
    #[doc(alias = "hipfftExecC2R", alias = "hipfftExecZ2D")]
    pub fn inverse<'a>(
        &self,
        input: impl Into<DeviceSliceMut<'a, I>>,
        output: impl Into<DeviceSliceMut<'a, O>>,
    ) -> Result<()>
    where
        I: Inverse<O>,
    {
        let input = self.operand("the input", input.into())?;
        self.run(
            input,
            Some(self.operand("the output", output.into())?),
            HIPFFT_BACKWARD as c_int,
        )
    }

    /// [`forward`](Self::forward) in a slice with the size of the spectra. Each row of a real signal
    /// lies at the start of the row that it becomes.
    pub fn forward_in_place<'a>(
        &self,
        data: impl Into<DeviceSliceMut<'a, I::Complex>>,
    ) -> Result<()>
    where
        I: Forward<O>,
    {
        self.run(self.operand("the data", data.into())?, None, HIPFFT_FORWARD)
    }

    /// [`inverse`](Self::inverse) in a slice laid out as for [`forward_in_place`](Self::forward_in_place).
    pub fn inverse_in_place<'a>(
        &self,
        data: impl Into<DeviceSliceMut<'a, I::Complex>>,
    ) -> Result<()>
    where
        I: Inverse<O>,
    {
        self.run(
            self.operand("the data", data.into())?,
            None,
            HIPFFT_BACKWARD as c_int,
        )
    }

    fn len_of<T>(&self) -> usize {
        match size_of::<T>() == size_of::<I::Complex>() {
            true => self.sizes.spectra,
            false => self.sizes.signals,
        }
    }

    fn operand<'a, T: Pod>(
        &self,
        name: &'static str,
        slice: DeviceSliceMut<'a, T>,
    ) -> Result<Operand<'a>> {
        let (Sizes { lengths, batch, .. }, needed) = (&self.sizes, self.len_of::<T>());
        require_extent(name, Some(needed), slice.len())?;
        ensure!(
            slice.len() == needed,
            LengthMismatch,
            "{name} has {} elements, but {batch} transforms of {lengths:?} take {needed}",
            slice.len()
        );
        // The kernels move real values in pairs too.
        let alignment = size_of::<I::Complex>();
        ensure!(
            needed == 0 || slice.as_raw().addr().is_multiple_of(alignment),
            InvalidValue,
            "{name} must start at a multiple of {alignment} bytes, as a complex number does"
        );
        Ok(Operand::write(name, slice))
    }

    /// The operands came from [`operand`](Self::operand). With no output, the input has the spectra's size.
    fn run(&self, input: Operand<'_>, output: Option<Operand<'_>>, direction: c_int) -> Result<()> {
        if self.sizes.batch == 0 {
            return Ok(());
        }
        let mut workspace = self.workspace.get(self.workspace_bytes)?;
        let scratch = Operand::write("the workspace", &mut *workspace);
        let operands = [input, output.unwrap_or(scratch), scratch];
        // SAFETY: the slices have the plan's types and sizes, and the workspace has its size. The
        // library reads the work area's address during the call.
        self.bound
            .run(operands, |raw, [from, to, workspace], _| unsafe {
                if self.workspace_bytes > 0 {
                    call!(hipfftSetWorkArea(raw, workspace))?;
                }
                I::execute(raw, from, output.map_or(from, |_| to), direction)
            })
    }
}
