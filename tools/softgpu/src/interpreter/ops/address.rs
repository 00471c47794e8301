//! Where each lane of a memory instruction points.

use std::ptr::null_mut;

use crate::interpreter::instruction::{
    Instruction, Operand, PRIVATE_APERTURE, Place, SHARED_APERTURE,
};
use crate::interpreter::value::{LANES, Lanes, has, lanes, mask};
use crate::interpreter::wave::Wave;
use crate::memory::{Access, GARBAGE, View, Window};

/// LDS is handed out in blocks of this size.
const LDS_BLOCK: u32 = 512;
/// The widest access of one lane.
const WIDEST: usize = 16;

/// The memory that a workgroup reaches, besides its waves' scratch.
pub(crate) struct Memories {
    pub(super) global: View,
    /// Words, so that atomics are aligned.
    lds: Vec<u64>,
    /// What inactive and out-of-range lanes read, and where they write.
    zeros: [u64; WIDEST / 8],
    sink: [u64; WIDEST / 8],
}

impl Memories {
    pub(crate) fn new(device: usize, lds_size: u32) -> Self {
        let lds = vec![
            u64::from_ne_bytes([GARBAGE; 8]);
            lds_size.next_multiple_of(LDS_BLOCK) as usize / 8
        ];
        Self {
            global: View::new(device),
            lds,
            zeros: Default::default(),
            sink: Default::default(),
        }
    }

    pub(super) fn nowhere(&mut self, access: Access) -> *mut u8 {
        if access == Access::Write {
            self.sink.as_mut_ptr()
        } else {
            self.zeros.as_mut_ptr()
        }
        .cast()
    }

