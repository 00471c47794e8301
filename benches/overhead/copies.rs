//! Copies from and to pinned memory, timed until the device has finished.

use std::cell::RefCell;

use cudarc::driver::{self, PinnedHostSlice, PushKernelArg};
use rocm::hip::{DeviceBuffer, Event, EventOptions, LaunchConfig, PinnedBuffer, Stream};

use crate::{
    harness::{Bench, Contender, Result, time},
    raw::{Raw, launch_add},
    rig::{BLOCK, Cudarc, Rig},
};

fn cudarc_pinned(peer: &Cudarc, len: usize) -> Result<PinnedHostSlice<f32>> {
    // SAFETY: it is filled at once. The flags are those of our pinned buffers: its default,
    // write-combining, would be another kind of memory.
    let mut host = unsafe {
        peer.context.alloc_pinned_with_flags(
            len,
            hip_sys::hipHostMallocPortable | hip_sys::hipHostMallocMapped,
        )
    }?;
    host.as_mut_slice()?.fill(1.0);
    Ok(host)
}

pub(crate) fn small<R: Raw>(bench: &mut Bench, rig: &Rig) -> Result<()> {
    round_trip::<R>(bench, rig, "copy 256 B up and down", 64, bench.size(50, 2))
}

pub(crate) fn large<R: Raw>(bench: &mut Bench, rig: &Rig) -> Result<()> {
    let len = bench.size(1 << 26, 1 << 18);
    round_trip::<R>(
        bench,
        rig,
        &format!("copy {} MiB up and down", len >> 18),
        len,
        1,
    )
}

fn round_trip<R: Raw>(
    bench: &mut Bench,
    rig: &Rig,
    job: &str,
    len: usize,
    repeats: usize,
) -> Result<()> {
    let stream = Stream::new(rig.device)?;
    let mut host = PinnedBuffer::from_slice(rig.device, &vec![1.0f32; len])?;
    let mut buffer = stream.zeros::<f32>(len)?;
    let (raw_host, raw_buffer, raw_stream) = (
        host.as_raw().cast(),
        buffer.as_raw().cast(),
        stream.as_raw(),
    );
    let peer = |peer: &Cudarc| -> Result<_> {
        let stream = peer.context.new_stream()?;
        let (mut host, mut buffer) = (cudarc_pinned(peer, len)?, stream.alloc_zeros::<f32>(len)?);
        Ok(move || {
            time(repeats, || {
                stream.memcpy_htod(&host, &mut buffer)?;
                stream.memcpy_dtoh(&buffer, &mut host)?;
                Ok(stream.synchronize()?)
            })
        })
    };
    bench.compare(
        job,
        repeats,
        &mut || {
            // SAFETY: both buffers have `len` floats, and only this stream uses them.
            time(repeats, || unsafe {
                R::copy(raw_buffer, raw_host, len * 4, raw_stream)?;
                R::copy(raw_host, raw_buffer, len * 4, raw_stream)?;
                R::synchronize(raw_stream)
            })
        },
        &mut || {
            time(repeats, || {
                stream.copy(&host, &mut buffer)?;
                stream.copy(&buffer, &mut host)?;
                Ok(stream.synchronize()?)
            })
        },
        rig.cudarc
            .as_ref()
            .map(peer)
            .transpose()?
            .as_mut()
            .map(|run| run as Contender),
    )
}

const CHUNKS: usize = 16;

/// One stream uploads chunks into two buffers in turn, and the other doubles and downloads them.
struct Pipeline<'a> {
    rig: &'a Rig,
    len: usize,
    upload: Stream,
    compute: Stream,
    source: PinnedBuffer<f32>,
    target: PinnedBuffer<f32>,
    inputs: [DeviceBuffer<f32>; 2],
    output: DeviceBuffer<f32>,
    /// For the raw version: for each input, that it is filled and that it was read.
    events: [[Event; 2]; 2],
}

impl<'a> Pipeline<'a> {
    fn new(rig: &'a Rig, len: usize) -> Result<Self> {
        let (upload, compute) = (Stream::new(rig.device)?, Stream::new(rig.device)?);
        let event = || Event::with_options(rig.device, EventOptions::new().timing(false));
        let pipeline = Self {
            source: PinnedBuffer::from_slice(
                rig.device,
                &(0..len * CHUNKS)
                    .map(|i| (i / len) as f32)
                    .collect::<Vec<_>>(),
            )?,
            target: PinnedBuffer::zeros(rig.device, len * CHUNKS)?,
            inputs: [upload.zeros(len)?, upload.zeros(len)?],
            output: upload.zeros(len)?,
            events: [[event()?, event()?], [event()?, event()?]],
            rig,
            len,
            upload,
            compute,
        };
        pipeline.upload.synchronize()?;
        Ok(pipeline)
    }

