//! A wave's registers, and reading and writing operands.

use super::instruction::{Dpp, EXEC, Field, Instruction, Operand, Place, Unused};
use super::value::{LANES, Lanes, Value, has, lanes, mask};
use crate::memory::GARBAGE;

/// Why a wave has stopped, for the scheduler to act on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum State {
    Running,
    /// Waiting for something that another wave or the host will do.
    Sleeping,
    AtBarrier,
    /// Waiting until this many workgroups have arrived.
    AtGridBarrier(u32),
    InterruptingHost,
    Trapped,
    Unimplemented(&'static str),
    Ended,
}

#[derive(Clone)]
#[repr(align(64))]
pub(crate) struct Register(pub Lanes<u32>);

#[derive(Clone)]
pub(crate) struct Wave {
    pub scalars: [u32; 128],
    pub vectors: Vec<Register>,
    pub scc: bool,
    /// While an instruction runs, the address of the next one.
    pub pc: u64,
    pub state: State,
    /// Each lane's private memory in turn.
    pub scratch: Vec<u8>,
}

impl Wave {
    pub(crate) fn new(vector_registers: usize, scratch_per_lane: usize) -> Self {
        let garbage = u32::from_ne_bytes([GARBAGE; 4]);
        Self {
            scalars: [garbage; 128],
            vectors: vec![Register([garbage; LANES]); vector_registers],
            scc: false,
            pc: 0,
            state: State::Ended,
            scratch: vec![GARBAGE; scratch_per_lane * LANES],
        }
    }

    pub(crate) fn exec(&self) -> u32 {
        self.scalars[EXEC]
    }

    pub(crate) fn vector(&self, number: usize) -> &Lanes<u32> {
        &self.vectors[number].0
    }

    /// An operand that is the same in all lanes.
    #[inline]
    pub(crate) fn scalar<T: Value>(&self, operand: &Operand) -> T {
        T::from_raw(self.scalar_bits::<T>(operand))
    }

    #[inline]
    fn scalar_bits<T: Value>(&self, operand: &Operand) -> u64 {
        match operand.place {
            Place::Scalar(number) if T::BITS == 64 => {
                u64::from(self.scalars[number]) | u64::from(self.scalars[number + 1]) << 32
            }
            Place::Scalar(number) => self.scalars[number].into(),
            Place::Integer(bits) => bits,
            Place::Literal(bits) => T::literal(bits),
            Place::Float(value) => T::inline_float(value),
            Place::Nowhere | Place::Vector(_) => 0,
        }
    }

    #[inline]
    pub(crate) fn set_scalar<T: Value>(&mut self, operand: &Operand, value: T) {
        if let Place::Scalar(number) = operand.place {
            self.scalars[number] = value.to_raw() as u32;
            if T::BITS == 64 {
                self.scalars[number + 1] = (value.to_raw() >> 32) as u32;
            }
        }
    }

    /// An operand in every lane, active or not.
    #[inline(never)]
    pub(crate) fn read<T: Value>(&self, operand: &Operand) -> Lanes<T> {
        let Place::Vector(number) = operand.place else {
            return [operand.modify(self.scalar_bits::<T>(operand)); LANES];
        };
        let low = self.vector(number);
        if T::BITS == 64 {
            let high = self.vector(number + 1);
            lanes(|lane| operand.modify(u64::from(low[lane]) | u64::from(high[lane]) << 32))
        } else if operand.is_plain() {
            lanes(|lane| T::from_raw(low[lane].into()))
        } else {
            lanes(|lane| operand.modify(low[lane].into()))
        }
    }

    /// Source `index` of a vector ALU instruction.
    #[inline(always)]
    pub(crate) fn source<T: Value>(&self, instruction: &Instruction, index: usize) -> Lanes<T> {
        let operand = &instruction.operands[index + 1];
        match operand.place {
            Place::Vector(number) if T::BITS == 32 && instruction.is_plain => {
                let register = self.vector(number);
                lanes(|lane| T::from_raw(register[lane].into()))
            }
            _ => self.read_source(instruction, index, operand),
        }
    }

