//! The check of ONNX models by itself, with no MIGraphX.

use model_check::onnx::{self, Checked, Settings};
use model_check::{FaultKind, Result, Source};
use testkit::Rng;
use testkit::onnx::{Graph, Node, Tensor, Type};

fn check(model: &[u8]) -> Result<Checked> {
    onnx::check(Source::from_bytes(model), None, &Settings::default())
}

fn rewritten(model: &[u8]) -> Result<Option<Vec<u8>>> {
    check(model)?.rewritten(Source::from_bytes(model))
}

fn with_x(element: Type, dims: &[i64]) -> Graph {
    Graph::new().input("x", element, dims).output("y")
}

fn integer_product() -> Graph {
    with_x(Type::U8, &[1, 2])
        .initializer("b", Tensor::new(&[2, 1], &[1i8, 1]))
        .op("MatMulInteger", &["x", "b"], "y")
}

#[test]
fn a_fault_names_its_node() {
    let gather = |index| {
        let graph = with_x(Type::F32, &[3]).initializer("i", Tensor::list(&[index]));
        graph.op("Gather", &["x", "i"], "y").model()
    };
    let sound = gather(2);
    let checked = check(&sound).unwrap();
    assert!(checked.rules.is_empty() && checked.warnings.is_empty());
    assert_eq!(rewritten(&sound).unwrap(), None);
    let fault = check(&gather(3)).unwrap_err();
    assert_eq!(fault.kind(), FaultKind::Model);
    assert_eq!(
        fault.to_string(),
        "the Gather node that makes \"y\": its indices: 3 is outside the range -3 to 2"
    );
}

#[test]
fn a_rewritten_model_passes_and_needs_no_more() {
    let model = rewritten(&integer_product().model()).unwrap();
    let model = model.expect("the product is replaced");
    assert_eq!(check(&model).unwrap().outputs, ["y"]);
    assert_eq!(rewritten(&model).unwrap(), None);
}

#[test]
fn operators_that_are_wrong_for_some_values_warn_once() {
    let cast = |to, output| Node::new("Cast", &["x"], &[output]).attr("to", Type(to));
    let top = |rows| {
        let top = Node::new("TopK", &["x"], &["y", "i"]).attr("k", 1);
        with_x(Type::F32, &[rows, 2]).node(top)
    };
    let pool = |flag| {
        let pool = Node::new("AveragePool", &["x"], &["y"]).attr("kernel_shape", [2]);
        with_x(Type::F32, &[1, 1, 3]).node(pool.attr("count_include_pad", 1).attr(flag, 1))
    };
    let dropout =
        with_x(Type::BOOL, &[])
            .op("Not", &["x"], "mode")
            .op("Dropout", &["x", "", "mode"], "y");
    let floats = || with_x(Type::F32, &[1]);
    let remainder = |element| with_x(element, &[1]).op("Mod", &["x", "x"], "y");
    for (graph, expected) in [
        (
            floats().node(cast(16, "y")).node(cast(16, "z")),
            Some("bfloat16"),
        ),
        (floats().node(cast(18, "y")), Some("float8e4m3fnuz")),
        (floats().node(cast(10, "y")), None),
        (remainder(Type::I64), Some("2^53")),
        (remainder(Type::I32), None),
        (pool("ceil_mode"), Some("onnxruntime")),
        (pool("storage_order"), None),
        (dropout, Some("training")),
        (top(16), Some("threads")),
        (top(15), None),
    ] {
        match (&check(&graph.model()).unwrap().warnings[..], expected) {
            ([], None) => {}
            ([warning], Some(text)) if warning.contains(text) => {}
            (warnings, _) => panic!("expected {expected:?}, got {warnings:?}"),
        }
    }
}

