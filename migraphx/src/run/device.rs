//! Runs on device memory, on the caller's stream.
//!
//! Without offload copy, MIGraphX takes the memory for output N as a parameter `main:#output_N`.
//! But an output that is an input, a constant or a repeat has none, and the members of a tuple
//! share one. So a result is written straight to its buffer where it can be, and else copied there.

use std::ffi::c_void;

use hip::sys::{hipError_t, hipMemcpyAsync, hipMemcpyKind};
use hip::{Access, Device, DeviceBuffer, DeviceSlice, MemoryKind, Queue, Stream};
use migraphx_sys::{migraphx_arguments, migraphx_program_parameters};

use super::device_argument::{DeviceArgument, DeviceOutput, Memory, require_aligned};
use super::launch::{read_result, run_on};
use crate::error::{Result, bail, ensure};
use crate::ffi::{Owned, c_string, call, create, registry};
use crate::program::Program;
use crate::value::parameter::{self, Parameter};
use crate::value::{Shape, borrowing_handle};

const OUTPUT_PREFIX: &str = "main:#output_";

pub(crate) struct DeviceRun {
    device: Device,
    /// Between runs it holds stale pointers, which nothing follows.
    map: Owned<migraphx_program_parameters>,
    /// What the map holds for each input, and then for each output parameter.
    bound: Vec<Option<(Shape, usize)>>,
    output_parameters: Vec<(Parameter, Place)>,
    /// Stands for the program's scratch memory, so that runs on different streams take turns,
    /// and so that dropping it waits for the last.
    scratch: DeviceBuffer<u8>,
}

/// The memory that an output parameter gets.
enum Place {
    /// The buffer of the result with this index.
    Result(usize),
    Own(DeviceBuffer<u8>),
}

/// The buffer that one result ends up in.
enum Destination<'o> {
    Supplied(DeviceOutput<'o>),
    Allocated(DeviceBuffer<u8>),
}

impl DeviceRun {
    /// Takes the output parameters out of the program's list.
    pub(crate) fn new(program: &mut Program, device: Device) -> Result<Self> {
        let (outputs, inputs): (Vec<_>, _) = std::mem::take(&mut program.parameters)
            .into_iter()
            .partition(|p| p.name().starts_with(OUTPUT_PREFIX));
        program.parameters = inputs;
        let place = |parameter: Parameter| {
            let index = parameter.name()[OUTPUT_PREFIX.len()..]
                .parse::<usize>()
                .ok();
            let place = match index
                .filter(|&index| program.outputs.get(index) == Some(parameter.shape()))
            {
                Some(index) => Place::Result(index),
                None => Place::Own(allocate(device, parameter.shape().bytes())?),
            };
            Ok((parameter, place))
        };
        let output_parameters: Vec<_> = outputs.into_iter().map(place).collect::<Result<_>>()?;
        Ok(Self {
            device,
            // SAFETY: the function has no input.
            map: unsafe { create!(migraphx_program_parameters_create()) }?,
            bound: vec![None; program.parameters.len() + output_parameters.len()],
            output_parameters,
            scratch: allocate(device, 1)?,
        })
    }

