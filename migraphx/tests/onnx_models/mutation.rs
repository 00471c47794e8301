//! Every truncation, and seeded damage, of small models gives a result or an error.

use migraphx::{OnnxOptions, Program};
use testkit::Rng;
use testkit::onnx::{Graph, Node, Tensor, Type};

use crate::support::*;

fn models() -> [Vec<u8>; 3] {
    let image = with_x(&[1, 1, 4, 4])
        .initializer("w", ones(&[2, 1, 2, 2]))
        .initializer(
            "shape",
            Tensor::without_data(Type::I64, &[2]).int64_data(&[2, -1]),
        )
        .node(
            Node::new("Conv", &["x", "w"], &["c"])
                .attr("strides", [2, 2])
                .attr("pads", [1; 4]),
        )
        .node(Node::new("MaxPool", &["c"], &["p"]).attr("kernel_shape", [2, 2]))
        .op("Reshape", &["p", "shape"], "r")
        .node(node("Softmax", &["r"]).attr("axis", 1));
    let text = Graph::new()
        .input("ids", Type::I64, &[1, 3])
        .initializer("table", ones(&[5, 4]))
        .node(Node::new("Constant", &[], &["k"]).attr("value", Tensor::list(&[2])))
        .op("Gather", &["table", "ids"], "e")
        .node(Node::new("Transpose", &["e"], &["t"]).attr("perm", [0, 2, 1]))
        .op("MatMul", &["e", "t"], "m")
        .node(Node::new("TopK", &["m", "k"], &["y", "i"]))
        .output("y")
        .output("i");
    let side = |operator, name| Graph::new().op(operator, &["x"], name).output(name);
    let control = with_x(&[2])
        .input("c", Type::BOOL, &[])
        .initializer("n", Tensor::scalar(2i64))
        .node(branch("b", "c", side("Neg", "t"), side("Abs", "e")))
        .node(counted_loop(
            "n",
            Graph::new().op("Gather", &["b", "counter"], "step"),
        ));
    [image.model(), text.model(), control.model()]
}

fn runs(model: &[u8]) -> bool {
    Program::parse_onnx_buffer(model, &OnnxOptions::new())
        .and_then(run)
        .is_ok()
}

#[test]
fn every_truncation_gives_a_result_or_an_error() {
    for model in models() {
        let lengths: Vec<usize> = (0..=model.len())
            .filter(|&length| runs(&model[..length]))
            .collect();
        // All that can be cut from a whole model is its last field, the 4 bytes of the opset.
        assert_eq!(lengths, [model.len() - 4, model.len()]);
    }
}

/// `ONNX_MUTATIONS` sets the number of rounds, for a longer search.
#[test]
fn damage_gives_a_result_or_an_error() {
    let rounds = std::env::var("ONNX_MUTATIONS").map_or(3000, |rounds| rounds.parse().unwrap());
    let (models, mut rng) = (models(), Rng::new(6));
    let mut survivors = 0;
    for _ in 0..rounds {
        let mut model = rng.pick(&models).clone();
        for _ in 0..rng.range(1..3) {
            let place = rng.below(model.len());
            model[place] = match rng.below(3) {
                0 => model[place] ^ 1 << rng.below(8),
                1 => rng.below(8) as u8,
                _ => *rng.pick(&model),
            };
        }
        survivors += usize::from(runs(&model));
    }
    assert!(
        (rounds / 100..rounds / 2).contains(&survivors),
        "{survivors} of {rounds} ran"
    );
}
