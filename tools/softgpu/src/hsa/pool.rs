//! Memory pools: allocating, locking and sharing memory.

use std::ffi::{c_int, c_void};
use std::mem::offset_of;
use std::sync::Arc;

use super::abi::{
    Answer, INVALID, OK, Out, Status, Visitor, array, give, unknown_attribute, visit,
};
use super::agent::Agent;
use super::types::*;
use crate::memory::{self, Access, Allocation, Kind, PAGE};

const FINE: u32 = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED;
const COARSE: u32 = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED;
const KERNARG: u32 = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT | FINE;
/// The pool that stands for LDS has no global flags.
const GROUP: u32 = 0;
const LDS_SIZE: u64 = 64 << 10;

/// An `hsa_amd_memory_pool_t`: the owner's handle in the high half, the global flags in the low.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Pool(pub u64);

impl Pool {
    /// A device's ordinary memory.
    pub(crate) fn of(device: usize) -> Self {
        Self(Agent::of(device).0 << 32 | u64::from(COARSE))
    }

    pub(crate) fn owner(self) -> Agent {
        Agent(self.0 >> 32)
    }

    fn flags(self) -> u32 {
        self.0 as u32
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_agent_iterate_memory_pools(
    agent: Agent,
    callback: Visitor<Pool>,
    data: *mut c_void,
) -> Status {
    let pools = if agent == Agent::CPU {
        [FINE, KERNARG, COARSE]
    } else {
        [COARSE, FINE, GROUP]
    };
    visit(pools, |flags| {
        callback(Pool(agent.0 << 32 | u64::from(flags)), data)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_pool_get_info(
    pool: Pool,
    attribute: hsa_amd_memory_pool_info_t,
    answer: Answer,
) -> Status {
    let is_lds = pool.flags() == GROUP;
    match attribute {
        HSA_AMD_MEMORY_POOL_INFO_SEGMENT if is_lds => answer.is(HSA_AMD_SEGMENT_GROUP),
        HSA_AMD_MEMORY_POOL_INFO_SEGMENT => answer.is(HSA_AMD_SEGMENT_GLOBAL),
        HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS => answer.is(pool.flags()),
        HSA_AMD_MEMORY_POOL_INFO_SIZE if is_lds => answer.is(LDS_SIZE),
        HSA_AMD_MEMORY_POOL_INFO_SIZE | HSA_AMD_MEMORY_POOL_INFO_ALLOC_MAX_SIZE => {
            answer.is(memory::capacity(pool.owner().memory()))
        }
        HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED => answer.is(!is_lds),
        HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_GRANULE
        | HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_REC_GRANULE
        | HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALIGNMENT => answer.is(PAGE),
        _ => unknown_attribute("pool", attribute),
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_agent_memory_pool_get_info(
    agent: Agent,
    pool: Pool,
    attribute: hsa_amd_agent_memory_pool_info_t,
    answer: Answer,
) -> Status {
    let is_owner = pool.owner() == agent;
    match attribute {
        HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS => answer.is(match agent {
            _ if is_owner => HSA_AMD_MEMORY_POOL_ACCESS_ALLOWED_BY_DEFAULT,
            _ if agent.can_reach(pool.owner()) => HSA_AMD_MEMORY_POOL_ACCESS_DISALLOWED_BY_DEFAULT,
            _ => HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED,
        }),
        HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS => answer.is(u32::from(!is_owner)),
        HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO => answer.is(hsa_amd_memory_pool_link_info_t {
            atomic_support_32bit: true,
            atomic_support_64bit: true,
            link_type: HSA_AMD_LINK_INFO_TYPE_PCIE,
            numa_distance: 20,
            ..Default::default()
        }),
        _ => unknown_attribute("pool access", attribute),
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_pool_allocate(
    pool: Pool,
    size: u64,
    _flags: u32,
    address: Out<'_, u64>,
) -> Status {
    if size == 0 || pool.flags() == GROUP {
        return INVALID;
    }
    match memory::allocate(pool.owner().memory(), size, pool.0) {
        Some(base) => give(address, base),
        None => HSA_STATUS_ERROR_OUT_OF_RESOURCES,
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_pool_free(address: u64) -> Status {
    if address == 0 || memory::free(address) {
        OK
    } else {
        INVALID
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_amd_agents_allow_access(
    count: u32,
    agents: *const Agent,
    _flags: *const u32,
    address: u64,
) -> Status {
    let find = |address| memory::find(address, 1, Access::Write).ok();
    let Some(first) = find(address) else {
        return INVALID;
    };
    // SAFETY: the caller passes `count` agents.
    let agents = unsafe { array(agents, count as usize) };
    if !agents
        .iter()
        .all(|agent| agent.can_reach(Pool(first.pool).owner()))
    {
        return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
    }
    // For virtual memory, this goes for all the mappings that follow without a gap.
    let next = |last: &Arc<Allocation>| match last.extent.kind {
        Kind::Mapped(_) => find(last.extent.end()),
        _ => None,
    };
    for allocation in std::iter::successors(Some(first), next) {
        let devices = agents.iter().filter_map(|agent| agent.device());
        devices.for_each(|device| allocation.allow(device));
    }
    OK
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_lock_to_pool(
    host: u64,
    size: u64,
    _agents: *const Agent,
    _count: c_int,
    pool: Pool,
    _flags: u32,
    device: Out<'_, u64>,
) -> Status {
    let (page, end) = (host & !(PAGE as u64 - 1), host.saturating_add(size));
    let length = (end - page) as usize;
    // SAFETY: with MS_ASYNC this changes nothing; it fails unless the whole range is mapped.
    let is_mapped = unsafe { libc::msync(page as *mut c_void, length, libc::MS_ASYNC) } == 0;
    if size == 0 || !is_mapped {
        return INVALID;
    }
    memory::lock_range(host, size, pool.0);
    give(device, host)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_unlock(host: u64) -> Status {
    if memory::unlock_range(host) {
        OK
    } else {
        INVALID
    }
}

/// HIP never asks for the list of agents, so the last three parameters are ignored.
#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_amd_pointer_info(
    address: u64,
    out: *mut hsa_amd_pointer_info_t,
    _allocator: *const c_void,
    _count: *mut u32,
    _agents: *mut *mut Agent,
) -> Status {
    let mut info = hsa_amd_pointer_info_t::default();
    if let Ok(allocation) = memory::find(address, 1, Access::Write) {
        let (extent, pool) = (allocation.extent, Pool(allocation.pool));
        info.type_ = match extent.kind {
            Kind::Locked => HSA_EXT_POINTER_TYPE_LOCKED,
            Kind::Mapped(_) => HSA_EXT_POINTER_TYPE_HSA_VMEM,
            Kind::Imported(_) => HSA_EXT_POINTER_TYPE_IPC,
            _ => HSA_EXT_POINTER_TYPE_HSA,
        };
        info.agentBaseAddress = extent.base as *mut c_void;
        info.hostBaseAddress = info.agentBaseAddress;
        info.sizeInBytes = extent.size as usize;
        info.agentOwner.handle = pool.owner().0.max(Agent::CPU.0);
        info.global_flags = pool.flags();
    }
    // SAFETY: the structure starts with its size in the caller's version, and no more is written.
    unsafe {
        info.size = out
            .cast::<u32>()
            .read()
            .min(offset_of!(hsa_amd_pointer_info_t, registered) as u32);
        out.cast::<u8>()
            .copy_from((&raw const info).cast(), info.size as usize);
    }
    OK
}
