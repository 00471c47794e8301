//! Loads and stores.
//!
//! Workgroups on other threads may touch the same bytes, as they may on a card. No Rust reference
//! to those bytes exists, and each instruction reads them afresh.
//!
//! A card moves each aligned 8 bytes at once. Atomic loads and stores are ordinary instructions that
//! count on it, and so does RCCL, which keeps data and its flag in one such pair of words.

use super::address::{Memories, Roles, Space};
use super::operation::{Operation, access};
use crate::interpreter::instruction::{Field, Instruction, Place, Unused};
use crate::interpreter::value::{LANES, Lanes, lanes};
use crate::interpreter::wave::Wave;
use crate::memory::{Access, Window};

/// A contiguous piece of a lane's access.
#[derive(Clone, Copy)]
struct Part {
    offset: i32,
    size: u32,
    register: usize,
}

impl Part {
    /// How many of its words move in pairs. LDS belongs to one thread, which cannot see a tear.
    fn paired_words(&self, roles: &Roles) -> usize {
        if roles.space == Space::Lds {
            0
        } else {
            self.size as usize / 8 * 2
        }
    }
}

/// Two words at any address. A volatile access keeps the compiler from splitting them.
#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Pair(u64);

/// How a value of one or two bytes sits in its register.
#[derive(Clone, Copy)]
struct Format {
    is_signed: bool,
    /// For the `d16` forms, which use half a register.
    half: Option<Field>,
}

pub(crate) fn find(name: &str, instruction: &Instruction) -> Option<Operation> {
    if let Some(width) = name.strip_prefix("s_load_") {
        return Some(scalar_load(size_of_type(width)?.0));
    }
    let (space, rest) = Space::of(name)?;
    let (verb, rest) = rest.split_once('_')?;
    let (data_type, half) = match rest.split_once('_') {
        None => (rest, None),
        Some((data_type, "d16")) => (data_type, Some(Field::LOW_HALF)),
        Some((data_type, "d16_hi")) => (data_type, Some(Field::HIGH_HALF)),
        Some(_) => return None,
    };
    let (size, is_signed) = size_of_type(data_type)?;
    let is_load = verb.starts_with("load") || verb.starts_with("read");
    let roles = Roles::new(space, instruction, is_load, !is_load);
    let words = size.div_ceil(4) as usize;
    let registers = if is_load {
        [roles.result, roles.result + words]
    } else {
        roles.data
    };

    let two = |stride: u32| {
        [0, 1]
            .map(|index| Part {
                offset: instruction.offsets[index] * stride as i32,
                size,
                register: registers[index],
            })
            .to_vec()
    };
    let parts = match verb {
        "read2" | "write2" => two(size),
        "read2st64" | "write2st64" => two(64 * size),
        // A buffer's range check applies to each word.
        "load" | "store" if space == Space::Buffer => {
            let word = |index: usize| Part {
                offset: instruction.offset + 4 * index as i32,
                size: size.min(4),
                register: registers[0] + index,
            };
            (0..words).map(word).collect()
        }
        "load" | "store" | "read" | "write" => vec![Part {
            offset: instruction.offset,
            size,
            register: registers[0],
        }],
        _ => return None,
    };
    let format = Format { is_signed, half };
    Some(if is_load {
        load(roles, parts, format)
    } else {
        store(roles, parts, format)
    })
}

/// The bytes in a mnemonic's type, and whether it is signed.
fn size_of_type(name: &str) -> Option<(u32, bool)> {
    Some(match name {
        "byte" | "ubyte" | "b8" | "u8" => (1, false),
        "sbyte" | "i8" => (1, true),
        "short" | "ushort" | "b16" | "u16" => (2, false),
        "sshort" | "i16" => (2, true),
        "dword" | "b32" => (4, false),
        "b64" => (8, false),
        "b96" => (12, false),
        "b128" => (16, false),
        _ => (4 * name.strip_prefix("dwordx")?.parse::<u32>().ok()?, false),
    })
}

fn scalar_load(size: u32) -> Operation {
    access(move |wave, instruction, memories| {
        let [destination, base, shift, _] = &instruction.operands;
        let shift = match shift.place {
            Place::Scalar(_) => wave.scalar::<u32>(shift).into(),
            _ => wave.scalar::<u64>(shift),
        };
        let address = wave
            .scalar::<u64>(base)
            .wrapping_add(shift)
            .wrapping_add_signed(instruction.offset.into())
            & !3;
        memories.global.refresh();
        let source = memories.global.translate(
            &mut Window::default(),
            address,
            size.into(),
            Access::ScalarRead,
        )?;
        let registers = &mut wave.scalars[destination.register()..][..size as usize / 4];
        // SAFETY: the view checked `size` bytes, and the registers have room for as many.
        unsafe {
            registers
                .as_mut_ptr()
                .cast::<u8>()
                .copy_from(source, size as usize)
        };
        Ok(())
    })
}

