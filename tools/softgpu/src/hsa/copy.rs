//! The copy engines. HIP uses them for large copies, and kernels of its own for the rest.

use std::sync::Arc;

use super::abi::{OK, Out, Status, array, give};
use super::agent::Agent;
use super::condition::Condition;
use super::delay::Line;
use super::delivery;
use super::signal::Signal;
use super::types::*;
use crate::clock;
use crate::counters::COPIES;
use crate::fault::stop;
use crate::memory::{self, Access, Allocation};
use crate::sync::spawn;

/// The host pointer for one side of a copy, and the allocation that keeps it valid.
type Side = (*mut u8, Option<Arc<Allocation>>);

fn resolve(address: u64, length: u64, access: Access) -> Result<Side, String> {
    let allocation = memory::find(address, length, access)?;
    if !allocation.allows_any_device(access) {
        return Err(format!(
            "{access} of {length} bytes at {address:#x} needs access from hipMemSetAccess"
        ));
    }
    let offset = (address - allocation.extent.base) as usize;
    Ok((allocation.host().wrapping_add(offset), Some(allocation)))
}

fn copy_checked(destination: u64, source: u64, length: u64) -> Result<(), String> {
    if length > 0 {
        let _in_use = memory::in_use();
        let to = resolve(destination, length, Access::Write)?;
        let from = resolve(source, length, Access::Read)?;
        // SAFETY: both ranges lie in allocations that are held until the copy is done.
        unsafe { to.0.copy_from(from.0, length as usize) };
    }
    Ok(())
}

/// Runs `copy` once its dependencies are met. Addresses are checked then, to catch an early free.
///
/// # Safety
/// `dependencies` points to `count` signals.
unsafe fn submit(
    agents: [Agent; 2],
    count: u32,
    dependencies: *const Signal,
    completion: Signal,
    copy: impl FnOnce() -> Result<(), String> + Send + 'static,
) -> Status {
    // SAFETY: the caller's promise.
    let dependencies = unsafe { array(dependencies, count as usize) }.to_vec();
    let line = Line::new();
    line.submit();
    spawn("copy", move || {
        for signal in dependencies {
            let condition = Condition::zero(signal.value());
            line.depends_on(condition);
            signal.sleep_until(None, || condition.is_met());
        }
        line.wait_for_turn();
        let started = clock::now();
        if let Err(fault) = copy() {
            let device = agents.into_iter().find_map(Agent::device).unwrap_or(0);
            return delivery::memory_fault(device, &format!("fault in a copy: {fault}"));
        }
        COPIES.add(1);
        completion.complete(started);
    });
    OK
}

/// Unlike the engines, this also takes ordinary host memory.
#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_memory_copy(destination: u64, source: u64, length: u64) -> Status {
    let _in_use = memory::in_use();
    let side = |address, access| match memory::is_device_address(address) {
        true => resolve(address, length, access)
            .unwrap_or_else(|fault| stop(format_args!("fault in a copy: {fault}"))),
        false => (address as *mut u8, None),
    };
    let (to, from) = (side(destination, Access::Write), side(source, Access::Read));
    // SAFETY: device ranges are checked and held, and the caller vouches for host ranges.
    unsafe { to.0.copy_from(from.0, length as usize) };
    OK
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_amd_memory_async_copy(
    destination: u64,
    destination_agent: Agent,
    source: u64,
    source_agent: Agent,
    length: u64,
    count: u32,
    dependencies: *const Signal,
    completion: Signal,
) -> Status {
    // SAFETY: the caller passes `count` signals.
    unsafe {
        submit(
            [destination_agent, source_agent],
            count,
            dependencies,
            completion,
            move || copy_checked(destination, source, length),
        )
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_amd_memory_async_copy_on_engine(
    destination: u64,
    destination_agent: Agent,
    source: u64,
    source_agent: Agent,
    length: u64,
    count: u32,
    dependencies: *const Signal,
    completion: Signal,
    _engine: u32,
    _force_engine: bool,
) -> Status {
    // SAFETY: the caller passes `count` signals.
    unsafe {
        submit(
            [destination_agent, source_agent],
            count,
            dependencies,
            completion,
            move || copy_checked(destination, source, length),
        )
    }
}

/// The address of each row of a box, by its row and slice within the box.
fn rows(memory: &hsa_pitched_ptr_t, corner: hsa_dim3_t) -> impl Fn(u32, u32) -> u64 + use<> {
    let (base, pitch, slice) = (memory.base as u64, memory.pitch as u64, memory.slice as u64);
    move |y, z| {
        base + u64::from(corner.z + z) * slice
            + u64::from(corner.y + y) * pitch
            + u64::from(corner.x)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hsa_amd_memory_async_copy_rect(
    destination: &hsa_pitched_ptr_t,
    destination_corner: &hsa_dim3_t,
    source: &hsa_pitched_ptr_t,
    source_corner: &hsa_dim3_t,
    &size: &hsa_dim3_t,
    agent: Agent,
    _direction: u32,
    count: u32,
    dependencies: *const Signal,
    completion: Signal,
) -> Status {
    let (to, from) = (
        rows(destination, *destination_corner),
        rows(source, *source_corner),
    );
    let copy = move || {
        for z in 0..size.z {
            (0..size.y).try_for_each(|y| copy_checked(to(y, z), from(y, z), size.x.into()))?;
        }
        Ok(())
    };
    // SAFETY: the caller passes `count` signals.
    unsafe { submit([agent; 2], count, dependencies, completion, copy) }
}

const BOTH_ENGINES: u32 = 0b11;

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_copy_engine_status(
    _destination: hsa_agent_t,
    _source: hsa_agent_t,
    free: Out<'_, u32>,
) -> Status {
    give(free, BOTH_ENGINES)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_memory_get_preferred_copy_engine(
    _destination: hsa_agent_t,
    _source: hsa_agent_t,
    preferred: Out<'_, u32>,
) -> Status {
    give(preferred, BOTH_ENGINES)
}
