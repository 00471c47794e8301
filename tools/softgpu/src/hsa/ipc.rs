//! Device memory that several processes share. HIP shares events by itself, through host memory.

use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::MetadataExt;

use super::abi::{INVALID, OK, Out, Status, array, give};
use super::agent::Agent;
use super::pool::Pool;
use crate::memory::{self, Access, Kind};
use crate::settings::SETTINGS;

/// An `hsa_amd_ipc_memory_t`. It names a file that the exporter keeps open until it frees the memory.
#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Handle {
    process: u32,
    descriptor: RawFd,
    /// Tells the file from a later one with the same descriptor.
    inode: u64,
    size: u64,
    pool: u64,
}

fn export(address: u64, size: u64) -> Option<Handle> {
    let allocation = memory::find(address, size, Access::Write).ok()?;
    let file = allocation.share()?;
    Some(Handle {
        process: std::process::id(),
        descriptor: file.as_raw_fd(),
        inode: file.metadata().ok()?.ino(),
        size: allocation.extent.size,
        pool: allocation.pool,
    })
}

fn import(handle: Handle, agents: &[Agent]) -> Option<u64> {
    let (file, device) = memory::open_shared(handle.process, handle.descriptor)?;
    let metadata = file.metadata().ok()?;
    let is_sound = metadata.ino() == handle.inode
        && handle.size <= metadata.len()
        && device < SETTINGS.devices
        && Pool(handle.pool).owner().device() == Some(device);
    let can_reach = agents
        .iter()
        .all(|agent| agent.can_reach(Agent::of(device)));
    (is_sound && can_reach).then_some(())?;
    let allocation = memory::attach(device, handle.size, handle.pool, file)?;
    for device in agents.iter().filter_map(|agent| agent.device()) {
        allocation.allow(device);
    }
    Some(allocation.extent.base)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_ipc_memory_create(address: u64, size: u64, out: Out<'_, Handle>) -> Status {
    export(address, size).map_or(INVALID, |handle| give(out, handle))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_amd_ipc_memory_attach(
    handle: &Handle,
    _size: u64,
    count: u32,
    agents: *const Agent,
    out: Out<'_, u64>,
) -> Status {
    // SAFETY: the caller passes `count` agents.
    let agents = unsafe { array(agents, count as usize) };
    import(*handle, agents).map_or(INVALID, |address| give(out, address))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_ipc_memory_detach(address: u64) -> Status {
    let is_imported = memory::find(address, 1, Access::Write)
        .is_ok_and(|allocation| matches!(allocation.extent.kind, Kind::Imported(_)));
    if is_imported && memory::free(address) {
        OK
    } else {
        INVALID
    }
}
