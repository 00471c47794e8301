//! Local response normalisation.

use std::ffi::{c_uint, c_void};

use binding::{Owned, call, create, ensure};
use miopen_sys::{miopenHandle_t, miopenLRNDescriptor, miopenLRNMode_t};

use super::operation::{Operand, Operation, Rows, WHOLE_BLOCKS};
use super::require;
use super::reserve::{Origin, Reserve};
use super::scalar::{ONE, ZERO};
use crate::element::Element;
use crate::error::Result;
use crate::handle::Handle;
use crate::tensor::{RawTensorDescriptor, TensorDescriptor, TensorView, TensorViewMut};

/// The kernels keep a whole window in registers or shared memory.
const MAX_SIZE: usize = 64;

/// The kernel for one channel finds its image with 24-bit arithmetic.
const MAX_IMAGES: usize = 1 << 23;

/// Local response normalisation of a contiguous NCHW tensor of `f32` or `f16`.
///
/// `y = x / (k + alpha * mean(x²)) ^ beta`, with the mean over a window that is padded with zeros.
#[doc(alias = "miopenLRNDescriptor_t", alias = "miopenSetLRNDescriptor")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lrn {
    mode: miopenLRNMode_t,
    size: usize,
    alpha: f64,
    beta: f64,
    k: f64,
}

/// The C descriptors of one checked problem.
struct Problem {
    lrn: Owned<miopenLRNDescriptor>,
    shape: RawTensorDescriptor,
    /// Present if `shape` is that of padded copies.
    padding: Option<Rows>,
}

impl Lrn {
    /// A window of `size` neighbouring channels, at most 64.
    pub fn across_channels(size: usize) -> Self {
        Self {
            mode: miopenLRNMode_t::miopenLRNCrossChannel,
            size,
            alpha: 1e-4,
            beta: 0.75,
            k: 1.0,
        }
    }

    /// A square window of side `size`, at most 64, in one channel.
    pub fn within_channel(size: usize) -> Self {
        Self {
            mode: miopenLRNMode_t::miopenLRNWithinChannel,
            ..Self::across_channels(size)
        }
    }

    /// The factor on the mean. The default is 0.0001.
    #[must_use]
    pub fn alpha(self, alpha: f64) -> Self {
        Self { alpha, ..self }
    }

    /// The exponent. The default is 0.75.
    #[must_use]
    pub fn beta(self, beta: f64) -> Self {
        Self { beta, ..self }
    }

    /// The constant term, which must be positive. The default is 1.
    #[must_use]
    pub fn k(self, k: f64) -> Self {
        Self { k, ..self }
    }

