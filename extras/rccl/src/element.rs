//! Element types.

use hip::half::{bf16, f16};
use rccl_sys::ncclDataType_t;

macro_rules! byte_floats {
    ($($name:ident: $exponent:literal),*) => {$(
        #[doc = concat!("The bits of an 8-bit float with ", $exponent, " bits of exponent.")]
        /// The device decides the encoding: FNUZ on gfx942, and OCP's elsewhere.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name(pub u8);

        // SAFETY: it is one byte, of any value.
        unsafe impl hip::Zeroable for $name {}
        // SAFETY: as for `Zeroable`.
        unsafe impl hip::Pod for $name {}
    )*};
}

byte_floats!(F8E4M3: 4, F8E5M2: 5);

binding::data_types! {
    #[doc(alias = "ncclDataType_t")]
    pub enum DataType: ncclDataType_t {
        I8: i8 = ncclInt8,
        U8: u8 = ncclUint8,
        I32: i32 = ncclInt32,
        U32: u32 = ncclUint32,
        I64: i64 = ncclInt64,
        U64: u64 = ncclUint64,
        F8E4M3: F8E4M3 = ncclFloat8e4m3,
        F8E5M2: F8E5M2 = ncclFloat8e5m2,
        F16: f16 = ncclFloat16,
        BF16: bf16 = ncclBfloat16,
        F32: f32 = ncclFloat32,
        F64: f64 = ncclFloat64,
    }
}
