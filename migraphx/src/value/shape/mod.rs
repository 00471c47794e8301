//! Shapes: an element type with lengths and strides.

mod dimension;

use std::fmt;
use std::sync::Arc;

use crate::error::{Result, bail, ensure};
use crate::value::{DataType, Element};
pub use dimension::DynamicDimension;

const MAX_RANK: usize = 64;
const MAX_TUPLE_DEPTH: usize = 8;

/// The element type and the layout of a tensor.
///
/// A shape is a plain value that is cheap to clone, and making one does not load MIGraphX. It has
/// at most 64 dimensions, and unless it is dynamic its size fits an `isize`.
///
/// ```
/// use migraphx::{DataType, Shape};
///
/// let transposed = Shape::with_strides(DataType::F32, &[3, 2], &[1, 3])?;
/// assert_eq!((transposed.elements(), transposed.bytes()), (6, 24));
/// assert!(!transposed.is_standard());
/// assert_eq!(Shape::dynamic(DataType::I64, [1..=8, 16..=16])?.to_string(), "i64[1..=8, 16]");
/// # Ok::<(), migraphx::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq, Hash)]
#[doc(alias = "migraphx_shape_equal", alias = "migraphx_shape_assign_to")]
pub struct Shape(Arc<Layout>);

#[derive(PartialEq, Eq, Hash)]
struct Layout {
    data_type: DataType,
    lengths: Vec<usize>,
    strides: Vec<usize>,
    elements: usize,
    bytes: usize,
    standard: bool,
    dimensions: Vec<DynamicDimension>,
    members: Vec<Shape>,
}

impl Layout {
    fn empty(data_type: DataType) -> Self {
        Self {
            data_type,
            lengths: Vec::new(),
            strides: Vec::new(),
            elements: 0,
            bytes: 0,
            standard: false,
            dimensions: Vec::new(),
            members: Vec::new(),
        }
    }
}

impl Shape {
    /// A shape in the standard, row-major layout. No lengths give a [scalar](Self::scalar).
    #[doc(alias = "migraphx_shape_create")]
    pub fn new(data_type: DataType, lengths: &[usize]) -> Result<Self> {
        Self::with_strides(data_type, lengths, &standard_strides(lengths))
    }

    /// One element. MIGraphX has no rank 0, so its lengths are `[1]` and its strides `[0]`.
    #[doc(alias = "migraphx_shape_create_scalar")]
    pub fn scalar(data_type: DataType) -> Result<Self> {
        Self::exact(data_type, &[1], &[0])
    }

    /// A shape with the distance, in elements, between neighbours along each dimension.
    #[doc(alias = "migraphx_shape_create_with_strides")]
    pub fn with_strides(data_type: DataType, lengths: &[usize], strides: &[usize]) -> Result<Self> {
        match (lengths, strides) {
            ([], []) => Self::scalar(data_type),
            // MIGraphX works out a wrong size for any other strides of an empty tensor.
            _ if lengths.contains(&0) && lengths.len() == strides.len() => {
                Self::exact(data_type, lengths, &standard_strides(lengths))
            }
            _ => Self::exact(data_type, lengths, strides),
        }
    }

    /// Exactly this layout, as MIGraphX reads it: with no lengths there are no elements.
    pub(crate) fn exact(data_type: DataType, lengths: &[usize], strides: &[usize]) -> Result<Self> {
        check_tensor(data_type, lengths.len())?;
        ensure!(
            lengths.len() == strides.len(),
            InvalidShape,
            "the lengths {lengths:?} and the strides {strides:?} differ in number"
        );
        let Some((elements, bytes)) = measure(data_type, lengths, strides) else {
            bail!(
                InvalidShape,
                "{data_type}{lengths:?} with strides {strides:?} is larger than any memory"
            );
        };
        let mut row_major = lengths.iter().zip(strides).zip(standard_strides(lengths));
        let standard = elements == 0
            || row_major.all(|((&length, &stride), due)| length == 1 || stride == due);
        let (lengths, strides) = (lengths.to_vec(), strides.to_vec());
        Ok(Self(Arc::new(Layout {
            lengths,
            strides,
            elements,
            bytes,
            standard,
            ..Layout::empty(data_type)
        })))
    }

