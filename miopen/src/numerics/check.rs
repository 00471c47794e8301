//! The check, in its blocking and its deferred form.

use std::{fmt, mem};

use binding::ensure;
use hip::{Event, EventOptions, Stream};

use super::options::NumericsOptions;
use super::scanner::{Scan, scan};
use crate::element::Element;
use crate::error::Result;
use crate::report::NumericsReport;
use crate::tensor::TensorView;

/// Looks for NaN and infinity in a tensor, a buffer or a slice, and waits for the answer.
///
/// It takes `f16`, `bf16`, `f32` and `f64` with any strides, and reads them once. The first call for
/// a device and a type compiles the kernel. MIOpen itself need not be installed.
///
/// ```
/// use miopen::{NumericsMode, check_numerics};
///
/// let stream = hip::Stream::new(hip::Device::new(0)?)?;
/// let loss = stream.upload(&[0.5, 0.0, f32::NAN, -2.0])?;
///
/// let report = check_numerics(&stream, &loss, NumericsMode::COMPUTE_STATS)?;
/// assert_eq!((report.nan_count(), report.first_bad_index()), (1, Some(2)));
/// assert_eq!(report.stats().map(|stats| stats.mean()), Some(-0.5));
///
/// let error = check_numerics(&stream, &loss, NumericsMode::THROW).unwrap_err();
/// assert_eq!(error.numerics_report().map(|report| report.nan_count()), Some(1));
/// # Ok::<(), miopen::Error>(())
/// ```
///
/// # Errors
/// [`Numerics`](crate::ErrorKind::Numerics) for an abnormal tensor under
/// [`THROW`](crate::NumericsMode::THROW), [`TypeMismatch`](crate::ErrorKind::TypeMismatch) for
/// integers, and [`Capture`](crate::ErrorKind::Capture) while the stream is being captured.
#[doc(
    alias = "checkNumericsImpl",
    alias = "checkNumericsInput",
    alias = "checkNumericsOutput"
)]
pub fn check_numerics<'a, T: Element>(
    stream: &Stream,
    tensor: impl Into<TensorView<'a, T>>,
    options: impl Into<NumericsOptions>,
) -> Result<NumericsReport> {
    let tensor = tensor.into();
    conclude(
        start(stream, tensor)?,
        tensor.descriptor().len(),
        options.into(),
    )
}

/// Enqueues [`check_numerics`] and returns at once, so that a training loop does not stall.
///
/// The report is of the tensor as it is at this point of the stream. The tensor may be overwritten
/// or dropped before the report is collected.
///
/// ```
/// use miopen::{NumericsMode, enqueue_check_numerics};
///
/// let stream = hip::Stream::new(hip::Device::new(0)?)?;
/// let mut gradient = stream.upload(&[1.0, f32::INFINITY])?;
///
/// let pending = enqueue_check_numerics(&stream, &gradient, NumericsMode::WARN)?;
/// stream.fill(&mut gradient, 0.0)?;
/// assert_eq!(pending.wait()?.infinity_count(), 1);
/// # Ok::<(), miopen::Error>(())
/// ```
pub fn enqueue_check_numerics<'a, T: Element>(
    stream: &Stream,
    tensor: impl Into<TensorView<'a, T>>,
    options: impl Into<NumericsOptions>,
) -> Result<PendingReport> {
    let tensor = tensor.into();
    let scan = start(stream, tensor)?;
    // The event is not reused, since it would keep the stream alive.
    let done = Event::with_options(stream.device(), EventOptions::new().timing(false))?;
    stream.record(&done)?;
    Ok(PendingReport {
        scan: Some(scan),
        stream: stream.clone(),
        done,
        elements: tensor.descriptor().len(),
        options: options.into(),
    })
}

fn start<T: Element>(stream: &Stream, tensor: TensorView<'_, T>) -> Result<Scan> {
    ensure!(
        !stream.is_capturing(),
        Capture,
        "a numerics check reports to the host, so it cannot be captured; check after launching the graph"
    );
    scan(stream, tensor)
}

fn conclude(scan: Scan, elements: usize, options: NumericsOptions) -> Result<NumericsReport> {
    let totals = scan.totals()?;
    // The logger may run a check of its own.
    drop(scan);
    options.mode.act_on(totals.report(elements, options))
}

/// A check that is on its stream. See [`enqueue_check_numerics`].
///
/// Dropping it discards the report: nothing is logged.
#[must_use = "the mode acts only when the report is collected"]
pub struct PendingReport {
    scan: Option<Scan>,
    stream: Stream,
    done: Event,
    elements: usize,
    options: NumericsOptions,
}

impl PendingReport {
    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_done(&self) -> Result<bool> {
        Ok(self.done.is_done()?)
    }

    /// Waits for the check, but not for later work on its stream. Then the mode logs, fails or aborts.
    ///
    /// # Errors
    /// [`Numerics`](crate::ErrorKind::Numerics) for an abnormal tensor under
    /// [`THROW`](crate::NumericsMode::THROW).
    pub fn wait(mut self) -> Result<NumericsReport> {
        self.done.synchronize()?;
        let scan = self
            .scan
            .take()
            .expect("only this method and `drop` take it");
        conclude(scan, self.elements, mem::take(&mut self.options))
    }

    /// [`wait`](Self::wait) for asynchronous code, on any executor.
    pub async fn wait_async(self) -> Result<NumericsReport> {
        (&self.done).await?;
        self.wait()
    }
}

impl Drop for PendingReport {
    fn drop(&mut self) {
        // A check on another stream that got this scratch memory now would wait for this stream.
        if let Some(scan) = self.scan.take()
            && !self.is_done().unwrap_or(true)
        {
            let _ = self.stream.enqueue(&[], |queue| queue.keep_alive(scan));
        }
    }
}

impl fmt::Debug for PendingReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PendingReport")
            .field("stream", &self.stream)
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}
