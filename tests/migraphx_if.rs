//! The `if` cases of MIGraphX's test/ref/if.cpp, on both branches.
//!
//! Upstream runs them on `ref`. Here they run on `gpu` too, where bare MIGraphX gets `if_param_test`
//! wrong and never finishes compiling `if_pl_test`.

use rocm::hip::Stream;
use rocm::migraphx::{
    Argument, CompileOptions, DataType, DeviceArgument, Inputs, Instruction, Module, Operation,
    Program, ProgramBuilder, Result, Shape, Target,
};

const RISING: [f32; 5] = [1., 2., 3., 4., 5.];
const FALLING: [f32; 5] = [5., 4., 3., 2., 1.];

fn first_of<'b>(module: Module<'b>, tuple: Instruction<'b>) -> Result<Instruction<'b>> {
    module.add_instruction(
        Operation::new("get_tuple_elem").attribute("index", 0),
        &[tuple],
    )
}

fn literal_program() -> Result<Program> {
    let p = ProgramBuilder::new()?;
    let mm = p.main_module();
    let cond = mm.add_parameter("cond", &Shape::scalar(DataType::Bool)?)?;
    let s = Shape::new(DataType::F32, &[5])?;

    let then_mod = p.create_module("If_0_if")?;
    then_mod.add_return(&[then_mod.add_literal(&s, &RISING)?])?;

    let else_mod = p.create_module("If_0_else")?;
    else_mod.add_return(&[else_mod.add_literal(&s, &FALLING)?])?;

    let ret = mm.add_instruction_with_modules("if", &[cond], &[then_mod, else_mod])?;
    mm.add_return(&[first_of(mm, ret)?])?;
    p.build()
}

fn param_program() -> Result<Program> {
    let p = ProgramBuilder::new()?;
    let mm = p.main_module();
    let cond = mm.add_parameter("cond", &Shape::scalar(DataType::Bool)?)?;
    let ds = Shape::new(DataType::F32, &[2, 3])?;
    let x = mm.add_parameter("x", &ds)?;
    let y = mm.add_parameter("y", &ds)?;
    let l2 = mm.add_literal::<f32>(
        &ds,
        &[-0.258047, 0.360394, 0.536804, -0.577762, 1.0217, 1.02442],
    )?;
    let sum = mm.add_instruction("add", &[x, l2])?;

    let then_mod = p.create_module("If_0_if")?;
    let l1 = then_mod.add_literal::<f32>(
        &ds,
        &[0.384804, -1.77948, -0.453775, 0.477438, -1.06333, -1.12893],
    )?;
    let tx = then_mod.add_parameter("x", &ds)?;
    then_mod.add_return(&[then_mod.add_instruction("add", &[tx, l1])?])?;

    let else_mod = p.create_module("If_0_else")?;
    let ey = else_mod.add_parameter("y", &ds)?;
    else_mod.add_return(&[else_mod.add_instruction("mul", &[ey, sum])?])?;

    let ret = mm.add_instruction_with_modules("if", &[cond, x, y], &[then_mod, else_mod])?;
    mm.add_return(&[first_of(mm, ret)?])?;
    p.build()
}

fn pl_program() -> Result<Program> {
    let p = ProgramBuilder::new()?;
    let mm = p.main_module();
    let s = Shape::new(DataType::F32, &[5])?;
    let cond = mm.add_parameter("cond", &Shape::scalar(DataType::Bool)?)?;
    let x = mm.add_parameter("x", &s)?;

    let then_mod = p.create_module("If_0_if")?;
    let l1 = then_mod.add_literal(&s, &RISING)?;
    then_mod.add_return(&[l1, x])?;

    let else_mod = p.create_module("If_0_else")?;
    let l2 = else_mod.add_literal(&s, &FALLING)?;
    let s2 = else_mod.add_instruction("add", &[x, l2])?;
    else_mod.add_return(&[s2, l2])?;

    let ret = mm.add_instruction_with_modules("if", &[cond], &[then_mod, else_mod])?;
    let outline = mm.add_outline(&s)?;
    mm.add_return(&[outline, first_of(mm, ret)?])?;
    p.build()
}

/// Where a program runs.
#[derive(Clone, Copy)]
enum Place {
    Ref,
    GpuFromHost,
    GpuOnDevice,
}

/// The last result on the `then` branch and on the `else` branch.
fn run_branches(program: Program, place: Place, mut inputs: Inputs<'_>) -> Result<[Vec<f32>; 2]> {
    let target = if matches!(place, Place::Ref) {
        Target::Ref
    } else {
        Target::Gpu
    };
    let options = CompileOptions::new().offload_copy(!matches!(place, Place::GpuOnDevice));
    let mut program = program.compile_with(target, &options)?;
    let mut run = |cond: bool| {
        inputs.insert("cond", Argument::scalar(cond));
        let Some(device) = program.device().filter(|_| program.takes_device_memory()) else {
            return program.eval(&inputs)?.last().expect("a result").to_vec();
        };
        let stream = Stream::new(device)?;
        let uploaded = inputs
            .iter()
            .map(|(_, input)| DeviceArgument::upload(&stream, input))
            .collect::<Result<Vec<_>>>()?;
        let results =
            program.enqueue(&stream, inputs.iter().map(|(name, _)| name).zip(&uploaded))?;
        results
            .last()
            .expect("a result")
            .download(&stream)?
            .to_vec()
    };
    Ok([run(true)?, run(false)?])
}

fn if_literal(place: Place) -> Result<()> {
    assert_eq!(
        run_branches(literal_program()?, place, Inputs::new())?,
        [RISING, FALLING]
    );
    Ok(())
}

#[expect(
    clippy::excessive_precision,
    reason = "the values are upstream's, digit for digit"
)]
fn if_param(place: Place) -> Result<()> {
    let x = Argument::from_slice(&[2, 3], &[1_f32; 6])?;
    let y = Argument::from_slice(&[2, 3], &[2_f32; 6])?;
    let [then_result, else_result] = run_branches(
        param_program()?,
        place,
        Inputs::from_iter([("x", x), ("y", y)]),
    )?;
    assert_eq!(
        then_result,
        [
            1.384804,
            -0.77947998,
            0.54622501,
            1.477438,
            -0.063330054,
            -0.12892997
        ]
    );
    assert_eq!(
        else_result,
        [
            1.483906, 2.720788, 3.0736079, 0.84447598, 4.0433998, 4.04884
        ]
    );
    Ok(())
}

fn if_pl(place: Place) -> Result<()> {
    let inputs = Inputs::from_iter([("x", Argument::from_slice(&[5], &[1_f32; 5])?)]);
    assert_eq!(
        run_branches(pl_program()?, place, inputs)?,
        [RISING, [6., 5., 4., 3., 2.]]
    );
    Ok(())
}

macro_rules! cases {
    ($($module:ident: $place:ident),+) => {$(
        mod $module {
            use super::*;

            #[test]
            fn if_literal_test() -> Result<()> {
                if_literal(Place::$place)
            }

            #[test]
            fn if_param_test() -> Result<()> {
                if_param(Place::$place)
            }

            #[test]
            fn if_pl_test() -> Result<()> {
                if_pl(Place::$place)
            }
        }
    )+};
}

cases!(on_ref: Ref, on_gpu_from_host: GpuFromHost, on_gpu_on_device: GpuOnDevice);
