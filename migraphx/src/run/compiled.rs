//! A program that can be run.

use std::fmt;

use hip::{Device, Stream};
use migraphx_sys::migraphx_program_t;

use super::device::DeviceRun;
use super::device_argument::{DeviceArgument, DeviceOutput};
use super::host::HostRun;
use super::launch::run_on;
use crate::error::{Result, bail};
use crate::ffi::target::{Placement, Target};
use crate::ffi::{create, registry};
use crate::program::Program;
use crate::value::parameter::Parameter;
use crate::value::{Argument, Inputs, Shape};
use crate::workarounds::written_inputs::is_writer;

/// A program compiled for a [`Target`]: the only kind that runs.
///
/// It runs on host memory with [`eval`](Self::eval), or, if it was compiled for `gpu` without
/// [offload copy](crate::CompileOptions::offload_copy), on device memory with
/// [`enqueue`](Self::enqueue). Results stay valid after later runs and after the program is dropped.
///
/// # Threads
///
/// A program may move to any thread, and different programs run in parallel. One program has one
/// set of scratch memory, so running takes `&mut self`: share it behind a `Mutex`, or
/// [load](Self::load) a copy for each thread.
///
/// ```compile_fail,E0596
/// fn run(shared: &migraphx::CompiledProgram) {
///     shared.eval([]);
/// }
/// ```
pub struct CompiledProgram {
    placement: Placement,
    /// Dropped first, since it waits for the work that uses the program.
    run: Run,
    pub(crate) program: Program,
}

enum Run {
    Cpu(HostRun),
    /// MIGraphX copies to and from the device, and the stream tells when it is done.
    Offloaded(Stream, HostRun),
    Device(DeviceRun),
}

impl CompiledProgram {
    /// # Safety
    ///
    /// `program` is compiled, and `placement` says truly for what.
    pub(crate) unsafe fn new(mut program: Program, placement: Placement) -> Result<Self> {
        let run = match placement {
            Placement::Cpu(_) => {
                // Inspecting a parsed model to rule out writes would cost more than the copies do.
                let operators = program.metadata.operators.as_ref();
                let copies = operators.is_none_or(|all| all.iter().any(|name| is_writer(name)));
                Run::Cpu(HostRun::new(&program, copies)?)
            }
            // MIGraphX pins the memory that it is given. That fails for memory that is read-only,
            // or that another program is pinning.
            Placement::Gpu {
                device,
                offload_copy: true,
            } => Run::Offloaded(Stream::new(device)?, HostRun::new(&program, true)?),
            Placement::Gpu {
                device,
                offload_copy: false,
            } => Run::Device(DeviceRun::new(&mut program, device)?),
        };
        Ok(Self {
            placement,
            run,
            program,
        })
    }

    /// The C program, which stays this object's.
    pub fn as_raw(&self) -> migraphx_program_t {
        self.program.as_raw()
    }

    /// Waits for the program's runs and gives up the C program, which the caller frees with
    /// `migraphx_program_destroy`.
    pub fn into_raw(self) -> migraphx_program_t {
        self.into_parts().0.into_raw()
    }

    /// Waits for the program's runs. Its list of parameters may lack those for results.
    pub(super) fn into_parts(self) -> (Program, Placement) {
        drop(self.run);
        (self.program, self.placement)
    }

    /// What the program was compiled for.
    pub fn target(&self) -> Target {
        self.placement.target()
    }

    /// The GPU that the program runs on, if it runs on one.
    pub fn device(&self) -> Option<Device> {
        self.placement.device()
    }

    /// Whether the program runs with [`enqueue`](Self::enqueue) rather than [`eval`](Self::eval).
    pub fn takes_device_memory(&self) -> bool {
        matches!(self.run, Run::Device(_))
    }

    /// The inputs, in the order of their names.
    pub fn parameters(&self) -> &[Parameter] {
        self.program.parameters()
    }

    /// The shape of the input `name`, if there is one.
    pub fn parameter_shape(&self, name: &str) -> Option<&Shape> {
        self.program.parameter_shape(name)
    }

    /// The shapes of the results.
    pub fn output_shapes(&self) -> &[Shape] {
        self.program.output_shapes()
    }

    /// As [`Program::output_names`].
    pub fn output_names(&self) -> &[String] {
        self.program.output_names()
    }

    /// As [`Program::output_index`].
    pub fn output_index(&self, name: &str) -> Result<usize> {
        self.program.output_index(name)
    }