    /// Computes `y`, which has the dimensions of `x`.
    #[doc(alias = "miopenLRNForward")]
    pub fn forward<'a, T: Element>(
        &self,
        handle: &Handle,
        x: impl Into<TensorView<'a, T>>,
        y: impl Into<TensorViewMut<'a, T>>,
    ) -> Result<()> {
        let (x, y) = (x.into(), y.into());
        Operation::perform(handle, "LRN forward", |operation| {
            require::same("y", y.descriptor(), x.descriptor())?;
            let problem = self.problem(handle, x.descriptor(), Some(false))?;
            problem.forward(
                operation,
                [
                    Operand::input("x", x),
                    Operand::output("y", y),
                    Operand::ABSENT,
                ],
            )
        })
    }

    /// Computes `y`, and keeps what [`backward`](Self::backward) needs.
    #[doc(alias = "miopenLRNGetWorkSpaceSize")]
    pub fn forward_training<'a, T: Element>(
        &self,
        handle: &Handle,
        x: impl Into<TensorView<'a, T>>,
        y: impl Into<TensorViewMut<'a, T>>,
        reserve: &mut Reserve,
    ) -> Result<()> {
        let (x, y) = (x.into(), y.into());
        Operation::perform(handle, "LRN forward", |operation| {
            require::same("y", y.descriptor(), x.descriptor())?;
            let problem = self.problem(handle, x.descriptor(), Some(true))?;
            reserve.fill(handle, self.origin(x.descriptor()), |scales| {
                problem.forward(
                    operation,
                    [
                        Operand::input("x", x),
                        Operand::output("y", y),
                        Operand::scratch("the reserve", scales),
                    ],
                )
            })
        })
    }

    /// Computes `dx`. Across channels, there must be at least as many as the window has.
    #[doc(alias = "miopenLRNBackward")]
    pub fn backward<'a, T: Element>(
        &self,
        handle: &Handle,
        x: impl Into<TensorView<'a, T>>,
        y: impl Into<TensorView<'a, T>>,
        dy: impl Into<TensorView<'a, T>>,
        dx: impl Into<TensorViewMut<'a, T>>,
        reserve: &Reserve,
    ) -> Result<()> {
        let (x, y, dy, dx) = (x.into(), y.into(), dy.into(), dx.into());
        Operation::perform(handle, "LRN backward", |operation| {
            let input = x.descriptor();
            require::same("y", y.descriptor(), input)?;
            require::same("dy", dy.descriptor(), input)?;
            require::same("dx", dx.descriptor(), input)?;
            let problem = self.problem(handle, input, None)?;
            ensure!(
                !self.crosses_channels() || input.lengths()[1] >= self.size,
                NotSupported,
                "MIOpen's kernel reads a whole window of {} channels, more than {input} has",
                self.size
            );
            let scales = Operand::saved("the reserve", reserve.filled_by(&self.origin(input))?);
            let (lrn, shape) = (problem.lrn.as_raw(), problem.shape.as_raw());
            let operands = [
                Operand::input("x", x),
                Operand::input("y", y),
                Operand::input("dy", dy),
                Operand::output("dx", dx),
                scales,
            ];
            // SAFETY: all five are contiguous with the size of `shape`, and the window fits.
            problem.run(operation, operands, |raw, [x, y, dy, dx, scales]| unsafe {
                call!(miopenLRNBackward(
                    raw, lrn, ONE, shape, y, shape, dy, shape, x, ZERO, shape, dx, scales
                ))
            })
        })
    }

    fn crosses_channels(&self) -> bool {
        self.mode == miopenLRNMode_t::miopenLRNCrossChannel
    }

    fn origin(&self, x: &TensorDescriptor) -> Origin {
        let settings = (
            self.mode,
            self.size,
            [self.alpha, self.beta, self.k].map(f64::to_bits),
        );
        Origin::new("LRN", x, settings, x.len() * x.data_type().size())
    }

    /// `training` is `None` for the backward pass.
    fn problem(
        &self,
        handle: &Handle,
        x: &TensorDescriptor,
        training: Option<bool>,
    ) -> Result<Problem> {
        ensure!(
            (1..=MAX_SIZE).contains(&self.size),
            InvalidValue,
            "the window has size {}, but must have 1 to {MAX_SIZE}",
            self.size
        );
        ensure!(
            self.k > 0.0,
            InvalidValue,
            "k is {}, but must be positive",
            self.k
        );
        ensure!(
            x.rank() == 4,
            ShapeMismatch,
            "x is {x}, but must have 4 dimensions"
        );
        require::contiguous_floats("x", x)?;
        x.require_indexable()?;

        let [mut n, mut c, mut h, mut w] = std::array::from_fn(|axis| x.lengths()[axis]);
        if !self.crosses_channels() {
            // The kernel divides by the batch size in floating point, which is exact only for 1.
            (n, c) = (1, n * c);
            ensure!(
                c <= MAX_IMAGES,
                TooLarge,
                "{x} has more than {MAX_IMAGES} images; split the batch"
            );
        }
        let mut padding = None;
        if self.crosses_channels() && handle.drops_partial_blocks() {
            // Positions do not mix, so any image that fills whole blocks both ways will do.
            const SIDE: usize = WHOLE_BLOCKS.isqrt();
            let (padded, size) = ((h * w).next_multiple_of(WHOLE_BLOCKS), x.data_type().size());
            padding = (padded > h * w).then_some(Rows {
                start: 0,
                count: n * c,
                width: h * w * size,
                padded_width: padded * size,
            });
            (h, w) = (padded / SIDE, SIDE);
        }
        // This follows MIOpen's own key, which joins the numbers with nothing between them.
        let pass = training.map_or("backward".into(), |training| {
            format!("{}{}{}", self.size, self.mode.0, u8::from(training))
        });
        let sizes = [c * h * w, n, h * w, c, w, h, w]
            .map(|size| format!("{size}{size}"))
            .concat();
        let key = format!("LRN {pass}{}{sizes}", x.data_type().as_raw().0);
        handle.claim_kernel_key(key, &[n, c, h, w])?;

        // SAFETY: the functions are a pair, and the descriptor is new.
        let lrn = unsafe {
            let lrn = create!(miopenCreateLRNDescriptor(), miopenDestroyLRNDescriptor)?;
            call!(miopenSetLRNDescriptor(
                lrn.as_raw(),
                self.mode,
                self.size as c_uint,
                self.alpha,
                self.beta,
                self.k
            ))?;
            lrn
        };
        Ok(Problem {
            lrn,
            shape: require::raw(x.data_type(), &[n, c, h, w])?,
            padding,
        })
    }
}

impl Problem {
    fn run<const N: usize>(
        &self,
        operation: &Operation<'_>,
        operands: [Operand<'_>; N],
        work: impl FnOnce(miopenHandle_t, [*mut c_void; N]) -> Result<()>,
    ) -> Result<()> {
        match self.padding {
            Some(rows) => operation.run_padded(operands, rows, work),
            None => operation.run(operands, work),
        }
    }

    /// The operands are this problem's `x` and `y`, and either nothing or room for the scales.
    fn forward(&self, operation: &Operation<'_>, operands: [Operand<'_>; 3]) -> Result<()> {
        let shape = self.shape.as_raw();
        // SAFETY: each operand that is present is contiguous with the size of `shape`.
        self.run(operation, operands, |raw, [x, y, scales]| unsafe {
            call!(miopenLRNForward(
                raw,
                self.lrn.as_raw(),
                ONE,
                shape,
                x,
                ZERO,
                shape,
                y,
                !scales.is_null(),
                scales
            ))
        })
    }
}
