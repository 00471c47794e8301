//! Launches whose operands are not whole buffers in a tuple.

use std::{cell::RefCell, hint::black_box};

use rocm::hip::{
    Allocator, ArgList, DeviceBuffer, Dynamic, Kernel, LaunchConfig, SharedBuffer, Stream,
};

use crate::{
    harness::{Bench, Result, time},
    raw::{Raw, launch_add},
    rig::{BLOCK, Rig},
};

const LEN: usize = BLOCK as usize;

/// A stream with one block of floats for each operand, in every form.
pub(crate) struct Operands<'a> {
    rig: &'a Rig,
    listed: Kernel<Dynamic>,
    stream: Stream,
    allocator: Allocator,
    buffers: [DeviceBuffer<f32>; 3],
    arena: DeviceBuffer<f32>,
    views: [SharedBuffer<f32>; 3],
}

pub(crate) type Launch = fn(&mut Operands<'_>) -> Result<()>;

pub(crate) const FORMS: [(&str, Launch); 4] = [
    ("launch on sub-slices", |on| on.sub_slices()),
    ("launch on shared views", |on| on.shared_views()),
    ("launch with a run-time list", |on| on.list()),
    ("launch into a new temporary", |on| on.temporary()),
];

impl<'a> Operands<'a> {
    pub(crate) fn new(rig: &'a Rig) -> Result<Self> {
        let stream = Stream::new(rig.device)?;
        let blocks = |count| stream.upload(&vec![1.0; count * LEN]);
        let shared = blocks(4)?.into_shared();
        let view = |index: usize| shared.slice(index * LEN..(index + 1) * LEN);
        Ok(Self {
            rig,
            listed: rig.module.kernel("add")?,
            allocator: Allocator::new(rig.device),
            buffers: [blocks(1)?, blocks(1)?, blocks(1)?],
            arena: blocks(4)?,
            views: [view(0)?, view(1)?, view(2)?],
            stream,
        })
    }

    pub(crate) fn raw<R: Raw>(&mut self) -> Result<()> {
        let buffers = self.buffers.each_ref().map(DeviceBuffer::as_raw);
        // SAFETY: each buffer has a block of floats, and only this stream uses them.
        unsafe { launch_add::<R>(self.rig.add.as_raw(), self.stream.as_raw(), buffers, BLOCK) }
    }

    fn sub_slices(&mut self) -> Result<()> {
        let len = black_box(LEN);
        let (inputs, rest) = self.arena.split_at_mut(2 * len)?;
        let (a, b, sum) = (
            inputs.slice(..len)?,
            inputs.slice(len..)?,
            rest.into_slice(..len)?,
        );
        let config = LaunchConfig::new(1, BLOCK);
        // SAFETY: each slice has a block of floats.
        Ok(unsafe {
            self.rig
                .add
                .launch(&self.stream, config, (a, b, sum, BLOCK))
        }?)
    }

    fn shared_views(&mut self) -> Result<()> {
        let ([a, b, sum], config) = (&self.views, LaunchConfig::new(1, BLOCK));
        // SAFETY: each view has a block of floats.
        Ok(unsafe {
            self.rig
                .add
                .launch(&self.stream, config, (a, b, sum, BLOCK))
        }?)
    }

    fn list(&mut self) -> Result<()> {
        let ([a, b, sum], mut list) = (&mut self.buffers, ArgList::new());
        list.input(&*a).input(&*b).output(sum).value(BLOCK);
        // A real list is not known to the compiler.
        let (list, config) = (black_box(&list), LaunchConfig::new(1, BLOCK));
        // SAFETY: each buffer has a block of floats.
        Ok(unsafe { self.listed.launch(&self.stream, config, list) }?)
    }

    fn temporary(&mut self) -> Result<()> {
        let ([a, b, _], config) = (&self.buffers, LaunchConfig::new(1, BLOCK));
        // SAFETY: each buffer has a block of floats, and the new one is only written.
        unsafe {
            let mut sum = self.allocator.uninit(&self.stream, LEN)?;
            Ok((self.rig.add).launch(&self.stream, config, (a, b, &mut sum, BLOCK))?)
        }
    }
}

pub(crate) fn launches<R: Raw>(bench: &mut Bench, rig: &Rig) -> Result<()> {
    let (repeats, operands) = (bench.size(200, 5), RefCell::new(Operands::new(rig)?));
    let batch = |launch: Launch| {
        let operands = &mut *operands.borrow_mut();
        let elapsed = time(repeats, || launch(operands))?;
        operands.stream.synchronize()?;
        Ok(elapsed)
    };
    for (job, launch) in FORMS {
        let raw = &mut || batch(|on| on.raw::<R>());
        bench.compare(job, repeats, raw, &mut || batch(launch), None)?;
    }
    Ok(())
}
