//! The packets that HIP puts in a queue.

use std::time::Instant;

use super::agent::RESIDENT_WORKGROUPS;
use super::condition::Condition;
use super::executable::find_kernel;
use super::signal::{self, Signal};
use super::types::*;
use crate::counters::DISPATCHES;
use crate::fault::stop;
use crate::interpreter::{self, Fault, Launch};
use crate::settings::SETTINGS;

pub(crate) const PACKET_SIZE: usize = size_of::<hsa_kernel_dispatch_packet_t>();

/// The queue that a packet is in.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    pub device: usize,
    pub queue: u64,
    pub is_cooperative: bool,
}

pub(crate) enum Work {
    Kernel(Launch),
    /// Wait until each of these signals meets its condition.
    Barrier(Vec<(Signal, Condition)>),
}

/// The work in a packet, and the signal that reports its completion.
///
/// # Safety
/// `slot` points to a whole, aligned packet whose signals are null or ours.
pub(crate) unsafe fn read(slot: *const u8, index: u64, origin: Origin) -> (Work, Option<Signal>) {
    // SAFETY: the caller's promise. All kinds of packet have one size and hold only plain numbers.
    let (dispatch, barrier, vendor) = unsafe {
        (
            slot.cast::<hsa_kernel_dispatch_packet_t>().read(),
            slot.cast::<hsa_barrier_and_packet_t>().read(),
            slot.cast::<hsa_amd_barrier_value_packet_t>().read(),
        )
    };
    // SAFETY: the caller's promise.
    let signal = |raw| unsafe { Signal::from_raw(raw) };
    let work = match u32::from(barrier.header & 0xff) {
        HSA_PACKET_TYPE_BARRIER_AND => {
            let signals = barrier.dep_signal.into_iter().filter_map(signal);
            Work::Barrier(
                signals
                    .map(|signal| (signal, Condition::zero(signal.value())))
                    .collect(),
            )
        }
        // HIP uses this one on Instinct cards.
        HSA_PACKET_TYPE_VENDOR_SPECIFIC
            if u32::from(vendor.header.AmdFormat) == HSA_AMD_PACKET_TYPE_BARRIER_VALUE =>
        {
            let condition = |signal: Signal| Condition {
                value: signal.value(),
                mask: vendor.mask,
                relation: vendor.cond,
                operand: vendor.value,
            };
            let awaited = signal(vendor.signal).map(|signal| (signal, condition(signal)));
            Work::Barrier(awaited.into_iter().collect())
        }
        HSA_PACKET_TYPE_KERNEL_DISPATCH => {
            let mut launch = Launch {
                device: origin.device,
                descriptor: dispatch.kernel_object,
                grid: [
                    dispatch.grid_size_x,
                    dispatch.grid_size_y,
                    dispatch.grid_size_z,
                ],
                workgroup: [
                    dispatch.workgroup_size_x,
                    dispatch.workgroup_size_y,
                    dispatch.workgroup_size_z,
                ]
                .map(u32::from),
                lds_size: dispatch.group_segment_size,
                scratch_size: dispatch.private_segment_size,
                arguments: dispatch.kernarg_address as u64,
                packet: slot as u64,
                queue: origin.queue,
                id: index,
                is_cooperative: false,
                interrupt: signal::interrupt,
            };
            // HIP also sends large copies of its own through the cooperative queue.
            launch.is_cooperative =
                origin.is_cooperative && launch.workgroup_count() <= RESIDENT_WORKGROUPS;
            Work::Kernel(launch)
        }
        kind => stop(format_args!("packets of type {kind} are not implemented")),
    };
    (work, signal(barrier.completion_signal))
}

pub(crate) fn run(launch: &Launch) -> Result<(), Fault> {
    let kernel = find_kernel(launch.descriptor).unwrap_or_else(|| {
        stop(format_args!(
            "the kernel at {:#x} is not loaded; was its module unloaded before it ran?",
            launch.descriptor
        ))
    });
    let started = Instant::now();
    let instructions = interpreter::run(&kernel, launch)?;
    DISPATCHES.add(1);
    if SETTINGS.trace {
        let Launch {
            device,
            grid,
            workgroup,
            ..
        } = launch;
        let (name, time) = (&kernel.name, started.elapsed());
        eprintln!(
            "softgpu: device {device} ran {name}: grid {grid:?}, workgroup {workgroup:?}, {instructions} instructions, {time:.1?}"
        );
    }
    Ok(())
}
