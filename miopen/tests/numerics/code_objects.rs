//! What the kernel compiles to on AMD's architectures, read from the code objects.

use elf::{ElfBytes, endian::LittleEndian, note::Note, symbol::Symbol};
use hip::{CodeObject, CompileOptions};
use rmpv::Value;
use testkit::{Trial, case};

use crate::source::{SOURCE, UNROLL, options_for};

struct Target {
    arch: &'static str,
    wave_size: u64,
    /// The mask and the value that pick out the first word of a 128-bit global load.
    wide_load: (u32, u32),
}

const TARGETS: [Target; 5] = [
    Target {
        arch: "gfx90a",
        wave_size: 64,
        wide_load: (0xfdfc_c000, 0xdc5c_8000),
    },
    Target {
        arch: "gfx942",
        wave_size: 64,
        wide_load: (0xfdfc_c000, 0xdc5c_8000),
    },
    Target {
        arch: "gfx1030",
        wave_size: 32,
        wide_load: (0xfdfc_c000, 0xdc38_8000),
    },
    Target {
        arch: "gfx1100",
        wave_size: 32,
        wide_load: (0xfdff_0000, 0xdc5e_0000),
    },
    Target {
        arch: "gfx1201",
        wave_size: 32,
        wide_load: (0xff3f_c000, 0xee05_c000),
    },
];

pub(crate) fn cases() -> Vec<Trial> {
    let cases = TARGETS.iter().flat_map(|target| {
        let name = |subject| format!("code_objects::{}::{subject}", target.arch);
        [
            case(name("wide_loads_and_no_spills"), || {
                wide_loads_and_no_spills(target)
            }),
            case(name("narrow_loads_and_spills_are_noticed"), || {
                narrow_loads_and_spills_are_noticed(target)
            }),
        ]
    });
    cases.collect()
}

#[derive(Debug)]
struct Usage {
    wave_size: u64,
    wide_loads: usize,
    spills: u64,
    scratch_bytes: u64,
}

fn compile(target: &Target, source: &str, options: CompileOptions) -> hip::Result<CodeObject> {
    if hip::sys::library()
        .is_err_and(|error| error.kind() == hip::sys::LoadErrorKind::OtherPlatform)
    {
        testkit::skip("needs AMD's compiler");
    }
    CodeObject::compile(source, &options.arch(target.arch))
}

fn usage(target: &Target, code: &CodeObject, kernel: &str) -> Usage {
    let file = ElfBytes::<LittleEndian>::minimal_parse(code.as_bytes()).unwrap();
    let section = |name| file.section_header_by_name(name).unwrap().unwrap();

    let (symbols, names) = file.symbol_table().unwrap().unwrap();
    let is_kernel = |symbol: &Symbol| names.get(symbol.st_name as usize).unwrap() == kernel;
    let (symbol, text) = (symbols.iter().find(is_kernel).unwrap(), section(".text"));
    let start = (symbol.st_value - text.sh_addr + text.sh_offset) as usize;
    let instructions = &code.as_bytes()[start..][..symbol.st_size as usize];
    let (mask, wide_load) = target.wide_load;
    let is_wide_load = |word: &&[u8; 4]| u32::from_le_bytes(**word) & mask == wide_load;

    let Some(Note::Unknown(mut note)) = file
        .section_data_as_notes(&section(".note"))
        .unwrap()
        .next()
    else {
        panic!("the code object has no metadata");
    };
    let metadata = rmpv::decode::read_value(&mut note.desc).unwrap();
    let kernels = metadata["amdhsa.kernels"].as_array().unwrap();
    let entry = kernels
        .iter()
        .find(|entry| entry[".name"] == Value::from(kernel))
        .unwrap();
    let number = |key: &str| entry[key].as_u64().unwrap();
    Usage {
        wave_size: number(".wavefront_size"),
        wide_loads: instructions
            .as_chunks()
            .0
            .iter()
            .filter(is_wide_load)
            .count(),
        spills: number(".vgpr_spill_count") + number(".sgpr_spill_count"),
        scratch_bytes: number(".private_segment_fixed_size"),
    }
}

fn wide_loads_and_no_spills(target: &Target) -> hip::Result<()> {
    for element in ["F16", "BF16", "F32", "F64"] {
        let code = compile(target, SOURCE, options_for(element))?;
        for (kernel, wide_loads) in [
            ("scan_packed", UNROLL + 1),
            ("scan_strided", UNROLL + 1),
            ("merge_blocks", 1),
        ] {
            let usage = usage(target, &code, kernel);
            assert!(
                usage.wide_loads >= wide_loads,
                "{element} {kernel}: {usage:?}"
            );
            assert_eq!(
                (usage.spills, usage.scratch_bytes, usage.wave_size),
                (0, 0, target.wave_size),
                "{element} {kernel}"
            );
        }
    }
    Ok(())
}

fn narrow_loads_and_spills_are_noticed(target: &Target) -> hip::Result<()> {
    const WASTEFUL: &str = r#"
        extern "C" __global__ void __attribute__((amdgpu_num_vgpr(24))) wasteful(const float* x, float* y) {
            float kept[64];
            #pragma unroll
            for (int i = 0; i < 64; i++) kept[i] = x[threadIdx.x + 64 * i];
            asm volatile("" ::: "memory");
            #pragma unroll
            for (int i = 0; i < 64; i++) y[threadIdx.x + 64 * i] = kept[i];
        }"#;
    let usage = usage(
        target,
        &compile(target, WASTEFUL, CompileOptions::new())?,
        "wasteful",
    );
    assert!(usage.wide_loads == 0 && usage.spills > 0, "{usage:?}");
    Ok(())
}
