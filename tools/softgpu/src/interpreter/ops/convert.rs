//! Conversions. Like Rust's `as`, the hardware's saturate and take NaN to zero.

use super::operation::{Operation, binary, unary};
use crate::interpreter::instruction::Instruction;
use crate::interpreter::value::{Float, Value, f16};

pub(crate) fn find(name: &str, _: &Instruction) -> Option<Operation> {
    if name == "v_pack_b32_f16" {
        return Some(binary(pack::<f16>));
    }
    let byte = |index: u32| unary(move |a: u32| f32::from((a >> (8 * index)) as u8));
    Some(match name.strip_prefix("v_cvt_")? {
        "f32_f16" => unary(f16::to_f32),
        "f16_f32" => unary(f16::from_f32),
        "f32_f64" => unary(|a: f64| a as f32),
        "f64_f32" => unary(|a: f32| f64::from(a)),
        "f32_i32" => unary(|a: i32| a as f32),
        "f32_u32" => unary(|a: u32| a as f32),
        "f64_i32" => unary(|a: i32| f64::from(a)),
        "f64_u32" => unary(|a: u32| f64::from(a)),
        "f16_i16" => unary(|a: i16| f16::from_f32(a.into())),
        "f16_u16" => unary(|a: u16| f16::from_f32(a.into())),
        "i32_f32" => unary(|a: f32| a as i32),
        "u32_f32" => unary(|a: f32| a as u32),
        "i32_f64" => unary(|a: f64| a as i32),
        "u32_f64" => unary(|a: f64| a as u32),
        "i16_f16" => unary(|a: f16| a.to_f32() as i16),
        "u16_f16" => unary(|a: f16| a.to_f32() as u16),
        "flr_i32_f32" => unary(|a: f32| a.floor() as i32),
        "rpi_i32_f32" => unary(|a: f32| (a.widen() + 0.5).floor() as i32),
        "f32_ubyte0" => byte(0),
        "f32_ubyte1" => byte(1),
        "f32_ubyte2" => byte(2),
        "f32_ubyte3" => byte(3),
        "pkrtz_f16_f32" => binary(|a, b| pack(toward_zero(a), toward_zero(b))),
        "pk_u16_u32" => binary(|a: u32, b: u32| a.min(0xffff) | b.min(0xffff) << 16),
        "pk_i16_i32" => binary(|a: i32, b: i32| {
            pack(
                a.clamp(-0x8000, 0x7fff) as i16,
                b.clamp(-0x8000, 0x7fff) as i16,
            )
        }),
        _ => return None,
    })
}

pub(crate) fn pack<T: Value>(low: T, high: T) -> u32 {
    (low.to_raw() | high.to_raw() << 16) as u32
}

fn toward_zero(value: f32) -> f16 {
    let nearest = f16::from_f32(value);
    f16::from_bits(nearest.to_bits() - u16::from(nearest.to_f32().abs() > value.abs()))
}
