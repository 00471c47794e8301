//! Vector integer and bitwise instructions.

use super::operation::{Operation, Shared, binary, bit_field, compute, position, ternary, unary};
use crate::interpreter::instruction::Instruction;
use crate::interpreter::value::{Value, has, lanes, mask};

pub(crate) fn find(name: &str, instruction: &Instruction) -> Option<Operation> {
    let name = name.strip_prefix("v_")?;
    if instruction.clamp {
        return saturating(name);
    }
    arithmetic(name)
        .or_else(|| with_carry(name))
        .or_else(|| bits(name))
        .or_else(|| match name.split_once('_')? {
            (stem, "u16") => ordering::<u16>(stem),
            (stem, "i16") => ordering::<i16>(stem),
            (stem, "u32") => ordering::<u32>(stem),
            (stem, "i32") => ordering::<i32>(stem),
            _ => None,
        })
}

fn u24(value: u32) -> u64 {
    (value & 0xff_ffff).into()
}

fn i24(value: i32) -> i64 {
    (value << 8 >> 8).into()
}

fn arithmetic(name: &str) -> Option<Operation> {
    Some(match name {
        "add_nc_u32" | "add_nc_i32" => binary(u32::wrapping_add),
        "sub_nc_u32" | "sub_nc_i32" => binary(u32::wrapping_sub),
        "subrev_nc_u32" => binary(|a, b: u32| b.wrapping_sub(a)),
        "add3_u32" => ternary(|a: u32, b, c| a.wrapping_add(b).wrapping_add(c)),
        "add_nc_u16" | "add_nc_i16" => binary(u16::wrapping_add),
        "sub_nc_u16" | "sub_nc_i16" => binary(u16::wrapping_sub),
        "subrev_nc_u16" => binary(|a, b: u16| b.wrapping_sub(a)),
        "mul_lo_u16" => binary(u16::wrapping_mul),
        "mad_u16" | "mad_i16" => ternary(|a: u16, b, c| a.wrapping_mul(b).wrapping_add(c)),
        "mad_u32_u16" => ternary(|a: u16, b: u16, c| (u32::from(a) * u32::from(b)).wrapping_add(c)),
        "mad_i32_i16" => ternary(|a: i16, b: i16, c| (i32::from(a) * i32::from(b)).wrapping_add(c)),
        "mul_lo_u32" => binary(u32::wrapping_mul),
        "mul_hi_u32" => binary(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        "mul_hi_i32" => binary(|a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        "mul_u32_u24" => binary(|a, b| (u24(a) * u24(b)) as u32),
        "mul_i32_i24" => binary(|a, b| (i24(a) * i24(b)) as i32),
        "mul_hi_u32_u24" => binary(|a, b| ((u24(a) * u24(b)) >> 32) as u32),
        "mul_hi_i32_i24" => binary(|a, b| ((i24(a) * i24(b)) >> 32) as i32),
        "mad_u32_u24" => ternary(|a, b, c: u32| c.wrapping_add((u24(a) * u24(b)) as u32)),
        "mad_i32_i24" => ternary(|a, b, c: i32| c.wrapping_add((i24(a) * i24(b)) as i32)),
        "sad_u32" => ternary(|a: u32, b, c| a.abs_diff(b).wrapping_add(c)),
        "sad_u16" => sum_of_differences(16),
        "sad_u8" => sum_of_differences(8),
        _ => return None,
    })
}

fn sum_of_differences(width: u32) -> Operation {
    ternary(move |a: u32, b: u32, c: u32| {
        let differences = (0..32 / width).map(|part| {
            bit_field(a, part * width, width).abs_diff(bit_field(b, part * width, width))
        });
        differences.fold(c, u32::wrapping_add)
    })
}

/// On an integer instruction, `clamp` means saturation.
fn saturating(name: &str) -> Option<Operation> {
    Some(match name {
        "add_nc_u32" => binary(u32::saturating_add),
        "add_nc_i32" => binary(i32::saturating_add),
        "add_nc_u16" => binary(u16::saturating_add),
        "add_nc_i16" => binary(i16::saturating_add),
        "sub_nc_u32" => binary(u32::saturating_sub),
        "sub_nc_i32" => binary(i32::saturating_sub),
        "sub_nc_u16" => binary(u16::saturating_sub),
        "sub_nc_i16" => binary(i16::saturating_sub),
        "subrev_nc_u32" => binary(|a, b: u32| b.saturating_sub(a)),
        "subrev_nc_u16" => binary(|a, b: u16| b.saturating_sub(a)),
        _ => return None,
    })
}

fn ordering<T: Value + Ord>(stem: &str) -> Option<Operation> {
    Some(match stem {
        "min" => binary(T::min),
        "max" => binary(T::max),
        "min3" => ternary(|a: T, b, c| a.min(b).min(c)),
        "max3" => ternary(|a: T, b, c| a.max(b).max(c)),
        "med3" => ternary(|a: T, b, c| a.min(b).max(a.max(b).min(c))),
        _ => return None,
    })
}

fn with_carry(name: &str) -> Option<Operation> {
    // The forms without a carry in have no third source, which reads as zero.
    Some(match name {
        "add_co_u32" | "add_co_ci_u32" => carry_chain(|a, b, carry| a + b + carry),
        "sub_co_u32" | "sub_co_ci_u32" => carry_chain(|a, b, borrow| a.wrapping_sub(b + borrow)),
        "subrev_co_u32" | "subrev_co_ci_u32" => {
            carry_chain(|a, b, borrow| b.wrapping_sub(a + borrow))
        }
        "mad_u64_u32" => {
            wide_multiply_add(|a: u32, b, c| (u64::from(a) * u64::from(b)).overflowing_add(c))
        }
        "mad_i64_i32" => wide_multiply_add(|a: i32, b, c| {
            // The scalar result is bit 64 of the sum: its true sign.
            let (sum, overflowed) = (i64::from(a) * i64::from(b)).overflowing_add(c);
            (sum, overflowed != (sum < 0))
        }),
        _ => return None,
    })
}

fn carry_chain(function: impl Fn(u64, u64, u64) -> u64 + Shared) -> Operation {
    compute(move |wave, instruction| {
        let (a, b) = (
            wave.source::<u32>(instruction, 0),
            wave.source::<u32>(instruction, 1),
        );
        let carries = wave.mask(&instruction.operands[3]);
        let wide =
            lanes(|lane| function(a[lane].into(), b[lane].into(), has(carries, lane).into()));
        wave.write(instruction, &lanes(|lane| wide[lane] as u32));
        wave.set_mask(
            &instruction.carry,
            mask(|lane| wide[lane] >> 32 != 0) & wave.written_lanes(instruction),
        );
    })
}

fn wide_multiply_add<T: Value, Wide: Value>(
    function: impl Fn(T, T, Wide) -> (Wide, bool) + Shared,
) -> Operation {
    compute(move |wave, instruction| {
        let (a, b, c) = (
            wave.source(instruction, 0),
            wave.source(instruction, 1),
            wave.source(instruction, 2),
        );
        let result = |lane: usize| function(a[lane], b[lane], c[lane]);
        wave.write(instruction, &lanes(|lane| result(lane).0));
        wave.set_mask(
            &instruction.carry,
            mask(|lane| result(lane).1) & wave.exec(),
        );
    })
}

fn joined(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

fn bits(name: &str) -> Option<Operation> {
    Some(match name {
        "mov_b32" => unary(|a: u32| a),
        "not_b32" => unary(|a: u32| !a),
        "and_b32" => binary(|a: u32, b: u32| a & b),
        "or_b32" => binary(|a: u32, b: u32| a | b),
        "xor_b32" => binary(|a: u32, b: u32| a ^ b),
        "xnor_b32" => binary(|a: u32, b: u32| !(a ^ b)),
        "or3_b32" => ternary(|a: u32, b: u32, c: u32| a | b | c),
        "xor3_b32" => ternary(|a: u32, b: u32, c: u32| a ^ b ^ c),
        "and_or_b32" => ternary(|a: u32, b: u32, c: u32| a & b | c),
        "xad_u32" => ternary(|a: u32, b: u32, c| (a ^ b).wrapping_add(c)),
        "lshlrev_b16" => binary(|shift: u16, a: u16| a.wrapping_shl(shift.into())),
        "lshrrev_b16" => binary(|shift: u16, a: u16| a.wrapping_shr(shift.into())),
        "ashrrev_i16" => binary(|shift: u16, a: i16| a.wrapping_shr(shift.into())),
        "lshlrev_b32" => binary(|shift, a: u32| a.wrapping_shl(shift)),
        "lshrrev_b32" => binary(|shift, a: u32| a.wrapping_shr(shift)),
        "ashrrev_i32" => binary(|shift, a: i32| a.wrapping_shr(shift)),
        "lshlrev_b64" => binary(|shift, a: u64| a.wrapping_shl(shift)),
        "lshrrev_b64" => binary(|shift, a: u64| a.wrapping_shr(shift)),
        "ashrrev_i64" => binary(|shift, a: i64| a.wrapping_shr(shift)),
        "lshl_add_u32" => ternary(|a: u32, shift, c| a.wrapping_shl(shift).wrapping_add(c)),
        "lshl_or_b32" => ternary(|a: u32, shift, c: u32| a.wrapping_shl(shift) | c),
        "add_lshl_u32" => ternary(|a: u32, b, shift| a.wrapping_add(b).wrapping_shl(shift)),
        "bfe_u32" => ternary(|a: u32, start, width: u32| bit_field(a, start, width & 31)),
        "bfe_i32" => ternary(|a: i32, start, width: u32| bit_field(a, start, width & 31)),
        "bfi_b32" => ternary(|chosen: u32, a: u32, b: u32| chosen & a | !chosen & b),
        "bfm_b32" => binary(|width, start| (1u32.wrapping_shl(width) - 1).wrapping_shl(start)),
        "bfrev_b32" => unary(u32::reverse_bits),
        "bcnt_u32_b32" => binary(|a: u32, b| a.count_ones().wrapping_add(b)),
        "ffbl_b32" => unary(|a: u32| position(a.trailing_zeros(), 32)),
        "ffbh_u32" => unary(|a: u32| position(a.leading_zeros(), 32)),
        "ffbh_i32" => unary(|a: i32| position((a ^ a >> 31).leading_zeros(), 32)),
        "alignbit_b32" => ternary(|a, b, shift: u32| (joined(a, b) >> (shift & 31)) as u32),
        "alignbyte_b32" => ternary(|a, b, shift: u32| (joined(a, b) >> (8 * (shift & 3))) as u32),
        "perm_b32" => ternary(|a, b, selectors: u32| {
            u32::from_le_bytes(
                selectors
                    .to_le_bytes()
                    .map(|selector| pick_byte(joined(a, b), selector)),
            )
        }),
        _ => return None,
    })
}

fn pick_byte(bytes: u64, selector: u8) -> u8 {
    match selector {
        0..8 => (bytes >> (8 * selector)) as u8,
        // The sign of one of the four halves.
        8..12 => ((bytes >> (16 * (selector - 8))) as i16 >> 15) as u8,
        12 => 0,
        _ => 0xff,
    }
}
