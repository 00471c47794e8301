//! Instructions on several small values in a register: packed math, dot products and mixed precision.

use super::convert::pack;
use super::float::{max, min};
use super::operation::{Operation, Shared, bit_field, compute, ternary};
use crate::interpreter::instruction::{Field, Instruction, Operand, Place, Unused};
use crate::interpreter::value::{Float, Lanes, Value, f16, has, lanes};
use crate::interpreter::wave::Wave;

pub(crate) fn find(name: &str, instruction: &Instruction) -> Option<Operation> {
    let saturates = instruction.clamp;
    Some(match name.strip_prefix("v_")? {
        "pk_add_f16" => pairs(|a: f16, b, _| f16::from_f32(a.to_f32() + b.to_f32())),
        "pk_mul_f16" => pairs(|a: f16, b, _| f16::from_f32(a.to_f32() * b.to_f32())),
        "pk_fma_f16" | "pk_fmac_f16" => pairs(f16::fma),
        "pk_min_f16" => pairs(|a: f16, b, _| min(a, b)),
        "pk_max_f16" => pairs(|a: f16, b, _| max(a, b)),
        "pk_add_u16" if saturates => pairs(|a: u16, b, _| a.saturating_add(b)),
        "pk_add_i16" if saturates => pairs(|a: i16, b, _| a.saturating_add(b)),
        "pk_sub_u16" if saturates => pairs(|a: u16, b, _| a.saturating_sub(b)),
        "pk_sub_i16" if saturates => pairs(|a: i16, b, _| a.saturating_sub(b)),
        "pk_add_u16" | "pk_add_i16" => pairs(|a: u16, b, _| a.wrapping_add(b)),
        "pk_sub_u16" | "pk_sub_i16" => pairs(|a: u16, b, _| a.wrapping_sub(b)),
        "pk_mul_lo_u16" => pairs(|a: u16, b, _| a.wrapping_mul(b)),
        "pk_mad_u16" | "pk_mad_i16" if !saturates => {
            pairs(|a: u16, b, c| a.wrapping_mul(b).wrapping_add(c))
        }
        "pk_min_u16" => pairs(|a: u16, b, _| a.min(b)),
        "pk_min_i16" => pairs(|a: i16, b, _| a.min(b)),
        "pk_max_u16" => pairs(|a: u16, b, _| a.max(b)),
        "pk_max_i16" => pairs(|a: i16, b, _| a.max(b)),
        "pk_lshlrev_b16" => pairs(|shift: u16, a, _| a.wrapping_shl(shift.into())),
        "pk_lshrrev_b16" => pairs(|shift: u16, a, _| a.wrapping_shr(shift.into())),
        "pk_ashrrev_i16" => pairs(|shift: i16, a, _| a.wrapping_shr(shift as u32)),

        "pk_add_f32" => float_pairs(|a, b, _| a + b),
        "pk_mul_f32" => float_pairs(|a, b, _| a * b),
        "pk_fma_f32" => float_pairs(f32::mul_add),
        "pk_mov_b32" => compute(|wave, instruction| {
            let [low, high] = [0, 1].map(|index| {
                let is_high = has(instruction.halves.op_sel, index);
                wave.read::<u32>(&word_of(instruction.operands[index + 1], is_high))
            });
            wave.write(instruction, &lanes(|lane| join(low[lane], high[lane])));
        }),

        "dot2_f32_f16" | "dot2c_f32_f16" => compute(float_dot),
        "dot2_i32_i16" | "dot2c_i32_i16" => integer_dot::<16, true>(saturates),
        "dot2_u32_u16" => integer_dot::<16, false>(saturates),
        "dot4_i32_i8" | "dot4c_i32_i8" => integer_dot::<8, true>(saturates),
        "dot4_u32_u8" => integer_dot::<8, false>(saturates),
        "dot8_i32_i4" | "dot8c_i32_i4" => integer_dot::<4, true>(saturates),
        "dot8_u32_u4" => integer_dot::<4, false>(saturates),

        "fma_mix_f32" => compute(|wave, instruction| {
            let [a, b, c] = mixed_sources(wave, instruction);
            wave.write(
                instruction,
                &lanes(|lane| a[lane].mul_add(b[lane], c[lane])),
            );
        }),
        "fma_mixlo_f16" => mixed_to_half(Field::LOW_HALF),
        "fma_mixhi_f16" => mixed_to_half(Field::HIGH_HALF),
        _ => return None,
    })
}

/// One half of a source's register or constant.
fn half_of(operand: Operand, is_high: bool) -> Operand {
    Operand {
        field: Some(if is_high {
            Field::HIGH_HALF
        } else {
            Field::LOW_HALF
        }),
        ..operand
    }
}