/// # Safety
/// Each pointer is good for `size` bytes, and `word` is one of the words in them.
#[inline(never)]
unsafe fn gather(pointers: &Lanes<*mut u8>, word: usize, size: u32, values: &mut Lanes<u32>) {
    let pairs = pointers.iter().zip(values);
    // SAFETY: the caller's promise.
    unsafe {
        match size {
            1 => pairs.for_each(|(pointer, value)| *value = pointer.read().into()),
            2 => pairs.for_each(|(pointer, value)| {
                *value = pointer.cast::<u16>().read_unaligned().into()
            }),
            _ => pairs.for_each(|(pointer, value)| {
                *value = pointer.cast::<u32>().add(word).read_unaligned()
            }),
        }
    }
}

/// # Safety
/// As for `gather`.
unsafe fn scatter(pointers: &Lanes<*mut u8>, word: usize, size: u32, values: &Lanes<u32>) {
    let pairs = pointers.iter().zip(values);
    // SAFETY: the caller's promise.
    unsafe {
        match size {
            1 => pairs.for_each(|(pointer, &value)| pointer.write(value as u8)),
            2 => pairs
                .for_each(|(pointer, &value)| pointer.cast::<u16>().write_unaligned(value as u16)),
            _ => pairs.for_each(|(pointer, &value)| {
                pointer.cast::<u32>().add(word).write_unaligned(value)
            }),
        }
    }
}

/// # Safety
/// Each pointer is good for 8 bytes from word number `word`.
#[inline(never)]
unsafe fn gather_pair(pointers: &Lanes<*mut u8>, word: usize) -> [Lanes<u32>; 2] {
    // SAFETY: the caller's promise.
    let pairs = lanes(|lane| unsafe {
        pointers[lane]
            .add(4 * word)
            .cast::<Pair>()
            .read_volatile()
            .0
    });
    [0, 32].map(|shift| lanes(|lane| (pairs[lane] >> shift) as u32))
}

/// # Safety
/// As for `gather_pair`.
unsafe fn scatter_pair(pointers: &Lanes<*mut u8>, word: usize, [low, high]: [&Lanes<u32>; 2]) {
    for (lane, pointer) in pointers.iter().enumerate() {
        let pair = Pair(u64::from(low[lane]) | u64::from(high[lane]) << 32);
        // SAFETY: the caller's promise.
        unsafe { pointer.add(4 * word).cast::<Pair>().write_volatile(pair) };
    }
}

fn load(roles: Roles, parts: Vec<Part>, format: Format) -> Operation {
    access(move |wave, instruction, memories| {
        memories.global.refresh();
        load_parts(wave, instruction, memories, &roles, &parts, format)
    })
}

/// The result may overwrite the address, so the recursion locates every part before any is loaded.
fn load_parts(
    wave: &mut Wave,
    instruction: &Instruction,
    memories: &mut Memories,
    roles: &Roles,
    parts: &[Part],
    format: Format,
) -> Result<(), String> {
    let [part, rest @ ..] = parts else {
        return Ok(());
    };
    let pointers = roles.locate(
        wave,
        instruction,
        memories,
        (part.offset, part.size),
        Access::Read,
    )?;
    if !rest.is_empty() {
        load_parts(wave, instruction, memories, roles, rest, format)?;
    }
    let is_whole = wave.exec() == u32::MAX && !format.is_signed && format.half.is_none();
    let paired = part.paired_words(roles);
    for word in (0..paired).step_by(2) {
        // SAFETY: `locate` checked that many bytes in each lane.
        let [low, high] = unsafe { gather_pair(&pointers, word) };
        wave.set_vector(part.register + word, wave.exec(), &low);
        wave.set_vector(part.register + word + 1, wave.exec(), &high);
    }
    for word in paired..part.size.div_ceil(4) as usize {
        // SAFETY: `locate` checked that many bytes in each lane.
        let gather = |values: &mut _| unsafe { gather(&pointers, word, part.size, values) };
        let register = part.register + word;
        if is_whole {
            gather(&mut wave.vectors[register].0);
            continue;
        }
        let mut values = [0; LANES];
        gather(&mut values);
        if format.is_signed {
            let loaded = Field {
                shift: 0,
                width: 8 * part.size as u8,
            };
            values = lanes(|lane| loaded.extract(values[lane], true));
        }
        match format.half {
            Some(half) => wave.set_field(register, wave.exec(), &values, half, Unused::Preserve),
            None => wave.set_vector(register, wave.exec(), &values),
        }
    }
    Ok(())
}

fn store(roles: Roles, parts: Vec<Part>, format: Format) -> Operation {
    let shift = format.half.map_or(0, |half| half.shift);
    access(move |wave, instruction, memories| {
        memories.global.refresh();
        for part in &parts {
            let pointers = roles.locate(
                wave,
                instruction,
                memories,
                (part.offset, part.size),
                Access::Write,
            )?;
            let paired = part.paired_words(&roles);
            for word in (0..paired).step_by(2) {
                let registers = [word, word + 1].map(|word| wave.vector(part.register + word));
                // SAFETY: `locate` checked that many bytes in each lane.
                unsafe { scatter_pair(&pointers, word, registers) };
            }
            for word in paired..part.size.div_ceil(4) as usize {
                let register = wave.vector(part.register + word);
                // SAFETY: `locate` checked that many bytes in each lane.
                unsafe {
                    scatter(
                        &pointers,
                        word,
                        part.size,
                        &lanes(|lane| register[lane] >> shift),
                    )
                };
            }
        }
        Ok(())
    })
}
