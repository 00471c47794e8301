//! What is known, before any run, about a value of the graph.
//!
//! Shapes follow the ONNX specification, so a valid model is never refused for them. Whatever is
//! not worked out is unknown, and what is unknown passes.

use std::rc::Rc;

use super::element::Element;
use super::proto::Tensor;

/// Integer constants up to this size are followed through the graph. Shapes and axes are smaller.
pub(super) const MAX_FOLDED: i64 = 1024;

#[derive(Clone, Default, PartialEq, Hash)]
pub(super) enum Dims {
    #[default]
    Unknown,
    Rank(usize),
    Fixed(Rc<[i64]>),
}

#[derive(Clone, Default)]
pub(super) enum Data<'m> {
    #[default]
    Unknown,
    Ints(Rc<[i64]>),
    Floats(Rc<[f64]>),
    /// A large tensor of integers, which is read only if it turns out to hold indices.
    Stored(&'m Tensor, Element),
    /// The least and the greatest of constant integers that are too many to keep.
    Extremes(i64, i64),
    /// Every element of a model input, plus `offset`.
    Input {
        name: &'m str,
        offset: i64,
        in_order: bool,
    },
}

impl Data<'_> {
    pub(super) fn from_ints(values: impl IntoIterator<Item = i64>) -> Self {
        Self::Ints(values.into_iter().collect())
    }

    /// What is still known once the elements are shuffled or repeated.
    pub(super) fn reordered(&self) -> Self {
        match *self {
            Self::Ints(ref values) => match (values.iter().min(), values.iter().max()) {
                (Some(&least), Some(&greatest)) => Self::Extremes(least, greatest),
                _ => Self::Unknown,
            },
            Self::Extremes(..) => self.clone(),
            Self::Input { name, offset, .. } => Self::Input {
                name,
                offset,
                in_order: false,
            },
            _ => Self::Unknown,
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Value<'m> {
    pub(super) element: Option<Element>,
    pub(super) dims: Dims,
    pub(super) data: Data<'m>,
    /// It depends on the data of an input, so MIGraphX cannot fold it to a constant.
    pub(super) varies: bool,
    /// It is an empty constant, which MIGraphX keeps with no dimensions and no memory.
    pub(super) hollow: bool,
    /// The longest chain of operators that leads to it.
    pub(super) chain: usize,
}

impl<'m> Value<'m> {
    pub(super) fn new(element: Element, lens: &[i64], data: Data<'m>) -> Self {
        Self {
            element: Some(element),
            dims: Dims::Fixed(lens.into()),
            data,
            ..Self::default()
        }
    }

    pub(super) fn lens(&self) -> Option<&[i64]> {
        match &self.dims {
            Dims::Fixed(lens) => Some(lens),
            _ => None,
        }
    }

    /// The dimensions as MIGraphX has them, in which a scalar is a list of one.
    pub(super) fn lens_or_one(&self) -> Option<&[i64]> {
        self.lens()
            .map(|lens| if lens.is_empty() { &[1] } else { lens })
    }

    pub(super) fn rank(&self) -> Option<usize> {
        match &self.dims {
            Dims::Unknown => None,
            Dims::Rank(rank) => Some(*rank),
            Dims::Fixed(lens) => Some(lens.len()),
        }
    }

    pub(super) fn elements(&self) -> Option<i64> {
        self.lens().map(product)
    }

    pub(super) fn ints(&self) -> Option<&[i64]> {
        match &self.data {
            Data::Ints(values) => Some(values),
            _ => None,
        }
    }

    /// The values of a constant that is used as integers, whatever its type.
    pub(super) fn truncated(&self) -> Option<Vec<i64>> {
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
    pub(super) fn single(&self) -> Option<i64> {
        self.truncated()
            .filter(|values| values.len() == 1)
            .map(|values| values[0])
    }

    /// A value of this type, of which nothing else is known.
    pub(super) fn same_type(&self) -> Self {
        Self {
            element: self.element,
            ..Self::default()
        }
    }

    /// A value of this type and these dimensions, with other data.
    pub(super) fn same_shape(&self) -> Self {
        Self {
            dims: self.dims.clone(),
            ..self.same_type()
        }
    }

    /// A value of this type and rank, with other lengths.
    pub(super) fn same_rank(&self) -> Self {
        Self {
            dims: self.rank().map_or(Dims::Unknown, Dims::Rank),
            ..self.same_type()
        }
    }

    pub(super) fn with_lens(&self, lens: &[i64]) -> Self {
        Self {
            dims: Dims::Fixed(lens.into()),
            ..self.same_type()
        }
    }

    pub(super) fn with_element(self, element: Element) -> Self {
        Self {
            element: Some(element),
            ..self
        }
    }

    pub(super) fn with_data(self, data: Data<'m>) -> Self {
        Self { data, ..self }
    }
}

/// Saturates, so that an absurd result reaches the check of the limits.
pub(super) fn product(lens: &[i64]) -> i64 {
    lens.iter().fold(1, |count, &len| count.saturating_mul(len))
}

/// The dimensions that two operands broadcast to, if they do.
pub(super) fn broadcast(left: &[i64], right: &[i64]) -> Option<Vec<i64>> {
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
