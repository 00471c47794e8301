//! Buffers that grow in place.

use hip::{Copy2d, ErrorKind, GrowableBuffer, PinnedBuffer, Result, Stream};
use testkit::softgpu;

use crate::support::{Mix, alone, delayed, device, refused, second_device, stream};

pub(crate) fn cases() -> Vec<testkit::Trial> {
    testkit::cases!["growable" =>
        growing_keeps_the_address_the_contents_and_the_graphs,
        every_operation_crosses_the_seams,
        another_device_can_copy_it,
        another_device_can_write_and_download_it,
        a_refusal_leaves_the_buffer_as_it_was,
        all_is_given_back,
    ]
}

/// The `u32`s in one step of growth.
const STEP: usize = 1 << 19;

/// Skips the case before HIP 6.4, once it has seen the refusal.
pub(crate) fn require_growth() {
    if hip::version().unwrap() < hip::sys::Version::new(6, 4, 0) {
        refused(
            GrowableBuffer::<u8>::reserve(device(), 1),
            ErrorKind::NotSupported,
            "needs HIP 6.4",
        );
        testkit::skip("needs HIP 6.4");
    }
}

/// Three mappings of unlike sizes, with seams at `STEP` and `3 * STEP`.
fn grown(stream: &Stream) -> Result<GrowableBuffer<u32>> {
    let mut buffer = GrowableBuffer::reserve(stream.device(), 1 << 32)?;
    for len in [STEP, 3 * STEP, 3 * STEP + 1001] {
        buffer.grow_to(stream, len)?;
    }
    Ok(buffer)
}

fn growing_keeps_the_address_the_contents_and_the_graphs() {
    require_growth();
    delayed(|| {
        let (first, second, mix) = (stream(), stream(), Mix::load(device())?);
        let mut buffer = GrowableBuffer::<u32>::reserve(device(), STEP + 7)?;
        let (address, ones) = (buffer.as_raw(), first.upload(&[1; 3])?);
        assert_eq!(first.download(&buffer)?, []);
        buffer.grow_to(&first, 3)?;
        let mut exec = first
            .capture(|| mix.launch(&first, &ones, &ones, &mut buffer))?
            .instantiate()?;
        exec.launch(&first)?;
        for len in [5, 2, STEP + 7] {
            buffer.grow_to(&second, len)?;
        }
        exec.launch(&second)?;
        let values = first.download(&buffer)?;
        assert_eq!((buffer.as_raw(), values.len()), (address, STEP + 7));
        assert!(values[..3] == [12; 3] && values[3..].iter().all(|&value| value == 0));
        Ok(())
    });
}

fn every_operation_crosses_the_seams() -> Result<()> {
    require_growth();
    let (stream, mix) = (stream(), Mix::load(device())?);
    let (mut buffer, ramp) = (grown(&stream)?, Vec::from_iter(0..200));
    for seam in [STEP, 3 * STEP] {
        let mut around = buffer.slice_mut(seam - 100..seam + 100)?;
        let (mut plain, mut pinned) = (stream.zeros(200)?, PinnedBuffer::zeros(device(), 200)?);
        stream.fill(&mut around, 7)?;
        assert_eq!(stream.download(&around)?, [7; 200]);
        stream.copy_from_host(&ramp, &mut around)?;
        stream.copy(&around, &mut plain)?;
        mix.launch(&stream, &plain, &plain, &mut around)?;
        stream.copy(&around, &mut pinned)?;
        assert!(pinned.read()?.iter().copied().eq((0..200).map(|i| 6 * i)));

        let columns = Copy2d::new(2, 20).target_pitch(10);
        stream.copy_2d(&plain, &mut around, columns)?;
        assert_eq!(stream.download(around.slice(190..193)?)?, [38, 39, 6 * 192]);
        let graph = stream.capture(|| stream.copy(&plain, &mut around))?;
        graph.instantiate()?.launch(&stream)?;
        assert_eq!(stream.download(&around)?, ramp);
    }
    let values = Vec::from_iter(0..buffer.len() as u32);
    stream.copy_from_host(&values, &mut buffer)?;
    assert!(stream.download(&buffer)? == values);
    Ok(())
}