    /// A shape whose lengths are chosen at each run. Only parameters and results have one; an
    /// [`Argument`](crate::Argument) always has definite lengths.
    #[doc(
        alias = "migraphx_shape_create_dynamic",
        alias = "migraphx_dynamic_dimensions_create"
    )]
    pub fn dynamic<D: Into<DynamicDimension>>(
        data_type: DataType,
        dimensions: impl IntoIterator<Item = D>,
    ) -> Result<Self> {
        let dimensions: Vec<DynamicDimension> = dimensions.into_iter().map(Into::into).collect();
        check_tensor(data_type, dimensions.len())?;
        ensure!(
            !dimensions.is_empty(),
            InvalidShape,
            "a dynamic shape needs at least one dimension"
        );
        dimensions.iter().try_for_each(DynamicDimension::check)?;
        let lengths: Vec<usize> = dimensions
            .iter()
            .map(|dimension| *dimension.range().end())
            .collect();
        let elements = lengths
            .iter()
            .fold(1, |count: usize, &length| count.saturating_mul(length));
        let bytes = elements.saturating_mul(data_type.size());
        Ok(Self(Arc::new(Layout {
            lengths,
            elements,
            bytes,
            dimensions,
            ..Layout::empty(data_type)
        })))
    }

    /// The shape of an instruction with several results, such as `if` or `topk`.
    pub fn tuple(members: impl IntoIterator<Item = Shape>) -> Result<Self> {
        let members: Vec<Shape> = members.into_iter().collect();
        ensure!(
            !members.is_empty(),
            InvalidShape,
            "a tuple needs at least one member"
        );
        let bytes = members
            .iter()
            .fold(0, |sum: usize, member| sum.saturating_add(member.bytes()));
        let tuple = Self(Arc::new(Layout {
            bytes,
            members,
            ..Layout::empty(DataType::Tuple)
        }));
        ensure!(
            tuple.depth() <= MAX_TUPLE_DEPTH,
            InvalidShape,
            "tuples nest at most {MAX_TUPLE_DEPTH} deep"
        );
        Ok(tuple)
    }

    fn depth(&self) -> usize {
        self.members()
            .iter()
            .map(|member| member.depth() + 1)
            .max()
            .unwrap_or(0)
    }

    /// The type of the elements.
    #[doc(alias = "migraphx_shape_type")]
    #[inline]
    pub fn data_type(&self) -> DataType {
        self.0.data_type
    }

    /// The length of each dimension. For a dynamic shape, the largest that each allows.
    #[doc(alias = "migraphx_shape_lengths")]
    #[inline]
    pub fn lengths(&self) -> &[usize] {
        &self.0.lengths
    }

    /// The stride of each dimension, in elements. A dynamic shape and a tuple have none.
    #[doc(alias = "migraphx_shape_strides")]
    #[inline]
    pub fn strides(&self) -> &[usize] {
        &self.0.strides
    }

    /// The dimensions of a dynamic shape. Any other has none.
    #[doc(
        alias = "migraphx_shape_dyn_dims",
        alias = "migraphx_dynamic_dimensions_get"
    )]
    pub fn dynamic_dimensions(&self) -> &[DynamicDimension] {
        &self.0.dimensions
    }

    /// The members of a tuple. Any other shape has none.
    pub fn members(&self) -> &[Shape] {
        &self.0.members
    }

    /// The number of dimensions.
    #[doc(alias = "migraphx_shape_ndim")]
    pub fn rank(&self) -> usize {
        self.0.lengths.len()
    }

    /// The product of the [lengths](Self::lengths).
    #[doc(alias = "migraphx_shape_elements")]
    #[inline]
    pub fn elements(&self) -> usize {
        self.0.elements
    }

    /// The size of the memory that the shape reaches, gaps between elements included.
    #[doc(alias = "migraphx_shape_bytes")]
    #[inline]
    pub fn bytes(&self) -> usize {
        self.0.bytes
    }

    /// Whether the elements lie in row-major order with no gaps.
    #[doc(alias = "migraphx_shape_standard")]
    #[inline]
    pub fn is_standard(&self) -> bool {
        self.0.standard
    }

    /// Whether the lengths are chosen at each run.
    #[doc(alias = "migraphx_shape_dynamic")]
    #[inline]
    pub fn is_dynamic(&self) -> bool {
        !self.0.dimensions.is_empty()
    }

    /// Where, in elements, the memory holds element number `index` of the row-major order.
    #[doc(alias = "migraphx_shape_index")]
    pub fn offset(&self, index: usize) -> Option<usize> {
        (self.is_definite() && index < self.elements()).then(|| self.offset_within(index))
    }

    fn offset_within(&self, mut index: usize) -> usize {
        if self.is_standard() {
            return index;
        }
        let mut offset = 0;
        for (length, stride) in self.lengths().iter().zip(self.strides()).rev() {
            offset += index % length * stride;
            index /= length;
        }
        offset
    }

    /// The offset of each element of a definite shape, in row-major order.
    pub(crate) fn offsets(&self) -> impl ExactSizeIterator<Item = usize> {
        (0..self.elements()).map(|index| self.offset_within(index))
    }

    /// Whether the shape describes one tensor in memory.
    #[inline]
    pub(crate) fn is_definite(&self) -> bool {
        !self.is_dynamic() && self.data_type() != DataType::Tuple
    }

    #[inline]
    pub(crate) fn require_definite(&self) -> Result<()> {
        ensure!(
            self.is_definite(),
            InvalidShape,
            "data needs a shape with definite lengths, and {self} is not one"
        );
        Ok(())
    }

    pub(crate) fn require_type<T: Element>(&self) -> Result<()> {
        ensure!(
            self.data_type() == T::DATA_TYPE,
            TypeMismatch,
            "the elements of {self} are not of type {}",
            T::DATA_TYPE
        );
        Ok(())
    }

    /// Checks that memory of this size can hold the tensor.
    #[inline]
    pub(crate) fn require_fits(&self, bytes: usize) -> Result<()> {
        self.require_definite()?;
        // A view with gaps may end before its buffer does.
        if bytes != self.bytes() && (bytes < self.bytes() || self.is_standard()) {
            let size = self.data_type().size();
            let (needed, given) = (self.bytes() / size, bytes as f64 / size as f64);
            bail!(
                InvalidShape,
                "the shape {self} needs {needed} elements, and the data has {given}"
            );
        }
        Ok(())
    }

    /// Whether two elements may share a place, as they do in a broadcast.
    pub(crate) fn may_overlap(&self) -> bool {
        let dimensions = self.strides().iter().zip(self.lengths());
        let mut dimensions: Vec<_> = dimensions.filter(|&(_, &length)| length > 1).collect();
        dimensions.sort_unstable();
        let mut reach = 0;
        self.elements() > 0
            && dimensions.into_iter().any(|(&stride, &length)| {
                let overlaps = stride <= reach;
                reach += stride * (length - 1);
                overlaps
            })
    }

    /// Whether both shapes, which have the same lengths, put every element in the same place.
    pub(crate) fn places_elements_like(&self, other: &Shape) -> bool {
        let mut dimensions = self
            .lengths()
            .iter()
            .zip(self.strides())
            .zip(other.strides());
        self.elements() == 0
            || dimensions.all(|((&length, ours), theirs)| length == 1 || ours == theirs)
    }

    /// Whether `given` has this shape's type, and lengths that it allows.
    pub(crate) fn admits(&self, given: &Shape) -> bool {
        let mut ranges = self.dynamic_dimensions().iter().zip(given.lengths());
        self.data_type() == given.data_type()
            && if self.is_dynamic() {
                self.rank() == given.rank()
                    && ranges.all(|(allowed, length)| allowed.range().contains(length))
            } else {
                self.lengths() == given.lengths()
            }
    }

    /// The same type and lengths in the standard layout.
    pub(crate) fn to_standard(&self) -> Result<Self> {
        Self::exact(
            self.data_type(),
            self.lengths(),
            &standard_strides(self.lengths()),
        )
    }
}

