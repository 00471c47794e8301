//! The host's time to put kernels on a stream. Batches are short enough never to fill the queue.

use std::{
    cell::RefCell,
    sync::{Arc, Barrier},
    thread,
    time::{Duration, Instant},
};

use cudarc::driver::{self, CudaSlice, CudaStream, PushKernelArg, sys::*};
use rocm::hip::{DeviceBuffer, LaunchConfig, Stream};

use crate::{
    harness::{Bench, Contender, Result, time},
    raw::{Raw, launch_add},
    rig::{BLOCK, Cudarc, Rig},
};

/// A stream with three buffers of one block each.
pub(crate) struct Lane<'a> {
    rig: &'a Rig,
    pub(crate) stream: Stream,
    buffers: [DeviceBuffer<f32>; 3],
}

impl<'a> Lane<'a> {
    pub(crate) fn new(rig: &'a Rig) -> Result<Self> {
        let stream = Stream::new(rig.device)?;
        let buffer = || stream.upload(&[1.0; BLOCK as usize]);
        Ok(Self {
            rig,
            buffers: [buffer()?, buffer()?, buffer()?],
            stream,
        })
    }

    #[inline(always)]
    pub(crate) fn launch_raw<R: Raw>(&mut self) -> Result<()> {
        let [a, b, sum] = &self.buffers;
        let buffers = [a.as_raw(), b.as_raw(), sum.as_raw()];
        // SAFETY: each buffer has a block of floats, and only this stream uses them.
        unsafe { launch_add::<R>(self.rig.add.as_raw(), self.stream.as_raw(), buffers, BLOCK) }
    }

    fn raw<R: Raw>(&mut self, repeats: usize) -> Result<Duration> {
        let elapsed = time(repeats, || self.launch_raw::<R>())?;
        self.stream.synchronize()?;
        Ok(elapsed)
    }

    #[inline(always)]
    pub(crate) fn launch(&mut self) -> rocm::hip::Result<()> {
        let [a, b, sum] = &mut self.buffers;
        // SAFETY: each buffer has a block of floats.
        unsafe {
            self.rig.add.launch(
                &self.stream,
                LaunchConfig::new(1, BLOCK),
                (&*a, &*b, sum, BLOCK),
            )
        }
    }

    fn ours(&mut self, repeats: usize) -> Result<Duration> {
        let elapsed = time(repeats, || Ok(self.launch()?))?;
        self.stream.synchronize()?;
        Ok(elapsed)
    }
}

struct CudarcLane<'a> {
    peer: &'a Cudarc,
    stream: Arc<CudaStream>,
    buffers: [CudaSlice<f32>; 3],
}

impl<'a> CudarcLane<'a> {
    fn new(peer: &'a Cudarc) -> Result<Self> {
        let stream = peer.context.new_stream()?;
        let buffer = || stream.alloc_zeros(BLOCK as usize);
        Ok(Self {
            peer,
            buffers: [buffer()?, buffer()?, buffer()?],
            stream,
        })
    }

    #[inline(always)]
    fn launch(&mut self) -> Result<()> {
        let [a, b, sum] = &mut self.buffers;
        let config = driver::LaunchConfig {
            grid_dim: (1, 1, 1),
            block_dim: (BLOCK, 1, 1),
            shared_mem_bytes: 0,
        };
        // SAFETY: these are the kernel's parameters, and each buffer has a block of floats.
        unsafe {
            self.stream
                .launch_builder(&self.peer.add)
                .arg(&*a)
                .arg(&*b)
                .arg(sum)
                .arg(&BLOCK)
                .launch(config)
        }?;
        Ok(())
    }

    fn run(&mut self, repeats: usize) -> Result<Duration> {
        let elapsed = time(repeats, || self.launch())?;
        self.stream.synchronize()?;
        Ok(elapsed)
    }
}

pub(crate) fn three_buffers<R: Raw>(bench: &mut Bench, rig: &Rig) -> Result<()> {
    let (repeats, lane) = (bench.size(200, 5), RefCell::new(Lane::new(rig)?));
    let peer = rig.cudarc.as_ref().map(CudarcLane::new).transpose()?;
    bench.compare(
        "launch with three buffers",
        repeats,
        &mut || lane.borrow_mut().raw::<R>(repeats),
        &mut || lane.borrow_mut().ours(repeats),
        peer.map(|mut lane| move || lane.run(repeats))
            .as_mut()
            .map(|run| run as Contender),
    )
}

