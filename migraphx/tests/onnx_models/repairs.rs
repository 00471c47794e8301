//! Other nodes that MIGraphX alone computes wrongly, or refuses though they are valid.

use std::sync::Mutex;

use migraphx::{Argument, ErrorKind, Target};
use testkit::onnx::{Graph, Node, Tensor, Type};

use crate::support::*;

/// A graph with the constant image `x` of one row, that will have the output `y`.
fn with_row(row: &[f32]) -> Graph {
    let image = Tensor::new(&[1, 1, 1, row.len() as i64], row);
    Graph::new().initializer("x", image).output("y")
}

fn transposed(finish: impl FnOnce(Node) -> Node) -> Graph {
    let convolution = node("ConvTranspose", &["x", "w"]).attr("strides", [1, 2]);
    let weights = Tensor::new(&[1, 1, 1, 3], &[1f32, 10., 100.]);
    // Uncut, the result is 1, 10, 102, 20, 200.
    with_row(&[1., 2.])
        .initializer("w", weights)
        .node(finish(convolution))
}

#[test]
fn a_transposed_convolution_is_cut_as_onnx_says() {
    let padded = transposed(|node| {
        node.attr("pads", [0, 1, 0, 1])
            .attr("output_padding", [0, 1])
    });
    is_repaired(&padded, &[10., 102., 20., 200.]);
    for (mode, expected) in [
        ("SAME_UPPER", &[1., 10., 102., 20.][..]),
        ("SAME_LOWER", &[10., 102., 20., 200.]),
        ("VALID", &[1., 10., 102., 20., 200.]),
    ] {
        let graph = transposed(|node| node.attr("auto_pad", mode));
        assert_eq!(values(parse(&graph)), expected, "{mode}");
        assert_invalid(parse_bare(&graph), "auto padding");
    }
    let shaped = |length| {
        values(parse(&transposed(|node| {
            node.attr("output_shape", [1, length])
        })))
    };
    assert_eq!(shaped(3), [10., 102., 20.]);
    assert_eq!(shaped(6), [1., 10., 102., 20., 200., 0.]);
}

#[test]
fn a_window_that_starts_after_the_image_is_left_out() {
    for operator in ["MaxPool", "AveragePool"] {
        let pool = node(operator, &["x"])
            .attr("kernel_shape", [1, 1])
            .attr("strides", [1, 2]);
        is_repaired(&with_row(&[1., 2.]).node(pool.attr("ceil_mode", 1)), &[1.]);
    }
}

#[test]
fn a_pad_before_a_window_is_kept() {
    let padded = |value: f32| {
        with_row(&[-1., -2.])
            .initializer("pads", Tensor::list(&[0, 0, 0, 1, 0, 0, 0, 0]))
            .initializer("value", Tensor::scalar(value))
            .initializer("w", ones(&[1, 1, 1, 2]))
            .op("Pad", &["x", "pads", "value"], "padded")
    };
    let pool = node("MaxPool", &["padded"]).attr("kernel_shape", [1, 2]);
    is_repaired(&padded(0.).node(pool), &[0., -1.]);
    let convolution = || node("Conv", &["padded", "w"]);
    is_repaired(&padded(5.).node(convolution()), &[4., -3.]);
    is_repaired(
        &padded(0.).node(convolution().attr("pads", [0, 0, 0, 1])),
        &[-1., -3., -2.],
    );
}

#[test]
fn a_loss_ignores_labels_in_its_mean_and_gives_every_log_probability() {
    let start = Graph::new()
        .initializer("scores", Tensor::new(&[2, 2], &[0f32, -200., -3., -5.]))
        .initializer("labels", Tensor::list(&[0, 1]));
    let mean = node("NegativeLogLikelihoodLoss", &["scores", "labels"]).attr("ignore_index", 0);
    is_repaired(&start.clone().node(mean).output("y"), &[5.]);
    let start = Graph::new()
        .initializer("scores", Tensor::new(&[1, 2], &[0f32, -50.]))
        .initializer("labels", Tensor::list(&[0]));
    let both = Node::new(
        "SoftmaxCrossEntropyLoss",
        &["scores", "labels"],
        &["loss", "y"],
    );
    is_repaired(&start.node(both).output("y"), &[0., -50.]);
}