    /// No event is named: the waits are the ones that the library inserts.
    fn ours(&mut self) -> Result<()> {
        let config = LaunchConfig::for_elements(self.len, BLOCK);
        for chunk in 0..CHUNKS {
            let (range, input) = (
                chunk * self.len..(chunk + 1) * self.len,
                &mut self.inputs[chunk % 2],
            );
            self.upload
                .copy(self.source.slice(range.clone())?, &mut *input)?;
            // SAFETY: each buffer has `len` floats.
            unsafe {
                self.rig.add.launch(
                    &self.compute,
                    config,
                    (&*input, &*input, &mut self.output, self.len as u32),
                )
            }?;
            self.compute
                .copy(&self.output, self.target.slice_mut(range)?)?;
        }
        Ok(self.compute.synchronize()?)
    }

    fn raw<R: Raw>(&mut self) -> Result<()> {
        let (upload, compute, output) = (
            self.upload.as_raw(),
            self.compute.as_raw(),
            self.output.as_raw(),
        );
        // SAFETY: the chunks lie within their buffers, the events order each use of an input,
        // and all the work is finished before the buffers are used again.
        unsafe {
            for chunk in 0..CHUNKS {
                let (input, [filled, read]) = (
                    self.inputs[chunk % 2].as_raw(),
                    self.events[chunk % 2].each_ref().map(Event::as_raw),
                );
                let [source, target] =
                    [&self.source, &self.target].map(|host| host.as_raw().add(chunk * self.len));
                R::wait(upload, read)?;
                R::copy(input.cast(), source.cast(), self.len * 4, upload)?;
                R::record(filled, upload)?;
                R::wait(compute, filled)?;
                launch_add::<R>(
                    self.rig.add.as_raw(),
                    compute,
                    [input, input, output],
                    self.len as u32,
                )?;
                R::record(read, compute)?;
                R::copy(target.cast(), output.cast(), self.len * 4, compute)?;
            }
            R::synchronize(compute)
        }
    }

    /// A pipeline that is fast because it is wrong must not be reported.
    fn check(&mut self, run: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.target.write()?.fill(-1.0);
        run(self)?;
        let right = self
            .target
            .read()?
            .iter()
            .enumerate()
            .all(|(i, &value)| value == 2.0 * (i / self.len) as f32);
        if right {
            Ok(())
        } else {
            Err("the pipeline's result is wrong".into())
        }
    }
}

pub(crate) fn pipeline<R: Raw>(bench: &mut Bench, rig: &Rig) -> Result<()> {
    let len = bench.size(1 << 21, 1 << 10);
    let mut pipeline = Pipeline::new(rig, len)?;
    pipeline.check(Pipeline::raw::<R>)?;
    pipeline.check(Pipeline::ours)?;
    let pipeline = RefCell::new(pipeline);

    let peer = |peer: &Cudarc| -> Result<_> {
        let (upload, compute, add) = (
            peer.context.new_stream()?,
            peer.context.new_stream()?,
            peer.add.clone(),
        );
        let mut hosts = (0..CHUNKS)
            .map(|_| Ok((cudarc_pinned(peer, len)?, cudarc_pinned(peer, len)?)))
            .collect::<Result<Vec<_>>>()?;
        let (mut inputs, mut output) = (
            [upload.alloc_zeros::<f32>(len)?, upload.alloc_zeros(len)?],
            upload.alloc_zeros::<f32>(len)?,
        );
        let config = driver::LaunchConfig {
            grid_dim: (len as u32 / BLOCK, 1, 1),
            block_dim: (BLOCK, 1, 1),
            shared_mem_bytes: 0,
        };
        Ok(move || {
            time(1, || {
                for (chunk, (source, target)) in hosts.iter_mut().enumerate() {
                    let input = &mut inputs[chunk % 2];
                    upload.memcpy_htod(source, input)?;
                    // SAFETY: these are the kernel's parameters, and each buffer has `len` floats.
                    unsafe {
                        compute
                            .launch_builder(&add)
                            .arg(&*input)
                            .arg(&*input)
                            .arg(&mut output)
                            .arg(&(len as u32))
                            .launch(config)
                    }?;
                    compute.memcpy_dtoh(&output, target)?;
                }
                Ok(compute.synchronize()?)
            })
        })
    };
    bench.compare(
        &format!("two-stream pipeline of {CHUNKS} x {} KiB", len / 256),
        1,
        &mut || time(1, || pipeline.borrow_mut().raw::<R>()),
        &mut || time(1, || pipeline.borrow_mut().ours()),
        rig.cudarc
            .as_ref()
            .map(peer)
            .transpose()?
            .as_mut()
            .map(|run| run as Contender),
    )
}
