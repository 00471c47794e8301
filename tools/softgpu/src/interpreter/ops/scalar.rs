//! The scalar ALU.

use super::operation::{Operation, Shared, bit_field, compute, position};
use crate::interpreter::instruction::{EXEC, Instruction, M0};
use crate::interpreter::value::Value;

pub(crate) fn find(name: &str, instruction: &Instruction) -> Option<Operation> {
    let name = name.strip_prefix("s_")?;
    arithmetic(name, instruction.immediate())
        .or_else(|| bits(name))
        .or_else(|| moves(name))
        .or_else(|| logic(name))
}

/// Takes two sources and SCC, and gives the destination and SCC.
fn with_scc<A: Value, B: Value, D: Value>(
    function: impl Fn(A, B, bool) -> (D, bool) + Shared,
) -> Operation {
    compute(move |wave, instruction| {
        let [destination, a, b, _] = &instruction.operands;
        let (result, scc) = function(wave.scalar(a), wave.scalar(b), wave.scc);
        wave.set_scalar(destination, result);
        wave.scc = scc;
    })
}

/// Leaves SCC alone.
fn plain<A: Value, B: Value, D: Value>(function: impl Fn(A, B) -> D + Shared) -> Operation {
    with_scc(move |a, b, scc| (function(a, b), scc))
}

fn plain_unary<A: Value, D: Value>(function: impl Fn(A) -> D + Shared) -> Operation {
    plain(move |a, _: u32| function(a))
}

/// Sets SCC if the result is not zero.
fn tested<A: Value, B: Value, D: Value>(function: impl Fn(A, B) -> D + Shared) -> Operation {
    with_scc(move |a, b, _| {
        let result = function(a, b);
        (result, result != D::default())
    })
}

fn tested_unary<A: Value, D: Value>(function: impl Fn(A) -> D + Shared) -> Operation {
    tested(move |a, _: u32| function(a))
}

/// Takes the first operand, the second and SCC, and gives the first operand and SCC.
fn in_place<D: Value, A: Value>(function: impl Fn(D, A, bool) -> (D, bool) + Shared) -> Operation {
    compute(move |wave, instruction| {
        let [destination, a, ..] = &instruction.operands;
        let (result, scc) = function(wave.scalar(destination), wave.scalar(a), wave.scc);
        wave.set_scalar(destination, result);
        wave.scc = scc;
    })
}

/// The low half of a sum or difference, and whether it carried or borrowed.
fn carried(wide: u64) -> (u32, bool) {
    (wide as u32, wide >> 32 != 0)
}