#[test]
fn the_nan_of_an_8_bit_float_stays_one() {
    let nan = Tensor::without_data(Type(18), &[1]).raw_data(&[0x80]);
    let graph = Graph::new().initializer("x", nan).output("y");
    let graph = graph.node(node("Cast", &["x"]).attr("to", Type::F16));
    assert!(values(parse(&graph))[0].is_nan());
    assert!(values(parse_bare(&graph))[0].is_infinite());
}

#[test]
fn a_warning_reaches_the_log() {
    static WARNINGS: Mutex<String> = Mutex::new(String::new());
    struct Keep;
    impl log::Log for Keep {
        fn enabled(&self, _: &log::Metadata) -> bool {
            true
        }
        fn log(&self, record: &log::Record) {
            *WARNINGS.lock().unwrap() += &record.args().to_string();
        }
        fn flush(&self) {}
    }
    log::set_logger(&Keep).unwrap();
    log::set_max_level(log::LevelFilter::Warn);
    let graph = Graph::new()
        .input("n", Type::I64, &[])
        .initializer("two", Tensor::scalar(2i64));
    let program = parse(&graph.op("Mod", &["n", "two"], "odd").output("odd")).unwrap();
    assert!(
        WARNINGS
            .lock()
            .unwrap()
            .contains("the Mod node that makes \"odd\"")
    );
    let n = Argument::scalar((1i64 << 53) + 1);
    assert_eq!(
        eval_on(program, Target::Ref, &[("n", &n)]),
        [0.],
        "MIGraphX has been mended"
    );
}

#[test]
fn an_output_that_is_left_out_is_no_later_operand() {
    let graph = with_row(&[1., 5.])
        .initializer("most", Tensor::scalar(9f32))
        .node(Node::new("Split", &["x"], &["first", ""]).attr("axis", 3))
        .op("Clip", &["first", "", "most"], "y");
    is_repaired(&graph, &[1.]);
}

#[test]
fn empty_constants_and_ranges_can_be_joined() {
    let start = Graph::new()
        .initializer("none", Tensor::list(&[]))
        .initializer("some", Tensor::list(&[3, 4]))
        .initializer("one", Tensor::scalar(1i64))
        .output("y");
    let join = |graph: Graph, first| graph.node(node("Concat", &[first, "some"]).attr("axis", 0));
    assert_eq!(values(parse(&join(start.clone(), "none"))), [3., 4.]);
    assert!(parse_bare(&join(start.clone(), "none")).is_err());
    let range = start.op("Range", &["one", "one", "one"], "range");
    assert_eq!(values(parse(&join(range, "range"))), [3., 4.]);
}

#[test]
fn dropout_is_refused_where_it_should_drop() {
    let dropout = |start: Graph| start.op("Dropout", &["x", "ratio", "training"], "y");
    let constant = |ratio: f32, training: bool| {
        let start = with_row(&[1.]).initializer("ratio", Tensor::scalar(ratio));
        dropout(start.initializer("training", Tensor::scalar(training)))
    };
    assert_refused(&constant(0.5, true), "training mode");
    assert_eq!(values(parse_bare(&constant(0.5, true))), [1.]);
    assert_eq!(values(parse(&constant(0., true))), [1.]);
    assert_eq!(values(parse(&constant(0.5, false))), [1.]);

    let start = with_row(&[1.]).input("ratio", Type::F32, &[]);
    let program = parse(&dropout(start.input("training", Type::BOOL, &[]))).unwrap();
    let mut program = program.compile(Target::Ref).unwrap();
    let mut with = |ratio: f32, training: bool| {
        let (ratio, training) = (Argument::scalar(ratio), Argument::scalar(training));
        program.eval([("ratio", &ratio), ("training", &training)])
    };
    assert_error(with(0.5, true), ErrorKind::InvalidInput, "training mode");
    with(0., true).unwrap();
    with(0.5, false).unwrap();
}
