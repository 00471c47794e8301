//! Element types, as DLPack describes them.

use bytemuck::Pod;

/// An element type: DLPack's `DLDataType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct DataType {
    /// The `DLDataTypeCode`, such as 0 for signed integers and 2 for floats.
    pub code: u8,
    /// The bits of one number.
    pub bits: u8,
    /// The numbers in one element.
    pub lanes: u16,
}

/// A type that DLPack has a name for. Implement it on a wrapper for another, such as an fp8.
pub trait Element: Pod {
    /// Its description, whose bits and lanes give its size.
    const DATA_TYPE: DataType;
}

pub(super) const fn assert_size<T: Element>() {
    let DataType { bits, lanes, .. } = T::DATA_TYPE;
    let agree = bits as usize * lanes as usize == 8 * size_of::<T>();
    assert!(
        agree,
        "the bits and lanes of `DATA_TYPE` must give the type's size"
    );
}

macro_rules! elements {
    ($($code:literal: $($type:ty),*;)*) => {$($(
        impl Element for $type {
            const DATA_TYPE: DataType = DataType { code: $code, bits: 8 * size_of::<$type>() as u8, lanes: 1 };
        }
    )*)*};
}

elements! {
    0: i8, i16, i32, i64;
    1: u8, u16, u32, u64;
    2: f32, f64;
}

#[cfg(feature = "half")]
elements! {
    2: half::f16;
    4: half::bf16;
}
