//! Operands and attributes out of range. Each model is tried with a sound value too.

use testkit::onnx::{Graph, Node, Tensor, Type};

use crate::support::*;

/// The model must run with `sound`, and be refused with each of `faulty`.
#[track_caller]
fn guards<T>(model: impl Fn(T) -> Graph, sound: T, faulty: impl IntoIterator<Item = T>) {
    run(parse(&model(sound)).unwrap()).unwrap();
    for value in faulty {
        // The checker's messages name a node in these words, and MIGraphX's do not.
        assert_refused(&model(value), " node that makes ");
    }
}

/// `operator(x, lists...)`, where `x` is computed, so that its dimensions must be worked out.
fn with_lists(
    operator: &str,
    dims: &[i64],
    lists: &[&[i64]],
    finish: impl FnOnce(Node) -> Node,
) -> Graph {
    let names = &["computed", "a", "b", "c", "d"][..=lists.len()];
    let start = with_x(dims).op("Relu", &["x"], "computed");
    let graph = names[1..]
        .iter()
        .zip(lists)
        .fold(start, |graph, (name, list)| {
            graph.initializer(name, Tensor::list(list))
        });
    graph.node(finish(node(operator, names)))
}

fn plain(operator: &str, dims: &[i64], lists: &[&[i64]]) -> Graph {
    with_lists(operator, dims, lists, |node| node)
}

#[test]
fn operands_are_counted() {
    for (operator, count) in [
        ("Less", 2),
        ("Where", 3),
        ("Gemm", 2),
        ("BatchNormalization", 5),
        ("Conv", 2),
        ("Sum", 1),
        ("Relu", 1),
    ] {
        assert_refused(
            &with_x(&[1, 1, 1]).op(operator, &vec!["x"; count - 1], "y"),
            "needs at least",
        );
    }
    guards(
        |inputs| with_x(&[2, 2]).op("Trilu", inputs, "y"),
        &["x"][..],
        [&[""][..], &["x", ""]],
    );
    guards(
        |bias| {
            with_x(&[1, 1, 2])
                .initializer("b", ones(&[1]))
                .op("Conv", &["x", "x", bias], "y")
        },
        "b",
        [""],
    );
    assert_refused(
        &with_x(&[2]).node(Node::new("Split", &["x"], &[])),
        "no outputs",
    );
}

#[test]
fn operands_have_the_rank_and_type_that_is_due() {
    guards(|dims| plain("Trilu", dims, &[]), &[2, 2][..], [&[4][..]]);
    guards(
        |dims| plain("GlobalMaxPool", dims, &[]),
        &[1, 1, 2][..],
        [&[1, 2][..]],
    );
    guards(
        |dims| with_lists("SpaceToDepth", dims, &[], |node| node.attr("blocksize", 1)),
        &[1; 4][..],
        [&[1][..]],
    );
    guards(
        |dims| holding(ones(dims)).op("Hardmax", &["w"], "z"),
        &[1, 2][..],
        [&[0, 2][..]],
    );
    let reciprocal = |element| {
        Graph::new()
            .input("x", element, &[2])
            .op("Reciprocal", &["x"], "y")
            .output("y")
    };
    guards(reciprocal, Type::F32, [Type::I32]);
    let einsum = |equation| {
        with_lists("Einsum", &[2, 2], &[], |node| {
            node.attr("equation", equation)
        })
    };
    guards(einsum, "...ij->...ji", ["...ijk->...kji"]);
}

#[test]
fn constant_indices_are_in_range() {
    guards(
        |index| plain("Gather", &[3, 2], &[&[0, index]]),
        -3,
        [3, -4, i64::MIN],
    );
    guards(
        |index| plain("GatherElements", &[3], &[&[index]]),
        2,
        [3, -4],
    );
    guards(
        |index| plain("GatherND", &[3, 2], &[&[2, index]]),
        -2,
        [2, -3],
    );
    let scatter = |operator, updates: &'static [i64]| {
        move |index| {
            let indices = Tensor::new(updates, &[index]);
            let graph = with_x(&[3, 1])
                .initializer("i", indices)
                .initializer("u", ones(updates));
            graph.op(operator, &["x", "i", "u"], "y")
        }
    };
    guards(scatter("ScatterElements", &[1, 1]), -3i64, [3, -4]);
    guards(scatter("ScatterND", &[1, 1]), 2i64, [3, -1]);
    let many = |last| plain("Gather", &[3], &[&[&[0; 5000][..], &[last]].concat()]);
    guards(many, 2, [3]);
}

#[test]
fn positions_computed_from_a_shape_are_in_range() {
    let positions = |table: i64| {
        move |length| {
            with_x(&[1, length])
                .initializer("table", ones(&[table, 1]))
                .initializer("zero", Tensor::scalar(0i64))
                .initializer("one", Tensor::scalar(1i64))
                .op("Shape", &["x"], "shape")
                .op("Gather", &["shape", "one"], "length")
                .op("Range", &["zero", "length", "one"], "counted")
                .op("Add", &["counted", "one"], "positions")
                .op("Gather", &["table", "positions"], "y")
        }
    };
    guards(positions(8), 7, [8]);
    guards(positions(2048), 2047, [2048]);
}

