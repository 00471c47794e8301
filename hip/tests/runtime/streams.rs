//! Devices, streams, events, and other libraries' work.

use std::sync::Arc;
use std::time::Duration;

use hip::{Access, Device, ErrorKind, Event, EventOptions, Result, Stream, StreamOptions, sys};

use crate::support::{Gate, Mix, alone, delayed, device, refused, second_device, stream};

pub(crate) fn cases() -> Vec<testkit::Trial> {
    testkit::cases!["streams" =>
        versions_are_reported,
        device_numbers_are_checked,
        guards_nest_and_calls_leave_the_device_alone,
        options_reach_hip,
        a_per_thread_stream_outlives_its_thread,
        later_threads_inherit_per_thread_streams,
        events_report_progress_and_time,
        foreign_work_is_ordered_even_if_it_panics,
        objects_are_kept_until_their_work_is_done,
        kept_objects_do_not_pile_up,
        a_callback_reads_what_earlier_work_wrote,
    ]
}

fn versions_are_reported() -> Result<()> {
    if let Ok(library) = sys::library() {
        assert_eq!(Some(hip::version()?), library.version());
    }
    assert!(hip::version()?.major() >= 6 && hip::rtc_version()?.major() >= 6);
    Ok(())
}

fn device_numbers_are_checked() -> Result<()> {
    let count = Device::count()?;
    assert!(Device::all()?.into_iter().map(Device::id).eq(0..count));
    refused(
        Device::new(count),
        ErrorKind::InvalidDevice,
        &format!("HIP sees {count}"),
    );
    refused(Device::new(1 << 32), ErrorKind::InvalidDevice, "4294967296");
    refused(Device::from_raw(-1), ErrorKind::InvalidDevice, "-1");
    Ok(())
}

fn guards_nest_and_calls_leave_the_device_alone() -> Result<()> {
    let other = second_device();
    let outer = other.make_current()?;
    drop(device().make_current()?);
    let mix = Mix::load(device())?;
    for stream in [
        stream(),
        Stream::null(device())?,
        Stream::per_thread(device())?,
    ] {
        let (x, mut out) = (stream.upload(&[1])?, stream.zeros(1)?);
        mix.launch(&stream, &x, &x, &mut out)?;
        mix.launch(&stream, &x, &x, &mut out)?;
        assert_eq!((stream.download(&out)?, stream.device_id()?), (vec![12], 0));
        assert_eq!(stream.enqueue(&[], |_| Device::current())??, device());
    }
    assert_eq!(Device::current()?, other);
    // A library that switches device and does not switch back.
    // SAFETY: takes no pointer.
    Stream::new(other)?.enqueue(&[], |_| unsafe { sys::hipSetDevice(0) })??;
    assert_eq!(Device::current()?, other);
    drop(outer);
    assert_eq!(Device::current()?, device());
    Ok(())
}

fn options_reach_hip() -> Result<()> {
    let (create, options) = (
        |options| Stream::with_options(device(), options),
        StreamOptions::new,
    );
    let urgent = create(options().non_blocking(true).priority(-100))?;
    assert_eq!(
        (urgent.is_non_blocking()?, urgent.priority()?),
        (true, device().stream_priority_range()?.1)
    );
    assert!(!stream().is_non_blocking()?);
    refused(
        create(options().cu_mask(&[])),
        ErrorKind::InvalidValue,
        "empty",
    );
    refused(
        create(options().cu_mask(&[1]).priority(0)),
        ErrorKind::InvalidValue,
        "priority",
    );
    Ok(())
}

fn a_per_thread_stream_outlives_its_thread() -> Result<()> {
    let elsewhere = std::thread::spawn(|| Stream::per_thread(device()))
        .join()
        .unwrap()?;
    assert_eq!(Stream::per_thread(device())?, Stream::per_thread(device())?);
    assert_ne!(Stream::per_thread(device())?, elsewhere);
    assert_eq!(elsewhere.download(&elsewhere.upload(&[7u8])?)?, [7]);
    Ok(())
}

fn later_threads_inherit_per_thread_streams() {
    alone(|| {
        let address = || Stream::per_thread(device()).unwrap().as_raw().addr();
        let first = std::thread::spawn(address).join().unwrap();
        // Were the first stream destroyed, this one would be likely to get its address.
        std::mem::forget(std::thread::spawn(stream).join().unwrap());
        assert_eq!(std::thread::spawn(address).join().unwrap(), first);
        // A scope does not wait for thread-local destructors, so the process exits during this one's.
        std::thread::scope(|scope| drop(scope.spawn(address)));
        Ok(())
    });
}

