//! The operations that take any strides: filling, scaling and copying.

use binding::{call, ensure};
use half::f16;

use super::operation::{Operand, Operation};
use super::require;
use super::scalar::scalar;
use crate::element::{DataType, Element};
use crate::error::Result;
use crate::handle::Handle;
use crate::tensor::{RawTensorDescriptor, TensorDescriptor, TensorView, TensorViewMut};

use DataType::{BF16, F16, F32, I8, I32};

/// Sets each element of `y`, which is `f32`, `f16`, `bf16`, `i32` or `i8`. Gaps are left alone.
#[doc(alias = "miopenSetTensor")]
pub fn fill<'a, T: Element>(
    handle: &Handle,
    y: impl Into<TensorViewMut<'a, T>>,
    value: T,
) -> Result<()> {
    let y = y.into();
    Operation::perform(handle, "fill", |operation| {
        require::data_type(y.descriptor(), &[F32, F16, BF16, I32, I8])?;
        let Some([shape]) = flatten([y.descriptor()])? else {
            return Ok(());
        };
        let value = Padded::new(value);
        // SAFETY: `shape` names the tensor's own elements, and the value has their type.
        operation.run([Operand::output("y", y)], |raw, [y]| unsafe {
            call!(miopenSetTensor(raw, shape.as_raw(), y, scalar(&value)))
        })
    })
}

/// Multiplies each element of `y`, which is `f32`, `f16` or `i32`.
#[doc(alias = "miopenScaleTensor")]
pub fn scale<'a, T: Element>(
    handle: &Handle,
    y: impl Into<TensorViewMut<'a, T>>,
    factor: T,
) -> Result<()> {
    let y = y.into();
    Operation::perform(handle, "scale", |operation| {
        require::data_type(y.descriptor(), &[F32, F16, I32])?;
        let Some([shape]) = flatten([y.descriptor()])? else {
            return Ok(());
        };
        let factor = Padded::new(factor);
        // SAFETY: `shape` names the tensor's own elements, and the factor has their type.
        operation.run([Operand::updated("y", y)], |raw, [y]| unsafe {
            call!(miopenScaleTensor(raw, shape.as_raw(), y, scalar(&factor)))
        })
    })
}

/// Copies `x` to `y`, which has the same dimensions and any strides: a change of layout, a
/// transposition, or a slice made contiguous. The type is `f32` or `f16`.
#[doc(alias = "miopenTransformTensor")]
pub fn transform<'a, T: Element>(
    handle: &Handle,
    x: impl Into<TensorView<'a, T>>,
    y: impl Into<TensorViewMut<'a, T>>,
) -> Result<()> {
    let (x, y) = (x.into(), y.into());
    Operation::perform(handle, "transform", |operation| {
        require::data_type(x.descriptor(), require::FLOATS)?;
        require::shape("y", y.descriptor(), x.descriptor())?;
        let Some([to, from]) = flatten([y.descriptor(), x.descriptor()])? else {
            return Ok(());
        };
        let (single, half, zero) = (
            Padded::new(1.0f32),
            Padded::new(f16::ONE),
            Padded::new(0u32),
        );
        let one = if T::DATA_TYPE == F16 {
            scalar(&half)
        } else {
            scalar(&single)
        };
        // SAFETY: each shape names its tensor's own elements, and the scalars have their type.
        operation.run(
            [Operand::input("x", x), Operand::output("y", y)],
            |raw, [x, y]| unsafe {
                call!(miopenTransformTensor(
                    raw,
                    one,
                    from.as_raw(),
                    x,
                    scalar(&zero),
                    to.as_raw(),
                    y
                ))
            },
        )
    })
}

/// A scalar with room after it, since MIOpen also reads these as `float` whatever their type.
#[repr(C, align(8))]
struct Padded<T>(T, [u8; 8]);

impl<T> Padded<T> {
    fn new(value: T) -> Self {
        Self(value, [0; 8])
    }
}

/// Tensors of the same dimensions in the first one's memory order, with neighbouring axes merged
/// wherever all of them allow it. `None` if there are no elements.
fn flatten<const N: usize>(
    tensors: [&TensorDescriptor; N],
) -> Result<Option<[RawTensorDescriptor; N]>> {
    let first = tensors[0];
    if first.is_empty() {
        return Ok(None);
    }
    for tensor in tensors {
        tensor.require_indexable()?;
    }
    let mut axes: Vec<(usize, [usize; N])> = Vec::new();
    for axis in first.memory_order() {
        let (dim, strides) = (
            first.lengths()[axis],
            tensors.map(|tensor| tensor.strides()[axis]),
        );
        ensure!(
            !strides.contains(&0),
            NotSupported,
            "MIOpen has no strides of 0; `TensorOp` can broadcast"
        );
        match axes.last_mut() {
            Some(outer) if outer.1 == strides.map(|stride| stride * dim) => {
                *outer = (outer.0 * dim, strides)
            }
            outer => {
                // MIOpen merges as well, but decides by a division that rounds down.
                let merges =
                    outer.is_some_and(|outer| (0..N).all(|n| outer.1[n] / strides[n] == dim));
                ensure!(
                    !merges,
                    NotSupported,
                    "MIOpen would take two axes of {tensors:?} for one; make the outer stride a multiple of the inner"
                );
                axes.push((dim, strides));
            }
        }
    }
    ensure!(
        axes.len() <= 5,
        NotSupported,
        "MIOpen walks at most 5 dimensions, fewer than {tensors:?} need"
    );

    let dims = Vec::from_iter(axes.iter().map(|axis| axis.0));
    let raw = (0..N).map(|n| {
        let strides = Vec::from_iter(axes.iter().map(|axis| axis.1[n]));
        TensorDescriptor::with_strides(first.data_type(), &dims, &strides)?.to_raw()
    });
    Ok(raw.collect::<Result<Vec<_>>>()?.try_into().ok())
}
