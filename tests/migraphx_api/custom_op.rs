//! test_custom_op.cpp.
//!
//! `run_custom_op_with_invalid_output_alias` has no counterpart: a `CustomOperation` cannot declare
//! an alias. Nor does it see the allocation that upstream's takes as a second input.

use std::sync::Once;

use rocm::migraphx::{
    Argument, BoxError, CustomOperation, DataType, ErrorKind, ProgramBuilder, Result, Shape,
    Target, register_operation,
};

const NAME: &str = "sigmoid_custom_op";

struct Sigmoid;

fn sigmoid(x: f32) -> f32 {
    1. / (1. + (-x).exp())
}

impl CustomOperation for Sigmoid {
    fn output_shape(&self, inputs: &[Shape]) -> Result<Shape, BoxError> {
        match inputs {
            [x] if x.rank() != 1 => Err("input arg must be a vector or scalar".into()),
            [x] if x.data_type() != DataType::F32 => Err("input arg must be of type float".into()),
            [x] => Ok(x.clone()),
            _ => Err("op must have one input".into()),
        }
    }

    fn compute(&self, inputs: &[Argument], output: &mut Argument) -> Result<(), BoxError> {
        for (y, x) in output.as_mut_slice()?.iter_mut().zip(inputs[0].to_vec()?) {
            *y = sigmoid(x);
        }
        Ok(())
    }
}

fn register() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| register_operation(NAME, Sigmoid).expect("the name is free"));
}

#[test]
fn register_custom_op() {
    register();
    let again = register_operation(NAME, Sigmoid).expect_err("MIGraphX knows the name now");
    assert_eq!(again.kind(), ErrorKind::InvalidValue);
}

#[test]
fn run_sigmoid_custom_op() -> Result<()> {
    register();
    let p = ProgramBuilder::new()?;
    let (m, shape) = (p.main_module(), Shape::new(DataType::F32, &[12])?);
    m.add_return(&[m.add_instruction(NAME, &[m.add_parameter("x", &shape)?])?])?;
    let input = Argument::generate(&shape, 0)?;
    let results = p.build()?.compile(Target::Ref)?.eval([("x", &input)])?;
    let expected: Vec<f32> = input.to_vec()?.into_iter().map(sigmoid).collect();
    assert_eq!(results[0], Argument::with_shape(&shape, &expected)?);
    Ok(())
}

#[test]
fn run_sigmoid_with_incorrect_shape() -> Result<()> {
    register();
    let p = ProgramBuilder::new()?;
    let x = p
        .main_module()
        .add_parameter("x", &Shape::new(DataType::F32, &[12])?)?;
    let error = p
        .main_module()
        .add_instruction(NAME, &[x, x])
        .expect_err("one input too many");
    assert_eq!(
        error.to_string(),
        "cannot add `sigmoid_custom_op`: op must have one input"
    );
    Ok(())
}
