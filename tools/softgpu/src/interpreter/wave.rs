//! A wave's registers, and reading and writing operands.

use super::instruction::{
    Dpp, EXEC, FIRST_ACCUMULATOR, Field, Instruction, Operand, Place, Unused,
};
use super::value::{LANES, Lanes, Value, WIDEST_WAVE, has, lanes, mask};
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

const FRESH: u32 = u32::from_ne_bytes([GARBAGE; 4]);

/// In a wave of 64, `vectors`, `scratch` and lane masks are those of the half whose turn it is.
/// Between instructions that is the low one.
#[derive(Clone)]
pub(crate) struct Wave {
    pub scalars: [u32; 128],
    pub vectors: Vec<Register>,
    pub scc: bool,
    is_high_half: bool,
    /// While an instruction runs, the address of the next one.
    pub pc: u64,
    pub state: State,
    /// Each lane's private memory in turn.
    pub scratch: Vec<u8>,
    other_half: Option<Half>,
    /// The mode of `s_set_gpr_idx_on`, or zero.
    pub indexed_operands: u32,
    /// The source of the DPP instruction that is running.
    pub shuffled: [u32; WIDEST_WAVE],
}

#[derive(Clone)]
struct Half {
    vectors: Vec<Register>,
    scratch: Vec<u8>,
    /// The low half's lane masks and their registers, which the high half may yet read as sources.
    unwritten_masks: Vec<(usize, u32)>,
}

impl Wave {
    pub(crate) fn new(width: usize, vector_registers: usize, scratch_per_lane: usize) -> Self {
        let vectors = vec![Register([FRESH; LANES]); vector_registers];
        let scratch = vec![GARBAGE; scratch_per_lane * LANES];
        Self {
            other_half: (width > LANES).then(|| Half {
                vectors: vectors.clone(),
                scratch: scratch.clone(),
                unwritten_masks: Vec::new(),
            }),
            scalars: [FRESH; 128],
            vectors,
            scc: false,
            is_high_half: false,
            pc: 0,
            state: State::Ended,
            scratch,
            indexed_operands: 0,
            shuffled: [0; WIDEST_WAVE],
        }
    }

    pub(crate) fn width(&self) -> usize {
        if self.other_half.is_some() {
            WIDEST_WAVE
        } else {
            LANES
        }
    }

    /// 0 or 1.
    pub(crate) fn half(&self) -> usize {
        self.is_high_half.into()
    }

    /// Gives each half its turn. A wave of 32 has one.
    #[inline]
    pub(crate) fn each_half(&mut self, mut run: impl FnMut(&mut Self)) {
        loop {
            run(self);
            let Some(other) = &mut self.other_half else {
                return;
            };
            std::mem::swap(&mut self.vectors, &mut other.vectors);
            std::mem::swap(&mut self.scratch, &mut other.scratch);
            self.is_high_half = !self.is_high_half;
            if !self.is_high_half {
                while let Some((number, bits)) = other.unwritten_masks.pop() {
                    self.scalars[number] = bits;
                }
                return;
            }
        }
    }

    pub(crate) fn add_accumulators(&mut self) {
        self.vectors
            .resize(2 * FIRST_ACCUMULATOR, Register([FRESH; LANES]));
    }

    pub(crate) fn exec(&self) -> u32 {
        self.scalars[EXEC + self.half()]
    }

    /// This half's bits of a lane mask.
    #[inline]
    pub(crate) fn mask(&self, operand: &Operand) -> u32 {
        match operand.place {
            Place::Scalar(number) => self.scalars[number + self.half()],
            _ => (self.scalar::<u64>(operand) >> (LANES * self.half())) as u32,
        }
    }

    #[inline]
    pub(crate) fn set_mask(&mut self, operand: &Operand, bits: u32) {
        if let Place::Scalar(number) = operand.place {
            match &mut self.other_half {
                Some(other) if !self.is_high_half => other.unwritten_masks.push((number, bits)),
                _ => self.scalars[number + self.half()] = bits,
            }
        }
    }

    /// All lanes' bits of the mask in scalar register `number`.
    #[inline]
    pub(crate) fn whole_mask(&self, number: usize) -> u64 {
        let high = self
            .other_half
            .as_ref()
            .map_or(0, |_| self.scalars[number + 1]);
        u64::from(self.scalars[number]) | u64::from(high) << LANES
    }

    pub(crate) fn whole_exec(&self) -> u64 {
        self.whole_mask(EXEC)
    }

    pub(crate) fn set_whole_exec(&mut self, bits: u64) {
        self.set_scalar(&Operand::new(Place::Scalar(EXEC)), bits);
    }

    /// A register in all lanes, with zeros past the end of the wave. Not for use in a half's turn.
    pub(crate) fn whole_vector(&self, number: usize) -> [u32; WIDEST_WAVE] {
        let mut values = [0; WIDEST_WAVE];
        values[..LANES].copy_from_slice(self.vector(number));
        if let Some(other) = &self.other_half {
            values[LANES..].copy_from_slice(&other.vectors[number].0);
        }
        values
    }

    /// A register in one lane, whose number wraps round. Not for use in a half's turn.
    pub(crate) fn lane(&mut self, number: usize, lane: u32) -> &mut u32 {
        let vectors = match &mut self.other_half {
            Some(other) if lane as usize & LANES != 0 => &mut other.vectors,
            _ => &mut self.vectors,
        };
        &mut vectors[number].0[lane as usize % LANES]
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
        dpp.from[LANES * self.half() + lane]
            .map(usize::from)
            .filter(|&from| dpp.fetch_inactive || self.whole_exec() >> from & 1 == 1)
    }

    #[inline(never)]
    fn read_shuffled<T: Value>(&self, operand: &Operand, dpp: &Dpp) -> Lanes<T> {
        lanes(|lane| {
            operand.modify(
                self.dpp_source(dpp, lane)
                    .map_or(0, |from| self.shuffled[from].into()),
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
            & (dpp.enabled >> (LANES * self.half())) as u32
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
        let high_half = if instruction.clears_high_half {
            Unused::Zero
        } else {
            Unused::Preserve
        };
        match instruction
            .output
            .or((T::BITS == 16).then_some((Field::LOW_HALF, high_half)))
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