    /// Past the end of LDS the hardware reads zeros and drops writes, and rocBLAS relies on it.
    #[inline(always)]
    fn lds(&mut self, address: u32, size: u32) -> Option<*mut u8> {
        let fits = address as usize + size as usize <= 8 * self.lds.len();
        fits.then(|| {
            self.lds
                .as_mut_ptr()
                .cast::<u8>()
                .wrapping_add(address as usize)
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Space {
    Lds,
    Global,
    /// Global memory, LDS or scratch, by the address.
    Flat,
    Scratch,
    /// Through a descriptor: global memory with a range check, or scratch.
    Buffer,
}

impl Space {
    /// Splits a mnemonic into its space and the rest.
    pub(crate) fn of(name: &str) -> Option<(Self, &str)> {
        let (prefix, rest) = name.split_once('_')?;
        let spaces = [
            ("ds", Self::Lds),
            ("global", Self::Global),
            ("flat", Self::Flat),
            ("scratch", Self::Scratch),
            ("buffer", Self::Buffer),
        ];
        spaces
            .into_iter()
            .find(|(known, _)| *known == prefix)
            .map(|(_, space)| (space, rest))
    }
}

/// The operands of a memory instruction, by role.
#[derive(Clone, Copy)]
pub(crate) struct Roles {
    pub space: Space,
    address: Operand,
    /// The scalar base address, or a buffer's descriptor.
    base: Operand,
    /// A buffer's scalar offset.
    shift: Operand,
    /// The first registers of the result and of the data.
    pub result: usize,
    pub data: [usize; 2],
}

impl Roles {
    pub(crate) fn new(
        space: Space,
        instruction: &Instruction,
        has_result: bool,
        has_data: bool,
    ) -> Self {
        let result = instruction.operands[0].register();
        if space == Space::Buffer {
            let [_, address, base, shift] = instruction.operands;
            return Self {
                space,
                address,
                base,
                shift,
                result,
                data: [result; 2],
            };
        }
        let mut rest = instruction.operands.into_iter().skip(has_result.into());
        let mut next = || rest.next().unwrap_or_default();
        let address = next();
        let data = if has_data { next().register() } else { 0 };
        // Here LDS has its second data operand.
        let base = next();
        Self {
            space,
            address,
            base,
            shift: Operand::default(),
            result,
            data: [data, base.register()],
        }
    }

    /// Each lane's host pointer to `size` bytes, `offset` bytes from its address. They are valid
    /// until the view is refreshed.
    pub(crate) fn locate(
        &self,
        wave: &mut Wave,
        instruction: &Instruction,
        memories: &mut Memories,
        (offset, size): (i32, u32),
        access: Access,
    ) -> Result<Lanes<*mut u8>, String> {
        let (nowhere, exec) = (memories.nowhere(access), wave.exec());
        let mut pointers = [null_mut(); LANES];
        if self.space == Space::Lds {
            let addresses = wave.vector(self.address.register());
            for (lane, pointer) in pointers.iter_mut().enumerate() {
                *pointer = memories
                    .lds(addresses[lane].wrapping_add_signed(offset), size)
                    .filter(|_| has(exec, lane))
                    .unwrap_or(nowhere);
            }
            return Ok(pointers);
        }

        let (addresses, active) = self.flat_addresses(wave, instruction, offset, size);
        let mut window = Window::default();
        for (lane, pointer) in pointers.iter_mut().enumerate() {
            let address = addresses[lane];
            *pointer = match address & !0xffff_ffff {
                _ if !has(active, lane) => nowhere,
                SHARED_APERTURE if self.space == Space::Flat => {
                    memories.lds(address as u32, size).unwrap_or(nowhere)
                }
                PRIVATE_APERTURE if self.space != Space::Global => {
                    scratch(wave, lane, address as u32, size, access)?
                }
                _ => memories
                    .global
                    .translate(&mut window, address, size.into(), access)?,
            };
        }
        Ok(pointers)
    }

    /// Each lane's address in the flat space, and the lanes that make the access.
    fn flat_addresses(
        &self,
        wave: &Wave,
        instruction: &Instruction,
        offset: i32,
        size: u32,
    ) -> (Lanes<u64>, u32) {
        let addresses = match (self.space, self.base.place) {
            (Space::Buffer, _) => {
                return self.buffer_addresses(wave, instruction, offset as u32, size);
            }
            (Space::Scratch, _) => private(
                &wave.read(&self.address),
                wave.scalar::<u32>(&self.base).wrapping_add_signed(offset),
            ),
            (_, Place::Scalar(_)) => {
                let (base, offsets) = (
                    wave.scalar::<u64>(&self.base),
                    wave.vector(self.address.register()),
                );
                lanes(|lane| {
                    base.wrapping_add(offsets[lane].into())
                        .wrapping_add_signed(offset.into())
                })
            }
            _ => {
                let addresses = wave.read::<u64>(&self.address);
                lanes(|lane| addresses[lane].wrapping_add_signed(offset.into()))
            }
        };
        (addresses, wave.exec())
    }

    fn buffer_addresses(
        &self,
        wave: &Wave,
        instruction: &Instruction,
        offset: u32,
        size: u32,
    ) -> (Lanes<u64>, u32) {
        let descriptor = &wave.scalars[self.base.register()..][..4];
        let base = u64::from(descriptor[0]) | u64::from(descriptor[1] & 0xffff) << 32;
        let (stride, is_swizzled, records) = (
            descriptor[1] >> 16 & 0x3fff,
            has(descriptor[1], 31),
            descriptor[2],
        );
        let shift = wave.scalar::<u32>(&self.shift);
        let register = |is_used: bool, index: usize| {
            if is_used {
                *wave.vector(self.address.register() + index)
            } else {
                [0; LANES]
            }
        };
        let (indices, offsets) = (
            register(instruction.idxen, 0),
            register(instruction.offen, instruction.idxen.into()),
        );
        if is_swizzled {
            // The scalar parts count the bytes of the whole wave.
            return (
                private(
                    &offsets,
                    (descriptor[0].wrapping_add(shift) / wave.width() as u32).wrapping_add(offset),
                ),
                wave.exec(),
            );
        }
        let starts = lanes(|lane| {
            u64::from(indices[lane]) * u64::from(stride)
                + u64::from(offsets[lane].wrapping_add(offset))
                + u64::from(shift)
        });
        let limit = u64::from(records) * u64::from(stride.max(1));
        (
            lanes(|lane| base + starts[lane]),
            wave.exec() & mask(|lane| starts[lane] + u64::from(size) <= limit),
        )
    }
}

fn private(offsets: &Lanes<u32>, shift: u32) -> Lanes<u64> {
    lanes(|lane| PRIVATE_APERTURE | u64::from(offsets[lane].wrapping_add(shift)))
}

fn scratch(
    wave: &mut Wave,
    lane: usize,
    offset: u32,
    size: u32,
    access: Access,
) -> Result<*mut u8, String> {
    let each = wave.scratch.len() / LANES;
    if offset as usize + size as usize > each {
        return Err(format!(
            "{access} of {size} bytes at offset {offset} is outside the thread's {each} bytes of private memory\n  if the stack overflowed, raise hipLimitStackSize"
        ));
    }
    Ok(wave
        .scratch
        .as_mut_ptr()
        .wrapping_add(lane * each + offset as usize))
}
