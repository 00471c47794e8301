//! What each instruction does, after AMD's "RDNA 2 Instruction Set Architecture".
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
mod integer;
mod operation;
mod packed;
mod scalar;
mod transfer;

pub(crate) use address::Memories;
pub(crate) use operation::Operation;

use super::instruction::Instruction;

pub(crate) fn find(name: &str, instruction: &Instruction) -> Option<Operation> {
    let families = [
        control::find,
        scalar::find,
        compare::find,
        cross_lane::find,
        integer::find,
        convert::find,
        float::find,
        packed::find,
        atomic::find,
        transfer::find,
    ];
    families
        .into_iter()
        .find_map(|find| find(name, instruction))
}
