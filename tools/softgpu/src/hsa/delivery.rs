//! Handing a fault to HIP, as AMD's runtime does.
//!
//! A memory fault halts all of the device's queues, and goes to the system's event handlers. A trap
//! halts its own queue, and goes to that queue's callback. Halted work never completes.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use super::abi::{OK, Status};
use super::agent::Agent;
use super::types::*;
use crate::fault::{report, stop};
use crate::settings::SETTINGS;
use crate::sync::lock;

type EventHandler = extern "C" fn(&hsa_amd_event_t, usize) -> Status;
/// Takes the status, the queue and the caller's pointer.
pub(crate) type QueueCallback = extern "C" fn(Status, u64, usize);

static EVENT_HANDLERS: Mutex<Vec<(EventHandler, usize)>> = Mutex::new(Vec::new());
/// A bit for each device.
static HALTED: AtomicU32 = AtomicU32::new(0);

pub(crate) fn is_halted(device: usize) -> bool {
    HALTED.load(SeqCst) >> device & 1 == 1
}

/// Returns only if faults are to be delivered and a handler has accepted this one.
pub(crate) fn memory_fault(device: usize, text: &str) {
    report_or_stop(text);
    HALTED.fetch_or(1 << device, SeqCst);
    let mut event = hsa_amd_event_t {
        event_type: HSA_AMD_GPU_MEMORY_FAULT_EVENT,
        ..Default::default()
    };
    event.__bindgen_anon_1.memory_fault = hsa_amd_gpu_memory_fault_info_t {
        agent: hsa_agent_t {
            handle: Agent::of(device).0,
        },
        // The report has the address.
        virtual_address: 0,
        fault_reason_mask: HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT | HSA_AMD_MEMORY_FAULT_IMPRECISE,
    };
    let handlers = lock(&EVENT_HANDLERS).clone();
    let answers: Vec<_> = handlers
        .into_iter()
        .map(|(handler, data)| handler(&event, data))
        .collect();
    if !answers.contains(&OK) {
        stop("no handler accepted the memory fault");
    }
}

/// Returns only if faults are to be delivered and the queue's callback has returned.
pub(crate) fn trap(queue: u64, callback: Option<QueueCallback>, data: usize, text: &str) {
    report_or_stop(text);
    match callback {
        Some(callback) => callback(HSA_STATUS_ERROR_EXCEPTION, queue, data),
        None => stop("the queue has no callback for the trap"),
    }
}

fn report_or_stop(text: &str) {
    if SETTINGS.delivers_faults {
        report(text);
    } else {
        stop(text);
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_amd_register_system_event_handler(handler: EventHandler, data: usize) -> Status {
    lock(&EVENT_HANDLERS).push((handler, data));
    OK
}
