//! A convolution's settings, and the output that follows from them.

use std::ffi::c_int;

use binding::{Owned, call, create, ensure, int};
use miopen_sys::{miopenConvolutionAttrib_t, miopenConvolutionDescriptor, miopenConvolutionMode_t};

use crate::element::DataType;
use crate::error::{Error, ErrorKind, Result};
use crate::ops::window::{self, PerAxis};
use crate::tensor::{Layout, TensorDescriptor};

/// A convolution over 1 to 3 spatial dimensions. As in every framework, the filter is not flipped.
///
/// `x` is `[batch, inputs, ..]` and the filter `w` is `[outputs, inputs / groups, ..]`. Both are
/// packed in the same [`Layout`], which `y` then has too. Each setting has a value for each spatial
/// dimension, or one for them all. A [`ConvolutionPlan`](crate::ConvolutionPlan) runs it.
///
/// ```
/// use miopen::{Convolution, DataType, TensorDescriptor};
///
/// let x = TensorDescriptor::new(DataType::F32, &[8, 3, 224, 224])?;
/// let w = TensorDescriptor::new(DataType::F32, &[64, 3, 7, 7])?;
/// let y = Convolution::new().stride(&[2]).padding(&[3]).output(&x, &w)?;
/// assert_eq!(y.lengths(), [8, 64, 112, 112]);
/// # Ok::<(), miopen::Error>(())
/// ```
#[doc(
    alias = "miopenConvolutionDescriptor_t",
    alias = "miopenInitConvolutionDescriptor",
    alias = "miopenInitConvolutionNdDescriptor"
)]
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Convolution {
    padding: PerAxis,
    stride: PerAxis,
    dilation: PerAxis,
    output_padding: PerAxis,
    groups: usize,
    pub(super) transposed: bool,
    deterministic: bool,
}

impl Default for Convolution {
    fn default() -> Self {
        Self::new()
    }
}

impl Convolution {
    /// A convolution with stride 1, no padding and one group.
    pub fn new() -> Self {
        Self {
            padding: PerAxis::new(&[0]),
            stride: PerAxis::new(&[1]),
            dilation: PerAxis::new(&[1]),
            output_padding: PerAxis::new(&[0]),
            groups: 1,
            transposed: false,
            deterministic: false,
        }
    }

    /// A transposed convolution. Its filter is `[inputs, outputs / groups, ..]`.
    pub fn transposed() -> Self {
        Self {
            transposed: true,
            ..Self::new()
        }
    }

    /// The zeros added on each side.
    #[must_use]
    pub fn padding(self, padding: &[usize]) -> Self {
        Self {
            padding: PerAxis::new(padding),
            ..self
        }
    }

    /// The step between positions of the filter.
    #[must_use]
    pub fn stride(self, stride: &[usize]) -> Self {
        Self {
            stride: PerAxis::new(stride),
            ..self
        }
    }

    /// The step between the filter's own elements.
    #[must_use]
    pub fn dilation(self, dilation: &[usize]) -> Self {
        Self {
            dilation: PerAxis::new(dilation),
            ..self
        }
    }

