//! A code object's instructions, each decoded when it first runs.

use std::sync::{Arc, OnceLock};

use super::disassembler::disassemble;
use super::instruction::Instruction;
use super::ops::{self, Operation};
use super::parse::parse;
use crate::arch::Arch;
use crate::memory::Allocation;

const LONGEST_INSTRUCTION: u64 = 20;
const WORDS_PER_PAGE: usize = 256;

/// Pages keep the table small for rocBLAS's code objects, of which little is ever run.
type Page = [OnceLock<Box<Decoded>>; WORDS_PER_PAGE];

#[repr(C, align(64))]
pub(crate) struct Decoded {
    pub operation: Operation,
    pub size: u64,
    pub instruction: Instruction,
    pub text: String,
}

pub(crate) struct Code {
    pub(super) arch: Arch,
    image: Arc<Allocation>,
    base: u64,
    pages: Vec<OnceLock<Box<Page>>>,
}

impl Code {
    pub(crate) fn new(image: Arc<Allocation>, arch: Arch) -> Self {
        let pages = (image.extent.size as usize).div_ceil(4 * WORDS_PER_PAGE);
        Self {
            arch,
            base: image.extent.base,
            image,
            pages: (0..pages).map(|_| OnceLock::new()).collect(),
        }
    }

    /// Up to `most` bytes from `address`: fewer at the end of the image, and none outside it.
    pub(super) fn bytes(&self, address: u64, most: u64) -> &[u8] {
        let offset = address.wrapping_sub(self.base).min(self.image.extent.size);
        let length = most.min(self.image.extent.size - offset);
        // SAFETY: the range is inside the image that we hold, and code is not written once loaded.
        unsafe {
            std::slice::from_raw_parts(self.image.host().add(offset as usize), length as usize)
        }
    }

    #[inline]
    pub(super) fn fetch(&self, address: u64) -> Result<&Decoded, String> {
        let word = (address.wrapping_sub(self.base) / 4) as usize;
        let page = self
            .pages
            .get(word / WORDS_PER_PAGE)
            .ok_or("the jump leaves the code object")?;
        let slot = &page.get_or_init(|| Box::new([const { OnceLock::new() }; WORDS_PER_PAGE]))
            [word % WORDS_PER_PAGE];
        if let Some(decoded) = slot.get() {
            return Ok(decoded);
        }
        let decoded = self.decode(address)?;
        Ok(slot.get_or_init(|| decoded))
    }

    #[cold]
    fn decode(&self, address: u64) -> Result<Box<Decoded>, String> {
        let bytes = self.bytes(address, LONGEST_INSTRUCTION);
        let word = u32::from_le_bytes(*bytes.first_chunk().ok_or("the code ends here")?);
        let (text, size) = disassemble(bytes, self.arch)
            .ok_or_else(|| format!("unknown instruction {word:#010x}"))?;
        let known = parse(&text, word, self.arch).and_then(|(name, instruction)| {
            Some((ops::find(name, &instruction, self.arch)?, instruction))
        });
        let (operation, instruction) =
            known.ok_or_else(|| format!("unknown instruction `{text}`"))?;
        Ok(Box::new(Decoded {
            operation,
            size,
            instruction,
            text,
        }))
    }
}