fn another_device_can_copy_it() {
    require_growth();
    let other = second_device();
    alone(|| {
        let (here, there) = (stream(), Stream::new(other)?);
        let (mut buffer, mut remote) = (grown(&here)?, there.upload(&[1, 2, 3, 4])?);
        refused(
            buffer.grow_to(&there, 4 * STEP),
            ErrorKind::DeviceMismatch,
            "buffer",
        );
        for (step, stream) in [(1, &here), (3, &there)] {
            let around = step * STEP - 2..step * STEP + 2;
            let copied = stream.copy(&remote, buffer.slice_mut(around.clone())?);
            if !other.can_access_peer(device())? {
                refused(
                    copied,
                    ErrorKind::DeviceMismatch,
                    "by way of a plain buffer",
                );
                continue;
            }
            copied?;
            there.fill(&mut remote, 0)?;
            stream.copy(buffer.slice(around)?, &mut remote)?;
            assert_eq!(there.download(&remote)?, [1, 2, 3, 4]);
        }
        Ok(())
    });
}

fn another_device_can_write_and_download_it() {
    require_growth();
    second_device();
    delayed(|| {
        let (here, there) = (stream(), Stream::new(second_device())?);
        let (mut buffer, mut plain) = (grown(&here)?, here.zeros::<u32>(4)?);
        for (value, stream) in [(1, &here), (2, &there)] {
            stream.write(&[value; 4], &mut plain)?;
            assert_eq!(stream.start_download(&plain)?.wait()?, [value; 4]);

            let mut around = buffer.slice_mut(STEP - 2..STEP + 2)?;
            let written = stream.write(&[value; 4], &mut around);
            let download = stream.start_download(&around);
            if stream == &here || there.device().can_access_peer(device())? {
                written?;
                assert_eq!(download?.wait()?, [value; 4]);
            } else {
                refused(
                    written,
                    ErrorKind::DeviceMismatch,
                    "by way of a plain buffer",
                );
                refused(
                    download,
                    ErrorKind::DeviceMismatch,
                    "by way of a plain buffer",
                );
            }
        }
        Ok(())
    });
}

fn a_refusal_leaves_the_buffer_as_it_was() -> Result<()> {
    require_growth();
    let (stream, too_much) = (stream(), device().memory_info()?.total + (4 << 20));
    let mut buffer = GrowableBuffer::<u8>::reserve(device(), too_much)?;
    buffer.grow_to(&stream, 1)?;
    refused(
        buffer.grow_to(&stream, too_much + 1),
        ErrorKind::OutOfBounds,
        "reserved",
    );
    refused(
        buffer.grow_to(&stream, too_much),
        ErrorKind::OutOfMemory,
        "cannot grow",
    );
    stream.capture(|| {
        refused(buffer.grow_to(&stream, 2), ErrorKind::Capture, "growing");
        Ok::<_, hip::Error>(())
    })?;
    assert_eq!(buffer.len(), 1);
    buffer.grow_to(&stream, 5 << 20)?;
    assert_eq!(stream.download(buffer.slice((5 << 20) - 1..)?)?, [0]);
    for len in [usize::MAX, 1 << 60] {
        assert!(GrowableBuffer::<u8>::reserve(device(), len).is_err());
    }
    let mut none = GrowableBuffer::<u8>::reserve(device(), 0)?;
    none.grow_to(&stream, 0)
}

fn all_is_given_back() {
    require_growth();
    crate::support::require_software("for its counters");
    alone(|| {
        let stream = stream();
        let live = || {
            let counters = softgpu::counters().unwrap();
            [
                counters.live_reservations,
                counters.live_mappings,
                counters.live_allocations,
            ]
        };
        drop(grown(&stream)?);
        let (before, buffer) = (live(), grown(&stream)?);
        assert_eq!(live(), [before[0] + 1, before[1] + 3, before[2] + 3]);
        drop(buffer);
        assert_eq!(live(), before);
        Ok(())
    });
}
