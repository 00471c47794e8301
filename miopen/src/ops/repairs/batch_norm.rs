//! Spatial batch normalisation of images whose number of positions is not a multiple of 4.
//!
//! One of MIOpen's training kernels reads four positions at once, and so takes the first values of
//! the next channel into its sums.

use std::ffi::c_void;

use super::kernels::{Kernels, grid};
use crate::element::DataType;
use crate::error::Result;
use crate::handle::Handle;

/// A contiguous tensor of such images.
#[derive(Clone, Copy, Debug)]
pub(in crate::ops) struct OddImages {
    data_type: DataType,
    /// The batch, the channels and the positions.
    dims: [u32; 3],
}

impl OddImages {
    /// The dimensions are those of a tensor that MIOpen can index.
    pub(in crate::ops) fn new(data_type: DataType, dims: [usize; 3]) -> Option<Self> {
        (dims[2] > 1 && !dims[2].is_multiple_of(4)).then(|| Self {
            data_type,
            dims: dims.map(|dim| dim as u32),
        })
    }

    /// MIOpen's forward kernel reads singly below this size. Its backward one never does, and a
    /// tuning database can choose that for any size.
    pub(in crate::ops) fn affect_the_forward_pass(&self) -> bool {
        self.dims[2] >= 4096
    }

    /// # Safety
    /// A running operation has declared the tensors, and they fit these images: `x`, the scale, the
    /// bias, the running mean and variance, `y`, and the saved means and inverse deviations.
    pub(in crate::ops) unsafe fn forward(
        self,
        handle: &Handle,
        tensors: [*mut c_void; 8],
        [momentum, epsilon]: [f64; 2],
    ) -> Result<()> {
        let kernel = &Kernels::get(handle, self.data_type)?.normalise;
        let tensors = tensors.map(|pointer| pointer.addr());
        let arguments = (tensors, self.dims, momentum as f32, epsilon as f32);
        // SAFETY: the types are those of kernels.hip, and the caller vouches for the tensors.
        Ok(unsafe { kernel.launch(handle.stream(), grid(self.dims[1] as usize), arguments) }?)
    }

    /// # Safety
    /// As for [`forward`](Self::forward), with `x`, the scale, `dy`, `dx`, the gradients of the scale
    /// and the bias, and what that saved.
    pub(in crate::ops) unsafe fn backward(
        self,
        handle: &Handle,
        tensors: [*mut c_void; 8],
    ) -> Result<()> {
        let kernel = &Kernels::get(handle, self.data_type)?.normalise_backward;
        let arguments = (tensors.map(|pointer| pointer.addr()), self.dims);
        // SAFETY: the types are those of kernels.hip, and the caller vouches for the tensors.
        Ok(unsafe { kernel.launch(handle.stream(), grid(self.dims[1] as usize), arguments) }?)
    }
}
