//! Pooling.

use std::ffi::c_int;

use binding::{Owned, call, create, ensure, int};
use miopen_sys::{
    miopenIndexType_t, miopenPoolingDescriptor, miopenPoolingMode_t,
    miopenPoolingWorkspaceIndexMode_t,
};

use super::operation::{Operand, Operation};
use super::require;
use super::reserve::{Origin, Reserve};
use super::scalar::{ONE, ZERO};
use super::window::{self, PerAxis};
use crate::element::Element;
use crate::error::Result;
use crate::handle::Handle;
use crate::tensor::{Layout, RawTensorDescriptor, TensorDescriptor, TensorView, TensorViewMut};

/// Pooling over the 1 to 3 spatial dimensions of a contiguous `f32` or `f16` tensor.
///
/// Each setting has a value for each spatial dimension, or one for them all.
///
/// ```
/// use miopen::{DataType, Pooling, TensorDescriptor};
///
/// let x = TensorDescriptor::new(DataType::F32, &[8, 3, 32, 32])?;
/// let y = Pooling::max(&[3]).stride(&[2]).padding(&[1]).output(&x)?;
/// assert_eq!(y.lengths(), [8, 3, 16, 16]);
/// # Ok::<(), miopen::Error>(())
/// ```
#[doc(
    alias = "miopenPoolingDescriptor_t",
    alias = "miopenSetNdPoolingDescriptor"
)]
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pooling {
    mode: miopenPoolingMode_t,
    window: PerAxis,
    stride: PerAxis,
    padding: PerAxis,
}

/// The C descriptors of one checked problem.
struct Problem {
    pooling: Owned<miopenPoolingDescriptor>,
    x: RawTensorDescriptor,
    y: RawTensorDescriptor,
    /// The size of the indices that training keeps.
    index_bytes: usize,
}

impl Pooling {
    /// The largest value in each window.
    pub fn max(window: &[usize]) -> Self {
        Self::new(miopenPoolingMode_t::miopenPoolingMax, window)
    }

    /// The mean of each window, without the padding.
    pub fn average(window: &[usize]) -> Self {
        Self::new(miopenPoolingMode_t::miopenPoolingAverage, window)
    }

    /// The mean of each window, with the padding counted as zeros.
    pub fn average_inclusive(window: &[usize]) -> Self {
        Self::new(miopenPoolingMode_t::miopenPoolingAverageInclusive, window)
    }

    fn new(mode: miopenPoolingMode_t, window: &[usize]) -> Self {
        let window = PerAxis::new(window);
        Self {
            mode,
            stride: window.clone(),
            window,
            padding: PerAxis::new(&[0]),
        }
    }

    /// The step between windows. The default is the window's size.
    #[must_use]
    pub fn stride(self, stride: &[usize]) -> Self {
        Self {
            stride: PerAxis::new(stride),
            ..self
        }
    }

    /// The padding on each side, which must be less than the window. The default is none.
    #[must_use]
    pub fn padding(self, padding: &[usize]) -> Self {
        Self {
            padding: PerAxis::new(padding),
            ..self
        }
    }

