//! The caching allocator.

use hip::{Allocator, DeviceBuffer, ErrorKind, Result, Stream};
use testkit::{Rng, softgpu};

use crate::support::{
    Gate, Mix, alone, delayed, device, refused, require_software, second_device, stream,
};

const MIB: usize = 1 << 20;

pub(crate) fn cases() -> Vec<testkit::Trial> {
    testkit::cases!["allocator" =>
        taking_and_dropping_do_not_wait,
        usage_is_reported_and_trimmed,
        blocks_never_overlap_and_merge_again,
        a_reused_block_waits_for_other_streams,
        streams_do_not_take_each_other_s_busy_memory,
        a_full_device_gets_the_cache_back,
        a_captured_chain_reuses_its_temporaries,
        a_graph_s_memory_is_not_handed_out,
        a_temporary_that_two_captures_use_is_not_reused,
        buffers_outlive_the_allocator_and_drop_anywhere,
        misuse_is_refused,
    ]
}

fn take(allocator: &Allocator, stream: &Stream, bytes: usize) -> Result<DeviceBuffer<u8>> {
    // SAFETY: the callers never read these.
    unsafe { allocator.uninit(stream, bytes) }
}

fn taking_and_dropping_do_not_wait() {
    alone(|| {
        let (stream, allocator, mix) = (stream(), Allocator::new(device()), Mix::load(device())?);
        let mut sum = stream.zeros(3)?;
        let mut round = |value| {
            let x = allocator.upload(&stream, &[value; 3])?;
            mix.launch(&stream, &x, &allocator.zeros(&stream, 3)?, &mut sum)
        };
        round(1)?;
        let gate = Gate::close(&stream)?;
        (2..5).try_for_each(round)?;
        assert!(!stream.is_done()?);
        drop(gate);
        assert_eq!(stream.download(&sum)?, [((3 + 2) * 3 + 3) * 3 + 4; 3]);
        assert_eq!(allocator.usage().peak_used, 1024);
        Ok(())
    });
}

fn usage_is_reported_and_trimmed() -> Result<()> {
    let (stream, allocator) = (stream(), Allocator::new(device()));
    let figures = || {
        let now = allocator.usage();
        [now.used, now.peak_used, now.reserved, now.peak_reserved]
    };
    assert!(allocator.zeros::<u32>(&stream, 0)?.is_empty());
    assert_eq!(figures(), [0; 4]);
    let small = take(&allocator, &stream, 513)?;
    drop(take(&allocator, &stream, 3 * MIB)?);
    assert_eq!(figures(), [1024, 3 * MIB + 1024, 22 * MIB, 22 * MIB]);
    allocator.trim()?;
    assert_eq!(figures(), [1024, 3 * MIB + 1024, 2 * MIB, 22 * MIB]);
    allocator.reset_peaks();
    drop(small);
    allocator.trim()?;
    assert_eq!(figures(), [0, 1024, 0, 2 * MIB]);
    Ok(())
}

fn blocks_never_overlap_and_merge_again() -> Result<()> {
    let (streams, allocator) = ([stream(), stream()], Allocator::new(device()));
    let (mut rng, mut live) = (Rng::new(7), Vec::<DeviceBuffer<u8>>::new());
    let span = |buffer: &DeviceBuffer<u8>| (buffer.as_raw().addr(), buffer.len());
    for _ in 0..3000 {
        if live.len() == 20 {
            live.swap_remove(rng.below(20));
        }
        let most = *rng.pick(&[2000, MIB, 3 * MIB]);
        let new = take(&allocator, rng.pick(&streams), 1 + rng.below(most))?;
        let (start, len) = span(&new);
        assert!(start.is_multiple_of(256));
        assert!((live.iter().map(span)).all(|(at, size)| at + size <= start || start + len <= at));
        live.push(new);
    }
    let usage = allocator.usage();
    assert!(usage.peak_reserved <= 3 * usage.peak_used, "{usage:?}");
    drop(live);
    let _whole_segment = take(&allocator, &streams[0], 20 * MIB)?;
    assert_eq!(allocator.usage().reserved, usage.reserved);
    Ok(())
}

