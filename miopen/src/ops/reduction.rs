//! Reductions.

use binding::{call, create, ensure, int};
use miopen_sys::{
    miopenIndicesType_t, miopenNanPropagation_t, miopenReduceTensorIndices_t,
    miopenReduceTensorOp_t,
};

use super::operation::{Operand, Operation};
use super::scalar::{ONE, ZERO, scalar};
use super::{repairs, require};
use crate::element::{DataType, Element};
use crate::error::Result;
use crate::handle::Handle;
use crate::tensor::{TensorDescriptor, TensorView, TensorViewMut};

/// The most values that one block of MIOpen's reduces. Several hand on their results in the
/// input's type, where those of `f16` overflow.
const ONE_BLOCK: usize = 1024;

/// How a [`Reduction`] combines values.
#[doc(alias = "miopenReduceTensorOp_t")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ReduceOp {
    /// The sum.
    Sum,
    /// The product.
    Product,
    /// The smallest value.
    Min,
    /// The largest value.
    Max,
    /// The largest magnitude.
    AbsMax,
    /// The mean.
    Mean,
    /// The sum of the magnitudes.
    Norm1,
    /// The root of the sum of the squares.
    Norm2,
}

impl ReduceOp {
    fn as_raw(self) -> miopenReduceTensorOp_t {
        use miopenReduceTensorOp_t as Op;
        match self {
            Self::Sum => Op::MIOPEN_REDUCE_TENSOR_ADD,
            Self::Product => Op::MIOPEN_REDUCE_TENSOR_MUL,
            Self::Min => Op::MIOPEN_REDUCE_TENSOR_MIN,
            Self::Max => Op::MIOPEN_REDUCE_TENSOR_MAX,
            Self::AbsMax => Op::MIOPEN_REDUCE_TENSOR_AMAX,
            Self::Mean => Op::MIOPEN_REDUCE_TENSOR_AVG,
            Self::Norm1 => Op::MIOPEN_REDUCE_TENSOR_NORM1,
            Self::Norm2 => Op::MIOPEN_REDUCE_TENSOR_NORM2,
        }
    }

    fn selects(self) -> bool {
        matches!(self, Self::Min | Self::Max | Self::AbsMax)
    }
}

/// Combines the values along some axes of an `f32`, `f16` or `f64` tensor.
///
/// The input has up to 6 dimensions and any strides but 0. `f16` is summed in `f32`, and a NaN
/// anywhere makes the result NaN.
#[doc(
    alias = "miopenReduceTensorDescriptor_t",
    alias = "miopenSetReduceTensorDescriptor"
)]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reduction {
    op: ReduceOp,
    axes: Vec<usize>,
}

impl Reduction {
    /// Reduces along each of `axes`.
    pub fn new(op: ReduceOp, axes: &[usize]) -> Self {
        Self {
            op,
            axes: axes.to_vec(),
        }
    }

    /// The descriptor of `y` for this `x`: contiguous, with 1 for each reduced dimension.
    pub fn output(&self, x: &TensorDescriptor) -> Result<TensorDescriptor> {
        ensure!(
            !self.axes.is_empty(),
            InvalidValue,
            "a reduction needs at least one axis"
        );
        let mut dims = x.lengths().to_vec();
        for &axis in &self.axes {
            require::axis(x, axis)?;
            dims[axis] = 1;
        }
        TensorDescriptor::new(x.data_type(), &dims)
    }

