//! Workarounds for defects of MIGraphX.

pub(crate) mod gpu_repairs;
pub(crate) mod loop_order;
