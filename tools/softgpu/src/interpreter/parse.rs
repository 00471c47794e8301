//! Turns LLVM's assembly text into an `Instruction`.

use super::gfx90a;
use super::instruction::{
    Dpp, EXEC, FIRST_ACCUMULATOR, FLAT_SCRATCH, Field, Instruction, M0, Operand, PRIVATE_APERTURE,
    Place, SHARED_APERTURE, Unused, VCC,
};
use super::value::{WIDEST_WAVE, has};
use crate::arch::Arch;

/// The top nine bits of the SOPP encoding, whose only operand is its 16-bit constant.
const SOPP: u32 = 0x17f;

/// The mnemonic without its encoding suffix, and the rest. None if any part is unknown.
pub(crate) fn parse(text: &str, word: u32, arch: Arch) -> Option<(&str, Instruction)> {
    let mut words = split_words(text);
    let mnemonic = words.next()?;
    let name = ["_e32", "_e64", "_sdwa", "_dpp"]
        .iter()
        .find_map(|suffix| mnemonic.strip_suffix(suffix))
        .unwrap_or(mnemonic);
    let (name, clears_high_half) = match arch {
        Arch::Gfx1030 => (name, false),
        Arch::Gfx90a => (gfx90a::translate(name), gfx90a::clears_high_half(name)),
    };
    let mut instruction = Instruction {
        word,
        clears_high_half,
        ..Instruction::default()
    };
    if word >> 23 == SOPP {
        return Some((name, instruction));
    }

    let mut operands = Vec::new();
    for word in words.by_ref() {
        operands.push(operand(word.trim_end_matches(','))?);
        if !word.ends_with(',') {
            break;
        }
    }
    if name.starts_with("v_cmpx_") {
        // gfx90a writes a named register as well.
        if arch == Arch::Gfx90a {
            instruction.carry = operands.remove(0);
        }
        operands.insert(0, Operand::new(Place::Scalar(EXEC)));
    } else if ["_co_", "v_div_scale", "v_mad_u64", "v_mad_i64"]
        .iter()
        .any(|part| name.contains(part))
    {
        instruction.carry = operands.remove(1);
    } else if ["mac_", "v_dot2c_", "v_dot4c_", "v_dot8c_"]
        .iter()
        .any(|part| name.contains(part))
    {
        operands.push(operands[0]);
    }
    instruction
        .operands
        .get_mut(..operands.len())?
        .copy_from_slice(&operands);

    // The grid barrier is all that compilers use the global data share for.
    for word in words.filter(|&word| word != "gds" || !name.starts_with("ds_gws_")) {
        modifier(&mut instruction, word)?;
    }
    if !["v_pk_", "v_fma_mix", "v_dot", "v_permlane"]
        .iter()
        .any(|prefix| name.starts_with(prefix))
    {
        select_halves(&mut instruction, operands.len().saturating_sub(1));
    }
    instruction.is_plain = instruction.operands.iter().all(Operand::is_plain)
        && !instruction.clamp
        && instruction.factor.is_none()
        && instruction.output.is_none()
        && instruction.dpp.is_none();
    Some((name, instruction))
}

/// Splits at the spaces that are outside brackets.
fn split_words(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let is_boundary = move |letter: char| {
        depth += i32::from(matches!(letter, '(' | '[')) - i32::from(matches!(letter, ')' | ']'));
        depth == 0 && letter.is_whitespace()
    };
    text.split(is_boundary).filter(|word| !word.is_empty())
}

fn enclosed<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    text.strip_prefix(open)?.strip_suffix(close)
}

fn operand(text: &str) -> Option<Operand> {
    let minus = text
        .strip_prefix('-')
        .filter(|rest| !rest.starts_with(|letter: char| letter.is_ascii_digit()));
    if let Some(inner) = minus.or_else(|| enclosed(text, "neg(", ")")) {
        Some(Operand {
            negate: true,
            ..operand(inner)?
        })
    } else if let Some(inner) = enclosed(text, "|", "|") {
        Some(Operand {
            absolute: true,
            ..operand(inner)?
        })
    } else if let Some(inner) = enclosed(text, "sext(", ")") {
        Some(Operand {
            sign_extend: true,
            ..operand(inner)?
        })
    } else {
        place(enclosed(text, "lit(", ")").unwrap_or(text)).map(Operand::new)
    }
}

