//! Buffers, views, copies, fills and pools.

use hip::{
    Copy2d, DeviceBuffer, ErrorKind, ManagedBuffer, MemoryKind, MemoryPool, PinnedBuffer, Pod,
    Result, Stream,
};

use crate::support::{Mix, alone, delayed, device, refused, second_device, stream};

pub(crate) fn cases() -> Vec<testkit::Trial> {
    testkit::cases!["memory" =>
        copies_go_between_all_kinds,
        copies_cross_devices,
        a_peer_copies_to_and_from_a_pool,
        lengths_and_ranges_are_checked,
        empty_buffers_work,
        views_are_cast,
        fills_take_any_element_at_any_offset,
        copies_in_2d_leave_the_gaps,
        shapes_in_2d_are_checked,
        offsets_above_4_gib_work,
        every_kind_reports_running_out,
        kernels_write_pinned_and_managed_memory,
        many_scattered_uses_stay_ordered,
        a_pool_reuses_and_trims,
    ]
}

fn copies_go_between_all_kinds() -> Result<()> {
    let (stream, pool) = (stream(), MemoryPool::new(device())?);
    let all = || -> Result<_> {
        Ok((
            stream.zeros(3)?,
            pool.zeros(&stream, 3)?,
            PinnedBuffer::zeros(device(), 3)?,
            ManagedBuffer::zeros(device(), 3)?,
        ))
    };
    let (mut from, mut to, mut value) = (all()?, all()?, 0u16);
    for mut source in [
        from.0.as_mut_slice(),
        from.1.as_mut_slice(),
        from.2.as_mut_slice(),
        from.3.as_mut_slice(),
    ] {
        for mut target in [
            to.0.as_mut_slice(),
            to.1.as_mut_slice(),
            to.2.as_mut_slice(),
            to.3.as_mut_slice(),
        ] {
            value += 1;
            stream.copy_from_host(&[value, 1, 2], &mut source)?;
            stream.copy(&source, &mut target)?;
            assert_eq!(
                stream.download(&target)?,
                [value, 1, 2],
                "{source:?} to {target:?}"
            );
        }
    }
    let kinds = [
        to.0.memory_kind(),
        to.1.memory_kind(),
        to.2.memory_kind(),
        to.3.memory_kind(),
    ];
    assert_eq!(
        kinds,
        [
            MemoryKind::Device,
            MemoryKind::Pooled,
            MemoryKind::Pinned,
            MemoryKind::Managed
        ]
    );
    Ok(())
}

fn copies_cross_devices() {
    let other = second_device();
    delayed(|| {
        let streams = [stream(), Stream::new(other)?];
        // HIP copies small sizes with a kernel, and large ones with an engine.
        for len in [3, 300_000] {
            for (copier, value) in streams.iter().zip(1u32..) {
                let (mut near, mut far) = (streams[0].zeros(len)?, streams[1].zeros(len)?);
                streams[0].fill(&mut near, value)?;
                copier.copy(&near, &mut far)?;
                drop(near);
                assert!(streams[0].download(&far)? == vec![value; len]);
            }
        }
        for copier in &streams {
            let (mut near, mut far) = (streams[0].zeros(3)?, streams[1].zeros(3)?);
            let (mut host, shape) = ([0u32; 3], Copy2d::new(1, 2).source_pitch(2).target_pitch(2));
            copier.copy_2d_from_host(&[1, 2, 3], &mut near, shape)?;
            copier.copy_2d(&near, &mut far, shape)?;
            copier.copy_2d_to_host(&far, &mut host, shape)?;
            assert_eq!(host, [1, 0, 3]);
            refused(
                copier.capture(|| copier.copy(&near, &mut far)),
                ErrorKind::DeviceMismatch,
                "another device's memory",
            );
        }
        Ok(())
    });
}

fn a_peer_copies_to_and_from_a_pool() {
    let second = second_device();
    alone(|| {
        if device().can_access_peer(second)? {
            device().enable_peer_access(second)?;
        }
        let stream = stream();
        let mut pooled = MemoryPool::new(second)?.zeros::<u32>(&Stream::new(second)?, 3)?;
        let mut back = stream.zeros::<u32>(3)?;
        stream.copy(&stream.upload(&[1, 2, 3])?, &mut pooled)?;
        stream.copy(&pooled, &mut back)?;
        assert_eq!(stream.download(&back)?, [1, 2, 3]);
        Ok(())
    });
}

