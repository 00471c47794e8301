//! One thread's random program. Its buffers are its own; streams, kernels and a table are shared.

use std::collections::BTreeMap;
use std::mem::forget;

use hip::{
    DeviceBuffer, DeviceSlice, DeviceSliceMut, ErrorKind, Event, GraphExec, MemoryPool,
    PinnedBuffer, Result, Stream, StreamOptions,
};
use testkit::Rng;

use super::model::{LEN, Model, Operation, Place};
use crate::support::Mix;

const TABLE: [u32; LEN] = [2, 3, 5, 7, 11, 13, 17, 19];

pub(super) struct Shared<'a> {
    streams: Vec<Stream>,
    kernels: &'a [Mix],
    pools: &'a [MemoryPool],
    table: DeviceBuffer<u32>,
    user_waits: bool,
}

impl<'a> Shared<'a> {
    pub(super) fn new(
        streams: Vec<Stream>,
        kernels: &'a [Mix],
        pools: &'a [MemoryPool],
        user_waits: bool,
    ) -> Result<Self> {
        let table = streams.last().unwrap().upload(&TABLE)?;
        Ok(Self {
            streams,
            kernels,
            pools,
            table,
            user_waits,
        })
    }
}

enum Memory {
    Device(DeviceBuffer<u32>),
    Pinned(PinnedBuffer<u32>),
}

impl Memory {
    fn slice(&self, place: &Place) -> Result<DeviceSlice<'_, u32>> {
        match self {
            Self::Device(buffer) => buffer.slice(place.range.clone()),
            Self::Pinned(buffer) => buffer.slice(place.range.clone()),
        }
    }

    fn slice_mut(&mut self, place: &Place) -> Result<DeviceSliceMut<'_, u32>> {
        match self {
            Self::Device(buffer) => buffer.slice_mut(place.range.clone()),
            Self::Pinned(buffer) => buffer.slice_mut(place.range.clone()),
        }
    }
}

pub(super) struct Worker<'a> {
    shared: &'a Shared<'a>,
    rng: Rng,
    model: Model,
    streams: Vec<Stream>,
    last_stream: usize,
    buffers: BTreeMap<usize, Memory>,
    events: Vec<Event>,
    /// What the program did, for the report of a failure.
    history: Vec<String>,
    graph: Option<(GraphExec, Vec<(Operation, Place)>)>,
}

impl<'a> Worker<'a> {
    pub(super) fn new(shared: &'a Shared<'a>, rng: Rng) -> Result<Self> {
        let (model, streams) = (Model(vec![TABLE]), shared.streams.clone());
        let mut worker = Self {
            shared,
            rng,
            model,
            streams,
            last_stream: 0,
            buffers: BTreeMap::new(),
            events: Vec::new(),
            history: Vec::new(),
            graph: None,
        };
        (0..4).try_for_each(|_| worker.allocate())?;
        Ok(worker)
    }

    /// Often the same as last time, so that the fast path gets its turn.
    fn stream(&mut self) -> Stream {
        if self.rng.below(2) == 0 {
            self.last_stream = self.rng.below(self.streams.len());
        }
        self.streams[self.last_stream].clone()
    }

    fn buffer(&mut self) -> usize {
        *self
            .buffers
            .keys()
            .nth(self.rng.below(self.buffers.len()))
            .unwrap()
    }

    fn place(&mut self, buffer: usize, len: usize) -> Place {
        let start = self.rng.below(LEN - len + 1);
        Place {
            buffer,
            range: start..start + len,
        }
    }

    fn any_place(&mut self) -> Place {
        let (buffer, len) = (self.buffer(), *self.rng.pick(&[LEN, LEN, LEN / 2, 1]));
        self.place(buffer, len)
    }

    fn source_for(&mut self, target: &Place) -> Place {
        let buffer = Some(self.buffer())
            .filter(|&buffer| buffer != target.buffer)
            .unwrap_or(0);
        self.place(buffer, target.range.len())
    }

    fn allocate(&mut self) -> Result<()> {
        let stream = self.stream();
        let memory = match self.rng.below(4) {
            0 => Memory::Pinned(PinnedBuffer::zeros(stream.device(), LEN)?),
            1 => Memory::Device(self.shared.pools[stream.device().id()].zeros(&stream, LEN)?),
            _ => Memory::Device(stream.zeros(LEN)?),
        };
        let whole = Place {
            buffer: self.model.0.len(),
            range: 0..LEN,
        };
        self.history.push(format!(
            "{stream:?}: buffer {} is {:?}",
            whole.buffer,
            memory.slice(&whole)?
        ));
        self.buffers.insert(whole.buffer, memory);
        self.model.0.push([0; LEN]);
        Ok(())
    }

    fn any_operation(&mut self) -> (Operation, Place) {
        let target = self.any_place();
        let operation = match self.rng.below(5) {
            0 => Operation::Fill(self.rng.next_u64() as u32),
            1 | 2 => Operation::Copy(self.source_for(&target)),
            _ => Operation::Mix(self.source_for(&target), self.source_for(&target)),
        };
        (operation, target)
    }

