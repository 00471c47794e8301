//! Sums and products that stay in `f32` to the end.

use miopen_sys::miopenReduceTensorOp_t;

use super::kernels::{Axes, BLOCK, Kernels, grid};
use crate::error::Result;
use crate::ops::operation::{Operand, Operation};
use crate::tensor::TensorDescriptor;

/// Enough to fill a device.
const WANTED_BLOCKS: usize = 1024;
/// A thread takes this many values before another block is worth it.
const VALUES_PER_THREAD: usize = 16;

/// Reduces the axes of `input` that are 1 in `lengths`, with any operator that does not select.
///
/// # Safety
/// The first operand has the descriptor `input`, which has at most 6 dimensions and is `f32` or
/// `f16`. The second is of that type and contiguous, with as many elements as `lengths` make.
pub(in crate::ops) unsafe fn reduce(
    operation: &Operation<'_>,
    op: miopenReduceTensorOp_t,
    (input, lengths): (&TensorDescriptor, &[usize]),
    [x, y]: [Operand<'_>; 2],
) -> Result<()> {
    input.require_indexable()?;
    let axes = |reduced: bool| {
        let mut axes: Axes = [[1, 0]; 6];
        let chosen = (0..input.rank())
            .rev()
            .filter(|&axis| (lengths[axis] == 1) == reduced);
        for (slot, axis) in axes.iter_mut().zip(chosen) {
            *slot = [input.lengths()[axis] as u32, input.strides()[axis] as u32];
        }
        axes
    };
    let outputs: usize = lengths.iter().product();
    let count = input.len() / outputs;
    let parts = (WANTED_BLOCKS / outputs).clamp(1, count.div_ceil(BLOCK * VALUES_PER_THREAD));
    let sizes = [op.0 as usize, outputs, count, parts].map(|size| size as u32);

    let handle = operation.handle();
    let (kernels, stream) = (Kernels::get(handle, input.data_type())?, handle.stream());
    let mut workspace = handle.workspace(outputs * parts * size_of::<f32>())?;
    let operands = [x, y, Operand::scratch("the workspace", &mut *workspace)];
    // SAFETY: the types are those of kernels.hip, the axes name the input's own elements, the
    // workspace has a value for each part, and the caller vouches for the tensors.
    operation.run(operands, |_, pointers| unsafe {
        let tensors = pointers.map(|pointer| pointer.addr());
        let arguments = (tensors, sizes, axes(false), axes(true));
        kernels
            .reduce_parts
            .launch(stream, grid(outputs * parts), arguments)?;
        Ok(kernels
            .merge_parts
            .launch(stream, grid(outputs.div_ceil(BLOCK)), (tensors, sizes))?)
    })
}
