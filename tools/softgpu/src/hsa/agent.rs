//! The CPU agent and the GPU agents, and what they say about themselves.

use std::ffi::c_void;
use std::sync::atomic::AtomicU32;

use super::abi::{Answer, Status, Visitor, unknown_attribute, visit};
use super::types::*;
use crate::arch::Arch;
use crate::clock::{SHADER_MHZ, WALL_MHZ};
use crate::memory::{self, Kind};
use crate::settings::SETTINGS;

/// On gfx1030, HIP pairs these into two multiprocessors. Libraries size their grids by it, so few
/// is quick.
const COMPUTE_UNITS: u32 = 4;
const WAVES_PER_UNIT: u32 = 32;
/// The most workgroups that HIP lets a cooperative launch have.
pub(crate) const RESIDENT_WORKGROUPS: u64 = (COMPUTE_UNITS * WAVES_PER_UNIT) as u64;

/// An `hsa_agent_t`: 1 is the CPU, and the devices follow.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Agent(pub u64);

impl Agent {
    pub(crate) const CPU: Self = Self(1);

    pub(crate) fn of(device: usize) -> Self {
        Self(device as u64 + 2)
    }

    pub(crate) fn device(self) -> Option<usize> {
        (self.0 as usize).checked_sub(2)
    }

    pub(crate) fn arch(self) -> Arch {
        SETTINGS.arch(self.device().unwrap_or(0))
    }

    /// Whether it can be given access to memory that `owner` has.
    pub(crate) fn can_reach(self, owner: Self) -> bool {
        match (self.device(), owner.device()) {
            (_, None) => true,
            // As on a card without a large BAR: HIP then never touches device memory itself.
            (None, Some(_)) => false,
            (Some(device), Some(owner)) => SETTINGS.can_reach(device, owner),
        }
    }

    pub(crate) fn memory(self) -> Kind {
        self.device().map_or(Kind::Host, Kind::Device)
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_iterate_agents(callback: Visitor<Agent>, data: *mut c_void) -> Status {
    visit(1..=1 + SETTINGS.devices as u64, |handle| {
        callback(Agent(handle), data)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_agent_get_info(
    agent: Agent,
    attribute: hsa_agent_info_t,
    answer: Answer,
) -> Status {
    /// HIP writes to these registers to flush a cache that we do not have.
    static FLUSH_REGISTER: AtomicU32 = AtomicU32::new(0);
    let (node, arch) = (agent.0 as u32 - 1, agent.arch());
    match attribute {
        HSA_AGENT_INFO_DEVICE if agent == Agent::CPU => answer.is(HSA_DEVICE_TYPE_CPU),
        HSA_AGENT_INFO_DEVICE => answer.is(HSA_DEVICE_TYPE_GPU),
        HSA_AGENT_INFO_NAME => answer.text(arch.name()),
        HSA_AMD_AGENT_INFO_PRODUCT_NAME => answer.text("Software GPU"),
        HSA_AMD_AGENT_INFO_UUID => answer.text(&format!("GPU-50f7{node:012x}")),
        HSA_AGENT_INFO_PROFILE => answer.is(HSA_PROFILE_BASE),
        HSA_AGENT_INFO_VERSION_MAJOR | HSA_AGENT_INFO_VERSION_MINOR => answer.is(1u16),
        HSA_AGENT_INFO_EXTENSIONS => answer.is([0u8; 128]),
        HSA_AMD_AGENT_INFO_CHIP_ID => answer.is(arch.chip_id()),
        HSA_AMD_AGENT_INFO_ASIC_REVISION | HSA_AMD_AGENT_INFO_NUM_XCC => answer.is(1u32),
        HSA_AMD_AGENT_INFO_BDFID => answer.is(node << 8),
        HSA_AMD_AGENT_INFO_DOMAIN => answer.is(0u32),
        HSA_AGENT_INFO_NODE | HSA_AMD_AGENT_INFO_DRIVER_NODE_ID => answer.is(node),
        HSA_AMD_AGENT_INFO_NEAREST_CPU => answer.is(Agent::CPU),

        HSA_AGENT_INFO_WAVEFRONT_SIZE => answer.is(arch.wave_size() as u32),
        HSA_AGENT_INFO_WORKGROUP_MAX_SIZE => answer.is(1024u32),
        HSA_AGENT_INFO_WORKGROUP_MAX_DIM => answer.is([1024u16; 3]),
        HSA_AGENT_INFO_QUEUE_MAX_SIZE => answer.is(1u32 << 17),
        HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT
        | HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT => answer.is(COMPUTE_UNITS),
        HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES => answer.is(true),
        HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU => answer.is(arch.simds_per_unit()),
        HSA_AMD_AGENT_INFO_NUM_SDMA_ENG => answer.is(2u32),
        HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU => answer.is(WAVES_PER_UNIT),
        HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY => answer.is(SHADER_MHZ as u32),
        HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY => answer.is(WALL_MHZ * 1_000_000),
        HSA_AMD_AGENT_INFO_SCRATCH_LIMIT_MAX | HSA_AMD_AGENT_INFO_SCRATCH_LIMIT_CURRENT => {
            answer.is(1u64 << 30)
        }

        HSA_AGENT_INFO_CACHE_SIZE => answer.is([16u32 << 10, 4 << 20, 0, 0]),
        HSA_AMD_AGENT_INFO_CACHELINE_SIZE => answer.is(64u32),
        HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY => answer.is(1000u32),
        HSA_AMD_AGENT_INFO_MEMORY_WIDTH => answer.is(256u32),
        HSA_AMD_AGENT_INFO_MEMORY_AVAIL => answer.is(memory::available(agent.memory())),
        HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES => {
            let is_integrated = agent
                .device()
                .is_some_and(|device| SETTINGS.is_integrated(device));
            // The constant is used as the number of a bit.
            answer.is(u64::from(is_integrated) << HSA_AMD_MEMORY_PROPERTY_AGENT_IS_APU)
        }
        HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS => answer.is(false),
        HSA_AMD_AGENT_INFO_HDP_FLUSH => answer.is([FLUSH_REGISTER.as_ptr(); 2]),
        _ => unknown_attribute("agent", attribute),
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_agent_iterate_isas(
    agent: Agent,
    callback: Visitor<hsa_isa_t>,
    data: *mut c_void,
) -> Status {
    // Each agent has one, whose handle is the agent's.
    callback(hsa_isa_t { handle: agent.0 }, data)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_isa_get_info_alt(
    isa: hsa_isa_t,
    attribute: hsa_isa_info_t,
    answer: Answer,
) -> Status {
    let name = Agent(isa.handle).arch().isa();
    match attribute {
        HSA_ISA_INFO_NAME_LENGTH => answer.is(name.count_bytes() as u32 + 1),
        HSA_ISA_INFO_NAME => answer.text(&name.to_string_lossy()),
        _ => unknown_attribute("ISA", attribute),
    }
}
