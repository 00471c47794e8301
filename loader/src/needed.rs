//! Reads which HIP a library was linked against, without loading it.

use std::{fs::File, path::Path};

use elf::{ElfStream, abi, endian::AnyEndian};

use crate::{component::Component, file_name::numbers_in_name};

/// The major version of that HIP. `None` if the library names none, or is not a readable ELF file.
pub(crate) fn hip_needed_by(library: &Path) -> Option<u32> {
    let mut elf = ElfStream::<AnyEndian, _>::open_stream(File::open(library).ok()?).ok()?;
    let sections = elf.section_headers();
    let dynamic = sections
        .iter()
        .find(|section| section.sh_type == abi::SHT_DYNAMIC)?;
    let names = *sections.get(dynamic.sh_link as usize)?;
    let entries = elf.dynamic().ok()??.iter();
    let needed: Vec<_> = entries
        .filter(|entry| entry.d_tag == abi::DT_NEEDED)
        .collect();
    let names = elf.section_data_as_strtab(&names).ok()?;
    needed.into_iter().find_map(|entry| {
        let name = names.get(entry.d_val() as usize).ok()?;
        numbers_in_name(Component::Hip.stem(), name)?
            .first()
            .copied()
    })
}
