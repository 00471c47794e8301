//! The argument type, and reading and writing its elements.

use std::fmt;

use super::numbers;
use super::storage::Storage;
use crate::error::{Result, ensure};
use crate::value::{DataType, Element, Shape};

/// A tensor in host memory: the input or the result of a run.
///
/// It borrows its data for `'a`, or owns it and is an `Argument<'static>`. A clone shares the data
/// until one of the two is changed. Arguments are equal if their types, lengths and values are,
/// whatever their strides.
///
/// ```
/// use migraphx::{Argument, DataType, Shape};
///
/// let data = [1_f32, 2., 3., 4., 5., 6.];
/// let transposed = Shape::with_strides(DataType::F32, &[3, 2], &[1, 3])?;
/// let argument = Argument::with_shape(&transposed, &data)?;
/// assert_eq!(argument.to_vec::<f32>()?, [1., 4., 2., 5., 3., 6.]);
/// assert!(argument.to_vec::<i32>().is_err());
/// # Ok::<(), migraphx::Error>(())
/// ```
#[derive(Clone)]
#[doc(
    alias = "migraphx_argument_equal",
    alias = "migraphx_argument_assign_to"
)]
pub struct Argument<'a> {
    shape: Shape,
    /// At least `shape.bytes()` long and aligned for the type. Each byte of a `bool` is 0 or 1.
    storage: Storage<'a>,
}

impl<'a> Argument<'a> {
    /// Borrows `data` as a row-major tensor with these lengths.
    #[doc(alias = "migraphx_argument_create")]
    pub fn from_slice<T: Element>(lengths: &[usize], data: &'a [T]) -> Result<Self> {
        Self::with_shape(&Shape::new(T::DATA_TYPE, lengths)?, data)
    }

    /// Borrows `data` as a tensor of this shape, which may have any strides.
    pub fn with_shape<T: Element>(shape: &Shape, data: &'a [T]) -> Result<Self> {
        shape.require_type::<T>()?;
        Self::from_storage(shape.clone(), Storage::borrowed(data))
    }

    /// Borrows `bytes` as a tensor of any type, in the machine's byte order. They are copied if
    /// they are not aligned for the type.
    pub fn from_bytes(shape: &Shape, bytes: &'a [u8]) -> Result<Self> {
        Self::from_storage(shape.clone(), Storage::borrowed(bytes))
    }

    #[inline]
    pub(crate) fn from_storage(shape: Shape, mut storage: Storage<'a>) -> Result<Self> {
        shape.require_fits(storage.get().len())?;
        if storage.get().as_ptr().addr() & (shape.data_type().size() - 1) != 0 {
            storage = storage.copy()?;
        }
        // MIGraphX computes with `bool` as a byte, so it can make other values.
        if shape.data_type() == DataType::Bool && storage.get().iter().any(|&byte| byte > 1) {
            storage
                .make_mut()?
                .iter_mut()
                .for_each(|byte| *byte = u8::from(*byte != 0));
        }
        Ok(Self { shape, storage })
    }

