//! The CPU agent and the GPU agents, and what they say about themselves.

use std::ffi::c_void;
use std::sync::atomic::AtomicU32;

use super::abi::{Answer, Status, Visitor, unknown_attribute, visit};
use super::types::*;
use crate::clock::{SHADER_MHZ, WALL_MHZ};
use crate::gfx1030::{ISA, LANES};
use crate::memory::{self, Kind};
use crate::settings::SETTINGS;

/// HIP pairs these into two multiprocessors. Libraries size their grids by it, so few is quick.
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
    let node = agent.0 as u32 - 1;
    match attribute {
        HSA_AGENT_INFO_DEVICE if agent == Agent::CPU => answer.is(HSA_DEVICE_TYPE_CPU),
        HSA_AGENT_INFO_DEVICE => answer.is(HSA_DEVICE_TYPE_GPU),
        HSA_AGENT_INFO_NAME => answer.text("gfx1030"),
        HSA_AMD_AGENT_INFO_PRODUCT_NAME => answer.text("Software GPU"),
        HSA_AMD_AGENT_INFO_UUID => answer.text(&format!("GPU-50f7{node:012x}")),
        HSA_AGENT_INFO_PROFILE => answer.is(HSA_PROFILE_BASE),
        HSA_AGENT_INFO_VERSION_MAJOR | HSA_AGENT_INFO_VERSION_MINOR => answer.is(1u16),
        HSA_AGENT_INFO_EXTENSIONS => answer.is([0u8; 128]),
        HSA_AMD_AGENT_INFO_CHIP_ID => answer.is(0x73bfu32),
        HSA_AMD_AGENT_INFO_ASIC_REVISION | HSA_AMD_AGENT_INFO_NUM_XCC => answer.is(1u32),
        HSA_AMD_AGENT_INFO_BDFID => answer.is(node << 8),
        HSA_AMD_AGENT_INFO_DOMAIN => answer.is(0u32),
        HSA_AGENT_INFO_NODE | HSA_AMD_AGENT_INFO_DRIVER_NODE_ID => answer.is(node),
        HSA_AMD_AGENT_INFO_NEAREST_CPU => answer.is(Agent::CPU),

        HSA_AGENT_INFO_WAVEFRONT_SIZE => answer.is(LANES as u32),
        HSA_AGENT_INFO_WORKGROUP_MAX_SIZE => answer.is(1024u32),
        HSA_AGENT_INFO_WORKGROUP_MAX_DIM => answer.is([1024u16; 3]),
        HSA_AGENT_INFO_QUEUE_MAX_SIZE => answer.is(1u32 << 17),
        HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT
        | HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT => answer.is(COMPUTE_UNITS),
        HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES => answer.is(true),
        HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU | HSA_AMD_AGENT_INFO_NUM_SDMA_ENG => answer.is(2u32),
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
        HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES => answer.is([0u8; 8]),
        HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS => answer.is(false),
        HSA_AMD_AGENT_INFO_HDP_FLUSH => answer.is([FLUSH_REGISTER.as_ptr(); 2]),
        _ => unknown_attribute("agent", attribute),
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_agent_iterate_isas(
    _agent: Agent,
    callback: Visitor<hsa_isa_t>,
    data: *mut c_void,
) -> Status {
    callback(hsa_isa_t { handle: 1 }, data)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_isa_get_info_alt(
    _isa: hsa_isa_t,
    attribute: hsa_isa_info_t,
    answer: Answer,
) -> Status {
    match attribute {
        HSA_ISA_INFO_NAME_LENGTH => answer.is(ISA.count_bytes() as u32 + 1),
        HSA_ISA_INFO_NAME => answer.text(&ISA.to_string_lossy()),
        _ => unknown_attribute("ISA", attribute),
    }
}
