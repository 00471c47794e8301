//! Queues: a ring of packets that HIP fills, and a thread that runs them strictly in order.

use std::collections::BTreeMap;
use std::mem::offset_of;
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use super::abi::{INVALID, OK, Out, Status, give};
use super::agent::Agent;
use super::condition::Condition;
use super::delay::Line;
use super::delivery::{self, QueueCallback};
use super::packet::{self, Origin, PACKET_SIZE, Work};
use super::signal::Signal;
use super::types::*;
use crate::clock;
use crate::counters::QUEUE_WAITS;
use crate::fault::stop;
use crate::interpreter::{Cause, Fault, PRIVATE_APERTURE, SHARED_APERTURE};
use crate::memory::{self, Allocation};
use crate::settings::SETTINGS;
use crate::sync::{lock, spawn};

const EMPTY: u16 = HSA_PACKET_TYPE_INVALID as u16;

/// A queue and the thread that serves it.
type Served = (Arc<Queue>, JoinHandle<()>);

/// The live queues, by handle.
static QUEUES: Mutex<BTreeMap<u64, Served>> = Mutex::new(BTreeMap::new());

/// An `hsa_queue_t *` that C passes: the start of a live `amd_queue_t`.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Handle(u64);

impl Handle {
    fn index(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: the queue is live, and both indices are aligned and only accessed atomically.
        unsafe { AtomicU64::from_ptr((self.0 as usize + offset) as *mut u64) }
    }

    fn read_index(&self) -> &AtomicU64 {
        self.index(offset_of!(amd_queue_t, read_dispatch_id))
    }

    fn write_index(&self) -> &AtomicU64 {
        self.index(offset_of!(amd_queue_t, write_dispatch_id))
    }
}

struct Queue {
    descriptor: Arc<Allocation>,
    ring: Arc<Allocation>,
    doorbell: Signal,
    origin: Origin,
    is_closing: AtomicBool,
    line: Line,
    on_error: Option<QueueCallback>,
    error_data: usize,
}

impl Queue {
    fn slot(&self, index: u64) -> *mut u8 {
        self.ring
            .host()
            .wrapping_add((index * PACKET_SIZE as u64 % self.ring.extent.size) as usize)
    }

    fn header(&self, index: u64) -> &AtomicU16 {
        // SAFETY: each slot of the ring starts with a header, which HIP too stores atomically.
        unsafe { AtomicU16::from_ptr(self.slot(index).cast()) }
    }

    /// Sleeps until `is_done`, and gives None if the queue closes first.
    fn sleep_until(&self, signal: Signal, is_done: impl Fn() -> bool) -> Option<()> {
        signal.sleep_until(None, || is_done() || self.is_closing.load(SeqCst));
        (!self.is_closing.load(SeqCst)).then_some(())
    }

    fn deliver(&self, Fault { cause, report }: Fault) {
        let Origin { device, queue, .. } = self.origin;
        match cause {
            Cause::Memory => delivery::memory_fault(device, &report),
            Cause::Trap => delivery::trap(queue, self.on_error, self.error_data, &report),
            Cause::Unimplemented => stop(report),
        }
    }

    fn serve(&self) {
        (0..).try_for_each(|index| self.run_packet(index));
        // What is left in a halted queue must not hold up other work.
        self.line.depends_on(Condition::never());
    }

