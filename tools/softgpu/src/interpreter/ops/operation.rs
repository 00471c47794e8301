//! The form of an instruction's behaviour, and builders for the common shapes.

use super::address::Memories;
use crate::interpreter::instruction::Instruction;
use crate::interpreter::value::{Value, lanes};
use crate::interpreter::wave::Wave;

type Compute = dyn Fn(&mut Wave, &Instruction) + Send + Sync;
type Access = dyn Fn(&mut Wave, &Instruction, &mut Memories) -> Result<(), String> + Send + Sync;

pub(crate) enum Operation {
    Nothing,
    Compute(Box<Compute>),
    /// Touches memory, and so can fault.
    Access(Box<Access>),
}

/// A closure that all threads can keep.
pub(crate) trait Shared: Send + Sync + 'static {}
impl<T: Send + Sync + 'static> Shared for T {}

pub(crate) fn compute(run: impl Fn(&mut Wave, &Instruction) + Shared) -> Operation {
    Operation::Compute(Box::new(run))
}

pub(crate) fn access(
    run: impl Fn(&mut Wave, &Instruction, &mut Memories) -> Result<(), String> + Shared,
) -> Operation {
    Operation::Access(Box::new(run))
}

/// A vector instruction with one source. The closure's types choose the operands' types.
pub(crate) fn unary<A: Value, D: Value>(function: impl Fn(A) -> D + Shared) -> Operation {
    compute(move |wave, instruction| {
        let a = wave.source(instruction, 0);
        wave.write(instruction, &lanes(|lane| function(a[lane])));
    })
}

pub(crate) fn binary<A: Value, B: Value, D: Value>(
    function: impl Fn(A, B) -> D + Shared,
) -> Operation {
    compute(move |wave, instruction| {
        let (a, b) = (wave.source(instruction, 0), wave.source(instruction, 1));
        wave.write(instruction, &lanes(|lane| function(a[lane], b[lane])));
    })
}

pub(crate) fn ternary<A: Value, B: Value, C: Value, D: Value>(
    function: impl Fn(A, B, C) -> D + Shared,
) -> Operation {
    compute(move |wave, instruction| {
        let (a, b, c) = (
            wave.source(instruction, 0),
            wave.source(instruction, 1),
            wave.source(instruction, 2),
        );
        wave.write(
            instruction,
            &lanes(|lane| function(a[lane], b[lane], c[lane])),
        );
    })
}

/// `width` bits from bit `start`, extended as `T` is.
pub(crate) fn bit_field<T>(value: T, start: u32, width: u32) -> T
where
    T: Value + std::ops::Shl<u32, Output = T> + std::ops::Shr<u32, Output = T>,
{
    let start = start % T::BITS;
    match width.min(T::BITS - start) {
        0 => T::default(),
        width => value << (T::BITS - start - width) >> (T::BITS - width),
    }
}

/// The result of a search for a bit: its count of zeros, or -1 if there was none.
pub(crate) fn position(zeros: u32, bits: u32) -> u32 {
    if zeros == bits { u32::MAX } else { zeros }
}
