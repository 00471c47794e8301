//! Runs on device memory, on the caller's stream.
//!
//! Without offload copy, MIGraphX takes the memory for output N as a parameter `main:#output_N`.
//! But an output that is an input, a constant or a repeat has none, and the members of a tuple
//! share one. So a result is written straight to its buffer where it can be, and else copied there.

use std::ffi::c_void;
use std::fmt::Display;
use std::sync::Arc;

use hip::{Access, Device, DeviceBuffer, DeviceSlice, MemoryKind, Queue, Stream};
use migraphx_sys::migraphx_arguments;

use super::device_argument::{DeviceArgument, DeviceOutput, Memory, require_aligned};
use super::launch::{ParameterMap, read_result, run_on};
use crate::error::{Result, bail, ensure};
use crate::ffi::{Owned, copy_async, registry};
use crate::program::Program;
use crate::value::Shape;
use crate::value::parameter::{self, Parameter};

const OUTPUT_PREFIX: &str = "main:#output_";

pub(crate) struct DeviceRun {
    device: Device,
    map: ParameterMap,
    /// What the map holds for each input, and then for each output parameter.
    bound: Vec<Option<(Shape, usize)>>,
    output_parameters: Vec<OutputParameter>,
    /// Stands for the program's scratch memory, so that runs on different streams take turns,
    /// and so that dropping it waits for the last.
    scratch: DeviceBuffer<u8>,
}

struct OutputParameter {
    parameter: Parameter,
    /// The result whose buffer it can have.
    result: Option<usize>,
    /// Made when it first cannot.
    own: Option<DeviceBuffer<u8>>,
}

/// Where an input is.
#[derive(Clone, Copy)]
enum Source<'a> {
    Given(&'a DeviceArgument<'a>),
    /// In the buffer of the result with this index.
    Output(usize),
}

/// The buffer that one result ends up in.
enum Destination<'o> {
    Supplied(DeviceOutput<'o>),
    Allocated(DeviceBuffer<u8>),
}

impl DeviceRun {
    /// Takes the output parameters out of the program's list.
    pub(crate) fn new(program: &mut Program, device: Device) -> Result<Self> {
        let bound = vec![None; program.parameters.len()];
        let is_output = |parameter: &mut Parameter| parameter.name.starts_with(OUTPUT_PREFIX);
        let describe = |parameter: Parameter| {
            let index = parameter.name[OUTPUT_PREFIX.len()..].parse().ok();
            let fits = |&index: &usize| program.outputs.get(index) == Some(&parameter.shape);
            OutputParameter {
                result: index.filter(fits),
                own: None,
                parameter,
            }
        };
        Ok(Self {
            device,
            bound,
            output_parameters: program
                .parameters
                .extract_if(.., is_output)
                .map(describe)
                .collect(),
            map: ParameterMap::new(program)?,
            scratch: allocate(device, 1)?,
        })
    }