    /// The element type and the layout.
    #[doc(alias = "migraphx_argument_shape")]
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// The memory as it lies, which the shape's strides describe.
    #[doc(alias = "migraphx_argument_buffer")]
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.storage.get()[..self.shape.bytes()]
    }

    /// The elements, with no copy. It is an error if they are not of type `T`, or do not lie in
    /// row-major order; [`to_vec`](Self::to_vec) reads any layout.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        require_standard(&self.shape)?;
        self.memory()
    }

    /// The elements, to be changed. Data that is borrowed or shared is copied first.
    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T]> {
        require_standard(&self.shape)?;
        self.shape.require_type::<T>()?;
        let start = self.storage.make_mut()?.as_mut_ptr();
        // SAFETY: as in `memory`. A copy is aligned for any element.
        Ok(unsafe { std::slice::from_raw_parts_mut(start.cast(), self.shape.elements()) })
    }

    /// The memory as elements, which the shape's strides describe.
    pub(crate) fn memory<T: Element>(&self) -> Result<&[T]> {
        self.shape.require_type::<T>()?;
        let bytes = self.as_bytes();
        // SAFETY: `T` is the element type, so `from_storage` made sure of alignment and validity.
        Ok(unsafe {
            std::slice::from_raw_parts(bytes.as_ptr().cast(), bytes.len() / size_of::<T>())
        })
    }

    /// The elements in row-major order, whatever the strides. It is an error if they are not of
    /// type `T`.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        let memory = self.memory()?;
        if self.shape.is_standard() {
            return Ok(memory.to_vec());
        }
        self.collect(self.shape.offsets().map(|offset| memory[offset]))
    }

    /// The elements in row-major order, converted from any type, the 8-bit floats included.
    pub fn to_f64_vec(&self) -> Result<Vec<f64>> {
        let data_type = self.shape.data_type();
        ensure!(
            data_type != DataType::F4x2,
            TypeMismatch,
            "packed 4-bit floats can be read only as bytes"
        );
        self.collect(
            self.elements()
                .map(|element| numbers::to_f64(data_type, element)),
        )
    }

    /// A broadcast can have more elements than memory holds.
    fn collect<T>(&self, items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
        let mut all = Vec::new();
        ensure!(
            all.try_reserve_exact(items.len()).is_ok(),
            OutOfMemory,
            "cannot allocate a copy of {}",
            self.shape
        );
        all.extend(items);
        Ok(all)
    }

    /// An argument that owns its data, which is copied if it was borrowed.
    pub fn into_owned(self) -> Result<Argument<'static>> {
        Ok(Argument {
            shape: self.shape,
            storage: self.storage.into_owned()?,
        })
    }

    /// The bytes of each element, in row-major order.
    pub(crate) fn elements(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        let (bytes, size) = (self.as_bytes(), self.shape.data_type().size());
        self.shape
            .offsets()
            .map(move |offset| &bytes[offset * size..][..size])
    }

    /// The elements in row-major order, as MIGraphX takes them for indices.
    pub(crate) fn integers(&self) -> impl Iterator<Item = i64> {
        self.elements()
            .map(|element| numbers::to_i64(self.shape.data_type(), element))
    }

    /// Replaces each element of an integral type, given its position and its value.
    pub(crate) fn map_integers(&mut self, mut map: impl FnMut(usize, i64) -> i64) -> Result<()> {
        let data_type = self.shape.data_type();
        let bytes = self.storage.make_mut()?;
        for (position, offset) in self.shape.offsets().enumerate() {
            let element = &mut bytes[offset * data_type.size()..][..data_type.size()];
            let value = map(position, numbers::to_i64(data_type, element));
            numbers::write_integer(
                if data_type == DataType::Bool {
                    i64::from(value != 0)
                } else {
                    value
                },
                element,
            );
        }
        Ok(())
    }

    /// A copy that is laid out as `layout`, which has the same type and lengths.
    pub(crate) fn laid_out(&self, layout: &Shape) -> Result<Argument<'static>> {
        let storage = Storage::filled(layout.bytes(), |bytes| self.copy_to(layout, bytes))?;
        Argument::from_storage(layout.clone(), storage)
    }

    /// Copies the elements into memory laid out as `layout`, which has the same type and lengths.
    pub(crate) fn copy_to(&self, layout: &Shape, memory: &mut [u8]) {
        if self.shape.places_elements_like(layout) {
            return memory[..layout.bytes()].copy_from_slice(self.as_bytes());
        }
        for (element, offset) in self.elements().zip(layout.offsets()) {
            memory[offset * element.len()..][..element.len()].copy_from_slice(element);
        }
    }
}

impl Argument<'static> {
    /// Takes `data` as a row-major tensor with these lengths.
    pub fn from_vec<T: Element>(lengths: &[usize], data: Vec<T>) -> Result<Self> {
        Self::from_storage(Shape::new(T::DATA_TYPE, lengths)?, Storage::from_vec(data))
    }

    /// One element, with a [scalar](Shape::scalar) shape.
    pub fn scalar<T: Element>(value: T) -> Self {
        Self::from_vec(&[], vec![value]).expect("one element fits a scalar shape")
    }

    /// A tensor of zeros.
    #[doc(alias = "migraphx_argument_create_empty")]
    pub fn zeros(shape: &Shape) -> Result<Self> {
        shape.require_definite()?;
        Self::from_storage(shape.clone(), Storage::filled(shape.bytes(), |_| {})?)
    }
}

fn require_standard(shape: &Shape) -> Result<()> {
    ensure!(
        shape.is_standard(),
        InvalidShape,
        "{shape} is not in row-major order; read it with `to_vec`"
    );
    Ok(())
}

impl PartialEq<Argument<'_>> for Argument<'_> {
    fn eq(&self, other: &Argument<'_>) -> bool {
        let data_type = self.shape.data_type();
        let equal = |(ours, theirs): (&[u8], &[u8])| {
            if data_type.is_integral() {
                ours == theirs
            } else {
                numbers::to_f64(data_type, ours) == numbers::to_f64(data_type, theirs)
            }
        };
        self.shape.admits(&other.shape) && self.elements().zip(other.elements()).all(equal)
    }
}

/// Writes the shape and the first elements.
impl fmt::Debug for Argument<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 16;
        let data_type = self.shape.data_type();
        write!(f, "{} ", self.shape)?;
        let mut list = f.debug_list();
        for element in self.elements().take(SHOWN) {
            match data_type {
                DataType::F64 | DataType::U64 => list.entry(&numbers::to_f64(data_type, element)),
                _ if data_type.is_integral() => list.entry(&numbers::to_i64(data_type, element)),
                _ => list.entry(&(numbers::to_f64(data_type, element) as f32)),
            };
        }
        if self.shape.elements() > SHOWN {
            list.finish_non_exhaustive()
        } else {
            list.finish()
        }
    }
}