/// The second size is not the first, so the block goes back to its segment and is cut anew.
fn a_reused_block_waits_for_other_streams() {
    delayed(|| {
        let (taker, reader) = (stream(), stream());
        for (first, second) in [(4, 4), (MIB / 4, MIB / 8)] {
            let allocator = Allocator::new(device());
            let _other_half = take(&allocator, &taker, MIB)?;
            let (old, mut seen) = (
                allocator.upload(&taker, &vec![5u32; first])?,
                reader.zeros(4)?,
            );
            let address = old.as_raw();
            taker.synchronize()?;
            reader.copy(old.slice(..4)?, &mut seen)?;
            drop(old);
            let new = allocator.zeros::<u32>(&taker, second)?;
            assert_eq!(new.as_raw(), address);
            assert_eq!(taker.download(new.slice(..4)?)?, [0; 4]);
            assert_eq!(reader.download(&seen)?, [5; 4]);
        }
        Ok(())
    });
}

fn streams_do_not_take_each_other_s_busy_memory() -> Result<()> {
    let (first, second, third) = (stream(), stream(), stream());
    let allocator = Allocator::new(device());
    let mut busy = take(&allocator, &first, 10 * MIB)?;
    first.fill(busy.slice_mut(..1)?, 1)?;
    let address = busy.as_raw();
    drop(busy);
    let other = take(&allocator, &second, 10 * MIB)?;
    assert_ne!(other.as_raw(), address);
    first.synchronize()?;
    assert_eq!(take(&allocator, &third, 10 * MIB)?.as_raw(), address);
    Ok(())
}

fn a_full_device_gets_the_cache_back() {
    if !testkit::is_isolated() {
        require_software("to fill a small device");
    }
    testkit::isolated(&[(softgpu::MEMORY_MIB, "256")], || {
        let (first, second, allocator) = (stream(), stream(), Allocator::new(device()));
        let busy = |stream: &Stream, bytes| {
            let mut buffer = take(&allocator, stream, bytes)?;
            stream.fill(buffer.slice_mut(..1)?, 1).map(|()| buffer)
        };
        drop(busy(&first, 150 * MIB).unwrap());
        drop(busy(&second, 150 * MIB).unwrap());
        assert_eq!(allocator.usage().peak_reserved, 150 * MIB);
        let large = busy(&first, 160 * MIB).unwrap();
        assert_eq!(allocator.usage().reserved, 160 * MIB);
        let words = "freed its cache, and holds 167772160 bytes";
        refused(busy(&first, 100 * MIB), ErrorKind::OutOfMemory, words);
        drop(large);
        busy(&first, 100 * MIB).unwrap();
    });
}

fn a_captured_chain_reuses_its_temporaries() {
    alone(|| {
        let (stream, allocator, mix) = (stream(), Allocator::new(device()), Mix::load(device())?);
        let (mut input, zero) = (stream.upload(&[1u32; 4])?, stream.zeros(4)?);
        let free_before = device().memory_info()?.free;
        let capture = stream.begin_capture()?;
        let mut last = allocator.zeros::<u32>(&stream, MIB / 4)?;
        stream.copy(&input, last.slice_mut(..4)?)?;
        for step in 1..64 {
            let mut next = match step % 16 {
                0 => allocator.zeros(&stream, MIB / 4)?,
                // SAFETY: only the first elements are read, and those are written here.
                _ => unsafe { allocator.uninit(&stream, MIB / 4) }?,
            };
            stream.copy(&zero, next.slice_mut(..4)?)?;
            mix.launch(&stream, &last, &input, &mut next)?;
            last = next;
        }
        let graph = capture.finish()?;
        assert_eq!(allocator.usage().peak_reserved, 2 * MIB);
        if softgpu::is_in_use() {
            assert!(free_before - device().memory_info()?.free <= 4 * MIB);
        }
        let mut exec = graph.instantiate()?;
        for value in [1, 3] {
            stream.write(&[value; 4], &mut input)?;
            exec.launch(&stream)?;
            assert_eq!(stream.download(last.slice(..4)?)?, [127 * value; 4]);
        }
        Ok(())
    });
}

