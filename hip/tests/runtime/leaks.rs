//! Creating and dropping things leaves nothing behind.

use hip::{Allocator, Event, Module, PinnedBuffer, Result};

use crate::heap;
use crate::support::{Mix, alone, code, device, is_software, stream};

pub(crate) fn cases() -> Vec<testkit::Trial> {
    testkit::cases!["leaks" => streams, events, buffers, modules, graphs, temporaries, a_leak_is_noticed, a_leaked_event_is_noticed]
}

/// Our heap bytes and, on the software GPU, what HIP holds of the device.
fn holdings() -> [u64; 4] {
    let live = testkit::softgpu::counters().map(|now| {
        [
            now.live_allocations,
            now.live_host_allocations,
            now.live_code_objects,
        ]
    });
    let [device, host, code] = live.unwrap_or_default();
    [heap::live_bytes() as u64, device, host, code]
}

/// The holdings after a few rounds, in which lists and caches fill, and after `cycles` more.
fn growth(
    cycles: usize,
    mut cycle: impl FnMut(usize) -> Result<()>,
) -> Result<([u64; 4], [u64; 4])> {
    (0..20).try_for_each(&mut cycle)?;
    holdings();
    let before = holdings();
    (0..cycles).try_for_each(&mut cycle)?;
    (0..20).try_for_each(&mut cycle)?;
    Ok((before, holdings()))
}

fn leaves_nothing(cycles: usize, cycle: impl FnMut(usize) -> Result<()>) -> Result<()> {
    let (before, after) = growth(cycles, cycle)?;
    assert_eq!(before[0], after[0], "bytes on our heap");
    // HIP frees a few buffers of its own some time after the call, where a leak would leave 100.
    let steady = (1..4).all(|i| after[i] < before[i] + 16);
    assert!(
        steady,
        "heap, device allocations, host allocations and code objects went from {before:?} to {after:?}"
    );
    Ok(())
}

fn streams() {
    alone(|| {
        let home = stream();
        let mut shared = home.zeros::<u8>(1)?;
        leaves_nothing(100_000, |round| {
            let stream = stream();
            // A buffer that outlives its streams must not collect them.
            if round % 100 < 20 {
                stream.enqueue(&[hip::Access::write(&mut shared)], |_| ())
            } else {
                Ok(())
            }
        })
    });
}

/// Whether the C heap, where HIP's events live, grows by as much as a pointer for each event.
fn events_pile_up(count: usize, end: fn(Event)) -> Result<bool> {
    let (first, second) = (stream(), stream());
    let cycle = |round: usize| {
        let event = Event::new(device())?;
        if round.is_multiple_of(100) {
            first.record(&event)?;
            second.wait(&event)?;
            second.synchronize()?;
            // Until then HIP keeps each record.
            first.synchronize()?;
        }
        end(event);
        Ok(())
    };
    // HIP fills a pool of signals for each stream.
    (0..10_000).try_for_each(cycle)?;
    let before = heap::c_bytes();
    leaves_nothing(count, cycle)?;
    Ok(heap::c_bytes() > before + count * size_of::<usize>())
}

fn events() {
    alone(|| events_pile_up(100_000, drop).map(|leak| assert!(!leak)));
}

fn a_leaked_event_is_noticed() {
    alone(|| events_pile_up(10_000, |event| _ = event.into_raw()).map(|leak| assert!(leak)));
}

fn temporaries() {
    alone(|| {
        leaves_nothing(100, |round| {
            let (stream, allocator) = (stream(), Allocator::new(device()));
            let buffer = allocator.upload(&stream, &[round])?.into_shared();
            drop(stream.start_download(&buffer)?);
            stream.start_download(&buffer)?.wait().map(drop)
        })
    });
}

fn buffers() {
    alone(|| {
        let stream = stream();
        leaves_nothing(100_000, |round| {
            // SAFETY: the buffer is never read.
            let mut buffer = unsafe { hip::DeviceBuffer::<u8>::uninit(device(), 1) }?;
            if round % 100 == 0 {
                stream.copy(&PinnedBuffer::zeros(device(), 1)?, &mut buffer)?;
            }
            Ok(())
        })
    });
}

fn modules() {
    alone(|| {
        let stream = stream();
        leaves_nothing(1000, |_| {
            let module = Module::load(device(), code())?;
            let _global = module.global::<u32>("table")?;
            // SAFETY: the kernel does nothing.
            unsafe {
                module
                    .kernel::<()>("nothing")?
                    .launch(&stream, hip::LaunchConfig::new(1, 1), ())
            }
        })
    });
}

fn graphs() {
    alone(|| {
        let (stream, mix) = (stream(), Mix::load(device())?);
        let x = stream.zeros(1)?;
        leaves_nothing(1000, |round| {
            let capture = stream.begin_capture()?;
            mix.launch(&stream, &x, &x, &mut stream.zeros(1)?)?;
            stream.enqueue(&[], |queue| queue.keep_alive(vec![round]))?;
            if round % 10 == 0 {
                Ok(())
            } else {
                capture.finish()?.instantiate()?.launch(&stream)
            }
        })
    });
}

fn a_leak_is_noticed() {
    alone(|| {
        let stream = stream();
        let (before, after) = growth(1, |_| stream.zeros::<u8>(1).map(std::mem::forget))?;
        assert!(after[0] > before[0] && (after[1] > before[1] || !is_software()));
        Ok(())
    });
}