/// The time from the first thread's start to the last one's end.
fn in_threads<L: Send>(
    rig: &Rig,
    lanes: &mut [L],
    run: impl Fn(&mut L) -> Result<Duration> + Sync,
) -> Result<Duration> {
    let ready = Barrier::new(lanes.len());
    let work = |lane| -> Result<(Instant, Instant)> {
        let current = rig.device.make_current();
        ready.wait();
        let (_current, start) = (current?, Instant::now());
        Ok((start, start + run(lane)?))
    };
    let spans = thread::scope(|scope| {
        let threads: Vec<_> = lanes
            .iter_mut()
            .map(|lane| scope.spawn(|| work(lane)))
            .collect();
        threads
            .into_iter()
            .map(|thread| thread.join().expect("no thread panics"))
            .collect::<Result<Vec<_>>>()
    })?;
    let (start, end) = spans
        .into_iter()
        .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
        .expect("there are lanes");
    Ok(end - start)
}

pub(crate) fn from_eight_threads<R: Raw>(bench: &mut Bench, rig: &Rig) -> Result<()> {
    const THREADS: usize = 8;
    let repeats = bench.size(200, 2);
    let lanes = RefCell::new(
        (0..THREADS)
            .map(|_| Lane::new(rig))
            .collect::<Result<Vec<_>>>()?,
    );
    let peers = rig.cudarc.as_ref().map(|peer| {
        (0..THREADS)
            .map(|_| CudarcLane::new(peer))
            .collect::<Result<Vec<_>>>()
    });
    bench.compare(
        "launch from 8 threads",
        repeats * THREADS,
        &mut || in_threads(rig, &mut lanes.borrow_mut(), |lane| lane.raw::<R>(repeats)),
        &mut || in_threads(rig, &mut lanes.borrow_mut(), |lane| lane.ours(repeats)),
        (peers.transpose()?)
            .map(|mut lanes| move || in_threads(rig, &mut lanes, |lane| lane.run(repeats)))
            .as_mut()
            .map(|run| run as Contender),
    )
}

pub(crate) fn graph_replay<R: Raw>(bench: &mut Bench, rig: &Rig) -> Result<()> {
    const KERNELS: usize = 10;
    let (repeats, mut lane) = (bench.size(50, 2), Lane::new(rig)?);
    let stream = lane.stream.clone();
    let mut graph = stream
        .capture(|| (0..KERNELS).try_for_each(|_| lane.launch()))?
        .instantiate()?;
    let raw_graph = graph.as_raw();
    let then_wait = |elapsed: Result<Duration>| -> Result<Duration> {
        stream.synchronize()?;
        elapsed
    };

    let peer = |peer| -> Result<_> {
        let mut lane = CudarcLane::new(peer)?;
        let graph = lane.capture(KERNELS)?;
        Ok(move || {
            // All of the lane must move in here: cudarc's graph does not keep its buffers alive.
            let lane = &lane;
            let elapsed = time(repeats, || Ok(graph.launch()?));
            lane.stream.synchronize()?;
            elapsed
        })
    };
    bench.compare(
        "replay a graph of 10 kernels",
        repeats,
        &mut || {
            // SAFETY: the graph keeps its buffers alive, and only this stream runs it.
            then_wait(time(repeats, || unsafe {
                R::launch_graph(raw_graph, stream.as_raw())
            }))
        },
        &mut || then_wait(time(repeats, || Ok(graph.launch(&stream)?))),
        rig.cudarc
            .as_ref()
            .map(peer)
            .transpose()?
            .as_mut()
            .map(|run| run as Contender),
    )
}

impl CudarcLane<'_> {
    fn capture(&mut self, kernels: usize) -> Result<driver::CudaGraph> {
        self.stream.synchronize()?;
        // SAFETY: nothing else uses cudarc meanwhile. Its events cannot be waited for in a capture.
        unsafe { self.peer.context.disable_event_tracking() };
        self.stream
            .begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
        let launched = (0..kernels).try_for_each(|_| self.launch());
        // Its flags have no "none"; this one does nothing to a graph without allocations.
        let graph = self
            .stream
            .end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
        // SAFETY: this restores the default.
        unsafe { self.peer.context.enable_event_tracking() };
        launched?;
        Ok(graph?.ok_or("the capture is empty")?)
    }
}