    /// The descriptor of `y` for this `x`.
    #[doc(
        alias = "miopenGetPoolingForwardOutputDim",
        alias = "miopenGetPoolingNdForwardOutputDim"
    )]
    pub fn output(&self, x: &TensorDescriptor) -> Result<TensorDescriptor> {
        let [window, stride, padding] = self.resolve(x)?;
        let mut dims = x.lengths().to_vec();
        for (axis, dim) in dims[2..].iter_mut().enumerate() {
            ensure!(
                padding[axis] < window[axis],
                InvalidValue,
                "the padding is {padding:?}, but must be less than the window, {window:?}"
            );
            *dim = window::positions(*dim, window[axis], padding[axis], stride[axis])?;
        }
        TensorDescriptor::new(x.data_type(), &dims)
    }

    /// Computes `y`.
    #[doc(alias = "miopenPoolingForward")]
    pub fn forward<'a, T: Element>(
        &self,
        handle: &Handle,
        x: impl Into<TensorView<'a, T>>,
        y: impl Into<TensorViewMut<'a, T>>,
    ) -> Result<()> {
        let (x, y) = (x.into(), y.into());
        Operation::perform(handle, "pooling forward", |operation| {
            let problem = self.problem(("x", x.descriptor()), ("y", y.descriptor()))?;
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
    #[doc(alias = "miopenPoolingGetWorkSpaceSizeV2")]
    pub fn forward_training<'a, T: Element>(
        &self,
        handle: &Handle,
        x: impl Into<TensorView<'a, T>>,
        y: impl Into<TensorViewMut<'a, T>>,
        reserve: &mut Reserve,
    ) -> Result<()> {
        let (x, y) = (x.into(), y.into());
        Operation::perform(handle, "pooling forward", |operation| {
            let problem = self.problem(("x", x.descriptor()), ("y", y.descriptor()))?;
            reserve.fill(handle, self.origin(x.descriptor(), &problem), |indices| {
                problem.forward(
                    operation,
                    [
                        Operand::input("x", x),
                        Operand::output("y", y),
                        Operand::scratch("the reserve", indices),
                    ],
                )
            })
        })
    }

    /// Computes `dx`.
    #[doc(alias = "miopenPoolingBackward")]
    pub fn backward<'a, T: Element>(
        &self,
        handle: &Handle,
        dy: impl Into<TensorView<'a, T>>,
        dx: impl Into<TensorViewMut<'a, T>>,
        reserve: &Reserve,
    ) -> Result<()> {
        let (dy, dx) = (dy.into(), dx.into());
        Operation::perform(handle, "pooling backward", |operation| {
            let problem = self.problem(("dx", dx.descriptor()), ("dy", dy.descriptor()))?;
            let indices = reserve.filled_by(&self.origin(dx.descriptor(), &problem))?;
            let (pooling, x, y) = (
                problem.pooling.as_raw(),
                problem.x.as_raw(),
                problem.y.as_raw(),
            );
            let operands = [
                Operand::input("dy", dy),
                Operand::output("dx", dx),
                Operand::saved("the reserve", indices),
            ];
            // SAFETY: the tensors and the indices fit the problem. MIOpen reads neither `x` nor
            // `y`, and the gradients that stand in for them have their sizes.
            operation.run(operands, |raw, [dy, dx, indices]| unsafe {
                call!(miopenPoolingBackward(
                    raw, pooling, ONE, y, dy, y, dy, x, dx, ZERO, x, dx, indices
                ))
            })
        })
    }

    fn resolve(&self, x: &TensorDescriptor) -> Result<[Vec<usize>; 3]> {
        Ok([
            self.window.resolve("window", 1, x)?,
            self.stride.resolve("stride", 1, x)?,
            self.padding.resolve("padding", 0, x)?,
        ])
    }

    fn origin(&self, x: &TensorDescriptor, problem: &Problem) -> Origin {
        Origin::new("pooling", x, self, problem.index_bytes)
    }

    fn problem(
        &self,
        (x_name, x): (&str, &TensorDescriptor),
        (y_name, y): (&str, &TensorDescriptor),
    ) -> Result<Problem> {
        require::contiguous_floats(x_name, x)?;
        require::same(y_name, y, &self.output(x)?)?;
        let [window, mut stride, padding] = self.resolve(x)?;
        for (axis, stride) in stride.iter_mut().enumerate() {
            // Any stride past the input gives the same result, and a huge one overflows the kernels.
            *stride = (x.lengths()[axis + 2] + 2 * padding[axis]).min(*stride);
        }
        int(
            "the window's volume",
            window
                .iter()
                .fold(1, |volume: usize, &side| volume.saturating_mul(side)),
        )?;
        let (window, stride, padding) = (
            window::ints(&window, 1),
            window::ints(&stride, 1),
            window::ints(&padding, 0),
        );
        // SAFETY: the functions are a pair, and the three vectors are equally long.
        let pooling = unsafe {
            let pooling = create!(
                miopenCreatePoolingDescriptor(),
                miopenDestroyPoolingDescriptor
            )?;
            call!(miopenSetNdPoolingDescriptor(
                pooling.as_raw(),
                self.mode,
                window.len() as c_int,
                window.as_ptr(),
                padding.as_ptr(),
                stride.as_ptr()
            ))?;
            // The default, 8-bit positions in the window, fits neither large windows nor 3D.
            call!(miopenSetPoolingIndexType(
                pooling.as_raw(),
                miopenIndexType_t::miopenIndexUint32
            ))?;
            call!(miopenSetPoolingWorkSpaceIndexMode(
                pooling.as_raw(),
                miopenPoolingWorkspaceIndexMode_t::miopenPoolingWorkspaceIndexImage
            ))?;
            pooling
        };
        let is_max = self.mode == miopenPoolingMode_t::miopenPoolingMax;
        Ok(Problem {
            pooling,
            x: window::raw(x, Layout::ChannelsFirst)?,
            y: window::raw(y, Layout::ChannelsFirst)?,
            index_bytes: if is_max {
                y.len() * size_of::<u32>()
            } else {
                0
            },
        })
    }
}

impl Problem {
    /// The operands are this problem's `x` and `y`, and either nothing or room for the indices.
    fn forward(&self, operation: &Operation<'_>, operands: [Operand<'_>; 3]) -> Result<()> {
        operation.run(operands, |raw, [x, y, indices]| {
            let bytes = if indices.is_null() {
                0
            } else {
                self.index_bytes
            };
            // SAFETY: the tensors fit the problem, and indices are saved only if they have room.
            unsafe {
                call!(miopenPoolingForward(
                    raw,
                    self.pooling.as_raw(),
                    ONE,
                    self.x.as_raw(),
                    x,
                    ZERO,
                    self.y.as_raw(),
                    y,
                    bytes > 0,
                    indices,
                    bytes
                ))
            }
        })
    }
}