    /// # Safety
    ///
    /// `program` is the one given to `new`, compiled for `gpu` on that device without offload copy,
    /// and the caller has exclusive use of it.
    pub(crate) unsafe fn enqueue<'a, 'o>(
        &mut self,
        program: &Program,
        stream: &Stream,
        inputs: impl IntoIterator<Item = (&'a str, &'a DeviceArgument<'a>)>,
        outputs: impl IntoIterator<Item = (usize, DeviceOutput<'o>)>,
    ) -> Result<Vec<DeviceArgument<'o>>> {
        let device = self.device;
        ensure!(
            stream.device() == device,
            DeviceMismatch,
            "the program is on {device}, but the stream on {}",
            stream.device()
        );
        ensure!(
            !stream.is_capturing(),
            Capture,
            "a MIGraphX program cannot be captured into a graph"
        );
        let mut destinations = self.destinations(&program.outputs, outputs)?;
        let in_place = Vec::from_iter(destinations.iter().map(Destination::input));
        let shared = in_place.iter().enumerate();
        let shared = shared.filter_map(|(index, &name)| Some((name?, Source::Output(index))));
        let given = inputs
            .into_iter()
            .map(|(name, input)| (name as &str, Source::Given(input)));
        let mut arranged = vec![None; program.parameters.len()];
        parameter::arrange(&program.parameters, given.chain(shared), &mut arranged)?;
        let mut sources = Vec::new();
        for (parameter, source) in program
            .parameters
            .iter()
            .zip(arranged.into_iter().flatten())
        {
            let shape = match source {
                Source::Given(input) => {
                    let name = parameter.name();
                    self.require_on_device(input.as_bytes(), format_args!("input `{name}`"))?;
                    input.shape()
                }
                Source::Output(index) => &program.outputs[index],
            };
            shape.require_definite()?;
            sources.push((parameter, parameter.exact_layout(shape)?, source, None));
        }

        let mut accesses: Vec<_> = destinations.iter_mut().map(Destination::access).collect();
        let mut entries = Vec::new();
        for (parameter, layout, source, copy) in &mut sources {
            let access = match *source {
                Source::Output(index) => accesses[index],
                Source::Given(input)
                    if program.metadata.written_inputs.contains(&parameter.name) =>
                {
                    let copy = copy.insert(allocate(device, input.shape().bytes())?);
                    stream.copy(input.as_bytes(), &mut *copy)?;
                    Access::write(copy)
                }
                Source::Given(input) => Access::read(input.as_bytes()),
            };
            accesses.extend(matches!(source, Source::Given(_)).then_some(access));
            entries.push((*parameter, &*layout, access));
        }
        for OutputParameter {
            parameter,
            result,
            own,
        } in &mut self.output_parameters
        {
            // A kernel must not write a result over an input that it still reads.
            let result = result.filter(|&index| in_place[index].is_none());
            let access = match (result, own) {
                (Some(index), _) => accesses[index],
                (_, Some(own)) => Access::write(own),
                (_, own) => Access::write(own.insert(allocate(device, parameter.shape.bytes())?)),
            };
            accesses.extend(result.is_none().then_some(access));
            entries.push((parameter, &parameter.shape, access));
        }
        let scratch = Access::write(&mut self.scratch);
        accesses.push(scratch);
        for ((parameter, shape, access), bound) in entries.into_iter().zip(&mut self.bound) {
            // MIGraphX asserts that even an empty tensor has an address.
            let data = if access.as_ptr().is_null() {
                scratch
            } else {
                access
            }
            .as_ptr();
            if !matches!(bound, Some((last, address)) if last == shape && *address == data.addr()) {
                self.map.point(parameter, shape, data.cast())?;
                *bound = Some((shape.clone(), data.addr()));
            }
        }

        let _tables = registry::read();
        // SAFETY: the caller's promise, and every pointer in the map is a declared access that
        // covers its shape. Dropping `scratch` waits for the run.
        let shapes = stream.enqueue(&accesses, |queue| unsafe {
            let results = run_on(queue, device, program, self.map.as_raw())?;
            deliver(queue, results, &accesses, &program.outputs, &in_place)
        })??;
        let results = shapes.into_iter().zip(destinations);
        Ok(results
            .map(|(shape, memory)| memory.holding(shape))
            .collect())
    }

    fn require_on_device(&self, memory: DeviceSlice<'_, u8>, what: impl Display) -> Result<()> {
        let (ours, theirs) = (self.device, memory.device());
        ensure!(
            memory.memory_kind() != MemoryKind::Pinned,
            WrongMemory,
            "{what} is in pinned host memory, but the program expects device memory; copy it to a `DeviceBuffer`"
        );
        ensure!(
            theirs == ours,
            DeviceMismatch,
            "{what} is on {theirs}, but the program on {ours}"
        );
        Ok(())
    }

    fn destinations<'o>(
        &self,
        shapes: &[Shape],
        outputs: impl IntoIterator<Item = (usize, DeviceOutput<'o>)>,
    ) -> Result<Vec<Destination<'o>>> {
        let mut supplied: Vec<Option<DeviceOutput<'o>>> = shapes.iter().map(|_| None).collect();
        for (index, output) in outputs {
            let Some(shape) = shapes.get(index) else {
                bail!(
                    InvalidInput,
                    "the program has no output {index}: it has {}, numbered from 0",
                    shapes.len()
                );
            };
            self.require_on_device(output.bytes.as_slice(), format_args!("output {index}"))?;
            if let Some(given) = output.data_type.filter(|&given| given != shape.data_type()) {
                bail!(
                    InvalidInput,
                    "output {index} is {shape}, but its buffer holds {given}"
                );
            }
            let (needed, given) = (shape.bytes(), output.bytes.len());
            ensure!(
                given >= needed,
                InvalidInput,
                "output {index} is {shape} and needs {needed} bytes, but its buffer has {given}"
            );
            require_aligned(shape, output.bytes.as_raw().addr())?;
            ensure!(
                supplied[index].replace(output).is_none(),
                InvalidInput,
                "output {index} was given twice"
            );
        }
        let complete = |(output, shape): (Option<DeviceOutput<'o>>, &Shape)| match output {
            Some(output) => Ok(Destination::Supplied(output)),
            None => allocate(self.device, shape.bytes()).map(Destination::Allocated),
        };
        supplied.into_iter().zip(shapes).map(complete).collect()
    }
}

