//! Arguments to and from their C handles.

use std::ptr::NonNull;

use migraphx_sys::{const_migraphx_argument_t, migraphx_argument, migraphx_argument_t};

use super::storage::Storage;
use super::tensor::Argument;
use crate::error::{Result, bail};
use crate::ffi::{Owned, create, get, read};
use crate::value::Shape;

impl Argument<'static> {
    /// The pseudo-random values that MIGraphX's own tests use for this shape and seed.
    #[doc(alias = "migraphx_argument_generate")]
    pub fn generate(shape: &Shape, seed: u64) -> Result<Self> {
        shape.require_definite()?;
        if shape.elements() == 0 {
            return Self::zeros(shape);
        }
        let handle = shape.to_handle()?;
        // SAFETY: the shape is live and definite, and the result is in host memory.
        let generated =
            unsafe { create!(migraphx_argument_generate(handle.as_raw(), seed as usize)) }?;
        // SAFETY: as above.
        unsafe { Self::from_raw(generated.as_raw()) }
    }

    /// Copies a C argument, which stays the caller's.
    ///
    /// # Safety
    ///
    /// `raw` is a live argument whose data is in host memory, and nothing writes that meanwhile.
    pub unsafe fn from_raw(raw: const_migraphx_argument_t) -> Result<Self> {
        // SAFETY: the borrow ends with the copy.
        unsafe { Argument::borrow_raw(raw) }?.into_owned()
    }
}

impl<'a> Argument<'a> {
    /// # Safety
    ///
    /// As `from_raw`, for all of `'a`.
    pub(crate) unsafe fn borrow_raw(raw: const_migraphx_argument_t) -> Result<Self> {
        // SAFETY: the argument is live, and its data is as large as its shape says.
        unsafe {
            let shape = Shape::from_raw(get!(migraphx_argument_shape(raw))?)?;
            let bytes = data_of(raw, &shape)?.as_ref();
            Self::from_storage(shape, Storage::borrowed(bytes))
        }
    }

    /// Makes a C argument with a copy of the data, which the caller frees with
    /// `migraphx_argument_destroy`.
    pub fn to_raw(&self) -> Result<migraphx_argument_t> {
        Ok(self.to_handle(self.shape())?.0.into_raw())
    }

    /// A C argument that owns a copy of the elements, laid out as `layout`, which has the same type
    /// and lengths.
    pub(crate) fn to_handle(&self, layout: &Shape) -> Result<Owned<migraphx_argument>> {
        let shape = layout.to_handle()?;
        // SAFETY: the argument is new, and owns zeroed memory for its shape.
        unsafe {
            let handle = create!(migraphx_argument_create_empty(shape.as_raw()))?;
            self.copy_to(layout, data_of(handle.as_raw(), layout)?.as_mut());
            Ok(handle)
        }
    }
}

/// Where the data of a C argument lies.
///
/// # Safety
///
/// `raw` is a live argument, and `shape` is its shape.
#[inline]
pub(crate) unsafe fn data_of(
    raw: const_migraphx_argument_t,
    shape: &Shape,
) -> Result<NonNull<[u8]>> {
    if !shape.is_definite() {
        bail!(
            NotSupported,
            "the C API cannot read a result of shape {shape}; return a tuple's members with `get_tuple_elem`"
        );
    }
    if shape.bytes() == 0 {
        return Ok(NonNull::from(bytemuck::cast_slice_mut::<u64, u8>(&mut [])));
    }
    // SAFETY: the argument is live, and neither a tuple nor empty, on which the call would abort.
    match NonNull::new(unsafe { read!(migraphx_argument_buffer(raw)) }?) {
        Some(start) => Ok(NonNull::slice_from_raw_parts(start.cast(), shape.bytes())),
        None => bail!(
            NotSupported,
            "a result of shape {shape} has no data: it is an outline"
        ),
    }
}
