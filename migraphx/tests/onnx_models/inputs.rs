//! Token ids and other inputs that a model uses as indices, axes, lengths or divisors.

use migraphx::{
    Argument, Cache, CacheOutcome, CompileOptions, CompiledProgram, ErrorKind, OnnxOptions,
    Program, Result, Target,
};
use testkit::onnx::{Graph, Node, Tensor, Type};

use crate::support::*;

/// A graph with a `table` of 4 rows and the input `ids` of two integers.
fn with_ids() -> Graph {
    let table = Tensor::new(&[4, 1], &[10f32, 11., 12., 13.]);
    Graph::new()
        .initializer("table", table)
        .input("ids", Type::I64, &[2])
        .output("y")
}

fn embedding() -> Graph {
    with_ids().op("Gather", &["table", "ids"], "y")
}

fn eval(program: &mut CompiledProgram, ids: &[i64]) -> Result<Vec<f64>> {
    program.eval([("ids", &Argument::from_slice(&[ids.len()], ids)?)])?[0].to_f64_vec()
}

/// Each of `faulty` is refused, and the program then runs on `sound`.
#[track_caller]
fn guards(mut program: CompiledProgram, faulty: &[[i64; 2]], sound: [i64; 2], result: &[f64]) {
    for ids in faulty {
        assert_error(
            eval(&mut program, ids),
            ErrorKind::InvalidInput,
            "input `ids`",
        );
    }
    assert_eq!(eval(&mut program, &sound).unwrap(), result);
}

#[track_caller]
fn guards_token_ids(program: CompiledProgram) {
    guards(
        program,
        &[[0, 4], [-5, 0], [i64::MAX, 0]],
        [3, -4],
        &[13., 10.],
    );
}

#[test]
fn token_ids_are_checked() {
    guards_token_ids(compile(&embedding()));
    let error = eval(&mut compile(&embedding()), &[0, 4])
        .unwrap_err()
        .to_string();
    assert!(
        ["element 1 is 4", "Gather", "-4..=3"]
            .iter()
            .all(|part| error.contains(part)),
        "{error}"
    );
}

#[test]
fn ids_are_followed_through_casts_reshapes_and_offsets() {
    let graph = with_ids()
        .initializer("shape", Tensor::list(&[-1, 1]))
        .initializer("two", Tensor::scalar(2i32))
        .op("Reshape", &["ids", "shape"], "column")
        .op("Transpose", &["column"], "row")
        .node(Node::new("Cast", &["row"], &["narrow"]).attr("to", Type::I32))
        .op("Add", &["narrow", "two"], "shifted")
        .op("Gather", &["table", "shifted"], "y");
    guards(compile(&graph), &[[0, 2], [-7, 0]], [1, -6], &[13., 10.]);
}

#[test]
fn ids_of_which_only_some_are_indices_are_not_refused() {
    let graph = with_ids()
        .initializer("first", Tensor::list(&[0]))
        .op("Gather", &["ids", "first"], "id")
        .op("Gather", &["table", "id"], "y");
    assert_eq!(eval(&mut compile(&graph), &[1, 999]).unwrap(), [11.]);
}

#[test]
fn ids_of_dynamic_length_are_checked() {
    let options = OnnxOptions::new().dynamic_input("ids", [1..=4]);
    guards_token_ids(
        Program::parse_onnx_buffer(&embedding().model(), &options)
            .unwrap()
            .compile(Target::Ref)
            .unwrap(),
    );
}

#[test]
fn ids_in_a_branch_are_checked_if_both_branches_use_them() {
    let graph = |otherwise: Graph| {
        let then = Graph::new()
            .op("Gather", &["table", "ids"], "a")
            .output("a");
        let condition = with_ids()
            .initializer("four", Tensor::scalar(4i64))
            .op("ReduceMax", &["ids"], "most")
            .op("Less", &["most", "four"], "c");
        condition.node(branch("y", "c", then, otherwise.output("b")))
    };
    guards_token_ids(compile(&graph(Graph::new().op(
        "Gather",
        &["table", "ids"],
        "b",
    ))));
    let mut careful = compile(&graph(Graph::new().initializer("b", ones(&[2, 1]))));
    assert_eq!(eval(&mut careful, &[0, 999]).unwrap(), [1., 1.]);
}

