//! The element types of tensors.

use half::{bf16, f16};
use miopen_sys::miopenDataType_t;

binding::data_types! {
    #[doc(alias = "miopenDataType_t")]
    pub enum DataType: miopenDataType_t {
        F16: f16 = miopenHalf,
        BF16: bf16 = miopenBFloat16,
        F32: f32 = miopenFloat,
        F64: f64 = miopenDouble,
        I8: i8 = miopenInt8,
        I32: i32 = miopenInt32,
        I64: i64 = miopenInt64,
    }
}
