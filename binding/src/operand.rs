//! Memory that a call touches.

use std::ffi::c_void;
use std::fmt::Display;
use std::ptr::null_mut;

use hip::{Access, DeviceSlice, DeviceSliceMut, Pod};

use crate::error::Refusal;

/// A slice that a call reads or writes, under the name that errors give it.
#[derive(Clone, Copy, Debug)]
pub struct Operand<'a> {
    pub(crate) name: &'static str,
    pub(crate) access: Option<Access<'a>>,
}

impl<'a> Operand<'a> {
    /// Reaches the library as a null pointer.
    pub const ABSENT: Self = Self {
        name: "",
        access: None,
    };

    /// An operand of any access.
    #[inline(always)]
    pub fn new(name: &'static str, access: Access<'a>) -> Self {
        let access = Some(access);
        Self { name, access }
    }

    /// The call reads `slice`.
    #[inline(always)]
    pub fn read<T: Pod>(name: &'static str, slice: impl Into<DeviceSlice<'a, T>>) -> Self {
        Self::new(name, Access::read(slice))
    }

    /// The call writes `slice`, and may read it too.
    #[inline(always)]
    pub fn write<T: Pod>(name: &'static str, slice: impl Into<DeviceSliceMut<'a, T>>) -> Self {
        Self::new(name, Access::write(slice))
    }

    /// The slice's address, or null if it is absent.
    #[inline(always)]
    pub fn as_ptr(&self) -> *mut c_void {
        self.access.map_or(null_mut(), |access| access.as_ptr())
    }
}

/// How many elements there are from the first to the last of an array whose axes are
/// `(length, stride)`, or `None` if that overflows.
///
/// ```
/// assert_eq!(binding::extent([(2, 10), (3, 1)]), Some(13));
/// assert_eq!(binding::extent([(usize::MAX, 2), (0, 1)]), Some(0));
/// assert_eq!(binding::extent([(usize::MAX, 2)]), None);
/// ```
#[inline]
pub fn extent(axes: impl IntoIterator<Item = (usize, usize)>) -> Option<usize> {
    let mut extent = Some(1usize);
    for (length, stride) in axes {
        let Some(last) = length.checked_sub(1) else {
            return Some(0);
        };
        extent = extent.and_then(|extent| extent.checked_add(last.checked_mul(stride)?));
    }
    extent
}

/// Refuses a slice of `len` elements for `what`, unless it holds the [`extent`].
///
/// # Errors
/// [`Refusal::BufferTooSmall`], or [`Refusal::TooLarge`] if the extent has overflowed.
#[inline]
pub fn require_extent(
    what: impl Display,
    extent: Option<usize>,
    len: usize,
) -> Result<(), Refusal> {
    #[cold]
    fn refuse(what: &dyn Display, extent: Option<usize>, len: usize) -> Refusal {
        match extent {
            Some(extent) => Refusal::BufferTooSmall(format!(
                "{what} needs {extent} elements, but the slice has {len}"
            )),
            None => Refusal::TooLarge(format!("{what} has more elements than there are addresses")),
        }
    }
    match extent {
        Some(extent) if extent <= len => Ok(()),
        _ => Err(refuse(&what, extent, len)),
    }
}
