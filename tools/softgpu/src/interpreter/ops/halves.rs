//! Running an operation on 32 lanes for a wave of 64: first on its low half, then on its high half.

use super::operation::{Operation, access, compute};
use crate::interpreter::instruction::{FIRST_ACCUMULATOR, Instruction, M0, Place};
use crate::interpreter::value::has;
use crate::interpreter::wave::Wave;

pub(super) fn on_both(operation: Operation, instruction: &Instruction) -> Operation {
    let uses_accumulators = instruction
        .operands
        .iter()
        .any(|operand| matches!(operand.place, Place::Vector(FIRST_ACCUMULATOR..)));
    // A half with no active lane still clears its bits of a lane mask.
    let writes_a_mask = [instruction.operands[0], instruction.carry]
        .iter()
        .any(|operand| matches!(operand.place, Place::Scalar(_)));
    match operation {
        Operation::Nothing => Operation::Nothing,
        Operation::Compute(run) => compute(move |wave, instruction| {
            let both = |wave: &mut Wave, instruction: &Instruction| {
                wave.each_half(|half| {
                    if uses_accumulators {
                        half.add_accumulators();
                    }
                    if writes_a_mask || half.exec() != 0 {
                        run(half, instruction);
                    }
                })
            };
            if wave.indexed_operands == 0 {
                both(wave, instruction);
            } else if let Some(instruction) = indexed(wave, instruction) {
                both(wave, &instruction);
            }
        }),
        Operation::Access(run) => access(move |wave, instruction, memories| {
            let mut result = Ok(());
            wave.each_half(|half| {
                if uses_accumulators {
                    half.add_accumulators();
                }
                if result.is_ok() && half.exec() != 0 {
                    result = run(half, instruction, memories);
                }
            });
            result
        }),
    }
}

/// The instruction with M0 added to the registers that `s_set_gpr_idx_on` has named. Out of range,
/// a source is register 0, and there is no instruction for a destination.
#[cold]
fn indexed(wave: &Wave, instruction: &Instruction) -> Option<Instruction> {
    let mut instruction = instruction.clone();
    for (position, operand) in instruction.operands.iter_mut().enumerate() {
        // The mode has a bit for each source and then the destination.
        if let Place::Vector(number) = &mut operand.place
            && has(wave.indexed_operands, (position + 3) % 4)
        {
            let moved = Some(*number + (wave.scalars[M0] & 0xff) as usize);
            let moved = moved.filter(|&moved| moved < wave.vectors.len());
            *number = moved.or((position > 0).then_some(0))?;
        }
    }
    Some(instruction)
}

/// Saves the source that DPP moves between lanes, since the low half's result may overwrite it.
pub(super) fn with_shuffled_source(operation: Operation) -> Operation {
    let Operation::Compute(run) = operation else {
        return operation;
    };
    compute(move |wave, instruction| {
        wave.shuffled = wave.whole_vector(instruction.operands[1].register());
        run(wave, instruction);
    })
}
