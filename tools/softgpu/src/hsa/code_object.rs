//! Loading an ELF code object into memory.

use std::collections::HashMap;
use std::sync::Arc;

use object::read::elf::ElfFile64;
use object::{
    LittleEndian, Object, ObjectSegment, ObjectSymbol, ObjectSymbolTable, RelocationFlags,
    RelocationTarget, SymbolKind,
};

use crate::arch::Arch;
use crate::counters::LIVE_CODE_OBJECTS;
use crate::interpreter::Code;
use crate::memory::{self, Allocation};

const R_AMDGPU_ABS64: u32 = 3;
const R_AMDGPU_RELATIVE64: u32 = 13;
/// Far above any real code object, so that a damaged size is an error and not a failed mapping.
const MAX_SIZE: u64 = 1 << 36;

type Error = Box<dyn std::error::Error>;

/// A variable, or a kernel's descriptor.
pub(crate) struct Symbol {
    pub name: String,
    pub address: u64,
    pub size: u64,
}

impl Symbol {
    pub(crate) fn kernel_name(&self) -> Option<&str> {
        self.name.strip_suffix(".kd")
    }
}

pub(crate) struct CodeObject {
    pub code: Arc<Code>,
    /// Never changed, because HIP holds their addresses as handles.
    pub symbols: Vec<Symbol>,
    image: Arc<Allocation>,
}

impl CodeObject {
    /// `externals` gives the addresses of the variables that the object only declares.
    pub(crate) fn load(
        bytes: &[u8],
        arch: Arch,
        externals: &HashMap<String, u64>,
    ) -> Result<Self, Error> {
        let elf = ElfFile64::<LittleEndian>::parse(bytes)?;
        // The low byte of the header's flags.
        if !arch.runs(bytes[48]) {
            return Err(format!("it is not for {}", arch.name()).into());
        }
        let size = elf
            .segments()
            .map(|segment| segment.address().saturating_add(segment.size()))
            .max();
        let size = size
            .filter(|size| *size <= MAX_SIZE)
            .ok_or("it has no loadable segments of a sensible size")?;
        let image = memory::register("code object", size as usize);
        LIVE_CODE_OBJECTS.add(1);
        let mut loaded = Self {
            code: Arc::new(Code::new(image.clone(), arch)),
            symbols: Vec::new(),
            image,
        };
        let base = loaded.image.extent.base;

        for segment in elf.segments() {
            loaded.write(segment.address(), segment.data()?)?;
        }
        for symbol in elf
            .dynamic_symbols()
            .filter(|symbol| symbol.kind() == SymbolKind::Data && !symbol.is_undefined())
        {
            if symbol.address().saturating_add(symbol.size()) > size {
                return Err("a symbol lies outside its segments".into());
            }
            loaded.symbols.push(Symbol {
                name: symbol.name()?.into(),
                address: base + symbol.address(),
                size: symbol.size(),
            });
        }
        for (offset, relocation) in elf.dynamic_relocations().into_iter().flatten() {
            let target = match (relocation.flags(), relocation.target()) {
                (RelocationFlags::Elf { r_type }, _) if r_type.0 == R_AMDGPU_RELATIVE64 => base,
                (RelocationFlags::Elf { r_type }, RelocationTarget::Symbol(index))
                    if r_type.0 == R_AMDGPU_ABS64 =>
                {
                    let symbol = elf
                        .dynamic_symbol_table()
                        .ok_or("it has no symbols")?
                        .symbol_by_index(index)?;
                    let name = symbol.name()?;
                    match symbol.is_undefined() {
                        true => *externals
                            .get(name)
                            .ok_or_else(|| format!("{name} is not defined"))?,
                        false => base.wrapping_add(symbol.address()),
                    }
                }
                (flags, _) => {
                    return Err(format!("the relocation {flags:?} is not implemented").into());
                }
            };
            loaded.write(
                offset,
                &target
                    .wrapping_add_signed(relocation.addend())
                    .to_le_bytes(),
            )?;
        }
        Ok(loaded)
    }

    fn write(&mut self, offset: u64, bytes: &[u8]) -> Result<(), Error> {
        if offset.saturating_add(bytes.len() as u64) > self.image.extent.size {
            return Err("it writes outside its segments".into());
        }
        // SAFETY: the range is inside the image, which nothing else uses until loading is done.
        unsafe {
            self.image
                .host()
                .add(offset as usize)
                .copy_from(bytes.as_ptr(), bytes.len())
        };
        Ok(())
    }
}

impl Drop for CodeObject {
    fn drop(&mut self) {
        memory::unregister(&self.image);
        LIVE_CODE_OBJECTS.subtract(1);
    }
}
