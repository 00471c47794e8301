//! The type, dimensions and strides of a tensor.

use std::cmp::Reverse;
use std::fmt;

use binding::ensure;

use crate::element::DataType;
use crate::error::{Error, ErrorKind, Result};

const MAX_RANK: usize = TensorDescriptor::MAX_RANK;

/// An order of a packed tensor's elements in memory.
///
/// Dimensions are always listed as batch, channels, then the spatial ones, whatever the layout.
#[doc(alias = "miopenTensorLayout_t")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Layout {
    /// Row-major: NCHW, NCDHW.
    #[default]
    ChannelsFirst,
    /// The channels of one position lie side by side: NHWC, NDHWC.
    ChannelsLast,
}

impl Layout {
    /// The axes, from the one with the smallest stride to the one with the largest.
    fn inner_to_outer(self, rank: usize) -> impl Iterator<Item = usize> {
        let moved = (self == Self::ChannelsLast && rank > 1).then_some(1);
        moved
            .into_iter()
            .chain((0..rank).rev().filter(move |&axis| Some(axis) != moved))
    }
}

/// A tensor's element type, dimensions and strides.
///
/// It is a plain value, and needs neither MIOpen nor a device. MIOpen's own limits apply only when
/// it is given to an operation.
///
/// ```
/// use miopen::{DataType, Layout, TensorDescriptor};
///
/// let images = TensorDescriptor::with_layout(DataType::F32, &[8, 3, 4, 4], Layout::ChannelsLast)?;
/// assert_eq!(images.strides(), [48, 1, 12, 3]);
/// assert_eq!(images.len(), 384);
/// # Ok::<(), miopen::Error>(())
/// ```
#[doc(alias = "miopenTensorDescriptor_t")]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TensorDescriptor {
    data_type: DataType,
    rank: u8,
    /// Nearly every call asks.
    is_packed: bool,
    lengths: [usize; MAX_RANK],
    strides: [usize; MAX_RANK],
    len: usize,
    extent: usize,
}

impl TensorDescriptor {
    /// The most dimensions that a tensor can have.
    pub const MAX_RANK: usize = 8;

    /// A row-major tensor without gaps. No dimensions make a scalar.
    #[doc(alias = "miopenSet4dTensorDescriptor")]
    pub fn new(data_type: DataType, lengths: &[usize]) -> Result<Self> {
        Self::with_layout(data_type, lengths, Layout::ChannelsFirst)
    }

    /// A tensor without gaps, in the given layout.
    #[doc(alias = "miopenSetNdTensorDescriptorWithLayout")]
    pub fn with_layout(data_type: DataType, lengths: &[usize], layout: Layout) -> Result<Self> {
        require_rank(lengths)?;
        let mut strides = [0; MAX_RANK];
        let mut stride = 1usize;
        for axis in layout.inner_to_outer(lengths.len()) {
            strides[axis] = stride;
            // Saturating is enough: `with_strides` refuses whatever overflows.
            stride = stride.saturating_mul(lengths[axis].max(1));
        }
        Self::with_strides(data_type, lengths, &strides[..lengths.len()])
    }

