//! Short ways to build, run and refuse a model.

use migraphx::{Argument, CompiledProgram, ErrorKind, OnnxOptions, Program, Result, Target};
use testkit::onnx::{Graph, Node, Tensor, Type};

pub(crate) fn parse(graph: &Graph) -> Result<Program> {
    Program::parse_onnx_buffer(&graph.model(), &OnnxOptions::new())
}

/// As MIGraphX alone parses it.
pub(crate) fn parse_bare(graph: &Graph) -> Result<Program> {
    // SAFETY: the tests give this only models whose shapes and indices are sound.
    Program::parse_onnx_buffer(&graph.model(), &unsafe { OnnxOptions::new().unchecked() })
}

/// The model gives these values, and MIGraphX alone gives others.
#[track_caller]
pub(crate) fn is_repaired(graph: &Graph, expected: &[f64]) {
    assert_eq!(values(parse(graph)), expected);
    assert_ne!(
        values(parse_bare(graph)),
        expected,
        "MIGraphX has been mended"
    );
}

/// The values of the first output of a run on these inputs.
#[track_caller]
pub(crate) fn eval_on(program: Program, target: Target, inputs: &[(&str, &Argument)]) -> Vec<f64> {
    let mut program = program.compile(target).unwrap();
    program.eval(inputs.iter().copied()).unwrap()[0]
        .to_f64_vec()
        .unwrap()
}

#[track_caller]
pub(crate) fn compile(graph: &Graph) -> CompiledProgram {
    parse(graph).unwrap().compile(Target::Ref).unwrap()
}

/// Compiles a program and runs it on generated inputs.
pub(crate) fn run(program: Program) -> Result<Vec<Argument<'static>>> {
    let inputs = program.generate_inputs(1)?;
    program.compile(Target::Ref)?.eval(&inputs)
}

/// The values of the first output of a run on generated inputs.
#[track_caller]
pub(crate) fn values(program: Result<Program>) -> Vec<f64> {
    run(program.unwrap()).unwrap()[0].to_f64_vec().unwrap()
}

#[track_caller]
pub(crate) fn assert_error<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, text: &str) {
    let error = result.expect_err(text);
    assert!(
        error.kind() == kind && error.to_string().contains(text),
        "expected {kind:?} with {text:?}, got {error:?}"
    );
}

#[track_caller]
pub(crate) fn assert_invalid(result: Result<Program>, text: &str) {
    assert_error(result, ErrorKind::InvalidModel, text);
}

#[track_caller]
pub(crate) fn assert_refused(graph: &Graph, text: &str) {
    assert_invalid(parse(graph), text);
}

/// A model whose output is the constant `w`.
pub(crate) fn holding(tensor: Tensor) -> Graph {
    Graph::new()
        .initializer("w", tensor)
        .op("Identity", &["w"], "y")
        .output("y")
}

/// A graph that has the `float` input `x`, and will have the output `y`.
pub(crate) fn with_x(dims: &[i64]) -> Graph {
    Graph::new().input("x", Type::F32, dims).output("y")
}

pub(crate) fn node(operator: &str, inputs: &[&str]) -> Node {
    Node::new(operator, inputs, &["y"])
}

pub(crate) fn ones(dims: &[i64]) -> Tensor {
    Tensor::new(dims, &vec![1f32; dims.iter().product::<i64>() as usize])
}

pub(crate) fn branch(output: &str, condition: &str, then: Graph, otherwise: Graph) -> Node {
    Node::new("If", &[condition], &[output])
        .attr("then_branch", then)
        .attr("else_branch", otherwise)
}

/// A `for` loop that makes `y` by stacking the value `step`, which `body` computes from `counter`.
pub(crate) fn counted_loop(trips: &str, body: Graph) -> Node {
    let body = body
        .input("counter", Type::I64, &[])
        .input("go", Type::BOOL, &[])
        .op("Identity", &["go"], "again")
        .output("again")
        .output("step");
    node("Loop", &[trips, ""]).attr("body", body)
}

pub(crate) const LFS_POINTER: &str =
    "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 90387606\n";
