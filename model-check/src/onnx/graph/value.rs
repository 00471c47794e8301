//! What is known, before any run, about a value of the graph.
//!
//! Shapes follow the ONNX specification, so a valid model is never refused for them. Whatever is
//! not worked out is unknown, and what is unknown passes.

use std::rc::Rc;

use super::proto::Tensor;
use crate::element::Element;
use crate::limits::product;
use crate::operators::site::Trace;

/// Integer constants up to this size are followed through the graph. Shapes and axes are smaller.
pub(crate) const MAX_FOLDED: i64 = 1024;

#[derive(Clone, Default, PartialEq, Hash)]
pub(crate) enum Dims {
    #[default]
    Unknown,
    Rank(usize),
    Fixed(Rc<[i64]>),
}

#[derive(Clone, Default)]
pub(crate) enum Data<'m> {
    #[default]
    Unknown,
    Ints(Rc<[i64]>),
    Floats(Rc<[f64]>),
    /// A large tensor of integers, which is read only if it turns out to hold indices.
    Stored(&'m Tensor, Element),
    /// The least and the greatest of constant integers that are too many to keep.
    Extremes(i64, i64),
    /// What is made of a model input, and whether it is still in order.
    Input(Trace, bool),
}

impl Data<'_> {
    pub(crate) fn from_ints(values: impl IntoIterator<Item = i64>) -> Self {
        Self::Ints(values.into_iter().collect())
    }

    /// What is still known once the elements are shuffled or repeated.
    pub(crate) fn reordered(&self) -> Self {
        match *self {
            Self::Ints(ref values) => match (values.iter().min(), values.iter().max()) {
                (Some(&least), Some(&greatest)) => Self::Extremes(least, greatest),
                _ => Self::Unknown,
            },
            Self::Extremes(..) => self.clone(),
            Self::Input(ref trace, _) => Self::Input(trace.clone(), false),
            _ => Self::Unknown,
        }
    }
}

/// What a `Pad` in the constant mode has just put round a tensor.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Border {
    #[default]
    None,
    /// Zeros, and only round the dimensions of an image.
    Zeros,
    Other,
}

#[derive(Clone, Default)]
pub(crate) struct Value<'m> {
    pub(crate) element: Option<Element>,
    pub(crate) dims: Dims,
    pub(crate) data: Data<'m>,
    /// It depends on the data of an input, so MIGraphX cannot fold it to a constant.
    pub(crate) varies: bool,
    /// It is an empty constant, which MIGraphX keeps with no dimensions and no memory.
    pub(crate) hollow: bool,
    pub(crate) border: Border,
    /// The longest chain of operators that leads to it.
    pub(crate) chain: usize,
}

impl<'m> Value<'m> {
    pub(crate) fn new(element: Element, lens: &[i64], data: Data<'m>) -> Self {
        Self {
            element: Some(element),
            dims: Dims::Fixed(lens.into()),
            data,
            ..Self::default()
        }
    }

    /// A constant list of integers.
    pub(crate) fn list(values: &[i64]) -> Self {
        Self::new(
            Element::I64,
            &[values.len() as i64],
            Data::Ints(values.into()),
        )
    }

    /// A constant list of floats.
    pub(crate) fn floats(values: &[f32]) -> Self {
        let data = Data::Floats(values.iter().map(|&value| value.into()).collect());
        Self::new(Element::F32, &[values.len() as i64], data)
    }

    pub(crate) fn lens(&self) -> Option<&[i64]> {
        match &self.dims {
            Dims::Fixed(lens) => Some(lens),
            _ => None,
        }
    }

    /// The dimensions as MIGraphX has them, in which a scalar is a list of one.
    pub(crate) fn lens_or_one(&self) -> Option<&[i64]> {
        self.lens()
            .map(|lens| if lens.is_empty() { &[1] } else { lens })
    }

    pub(crate) fn rank(&self) -> Option<usize> {
        match &self.dims {
            Dims::Unknown => None,
            Dims::Rank(rank) => Some(*rank),
            Dims::Fixed(lens) => Some(lens.len()),
        }
    }

    pub(crate) fn elements(&self) -> Option<i64> {
        self.lens().map(product)
    }

    pub(crate) fn ints(&self) -> Option<&[i64]> {
        match &self.data {
            Data::Ints(values) => Some(values),
            _ => None,
        }
    }

    /// The values of a constant that is used as integers, whatever its type.
    pub(crate) fn truncated(&self) -> Option<Vec<i64>> {
        match &self.data {
            Data::Floats(values) => Some(
                values
                    .iter()
                    .map(|&v| if v.is_nan() { i64::MIN } else { v as i64 })
                    .collect(),
            ),
            _ => self.ints().map(<[i64]>::to_vec),
        }
    }

    /// The value of a constant with one element.
    pub(crate) fn single(&self) -> Option<i64> {
        self.truncated()
            .filter(|values| values.len() == 1)
            .map(|values| values[0])
    }

    /// A value of this type, of which nothing else is known.
    pub(crate) fn same_type(&self) -> Self {
        Self {
            element: self.element,
            ..Self::default()
        }
    }

    /// A value of this type and these dimensions, with other data.
    pub(crate) fn same_shape(&self) -> Self {
        Self {
            dims: self.dims.clone(),
            ..self.same_type()
        }
    }

    /// A value of this type and rank, with other lengths.
    pub(crate) fn same_rank(&self) -> Self {
        Self {
            dims: self.rank().map_or(Dims::Unknown, Dims::Rank),
            ..self.same_type()
        }
    }

    /// A value that has these elements, in a shape and an order that are not known.
    pub(crate) fn shuffled(&self) -> Self {
        self.same_type().with_data(self.data.reordered())
    }

    /// The same elements in the same order, with other lengths.
    pub(crate) fn reshaped(&self, lens: &[i64]) -> Self {
        self.with_lens(lens).with_data(self.data.clone())
    }

    pub(crate) fn with_lens(&self, lens: &[i64]) -> Self {
        Self {
            dims: Dims::Fixed(lens.into()),
            ..self.same_type()
        }
    }

    pub(crate) fn with_element(self, element: Element) -> Self {
        Self {
            element: Some(element),
            ..self
        }
    }

    pub(crate) fn with_data(self, data: Data<'m>) -> Self {
        Self { data, ..self }
    }
}

/// The dimensions that two operands broadcast to, if they do.
pub(crate) fn broadcast(left: &[i64], right: &[i64]) -> Option<Vec<i64>> {
    let (long, short) = if left.len() >= right.len() {
        (left, right)
    } else {
        (right, left)
    };
    let mut lens = long.to_vec();
    for (len, &other) in lens.iter_mut().rev().zip(short.iter().rev()) {
        match (*len, other) {
            (1, _) => *len = other,
            _ if other == 1 || other == *len => {}
            _ => return None,
        }
    }
    Some(lens)
}
