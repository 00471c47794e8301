//! A decoded instruction's operands and modifiers.

use super::value::{Value, WIDEST_WAVE};

/// Flat addresses in these 4 GiB windows mean LDS and scratch. No allocation lies so high.
pub(crate) const SHARED_APERTURE: u64 = 1 << 48;
pub(crate) const PRIVATE_APERTURE: u64 = 2 << 48;

/// The scalar registers with names, at their numbers in the encoding.
pub(crate) const FLAT_SCRATCH: usize = 102;
pub(crate) const VCC: usize = 106;
pub(crate) const M0: usize = 124;
pub(crate) const EXEC: usize = 126;
/// We number gfx90a's accumulators, of which there are as many, after the vector registers.
pub(crate) const FIRST_ACCUMULATOR: usize = 256;

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Place {
    /// `off` or `null`: reads as zero and ignores writes.
    #[default]
    Nowhere,
    Scalar(usize),
    Vector(usize),
    /// An inline integer, already sign-extended.
    Integer(u64),
    Float(f64),
    Literal(u64),
}

/// A byte or half of a register, chosen by SDWA or `op_sel`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Field {
    pub shift: u8,
    pub width: u8,
}

impl Field {
    pub(crate) const WHOLE: Self = Self {
        shift: 0,
        width: 32,
    };
    pub(crate) const LOW_HALF: Self = Self {
        shift: 0,
        width: 16,
    };
    pub(crate) const HIGH_HALF: Self = Self {
        shift: 16,
        width: 16,
    };

    pub(crate) fn mask(self) -> u32 {
        u32::MAX >> (32 - self.width) << self.shift
    }

    #[inline(always)]
    pub(crate) fn extract(self, bits: u32, is_signed: bool) -> u32 {
        let (top, down) = (bits << (32 - self.shift - self.width), 32 - self.width);
        if is_signed {
            (top as i32 >> down) as u32
        } else {
            top >> down
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Operand {
    pub place: Place,
    pub field: Option<Field>,
    pub sign_extend: bool,
    pub absolute: bool,
    pub negate: bool,
}

impl Operand {
    pub(crate) fn new(place: Place) -> Self {
        Self {
            place,
            ..Self::default()
        }
    }

    /// The number of its first register, or 0.
    pub(crate) fn register(&self) -> usize {
        match self.place {
            Place::Scalar(number) | Place::Vector(number) => number,
            _ => 0,
        }
    }

    pub(crate) fn is_plain(&self) -> bool {
        self.field.is_none() && !self.absolute && !self.negate
    }

    /// The value that the operand's modifiers make of a register's bits.
    #[inline(always)]
    pub(crate) fn modify<T: Value>(&self, bits: u64) -> T {
        let field = self.field.unwrap_or(Field::WHOLE);
        let bits = if T::BITS == 64 {
            bits
        } else {
            field.extract(bits as u32, self.sign_extend).into()
        };
        let sign_if = |flag: bool| u64::from(flag) << (T::BITS - 1);
        T::from_raw(bits & !sign_if(self.absolute) ^ sign_if(self.negate))
    }
}

/// What becomes of a destination's bits outside the written field.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unused {
    Zero,
    SignExtend,
    Preserve,
}

/// Data-parallel primitives: the first source comes from another lane.
#[derive(Clone)]
pub(crate) struct Dpp {
    /// The lane that each lane reads, if there is one.
    pub from: [Option<u8>; WIDEST_WAVE],
    /// The lanes that the row and bank masks let write.
    pub enabled: u64,
    /// A lane with no source reads zero, instead of not writing.
    pub zero_if_missing: bool,
    pub fetch_inactive: bool,
}

/// The modifiers of packed and mixed-precision instructions, with a bit for each source.
#[derive(Clone, Copy, Default)]
pub(crate) struct Halves {
    pub op_sel: u32,
    pub op_sel_hi: Option<u32>,
    pub neg_lo: u32,
    pub neg_hi: u32,
}

/// The fields that every instruction reads come first, to share cache lines.
#[derive(Clone, Default)]
#[repr(C)]
pub(crate) struct Instruction {
    /// No modifier applies to the sources or the result, which is the case worth a fast path.
    pub is_plain: bool,
    /// The first 32 bits of the encoding.
    pub word: u32,
    /// In the order of the assembly text, except that every vector ALU instruction is brought to
    /// the form `destination, sources...`.
    pub operands: [Operand; 4],
    /// The scalar result of a vector instruction that has two.
    pub carry: Operand,
    /// Set if not the whole destination is written.
    pub output: Option<(Field, Unused)>,
    /// A 16-bit result clears the rest of its register.
    pub clears_high_half: bool,
    pub factor: Option<f32>,
    pub clamp: bool,
    pub halves: Halves,
    pub dpp: Option<Box<Dpp>>,
    pub offset: i32,
    /// `offset0` and `offset1` of an LDS instruction with two addresses.
    pub offsets: [i32; 2],
    /// On an atomic: return the old value.
    pub glc: bool,
    /// On a buffer access: the address registers hold an index, an offset or both.
    pub idxen: bool,
    pub offen: bool,
}

impl Instruction {
    /// The 16-bit constant of a branch or an `s_*k_*` instruction.
    pub(crate) fn immediate(&self) -> i32 {
        (self.word as i16).into()
    }
}
