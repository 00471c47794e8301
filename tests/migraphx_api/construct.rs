//! test_module_construct.cpp, test_op_construct.cpp, test_c_op_construct.c and
//! test_compile_options.cpp.

use std::ffi::CStr;

use rocm::migraphx::{
    Argument, CompileOptions, DataType, Operation, Program, ProgramBuilder, Result, Shape, Target,
    sys,
};

fn add_literals_program() -> Result<Program> {
    let p = ProgramBuilder::new()?;
    let m = p.main_module();
    let shape = Shape::new(DataType::F32, &[3, 3])?;
    let (x, y) = (
        m.add_literal(&shape, &[1_f32; 9])?,
        m.add_literal(&shape, &[-1_f32; 9])?,
    );
    m.add_return(&[m.add_instruction("add", &[x, y])?])?;
    p.build()
}

#[test]
fn add_literals() -> Result<()> {
    let outputs = add_literals_program()?.compile(Target::Ref)?.eval([])?;
    assert_eq!(outputs[0], Argument::from_slice(&[3, 3], &[0_f32; 9])?);
    Ok(())
}

#[test]
fn if_then_else_op() -> Result<()> {
    let p = ProgramBuilder::new()?;
    let mm = p.main_module();
    let shape = Shape::new(DataType::F32, &[3, 3])?;
    let cond = mm.add_parameter("cond", &Shape::scalar(DataType::Bool)?)?;
    let branch = |name, parameter| -> Result<_> {
        let (module, value) = (p.create_module(name)?, mm.add_parameter(parameter, &shape)?);
        module.add_return(&[module.add_instruction("identity", &[value])?])?;
        Ok(module)
    };
    let chosen = mm.add_instruction_with_modules(
        "if",
        &[cond],
        &[branch("If_0_if", "x")?, branch("If_0_else", "y")?],
    )?;
    mm.add_return(&[mm.add_instruction(
        Operation::new("get_tuple_elem").attribute("index", 0),
        &[chosen],
    )?])?;
    let mut program = p.build()?.compile(Target::Ref)?;

    let (x, y) = (
        Argument::with_shape(&shape, &[1_f32; 9])?,
        Argument::with_shape(&shape, &[-1_f32; 9])?,
    );
    for (cond, expected) in [(true, &x), (false, &y)] {
        assert_eq!(
            program.eval([("cond", &Argument::scalar(cond)), ("x", &x), ("y", &y)])?[0],
            *expected
        );
    }
    Ok(())
}

/// The result's lengths when MIGraphX applies the operation to inputs of these lengths.
fn result_lengths(operation: &Operation, lengths: &[usize], inputs: usize) -> Result<Vec<usize>> {
    let builder = ProgramBuilder::new()?;
    let x = builder
        .main_module()
        .add_parameter("x", &Shape::new(DataType::F32, lengths)?)?;
    Ok(builder
        .main_module()
        .add_instruction(operation, &vec![x; inputs])?
        .shape()
        .lengths()
        .to_vec())
}

#[test]
fn add_op() -> Result<()> {
    let add = Operation::new("add");
    assert_eq!(add.name(), "add");
    assert_eq!(result_lengths(&add, &[2, 3], 2)?, [2, 3]);
    Ok(())
}

/// Upstream's three cases spell one list as bare text, as JSON and as a format. Here it is typed.
#[test]
fn reduce_mean() -> Result<()> {
    let mean = Operation::new("reduce_mean").attribute("axes", [1, 2, 3, 4]);
    assert_eq!(mean.name(), "reduce_mean");
    assert_eq!(result_lengths(&mean, &[2, 3, 4, 5, 6], 1)?, [2, 1, 1, 1, 1]);
    Ok(())
}

#[test]
fn c_op_construct() -> Result<()> {
    let (mut operation, mut name) = (std::ptr::null_mut(), [0; 1024]);
    // SAFETY: the operation is live between its creation and its destruction, and the buffer's
    // length is given.
    unsafe {
        sys::migraphx_operation_create(&raw mut operation, c"add".as_ptr(), std::ptr::null())?;
        sys::migraphx_operation_name(name.as_mut_ptr(), name.len(), operation)?;
        sys::migraphx_operation_destroy(operation)?;
        assert_eq!(CStr::from_ptr(name.as_ptr()), c"add");
    }
    Ok(())
}

/// Upstream reads the C++ object behind the options. Their effect on `gpu` is in the crate's tests.
#[test]
fn compile_options_api_test() -> Result<()> {
    let options = CompileOptions::new().offload_copy(false).fast_math(false);
    assert_eq!(
        options.clone().offload_copy(true).fast_math(true),
        CompileOptions::new()
    );
    assert_ne!(options, CompileOptions::new());
    let outputs = add_literals_program()?
        .compile_with(Target::Ref, &options)?
        .eval([])?;
    assert_eq!(outputs[0].as_slice::<f32>()?, [0.; 9]);
    Ok(())
}