    pub(crate) fn device(&self) -> Device {
        self.device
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
        let mut arranged = vec![None; program.parameters.len()];
        parameter::arrange(&program.parameters, inputs, &mut arranged)?;
        let inputs: Vec<_> = arranged.into_iter().flatten().collect();
        let layouts = program
            .parameters
            .iter()
            .zip(&inputs)
            .map(|(parameter, input)| self.admit(parameter, input));
        let layouts = layouts.collect::<Result<Vec<_>>>()?;
        let mut destinations = self.destinations(&program.outputs, outputs)?;

        let mut copies = Vec::new();
        for (parameter, input) in program.parameters.iter().zip(&inputs) {
            copies.push(None);
            if program.metadata.written_inputs.contains(parameter.name()) {
                let mut copy = allocate(device, input.shape().bytes())?;
                stream.copy(input.as_bytes(), &mut copy)?;
                copies.pop();
                copies.push(Some(copy));
            }
        }
        let mut accesses: Vec<Access<'_>> = (copies.iter_mut().zip(&inputs))
            .map(|(copy, input)| {
                copy.as_mut()
                    .map_or(Access::read(input.as_bytes()), Access::write)
            })
            .collect();
        accesses.extend(destinations.iter_mut().map(Destination::access));
        let (sources, targets) = (0..inputs.len(), inputs.len()..accesses.len());

        let mut entries: Vec<_> = (program
            .parameters
            .iter()
            .zip(&layouts)
            .zip(&accesses[sources]))
        .map(|((parameter, layout), access)| (parameter.name(), layout, access.as_ptr()))
        .collect();
        for (parameter, place) in &mut self.output_parameters {
            let access = match place {
                Place::Result(index) => accesses[targets.start + *index],
                Place::Own(buffer) => {
                    let access = Access::write(buffer);
                    accesses.push(access);
                    access
                }
            };
            entries.push((parameter.name(), parameter.shape(), access.as_ptr()));
        }
        let scratch = Access::write(&mut self.scratch);
        accesses.push(scratch);
        for ((name, shape, data), bound) in entries.into_iter().zip(&mut self.bound) {
            // MIGraphX asserts that even an empty tensor has an address.
            let data = if data.is_null() {
                scratch.as_ptr()
            } else {
                data
            };
            if !matches!(bound, Some((last, address)) if last == shape && *address == data.addr()) {
                add_to_map(&self.map, name, shape, data)?;
                *bound = Some((shape.clone(), data.addr()));
            }
        }

        let _tables = registry::read();
        // SAFETY: the caller's promise, and every pointer in the map is a declared access that
        // covers its shape. Dropping `scratch` waits for the run.
        let shapes = stream.enqueue(&accesses, |queue| unsafe {
            let results = run_on(queue, device, program, self.map.as_raw())?;
            deliver(queue, results, &accesses[targets], &program.outputs)
        })??;
        Ok(shapes
            .into_iter()
            .zip(destinations)
            .map(|(shape, memory)| DeviceArgument::new(shape, memory.into()))
            .collect())
    }

    /// Checks an input, and gives the exact shape that MIGraphX must see.
    fn admit(&self, parameter: &Parameter, input: &DeviceArgument<'_>) -> Result<Shape> {
        self.require_on_device(
            input.as_bytes(),
            format_args!("input `{}`", parameter.name()),
        )?;
        parameter.admit(input.shape())?;
        let layout = parameter.layout_for(input.shape())?;
        parameter.require_layout(input.shape(), &layout)?;
        Ok(layout)
    }

    fn require_on_device(
        &self,
        memory: DeviceSlice<'_, u8>,
        what: std::fmt::Arguments<'_>,
    ) -> Result<()> {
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

impl Destination<'_> {
    fn access(&mut self) -> Access<'_> {
        match self {
            Self::Supplied(output) => Access::write(&mut output.bytes),
            Self::Allocated(buffer) => Access::write(buffer),
        }
    }
}

impl<'o> From<Destination<'o>> for Memory<'o> {
    fn from(destination: Destination<'o>) -> Self {
        match destination {
            Destination::Supplied(output) => Self::Borrowed(output.bytes.into()),
            Destination::Allocated(buffer) => Self::Owned(buffer),
        }
    }
}

/// Points an entry of a map, to which the caller has exclusive access, at `data`.
fn add_to_map(
    map: &Owned<migraphx_program_parameters>,
    name: &str,
    shape: &Shape,
    data: *mut c_void,
) -> Result<()> {
    let (name, argument) = (c_string(name)?, borrowing_handle(shape, data)?);
    // SAFETY: the map copies the name and the argument, and does not follow the pointer.
    unsafe {
        call!(migraphx_program_parameters_add(
            map.as_raw(),
            name.as_ptr(),
            argument.as_raw()
        ))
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
) -> Result<Vec<Shape>> {
    let mut copied = false;
    let deliver_one = |(index, (target, declared)): (usize, (&Access<'_>, &Shape))| {
        // SAFETY: `declared` is the output with this index.
        let (shape, data) = unsafe { read_result(&results, index, declared) }?;
        let data = data.cast::<c_void>().as_ptr();
        let bytes = shape.bytes();
        ensure!(
            bytes <= target.size_in_bytes(),
            NotSupported,
            "result {index} is {shape}, which is more than the program declares"
        );
        if bytes > 0 && data != target.as_ptr() {
            copied = true;
            // SAFETY: both have `bytes` bytes. The source is a declared access, the program's own
            // memory or kept alive below.
            let status = unsafe {
                hipMemcpyAsync(
                    target.as_ptr(),
                    data,
                    bytes,
                    hipMemcpyKind::hipMemcpyDefault,
                    queue.as_raw(),
                )
            }?;
            ensure!(
                status == hipError_t::hipSuccess,
                Hip,
                "hipMemcpyAsync failed with code {} on result {index}",
                status.0
            );
        }
        Ok(shape)
    };
    let shapes = targets
        .iter()
        .zip(declared)
        .enumerate()
        .map(deliver_one)
        .collect();
    if copied {
        queue.keep_alive(results);
    }
    shapes
}
