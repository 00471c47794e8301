//! Copies from and to ordinary slices that do not wait.

use std::{
    cell::RefCell,
    hint::black_box,
    time::{Duration, Instant},
};

use rocm::hip::{DeviceBuffer, LaunchConfig, Out, Stream};

use crate::{
    harness::{Bench, Result, time},
    raw::Raw,
    rig::Rig,
};

const SMALL: [u8; 64] = [1; 64];

/// # Safety
/// `values` is in pageable memory, which the driver has read on return, and nothing else uses the
/// buffer.
unsafe fn raw_write<R: Raw>(
    stream: &Stream,
    values: &[u8],
    buffer: &DeviceBuffer<u8>,
) -> Result<()> {
    let (to, from) = (buffer.as_raw().cast(), values.as_ptr().cast());
    // SAFETY: the caller vouches for the memory, and the lengths are equal.
    unsafe { R::copy(to, from, values.len().min(buffer.len()), stream.as_raw()) }
}

pub(crate) fn write_behind_work<R: Raw>(bench: &mut Bench, rig: &Rig) -> Result<()> {
    const REPEATS: usize = 8;
    let work = Duration::from_millis(bench.size(100, 1) as u64);
    let job = format!("write 64 B behind {} ms of work", work.as_millis());
    if !bench.wants(&job) {
        return Ok(());
    }
    let (stream, spin) = (
        Stream::new(rig.device)?,
        rig.module.kernel::<(u32, Out<u32>)>("spin")?,
    );
    let result = stream.zeros(1)?.into_shared();
    // SAFETY: the kernel touches one element.
    let spin = |turns| unsafe { spin.launch(&stream, LaunchConfig::new(1, 1), (turns, &result)) };
    let mut turns = 1000u32;
    loop {
        let start = Instant::now();
        spin(turns).and_then(|()| stream.synchronize())?;
        if turns > 1000 && start.elapsed() >= work {
            break;
        }
        turns = turns
            .checked_add(turns / 4)
            .ok_or("the kernel takes no time")?;
    }
    let buffer = RefCell::new(stream.zeros(SMALL.len())?);
    let behind_work = |write: &dyn Fn() -> Result<()>| {
        spin(turns)?;
        let elapsed = time(REPEATS, write)?;
        stream.synchronize()?;
        Ok(elapsed)
    };
    bench.compare(
        &job,
        REPEATS,
        // SAFETY: the values are a constant, and only this stream uses the buffer.
        &mut || behind_work(&|| unsafe { raw_write::<R>(&stream, &SMALL, &buffer.borrow()) }),
        &mut || behind_work(&|| Ok(stream.write(&SMALL, &mut *buffer.borrow_mut())?)),
        None,
    )
}

pub(crate) fn large_write<R: Raw>(bench: &mut Bench, rig: &Rig) -> Result<()> {
    let (stream, values) = (
        Stream::new(rig.device)?,
        vec![1u8; bench.size(128 << 20, 3 << 20)],
    );
    let buffer = RefCell::new(stream.zeros(values.len())?);
    let until_done = |write: &dyn Fn() -> Result<()>| {
        time(1, || write().and_then(|()| Ok(stream.synchronize()?)))
    };
    bench.compare(
        &format!("write {} MiB and wait", values.len() >> 20),
        1,
        // SAFETY: the values outlive the synchronise, and only this stream uses the buffer.
        &mut || until_done(&|| unsafe { raw_write::<R>(&stream, &values, &buffer.borrow()) }),
        &mut || until_done(&|| Ok(stream.write(&values, &mut *buffer.borrow_mut())?)),
        None,
    )
}

pub(crate) fn download<R: Raw>(bench: &mut Bench, rig: &Rig) -> Result<()> {
    let (repeats, stream) = (bench.size(50, 2), Stream::new(rig.device)?);
    let (buffer, mut values) = (stream.upload(&SMALL)?, SMALL);
    bench.compare(
        "start a download of 64 B and wait",
        repeats,
        &mut || {
            let (to, from, stream) = (
                values.as_mut_ptr().cast(),
                buffer.as_raw().cast(),
                stream.as_raw(),
            );
            // SAFETY: both have 64 bytes, and outlive the synchronise.
            time(repeats, || unsafe {
                R::copy(to, from, SMALL.len(), stream).and_then(|()| R::synchronize(stream))
            })
        },
        &mut || {
            time(repeats, || {
                black_box(stream.start_download(&buffer)?.wait()?);
                Ok(())
            })
        },
        None,
    )
}