    /// Computes `y`.
    #[doc(
        alias = "miopenReduceTensor",
        alias = "miopenGetReductionWorkspaceSize"
    )]
    pub fn apply<'a, T: Element>(
        &self,
        handle: &Handle,
        x: impl Into<TensorView<'a, T>>,
        y: impl Into<TensorViewMut<'a, T>>,
    ) -> Result<()> {
        self.reduce(handle, x.into(), y.into(), None)
    }

    /// Computes `y` for `Min`, `Max` or `AbsMax`, and where each value was found.
    ///
    /// `indices` has the dimensions of `y`. An index counts through the reduced axes in row-major
    /// order.
    #[doc(alias = "miopenGetReductionIndicesSize")]
    pub fn apply_with_indices<'a, T: Element>(
        &self,
        handle: &Handle,
        x: impl Into<TensorView<'a, T>>,
        y: impl Into<TensorViewMut<'a, T>>,
        indices: impl Into<TensorViewMut<'a, i32>>,
    ) -> Result<()> {
        self.reduce(handle, x.into(), y.into(), Some(indices.into()))
    }

    fn reduce<T: Element>(
        &self,
        handle: &Handle,
        x: TensorView<'_, T>,
        y: TensorViewMut<'_, T>,
        indices: Option<TensorViewMut<'_, i32>>,
    ) -> Result<()> {
        Operation::perform(handle, "reduction", |operation| {
            let (input, output) = (x.descriptor(), self.output(x.descriptor())?);
            require::data_type(input, &[DataType::F32, DataType::F16, DataType::F64])?;
            require::same("y", y.descriptor(), &output)?;
            ensure!(
                input.rank() <= 6,
                NotSupported,
                "MIOpen reduces at most 6 dimensions, fewer than {input} has"
            );
            // The kernels address their input by a 32-bit count of bytes.
            int("the size of x in bytes", input.extent() * size_of::<T>())?;

            let (mut index_mode, mut index_bytes) = (
                miopenReduceTensorIndices_t::MIOPEN_REDUCE_TENSOR_NO_INDICES,
                0,
            );
            if let Some(indices) = &indices {
                ensure!(
                    self.op.selects(),
                    InvalidValue,
                    "{:?} has no indices; only Min, Max and AbsMax do",
                    self.op
                );
                require::same(
                    "indices",
                    indices.descriptor(),
                    &TensorDescriptor::new(DataType::I32, output.lengths())?,
                )?;
                (index_mode, index_bytes) = (
                    miopenReduceTensorIndices_t::MIOPEN_REDUCE_TENSOR_FLATTENED_INDICES,
                    output.len() * size_of::<i32>(),
                );
            }
            let is_long = input.len() > ONE_BLOCK * output.len();
            if T::DATA_TYPE == DataType::F16 && !self.op.selects() && is_long {
                let (op, operands) = (
                    self.op.as_raw(),
                    [Operand::input("x", x), Operand::output("y", y)],
                );
                // SAFETY: the rank and both tensors were just checked.
                return unsafe {
                    repairs::reduce(operation, op, (input, output.lengths()), operands)
                };
            }
            let (accumulator, one, zero) = match T::DATA_TYPE {
                DataType::F64 => (DataType::F64, scalar(&1.0f64), scalar(&0.0f64)),
                _ => (DataType::F32, ONE, ZERO),
            };

            let (from, to) = (input.to_raw()?, output.to_raw()?);
            let (from, to, mut bytes) = (from.as_raw(), to.as_raw(), 0);
            // SAFETY: the functions are a pair, the descriptors are alive, and `bytes` is a local.
            let reduction = handle.bound.query(|raw| unsafe {
                let reduction = create!(
                    miopenCreateReduceTensorDescriptor(),
                    miopenDestroyReduceTensorDescriptor
                )?;
                call!(miopenSetReduceTensorDescriptor(
                    reduction.as_raw(),
                    self.op.as_raw(),
                    accumulator.as_raw(),
                    miopenNanPropagation_t::MIOPEN_PROPAGATE_NAN,
                    index_mode,
                    miopenIndicesType_t::MIOPEN_32BIT_INDICES
                ))?;
                call!(miopenGetReductionWorkspaceSize(
                    raw,
                    reduction.as_raw(),
                    from,
                    to,
                    &mut bytes
                ))?;
                Ok(reduction)
            })?;

            let mut workspace = handle.workspace(bytes)?;
            let indices = indices.map_or(Operand::ABSENT, |indices| {
                Operand::output("indices", indices)
            });
            let operands = [
                Operand::input("x", x),
                Operand::output("y", y),
                indices,
                Operand::scratch("the workspace", &mut *workspace),
            ];
            // SAFETY: the tensors have these descriptors, the other two have the sizes given, and
            // the scalars have the type that MIOpen reads for `T`.
            operation.run(operands, |raw, [x, y, indices, workspace]| unsafe {
                call!(miopenReduceTensor(
                    raw,
                    reduction.as_raw(),
                    indices,
                    index_bytes,
                    workspace,
                    bytes,
                    one,
                    from,
                    x,
                    zero,
                    to,
                    y
                ))
            })
        })
    }
}