fn place(text: &str) -> Option<Place> {
    let register = |letter| -> Option<usize> {
        text.strip_prefix(letter)?
            .trim_start_matches('[')
            .split(':')
            .next()?
            .parse()
            .ok()
    };
    Some(match text {
        "off" | "null" => Place::Nowhere,
        "vcc" | "vcc_lo" => Place::Scalar(VCC),
        "vcc_hi" => Place::Scalar(VCC + 1),
        "exec" | "exec_lo" => Place::Scalar(EXEC),
        "exec_hi" => Place::Scalar(EXEC + 1),
        "flat_scratch" | "flat_scratch_lo" => Place::Scalar(FLAT_SCRATCH),
        "flat_scratch_hi" => Place::Scalar(FLAT_SCRATCH + 1),
        "m0" => Place::Scalar(M0),
        "src_shared_base" => Place::Integer(SHARED_APERTURE),
        "src_private_base" => Place::Integer(PRIVATE_APERTURE),
        // The instruction reads these from its encoding.
        _ if text.starts_with("hwreg(") || text.starts_with("gpr_idx(") => Place::Nowhere,
        _ if text.starts_with('s') => Place::Scalar(register('s')?),
        _ if text.starts_with('v') => Place::Vector(register('v')?),
        _ if text.starts_with('a') => Place::Vector(FIRST_ACCUMULATOR + register('a')?),
        // 1 / 2π is printed with too few digits for a double.
        _ if text.starts_with("0.1591") => Place::Float(f64::from_bits(0x3fc4_5f30_6dc9_c882)),
        _ if text.contains('.') => Place::Float(text.parse().ok()?),
        _ if text.starts_with("0x") => Place::Literal(number(text)? as u64),
        _ => Place::Integer(number(text)? as u64),
    })
}

fn number(text: &str) -> Option<i64> {
    match (text.strip_prefix('-'), text.strip_prefix("0x")) {
        (Some(rest), _) => number(rest).map(i64::wrapping_neg),
        (_, Some(digits)) => u64::from_str_radix(digits, 16).ok().map(|bits| bits as i64),
        _ => text.parse().ok(),
    }
}

fn list(text: &str) -> Option<Vec<usize>> {
    enclosed(text, "[", "]")?
        .split(',')
        .map(|item| item.trim().parse().ok())
        .collect()
}

fn flags(text: &str) -> Option<u32> {
    Some(
        list(text)?
            .iter()
            .rev()
            .fold(0, |bits, &flag| bits << 1 | flag as u32),
    )
}

fn field(text: &str) -> Option<Field> {
    let (width, index) = match text.split_once('_') {
        Some(("BYTE", index)) => (8, index),
        Some(("WORD", index)) => (16, index),
        _ => return (text == "DWORD").then_some(Field::WHOLE),
    };
    Some(Field {
        shift: width * index.parse::<u8>().ok()?,
        width,
    })
}