#[test]
fn external_files_are_listed_once_and_confined() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("w.bin"), [0; 4]).unwrap();
    let list = |location| {
        let tensor = Tensor::without_data(Type::F32, &[1]).external(&[("location", location)]);
        let graph = Graph::new()
            .initializer("a", tensor.clone())
            .initializer("b", tensor);
        onnx::external_files(Source::from_bytes(&graph.model()), Some(folder.path()))
    };
    let real = folder.path().join("w.bin").canonicalize().unwrap();
    assert_eq!(list("w.bin").unwrap(), [real]);
    assert!(
        list("../w.bin")
            .unwrap_err()
            .to_string()
            .contains("outside")
    );
}

/// Each operator gets seeded operands and attributes, most of which make no sense for it.
#[test]
fn no_node_makes_the_check_panic() {
    const OPERATORS: &str = "AveragePool Cast Concat Conv ConvInteger ConvTranspose Div Dropout
        DynamicQuantizeLinear Expand Gather GatherElements GatherND GroupQueryAttention LSTM MatMulInteger
        MatMulIntegerToFloat MaxPool Mod NonMaxSuppression OneHot Pad QLinearConv Range ReduceSum Reshape
        Resize RoiAlign ScatterElements ScatterND Slice SoftmaxCrossEntropyLoss Split Tile TopK Unsqueeze";
    const NUMBERS: &str = "axis batch_dims ceil_mode do_rotary group ignore_index k to";
    const LISTS: &str = "axes dilations ends output_padding output_shape pads starts strides";
    let values = [
        0,
        1,
        1,
        1,
        2,
        2,
        3,
        -1,
        -2,
        i32::MAX.into(),
        i64::MAX,
        i64::MIN,
    ];
    let [operators, numbers, lists] =
        [OPERATORS, NUMBERS, LISTS].map(|words| Vec::from_iter(words.split_whitespace()));
    let rounds = std::env::var("ONNX_MUTATIONS").map_or(20_000, |rounds| rounds.parse().unwrap());
    let (mut rng, mut passed) = (Rng::new(3), 0);
    for _ in 0..rounds {
        let (mut graph, mut names) = (Graph::new().output("y"), Vec::new());
        let (usual_rank, most) = (rng.below(5), *rng.pick(&[3, 6, 10]));
        for name in &["a", "b", "c", "d", "e", "f", "g", "h", "i"][..rng.range(1..most)] {
            let rank = if rng.below(3) > 0 {
                usual_rank
            } else {
                rng.below(5)
            };
            let dims = Vec::from_iter((0..rank).map(|_| *rng.pick(&[0, 1, 1, 1, 2, 2, 3])));
            let count = dims.iter().product::<i64>();
            let integers = Vec::from_iter((0..count).map(|_| *rng.pick(&values)));
            graph = match rng.below(2) {
                0 => graph.initializer(name, Tensor::new(&dims, &integers)),
                _ => graph.input(name, *rng.pick(&[Type::F32, Type::U8, Type::I64]), &dims),
            };
            names.push(if rng.below(10) == 0 { "" } else { name });
        }
        let mut node = Node::new(
            rng.pick::<&str>(&operators),
            &names,
            &["y", "z"][..rng.range(1..3)],
        )
        .attr("kernel_shape", &[2, 1][..usual_rank.clamp(3, 4) - 2])
        .attr("num_heads", 1)
        .attr("kv_num_heads", 1);
        for _ in 0..rng.below(4) {
            let list = Vec::from_iter((0..rng.below(5)).map(|_| *rng.pick(&values)));
            node = match rng.below(5) {
                0 => node.attr("auto_pad", "SAME_UPPER"),
                1 | 2 => node.attr(rng.pick::<&str>(&numbers), *rng.pick(&values)),
                _ => node.attr(rng.pick::<&str>(&lists), &list[..]),
            };
        }
        passed += usize::from(rewritten(&graph.node(node).model()).is_ok());
    }
    assert!(
        (rounds / 50..rounds / 2).contains(&passed),
        "{passed} of {rounds} passed"
    );
}