/// One register of a source's pair. A constant is the low one.
fn word_of(operand: Operand, is_high: bool) -> Operand {
    let place = match operand.place {
        place if !is_high => place,
        Place::Vector(number) => Place::Vector(number + 1),
        Place::Scalar(number) => Place::Scalar(number + 1),
        Place::Integer(bits) => Place::Integer(bits >> 32),
        _ => Place::Nowhere,
    };
    Operand { place, ..operand }
}

fn join<T: Value>(low: T, high: T) -> u64 {
    low.to_raw() | high.to_raw() << 32
}

/// What source `index` gives to the low or to the high operation.
fn packed_source<T: Value>(
    wave: &Wave,
    instruction: &Instruction,
    index: usize,
    for_high: bool,
) -> Lanes<T> {
    let halves = &instruction.halves;
    let (select, negate) = match for_high {
        true => (halves.op_sel_hi.unwrap_or(u32::MAX), halves.neg_hi),
        false => (halves.op_sel, halves.neg_lo),
    };
    let part_of = if T::BITS == 32 { word_of } else { half_of };
    let operand = Operand {
        negate: has(negate, index),
        ..part_of(instruction.operands[index + 1], has(select, index))
    };
    wave.read_source(instruction, index, &operand)
}

/// The results of the low and of the high operation.
fn both<T: Value>(
    wave: &Wave,
    instruction: &Instruction,
    function: impl Fn(T, T, T) -> T,
) -> [Lanes<T>; 2] {
    [false, true].map(|for_high| {
        let [a, b, c] =
            [0, 1, 2].map(|index| packed_source::<T>(wave, instruction, index, for_high));
        let results = lanes(|lane| function(a[lane], b[lane], c[lane]));
        if instruction.clamp {
            lanes(|lane| results[lane].finish(1.0, true))
        } else {
            results
        }
    })
}

fn pairs<T: Value>(function: impl Fn(T, T, T) -> T + Shared) -> Operation {
    compute(move |wave, instruction| {
        let [low, high] = both(wave, instruction, &function);
        wave.write(instruction, &lanes(|lane| pack(low[lane], high[lane])));
    })
}

fn float_pairs(function: impl Fn(f32, f32, f32) -> f32 + Shared) -> Operation {
    compute(move |wave, instruction| {
        let [low, high] = both(wave, instruction, &function);
        wave.write(instruction, &lanes(|lane| join(low[lane], high[lane])));
    })
}

fn float_dot(wave: &mut Wave, instruction: &Instruction) {
    let [low, high] = [false, true].map(|for_high| {
        let [a, b] = [0, 1].map(|index| packed_source::<f16>(wave, instruction, index, for_high));
        lanes(|lane| a[lane].widen() * b[lane].widen())
    });
    let addend = wave.read::<f32>(&Operand {
        negate: has(instruction.halves.neg_lo, 2),
        ..instruction.operands[3]
    });
    wave.write(
        instruction,
        &lanes(|lane| (low[lane] + high[lane] + addend[lane].widen()) as f32),
    );
}

fn integer_dot<const WIDTH: u32, const SIGNED: bool>(saturates: bool) -> Operation {
    let part = |value: u32, start: u32, width: u32| -> i64 {
        if SIGNED {
            bit_field(value as i32, start, width).into()
        } else {
            bit_field(value, start, width).into()
        }
    };
    let (least, most) = if SIGNED {
        (i32::MIN.into(), i32::MAX.into())
    } else {
        (0, u32::MAX.into())
    };
    ternary(move |a, b, addend| {
        let products = (0..32 / WIDTH)
            .map(|index| part(a, index * WIDTH, WIDTH) * part(b, index * WIDTH, WIDTH));
        let sum = part(addend, 0, 32) + products.sum::<i64>();
        (if saturates {
            sum.clamp(least, most)
        } else {
            sum
        }) as u32
    })
}

/// Here `op_sel_hi` says which sources are f16, and `op_sel` which half those are in.
fn mixed_sources(wave: &Wave, instruction: &Instruction) -> [Lanes<f32>; 3] {
    [0, 1, 2].map(|index| {
        let operand = instruction.operands[index + 1];
        if !has(instruction.halves.op_sel_hi.unwrap_or(0), index) {
            return wave.read(&operand);
        }
        let halves = wave.read::<f16>(&half_of(operand, has(instruction.halves.op_sel, index)));
        lanes(|lane| halves[lane].to_f32())
    })
}

fn mixed_to_half(field: Field) -> Operation {
    compute(move |wave, instruction| {
        let [a, b, c] = mixed_sources(wave, instruction);
        let result = |lane: usize| {
            f16::from_f32(
                a[lane]
                    .mul_add(b[lane], c[lane])
                    .finish(1.0, instruction.clamp),
            )
        };
        let results = lanes(|lane| result(lane).to_bits().into());
        wave.set_field(
            instruction.operands[0].register(),
            wave.exec(),
            &results,
            field,
            Unused::Preserve,
        );
    })
}
