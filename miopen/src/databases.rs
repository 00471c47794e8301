//! Works around a crash in MIOpen's cache of its installed databases.
//!
//! The cache is keyed by path alone, and every database that is not installed has the empty path.
//! If a tuning database takes that entry first, a fusion plan is later looked up as if it had a
//! convolution, and one without reads outside its list of operations.

use std::ptr::null_mut;
use std::sync::Once;

use binding::{call, create};
use miopen_sys::{miopenFusionDirection_t, miopenHandle_t};

use crate::element::DataType;
use crate::error::Result;
use crate::tensor::TensorDescriptor;

/// Makes MIOpen open the database of fusion plans, if this crate has not done so in this process.
///
/// # Safety
/// `handle` is alive, no other thread is using it, and its device is current.
pub(crate) unsafe fn open_fusion_first(handle: miopenHandle_t) {
    static OPENED: Once = Once::new();
    // SAFETY: the caller vouches for the handle. The plan is meant to fail.
    OPENED.call_once(|| drop(unsafe { look_up_impossible_plan(handle) }));
}

/// The plan has a convolution, so the look-up is safe, and no kernel, so nothing is compiled.
///
/// # Safety
/// As for [`open_fusion_first`].
unsafe fn look_up_impossible_plan(handle: miopenHandle_t) -> Result<()> {
    let tensor = TensorDescriptor::new(DataType::F32, &[1; 4])?.to_raw()?;
    let (tensor, mut op) = (tensor.as_raw(), null_mut());
    // SAFETY: each pair of functions matches, the descriptors are alive, and `op` is a local.
    unsafe {
        let convolution = create!(
            miopenCreateConvolutionDescriptor(),
            miopenDestroyConvolutionDescriptor
        )?;
        let plan = create!(
            miopenCreateFusionPlan(miopenFusionDirection_t::miopenVerticalFusion, tensor),
            miopenDestroyFusionPlan
        )?;
        call!(miopenCreateOpConvForward(
            plan.as_raw(),
            &mut op,
            convolution.as_raw(),
            tensor
        ))?;
        for _ in 0..4 {
            call!(miopenCreateOpBiasForward(plan.as_raw(), &mut op, tensor))?;
        }
        call!(miopenCompileFusionPlan(handle, plan.as_raw()))
    }
}
