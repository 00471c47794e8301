//! Reads an element of any type from its bytes.

use bytemuck::pod_read_unaligned as read;
use half::{bf16, f16};

use crate::value::DataType;

/// Exact for every type but the 64-bit integers. A packed pair of 4-bit floats gives its byte.
pub(super) fn to_f64(data_type: DataType, bytes: &[u8]) -> f64 {
    match data_type {
        DataType::F16 => f16::from_bits(read(bytes)).into(),
        DataType::BF16 => bf16::from_bits(read(bytes)).into(),
        DataType::F32 => read::<f32>(bytes).into(),
        DataType::F64 => read(bytes),
        DataType::U64 => read::<u64>(bytes) as f64,
        DataType::F8E5M2 => f16::from_bits(u16::from(bytes[0]) << 8).into(),
        DataType::F8E4M3Fn if bytes[0] & 0x7f == 0x7f => f64::NAN,
        DataType::F8E4M3Fnuz | DataType::F8E5M2Fnuz if bytes[0] == 0x80 => f64::NAN,
        DataType::F8E4M3Fn => small_float(bytes[0], 3, 7),
        DataType::F8E4M3Fnuz => small_float(bytes[0], 3, 8),
        DataType::F8E5M2Fnuz => small_float(bytes[0], 2, 16),
        _ => to_i64(data_type, bytes) as f64,
    }
}

/// Saturates, and gives NaN the smallest value so that no range of indices holds it.
pub(super) fn to_i64(data_type: DataType, bytes: &[u8]) -> i64 {
    match data_type {
        DataType::Bool | DataType::U8 | DataType::F4x2 | DataType::Tuple => bytes[0].into(),
        DataType::I8 => read::<i8>(bytes).into(),
        DataType::U16 => read::<u16>(bytes).into(),
        DataType::I16 => read::<i16>(bytes).into(),
        DataType::U32 => read::<u32>(bytes).into(),
        DataType::I32 => read::<i32>(bytes).into(),
        DataType::U64 => read::<u64>(bytes).try_into().unwrap_or(i64::MAX),
        DataType::I64 => read(bytes),
        _ => Some(to_f64(data_type, bytes))
            .filter(|float| !float.is_nan())
            .map_or(i64::MIN, |float| float.floor() as i64),
    }
}

/// Writes an integer that the integral type can hold.
pub(super) fn write_integer(value: i64, bytes: &mut [u8]) {
    let all = value.to_ne_bytes();
    let start = if cfg!(target_endian = "big") {
        all.len() - bytes.len()
    } else {
        0
    };
    bytes.copy_from_slice(&all[start..][..bytes.len()]);
}

fn small_float(byte: u8, mantissa_bits: u32, bias: i32) -> f64 {
    let exponent = i32::from((byte & 0x7f) >> mantissa_bits);
    let fraction = f64::from(byte % (1 << mantissa_bits)) / f64::from(1 << mantissa_bits);
    let significand = if exponent == 0 {
        fraction
    } else {
        1.0 + fraction
    };
    let magnitude = significand * 2_f64.powi(exponent.max(1) - bias);
    if byte & 0x80 == 0 {
        magnitude
    } else {
        -magnitude
    }
}
