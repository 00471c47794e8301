//! The checks that MIOpen leaves out, and the reshaping that keeps it on paths that are right.

use binding::ensure;

use crate::element::DataType;
use crate::error::Result;
use crate::tensor::{RawTensorDescriptor, TensorDescriptor};

/// The types of most kernels. MIOpen would run some of them on other types as if those were `f32`.
pub(super) const FLOATS: &[DataType] = &[DataType::F32, DataType::F16];

#[inline]
pub(super) fn data_type(tensor: &TensorDescriptor, supported: &[DataType]) -> Result<()> {
    ensure!(
        supported.contains(&tensor.data_type()),
        NotSupported,
        "MIOpen has no kernel for {}; it has them for {}",
        tensor.data_type(),
        Vec::from_iter(supported.iter().map(DataType::to_string)).join(", ")
    );
    Ok(())
}

#[inline]
pub(super) fn packed(name: &str, tensor: &TensorDescriptor) -> Result<()> {
    ensure!(
        tensor.is_packed(),
        LayoutMismatch,
        "{name} is {tensor}, but must be packed; `transform` can copy it"
    );
    Ok(())
}

pub(super) fn contiguous(name: &str, tensor: &TensorDescriptor) -> Result<()> {
    ensure!(
        tensor.is_contiguous(),
        LayoutMismatch,
        "{name} is {tensor}, but must be contiguous; `transform` can copy it"
    );
    Ok(())
}

pub(super) fn contiguous_floats(name: &str, tensor: &TensorDescriptor) -> Result<()> {
    data_type(tensor, FLOATS)?;
    contiguous(name, tensor)
}

/// The same type and dimensions.
pub(super) fn shape(
    name: &str,
    tensor: &TensorDescriptor,
    expected: &TensorDescriptor,
) -> Result<()> {
    ensure!(
        tensor.data_type() == expected.data_type(),
        TypeMismatch,
        "{name} is {tensor}, but must be {expected}"
    );
    ensure!(
        tensor.lengths() == expected.lengths(),
        ShapeMismatch,
        "{name} is {tensor}, but must be {expected}"
    );
    Ok(())
}

/// The same type and dimensions, and each element in the same place.
#[inline]
pub(super) fn same(
    name: &str,
    tensor: &TensorDescriptor,
    expected: &TensorDescriptor,
) -> Result<()> {
    match tensor == expected {
        true => Ok(()),
        false => equivalent(name, tensor, expected),
    }
}

fn equivalent(name: &str, tensor: &TensorDescriptor, expected: &TensorDescriptor) -> Result<()> {
    shape(name, tensor, expected)?;
    let agrees = |axis: usize| {
        tensor.lengths()[axis] == 1 || tensor.strides()[axis] == expected.strides()[axis]
    };
    ensure!(
        tensor.is_empty() || (0..tensor.rank()).all(agrees),
        LayoutMismatch,
        "{name} is {tensor}, but must be {expected}; `transform` can copy it"
    );
    Ok(())
}

pub(super) fn axis(tensor: &TensorDescriptor, axis: usize) -> Result<()> {
    ensure!(
        axis < tensor.rank(),
        ShapeMismatch,
        "{tensor} has no axis {axis}"
    );
    Ok(())
}

/// A packed tensor as a contiguous one of three dimensions, with `axis` in the middle.
pub(super) fn around_axis(
    name: &str,
    tensor: &TensorDescriptor,
    axis: usize,
) -> Result<[usize; 3]> {
    self::axis(tensor, axis)?;
    packed(name, tensor)?;
    tensor.require_indexable()?;
    let len = tensor.lengths()[axis];
    let inner = if len == 1 {
        tensor.lengths()[axis..].iter().product()
    } else {
        tensor.strides()[axis]
    };
    Ok([tensor.len() / len / inner, len, inner])
}

/// The C descriptor of a contiguous tensor.
pub(super) fn raw(data_type: DataType, dims: &[usize]) -> Result<RawTensorDescriptor> {
    TensorDescriptor::new(data_type, dims)?.to_raw()
}