    /// Enqueues an operation, and returns it unless the stream cannot reach its memory.
    fn enqueue(
        &mut self,
        stream: &Stream,
        (operation, target): (Operation, Place),
    ) -> Result<Option<(Operation, Place)>> {
        let mut memory = self.buffers.remove(&target.buffer).unwrap();
        let out = memory.slice_mut(&target)?;
        let source = |place: &Place| match self.buffers.get(&place.buffer) {
            Some(memory) => memory.slice(place),
            None => self.shared.table.slice(place.range.clone()),
        };
        let enqueued = match &operation {
            Operation::Fill(value) => stream.fill(out, *value),
            Operation::Copy(from) => stream.copy(source(from)?, out),
            Operation::Mix(a, b) => self.shared.kernels[stream.device().id()].launch(
                stream,
                source(a)?,
                source(b)?,
                out,
            ),
        };
        self.buffers.insert(target.buffer, memory);
        self.history.push(format!(
            "{stream:?}: {operation:?} to {target:?}, captured: {}, ok: {}",
            stream.is_capturing(),
            enqueued.is_ok()
        ));
        match enqueued {
            Err(error) if error.kind() == ErrorKind::DeviceMismatch => Ok(None),
            other => other.map(|()| Some((operation, target))),
        }
    }

    fn capture(&mut self, stream: &Stream) -> Result<()> {
        let capture = stream.begin_capture()?;
        let operations = (0..3)
            .filter_map(|_| {
                let step = self.any_operation();
                self.enqueue(stream, step).transpose()
            })
            .collect::<Result<_>>()?;
        self.graph = Some((capture.finish()?.instantiate()?, operations));
        Ok(())
    }

    fn replay(&mut self, stream: &Stream) -> Result<()> {
        if let Some((exec, operations)) = self
            .graph
            .as_mut()
            .filter(|(exec, _)| exec.device() == stream.device())
        {
            exec.launch(stream)?;
            self.history.push(format!("{stream:?}: replay"));
            operations
                .iter()
                .for_each(|(operation, target)| self.model.apply(operation, target));
        }
        Ok(())
    }

    fn write_from_host(&mut self, stream: &Stream) -> Result<()> {
        let (place, value) = (self.any_place(), self.rng.next_u64() as u32);
        self.model.apply(&Operation::Fill(value), &place);
        self.history
            .push(format!("{stream:?}: host writes {value} to {place:?}"));
        match self.buffers.get_mut(&place.buffer).unwrap() {
            Memory::Pinned(buffer) => buffer
                .write_range(place.range)
                .map(|mut view| view.fill(value)),
            memory => stream.copy_from_host(self.model.get(&place), memory.slice_mut(&place)?),
        }
    }

    fn check(&mut self, place: &Place) -> Result<()> {
        let stream = self.stream();
        let found = match &self.buffers[&place.buffer] {
            Memory::Pinned(buffer) => buffer.read_range(place.range.clone())?.to_vec(),
            memory => stream.download(memory.slice(place)?)?,
        };
        assert_eq!(
            found,
            self.model.get(place),
            "{place:?} differs from the model after\n{}",
            self.history.join("\n")
        );
        Ok(())
    }

    pub(super) fn check_all(&mut self) -> Result<()> {
        let all = Vec::from_iter(self.buffers.keys().map(|&buffer| Place {
            buffer,
            range: 0..LEN,
        }));
        all.iter().try_for_each(|place| self.check(place))
    }

    /// Drops `object` or, now and then, forgets it.
    fn discard<T>(&mut self, object: T) {
        if self.rng.below(4) == 0 {
            forget(object);
        }
    }

    fn use_event(&mut self, stream: &Stream) -> Result<()> {
        if self.events.len() < 2 {
            self.events.push(stream.record_event()?);
            return Ok(());
        }
        let event = self.events.swap_remove(self.rng.below(self.events.len()));
        match self.rng.below(8) {
            0 => event.synchronize()?,
            1 => drop(event.is_done()?),
            2 => self.discard(event.completion()?),
            3 if event.device() == stream.device() => stream.record(&event)?,
            _ if self.shared.user_waits => stream.wait(&event)?,
            _ => {}
        }
        if self.rng.below(3) == 0 {
            self.discard(event)
        } else {
            self.events.push(event)
        }
        Ok(())
    }

    pub(super) fn step(&mut self) -> Result<()> {
        let stream = self.stream();
        match self.rng.below(40) {
            0..=5 => self.use_event(&stream)?,
            6 => stream.synchronize()?,
            7 => {
                let buffer = self.buffer();
                let memory = self.buffers.remove(&buffer);
                self.discard(memory);
                self.allocate()?;
            }
            8 => {
                let fresh =
                    Stream::with_options(stream.device(), StreamOptions::new().non_blocking(true))?;
                self.streams[self.last_stream] = fresh;
            }
            9 if !stream.as_raw().is_null() => self.capture(&stream)?,
            10..=13 => self.replay(&stream)?,
            14 => self.write_from_host(&stream)?,
            15 | 16 => {
                let place = self.any_place();
                self.check(&place)?;
            }
            _ => {
                // A repeated launch takes the fast path, unless another thread gets in between.
                let step = self.any_operation();
                for _ in 0..*self.rng.pick(&[1, 1, 3]) {
                    if let Some((operation, target)) = self.enqueue(&stream, step.clone())? {
                        self.model.apply(&operation, &target);
                    }
                }
            }
        }
        Ok(())
    }
}