    /// A tensor with any strides, counted in elements.
    #[doc(
        alias = "miopenSetTensorDescriptor",
        alias = "miopenSet4dTensorDescriptorEx"
    )]
    pub fn with_strides(data_type: DataType, lengths: &[usize], strides: &[usize]) -> Result<Self> {
        require_rank(lengths)?;
        ensure!(
            lengths.len() == strides.len(),
            ShapeMismatch,
            "the dimensions {lengths:?} and the strides {strides:?} differ in number"
        );
        let (len, extent) = measure(lengths, strides)
            .filter(|(_, extent)| extent.checked_mul(data_type.size()).is_some())
            .ok_or_else(|| Error::new(ErrorKind::TooLarge, format!("the size of a tensor with dimensions {lengths:?} and strides {strides:?} overflows")))?;
        let padded = |values: &[usize]| std::array::from_fn(|axis| *values.get(axis).unwrap_or(&0));
        let mut new = Self {
            data_type,
            rank: lengths.len() as u8,
            is_packed: false,
            lengths: padded(lengths),
            strides: padded(strides),
            len,
            extent,
        };
        new.is_packed = len == extent && (new.is_contiguous() || !new.may_overlap());
        Ok(new)
    }

    /// The element type.
    pub fn data_type(&self) -> DataType {
        self.data_type
    }

    /// The number of dimensions.
    pub fn rank(&self) -> usize {
        self.rank.into()
    }

    /// The length of each dimension.
    #[doc(alias = "dims")]
    pub fn lengths(&self) -> &[usize] {
        &self.lengths[..self.rank()]
    }

    /// The distance in elements between neighbours along each dimension.
    pub fn strides(&self) -> &[usize] {
        &self.strides[..self.rank()]
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether a dimension is 0.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// How many elements a slice needs to hold the tensor, gaps included.
    #[doc(alias = "miopenGetTensorNumBytes")]
    pub fn extent(&self) -> usize {
        self.extent
    }

    /// Whether the elements fill the extent, each in a place of its own, in any order of the axes.
    pub fn is_packed(&self) -> bool {
        self.is_packed
    }

    /// Whether the tensor is packed and row-major.
    pub fn is_contiguous(&self) -> bool {
        self.has_layout(Layout::ChannelsFirst)
    }

    /// Whether the tensor is packed in this layout. With dimensions of 1 it can be in several.
    pub fn has_layout(&self, layout: Layout) -> bool {
        let mut stride = 1;
        self.is_empty()
            || layout.inner_to_outer(self.rank()).all(|axis| {
                let fits = self.lengths[axis] == 1 || self.strides[axis] == stride;
                stride *= self.lengths[axis];
                fits
            })
    }

    /// The same elements under other dimensions. The tensor must be contiguous.
    pub fn reshape(&self, lengths: &[usize]) -> Result<Self> {
        ensure!(
            self.is_contiguous(),
            LayoutMismatch,
            "{self} cannot be reshaped, since it is not contiguous"
        );
        let reshaped = Self::new(self.data_type, lengths)?;
        ensure!(
            reshaped.len == self.len,
            ShapeMismatch,
            "{self} has {} elements, but {reshaped} has {}",
            self.len,
            reshaped.len
        );
        Ok(reshaped)
    }

    /// The axes longer than 1, from the largest stride to the smallest.
    pub(crate) fn memory_order(&self) -> impl DoubleEndedIterator<Item = usize> {
        let mut axes: [usize; MAX_RANK] = std::array::from_fn(|axis| axis);
        axes.sort_unstable_by_key(|&axis| Reverse(self.strides[axis]));
        axes.into_iter().filter(|&axis| self.lengths[axis] > 1)
    }

    /// False if each axis steps over all that the ones inside it reach.
    pub(crate) fn may_overlap(&self) -> bool {
        let mut reach = 1;
        !self.is_empty()
            && self.memory_order().rev().any(|axis| {
                let collides = self.strides[axis] < reach;
                reach += self.strides[axis] * (self.lengths[axis] - 1);
                collides
            })
    }
}

fn require_rank(lengths: &[usize]) -> Result<()> {
    ensure!(
        lengths.len() <= MAX_RANK,
        TooLarge,
        "a tensor has at most {MAX_RANK} dimensions, not {}",
        lengths.len()
    );
    Ok(())
}

/// The number of elements and the extent, unless they overflow.
fn measure(lengths: &[usize], strides: &[usize]) -> Option<(usize, usize)> {
    if lengths.contains(&0) {
        return Some((0, 0));
    }
    let len = lengths
        .iter()
        .try_fold(1usize, |len, &dim| len.checked_mul(dim));
    len.zip(binding::extent(
        lengths.iter().copied().zip(strides.iter().copied()),
    ))
}

impl fmt::Display for TensorDescriptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.data_type, self.lengths())?;
        if !self.is_contiguous() {
            write!(f, " with strides {:?}", self.strides())?;
        }
        Ok(())
    }
}

impl fmt::Debug for TensorDescriptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
