//! A kernel's descriptor, and the state in which its waves start.

use std::sync::Arc;

use super::code::Code;
use super::instruction::FIRST_ACCUMULATOR;
use super::value::{has, lanes};
use super::wave::{State, Wave};
use crate::arch::Arch;

/// One dispatch of a kernel.
pub(crate) struct Launch {
    pub device: usize,
    /// The address of the kernel's descriptor.
    pub descriptor: u64,
    /// In work-items, so the last workgroup along an axis may be partial.
    pub grid: [u32; 3],
    pub workgroup: [u32; 3],
    pub lds_size: u32,
    /// Bytes for each work-item.
    pub scratch_size: u32,
    /// The addresses and the number that a kernel can ask to find in its registers.
    pub arguments: u64,
    pub packet: u64,
    pub queue: u64,
    pub id: u64,
    /// All workgroups must run at the same time.
    pub is_cooperative: bool,
    /// Called when the kernel wants the host's attention.
    pub interrupt: fn(),
}

impl Launch {
    fn workgroups(&self) -> [u64; 3] {
        [0, 1, 2].map(|axis| self.grid[axis].div_ceil(self.workgroup[axis].max(1)).into())
    }

    pub(crate) fn workgroup_count(&self) -> u64 {
        self.workgroups().into_iter().fold(1, u64::saturating_mul)
    }
}

/// Bits of the descriptor's `kernel_code_properties`. The first seven ask for user registers.
const WAVE32: usize = 10;
const DYNAMIC_STACK: usize = 11;

/// Bits of `compute_pgm_rsrc2` that ask for system registers.
const SCRATCH_OFFSET: usize = 0;
const WORKGROUP_ID_X: usize = 7;
const WORKGROUP_INFO: usize = 10;

/// A buffer descriptor with the swizzle bit, by which we know scratch, and no limit.
const SCRATCH_BUFFER: [u32; 4] = [0, 1 << 31, u32::MAX, 0];

pub(crate) struct Kernel {
    pub name: String,
    pub(super) code: Arc<Code>,
    pub(super) entry: u64,
    resources: [u32; 2],
    properties: u32,
}

impl Kernel {
    /// Reads the 64-byte descriptor at `address`, if the code object holds all of it.
    pub(crate) fn new(name: &str, code: Arc<Code>, address: u64) -> Option<Self> {
        let descriptor: [u8; 64] = code.bytes(address, 64).try_into().ok()?;
        let word = |offset: usize| {
            descriptor[offset..]
                .first_chunk()
                .copied()
                .map(u32::from_le_bytes)
        };
        let entry = address.wrapping_add(u64::from(word(16)?) | u64::from(word(20)?) << 32);
        Some(Self {
            name: name.into(),
            code,
            entry,
            resources: [word(48)?, word(52)?],
            properties: word(56)?,
        })
    }

    pub(crate) fn has_dynamic_stack(&self) -> bool {
        has(self.properties, DYNAMIC_STACK)
    }

    pub(super) fn is_wave32(&self) -> bool {
        has(self.properties, WAVE32)
    }

    /// Enough waves for a whole workgroup.
    pub(super) fn waves(&self, launch: &Launch) -> Vec<Wave> {
        // On gfx90a the count includes the accumulators, which a wave adds when it first uses one.
        let registers = FIRST_ACCUMULATOR.min(8 * (1 + (self.resources[0] & 0x3f) as usize));
        let items = launch.workgroup.iter().product::<u32>() as usize;
        let (width, scratch) = (
            self.code.arch.wave_size(),
            launch.scratch_size.next_multiple_of(4),
        );
        vec![Wave::new(width, registers, scratch as usize); items.div_ceil(width)]
    }

    /// The scalar registers that are the same in every wave of a launch.
    pub(super) fn user_registers(&self, launch: &Launch) -> Vec<u32> {
        let pair = |value: u64| [value as u32, (value >> 32) as u32];
        let flat_scratch = pair(0);
        let offered: [&[u32]; 7] = [
            &SCRATCH_BUFFER,
            &pair(launch.packet),
            &pair(launch.queue),
            &pair(launch.arguments),
            &pair(launch.id),
            &flat_scratch,
            &[launch.scratch_size],
        ];
        let wanted = offered
            .into_iter()
            .enumerate()
            .filter(|(bit, _)| has(self.properties, *bit));
        let mut registers: Vec<u32> = wanted.flat_map(|(_, words)| words).copied().collect();
        registers.resize((self.resources[1] >> 1 & 0x1f) as usize, 0);
        registers
    }

    /// Sets `waves` up as workgroup number `index`, and gives its coordinates.
    pub(super) fn start(
        &self,
        launch: &Launch,
        user_registers: &[u32],
        index: u64,
        waves: &mut [Wave],
    ) -> [u32; 3] {
        let [across, down, _] = launch.workgroups();
        let id = [index % across, index / across % down, index / across / down].map(|id| id as u32);
        let size = [0, 1, 2].map(|axis| {
            launch.workgroup[axis].min(launch.grid[axis] - id[axis] * launch.workgroup[axis])
        });
        let items = size.iter().product::<u32>() as usize;
        let width = self.code.arch.wave_size();
        let count = items.div_ceil(width);

        let mut position = [0; 3];
        for (number, wave) in waves.iter_mut().enumerate().take(count) {
            wave.pc = self.entry;
            wave.state = State::Running;
            wave.set_whole_exec(u64::MAX >> (64 - width.min(items - number * width)));

            let system = [
                (WORKGROUP_ID_X, id[0]),
                (WORKGROUP_ID_X + 1, id[1]),
                (WORKGROUP_ID_X + 2, id[2]),
                (WORKGROUP_INFO, u32::from(number == 0) << 31 | count as u32),
                // Each wave has scratch of its own, so none needs an offset.
                (SCRATCH_OFFSET, 0),
            ];
            let system = system
                .into_iter()
                .filter(|(bit, _)| has(self.resources[1], *bit))
                .map(|(_, value)| value);
            for (register, value) in wave
                .scalars
                .iter_mut()
                .zip(user_registers.iter().copied().chain(system))
            {
                *register = value;
            }

            wave.each_half(|half| {
                let positions = lanes(|_| advance(&mut position, size));
                if self.code.arch == Arch::Gfx90a {
                    half.vectors[0].0 = positions.map(|[x, y, z]| x | y << 10 | z << 20);
                    return;
                }
                for (axis, register) in half.vectors[..3].iter_mut().enumerate() {
                    register.0 = lanes(|lane| positions[lane][axis]);
                }
            });
        }
        id
    }
}

/// Gives a work-item's position and moves to the next, x first.
fn advance(position: &mut [u32; 3], size: [u32; 3]) -> [u32; 3] {
    let [x, y, z] = *position;
    *position = match (x + 1 < size[0], y + 1 < size[1]) {
        (true, _) => [x + 1, y, z],
        (false, true) => [0, y + 1, z],
        (false, false) => [0, 0, z + 1],
    };
    [x, y, z]
}
