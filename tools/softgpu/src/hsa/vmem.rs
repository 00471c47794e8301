//! Virtual memory, from which HIP 7 also carves its memory pools.

use std::os::fd::{IntoRawFd, RawFd};

use super::abi::{INVALID, OK, Out, Status, array, give};
use super::agent::Agent;
use super::pool::Pool;
use super::types::*;
use crate::memory::{self, Access, virtual_memory};
use crate::settings::SETTINGS;

const NO_SUCH_MEMORY: Status = HSA_STATUS_ERROR_INVALID_ALLOCATION;
const FULL: Status = HSA_STATUS_ERROR_OUT_OF_RESOURCES;

/// The wish for an address is never granted, which the runtime is free to do.
#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_address_reserve_align(
    out: Out<'_, u64>,
    size: u64,
    _address: u64,
    alignment: u64,
    flags: u64,
) -> Status {
    // The only flag asks for host addresses, which are for systems with HMM.
    if flags != 0 {
        return INVALID;
    }
    let base = virtual_memory().reserve(size, alignment);
    base.map_or(FULL, |base| give(out, base))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_address_reserve(
    out: Out<'_, u64>,
    size: u64,
    address: u64,
    flags: u64,
) -> Status {
    hsa_amd_vmem_address_reserve_align(out, size, address, 0, flags)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_address_free(base: u64, size: u64) -> Status {
    virtual_memory()
        .unreserve(base, size)
        .map_or(INVALID, |()| OK)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_handle_create(
    pool: Pool,
    size: u64,
    _type: u32,
    _flags: u64,
    out: Out<'_, u64>,
) -> Status {
    let Some(device) = pool.owner().device() else {
        return HSA_STATUS_ERROR_INVALID_AGENT;
    };
    let handle = virtual_memory().create(device, size, pool.0);
    handle.map_or(FULL, |handle| give(out, handle))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_handle_release(handle: u64) -> Status {
    virtual_memory()
        .release(handle)
        .map_or(NO_SUCH_MEMORY, |()| OK)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_retain_alloc_handle(out: Out<'_, u64>, base: u64) -> Status {
    let handle = virtual_memory().retain(base);
    handle.map_or(NO_SUCH_MEMORY, |handle| give(out, handle))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_map(
    base: u64,
    size: u64,
    offset: u64,
    handle: u64,
    _flags: u64,
) -> Status {
    virtual_memory()
        .map(base, size, handle, offset)
        .map_or(INVALID, |()| OK)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_unmap(base: u64, size: u64) -> Status {
    virtual_memory()
        .unmap(base, size)
        .map_or(NO_SUCH_MEMORY, |()| OK)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_amd_vmem_set_access(
    base: u64,
    size: u64,
    rights: *const hsa_amd_memory_access_desc_t,
    count: usize,
) -> Status {
    let Some(mappings) = virtual_memory().run(base, size) else {
        return NO_SUCH_MEMORY;
    };
    // SAFETY: the caller passes `count` descriptions.
    for right in unsafe { array(rights, count) } {
        let agent = Agent(right.agent_handle.handle);
        let can_reach = mappings
            .iter()
            .all(|mapping| agent.can_reach(Pool(mapping.pool).owner()));
        let Some(device) = agent.device().filter(|_| can_reach) else {
            return HSA_STATUS_ERROR_INVALID_AGENT;
        };
        let has = |permission| right.permissions & permission != 0;
        for mapping in &mappings {
            mapping.permit(device, Access::Read, has(HSA_ACCESS_PERMISSION_RO));
            mapping.permit(device, Access::Write, has(HSA_ACCESS_PERMISSION_WO));
        }
        memory::forget_translations();
    }
    OK
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_get_access(
    address: u64,
    out: Out<'_, hsa_access_permission_t>,
    agent: Agent,
) -> Status {
    let Some(device) = agent.device() else {
        return HSA_STATUS_ERROR_INVALID_AGENT;
    };
    let Ok(mapping) = memory::find(address, 1, Access::Write) else {
        return NO_SUCH_MEMORY;
    };
    let bit = |access, permission| u32::from(mapping.allows(device, access)) * permission;
    give(
        out,
        bit(Access::Read, HSA_ACCESS_PERMISSION_RO) | bit(Access::Write, HSA_ACCESS_PERMISSION_WO),
    )
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_export_shareable_handle(
    out: Out<'_, RawFd>,
    handle: u64,
    _flags: u64,
) -> Status {
    let file = virtual_memory().export(handle);
    file.map_or(NO_SUCH_MEMORY, |file| give(out, file.into_raw_fd()))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_vmem_import_shareable_handle(descriptor: RawFd, out: Out<'_, u64>) -> Status {
    memory::open_shared(std::process::id(), descriptor)
        .filter(|(_, device)| *device < SETTINGS.devices)
        .and_then(|(file, device)| virtual_memory().import(device, file, Pool::of(device).0))
        .map_or(HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS, |handle| {
            give(out, handle)
        })
}
