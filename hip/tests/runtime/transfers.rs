//! Writes and downloads that do not wait, and the host's waits for pinned memory.

use hip::{ErrorKind, PinnedBuffer, Result, Stream, StreamOptions};

use crate::futures::block_on;
use crate::support::{Gate, Hold, alone, delayed, device, refused, second_device, stream};

pub(crate) fn cases() -> Vec<testkit::Trial> {
    testkit::cases!["transfers" =>
        a_write_returns_while_the_stream_is_held,
        writes_go_round_a_bounded_staging,
        a_captured_write_is_replayed,
        a_download_waits_for_no_later_work,
        downloads_can_be_dropped_and_forgotten,
        transfers_reach_another_device,
        odd_transfers_work_or_are_refused,
        a_pinned_read_waits_only_for_its_elements,
        a_host_wait_holds_up_no_other_thread,
        a_pinned_write_learns_to_wait_only_for_its_elements,
    ]
}

fn a_write_returns_while_the_stream_is_held() {
    alone(|| {
        let stream = stream();
        let (mut buffer, mut values) = (stream.zeros(16)?, [0u32; 16]);
        stream.write(&values, &mut buffer)?;
        let gate = Gate::close(&stream)?;
        for at in 0..16 {
            values.fill(at as u32);
            stream.write(&values[at..], buffer.slice_mut(at..)?)?;
        }
        values.fill(99);
        assert!(!stream.is_done()?);
        drop(gate);
        assert_eq!(stream.download(&buffer)?, Vec::from_iter(0..16));
        Ok(())
    });
}

fn writes_go_round_a_bounded_staging() {
    delayed(|| {
        let stream = Stream::with_options(device(), StreamOptions::new().staging_limit(16 << 10))?;
        let pinned = || testkit::softgpu::counters().map_or(0, |now| now.live_host_allocations);
        let values = Vec::from_iter(0..100_001u32);
        let mut buffer = stream.zeros(values.len())?;
        stream.write(&values[..5000], buffer.slice_mut(..5000)?)?;
        let before = pinned();
        for piece in [values.len(), 701] {
            stream.fill(&mut buffer, 0)?;
            for (index, part) in values.chunks(piece).enumerate() {
                stream.write(
                    part,
                    buffer
                        .slice_mut(index * piece..)?
                        .into_slice(..part.len())?,
                )?;
            }
            // Staging all of it would take 49 allocations. HIP makes a few of its own.
            assert!(pinned() < before + 10);
            assert!(stream.start_download(&buffer)?.wait()? == values);
        }
        Ok(())
    });
}

fn a_captured_write_is_replayed() -> Result<()> {
    let stream = stream();
    let mut buffer = stream.zeros::<u16>(3)?;
    let graph = stream.capture(|| {
        refused(
            stream.start_download(&buffer),
            ErrorKind::Capture,
            "a download",
        );
        stream.write(&[1, 2, 3], &mut buffer)
    })?;
    let mut exec = graph.instantiate()?;
    for _ in 0..2 {
        assert_eq!(stream.download(&buffer)?, [0; 3]);
        exec.launch(&stream)?;
        assert_eq!(stream.download(&buffer)?, [1, 2, 3]);
        stream.write(&[0; 3], &mut buffer)?;
    }
    Ok(())
}

fn a_download_waits_for_no_later_work() {
    alone(|| {
        let (stream, hold) = (stream(), Hold::new()?);
        let mut buffer = stream.upload(&[1u32, 2])?;
        drop(stream.start_download(&buffer)?.wait()?);
        let gate = Gate::close(&stream)?;
        let (awaited, waited) = (
            stream.start_download(&buffer)?,
            stream.start_download(&buffer)?,
        );
        stream.fill(&mut buffer, 7)?;
        hold.start(&stream)?;
        assert!(!awaited.is_done()?);
        drop(gate);
        assert_eq!(block_on(awaited)?, [1, 2]);
        assert_eq!(waited.wait()?, [1, 2]);
        assert!(!stream.is_done()?);
        hold.release();
        assert_eq!(block_on(stream.start_download(&buffer)?)?, [7, 7]);
        Ok(())
    });
}