    /// The same, with the modifiers of `operand` in place of its own.
    #[inline]
    pub(crate) fn read_source<T: Value>(
        &self,
        instruction: &Instruction,
        index: usize,
        operand: &Operand,
    ) -> Lanes<T> {
        match &instruction.dpp {
            Some(dpp) if index == 0 => self.read_shuffled(operand, dpp),
            _ => self.read(operand),
        }
    }

    fn dpp_source(&self, dpp: &Dpp, lane: usize) -> Option<usize> {
        dpp.from[lane]
            .map(usize::from)
            .filter(|&from| dpp.fetch_inactive || has(self.exec(), from))
    }

    #[inline(never)]
    fn read_shuffled<T: Value>(&self, operand: &Operand, dpp: &Dpp) -> Lanes<T> {
        let register = self.vector(operand.register());
        lanes(|lane| {
            operand.modify(
                self.dpp_source(dpp, lane)
                    .map_or(0, |from| register[from].into()),
            )
        })
    }

    /// The lanes in which a vector ALU instruction takes effect.
    #[inline]
    pub(crate) fn written_lanes(&self, instruction: &Instruction) -> u32 {
        instruction
            .dpp
            .as_ref()
            .map_or(self.exec(), |dpp| self.dpp_lanes(dpp))
    }

    #[inline(never)]
    fn dpp_lanes(&self, dpp: &Dpp) -> u32 {
        self.exec()
            & dpp.enabled
            & mask(|lane| dpp.zero_if_missing || self.dpp_source(dpp, lane).is_some())
    }

    /// Stores a vector ALU instruction's result.
    #[inline(always)]
    pub(crate) fn write<T: Value>(&mut self, instruction: &Instruction, values: &Lanes<T>) {
        if T::BITS == 32 && instruction.is_plain && self.exec() == u32::MAX {
            let number = instruction.operands[0].register();
            self.vectors[number].0 = lanes(|lane| values[lane].to_raw() as u32);
        } else if instruction.clamp || instruction.factor.is_some() {
            self.write_finished(instruction, values);
        } else {
            self.write_bits(instruction, values);
        }
    }

    #[inline(never)]
    fn write_finished<T: Value>(&mut self, instruction: &Instruction, values: &Lanes<T>) {
        let (factor, clamp) = (instruction.factor.unwrap_or(1.0), instruction.clamp);
        self.write_bits(
            instruction,
            &lanes(|lane| values[lane].finish(factor, clamp)),
        );
    }

    #[inline(never)]
    fn write_bits<T: Value>(&mut self, instruction: &Instruction, values: &Lanes<T>) {
        let (number, active) = (
            instruction.operands[0].register(),
            self.written_lanes(instruction),
        );
        let low = lanes(|lane| values[lane].to_raw() as u32);
        // On this architecture a 16-bit result leaves the register's other half alone.
        match instruction
            .output
            .or((T::BITS == 16).then_some((Field::LOW_HALF, Unused::Preserve)))
        {
            Some((field, unused)) => self.set_field(number, active, &low, field, unused),
            None => self.set_vector(number, active, &low),
        }
        if T::BITS == 64 {
            self.set_vector(
                number + 1,
                active,
                &lanes(|lane| (values[lane].to_raw() >> 32) as u32),
            );
        }
    }

    pub(crate) fn set_field(
        &mut self,
        number: usize,
        active: u32,
        values: &Lanes<u32>,
        field: Field,
        unused: Unused,
    ) {
        let old = self.vector(number);
        let kept = if unused == Unused::Preserve {
            !field.mask()
        } else {
            0
        };
        let low_bits = Field { shift: 0, ..field };
        let merged = lanes(|lane| {
            old[lane] & kept
                | low_bits.extract(values[lane], unused == Unused::SignExtend) << field.shift
        });
        self.set_vector(number, active, &merged);
    }

    #[inline]
    pub(crate) fn set_vector(&mut self, number: usize, active: u32, values: &Lanes<u32>) {
        let register = &mut self.vectors[number].0;
        *register = if active == u32::MAX {
            *values
        } else {
            lanes(|lane| {
                let chosen = u32::from(has(active, lane)).wrapping_neg();
                values[lane] & chosen | register[lane] & !chosen
            })
        };
    }
}
