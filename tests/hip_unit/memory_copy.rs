//! `catch/unit/memory`: copies.

use rocm::hip::{Copy2d, DeviceBuffer, ErrorKind, PinnedBuffer, Stream};

use crate::{
    kernels::{Kernels, Number, VectorAdd, ramp},
    support::*,
};

ports! {
    "memory/hipMemcpy_derivatives.cc":
        Safe memcpy_dto_h_positive_basic,
        Safe memcpy_hto_d_positive_basic;
    "memory/hipMemcpyAsync_derivatives.cc":
        Safe memcpy_dto_h_async_positive_basic,
        Safe memcpy_hto_d_async_positive_basic,
        Safe memcpy_dto_d_async_positive_basic;
    "memory/hipMemcpyAsync.cc": Safe memcpy_async_positive_synchronization_behavior;
    "memory/hipMemcpyAllApiNegative.cc": Safe memcpy_half_mem_copy;
    "memory/hipMemcpyDtoDAsync.cc": Safe memcpy_dto_d_async_basic;
    "memory/hipMemcpyPeerAsync.cc":
        Safe memcpy_peer_async_positive_default,
        Safe memcpy_peer_async_positive_synchronization_behavior,
        Safe memcpy_peer_async_positive_zero_size;
    "memory/hipMemcpy2D_old.cc": Safe memcpy_2d_h2d_d2d_d2h, Safe memcpy_2d_size_check;
}

const PAGE_OF_INTS: usize = PAGE_SIZE / size_of::<i32>();
const LENGTHS: [usize; 3] = [PAGE_OF_INTS / 2, PAGE_OF_INTS, PAGE_OF_INTS * 2];

fn for_each_stream_and_length(case: impl Fn(&Stream, usize) -> Outcome) -> Outcome {
    for stream in each_kind_of_stream(device()) {
        LENGTHS.iter().try_for_each(|&len| case(&stream, len))?;
    }
    Ok(())
}

fn set_by_kernel(stream: &Stream, len: usize, value: i32) -> Outcome<DeviceBuffer<i32>> {
    let mut buffer = stream.zeros(len)?;
    Kernels::on(stream.device()).set(stream, &mut buffer, value)?;
    Ok(buffer)
}

fn memcpy_dto_h_positive_basic() -> Outcome {
    for_each_stream_and_length(|stream, len| {
        let mut host = vec![0; len];
        stream.copy_to_host(&set_by_kernel(stream, len, 42)?, &mut host)?;
        assert_all(&host, 42);
        Ok(())
    })
}

fn memcpy_hto_d_positive_basic() -> Outcome {
    for_each_stream_and_length(|stream, len| {
        let (mut target, mut sum) = (stream.zeros(len)?, stream.zeros(len)?);
        stream.copy_from_host(&vec![42; len], &mut target)?;
        Kernels::on(device()).add(stream, &target, &target, &mut sum)?;
        assert_all(&stream.download(&sum)?, 84);
        Ok(())
    })
}

fn memcpy_dto_h_async_positive_basic() -> Outcome {
    for_each_stream_and_length(|stream, len| {
        let mut host = PinnedBuffer::zeros(device(), len)?;
        stream.copy(&set_by_kernel(stream, len, 42)?, &mut host)?;
        assert_all(&host.read()?, 42);
        Ok(())
    })
}

fn memcpy_hto_d_async_positive_basic() -> Outcome {
    for_each_stream_and_length(|stream, len| {
        let mut target = stream.zeros(len)?;
        stream.copy(
            &PinnedBuffer::from_slice(device(), &ramp::<i32>(len))?,
            &mut target,
        )?;
        assert_eq!(stream.download(&target)?, ramp::<i32>(len));
        Ok(())
    })
}

fn memcpy_dto_d_async_positive_basic() -> Outcome {
    for_each_stream_and_length(|stream, len| {
        let mut target = stream.zeros(len)?;
        stream.copy(&set_by_kernel(stream, len, 42)?, &mut target)?;
        assert_all(&stream.download(&target)?, 42);
        Ok(())
    })
}

fn memcpy_async_positive_synchronization_behavior() -> Outcome {
    let stream = Stream::new(device())?;
    let source = PinnedBuffer::from_slice(device(), &[7; PAGE_OF_INTS])?;
    let (mut first, mut second) = (stream.zeros(source.len())?, stream.zeros(source.len())?);
    let mut target = PinnedBuffer::zeros(device(), source.len())?;
    let gate = Gate::close(&stream)?;
    stream.copy(&source, &mut first)?;
    stream.copy(&first, &mut second)?;
    stream.copy(&second, &mut target)?;
    assert!(!stream.is_done()?);
    gate.open();
    assert_all(&target.read()?, 7);
    Ok(())
}