fn arithmetic(name: &str, constant: i32) -> Option<Operation> {
    let wide = u64::from;
    let shift_add =
        |shift: u32| with_scc(move |a: u32, b: u32, _| carried((wide(a) << shift) + wide(b)));
    Some(match name {
        "add_u32" => with_scc(|a: u32, b, _| a.overflowing_add(b)),
        "add_i32" => with_scc(|a: i32, b, _| a.overflowing_add(b)),
        "sub_u32" => with_scc(|a: u32, b, _| a.overflowing_sub(b)),
        "sub_i32" => with_scc(|a: i32, b, _| a.overflowing_sub(b)),
        "addc_u32" => {
            with_scc(move |a: u32, b: u32, carry| carried(wide(a) + wide(b) + u64::from(carry)))
        }
        "subb_u32" => with_scc(move |a: u32, b: u32, borrow| {
            carried(wide(a).wrapping_sub(wide(b) + u64::from(borrow)))
        }),
        "lshl1_add_u32" => shift_add(1),
        "lshl2_add_u32" => shift_add(2),
        "lshl3_add_u32" => shift_add(3),
        "lshl4_add_u32" => shift_add(4),
        "mul_i32" => plain(u32::wrapping_mul),
        "mul_hi_u32" => plain(move |a: u32, b: u32| ((wide(a) * wide(b)) >> 32) as u32),
        "mul_hi_i32" => plain(|a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        "min_u32" => with_scc(|a: u32, b, _| (a.min(b), a < b)),
        "min_i32" => with_scc(|a: i32, b, _| (a.min(b), a < b)),
        "max_u32" => with_scc(|a: u32, b, _| (a.max(b), a > b)),
        "max_i32" => with_scc(|a: i32, b, _| (a.max(b), a > b)),
        "abs_i32" => tested_unary(i32::wrapping_abs),
        "absdiff_i32" => tested(|a: i32, b| a.wrapping_sub(b).wrapping_abs()),
        "movk_i32" => plain_unary(move |_: u32| constant),
        "cmovk_i32" => in_place(move |old, _: u32, scc| (if scc { constant } else { old }, scc)),
        "addk_i32" => in_place(move |old: i32, _: u32, _| old.overflowing_add(constant)),
        "mulk_i32" => in_place(move |old: i32, _: u32, scc| (old.wrapping_mul(constant), scc)),
        _ => return None,
    })
}

fn bits(name: &str) -> Option<Operation> {
    Some(match name {
        "lshl_b32" => tested(u32::wrapping_shl),
        "lshl_b64" => tested(u64::wrapping_shl),
        "lshr_b32" => tested(u32::wrapping_shr),
        "lshr_b64" => tested(u64::wrapping_shr),
        "ashr_i32" => tested(i32::wrapping_shr),
        "ashr_i64" => tested(i64::wrapping_shr),
        "bfe_u32" => tested(|a: u32, b: u32| bit_field(a, b, b >> 16 & 127)),
        "bfe_i32" => tested(|a: i32, b: u32| bit_field(a, b, b >> 16 & 127)),
        "bfe_u64" => tested(|a: u64, b: u32| bit_field(a, b, b >> 16 & 127)),
        "bfe_i64" => tested(|a: i64, b: u32| bit_field(a, b, b >> 16 & 127)),
        "bfm_b32" => plain(|width, start| (1u32.wrapping_shl(width) - 1).wrapping_shl(start)),
        "bfm_b64" => plain(|width, start| (1u64.wrapping_shl(width) - 1).wrapping_shl(start)),
        "not_b32" => tested_unary(|a: u32| !a),
        "not_b64" => tested_unary(|a: u64| !a),
        "brev_b32" => plain_unary(u32::reverse_bits),
        "brev_b64" => plain_unary(u64::reverse_bits),
        "bcnt0_i32_b32" => tested_unary(u32::count_zeros),
        "bcnt0_i32_b64" => tested_unary(u64::count_zeros),
        "bcnt1_i32_b32" => tested_unary(u32::count_ones),
        "bcnt1_i32_b64" => tested_unary(u64::count_ones),
        "ff0_i32_b32" => plain_unary(|a: u32| position(a.trailing_ones(), 32)),
        "ff0_i32_b64" => plain_unary(|a: u64| position(a.trailing_ones(), 64)),
        "ff1_i32_b32" => plain_unary(|a: u32| position(a.trailing_zeros(), 32)),
        "ff1_i32_b64" => plain_unary(|a: u64| position(a.trailing_zeros(), 64)),
        "flbit_i32_b32" => plain_unary(|a: u32| position(a.leading_zeros(), 32)),
        "flbit_i32_b64" => plain_unary(|a: u64| position(a.leading_zeros(), 64)),
        "flbit_i32" => plain_unary(|a: i32| position((a ^ a >> 31).leading_zeros(), 32)),
        "flbit_i32_i64" => plain_unary(|a: i64| position((a ^ a >> 63).leading_zeros(), 64)),
        "sext_i32_i8" => plain_unary(|a: u32| i32::from(a as i8)),
        "sext_i32_i16" => plain_unary(|a: u32| i32::from(a as i16)),
        "bitset0_b32" => in_place(|old: u32, bit, scc| (old & !1u32.wrapping_shl(bit), scc)),
        "bitset0_b64" => in_place(|old: u64, bit, scc| (old & !1u64.wrapping_shl(bit), scc)),
        "bitset1_b32" => in_place(|old: u32, bit, scc| (old | 1u32.wrapping_shl(bit), scc)),
        "bitset1_b64" => in_place(|old: u64, bit, scc| (old | 1u64.wrapping_shl(bit), scc)),
        "bitcmp0_b32" => in_place(|a: u32, bit, _| (a, a.wrapping_shr(bit) & 1 == 0)),
        "bitcmp0_b64" => in_place(|a: u64, bit, _| (a, a.wrapping_shr(bit) & 1 == 0)),
        "bitcmp1_b32" => in_place(|a: u32, bit, _| (a, a.wrapping_shr(bit) & 1 == 1)),
        "bitcmp1_b64" => in_place(|a: u64, bit, _| (a, a.wrapping_shr(bit) & 1 == 1)),
        "pack_ll_b32_b16" => plain(|a: u32, b: u32| a & 0xffff | b << 16),
        "pack_lh_b32_b16" => plain(|a: u32, b: u32| a & 0xffff | b & !0xffff),
        "pack_hh_b32_b16" => plain(|a: u32, b: u32| a >> 16 | b & !0xffff),
        _ => return None,
    })
}

fn moves(name: &str) -> Option<Operation> {
    // M0 is added to the number of the source or of the destination.
    let relative = |words: usize, is_source: bool| {
        compute(move |wave, instruction| {
            let index = wave.scalars[M0] as usize;
            let from = instruction.operands[1].register() + if is_source { index } else { 0 };
            let to = instruction.operands[0].register() + if is_source { 0 } else { index };
            wave.scalars.copy_within(from..from + words, to);
        })
    };
    Some(match name {
        "mov_b32" => plain_unary(|a: u32| a),
        "mov_b64" => plain_unary(|a: u64| a),
        "cmov_b32" => in_place(|old: u32, a, scc| (if scc { a } else { old }, scc)),
        "cmov_b64" => in_place(|old: u64, a, scc| (if scc { a } else { old }, scc)),
        "cselect_b32" => with_scc(|a: u32, b, scc| (if scc { a } else { b }, scc)),
        "cselect_b64" => with_scc(|a: u64, b, scc| (if scc { a } else { b }, scc)),
        "movrels_b32" => relative(1, true),
        "movrels_b64" => relative(2, true),
        "movreld_b32" => relative(1, false),
        "movreld_b64" => relative(2, false),
        _ => return None,
    })
}

fn logic(name: &str) -> Option<Operation> {
    let (operator, form) = name.split_once('_')?;
    let function: fn(u64, u64) -> u64 = match operator {
        "and" => |a, b| a & b,
        "or" => |a, b| a | b,
        "xor" => |a, b| a ^ b,
        "andn1" => |a, b| !a & b,
        "andn2" => |a, b| a & !b,
        "orn1" => |a, b| !a | b,
        "orn2" => |a, b| a | !b,
        "nand" => |a, b| !(a & b),
        "nor" => |a, b| !(a | b),
        "xnor" => |a, b| !(a ^ b),
        _ => return None,
    };
    let narrow = move |a: u32, b: u32| function(a.into(), b.into()) as u32;
    let saves_old = form.starts_with("saveexec");
    Some(match form {
        "b32" => tested(narrow),
        "b64" => tested(function),
        "saveexec_b32" | "wrexec_b32" => compute(move |wave, instruction| {
            let old = wave.exec();
            let new = narrow(wave.scalar(&instruction.operands[1]), old);
            wave.set_scalar(&instruction.operands[0], if saves_old { old } else { new });
            wave.scalars[EXEC] = new;
            wave.scc = new != 0;
        }),
        "saveexec_b64" | "wrexec_b64" => compute(move |wave, instruction| {
            let old = wave.whole_exec();
            let new = function(wave.scalar(&instruction.operands[1]), old);
            wave.set_scalar(&instruction.operands[0], if saves_old { old } else { new });
            wave.set_whole_exec(new);
            wave.scc = new != 0;
        }),
        _ => return None,
    })
}