    /// Makes a transposed convolution's output larger at the far end, by less than the stride.
    #[doc(
        alias = "miopenSetTransposeConvOutputPadding",
        alias = "miopenSetTransposeConvNdOutputPadding"
    )]
    #[must_use]
    pub fn output_padding(self, output_padding: &[usize]) -> Self {
        Self {
            output_padding: PerAxis::new(output_padding),
            ..self
        }
    }

    /// Splits the channels into groups that do not mix. As many as there are inputs is depthwise.
    #[doc(alias = "miopenSetConvolutionGroupCount")]
    #[must_use]
    pub fn groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    /// Leaves out the kernels whose rounding differs from run to run.
    #[doc(alias = "miopenSetConvolutionAttribute")]
    #[must_use]
    pub fn deterministic(self, deterministic: bool) -> Self {
        Self {
            deterministic,
            ..self
        }
    }

    /// The descriptor of `y` for this input and filter. For `i8` its type is `i32`.
    #[doc(
        alias = "miopenGetConvolutionForwardOutputDim",
        alias = "miopenGetConvolutionNdForwardOutputDim"
    )]
    pub fn output(&self, x: &TensorDescriptor, w: &TensorDescriptor) -> Result<TensorDescriptor> {
        let [padding, stride, dilation] = self.resolve(x)?;
        let output_padding = self.output_padding.resolve("output padding", 0, x)?;
        ensure!(
            w.data_type() == x.data_type(),
            TypeMismatch,
            "w is {w}, but x is {x}"
        );
        ensure!(
            w.rank() == x.rank(),
            ShapeMismatch,
            "w is {w}, but must have as many dimensions as x, {x}"
        );
        x.require_indexable()?;
        w.require_indexable()?;

        let mut dims = x.lengths().to_vec();
        dims[1] = self.output_channels(x, w)?;
        // Every number here fits an int, so no product of two overflows.
        for (axis, dim) in dims[2..].iter_mut().enumerate() {
            let span = (w.lengths()[axis + 2] - 1) * dilation[axis] + 1;
            let extra = output_padding[axis];
            ensure!(
                extra == 0 || (self.transposed && extra < stride[axis]),
                InvalidValue,
                "the output padding is {output_padding:?}, but needs a transposed convolution with a larger stride"
            );
            *dim = if self.transposed {
                let padded = (*dim - 1) * stride[axis] + span + extra;
                int("the padded output", padded)?;
                ensure!(
                    padded > 2 * padding[axis],
                    ShapeMismatch,
                    "the padding {padding:?} leaves nothing of the output of {x} and {w}"
                );
                padded - 2 * padding[axis]
            } else {
                window::positions(*dim, span, padding[axis], stride[axis])
                    .map_err(|error| error.context(format_args!("w is {w} and x is {x}")))?
            };
        }
        let data_type = if x.data_type() == DataType::I8 {
            DataType::I32
        } else {
            x.data_type()
        };
        TensorDescriptor::with_layout(data_type, &dims, shared_layout(x, w)?)
    }

    fn output_channels(&self, x: &TensorDescriptor, w: &TensorDescriptor) -> Result<usize> {
        let (groups, whole, share) = (self.groups, w.lengths()[0], w.lengths()[1]);
        ensure!(
            groups > 0 && whole.is_multiple_of(groups),
            InvalidValue,
            "the first dimension of w, {w}, cannot be split into {groups} groups"
        );
        let (inputs, outputs) = if self.transposed {
            (whole, share * groups)
        } else {
            (share * groups, whole)
        };
        ensure!(
            x.lengths()[1] == inputs,
            ShapeMismatch,
            "x is {x}, but w, {w}, takes {inputs} channels in {groups} groups"
        );
        Ok(outputs)
    }

    fn resolve(&self, x: &TensorDescriptor) -> Result<[Vec<usize>; 3]> {
        Ok([
            self.padding.resolve("padding", 0, x)?,
            self.stride.resolve("stride", 1, x)?,
            self.dilation.resolve("dilation", 1, x)?,
        ])
    }

    /// The C descriptor. It is never transposed: the caller swaps `x` and `y` instead.
    pub(super) fn to_raw(
        &self,
        x: &TensorDescriptor,
    ) -> Result<Owned<miopenConvolutionDescriptor>> {
        let [padding, stride, dilation] = self.resolve(x)?;
        let (padding, stride, dilation) = (
            window::ints(&padding, 0),
            window::ints(&stride, 1),
            window::ints(&dilation, 1),
        );
        let (rank, groups) = (
            padding.len() as c_int,
            int("the number of groups", self.groups)?,
        );
        // SAFETY: the functions are a pair, and each vector has `rank` entries.
        unsafe {
            let raw = create!(
                miopenCreateConvolutionDescriptor(),
                miopenDestroyConvolutionDescriptor
            )?;
            call!(miopenInitConvolutionNdDescriptor(
                raw.as_raw(),
                rank,
                padding.as_ptr(),
                stride.as_ptr(),
                dilation.as_ptr(),
                miopenConvolutionMode_t::miopenConvolution
            ))?;
            call!(miopenSetConvolutionGroupCount(raw.as_raw(), groups))?;
            call!(miopenSetConvolutionAttribute(
                raw.as_raw(),
                miopenConvolutionAttrib_t::MIOPEN_CONVOLUTION_ATTRIB_DETERMINISTIC,
                self.deterministic.into()
            ))?;
            Ok(raw)
        }
    }
}

/// MIOpen's key for a kernel holds the layouts but not the strides, so nothing else is safe.
pub(super) fn shared_layout(x: &TensorDescriptor, w: &TensorDescriptor) -> Result<Layout> {
    [Layout::ChannelsFirst, Layout::ChannelsLast]
        .into_iter()
        .find(|&layout| x.has_layout(layout) && w.has_layout(layout))
        .ok_or_else(|| Error::new(ErrorKind::LayoutMismatch, format!("x is {x} and w is {w}, but both must be packed in the same layout; `transform` can copy them")))
}
