//! `catch/unit/memory`: device, pinned, managed and pooled allocations.

use std::ptr::null_mut;

use hip_sys::*;
use rocm::hip::{
    Attribute, DeviceBuffer, ErrorKind, ManagedBuffer, MemoryPool, PinnedBuffer, Stream,
};

use crate::{
    kernels::{Kernels, Number, VectorAdd, ramp},
    support::*,
};

ports! {
    "memory/hipMalloc.cc":
        Safe malloc_positive_basic,
        Safe malloc_positive_zero_size,
        Safe malloc_positive_alignment,
        Raw malloc_negative_parameters;
    "memory/hipMemGetInfo.cc": Safe mem_get_info_free_less_than_total;
    "memory/hipFree.cc": Safe free_implicit_sync_dev;
    "memory/hipHostMalloc.cc":
        Safe host_malloc_basic,
        Safe host_malloc_default,
        Raw host_malloc_negative;
    "memory/hipMallocManaged.cc": Safe malloc_managed_basic;
    "memory/hipMallocManaged_MultiScenario.cc":
        Safe malloc_managed_multi_chunk_single_device,
        Safe malloc_managed_two_pointers;
    "memory/hipMallocFromPoolAsync.cc":
        Safe malloc_from_pool_async_basic_one_alloc,
        Safe malloc_from_pool_async_basic_two_allocs;
    "memory/hipMallocAsync.cc": Safe malloc_async_stream_event_criss_cross;
}

const LEN: usize = 16 * 1024;

#[track_caller]
fn assert_aligned(buffer: &DeviceBuffer<u8>) {
    assert!(!buffer.as_raw().is_null());
    assert_eq!(buffer.as_raw().addr() % 256, 0);
}

fn malloc_positive_basic() -> Outcome {
    for size in [
        10,
        PAGE_SIZE / 2,
        PAGE_SIZE,
        PAGE_SIZE * 3 / 2,
        PAGE_SIZE * 2,
    ] {
        assert_aligned(&Stream::null(device())?.zeros(size)?);
    }
    Ok(())
}

fn malloc_positive_zero_size() -> Outcome {
    let empty = Stream::null(device())?.zeros::<u8>(0)?;
    assert!(empty.is_empty() && empty.as_raw().is_null());
    Ok(())
}

fn malloc_positive_alignment() -> Outcome {
    let null = Stream::null(device())?;
    [null.zeros(1)?, null.zeros(10)?]
        .iter()
        .for_each(assert_aligned);
    Ok(())
}

fn malloc_negative_parameters() -> Outcome {
    refused(
        ErrorKind::OutOfMemory,
        Stream::null(device())?.zeros::<u8>(usize::MAX),
    );
    // SAFETY: HIP checks for null.
    unsafe { expect(INVALID_VALUE, hipMalloc(null_mut(), PAGE_SIZE)) };
    Ok(())
}

fn mem_get_info_free_less_than_total() -> Outcome {
    let before = device().memory_info()?;
    assert!(before.free <= before.total);
    let _buffer = Stream::null(device())?.zeros::<u8>(1024)?;
    let after = device().memory_info()?;
    assert!(after.free < after.total);
    assert_eq!(after.total, before.total);
    Ok(())
}

fn free_implicit_sync_dev() -> Outcome {
    let null = Stream::null(device())?;
    for len in [1, 32, 64, 128, 256] {
        let mut buffer = null.zeros::<i32>(len)?;
        let gate = Gate::close(&null)?;
        null.fill(&mut buffer, 1)?;
        assert!(!null.is_done()?);
        gate.open();
        drop(buffer);
        assert!(null.is_done()?);
    }
    Ok(())
}

fn host_malloc_basic() -> Outcome {
    need(Attribute::CanMapHostMemory);
    let null = Stream::null(device())?;
    let job = VectorAdd::<f32>::new(&null)?;
    let a = PinnedBuffer::from_slice(device(), &null.download(&job.a)?)?;
    let mut c = PinnedBuffer::zeros(device(), a.len())?;
    Kernels::on(device()).add(&null, &a, &job.b, &mut c)?;
    assert_eq!(*c.read()?, VectorAdd::<f32>::expected());
    Ok(())
}