fn check_tensor(data_type: DataType, rank: usize) -> Result<()> {
    ensure!(
        data_type != DataType::Tuple,
        InvalidShape,
        "a tuple has no lengths; use `Shape::tuple`"
    );
    ensure!(
        rank <= MAX_RANK,
        InvalidShape,
        "a shape has at most {MAX_RANK} dimensions, not {rank}"
    );
    Ok(())
}

/// Saturates, and leaves it to `measure` to refuse.
fn standard_strides(lengths: &[usize]) -> Vec<usize> {
    let mut strides = vec![1_usize; lengths.len()];
    for index in (1..lengths.len()).rev() {
        strides[index - 1] = strides[index].saturating_mul(lengths[index]);
    }
    strides
}

/// The elements and the bytes, unless MIGraphX's unchecked arithmetic would overflow on them.
fn measure(data_type: DataType, lengths: &[usize], strides: &[usize]) -> Option<(usize, usize)> {
    let in_bytes = |count: usize| {
        count
            .checked_mul(data_type.size())
            .filter(|&n| isize::try_from(n).is_ok())
    };
    let (mut elements, mut span) = (1_usize, 1_usize);
    for (&length, &stride) in lengths.iter().zip(strides) {
        elements = elements.checked_mul(length.max(1))?;
        span = span.checked_add(length.saturating_sub(1).checked_mul(stride)?)?;
    }
    let (_, bytes) = (in_bytes(elements)?, in_bytes(span)?);
    Some(if lengths.is_empty() || lengths.contains(&0) {
        (0, 0)
    } else {
        (elements, bytes)
    })
}

/// Writes `f32[2, 3]`, `f32[1..=4, 3]`, `f32[3, 2] strides [1, 3]` or `(f32[2], i64[2])`.
impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn list<T: ToString>(items: &[T]) -> String {
            items
                .iter()
                .map(T::to_string)
                .collect::<Vec<_>>()
                .join(", ")
        }
        let data_type = self.data_type();
        f.pad(&match data_type {
            DataType::Tuple => format!("({})", list(self.members())),
            _ if self.is_dynamic() => format!("{data_type}[{}]", list(self.dynamic_dimensions())),
            _ if self.is_standard() => format!("{data_type}{:?}", self.lengths()),
            _ => format!(
                "{data_type}{:?} strides {:?}",
                self.lengths(),
                self.strides()
            ),
        })
    }
}

/// As `Display`, and with the strides of a standard shape, which equality compares too.
impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_standard() {
            write!(f, "{self} strides {:?}", self.strides())
        } else {
            write!(f, "{self}")
        }
    }
}
