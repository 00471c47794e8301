//! Allocations and events.

use std::{hint::black_box, ptr::null_mut};

use cudarc::driver::sys::CUevent_flags;
use rocm::hip::{Allocator, DeviceBuffer, Event, EventOptions, MemoryPool, Stream};

use crate::{
    harness::{Bench, Contender, Result, time},
    raw::Raw,
    rig::{Cudarc, Rig},
};

pub(crate) const BYTES: usize = 4096;

/// cudarc allocates in stream order only, so it takes part in the next job.
pub(crate) fn allocate_and_free<R: Raw>(bench: &mut Bench, rig: &Rig) -> Result<()> {
    let repeats = bench.size(100, 5);
    // A neighbour keeps the driver from returning the whole chunk on each free, which is so
    // slow that it would hide any cost of ours.
    let _neighbour = Stream::new(rig.device)?.zeros::<u8>(BYTES)?;
    bench.compare(
        "allocate and free",
        repeats,
        &mut || {
            time(repeats, || {
                let mut memory = null_mut();
                // SAFETY: the memory is new, and nothing uses it.
                unsafe { R::allocate(&mut memory, BYTES).and_then(|()| R::free(memory)) }
            })
        },
        &mut || {
            time(repeats, || {
                // SAFETY: the buffer is never read.
                drop(black_box(unsafe {
                    DeviceBuffer::<u8>::uninit(rig.device, BYTES)
                }?));
                Ok(())
            })
        },
        None,
    )
}

pub(crate) fn allocate_and_free_in_stream_order<R: Raw>(
    bench: &mut Bench,
    rig: &Rig,
) -> Result<()> {
    let (repeats, stream, pool) = (
        bench.size(200, 5),
        Stream::new(rig.device)?,
        MemoryPool::new(rig.device)?,
    );
    let _neighbour = pool.zeros::<u8>(&stream, BYTES)?;
    let peer = |peer: &Cudarc| -> Result<_> {
        let stream = peer.context.new_stream()?;
        let neighbour = stream.alloc_zeros::<u8>(BYTES)?;
        Ok(move || {
            black_box(&neighbour);
            time(repeats, || {
                // SAFETY: the buffer is never read.
                drop(black_box(unsafe { stream.alloc::<u8>(BYTES) }?));
                Ok(())
            })
        })
    };
    bench.compare(
        "allocate and free from a pool",
        repeats,
        &mut || {
            time(repeats, || {
                let (mut memory, stream) = (null_mut(), stream.as_raw());
                // SAFETY: the memory is new, and nothing uses it.
                unsafe {
                    R::allocate_on(&mut memory, BYTES, pool.as_raw(), stream)
                        .and_then(|()| R::free_on(memory, stream))
                }
            })
        },
        &mut || {
            time(repeats, || {
                // SAFETY: the buffer is never read.
                drop(black_box(unsafe { pool.uninit::<u8>(&stream, BYTES) }?));
                Ok(())
            })
        },
        rig.cudarc
            .as_ref()
            .map(peer)
            .transpose()?
            .as_mut()
            .map(|run| run as Contender),
    )
}

/// Against the platform's own stream-ordered allocator.
pub(crate) fn take_and_drop<R: Raw>(bench: &mut Bench, rig: &Rig) -> Result<()> {
    let (repeats, stream) = (bench.size(200, 5), Stream::new(rig.device)?);
    let (allocator, mut neighbour) = (Allocator::new(rig.device), null_mut());
    // SAFETY: the stream is alive, and the memory is freed below.
    unsafe { R::allocate_in_order(&mut neighbour, BYTES, stream.as_raw()) }?;
    bench.compare(
        "take and drop from the allocator",
        repeats,
        &mut || {
            time(repeats, || {
                let (mut memory, stream) = (null_mut(), stream.as_raw());
                // SAFETY: the memory is new, and nothing uses it.
                unsafe {
                    R::allocate_in_order(&mut memory, BYTES, stream)
                        .and_then(|()| R::free_on(memory, stream))
                }
            })
        },
        &mut || {
            time(repeats, || {
                // SAFETY: the buffer is never read.
                drop(black_box(unsafe {
                    allocator.uninit::<u8>(&stream, black_box(BYTES))
                }?));
                Ok(())
            })
        },
        None,
    )?;
    // SAFETY: nothing uses the memory.
    unsafe { R::free_on(neighbour, stream.as_raw()) }
}

pub(crate) fn events<R: Raw>(bench: &mut Bench, rig: &Rig) -> Result<()> {
    let repeats = bench.size(200, 5);
    let (first, second) = (Stream::new(rig.device)?, Stream::new(rig.device)?);
    let event = Event::with_options(rig.device, EventOptions::new().timing(false))?;
    let then_wait = |elapsed| -> Result<_> {
        second.synchronize()?;
        elapsed
    };
    let peer = |peer: &Cudarc| -> Result<_> {
        let (first, second) = (peer.context.new_stream()?, peer.context.new_stream()?);
        let event = peer
            .context
            .new_event(Some(CUevent_flags::CU_EVENT_DISABLE_TIMING))?;
        Ok(move || {
            let elapsed = time(repeats, || {
                Ok(event.record(&first).and_then(|()| second.wait(&event))?)
            });
            second.synchronize()?;
            elapsed
        })
    };
    bench.compare(
        "record an event and wait for it",
        repeats,
        &mut || {
            let (event, first, second) = (event.as_raw(), first.as_raw(), second.as_raw());
            // SAFETY: the event and the streams are alive.
            then_wait(time(repeats, || unsafe {
                R::record(event, first).and_then(|()| R::wait(second, event))
            }))
        },
        &mut || {
            then_wait(time(repeats, || {
                Ok(first.record(&event).and_then(|()| second.wait(&event))?)
            }))
        },
        rig.cudarc
            .as_ref()
            .map(peer)
            .transpose()?
            .as_mut()
            .map(|run| run as Contender),
    )
}