fn host_malloc_default() -> Outcome {
    let stream = Stream::new(device())?;
    let mut host = PinnedBuffer::zeros(device(), LEN)?;
    let ways_to_wait: [fn(&Stream) -> rocm::hip::Result<()>; 3] = [
        |stream| stream.device().synchronize(),
        Stream::synchronize,
        |stream| stream.record_event()?.synchronize(),
    ];
    for (wait, value) in ways_to_wait.into_iter().zip(13..) {
        Kernels::on(device()).set(&stream, &mut host, value)?;
        wait(&stream)?;
        assert_all(&host.read()?, value);
    }
    Ok(())
}

fn host_malloc_negative() {
    let mut memory = null_mut();
    let contradiction = hipHostMallocCoherent | hipHostMallocNonCoherent;
    // SAFETY: the pointer is to a local.
    unsafe { fails(hipHostMalloc(&mut memory, PAGE_SIZE, contradiction)) };
    assert!(memory.is_null());
}

fn malloc_managed_basic() -> Outcome {
    let buffers = [(); 3].map(|()| ManagedBuffer::<f32>::zeros(device(), LEN));
    for buffer in buffers {
        assert_all(&buffer?.read()?, 0.0);
    }
    Ok(())
}

fn malloc_managed_multi_chunk_single_device() -> Outcome {
    let kernels = Kernels::on(device());
    let mut managed = ManagedBuffer::<f32>::zeros(device(), 4 * LEN)?;
    for (chunk, value) in managed.write()?.chunks_mut(LEN).zip(123u16..) {
        chunk.fill(value.into());
    }
    let streams = streams::<4>(device());
    let mut sums = Vec::new();
    for (i, stream) in streams.iter().enumerate() {
        let (chunk, mut sum) = (managed.slice(i * LEN..(i + 1) * LEN)?, stream.zeros(LEN)?);
        kernels.add(stream, chunk, chunk, &mut sum)?;
        sums.push(sum);
    }
    for (sum, value) in sums.iter().zip(123u16..) {
        assert_all(&streams[0].download(sum)?, f32::from(2 * value));
    }
    Ok(())
}

fn malloc_managed_two_pointers() -> Outcome {
    fn double<T: Number>() -> Outcome {
        for device in devices() {
            let input = ManagedBuffer::from_slice(device, &ramp::<T>(LEN))?;
            let mut output = ManagedBuffer::zeros(device, LEN)?;
            Kernels::on(device).add(&Stream::null(device)?, &input, &input, &mut output)?;
            let expected: Vec<_> = ramp::<T>(LEN).into_iter().map(|v| v + v).collect();
            assert_eq!(*output.read()?, expected);
        }
        Ok(())
    }
    double::<i32>().and(double::<f32>()).and(double::<f64>())
}

fn pool() -> MemoryPool {
    need(Attribute::MemoryPoolsSupported);
    MemoryPool::new(device()).unwrap()
}

fn pooled_buffers_work(count: usize) -> Outcome {
    let (pool, stream) = (pool(), Stream::new(device())?);
    for bytes in [PAGE_SIZE / 2, PAGE_SIZE, PAGE_SIZE * 2] {
        let mut buffers = Vec::new();
        for value in (17..).take(count) {
            let mut buffer = pool.zeros(&stream, bytes / size_of::<i32>())?;
            Kernels::on(device()).set(&stream, &mut buffer, value)?;
            buffers.push((buffer, value));
        }
        assert!(pool.used_bytes()? >= count * bytes);
        for (buffer, value) in buffers {
            assert_all(&stream.download(&buffer)?, value);
        }
        stream.synchronize()?;
        assert_eq!(pool.used_bytes()?, 0);
    }
    Ok(())
}

fn malloc_from_pool_async_basic_one_alloc() -> Outcome {
    pooled_buffers_work(1)
}

fn malloc_from_pool_async_basic_two_allocs() -> Outcome {
    pooled_buffers_work(2)
}

fn malloc_async_stream_event_criss_cross() -> Outcome {
    let (pool, kernels, streams) = (pool(), Kernels::on(device()), streams::<2>(device()));
    let mut filled = Vec::new();
    for (stream, value) in streams.iter().zip([3, 5]) {
        let (mut input, sum) = (pool.zeros(stream, LEN)?, pool.zeros(stream, LEN)?);
        stream.fill(&mut input, value)?;
        filled.push((input, sum, stream.record_event()?, value));
    }
    for ((input, mut sum, ready, value), other) in filled.into_iter().zip(streams.iter().rev()) {
        other.wait(&ready)?;
        kernels.add(other, &input, &input, &mut sum)?;
        assert_all::<i32>(&other.download(&sum)?, 2 * value);
    }
    Ok(())
}
