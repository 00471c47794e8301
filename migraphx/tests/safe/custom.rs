//! Operators written in Rust.

use migraphx::ErrorKind::{InvalidValue, Other};
use migraphx::{
    Argument, BoxError, CompiledProgram, CustomOperation, Program, Result, Shape, Target,
    register_operation,
};
use testkit::Trial;

use crate::support::{Outcome, build, floats, refused, single, vector};

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases!["custom" => failures_become_errors, names_are_checked, it_survives_saving, it_runs_on_the_gpu_target, the_null_stream_is_told_from_none]
}

/// Reverses a vector, and misbehaves as its first element says.
struct Reverse;

impl CustomOperation for Reverse {
    fn output_shape(&self, inputs: &[Shape]) -> Result<Shape, BoxError> {
        Ok(floats(inputs[0].lengths()))
    }

    fn compute(&self, inputs: &[Argument], output: &mut Argument) -> Result<(), BoxError> {
        let mut values = inputs[0].to_vec::<f32>()?;
        match values[0] {
            -1. => return Err("é".repeat(500).into()),
            -2. => std::panic::resume_unwind(Box::new("on purpose")),
            -3. => values.push(0.),
            -4. => register_operation("inner", Reverse)?,
            _ => values.reverse(),
        }
        *output = vector(&values);
        Ok(())
    }
}

pub(crate) fn reversing(name: &str) -> Result<Program> {
    register_operation(name, Reverse)?;
    single(name, &[("x", floats(&[2]))])
}

fn failures_become_errors() -> Outcome {
    let mut program = reversing("failing")?.compile(Target::Ref)?;
    let mut run = |first: f32| program.eval([("x", &vector(&[first, 2.]))]);
    refused(run(-1.), Other, "Error in compute of: failing: ééé");
    refused(run(-2.), Other, "it panicked: on purpose");
    refused(run(-3.), Other, "must be f32[2], but it is f32[3]");
    refused(run(-4.), Other, "from inside a custom operation");
    assert_eq!(run(1.)?, [vector(&[2_f32, 1.])]);
    Ok(())
}

fn names_are_checked() {
    refused(
        register_operation("add", Reverse),
        InvalidValue,
        "exists already",
    );
    for name in ["", "@return", "gpu::mine"] {
        refused(
            register_operation(name, Reverse),
            InvalidValue,
            "letters, digits",
        );
    }
}

fn it_survives_saving() -> Outcome {
    let file = tempfile::NamedTempFile::new()?;
    reversing("saved")?.compile(Target::Ref)?.save(&file)?;
    assert_eq!(
        CompiledProgram::load(&file)?.eval([("x", &vector(&[1_f32, 2.]))])?,
        [vector(&[2_f32, 1.])]
    );
    Ok(())
}

/// Two results are live at once, so they must not be given one allocation.
fn it_runs_on_the_gpu_target() -> Outcome {
    register_operation("on_gpu", Reverse)?;
    let program = build(
        &[("x", floats(&[2])), ("y", floats(&[2]))],
        |main, inputs| {
            let reversed = [
                main.add_instruction("on_gpu", &inputs[..1])?,
                main.add_instruction("on_gpu", &inputs[1..])?,
            ];
            Ok(vec![main.add_instruction("sub", &reversed)?])
        },
    )?;
    let results = program
        .compile(Target::Gpu)?
        .eval([("x", &vector(&[10_f32, 20.])), ("y", &vector(&[1_f32, 2.]))])?;
    assert_eq!(results, [vector(&[18_f32, 9.])]);
    Ok(())
}

fn the_null_stream_is_told_from_none() {
    testkit::isolated(&[("MIGRAPHX_ENABLE_NULL_STREAM", "1")], || {
        let program = reversing("either").unwrap();
        for target in [Target::Gpu, Target::Ref] {
            let mut compiled = program.try_clone().unwrap().compile(target).unwrap();
            let results = [1_f32, 3.].map(|first| {
                compiled
                    .eval([("x", &vector(&[first, 2.]))])
                    .unwrap()
                    .remove(0)
            });
            assert_eq!(results, [vector(&[2_f32, 1.]), vector(&[2_f32, 3.])]);
        }
    });
}