#[test]
fn counts_are_in_range() {
    guards(|k| plain("TopK", &[2, 3], &[&[k]]), 3, [4, -1]);
    guards(|count| plain("Tile", &[2], &[&[count]]), 3, [-1, 1 << 30]);
    guards(
        |sizes: [i64; 2]| plain("Split", &[4], &[&sizes]),
        [1, 3],
        [[5, -1]],
    );
    let range = |step: i64| {
        let ends = Graph::new()
            .initializer("from", Tensor::scalar(0i64))
            .initializer("to", Tensor::scalar(1i64 << 40));
        ends.initializer("step", Tensor::scalar(step))
            .op("Range", &["from", "to", "step"], "y")
            .output("y")
    };
    guards(range, 1 << 38, [0, 1]);
    assert_eq!(values(parse(&range(-1))), [0.; 0]);
    let divide = |[dividend, divisor]: [i32; 2]| {
        holding(Tensor::scalar(dividend))
            .initializer("by", Tensor::scalar(divisor))
            .op("Div", &["w", "by"], "z")
            .output("z")
    };
    guards(divide, [7, -1], [[7, 0], [i32::MIN, -1]]);
}

#[test]
fn shapes_are_possible() {
    let filled = |dims: &[i64]| {
        Graph::new()
            .initializer("s", Tensor::list(dims))
            .op("ConstantOfShape", &["s"], "y")
            .output("y")
    };
    guards(
        filled,
        &[2, 3],
        [&[-1, -1][..], &[1 << 32, 1 << 32], &[1 << 35]],
    );
    guards(
        |dims| plain("Expand", &[1], &[dims]),
        &[2, 3][..],
        [&[-2][..], &[1 << 62, 4]],
    );
    guards(
        |dims| plain("Reshape", &[6], &[dims]),
        &[0, -1][..],
        [&[6, 0][..], &[-2, -3], &[1 << 32, -1], &[4]],
    );
    let resize = |scale: f32| {
        with_x(&[4])
            .initializer("s", Tensor::new(&[1], &[scale]))
            .op("Resize", &["x", "", "s"], "y")
    };
    guards(resize, 0.5, [0., -1., f32::NAN, 1e30]);
}

#[test]
fn axes_are_in_range_and_distinct() {
    guards(
        |axes| plain("Unsqueeze", &[2], &[axes]),
        &[0, -1][..],
        [&[0, 0][..], &[2], &[1, -2]],
    );
    guards(|axis| plain("ReduceSum", &[2, 2], &[&[axis]]), -2, [2, -3]);
    guards(
        |axis| with_lists("Hardmax", &[2, 2], &[], |node| node.attr("axis", axis)),
        1,
        [2, -3, 1 << 32],
    );
    let pad = |axis| {
        let lists = with_x(&[2])
            .initializer("pads", Tensor::list(&[1, 1]))
            .initializer("axes", Tensor::list(&[axis]));
        lists.op("Pad", &["x", "pads", "", "axes"], "y")
    };
    guards(pad, -1, [1, -2]);
    assert_refused(
        &with_lists("Flatten", &[2, 2], &[], |node| node.attr("axis", [])),
        "is empty",
    );
}

#[test]
fn slices_and_pads_stay_within_their_data() {
    let slice =
        |[start, end, step]: [i64; 3]| plain("Slice", &[5], &[&[start], &[end], &[0], &[step]]);
    guards(
        slice,
        [-1, i64::MIN, -2],
        [[0, 5, 0], [4, 1, 1], [1, 4, -1], [4, 0, i64::MIN]],
    );
    guards(
        |ends| plain("Slice", &[5, 5], &[&[0, 0], ends, &[0, 1]]),
        &[9, 9][..],
        [&[9][..]],
    );
    let pad =
        |(mode, before)| with_lists("Pad", &[3], &[&[before, 0]], |node| node.attr("mode", mode));
    guards(
        pad,
        ("edge", 2),
        [("constant", -1), ("reflect", -1), ("edge", 1 << 30)],
    );
}

#[test]
fn windows_have_positive_strides_and_fit() {
    for operator in ["Conv", "ConvTranspose"] {
        let with = |(name, value): (&str, i64)| {
            with_x(&[1, 1, 4, 4])
                .initializer("w", ones(&[1, 1, 2, 2]))
                .node(node(operator, &["x", "w"]).attr(name, [value; 2]))
        };
        guards(
            with,
            ("strides", 2),
            [
                ("strides", 0),
                ("strides", -1),
                ("dilations", 0),
                ("pads", -1),
            ],
        );
    }
    let pool = |size| {
        with_lists("MaxPool", &[1, 1, 4], &[], |node| {
            node.attr("kernel_shape", [size]).attr("strides", [2])
        })
    };
    guards(pool, 4, [0, -1, 5]);
    let rounded = |stride| {
        let pool = node("AveragePool", &["x"])
            .attr("kernel_shape", [1])
            .attr("ceil_mode", 1);
        with_x(&[1, 1, 5]).node(pool.attr("strides", [stride]))
    };
    guards(rounded, 2, [3]);
    assert_refused(&plain("MaxPool", &[1, 1, 4], &[]), "no kernel_shape");
}

#[test]
fn the_operands_of_a_layer_agree() {
    let loss = |ignored| {
        let labels = Tensor::list(&[0, 1]);
        with_x(&[2, 3])
            .initializer("l", labels)
            .node(node("SoftmaxCrossEntropyLoss", &["x", "l"]).attr("ignore_index", ignored))
    };
    guards(loss, 2, [3, -1]);
    let rnn = |(bias, length): (i64, i32)| {
        let weights = with_x(&[3, 1, 2])
            .initializer("w", ones(&[1, 2, 2]))
            .initializer("b", ones(&[1, bias]));
        weights.initializer("n", Tensor::new(&[1], &[length])).op(
            "RNN",
            &["x", "w", "w", "b", "n"],
            "y",
        )
    };
    guards(rnn, (4, 2), [(3, 2), (4, 4), (4, -1)]);
}