fn lengths_and_ranges_are_checked() -> Result<()> {
    let stream = stream();
    let (mut four, three) = (stream.upload(&[1u8, 2, 3, 4])?, stream.zeros::<u8>(3)?);
    refused(
        stream.copy(&three, &mut four),
        ErrorKind::LengthMismatch,
        "3 elements to a slice of 4",
    );
    refused(
        stream.copy_from_host(&[0; 5], &mut four),
        ErrorKind::LengthMismatch,
        "5 elements",
    );
    refused(
        stream.copy_to_host(&four, &mut [0; 3]),
        ErrorKind::LengthMismatch,
        "slice of 3",
    );
    refused(four.slice(2..5), ErrorKind::OutOfBounds, "2..5");
    refused(four.slice(5..), ErrorKind::OutOfBounds, "4 elements");
    refused(
        four.slice(1..3)?.slice(..3),
        ErrorKind::OutOfBounds,
        "2 elements",
    );
    refused(four.split_at_mut(5), ErrorKind::OutOfBounds, "0..5");
    let (head, tail) = four.split_at_mut(2)?;
    stream.copy(&tail, head)?;
    assert_eq!(stream.download(four.slice(1..=3)?)?, [4, 3, 4]);
    Ok(())
}

fn empty_buffers_work() -> Result<()> {
    let stream = stream();
    let (mut empty, mut pinned) = (
        stream.upload::<u32>(&[])?,
        PinnedBuffer::zeros(device(), 0)?,
    );
    stream.fill(&mut empty, 1)?;
    stream.copy(&empty, &mut pinned)?;
    stream.copy_2d(&pinned, &mut empty, Copy2d::new(0, 9))?;
    Mix::load(device())?.launch(&stream, &pinned, &pinned, &mut empty)?;
    assert!(empty.is_empty() && empty.as_raw().is_null() && pinned.write()?.is_empty());
    assert_eq!(
        stream.download(&MemoryPool::new(device())?.zeros::<u32>(&stream, 0)?)?,
        [0; 0]
    );
    assert_eq!(stream.download(stream.upload(&[1u8])?.slice(1..)?)?, [0; 0]);
    assert_eq!(stream.download(&stream.zeros::<()>(3)?)?, [(); 3]);
    Ok(())
}

fn views_are_cast() -> Result<()> {
    let stream = stream();
    let mut words = stream.upload(&[0x0403_0201u32, 0])?;
    assert_eq!(stream.download(words.as_bytes().slice(..4)?)?, [1, 2, 3, 4]);
    refused(
        words.as_bytes().slice(..6)?.cast::<u32>(),
        ErrorKind::InvalidValue,
        "6 bytes",
    );
    refused(
        words.as_bytes().slice(1..5)?.cast::<u32>(),
        ErrorKind::InvalidValue,
        "alignment 4",
    );
    refused(
        words.as_bytes().cast::<()>(),
        ErrorKind::InvalidValue,
        "size 0",
    );
    stream.fill(words.slice_mut(1..)?.cast::<f32>()?, 1.0)?;
    assert_eq!(stream.download(&words)?, [0x0403_0201, 1f32.to_bits()]);
    Ok(())
}

fn fills_take_any_element_at_any_offset() -> Result<()> {
    fn check<T: Pod>(stream: &Stream, value: T) -> Result<()> {
        for (offset, count) in [(0, 1), (align_of::<T>(), 7), (3 * align_of::<T>(), 70)] {
            let range = offset..offset + count * size_of::<T>();
            let mut expected = vec![0; range.end + 8];
            expected[range.clone()].copy_from_slice(&hip::bytemuck::bytes_of(&value).repeat(count));
            for captured in [false, true] {
                let mut bytes = stream.zeros::<u8>(expected.len())?;
                let mut fill = || stream.fill(bytes.slice_mut(range.clone())?.cast()?, value);
                if captured {
                    stream.capture(fill)?.instantiate()?.launch(stream)
                } else {
                    fill()
                }?;
                assert_eq!(
                    stream.download(&bytes)?,
                    expected,
                    "{} at {range:?}, captured: {captured}",
                    std::any::type_name::<T>()
                );
            }
        }
        Ok(())
    }
    let stream = stream();
    check(&stream, 0xabu8)?;
    check(&stream, 0x1234u16)?;
    check(&stream, -1.5f32)?;
    check(&stream, std::f64::consts::PI)?;
    check(&stream, 0x0102_0102_0102_0102u64)?;
    check(&stream, [1u8, 2, 3])?;
    check(&stream, [1u8, 2, 3, 4])?;
    check(&stream, [1u16, 2, 3])
}

fn copies_in_2d_leave_the_gaps() -> Result<()> {
    let stream = stream();
    let (mut wide, mut packed) = (stream.zeros::<u32>(8)?, stream.zeros::<u32>(4)?);
    stream.copy_2d_from_host(
        &[1, 2, 9, 3, 4],
        wide.slice_mut(1..)?,
        Copy2d::new(2, 2).source_pitch(3).target_pitch(4),
    )?;
    assert_eq!(stream.download(&wide)?, [0, 1, 2, 0, 0, 3, 4, 0]);
    let gather = || {
        stream.copy_2d(
            wide.slice(1..)?,
            &mut packed,
            Copy2d::new(2, 2).source_pitch(4),
        )
    };
    stream.capture(gather)?.instantiate()?.launch(&stream)?;
    let mut host = [9; 5];
    stream.copy_2d_to_host(&packed, &mut host, Copy2d::new(2, 2).target_pitch(3))?;
    assert_eq!(host, [1, 2, 9, 3, 4]);
    Ok(())
}

