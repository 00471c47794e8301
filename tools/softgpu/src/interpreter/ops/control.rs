//! Branches, calls, barriers, clocks and hints.

use std::sync::atomic::{Ordering::SeqCst, fence};

use super::operation::{Operation, Shared, bit_field, compute};
use crate::clock::{SHADER_MHZ, WALL_MHZ, ticks};
use crate::interpreter::instruction::{Instruction, M0, PRIVATE_APERTURE, SHARED_APERTURE, VCC};
use crate::interpreter::wave::{State, Wave};

const HW_REG_MODE: u32 = 1;
const HW_REG_SH_MEM_BASES: u32 = 15;
const HW_REG_SHADER_CYCLES: u32 = 29;
/// Round to nearest, keep denormals, clamp NaN to zero, IEEE: how we always behave.
const MODE: u32 = 0x3f0;
const ROUNDING_BITS: u32 = 0xf;
const ONLY_NEAREST: State =
    State::Unimplemented("rounding modes other than to-nearest are not implemented");

pub(crate) fn find(name: &str, instruction: &Instruction) -> Option<Operation> {
    Some(match name {
        "s_nop" | "v_nop" | "s_clause" | "s_inst_prefetch" | "s_setprio" | "s_denorm_mode"
        | "s_wakeup" | "s_icache_inv" | "s_incperflevel" | "s_decperflevel" | "s_ttracedata"
        | "v_pipeflush" | "ds_nop" => Operation::Nothing,
        "s_waitcnt_vscnt" | "s_dcache_inv" | "s_gl1_inv" | "buffer_gl0_inv" | "buffer_gl1_inv" => {
            compute(|_, _| fence(SeqCst))
        }
        _ if name.starts_with("s_waitcnt") => Operation::Nothing,

        "s_branch" => branch(|_| true),
        "s_cbranch_scc0" => branch(|wave| !wave.scc),
        "s_cbranch_scc1" => branch(|wave| wave.scc),
        "s_cbranch_vccz" => branch(|wave| wave.whole_mask(VCC) == 0),
        "s_cbranch_vccnz" => branch(|wave| wave.whole_mask(VCC) != 0),
        "s_cbranch_execz" => branch(|wave| wave.whole_exec() == 0),
        "s_cbranch_execnz" => branch(|wave| wave.whole_exec() != 0),
        "s_getpc_b64" => {
            compute(|wave, instruction| wave.set_scalar(&instruction.operands[0], wave.pc))
        }
        "s_setpc_b64" => {
            compute(|wave, instruction| wave.pc = wave.scalar(&instruction.operands[0]))
        }
        "s_swappc_b64" => compute(|wave, instruction| {
            let target = wave.scalar(&instruction.operands[1]);
            wave.set_scalar(&instruction.operands[0], wave.pc);
            wave.pc = target;
        }),
        "s_call_b64" => compute(|wave, instruction| {
            wave.set_scalar(&instruction.operands[0], wave.pc);
            jump(wave, instruction);
        }),

        "s_endpgm" => enter(State::Ended),
        "s_barrier" => enter(State::AtBarrier),
        "s_sleep" => enter(State::Sleeping),
        "s_sendmsg" => enter(State::InterruptingHost),
        // Trap 3 is a breakpoint, which does nothing without a debugger.
        "s_trap" if instruction.immediate() == 3 => Operation::Nothing,
        "s_trap" | "s_sethalt" => enter(State::Trapped),
        // The barrier gets the count again, so there is nothing to set up.
        "ds_gws_init" => Operation::Nothing,

        "s_set_gpr_idx_on" => compute(|wave, instruction| {
            wave.scalars[M0] = wave.scalar(&instruction.operands[0]);
            wave.indexed_operands = instruction.word >> 8 & 0xf;
        }),
        "s_set_gpr_idx_off" => compute(|wave, _| wave.indexed_operands = 0),

        "s_memtime" => compute(|wave, instruction| {
            wave.set_scalar(&instruction.operands[0], ticks(SHADER_MHZ))
        }),
        "s_memrealtime" => {
            compute(|wave, instruction| wave.set_scalar(&instruction.operands[0], ticks(WALL_MHZ)))
        }
        "s_round_mode" if instruction.immediate() == 0 => Operation::Nothing,
        "s_round_mode" => enter(ONLY_NEAREST),
        "s_getreg_b32" => compute(get_hardware_register),
        "s_setreg_b32" | "s_setreg_imm32_b32" => compute(set_hardware_register),
        _ => return None,
    })
}

fn jump(wave: &mut Wave, instruction: &Instruction) {
    wave.pc = wave
        .pc
        .wrapping_add_signed(4 * i64::from(instruction.immediate()));
}

fn branch(is_taken: impl Fn(&Wave) -> bool + Shared) -> Operation {
    compute(move |wave, instruction| {
        if is_taken(wave) {
            jump(wave, instruction);
        }
    })
}

fn enter(state: State) -> Operation {
    compute(move |wave, _| wave.state = state)
}

/// The register's number, and the start and width of the bits that are meant.
fn hardware_field(instruction: &Instruction) -> (u32, u32, u32) {
    (
        instruction.word & 0x3f,
        instruction.word >> 6 & 0x1f,
        (instruction.word >> 11 & 0x1f) + 1,
    )
}

fn get_hardware_register(wave: &mut Wave, instruction: &Instruction) {
    let (register, start, width) = hardware_field(instruction);
    let value = match register {
        HW_REG_MODE => MODE,
        HW_REG_SH_MEM_BASES => (SHARED_APERTURE >> 32 | PRIVATE_APERTURE >> 48) as u32,
        HW_REG_SHADER_CYCLES => ticks(SHADER_MHZ) as u32 & 0xf_ffff,
        // The rest say where the wave runs, and all run on the first unit.
        _ => 0,
    };
    wave.set_scalar(&instruction.operands[0], bit_field(value, start, width));
}

/// Kernels set the denormal mode and the flat scratch base, neither of which matters to us.
fn set_hardware_register(wave: &mut Wave, instruction: &Instruction) {
    let (register, start, width) = hardware_field(instruction);
    let bits = bit_field(wave.scalar::<u32>(&instruction.operands[1]), 0, width) << start;
    if register == HW_REG_MODE && bits & ROUNDING_BITS != 0 {
        wave.state = ONLY_NEAREST;
    }
}