fn modifier(instruction: &mut Instruction, text: &str) -> Option<()> {
    let (key, value) = text.split_once(':').unwrap_or((text, ""));
    let integer = number(value).map(|number| number as i32);
    match key {
        // ds_swizzle's offset is printed as a pattern.
        "offset" => instruction.offset = integer.unwrap_or((instruction.word & 0xffff) as i32),
        "offset0" => instruction.offsets[0] = integer?,
        "offset1" => instruction.offsets[1] = integer?,
        "glc" => instruction.glc = true,
        "idxen" => instruction.idxen = true,
        "offen" => instruction.offen = true,
        // Cache policies.
        "slc" | "dlc" | "scc" => {}
        "clamp" => instruction.clamp = true,
        "mul" => instruction.factor = Some(integer? as f32),
        "div" => instruction.factor = Some(1.0 / integer? as f32),
        "op_sel" => instruction.halves.op_sel = flags(value)?,
        "op_sel_hi" => instruction.halves.op_sel_hi = Some(flags(value)?),
        "neg_lo" => instruction.halves.neg_lo = flags(value)?,
        "neg_hi" => instruction.halves.neg_hi = flags(value)?,
        "src0_sel" => instruction.operands[1].field = Some(field(value)?),
        "src1_sel" => instruction.operands[2].field = Some(field(value)?),
        "dst_sel" => instruction.output = Some((field(value)?, Unused::Zero)),
        "dst_unused" => {
            instruction.output.as_mut()?.1 = match value {
                "UNUSED_PAD" => Unused::Zero,
                "UNUSED_SEXT" => Unused::SignExtend,
                _ => Unused::Preserve,
            }
        }
        "row_mask" => instruction.dpp.as_mut()?.enabled &= lanes_in(integer?, |lane| lane / 16),
        "bank_mask" => instruction.dpp.as_mut()?.enabled &= lanes_in(integer?, |lane| lane / 4 % 4),
        "bound_ctrl" => instruction.dpp.as_mut()?.zero_if_missing = true,
        "fi" => instruction.dpp.as_mut()?.fetch_inactive = true,
        _ => instruction.dpp = Some(Box::new(dpp(key, value)?)),
    }
    Some(())
}

/// The lanes whose group has its bit in `groups`.
fn lanes_in(groups: i32, group_of: fn(usize) -> usize) -> u64 {
    (0..WIDEST_WAVE).fold(0, |mask, lane| {
        mask | u64::from(has(groups as u32, group_of(lane))) << lane
    })
}

/// A pattern that moves data within each row of 16 lanes or, on gfx90a, between rows.
fn dpp(pattern: &str, value: &str) -> Option<Dpp> {
    let (amount, order) = (
        number(value).unwrap_or(0) as usize,
        list(value).unwrap_or_default(),
    );
    let span = if pattern.starts_with("wave_") || pattern == "row_bcast" {
        WIDEST_WAVE
    } else {
        16
    };
    let source: &dyn Fn(usize) -> usize = match pattern {
        "quad_perm" | "dpp8" => &|lane| lane - lane % order.len() + order[lane % order.len()],
        "row_shl" | "wave_shl" => &|lane| lane + amount,
        "row_shr" | "wave_shr" => &|lane| lane.wrapping_sub(amount),
        "wave_rol" => &|lane| (lane + amount) % span,
        "row_ror" | "wave_ror" => &|lane| (lane + span - amount) % span,
        "row_share" => &|_| amount,
        "row_xmask" => &|lane| lane ^ amount,
        "row_mirror" => &|lane| lane ^ 15,
        "row_half_mirror" => &|lane| lane ^ 7,
        // The last lane of each 16 or 32 goes to the next 16 or 32.
        "row_bcast" => &|lane| (lane & !amount).wrapping_sub(1),
        _ => return None,
    };
    let from = std::array::from_fn(|lane| {
        Some(source(lane % span))
            .filter(|&from| from < span)
            .map(|from| (lane - lane % span + from) as u8)
    });
    Some(Dpp {
        from,
        enabled: u64::MAX,
        zero_if_missing: pattern == "dpp8",
        fetch_inactive: false,
    })
}

/// On an ordinary 16-bit instruction, `op_sel` has a bit for each source and then the destination.
fn select_halves(instruction: &mut Instruction, sources: usize) {
    let op_sel = instruction.halves.op_sel;
    for source in (0..sources).filter(|&source| has(op_sel, source)) {
        instruction.operands[source + 1].field = Some(Field::HIGH_HALF);
    }
    if has(op_sel, sources) {
        instruction.output = Some((Field::HIGH_HALF, Unused::Preserve));
    }
}