fn events_report_progress_and_time() {
    alone(|| {
        let (stream, pause) = (stream(), Duration::from_millis(20));
        let (unrecorded, start) = (Event::new(device())?, stream.record_event()?);
        assert!(unrecorded.is_done()?);
        start.synchronize()?;
        let gate = Gate::close(&stream)?;
        let end = stream.record_event()?;
        assert!(!end.is_done()? && !stream.is_done()?);
        refused(end.elapsed_since(&start), ErrorKind::NotReady, "be done");
        std::thread::sleep(pause);
        drop(gate);
        end.synchronize()?;
        assert!(end.elapsed_since(&start)? >= pause / 2);
        assert_eq!(start.elapsed_since(&end)?, Duration::ZERO);

        let untimed = Event::with_options(device(), EventOptions::new().timing(false))?;
        stream.record(&untimed)?;
        stream.synchronize()?;
        refused(
            untimed.elapsed_since(&start),
            ErrorKind::InvalidValue,
            "timing",
        );
        refused(
            unrecorded.elapsed_since(&start),
            ErrorKind::InvalidValue,
            "recorded",
        );
        Ok(())
    });
}

fn foreign_work_is_ordered_even_if_it_panics() {
    delayed(|| {
        let (before, library, after) = (stream(), stream(), stream());
        let (mut source, mut target) = (before.zeros::<u32>(2)?, before.zeros::<u32>(2)?);
        before.fill(&mut source, 8)?;
        let accesses = vec![Access::read(source.as_bytes()), Access::write(&mut target)];
        let work = std::panic::AssertUnwindSafe(|| {
            library.enqueue(&accesses, |queue| {
                let (from, to, kind) = (
                    accesses[0].as_ptr(),
                    accesses[1].as_ptr(),
                    sys::hipMemcpyKind::hipMemcpyDefault,
                );
                // SAFETY: both slices are declared, and have 8 bytes.
                unsafe { sys::hipMemcpyAsync(to, from, 8, kind, queue.as_raw()) }.unwrap();
                std::panic::resume_unwind(Box::new(()))
            })
        });
        assert!(std::panic::catch_unwind(work).is_err());
        after.fill(&mut source, 1)?;
        assert_eq!(after.download(&target)?, [8, 8]);
        Ok(())
    });
}

fn objects_are_kept_until_their_work_is_done() {
    alone(|| {
        let (stream, object) = (stream(), Arc::new(()));
        let keep = || stream.enqueue(&[], |queue| queue.keep_alive(object.clone()));
        let kept = || Arc::strong_count(&object) - 1;

        let gate = Gate::close(&stream)?;
        keep()?;
        assert_eq!((stream.is_done()?, kept()), (false, 1));
        drop(gate);
        stream.record_event()?.synchronize()?;
        assert_eq!(kept(), 0);

        let exec = stream.capture(keep)?.instantiate()?;
        stream.synchronize()?;
        assert_eq!(kept(), 1);
        drop(exec);
        assert_eq!(kept(), 0);

        keep()?;
        drop(stream);
        assert_eq!(kept(), 0);
        Ok(())
    });
}

fn kept_objects_do_not_pile_up() -> Result<()> {
    let (stream, object) = (stream(), Arc::new(()));
    for _ in 0..1000 {
        // The library waits for its own work, which the stream does not get to hear of.
        stream.enqueue(&[], |queue| {
            queue.keep_alive(object.clone());
            // SAFETY: the stream is alive.
            unsafe { sys::hipStreamSynchronize(queue.as_raw()) }
        })??;
    }
    assert!(
        Arc::strong_count(&object) < 200,
        "{} are kept",
        Arc::strong_count(&object)
    );
    Ok(())
}

fn a_callback_reads_what_earlier_work_wrote() {
    delayed(|| {
        let (writer, stream, (sender, seen)) = (stream(), stream(), std::sync::mpsc::channel());
        let (source, mut pinned) = (
            writer.upload(&[4u32])?,
            hip::PinnedBuffer::zeros(device(), 1)?,
        );
        writer.copy(&source, &mut pinned)?;
        stream.wait(&writer.record_event()?)?;
        stream.callback(move || sender.send((pinned.to_vec(), pinned)).unwrap())?;
        assert_eq!(seen.recv().unwrap().0?, [4]);
        Ok(())
    });
}
