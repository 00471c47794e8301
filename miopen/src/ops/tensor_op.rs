//! Arithmetic on two tensors, with broadcasting.

use std::ffi::c_void;

use binding::{call, ensure};
use miopen_sys::{miopenHandle_t, miopenTensorOp_t};

use super::operation::{Operand, Operation};
use super::require;
use super::scalar::scalar;
use crate::element::Element;
use crate::error::Result;
use crate::handle::Handle;
use crate::tensor::{RawTensorDescriptor, TensorDescriptor, TensorView, TensorViewMut};

/// `c = op(scale_a * a, scale_b * b) + blend * c`, on packed `f32` or `f16` tensors.
///
/// `a` and `c` have the same dimensions and strides. `b` is broadcast as in NumPy: it may lack
/// leading dimensions, and any may be 1.
///
/// ```
/// use miopen::{Handle, Tensor, TensorOp};
///
/// let stream = hip::Stream::new(hip::Device::new(0)?)?;
/// let handle = Handle::new(&stream)?;
/// let mut weights = Tensor::from_slice(&stream, &[2], &[1.0f32, 2.0])?;
/// let gradient = Tensor::from_slice(&stream, &[2], &[4.0f32, -4.0])?;
///
/// TensorOp::add().scale_b(-0.25).apply_in_place(&handle, &mut weights, &gradient)?;
/// assert_eq!(weights.to_vec(&stream)?, [0.0, 3.0]);
/// # Ok::<(), miopen::Error>(())
/// ```
#[doc(alias = "miopenOpTensor")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TensorOp {
    op: miopenTensorOp_t,
    scale_a: f32,
    scale_b: f32,
    blend: f32,
}

/// The C descriptors of `a` and `c`, and of `b`.
struct Shapes {
    full: RawTensorDescriptor,
    broadcast: RawTensorDescriptor,
}

impl TensorOp {
    /// The sum.
    pub fn add() -> Self {
        Self::new(miopenTensorOp_t::miopenTensorOpAdd)
    }

    /// The product.
    pub fn mul() -> Self {
        Self::new(miopenTensorOp_t::miopenTensorOpMul)
    }

    /// The smaller one.
    pub fn min() -> Self {
        Self::new(miopenTensorOp_t::miopenTensorOpMin)
    }

    /// The larger one.
    pub fn max() -> Self {
        Self::new(miopenTensorOp_t::miopenTensorOpMax)
    }

    fn new(op: miopenTensorOp_t) -> Self {
        Self {
            op,
            scale_a: 1.0,
            scale_b: 1.0,
            blend: 0.0,
        }
    }

    /// The factor on `a`. The default is 1.
    #[must_use]
    pub fn scale_a(self, scale_a: f32) -> Self {
        Self { scale_a, ..self }
    }

    /// The factor on `b`. The default is 1.
    #[must_use]
    pub fn scale_b(self, scale_b: f32) -> Self {
        Self { scale_b, ..self }
    }

    /// The factor on what `c` held before. With the default, 0, that is not read.
    #[must_use]
    pub fn blend(self, blend: f32) -> Self {
        Self { blend, ..self }
    }

    /// Computes `c`.
    pub fn apply<'a, T: Element>(
        &self,
        handle: &Handle,
        a: impl Into<TensorView<'a, T>>,
        b: impl Into<TensorView<'a, T>>,
        c: impl Into<TensorViewMut<'a, T>>,
    ) -> Result<()> {
        let (a, b, c) = (a.into(), b.into(), c.into());
        Operation::perform(handle, "tensor operation", |operation| {
            require::same("c", c.descriptor(), a.descriptor())?;
            let Some(shapes) = Shapes::new(a.descriptor(), b.descriptor())? else {
                return Ok(());
            };
            let c = if self.blend == 0.0 {
                Operand::output("c", c)
            } else {
                Operand::updated("c", c)
            };
            // SAFETY: the shapes were made from these tensors.
            operation.run(
                [Operand::input("a", a), Operand::input("b", b), c],
                |raw, tensors| unsafe { self.call(raw, &shapes, tensors) },
            )
        })
    }

    /// Computes with `a` as `c`.
    pub fn apply_in_place<'a, T: Element>(
        &self,
        handle: &Handle,
        a: impl Into<TensorViewMut<'a, T>>,
        b: impl Into<TensorView<'a, T>>,
    ) -> Result<()> {
        let (a, b) = (a.into(), b.into());
        Operation::perform(handle, "tensor operation", |operation| {
            let Some(shapes) = Shapes::new(a.descriptor(), b.descriptor())? else {
                return Ok(());
            };
            // SAFETY: the shapes were made from these tensors. MIOpen's own bias call passes one
            // tensor as both `a` and `c`.
            operation.run(
                [Operand::updated("a", a), Operand::input("b", b)],
                |raw, [a, b]| unsafe { self.call(raw, &shapes, [a, b, a]) },
            )
        })
    }

    /// # Safety
    /// `handle` is alive, and the tensors have these shapes.
    unsafe fn call(
        &self,
        handle: miopenHandle_t,
        shapes: &Shapes,
        [a, b, c]: [*mut c_void; 3],
    ) -> Result<()> {
        let (full, broadcast) = (shapes.full.as_raw(), shapes.broadcast.as_raw());
        let [scale_a, scale_b, blend] = [&self.scale_a, &self.scale_b, &self.blend].map(scalar);
        // SAFETY: the scalars are floats for every type, and the caller vouches for the rest.
        unsafe {
            call!(miopenOpTensor(
                handle, self.op, scale_a, full, a, scale_b, broadcast, b, blend, full, c
            ))
        }
    }
}

impl Shapes {
    /// `None` if there are no elements.
    ///
    /// The kernels assume a last stride of 1, so the axes are put in memory order. Neighbours that
    /// are both broadcast, or both not, become one.
    fn new(a: &TensorDescriptor, b: &TensorDescriptor) -> Result<Option<Self>> {
        require::data_type(a, require::FLOATS)?;
        require::packed("a", a)?;
        let fits = b.rank() <= a.rank()
            && b.lengths()
                .iter()
                .rev()
                .zip(a.lengths().iter().rev())
                .all(|(&b, &a)| b == 1 || b == a);
        ensure!(
            fits,
            ShapeMismatch,
            "b is {b}, which cannot be broadcast to a, {a}"
        );
        if a.is_empty() {
            return Ok(None);
        }

        let (mut full, mut broadcast) = (Vec::new(), Vec::new());
        let (mut b_stride, mut previous) = (b.len(), None);
        for axis in a.memory_order() {
            let own = (axis + b.rank())
                .checked_sub(a.rank())
                .filter(|&own| b.lengths()[own] > 1);
            if previous.replace(own.is_some()) != Some(own.is_some()) {
                full.push(1);
                broadcast.push(1);
            }
            let (dim, last) = (a.lengths()[axis], full.len() - 1);
            full[last] *= dim;
            if let Some(own) = own {
                b_stride /= dim;
                broadcast[last] *= dim;
                ensure!(
                    b.strides()[own] == b_stride,
                    LayoutMismatch,
                    "b is {b}, but must be packed in the order of a, {a}; `transform` can copy it"
                );
            }
        }
        ensure!(
            full.len() <= 5,
            NotSupported,
            "MIOpen cannot broadcast {b} to {a}, which takes more than 5 dimensions"
        );
        let rank = full.len().max(4);
        full.resize(rank, 1);
        broadcast.resize(rank, 1);
        Ok(Some(Self {
            full: require::raw(a.data_type(), &full)?,
            broadcast: require::raw(a.data_type(), &broadcast)?,
        }))
    }
}