#[test]
fn each_coordinate_has_its_own_range() {
    guards(
        compile(&with_ids().op("GatherND", &["table", "ids"], "y")),
        &[[0, 1], [4, 0]],
        [3, 0],
        &[13.],
    );
}

#[test]
fn axes_and_divisors_are_checked() {
    guards(
        compile(&with_ids().op("ReduceSum", &["table", "ids"], "y")),
        &[[0, -1], [2, 0]],
        [0, 1],
        &[46.],
    );
    let divide = with_ids()
        .initializer("w", Tensor::list(&[6, i64::MIN]))
        .op("Div", &["w", "ids"], "y");
    guards(
        compile(&divide),
        &[[0, 1], [1, -1]],
        [3, i64::MIN],
        &[2., 1.],
    );
}

fn expansion() -> Graph {
    with_ids().op("Expand", &["table", "ids"], "y")
}

fn slicing() -> Graph {
    with_ids().initializer("ends", Tensor::list(&[2, 1])).op(
        "Slice",
        &["table", "ids", "ends"],
        "y",
    )
}

#[test]
fn lengths_and_slice_bounds_are_checked() {
    guards(
        compile(&expansion()),
        &[[4, -1], [4, 1 << 62]],
        [4, 1],
        &[10., 11., 12., 13.],
    );
    guards(compile(&slicing()), &[[3, 0], [-1, 0]], [-3, 0], &[11.]);
}

#[test]
fn generated_inputs_keep_the_rules() {
    let bounds = with_ids()
        .input("ends", Type::I64, &[2])
        .input("axes", Type::I64, &[2]);
    let all_inputs = bounds.op("Slice", &["table", "ids", "ends", "axes"], "y");
    for graph in [expansion(), all_inputs] {
        assert_eq!(values(parse(&graph)), [10., 11., 12., 13.]);
    }
    assert_eq!(values(parse(&embedding())).len(), 2);
}

#[test]
fn a_trip_count_must_fit_the_room_for_the_outputs() {
    let repeat = counted_loop("n", Graph::new().op("Neg", &["counter"], "step"));
    let model = Graph::new()
        .input("n", Type::I64, &[])
        .node(repeat)
        .output("y")
        .model();
    let options = OnnxOptions::new().default_loop_iterations(3);
    let mut program = Program::parse_onnx_buffer(&model, &options)
        .unwrap()
        .compile(Target::Ref)
        .unwrap();
    assert_error(
        program.eval([("n", &Argument::scalar(4i64))]),
        ErrorKind::InvalidInput,
        "trip count",
    );
    assert_eq!(
        program.eval([("n", &Argument::scalar(3i64))]).unwrap()[0]
            .to_vec::<i64>()
            .unwrap(),
        [0, -1, -2]
    );
}

#[test]
fn the_checks_survive_copying_saving_and_the_cache() {
    let folder = tempfile::tempdir().unwrap();
    let (path, cache) = (
        folder.path().join("saved.mxr"),
        Cache::new(folder.path().join("cache")),
    );
    let forms = |graph: Graph| {
        let program = parse(&graph).unwrap();
        program.save(&path).unwrap();
        let loaded = Program::load(&path).unwrap().compile(Target::Ref).unwrap();
        loaded.save(&path).unwrap();
        let cached = || {
            cache
                .compile(
                    program.try_clone().unwrap(),
                    Target::Ref,
                    &CompileOptions::new(),
                )
                .unwrap()
        };
        let [(stored, _), (reloaded, outcome)] = [cached(), cached()];
        assert!(matches!(outcome, CacheOutcome::Loaded), "{outcome:?}");
        [
            loaded,
            CompiledProgram::load(&path).unwrap(),
            stored,
            reloaded,
        ]
    };
    forms(embedding()).into_iter().for_each(guards_token_ids);
    for program in forms(expansion()) {
        guards(program, &[[4, 1 << 62]], [4, 1], &[10., 11., 12., 13.]);
    }
    for program in forms(slicing()) {
        guards(program, &[[3, 0]], [1, 0], &[11.]);
    }
}

#[test]
fn token_ids_are_checked_before_they_reach_the_gpu() {
    guards_token_ids(parse(&embedding()).unwrap().compile(Target::Gpu).unwrap());
}