fn downloads_can_be_dropped_and_forgotten() {
    delayed(|| {
        let (slow, other) = (stream(), stream());
        let (ones, twos) = (slow.upload(&[1u8; 9])?, other.upload(&[2u8; 9])?);
        for _ in 0..10 {
            drop(slow.start_download(&ones)?);
            // With the dropped one's memory, this would be overwritten when that copy runs.
            let next = other.start_download(&twos)?;
            other.synchronize()?;
            slow.synchronize()?;
            assert_eq!(next.wait()?, [2; 9]);
        }
        std::mem::forget(slow.start_download(&ones)?);
        Ok(())
    });
}

fn transfers_reach_another_device() -> Result<()> {
    let (here, there) = (stream(), Stream::new(second_device())?);
    let mut buffer = there.zeros::<u32>(3)?;
    here.write(&[4, 5, 6], &mut buffer)?;
    assert_eq!(there.start_download(&buffer)?.wait()?, [4, 5, 6]);
    there.write(&[7], buffer.slice_mut(..1)?)?;
    assert_eq!(here.start_download(&buffer)?.wait()?, [7, 5, 6]);
    Ok(())
}

fn odd_transfers_work_or_are_refused() -> Result<()> {
    for stream in [stream(), Stream::null(device())?] {
        let mut empty = stream.zeros::<u32>(0)?;
        stream.write(&[], &mut empty)?;
        assert_eq!(block_on(stream.start_download(&empty)?)?, []);
        let mut units = stream.zeros::<()>(3)?;
        stream.write(&[(); 3], &mut units)?;
        assert_eq!(stream.start_download(&units)?.wait()?.len(), 3);
        let mut pinned = PinnedBuffer::zeros(device(), 2)?;
        refused(
            stream.write(&[1u8], &mut pinned),
            ErrorKind::LengthMismatch,
            "1 elements",
        );
        stream.write(&[1, 2], &mut pinned)?;
        assert_eq!(stream.start_download(&pinned)?.wait()?, [1, 2]);
    }
    Ok(())
}

fn a_pinned_read_waits_only_for_its_elements() {
    alone(|| {
        let (stream, hold) = (stream(), Hold::new()?);
        let (source, mut pinned) = (
            stream.upload(&[3u32, 4])?,
            PinnedBuffer::zeros(device(), 4)?,
        );
        stream.copy(&source, pinned.slice_mut(..2)?)?;
        stream.copy(&source, pinned.slice_mut(..2)?)?;
        hold.start(&stream)?;
        stream.copy(&source, pinned.slice_mut(2..)?)?;
        assert_eq!(*pinned.read_range(..2)?, [3, 4]);
        assert!(!stream.is_done()?);
        hold.release();
        assert_eq!(*pinned.read()?, [3, 4, 3, 4]);
        Ok(())
    });
}

fn a_host_wait_holds_up_no_other_thread() {
    alone(|| {
        let (first, second) = (stream(), stream());
        let (source, mut other) = (first.upload(&[3u32])?, first.upload(&[0])?);
        let (mut pinned, mut later) = (PinnedBuffer::zeros(device(), 1)?, first.upload(&[0u8])?);
        let gate = Gate::close(&first)?;
        first.copy(&source, &mut pinned)?;
        first.fill(&mut later, 1)?;
        std::thread::scope(|scope| {
            scope.spawn(|| assert_eq!(pinned.to_vec().unwrap(), [3]));
            // Either order must work, but only with the reader blocked first is anything shown.
            std::thread::sleep(std::time::Duration::from_millis(200));
            let enqueued = second.copy(&pinned, &mut other);
            drop(gate);
            enqueued
        })?;
        first.synchronize()?;
        assert_eq!(second.download(&other)?, [3]);
        Ok(())
    });
}

fn a_pinned_write_learns_to_wait_only_for_its_elements() {
    alone(|| {
        let (stream, hold) = (stream(), Hold::new()?);
        let (mut pinned, mut target) = (PinnedBuffer::zeros(device(), 1)?, stream.zeros(1)?);
        stream.copy(&pinned, &mut target)?;
        pinned.write()?[0] = 5u32;
        stream.copy(&pinned, &mut target)?;
        hold.start(&stream)?;
        pinned.write()?[0] = 6;
        assert!(!stream.is_done()?);
        hold.release();
        assert_eq!(stream.download(&target)?, [5]);
        Ok(())
    });
}
