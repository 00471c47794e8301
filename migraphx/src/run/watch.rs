//! Cancelling a run, and timing its operators.
//!
//! The C API has a hook for neither, so a custom operation goes before each compiled instruction.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::compiled::CompiledProgram;
use crate::error::{BoxError, ErrorKind, Result};
use crate::program::Program;
use crate::program::custom::{self, CustomOperation};
use crate::value::{Argument, DataType, Shape};
use crate::workarounds::form::{Edits, Form};

const CHECKPOINT: &str = "rocm_checkpoint";

/// Lets any thread stop a run or an isolated compilation. Clones share their state.
#[derive(Clone, Debug, Default)]
pub struct Cancellation(Arc<AtomicBool>);

impl Cancellation {
    /// One that is not cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Stops the calls that have it, now and later.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// A compiled program that can be cancelled between its operators, and that times each.
///
/// On `gpu` it waits for each kernel before it starts the next, so it is slower than the plain
/// program, and `enqueue` blocks.
///
/// ```no_run
/// use migraphx::{Cancellation, Program, Target};
///
/// let model = Program::parse_onnx("model.onnx")?.compile(Target::Gpu)?;
/// let (inputs, mut model) = (model.generate_inputs(0)?, model.into_watched()?);
/// let results = model.run(&Cancellation::new(), |model| model.eval(&inputs))?;
/// for (operator, time) in model.times() {
///     println!("{time:9.1?} {operator}");
/// }
/// # Ok::<(), migraphx::Error>(())
/// ```
#[derive(Debug)]
pub struct WatchedProgram {
    program: CompiledProgram,
    operators: Vec<String>,
    times: Vec<Duration>,
}

#[derive(Default)]
struct Watch {
    cancellation: Cancellation,
    times: Vec<Duration>,
    /// The operator that is running, and since when.
    current: Option<(usize, Instant)>,
}

thread_local! {
    /// MIGraphX computes a custom operation on the thread that started the run.
    static WATCH: RefCell<Watch> = RefCell::default();
}

impl CompiledProgram {
    /// Makes the program one that can be cancelled and timed. Its kernels stay as they are.
    ///
    /// # Errors
    ///
    /// [`Io`](ErrorKind::Io) if the temporary folder cannot hold a copy of the program, and
    /// [`Capture`](ErrorKind::Capture) while this thread captures a graph.
    pub fn into_watched(self) -> Result<WatchedProgram> {
        if custom::find(CHECKPOINT).is_none()
            && let Err(error) = custom::register_operation(CHECKPOINT, Checkpoint)
        {
            // Another thread may have been first.
            custom::find(CHECKPOINT).ok_or(error)?;
        }
        let ((program, placement), mut operators) = (self.into_parts(), Vec::new());
        let load =
            || program.rewrite(|form, edits, _| add_checkpoints(form, edits, &mut operators));
        let program = placement.load(load)?;
        let program = Program::new(program.handle, program.metadata)?;
        // SAFETY: the program is compiled as it was, and has been loaded on its device.
        let program = unsafe { Self::new(program, placement) }?;
        Ok(WatchedProgram {
            program,
            operators,
            times: Vec::new(),
        })
    }
}

/// Each checkpoint is given the place of its instruction's operator in `operators`.
fn add_checkpoints<'a>(
    form: &Form<'a>,
    edits: &mut Edits<'a>,
    operators: &mut Vec<String>,
) -> Result<()> {
    for instruction in form.instructions() {
        let name = match instruction.operator() {
            // These only name memory.
            "@param" | "@literal" | "load" => continue,
            "hip::hip_copy_literal" | "hip::hip_allocate_memory" => continue,
            "gpu::code_object" => instruction.attribute("symbol_name")?.text()?,
            "ref::op" => instruction.attribute("name")?.text()?,
            operator => operator,
        };
        let known = operators.iter().position(|other| other == name);
        let mut block = edits.replace(instruction);
        let place = block.literal(&Argument::scalar(known.unwrap_or(operators.len()) as u32))?;
        operators.extend(known.is_none().then(|| name.to_owned()));
        // The second operand is the room for the result.
        block.add(CHECKPOINT, &[&place, &place])?;
        block.keep(&instruction.inputs());
    }
    Ok(())
}

impl WatchedProgram {
    /// The program, for its parameters and the names of its results.
    pub fn program(&self) -> &CompiledProgram {
        &self.program
    }

    /// Lends the program to `run`, which calls `eval` or `enqueue` on this thread.
    ///
    /// # Errors
    ///
    /// [`Cancelled`](ErrorKind::Cancelled), before the next operator, once `cancellation` is. The
    /// program can run again, but buffers for its results may have been written in part.
    pub fn run<T>(
        &mut self,
        cancellation: &Cancellation,
        run: impl FnOnce(&mut CompiledProgram) -> Result<T>,
    ) -> Result<T> {
        let outer = WATCH.replace(Watch {
            cancellation: cancellation.clone(),
            times: vec![Duration::ZERO; self.operators.len()],
            current: None,
        });
        let result = run(&mut self.program);
        self.times = WATCH.replace(outer).times;
        match cancellation.is_cancelled() {
            true => result.map_err(|error| error.meaning(ErrorKind::Cancelled)),
            false => result,
        }
    }

    /// The time that each operator, or on `gpu` each kernel, took in the last [`run`](Self::run),
    /// summed over its instructions. The longest comes first.
    pub fn times(&self) -> Vec<(&str, Duration)> {
        let all = self
            .operators
            .iter()
            .map(String::as_str)
            .zip(self.times.iter().copied());
        let mut times = Vec::from_iter(all.filter(|&(name, _)| name != "@return"));
        times.sort_by_key(|&(_, time)| std::cmp::Reverse(time));
        times
    }
}

/// On `gpu` its input is fetched through the run's stream, which waits for the kernel before it.
struct Checkpoint;

impl CustomOperation for Checkpoint {
    fn output_shape(&self, _: &[Shape]) -> Result<Shape, BoxError> {
        Ok(Shape::new(DataType::U8, &[1])?)
    }

    fn compute(&self, inputs: &[Argument<'_>], _: &mut Argument<'_>) -> Result<(), BoxError> {
        let (next, now) = (inputs[0].as_slice::<u32>()?[0] as usize, Instant::now());
        WATCH.with_borrow_mut(|watch| {
            if let Some((last, since)) = watch.current.replace((next, now))
                && let Some(time) = watch.times.get_mut(last)
            {
                *time += now - since;
            }
            match watch.cancellation.is_cancelled() {
                true => Err("the run was cancelled".into()),
                false => Ok(()),
            }
        })
    }
}
