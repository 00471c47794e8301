//! Workarounds for defects of MIGraphX.
//!
//! Each file names its defect and the releases that have it. tests/safe/defects.rs shows each one
//! without its workaround, so a case that fails there means that MIGraphX has been mended. Those for
//! single ONNX nodes need no call of MIGraphX, and are in model-check/src/onnx/workarounds.

pub(crate) mod attention;
pub(crate) mod empty_copies;
pub(crate) mod empty_literals;
pub(crate) mod form;
pub(crate) mod host_fill;
pub(crate) mod host_operation;
pub(crate) mod instructions;
pub(crate) mod loop_order;
pub(crate) mod scratch_name;
pub(crate) mod sub_modules;
pub(crate) mod trivial_transposes;
pub(crate) mod written_inputs;