fn shapes_in_2d_are_checked() -> Result<()> {
    let stream = stream();
    let (source, mut target) = (stream.upload(&[1u32; 6])?, stream.zeros::<u32>(6)?);
    let mut copy = |shape| stream.copy_2d(&source, &mut target, shape);
    refused(
        copy(Copy2d::new(3, 2).source_pitch(2)),
        ErrorKind::InvalidValue,
        "source's pitch",
    );
    refused(
        copy(Copy2d::new(3, 2).target_pitch(4)),
        ErrorKind::OutOfBounds,
        "7 elements, but the target has 6",
    );
    refused(
        copy(Copy2d::new(1, 3).source_pitch(1 << 63)),
        ErrorKind::OutOfBounds,
        "source",
    );
    copy(Copy2d::new(2, 1).source_pitch(usize::MAX))?;
    assert_eq!(stream.download(&target)?, [1, 1, 0, 0, 0, 0]);
    Ok(())
}

fn offsets_above_4_gib_work() {
    const LEN: usize = (1 << 32) + 16;
    if device().properties().unwrap().total_memory() < LEN + (1 << 30) {
        testkit::skip("needs a device with 5 GiB");
    }
    alone(|| {
        let stream = stream();
        // SAFETY: only the two ends are read, after they are written.
        let mut huge = unsafe { DeviceBuffer::<u8>::uninit(device(), LEN) }?;
        stream.fill(huge.slice_mut(..16)?, 1)?;
        stream.fill(huge.slice_mut(LEN - 32..)?, 2)?;
        assert_eq!(stream.download(huge.slice(..16)?)?, [1; 16]);
        assert_eq!(stream.download(huge.slice(LEN - 32..)?)?, [2; 32]);
        Ok(())
    });
}

fn every_kind_reports_running_out() -> Result<()> {
    let (stream, size) = (stream(), "4503599627370496 bytes");
    refused(
        PinnedBuffer::<u8>::zeros(device(), 1 << 52),
        ErrorKind::OutOfMemory,
        size,
    );
    refused(
        ManagedBuffer::<u8>::zeros(device(), 1 << 52),
        ErrorKind::OutOfMemory,
        size,
    );
    refused(
        MemoryPool::new(device())?.zeros::<u8>(&stream, 1 << 52),
        ErrorKind::OutOfMemory,
        size,
    );
    assert_eq!(stream.download(&stream.zeros::<u8>(1)?)?, [0]);
    Ok(())
}

fn kernels_write_pinned_and_managed_memory() {
    delayed(|| {
        let (stream, mix) = (stream(), Mix::load(device())?);
        let (mut pinned, mut managed) = (
            PinnedBuffer::zeros(device(), 2)?,
            ManagedBuffer::from_slice(device(), &[1, 2])?,
        );
        mix.launch(&stream, &managed, &managed, &mut pinned)?;
        assert_eq!(*pinned.read()?, [3, 6]);
        mix.launch(&stream, &pinned, &pinned, &mut managed)?;
        pinned.write_range(1..)?[0] = 0;
        assert_eq!(*managed.read_range(1..)?, [24]);
        Ok(())
    });
}

fn many_scattered_uses_stay_ordered() {
    delayed(|| {
        let (writers, reader) = ([stream(), stream()], stream());
        let mut buffer = reader.upload(&[0u32; 400])?;
        // Far more separate ranges than a buffer keeps apart.
        for i in 0..200 {
            writers[i % 2].fill(buffer.slice_mut(2 * i..=2 * i)?, i as u32)?;
        }
        assert_eq!(reader.download(buffer.slice(100..=102)?)?, [50, 0, 51]);
        assert_eq!(
            reader.download(&buffer)?,
            Vec::from_iter((0..200).flat_map(|i| [i, 0]))
        );
        Ok(())
    });
}

fn a_pool_reuses_and_trims() -> Result<()> {
    let (stream, pool) = (stream(), MemoryPool::new(device())?);
    pool.set_release_threshold(usize::MAX)?;
    assert_eq!(pool.release_threshold()?, usize::MAX);
    let buffer = pool.zeros::<u8>(&stream, 4096)?;
    let (address, reserved) = (buffer.as_raw(), pool.reserved_bytes()?);
    assert!(pool.used_bytes()? >= 4096 && reserved >= 4096);
    drop(buffer);
    assert_eq!(pool.zeros::<u8>(&stream, 4096)?.as_raw(), address);
    stream.synchronize()?;
    assert_eq!((pool.used_bytes()?, pool.reserved_bytes()?), (0, reserved));
    pool.trim_to(0)?;
    assert_eq!(pool.reserved_bytes()?, 0);
    Ok(())
}
