//! Two decoders whose logits are the sum, or the mean, of a table's rows for all tokens so far.

use testkit::Rng;
use testkit::onnx::{Graph, Node, Tensor, Type};

use super::generate;

const VOCABULARY: usize = 8;
/// Two heads of four elements.
const CACHE: [&str; 4] = ["batch", "2", "past", "4"];

/// Each token counts against itself, so that the history matters.
fn table() -> Vec<[f32; VOCABULARY]> {
    let mut rng = Rng::new(5);
    let mut row =
        |token| std::array::from_fn(|next| rng.below(1000) as f32 / 1e3 - f32::from(next == token));
    (0..VOCABULARY).map(&mut row).collect()
}

fn with_inputs() -> Graph {
    Graph::new()
        .symbolic_input("input_ids", Type::I64, &["batch", "new"])
        .symbolic_input("attention_mask", Type::I64, &["batch", "total"])
        .symbolic_input("past_key_values.0.value", Type::F32, &CACHE)
}

fn check(graph: Graph) {
    let (prompt, mut expected) = ([3, 1], vec![3, 1]);
    for _ in 0..6 {
        let score = |next: i64| -> f32 {
            expected
                .iter()
                .map(|&token| table()[token as usize][next as usize])
                .sum()
        };
        expected.extend((0..VOCABULARY as i64).max_by(|&a, &b| score(a).total_cmp(&score(b))));
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &file,
        graph.output("present.0.value").output("logits").model(),
    )
    .unwrap();
    assert_eq!(generate(file.path(), &prompt, 6).unwrap(), expected[2..]);
    let error = generate(file.path(), &[8], 7).unwrap_err().to_string();
    assert_eq!(error, "the model has 8 tokens, and 8 is not one");
}

#[test]
fn a_cache_that_grows_slides() {
    let join = Node::new(
        "Concat",
        &["past_key_values.0.value", "new"],
        &["present.0.value"],
    );
    check(
        with_inputs()
            .initializer("table", Tensor::new(&[8, 8], table().as_flattened()))
            .initializer("heads", Tensor::list(&[1, 2, 1, 4]))
            .op("Gather", &["table", "input_ids"], "row")
            .op("Reshape", &["row", "heads"], "new")
            .node(join.attr("axis", 2))
            .node(Node::new("Cast", &["attention_mask"], &["weights"]).attr("to", Type::F32))
            .op("MatMul", &["weights", "present.0.value"], "logits"),
    );
}

#[test]
fn group_query_attention_keeps_its_cache_in_place() {
    // With queries and keys of zeros, every token gets the same attention.
    let packed = Vec::from_iter(table().into_iter().map(|row| [[0.; 8], [0.; 8], row]));
    let caches = ["past_key_values.0.key", "past_key_values.0.value"];
    let attend = Node::new(
        "GroupQueryAttention",
        &["qkv", "", "", caches[0], caches[1], "last", "length"],
        &["logits", "present.0.key", "present.0.value"],
    );
    check(
        with_inputs()
            .symbolic_input(caches[0], Type::F32, &CACHE)
            .initializer(
                "table",
                Tensor::new(&[8, 24], packed.as_flattened().as_flattened()),
            )
            .initializer("axis", Tensor::list(&[1]))
            .initializer("one", Tensor::new(&[1], &[1_i32]))
            .op("Gather", &["table", "input_ids"], "qkv")
            .node(Node::new("ReduceSum", &["attention_mask", "axis"], &["sum"]).attr("keepdims", 0))
            .node(Node::new("Cast", &["sum"], &["length"]).attr("to", Type::I32))
            .op("Sub", &["length", "one"], "last")
            .node(attend.attr("num_heads", 2).attr("kv_num_heads", 2))
            .output("present.0.key"),
    );
}
