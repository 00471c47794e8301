//! What each instruction does, after AMD's instruction set manuals for RDNA 2 and CDNA 2.
//!
//! Each module has a `find` that knows one family of mnemonics. To add an instruction, add its arm.

mod address;
mod atomic;
mod compare;
mod control;
mod convert;
mod cross_lane;
mod division;
mod float;
mod halves;
mod integer;
mod operation;
mod packed;
mod scalar;
mod transfer;
mod whole_wave;

pub(crate) use address::Memories;
pub(crate) use operation::Operation;

use super::instruction::Instruction;
use super::value::LANES;
use crate::arch::Arch;

pub(crate) fn find(name: &str, instruction: &Instruction, arch: Arch) -> Option<Operation> {
    let for_the_wave = [control::find, scalar::find, whole_wave::find];
    let others = [
        compare::find,
        cross_lane::find,
        integer::find,
        convert::find,
        float::find,
        packed::find,
        atomic::find,
        transfer::find,
    ];
    if let Some(operation) = for_the_wave.iter().find_map(|find| find(name, instruction)) {
        return Some(operation);
    }
    let mut operation = others.iter().find_map(|find| find(name, instruction))?;
    if arch.wave_size() > LANES && !name.starts_with("s_") {
        operation = halves::on_both(operation, instruction);
    }
    if instruction.dpp.is_some() {
        operation = halves::with_shuffled_source(operation);
    }
    Some(operation)
}
