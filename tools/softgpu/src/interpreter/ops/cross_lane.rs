//! Instructions that depend on the lane's number, or move data between registers or within 32 lanes.

use super::operation::{Operation, compute};
use crate::interpreter::instruction::{Instruction, M0};
use crate::interpreter::value::{LANES, Lanes, has, lanes, mask};

pub(crate) fn find(name: &str, instruction: &Instruction) -> Option<Operation> {
    let offset = instruction.offset as u32;
    Some(match name {
        "v_cndmask_b32" => compute(|wave, instruction| {
            let (a, b) = (
                wave.source::<u32>(instruction, 0),
                wave.source::<u32>(instruction, 1),
            );
            let condition = wave.mask(&instruction.operands[3]);
            wave.write(
                instruction,
                &lanes(|lane| {
                    if has(condition, lane) {
                        b[lane]
                    } else {
                        a[lane]
                    }
                }),
            );
        }),
        "v_mbcnt_lo_u32_b32" => count_lanes_below(0),
        "v_mbcnt_hi_u32_b32" => count_lanes_below(LANES),

        "v_permlane16_b32" => permute_rows(0),
        "v_permlanex16_b32" => permute_rows(16),

        "ds_swizzle_b32" if offset < 0xc000 => compute(move |wave, instruction| {
            let data = wave.source(instruction, 0);
            let values =
                lanes(|lane| if_active(wave.exec(), &data, swizzled(lane, offset as usize)));
            wave.write(instruction, &values);
        }),

        "v_swap_b32" => compute(|wave, instruction| {
            let [a, b] = [0, 1].map(|index| instruction.operands[index].register());
            let (old_a, old_b) = (*wave.vector(a), *wave.vector(b));
            wave.set_vector(a, wave.exec(), &old_b);
            wave.set_vector(b, wave.exec(), &old_a);
        }),
        "v_movrels_b32" => relative_move(true, false),
        "v_movreld_b32" => relative_move(false, true),
        "v_movrelsd_b32" => relative_move(true, true),
        _ => return None,
    })
}

/// Counts the bits for lower lanes than this one, in the part of a mask that starts at lane `first`.
fn count_lanes_below(first: usize) -> Operation {
    compute(move |wave, instruction| {
        let [bits, addend] = [0, 1].map(|index| wave.source::<u32>(instruction, index));
        let below = |lane: usize| (((1u64 << (LANES * wave.half() + lane)) - 1) >> first) as u32;
        let counts = lanes(|lane| {
            (bits[lane] & below(lane))
                .count_ones()
                .wrapping_add(addend[lane])
        });
        wave.write(instruction, &counts);
    })
}

fn if_active(exec: u32, data: &Lanes<u32>, lane: usize) -> u32 {
    if has(exec, lane) { data[lane] } else { 0 }
}

fn swizzled(lane: usize, pattern: usize) -> usize {
    if pattern & 0x8000 != 0 {
        lane & !3 | pattern >> (2 * (lane % 4)) & 3
    } else {
        ((lane & pattern | pattern >> 5) ^ pattern >> 10) % LANES
    }
}

/// Each lane picks from its own row of 16, or with `other_row` set from the other one.
fn permute_rows(other_row: usize) -> Operation {
    compute(move |wave, instruction| {
        let [destination, data, low, high] = &instruction.operands;
        let selectors =
            u64::from(wave.scalar::<u32>(high)) << 32 | u64::from(wave.scalar::<u32>(low));
        let from =
            |lane: usize| (lane & 16 ^ other_row) | (selectors >> (4 * (lane % 16))) as usize & 15;
        let (fetch_inactive, zero_if_missing) = (
            has(instruction.halves.op_sel, 0),
            has(instruction.halves.op_sel, 1),
        );
        let readable = if fetch_inactive {
            u32::MAX
        } else {
            wave.exec()
        };
        let values = lanes(|lane| if_active(readable, wave.vector(data.register()), from(lane)));
        let written = wave.exec() & mask(|lane| zero_if_missing || has(readable, from(lane)));
        wave.set_vector(destination.register(), written, &values);
    })
}

/// M0 is added to register numbers. Compilers may index out of range on a path whose result is
/// unused; the hardware then reads register 0 and drops the write.
fn relative_move(moves_source: bool, moves_destination: bool) -> Operation {
    compute(move |wave, instruction| {
        let [destination, source, ..] = &instruction.operands;
        let moved = |number: usize| {
            Some(wave.scalars[M0].wrapping_add(number as u32) as usize)
                .filter(|&number| number < wave.vectors.len())
        };
        let values = if moves_source {
            *wave.vector(moved(source.register()).unwrap_or(0))
        } else {
            wave.read(source)
        };
        if let Some(number) = if moves_destination {
            moved(destination.register())
        } else {
            Some(destination.register())
        } {
            wave.set_vector(number, wave.exec(), &values);
        }
    })
}