    /// As [`Program::generate_inputs`].
    pub fn generate_inputs(&self, seed: u64) -> Result<Inputs<'static>> {
        self.program.generate_inputs(seed)
    }

    /// Runs the program on host memory, and waits for the results.
    ///
    /// `inputs` is an array of pairs, or a reference to [`Inputs`]. There is one for each parameter,
    /// with its type and lengths and any strides. Before any work starts they are checked for that,
    /// and for indices and divisors out of range. They are never changed.
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput) names the input that does not fit, and
    /// [`WrongMemory`](crate::ErrorKind::WrongMemory) means that the program needs `enqueue`.
    #[doc(alias = "migraphx_program_run", alias = "migraphx_arguments_get")]
    pub fn eval<'a>(
        &mut self,
        inputs: impl IntoIterator<Item = (&'a str, &'a Argument<'a>)>,
    ) -> Result<Vec<Argument<'static>>> {
        let program = &self.program;
        match &mut self.run {
            Run::Cpu(host) => {
                let map = host.bind(program, inputs)?;
                let _tables = registry::read();
                // SAFETY: the program is borrowed exclusively, and the map fits it. A result of
                // `ref` is new memory or a view of an input; `cpu` also reuses memory of its own.
                unsafe {
                    let results = create!(migraphx_program_run(program.as_raw(), map))?;
                    host.collect(program, results, self.placement.target() != Target::Ref)
                }
            }
            Run::Offloaded(stream, host) => {
                let map = host.bind(program, inputs)?;
                let _tables = registry::read();
                // SAFETY: the program is borrowed exclusively. The map fits it and points into
                // `host`, which stays as it is until the stream has been waited for.
                let results = stream.enqueue(&[], |queue| unsafe {
                    run_on(queue, stream.device(), program, map)
                })??;
                stream.synchronize()?;
                // SAFETY: the run is over, and `hip::copy_from_gpu` gave each result new host memory.
                unsafe { host.collect(program, results, false) }
            }
            Run::Device(_) => bail!(
                WrongMemory,
                "the program expects device memory, and `eval` gives it host memory; use `enqueue`, or compile it with offload copy"
            ),
        }
    }

    /// Puts a run on device memory on `stream`, and returns results that it allocates.
    ///
    /// The run is ordered like any other work in `hip`, so the results can be used at once. To wait
    /// for it, synchronise or await the stream. A program with `if` or `loop` blocks here while it
    /// reads a condition. The inputs have their parameters' strides; their values are not checked.
    ///
    /// ```no_run
    /// use migraphx::hip::{Device, Stream};
    /// use migraphx::{CompileOptions, DeviceArgument, Program, Target};
    ///
    /// # async fn run() -> Result<(), Box<dyn std::error::Error>> {
    /// let stream = Stream::new(Device::new(0)?)?;
    /// let options = CompileOptions::new().offload_copy(false).device(stream.device());
    /// let mut model = Program::parse_onnx("model.onnx")?.compile_with(Target::Gpu, &options)?;
    ///
    /// let x = stream.upload(&[-1_f32, 2.])?;
    /// let results = model.enqueue(&stream, [("x", &DeviceArgument::from_slice(&[1, 2], &x)?)])?;
    /// stream.completion()?.await?;
    /// let y: Vec<f32> = stream.download(results[0].as_slice()?)?;
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`enqueue_into`](Self::enqueue_into).
    #[doc(
        alias = "migraphx_program_run_async",
        alias = "migraphx_context_finish"
    )]
    pub fn enqueue<'a>(
        &mut self,
        stream: &Stream,
        inputs: impl IntoIterator<Item = (&'a str, &'a DeviceArgument<'a>)>,
    ) -> Result<Vec<DeviceArgument<'static>>> {
        self.enqueue_into(stream, inputs, [])
    }

    /// As [`enqueue`](Self::enqueue), with buffers of the caller's for the results with these
    /// indices. Each has room for its [output shape](Self::output_shapes), the largest if that is
    /// dynamic. The other results are allocated. A buffer can be
    /// [an input too](DeviceOutput::in_place_of), which `inputs` then leaves out.
    ///
    /// # Errors
    ///
    /// Before any work starts: [`InvalidInput`](crate::ErrorKind::InvalidInput) names an input or a
    /// buffer that does not fit; [`WrongMemory`](crate::ErrorKind::WrongMemory) means pinned
    /// memory, or a program that needs `eval`; [`DeviceMismatch`](crate::ErrorKind::DeviceMismatch)
    /// a buffer or a stream of another device; and [`Capture`](crate::ErrorKind::Capture) a stream
    /// that is being captured.
    pub fn enqueue_into<'a, 'o>(
        &mut self,
        stream: &Stream,
        inputs: impl IntoIterator<Item = (&'a str, &'a DeviceArgument<'a>)>,
        outputs: impl IntoIterator<Item = (usize, DeviceOutput<'o>)>,
    ) -> Result<Vec<DeviceArgument<'o>>> {
        let Run::Device(run) = &mut self.run else {
            bail!(
                WrongMemory,
                "the program expects host memory, and `enqueue` gives it device memory; use `eval`, or compile it for `gpu` with `offload_copy(false)`"
            );
        };
        // SAFETY: `new` made the run for this program, which is borrowed exclusively.
        unsafe { run.enqueue(&self.program, stream, inputs, outputs) }
    }
}

/// Lists the instructions, as [`Program`] does.
impl fmt::Display for CompiledProgram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.program, f)
    }
}

impl fmt::Debug for CompiledProgram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CompiledProgram<{}>", self.target())?;
        self.program.write_signature(f)
    }
}
