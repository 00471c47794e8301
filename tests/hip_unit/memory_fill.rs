//! `catch/unit/memory`: memset. `Stream::fill` picks the C function by the value's width.

use std::{fmt::Debug, ptr::null_mut};

use hip_sys::*;
use rocm::hip::{DeviceSliceMut, ErrorKind, PinnedBuffer, Pod, Stream};

use crate::{
    kernels::{Kernels, Number},
    support::*,
};

ports! {
    "memory/memset.cc": Safe memset_4bytes, Safe memset_4bytes_host_mem;
    "memory/hipMemset.cc":
        Safe memset_small_buffer_sizes,
        Safe memset_async_set_memory_with_offset,
        Safe memset_2_async_operations;
    "memory/hipMemsetFunctional.cc":
        Safe memset_functional_zero_value_hip_memset,
        Safe memset_functional_small_size_hip_memset_d32,
        Safe memset_functional_small_size_hip_memset_d16,
        Safe memset_functional_zero_size_hip_memset,
        Safe memset_functional_partial_set_1d;
    "memory/hipMemsetD8Async.cc": Safe memset_d8_async_valid_buffer;
    "memory/hipMemsetD16Async.cc":
        Safe memset_d16_async_valid_buffer,
        Safe memset_d16_async_kernel_buffer;
    "memory/hipMemsetD32Async.cc":
        Safe memset_d32_async_valid_buffer,
        Safe memset_d32_async_kernel_buffer,
        Raw memset_d32_async_invalid_arg;
    "memory/hipMemsetNegative.cc": Safe memset_negative_out_of_bounds_size;
}

trait Value: Pod + PartialEq + Debug {}

impl<T: Pod + PartialEq + Debug> Value for T {}

/// Sets `range` of a buffer that holds `len` times `old`, and checks every element.
fn set_part<T: Value>(len: usize, old: T, range: std::ops::Range<usize>, new: T) -> Outcome {
    let mut expected = vec![old; len];
    let stream = Stream::new(device())?;
    let mut buffer = stream.upload(&expected)?;
    stream.fill(buffer.slice_mut(range.clone())?, new)?;
    expected[range].fill(new);
    assert_eq!(stream.download(&buffer)?, expected);
    Ok(())
}

fn memset_4bytes() -> Outcome {
    set_part(1, -1, 0..1, 0)
}

fn memset_4bytes_host_mem() -> Outcome {
    let mut host = PinnedBuffer::from_slice(device(), &[-1])?;
    Stream::null(device())?.fill(&mut host, 0)?;
    assert_eq!(*host.read()?, [0]);
    Ok(())
}

fn memset_small_buffer_sizes() -> Outcome {
    (1..4).try_for_each(|len| set_part(len, 0u8, 0..len, 0x24))
}

fn memset_async_set_memory_with_offset() -> Outcome {
    for (len, byte, word, half) in [(10, 0x42, 0x101, 0x10), (10013, 0x5a, 0xDEAD_BEEF, 0xDEAD)] {
        for offset in 0..=3 {
            set_part(len, 0u8, offset..len, byte)?;
            set_part(len, 0u16, offset..len, half)?;
            set_part(len, 0u32, offset..len, word)?;
        }
    }
    Ok(())
}

fn memset_2_async_operations() -> Outcome {
    let stream = Stream::new(device())?;
    let mut buffer = stream.upload(&[-1.0f32; 3072])?;
    for _ in 0..=256 {
        stream.fill(buffer.slice_mut(..1024)?, 0.0)?;
        stream.fill(buffer.slice_mut(2048..)?, f32::from_bits(0x3fe0_0000))?;
    }
    let expected = [[0.0; 1024], [-1.0; 1024], [1.75; 1024]];
    assert_eq!(stream.download(&buffer)?, expected.as_flattened());
    Ok(())
}

fn memset_functional_zero_value_hip_memset() -> Outcome {
    set_part(1024, 1.0f32, 0..1024, 0.0)
}

fn memset_functional_small_size_hip_memset_d32() -> Outcome {
    set_part(2, 0u32, 0..1, 0x101)
}

fn memset_functional_small_size_hip_memset_d16() -> Outcome {
    set_part(2, 0i16, 0..1, 0x10)
}

fn memset_functional_zero_size_hip_memset() -> Outcome {
    set_part(1, 0u8, 0..0, 0x42)
}

fn memset_functional_partial_set_1d() -> Outcome {
    for width in [8, 16, 32, 64, 128, 256, 512, 1024] {
        set_part(1024, 1u8, 0..width, 0x42)?;
        set_part(1024, 1u16, 0..width, 0xDEAD)?;
        set_part(1024, 1u32, 0..width, 0xDEAD_BEEF)?;
    }
    Ok(())
}

fn fills_device_and_pinned_memory<T: Value>(pattern: T) -> Outcome {
    let stream = Stream::new(device())?;
    for len in [4096, 4096 * 8, 4096 * 32] {
        let (mut on_device, mut pinned) = (stream.zeros(len)?, PinnedBuffer::zeros(device(), len)?);
        for mut target in [DeviceSliceMut::from(&mut on_device), (&mut pinned).into()] {
            stream.fill(&mut target, pattern)?;
            assert_all(&stream.download(&target)?, pattern);
        }
    }
    Ok(())
}

fn memset_d8_async_valid_buffer() -> Outcome {
    fills_device_and_pinned_memory(0xEFu8)
}

fn memset_d16_async_valid_buffer() -> Outcome {
    fills_device_and_pinned_memory(0xBEEFu16)
}

fn memset_d32_async_valid_buffer() -> Outcome {
    fills_device_and_pinned_memory(0xDEAD_BEEFu32)
}

fn a_kernel_sees_the_fill<T: Number>(pattern: T) -> Outcome {
    let stream = Stream::new(device())?;
    let [mut source, mut ones, mut sum] = [(); 3].map(|()| stream.zeros(4096).unwrap());
    stream.fill(&mut source, pattern)?;
    stream.fill(&mut ones, 1.into())?;
    Kernels::on(device()).add(&stream, &source, &ones, &mut sum)?;
    assert_all(&stream.download(&sum)?, pattern + 1.into());
    Ok(())
}

fn memset_d16_async_kernel_buffer() -> Outcome {
    a_kernel_sees_the_fill(0xBEEFu16)
}

fn memset_d32_async_kernel_buffer() -> Outcome {
    a_kernel_sees_the_fill(0xDEAD_BEEFu32.cast_signed())
}

fn memset_d32_async_invalid_arg() -> Outcome {
    let buffer = Stream::null(device())?.zeros::<u32>(1024)?;
    // SAFETY: HIP checks for null, and a count of zero writes nothing.
    unsafe {
        expect(
            INVALID_VALUE,
            hipMemsetD32Async(null_mut(), 1, 4096, null_mut()),
        );
        succeeds(hipMemsetD32Async(buffer.as_raw().cast(), 1, 0, null_mut()));
    }
    Ok(())
}

fn memset_negative_out_of_bounds_size() -> Outcome {
    let mut buffer = Stream::null(device())?.zeros::<u8>(184)?;
    refused(ErrorKind::OutOfBounds, buffer.slice_mut(..185));
    Ok(())
}
