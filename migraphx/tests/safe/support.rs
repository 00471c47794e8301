//! Small programs and assertions that the cases share.

use std::fmt::Debug;

use migraphx::{
    Argument, BoxError, CompileOptions, CompiledProgram, DataType, ErrorKind, Instruction, Module,
    OnnxOptions, Operation, Program, ProgramBuilder, Result, Shape, Target,
};
use testkit::onnx::{Graph, Type};

pub(crate) type Outcome = Result<(), BoxError>;

/// Asserts an error of this kind whose message holds `text`.
#[track_caller]
pub(crate) fn refused<T: Debug>(result: Result<T>, kind: ErrorKind, text: &str) {
    let error = result.expect_err(text);
    assert!(
        error.kind() == kind && error.to_string().contains(text),
        "expected {kind:?} with {text:?}, got {error:?}"
    );
}

pub(crate) fn shape(data_type: DataType, lengths: &[usize]) -> Shape {
    Shape::new(data_type, lengths).expect("a valid shape")
}

pub(crate) fn floats(lengths: &[usize]) -> Shape {
    shape(DataType::F32, lengths)
}

pub(crate) fn vector<T: migraphx::Element>(values: &[T]) -> Argument<'static> {
    Argument::from_vec(&[values.len()], values.to_vec()).expect("the lengths fit")
}

/// A program whose main module has these parameters and returns what `body` gives.
pub(crate) fn build(
    parameters: &[(&str, Shape)],
    body: impl for<'b> FnOnce(Module<'b>, &[Instruction<'b>]) -> Result<Vec<Instruction<'b>>>,
) -> Result<Program> {
    let builder = ProgramBuilder::new()?;
    let main = builder.main_module();
    let inputs = parameters
        .iter()
        .map(|(name, shape)| main.add_parameter(name, shape))
        .collect::<Result<Vec<_>>>()?;
    main.add_return(&body(main, &inputs)?)?;
    builder.build()
}

/// A program that applies one operation to its parameters.
pub(crate) fn single(
    operation: impl Into<Operation>,
    parameters: &[(&str, Shape)],
) -> Result<Program> {
    build(parameters, |main, inputs| {
        Ok(vec![main.add_instruction(operation, inputs)?])
    })
}

/// Looks `ids`, two of them, up in the table `[10, 20, 30]`.
pub(crate) fn lookup() -> Result<Program> {
    build(&[("ids", shape(DataType::I32, &[2]))], |main, ids| {
        let table = main.add_literal(&floats(&[3]), &[10_f32, 20., 30.])?;
        Ok(vec![main.add_instruction("gather", &[table, ids[0]])?])
    })
}

/// An ONNX model of one ReLU on `x`, whose dimensions are `batch` and `width`.
pub(crate) fn relu_model(width: &str, options: &OnnxOptions) -> Result<Program> {
    let graph = Graph::new().symbolic_input("x", Type::F32, &["batch", width]);
    Program::parse_onnx_buffer(&graph.op("Relu", &["x"], "y").output("y").model(), options)
}

pub(crate) fn member<'b>(
    module: Module<'b>,
    tuple: Instruction<'b>,
    index: usize,
) -> Result<Instruction<'b>> {
    module.add_instruction(
        Operation::new("get_tuple_elem").attribute("index", index),
        &[tuple],
    )
}

pub(crate) fn on_device(program: Program) -> Result<CompiledProgram> {
    program.compile_with(Target::Gpu, &CompileOptions::new().offload_copy(false))
}
