//! The fixed cost of a MIGraphX run, on a program that does almost nothing.

use std::ptr::{null, null_mut};

use migraphx_sys::{self as sys, migraphx_program_parameters_t, migraphx_status};
use rocm::migraphx::{Argument, CompiledProgram, DataType, ProgramBuilder, Shape, Target};

use crate::harness::{Bench, Result, time};

static VALUES: [f32; 4] = [1.0, 2.0, 3.0, 4.0];

/// `x + y` on `ref`, with inputs that are set up once.
pub(crate) struct OneAdd {
    program: CompiledProgram,
    input: Argument<'static>,
    raw_inputs: migraphx_program_parameters_t,
}

fn check(status: std::result::Result<migraphx_status, sys::LoadError>) -> Result<()> {
    match status? {
        migraphx_status::migraphx_status_success => Ok(()),
        status => Err(format!("MIGraphX failed: {status:?}").into()),
    }
}

fn check_sum(last: f32) -> Result<()> {
    if last == 8.0 {
        Ok(())
    } else {
        Err(format!("4 + 4 gave {last}").into())
    }
}

impl OneAdd {
    pub(crate) fn new() -> Result<Self> {
        let (builder, shape) = (ProgramBuilder::new()?, Shape::new(DataType::F32, &[4])?);
        let main = builder.main_module();
        let sum = main.add_instruction(
            "add",
            &[
                main.add_parameter("x", &shape)?,
                main.add_parameter("y", &shape)?,
            ],
        )?;
        main.add_return(&[sum])?;

        let program = builder.build()?.compile(Target::Ref)?;

        let (mut raw_inputs, mut shapes) = (null_mut(), null_mut());
        // SAFETY: the map copies each argument, whose values are static and which `add` only reads.
        unsafe {
            check(sys::migraphx_program_parameters_create(&mut raw_inputs))?;
            // MIGraphX compares its own shapes by address, which is much faster than equal ones.
            check(sys::migraphx_program_get_parameter_shapes(
                &mut shapes,
                program.as_raw(),
            ))?;
            for name in [c"x".as_ptr(), c"y".as_ptr()] {
                let (mut shape, mut argument) = (null(), null_mut());
                check(sys::migraphx_program_parameter_shapes_get(
                    &mut shape, shapes, name,
                ))?;
                check(sys::migraphx_argument_create(
                    &mut argument,
                    shape,
                    VALUES.as_ptr().cast_mut().cast(),
                ))?;
                check(sys::migraphx_program_parameters_add(
                    raw_inputs, name, argument,
                ))?;
                check(sys::migraphx_argument_destroy(argument))?;
            }
            check(sys::migraphx_program_parameter_shapes_destroy(shapes))?;
        }
        Ok(Self {
            program,
            input: Argument::from_slice(&[4], &VALUES)?,
            raw_inputs,
        })
    }

    pub(crate) fn ours(&mut self) -> Result<()> {
        let results = self
            .program
            .eval([("x", &self.input), ("y", &self.input)])?;
        check_sum(results[0].as_slice::<f32>()?[3])
    }

    /// The calls that the safe `eval` makes.
    pub(crate) fn raw(&mut self) -> Result<()> {
        let (mut results, mut result, mut data) = (null_mut(), null(), null_mut());
        let (mut shape, mut bytes) = (null(), 0);
        // SAFETY: the map fits the program, whose one result has four floats.
        unsafe {
            check(sys::migraphx_program_run(
                &mut results,
                self.program.as_raw(),
                self.raw_inputs,
            ))?;
            check(sys::migraphx_arguments_get(&mut result, results, 0))?;
            check(sys::migraphx_argument_shape(&mut shape, result))?;
            check(sys::migraphx_shape_bytes(&mut bytes, shape))?;
            check(sys::migraphx_argument_buffer(&mut data, result))?;
            check_sum(data.add(bytes).cast::<f32>().sub(1).read())?;
            check(sys::migraphx_arguments_destroy(results))
        }
    }
}

impl Drop for OneAdd {
    fn drop(&mut self) {
        // SAFETY: the map is ours.
        let _ = unsafe { sys::migraphx_program_parameters_destroy(self.raw_inputs) };
    }
}

pub(crate) fn one_add(bench: &mut Bench) -> Result<()> {
    const JOB: &str = "MIGraphX eval of one add on ref";
    if sys::library().is_err() {
        println!("| {JOB} | skipped: no MIGraphX | | |");
        return Ok(());
    }
    let (repeats, mut raw, mut ours) = (bench.size(200, 5), OneAdd::new()?, OneAdd::new()?);
    bench.compare(
        JOB,
        repeats,
        &mut || time(repeats, || raw.raw()),
        &mut || time(repeats, || ours.ours()),
        None,
    )
}
