//! One thread's random program. Its buffers are its own; streams, kernels and a table are shared.

use std::collections::BTreeMap;
use std::mem::forget;

use hip::{
    Allocator, DeviceBuffer, Download, ErrorKind, Event, GraphExec, MemoryPool, PinnedBuffer,
    Result, Stream, StreamOptions,
};
use testkit::Rng;

use super::memory::{Memory, taking};
use super::model::{LEN, Model, Operation, Place};
use crate::futures::block_on;
use crate::support::Mix;

const TABLE: [u32; LEN] = [2, 3, 5, 7, 11, 13, 17, 19];

/// What the programs use on one device.
pub(super) struct Kit {
    kernels: [Mix; 2],
    pool: MemoryPool,
    allocator: Allocator,
}

impl Kit {
    pub(super) fn new(device: hip::Device) -> Result<Self> {
        Ok(Self {
            kernels: [Mix::load(device)?, Mix::load_for_lists(device)?],
            pool: MemoryPool::new(device)?,
            allocator: Allocator::new(device),
        })
    }
}

pub(super) struct Shared<'a> {
    streams: Vec<Stream>,
    kits: &'a [Kit],
    table: DeviceBuffer<u32>,
    user_waits: bool,
}

impl<'a> Shared<'a> {
    pub(super) fn new(streams: Vec<Stream>, kits: &'a [Kit], user_waits: bool) -> Result<Self> {
        let table = streams.last().unwrap().upload(&TABLE)?;
        Ok(Self {
            streams,
            kits,
            table,
            user_waits,
        })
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
    /// Each with what the model had when it was started.
    downloads: Vec<(Download<u32>, Vec<u32>)>,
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
            downloads: Vec::new(),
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
        let kit = &self.shared.kits[stream.device().id()];
        let memory = match self.rng.below(6) {
            0 => Memory::Pinned(PinnedBuffer::zeros(stream.device(), LEN)?),
            1 => Memory::Device(kit.pool.zeros(&stream, LEN)?),
            2 => Memory::Device(taking(|| kit.allocator.zeros(&stream, LEN))?),
            3 => Memory::shared(taking(|| kit.allocator.upload(&stream, &[0; LEN]))?)?,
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
        let operation = match self.rng.below(10) {
            0 => Operation::Fill(self.rng.next_u64() as u32),
            1 | 2 => Operation::Copy(self.source_for(&target)),
            3 => Operation::Write(self.rng.next_u64() as u32),
            4 | 5 => Operation::Upload(self.rng.next_u64() as u32),
            6 => Operation::Relay(self.source_for(&target)),
            7 => Operation::MixInPlace(self.source_for(&target)),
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
        // A temporary is often taken for another stream than the one that uses it last.
        let taker = match stream.is_capturing() {
            true => stream.clone(),
            false => self.rng.pick(&self.streams).clone(),
        };
        let allocator = &self.shared.kits[taker.device().id()].allocator;
        let kernel = self
            .rng
            .pick(&self.shared.kits[stream.device().id()].kernels);
        let counting = |first: u32| {
            Vec::from_iter((0..target.range.len() as u32).map(|i| first.wrapping_add(i)))
        };
        let mut memory = self.buffers.remove(&target.buffer).unwrap();
        let out = memory.slice_mut(&target)?;
        let source = |place: &Place| match self.buffers.get(&place.buffer) {
            Some(memory) => memory.slice(place),
            None => self.shared.table.slice(place.range.clone()),
        };
        let enqueued = match &operation {
            Operation::Fill(value) => stream.fill(out, *value),
            Operation::Copy(from) => stream.copy(source(from)?, out),
            Operation::Mix(a, b) => kernel.launch(stream, source(a)?, source(b)?, out),
            Operation::MixInPlace(b) => {
                let (a, out) = out.in_place();
                kernel.launch(stream, a, source(b)?, out)
            }
            Operation::Write(first) => stream.write(&counting(*first), out),
            Operation::Upload(first) => stream.copy(
                &taking(|| allocator.upload(&taker, &counting(*first)))?,
                out,
            ),
            Operation::Relay(from) => {
                let mut temporary = taking(|| allocator.zeros(&taker, from.range.len()))?;
                (taker.copy(source(from)?, &mut temporary))
                    .and_then(|()| stream.copy(&temporary, out))
            }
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
        self.compare(place, &found, self.model.get(place));
        Ok(())
    }

    fn compare(&self, what: impl std::fmt::Debug, found: &[u32], expected: &[u32]) {
        let history = &self.history;
        assert_eq!(
            found,
            expected,
            "{what:?} differs from the model after\n{}",
            history.join("\n")
        );
    }

    fn start_download(&mut self, stream: &Stream) -> Result<()> {
        let place = self.any_place();
        let download = stream.start_download(self.buffers[&place.buffer].slice(&place)?)?;
        self.history.push(format!("{stream:?}: download {place:?}"));
        self.downloads
            .push((download, self.model.get(&place).to_vec()));
        Ok(())
    }

    fn finish_download(&mut self) -> Result<()> {
        if let Some((download, expected)) = self.downloads.pop() {
            match self.rng.below(5) {
                0 => self.discard(download),
                1 | 2 => self.compare("a download", &download.wait()?, &expected),
                _ => self.compare("a download", &block_on(download)?, &expected),
            }
        }
        Ok(())
    }

    pub(super) fn check_all(&mut self) -> Result<()> {
        (0..self.downloads.len()).try_for_each(|_| self.finish_download())?;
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
        match self.rng.below(46) {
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
            17..=19 => self.start_download(&stream)?,
            20 => self.finish_download()?,
            21 if self.rng.below(4) == 0 => {
                self.shared.kits[stream.device().id()].allocator.trim()?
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