impl<'o> Destination<'o> {
    fn input(&self) -> Option<&'o str> {
        match self {
            Self::Supplied(output) => output.input,
            Self::Allocated(_) => None,
        }
    }

    fn access(&mut self) -> Access<'_> {
        match self {
            Self::Supplied(output) => Access::write(&mut output.bytes),
            Self::Allocated(buffer) => Access::write(buffer),
        }
    }

    fn holding(self, shape: Shape) -> DeviceArgument<'o> {
        let memory = match self {
            Self::Supplied(output) => Memory::Borrowed(output.bytes.into()),
            Self::Allocated(buffer) => Memory::Owned(buffer),
        };
        DeviceArgument::new(shape, memory)
    }
}

fn allocate(device: Device, bytes: usize) -> Result<DeviceBuffer<u8>> {
    // SAFETY: the host sees this memory only through copies that the driver makes, and only the
    // part that a result's shape covers, after the run has written that.
    Ok(unsafe { DeviceBuffer::uninit(device, bytes) }?)
}

/// Copies each result that is not in its target there, and gives the results' shapes.
///
/// # Safety
///
/// The results are those of a run on this queue, which has declared the targets as written.
unsafe fn deliver(
    queue: &Queue,
    results: Owned<migraphx_arguments>,
    targets: &[Access<'_>],
    declared: &[Shape],
    in_place: &[Option<&str>],
) -> Result<Vec<Shape>> {
    let (mut shapes, results) = (declared.to_vec(), Arc::new(results));
    // Another result may be a view of a buffer that is also an input, so those change last.
    let (last, first): (Vec<_>, Vec<_>) =
        (0..shapes.len()).partition(|&index| in_place[index].is_some());
    let is_in_place = |address: *mut c_void| {
        let offset = |index: usize| address.addr().wrapping_sub(targets[index].as_ptr().addr());
        last.iter()
            .any(|&index| offset(index) < declared[index].bytes())
    };
    for &index in first.iter().chain(&last) {
        let (declared, target) = (&declared[index], targets[index]);
        // SAFETY: `declared` is the output with this index.
        let (shape, data) = unsafe { read_result(&results, index, declared) }?;
        let (from, to, bytes) = (data.cast().as_ptr(), target.as_ptr(), shape.bytes());
        ensure!(
            bytes <= target.size_in_bytes(),
            NotSupported,
            "result {index} is {shape}, which is more than the program declares"
        );
        if bytes > 0 && from != to {
            ensure!(
                in_place[index].is_none() || !is_in_place(from),
                NotSupported,
                "result {index} is a view of another input that is updated in place; give it a buffer of its own"
            );
            queue.keep_alive(results.clone());
            // SAFETY: both have `bytes` bytes. The source is a declared access, the program's own
            // memory or kept alive above.
            unsafe { copy_async(to, from, bytes, queue.as_raw()) }?;
        }
        shapes[index] = shape;
    }
    Ok(shapes)
}
