//! Device memory with a shape. A view is checked against its slice when it is made.

mod layout;
mod matrix;
mod vector;

use binding::ensure;

pub use layout::Layout;
pub(crate) use layout::Shape;
pub(crate) use matrix::Argument;
pub use matrix::{Matrix, MatrixMut, MatrixView};
pub use vector::{Vector, VectorMut, VectorView};

use crate::error::Result;

/// Kernels load a complex number whole, but Rust aligns it only as one of its parts.
#[inline]
fn require_aligned<T>(address: *mut T) -> Result<()> {
    ensure!(
        align_of::<T>() == size_of::<T>() || address.addr().is_multiple_of(size_of::<T>()),
        InvalidValue,
        "complex numbers must start at a multiple of {} bytes, but the slice is at {address:p}",
        size_of::<T>()
    );
    Ok(())
}