    /// None if the queue has closed or halted.
    fn run_packet(&self, index: u64) -> Option<()> {
        self.sleep_until(self.doorbell, || {
            self.header(index).load(SeqCst) & 0xff != EMPTY
        })?;
        // SAFETY: a valid header publishes the packet, and HIP leaves it alone until it is retired.
        let (work, completion) = unsafe { packet::read(self.slot(index), index, self.origin) };
        let is_running = || (!delivery::is_halted(self.origin.device)).then_some(());
        let started = match work {
            Work::Kernel(launch) => {
                self.line.wait_for_turn();
                is_running()?;
                let started = clock::now();
                packet::run(&launch)
                    .map_err(|fault| self.deliver(fault))
                    .ok()?;
                started
            }
            Work::Barrier(dependencies) => {
                for (signal, condition) in dependencies {
                    QUEUE_WAITS.add(1);
                    self.line.depends_on(condition);
                    self.sleep_until(signal, || condition.is_met())?;
                }
                is_running()?;
                clock::now()
            }
        };
        self.header(index).store(EMPTY, SeqCst);
        Handle(self.origin.queue)
            .read_index()
            .store(index + 1, SeqCst);
        if let Some(signal) = completion {
            signal.complete(started);
        }
        self.line.retire();
        Some(())
    }
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_create(
    agent: Agent,
    size: u32,
    kind: u32,
    on_error: Option<QueueCallback>,
    error_data: usize,
    _private_size: u32,
    _group_size: u32,
    handle: Out<'_, Handle>,
) -> Status {
    static NEXT_ID: AtomicU64 = AtomicU64::new(0);
    let Some(device) = agent.device().filter(|_| size.is_power_of_two()) else {
        return INVALID;
    };
    let descriptor = memory::register("queue descriptor", size_of::<amd_queue_t>());
    let origin = Origin {
        device,
        queue: descriptor.extent.base,
        is_cooperative: kind == HSA_QUEUE_TYPE_COOPERATIVE,
    };
    let queue = Arc::new(Queue {
        descriptor,
        ring: memory::register("queue packets", size as usize * PACKET_SIZE),
        doorbell: Signal::new(-1),
        origin,
        is_closing: AtomicBool::new(false),
        line: Line::new(),
        on_error,
        error_data,
    });
    (0..size).for_each(|index| queue.header(index.into()).store(EMPTY, SeqCst));
    let contents = amd_queue_t {
        hsa_queue: hsa_queue_t {
            type_: kind,
            features: HSA_QUEUE_FEATURE_KERNEL_DISPATCH,
            base_address: queue.ring.host().cast(),
            doorbell_signal: queue.doorbell.as_raw(),
            size,
            reserved1: 0,
            id: NEXT_ID.fetch_add(1, SeqCst),
        },
        group_segment_aperture_base_hi: (SHARED_APERTURE >> 32) as u32,
        private_segment_aperture_base_hi: (PRIVATE_APERTURE >> 32) as u32,
        ..Default::default()
    };
    // SAFETY: the descriptor is page-aligned, has that size and is not shared yet.
    unsafe {
        queue
            .descriptor
            .host()
            .cast::<amd_queue_t>()
            .write(contents)
    };

    let served = queue.clone();
    let thread = spawn("queue", move || served.serve());
    lock(&QUEUES).insert(origin.queue, (queue, thread));
    give(handle, Handle(origin.queue))
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_destroy(handle: Handle) -> Status {
    let Some((queue, thread)) = lock(&QUEUES).remove(&handle.0) else {
        return HSA_STATUS_ERROR_INVALID_QUEUE;
    };
    queue.is_closing.store(true, SeqCst);
    thread.thread().unpark();
    let _ = thread.join();
    queue.doorbell.destroy();
    memory::unregister(&queue.ring);
    memory::unregister(&queue.descriptor);
    OK
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_add_write_index_screlease(handle: Handle, count: u64) -> u64 {
    if SETTINGS.delay_seed.is_some()
        && let Some((queue, _)) = lock(&QUEUES).get(&handle.0)
    {
        (0..count).for_each(|_| queue.line.submit());
    }
    handle.write_index().fetch_add(count, SeqCst)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_load_write_index_relaxed(handle: Handle) -> u64 {
    handle.write_index().load(SeqCst)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_load_read_index_relaxed(handle: Handle) -> u64 {
    handle.read_index().load(SeqCst)
}

#[unsafe(no_mangle)]
extern "C" fn hsa_queue_load_read_index_scacquire(handle: Handle) -> u64 {
    handle.read_index().load(SeqCst)
}