fn a_graph_s_memory_is_not_handed_out() -> Result<()> {
    let (stream, allocator, mix) = (stream(), Allocator::new(device()), Mix::load(device())?);
    let (weights, mut out) = (allocator.upload(&stream, &[5u32])?, stream.zeros(1)?);
    let mut kept = None;
    let graph = stream.capture(|| {
        mix.launch(
            &stream,
            &weights,
            &allocator.upload(&stream, &[1])?,
            &mut out,
        )?;
        // Taken before the capture, so the next launch needs what it holds.
        drop(weights);
        kept = Some([9u32, 8].map(|value| allocator.upload(&stream, &[value]).unwrap()));
        Ok(())
    })?;
    assert_eq!(stream.download(&kept.as_ref().unwrap()[0])?, [9]);
    let mut exec = graph.instantiate()?;
    drop((graph, kept));
    let outside = [(); 4].map(|()| allocator.upload(&stream, &[77u32]).unwrap());
    exec.launch(&stream)?;
    exec.launch(&stream)?;
    assert_eq!(stream.download(&out)?, [3 * 7 + 7]);
    for buffer in outside {
        assert_eq!(stream.download(&buffer)?, [77]);
    }
    assert_eq!(allocator.usage().used, 3 * 512);
    drop(exec);
    assert_eq!(allocator.usage().used, 0);
    Ok(())
}

fn a_temporary_that_two_captures_use_is_not_reused() -> Result<()> {
    let (first, second, allocator) = (stream(), stream(), Allocator::new(device()));
    let (mut out, capture) = (second.zeros(1)?, first.begin_capture()?);
    let between = allocator.upload(&first, &[5u32])?;
    let consumer = second.capture(|| second.copy(&between, &mut out))?;
    drop(between);
    let later = allocator.upload(&first, &[6u32])?;
    capture.finish()?.instantiate()?.launch(&first)?;
    consumer.instantiate()?.launch(&second)?;
    assert_eq!(
        [second.download(&out)?, first.download(&later)?],
        [[5], [6]]
    );
    Ok(())
}

fn buffers_outlive_the_allocator_and_drop_anywhere() {
    delayed(|| {
        let (stream, allocator) = (stream(), Allocator::new(device()));
        let [a, b, c] = [1u8, 2, 3].map(|value| allocator.upload(&stream, &[value]).unwrap());
        let inside = (allocator.clone(), stream.clone());
        stream.callback(move || {
            drop(a);
            refused(take(&inside.0, &inside.1, 1), ErrorKind::InCallback, "");
        })?;
        stream.synchronize()?;
        assert_eq!(allocator.usage().used, 1024);
        let mut out = stream.zeros(1)?;
        let mut exec = stream
            .capture(|| stream.copy(&b, &mut out))?
            .instantiate()?;
        drop((allocator, b));
        assert_eq!(stream.download(&c)?, [3]);
        drop(c);
        exec.launch(&stream)?;
        drop(exec);
        assert_eq!(stream.download(&out)?, [2]);
        Ok(())
    });
}

fn misuse_is_refused() -> Result<()> {
    let (stream, allocator) = (stream(), Allocator::new(device()));
    let kind = ErrorKind::OutOfMemory;
    refused(
        allocator.zeros::<u64>(&stream, usize::MAX),
        kind,
        "addresses",
    );
    refused(take(&allocator, &stream, isize::MAX as usize), kind, "");
    refused(take(&allocator, &stream, 1 << 52), kind, "freed its cache");
    assert_eq!(stream.download(&allocator.zeros::<u8>(&stream, 1)?)?, [0]);
    let other = Stream::new(second_device())?;
    refused(
        take(&allocator, &other, 1),
        ErrorKind::DeviceMismatch,
        "allocator",
    );
    Ok(())
}