fn memcpy_half_mem_copy() -> Outcome {
    let stream = Stream::new(device())?;
    let (values, half) = (ramp::<f32>(1024), 512);
    let (mut first, mut second) = (stream.zeros(1024)?, stream.zeros(1024)?);
    stream.copy_from_host(&values[..half], first.slice_mut(..half)?)?;
    stream.copy(first.slice(..half)?, second.slice_mut(..half)?)?;
    let mut host = vec![-1.0; 1024];
    stream.copy_to_host(second.slice(..half)?, &mut host[..half])?;
    assert_eq!(host[..half], values[..half]);
    assert_all(&host[half..], -1.0);
    assert_all(&stream.download(second.slice(half..)?)?, 0.0);
    Ok(())
}

fn memcpy_dto_d_async_basic() -> Outcome {
    fn add_on_both_devices<T: Number>() -> Outcome {
        let [first, second] = two_devices().map(|device| Stream::new(device).unwrap());
        let (mut here, mut there) = (VectorAdd::<T>::new(&first)?, VectorAdd::<T>::new(&second)?);
        here.launch(&first)?;
        here.check(&first)?;
        for (source, target) in [(&here.a, &mut there.a), (&here.b, &mut there.b)] {
            second.fill(&mut *target, T::zeroed())?;
            second.copy(source, target)?;
        }
        there.launch(&second)?;
        there.check(&second)
    }
    add_on_both_devices::<i32>()?;
    add_on_both_devices::<f32>()?;
    add_on_both_devices::<f64>()
}

fn memcpy_peer_async_positive_default() -> Outcome {
    let [first, second] = two_devices();
    for (from, to) in [(first, second), (second, first)] {
        for (stream, len) in each_kind_of_stream(from).iter().zip(LENGTHS) {
            let there = Stream::null(to)?;
            let mut target = there.zeros(len)?;
            stream.copy(&set_by_kernel(stream, len, 22)?, &mut target)?;
            assert_all(&there.download(&target)?, 22);
        }
    }
    Ok(())
}

fn peer_buffers() -> Outcome<(Stream, DeviceBuffer<i32>, DeviceBuffer<i32>)> {
    let [here, there] = two_devices().map(|device| Stream::new(device).unwrap());
    let source = set_by_kernel(&here, PAGE_OF_INTS, 22)?;
    Ok((here, source, set_by_kernel(&there, PAGE_OF_INTS, 20)?))
}

fn memcpy_peer_async_positive_synchronization_behavior() -> Outcome {
    let (stream, source, mut target) = peer_buffers()?;
    if !stream.device().can_access_peer(target.device())? {
        // HIP then copies through the host, and waits for the stream first.
        testkit::skip("the devices have no peer access");
    }
    let gate = Gate::close(&stream)?;
    stream.copy(&source, &mut target)?;
    assert!(!stream.is_done()?);
    gate.open();
    assert_all(&stream.download(&target)?, 22);
    Ok(())
}

fn memcpy_peer_async_positive_zero_size() -> Outcome {
    let (stream, source, mut target) = peer_buffers()?;
    stream.copy(source.slice(..0)?, target.slice_mut(..0)?)?;
    assert_all(&stream.download(&target)?, 20);
    Ok(())
}

const SIDE: usize = 8;
const PITCH: usize = 64;

fn memcpy_2d_h2d_d2d_d2h() -> Outcome {
    fn round_trip<T: Number>() -> Outcome {
        let stream = Stream::new(device())?;
        let (values, square) = (ramp::<T>(SIDE * SIDE), Copy2d::new(SIDE, SIDE));
        let (mut a, mut b) = (stream.zeros(PITCH * SIDE)?, stream.zeros(PITCH * SIDE)?);
        stream.copy_2d_from_host(&values, &mut a, square.target_pitch(PITCH))?;
        stream.copy_2d(&a, &mut b, square.source_pitch(PITCH).target_pitch(PITCH))?;
        let mut host = vec![T::zeroed(); SIDE * SIDE];
        stream.copy_2d_to_host(&b, &mut host, square.source_pitch(PITCH))?;
        assert_eq!(host, values);
        assert_eq!(
            stream.download(b.slice(PITCH..PITCH + SIDE)?)?,
            values[SIDE..2 * SIDE]
        );
        Ok(())
    }
    round_trip::<i32>()
        .and(round_trip::<f32>())
        .and(round_trip::<f64>())
}

fn memcpy_2d_size_check() -> Outcome {
    let stream = Stream::new(device())?;
    let (source, mut host) = (stream.zeros(PITCH * SIDE)?, [1; SIDE * SIDE]);
    let mut copy = |shape| stream.copy_2d_to_host(&source, &mut host, shape);
    refused(
        ErrorKind::InvalidValue,
        copy(Copy2d::new(SIDE, SIDE).source_pitch(0)),
    );
    refused(
        ErrorKind::InvalidValue,
        copy(Copy2d::new(SIDE, SIDE).target_pitch(0)),
    );
    copy(Copy2d::new(SIDE, 0))?;
    copy(Copy2d::new(0, SIDE))?;
    assert_all(&host, 1);
    Ok(())
}
