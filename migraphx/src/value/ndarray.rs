//! Conversions between arguments and ndarray's arrays.

use ndarray::{
    Array, ArrayBase, ArrayD, ArrayView, ArrayViewD, Data, Dimension, IxDyn, ShapeBuilder,
};

use crate::error::{Error, ErrorKind, Result};
use crate::value::{Argument, Element, Shape};

/// Borrows an array that fills its memory in any order of its axes, and copies any other.
impl<'a, T: Element, D: Dimension> TryFrom<ArrayView<'a, T, D>> for Argument<'a> {
    type Error = Error;

    fn try_from(view: ArrayView<'a, T, D>) -> Result<Self> {
        let strides: Option<Vec<usize>> = view
            .strides()
            .iter()
            .map(|&stride| stride.try_into().ok())
            .collect();
        match (view.to_slice_memory_order(), strides) {
            (Some(data), Some(strides)) => Self::with_shape(
                &Shape::with_strides(T::DATA_TYPE, view.shape(), &strides)?,
                data,
            ),
            _ => Argument::from_vec(view.shape(), view.iter().copied().collect()),
        }
    }
}

/// As for a view of the array.
impl<'a, T: Element, S: Data<Elem = T>, D: Dimension> TryFrom<&'a ArrayBase<S, D>>
    for Argument<'a>
{
    type Error = Error;

    fn try_from(array: &'a ArrayBase<S, D>) -> Result<Self> {
        array.view().try_into()
    }
}

/// Takes over the memory of an array in row-major order, and copies any other.
impl<T: Element, D: Dimension> TryFrom<Array<T, D>> for Argument<'static> {
    type Error = Error;

    fn try_from(array: Array<T, D>) -> Result<Self> {
        let (lengths, count) = (array.shape().to_vec(), array.len());
        if !array.is_standard_layout() {
            return Self::from_vec(&lengths, array.iter().copied().collect());
        }
        // An array that was sliced in place keeps its whole vector.
        let (mut data, start) = array.into_raw_vec_and_offset();
        data.drain(..start.unwrap_or(0));
        data.truncate(count);
        Self::from_vec(&lengths, data)
    }
}

impl Argument<'_> {
    /// The tensor as an array view, with its strides and no copy. It is an error if the elements
    /// are not of type `T`.
    pub fn as_array<T: Element>(&self) -> Result<ArrayViewD<'_, T>> {
        let (shape, memory) = (self.shape(), self.memory()?);
        let view = match shape.elements() {
            0 => ArrayView::from_shape(IxDyn(shape.lengths()), memory),
            _ => ArrayView::from_shape(
                IxDyn(shape.lengths()).strides(IxDyn(shape.strides())),
                memory,
            ),
        };
        view.map_err(|error| {
            Error::new(
                ErrorKind::InvalidShape,
                format!("ndarray cannot view {shape}: {error}"),
            )
        })
    }

    /// A copy of the tensor as an array.
    pub fn to_array<T: Element>(&self) -> Result<ArrayD<T>> {
        Ok(self.as_array()?.to_owned())
    }
}
