//! Checks that an image is whole, and reads its kernels' parameters.
//!
//! HIP's loader takes no length, so it reads as far as the image's own headers say.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;

use elf::ElfBytes;
use elf::abi::{EM_AMDGPU, EM_CUDA, SHT_NOBITS, SHT_NOTE, STT_FUNC};
use elf::endian::LittleEndian;
use elf::note::Note;
use rmpv::Value;

use crate::error::{Error, ErrorKind, Result};

const NT_AMDGPU_METADATA: u64 = 32;
/// Real metadata nests 5 deep, and the reader counts each level twice.
const MAX_METADATA_DEPTH: usize = 32;

type Elf<'a> = ElfBytes<'a, LittleEndian>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(unreachable_pub, reason = "a sealed trait names it")]
pub struct Parameter {
    pub(crate) size: usize,
    /// Whether it is known not to be a pointer.
    pub(crate) by_value: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Image {
    /// Each kernel's parameters, by its symbol name.
    pub(crate) kernels: HashMap<String, Arc<[Parameter]>>,
    /// Whether loading or unloading it runs a constructor or destructor on the device.
    pub(crate) runs_on_load: bool,
}

pub(super) fn invalid(reason: impl Display) -> Error {
    Error::new(
        ErrorKind::InvalidImage,
        format!("not a usable code object: {reason}"),
    )
}

pub(super) fn damaged(reason: impl Display) -> Error {
    invalid(format_args!("it is truncated or damaged ({reason})"))
}

/// Reads one code object.
pub(super) fn inspect(bytes: &[u8]) -> Result<Image> {
    if !bytes.starts_with(b"\x7fELF") {
        return Err(invalid(format_args!(
            "its {} bytes are neither ELF nor an offload bundle, as `hipcc --genco` writes",
            bytes.len()
        )));
    }
    let elf = Elf::minimal_parse(bytes).map_err(damaged)?;
    let sections = elf
        .section_headers()
        .ok_or_else(|| damaged("no section table"))?;
    for section in sections
        .iter()
        .filter(|section| section.sh_type != SHT_NOBITS)
    {
        elf.section_data(&section).map_err(damaged)?;
    }
    for segment in elf.segments().iter().flat_map(|segments| segments.iter()) {
        elf.segment_data(&segment).map_err(damaged)?;
    }
    match elf.ehdr.e_machine {
        EM_AMDGPU => amdgpu(&elf),
        EM_CUDA => cubin(&elf).ok_or_else(|| damaged("a kernel's attributes are incomplete")),
        other => Err(invalid(format_args!(
            "it is for ELF machine {other}, which is not a GPU"
        ))),
    }
}

fn amdgpu(elf: &Elf<'_>) -> Result<Image> {
    let (mut image, mut found) = (Image::default(), false);
    let sections = elf.section_headers().into_iter().flatten();
    for section in sections.filter(|section| section.sh_type == SHT_NOTE) {
        for note in elf.section_data_as_notes(&section).map_err(damaged)? {
            if let Note::Unknown(note) = note
                && note.n_type == NT_AMDGPU_METADATA
            {
                let metadata =
                    rmpv::decode::read_value_with_max_depth(&mut { note.desc }, MAX_METADATA_DEPTH)
                        .map_err(damaged)?;
                add_kernels(&mut image, &metadata)
                    .ok_or_else(|| damaged("a kernel's metadata is incomplete"))?;
                found = true;
            }
        }
    }
    found
        .then_some(image)
        .ok_or_else(|| damaged("no kernel metadata"))
}

fn add_kernels(image: &mut Image, metadata: &Value) -> Option<()> {
    fn list(value: &Value) -> &[Value] {
        value.as_array().map_or(&[], Vec::as_slice)
    }
    for kernel in list(&metadata["amdhsa.kernels"]) {
        let mut parameters = Vec::new();
        for argument in list(&kernel[".args"]) {
            let kind = argument[".value_kind"].as_str()?;
            // HIP fills the hidden ones in itself.
            if !kind.starts_with("hidden_") {
                parameters.push(Parameter {
                    size: argument[".size"].as_u64()?.try_into().ok()?,
                    by_value: kind == "by_value",
                });
            }
        }
        image.runs_on_load |= matches!(kernel[".kind"].as_str(), Some("init" | "fini"));
        image
            .kernels
            .insert(kernel[".name"].as_str()?.to_owned(), parameters.into());
    }
    Some(())
}

/// A cubin lists each kernel's attributes in the section `.nv.info.<kernel>`.
fn cubin(elf: &Elf<'_>) -> Option<Image> {
    const STO_CUDA_ENTRY: u8 = 0x10;
    let (symbols, names) = elf.symbol_table().ok()??;
    let mut image = Image::default();
    for symbol in symbols
        .iter()
        .filter(|symbol| symbol.st_symtype() == STT_FUNC && symbol.st_other & STO_CUDA_ENTRY != 0)
    {
        let name = names.get(symbol.st_name as usize).ok()?;
        let section = elf
            .section_header_by_name(&format!(".nv.info.{name}"))
            .ok()??;
        image.kernels.insert(
            name.to_owned(),
            cubin_parameters(elf.section_data(&section).ok()?.0)?.into(),
        );
    }
    Some(image)
}

fn cubin_parameters(mut attributes: &[u8]) -> Option<Vec<Parameter>> {
    const HAS_PAYLOAD: u8 = 4;
    const PARAMETER: u8 = 0x17;
    const LARGE_PARAMETER: u8 = 0x45;
    let mut sizes = Vec::new();
    while let Some(&[format, attribute, low, high]) = attributes.split_off(..4) {
        let length = if format == HAS_PAYLOAD {
            u16::from_le_bytes([low, high])
        } else {
            0
        };
        let payload = attributes.split_off(..usize::from(length))?;
        let field = |at: usize| Some(u16::from_le_bytes(*payload.get(at..)?.first_chunk()?));
        match attribute {
            PARAMETER => sizes.push((field(4)?, field(10)? >> 2)),
            LARGE_PARAMETER => sizes.push((field(4)?, field(8)?)),
            _ => {}
        }
    }
    // By their ordinals. The format does not say which are pointers.
    sizes.sort_unstable();
    Some(
        sizes
            .into_iter()
            .map(|(_, size)| Parameter {
                size: size.into(),
                by_value: false,
            })
            .collect(),
    )
}
