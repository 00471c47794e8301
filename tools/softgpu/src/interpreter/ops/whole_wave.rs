//! Instructions that reach any lane of the wave, and so run once for both halves of a wave of 64.

use super::operation::{Operation, Shared, compute};
use crate::interpreter::instruction::Instruction;
use crate::interpreter::value::{LANES, WIDEST_WAVE, lanes};
use crate::interpreter::wave::{State, Wave};

pub(crate) fn find(name: &str, instruction: &Instruction) -> Option<Operation> {
    let offset = instruction.offset as u32;
    Some(match name {
        "v_readfirstlane_b32" => compute(|wave, instruction| {
            read_lane(wave, instruction, wave.whole_exec().trailing_zeros())
        }),
        "v_readlane_b32" => compute(|wave, instruction| {
            read_lane(wave, instruction, wave.scalar(&instruction.operands[2]))
        }),
        "v_writelane_b32" => compute(|wave, instruction| {
            let [destination, value, lane, _] = &instruction.operands;
            let (value, lane) = (wave.scalar(value), wave.scalar(lane));
            *wave.lane(destination.register(), lane) = value;
        }),

        "ds_bpermute_b32" => permute(offset, |lane, addressed, active| {
            Some(addressed[lane]).filter(|from| active >> from & 1 == 1)
        }),
        "ds_permute_b32" => permute(offset, |lane, addressed, active| {
            (0..WIDEST_WAVE).rfind(|&from| active >> from & 1 == 1 && addressed[from] == lane)
        }),

        "ds_gws_barrier" => compute(|wave, instruction| {
            if let active @ 1.. = wave.whole_exec() {
                let others =
                    *wave.lane(instruction.operands[0].register(), active.trailing_zeros());
                wave.state = State::AtGridBarrier(others.saturating_add(1));
            }
        }),
        _ => return None,
    })
}

fn read_lane(wave: &mut Wave, instruction: &Instruction, lane: u32) {
    let value = *wave.lane(instruction.operands[1].register(), lane);
    wave.set_scalar(&instruction.operands[0], value);
}

/// `source` takes a lane, the lane that each one addresses, and EXEC. Without a source it reads zero.
fn permute(
    offset: u32,
    source: impl Fn(usize, &[usize; WIDEST_WAVE], u64) -> Option<usize> + Shared,
) -> Operation {
    compute(move |wave, instruction| {
        let [destination, addresses, data, _] =
            instruction.operands.map(|operand| operand.register());
        let (data, active, last) = (wave.whole_vector(data), wave.whole_exec(), wave.width() - 1);
        let addressed = wave
            .whole_vector(addresses)
            .map(|address| (address.wrapping_add(offset) as usize / 4) & last);
        wave.each_half(|half| {
            let first = half.half() * LANES;
            let values =
                lanes(|lane| source(first + lane, &addressed, active).map_or(0, |from| data[from]));
            half.set_vector(destination, half.exec(), &values);
        });
    })
}
