//! Two decoders whose logits are the sum, or the mean, of a table's rows for all tokens so far.

use testkit::Rng;
use testkit::onnx::{Graph, Node, Tensor, Type};

use super::{Decoder, generate};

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

fn saved(graph: Graph) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    let model = graph.output("present.0.value").output("logits").model();
    std::fs::write(&file, model).unwrap();
    file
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
    let file = saved(graph);
    assert_eq!(generate(file.path(), &prompt, 6).unwrap(), expected[2..]);
    let error = generate(file.path(), &[8], 7).unwrap_err().to_string();
    assert_eq!(error, "the model has 8 tokens, and 8 is not one");
}

fn sliding() -> Graph {
    let join = Node::new(
        "Concat",
        &["past_key_values.0.value", "new"],
        &["present.0.value"],
    );
    with_inputs()
        .initializer("table", Tensor::new(&[8, 8], table().as_flattened()))
        .initializer("heads", Tensor::list(&[1, 2, 1, 4]))
        .op("Gather", &["table", "input_ids"], "row")
        .op("Reshape", &["row", "heads"], "new")
        .node(join.attr("axis", 2))
        .node(Node::new("Cast", &["attention_mask"], &["weights"]).attr("to", Type::F32))
        .op("MatMul", &["weights", "present.0.value"], "logits")
}

fn attending() -> Graph {
    // With queries and keys of zeros, every token gets the same attention.
    let packed = Vec::from_iter(table().into_iter().map(|row| [[0.; 8], [0.; 8], row]));
    let caches = ["past_key_values.0.key", "past_key_values.0.value"];
    let attend = Node::new(
        "GroupQueryAttention",
        &["qkv", "", "", caches[0], caches[1], "last", "length"],
        &["logits", "present.0.key", "present.0.value"],
    );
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
        .output("present.0.key")
}

#[test]
fn a_cache_that_grows_slides() {
    check(sliding());
}

#[test]
fn group_query_attention_keeps_its_cache_in_place() {
    check(attending());
}

/// The bytes that one step copies with a cache of `room` tokens, by HIP's own log of its calls.
fn bytes_copied(graph: Graph, room: usize) -> usize {
    const MARKER: &str = "<counted>";
    let output = testkit::isolated_output(&[("AMD_LOG_LEVEL", "3"), ("AMD_LOG_MASK", "1")], || {
        let mut decoder = Decoder::new(saved(graph).path(), room).unwrap();
        decoder.step(3, 0).unwrap();
        eprintln!("{MARKER}");
        decoder.step(1, 1).unwrap();
        eprintln!("{MARKER}");
    });
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{log}");
    // An entry reads `... hipMemcpyAsync ( to, from, bytes, ... )`.
    let lines = log.split(MARKER).nth(1).unwrap().lines();
    let copies = lines.filter_map(|line| line.split_once("hipMemcpy")?.1.split_once(" ( "));
    let bytes = |(_, arguments): (&str, &str)| {
        let third = arguments.split([',', ')']).nth(2).unwrap();
        third.trim().parse::<usize>().unwrap()
    };
    copies.map(bytes).sum()
}

/// A token and its place in the mask go in, and the logits come out.
const FIXED_BYTES: usize = 2 * size_of::<i64>() + VOCABULARY * size_of::<f32>();

#[test]
fn a_step_of_group_query_attention_copies_no_cache() {
    assert_eq!(bytes_copied(attending(), 512), FIXED_BYTES);
}

#[test]
fn a_step_that_slides_copies_its_cache() {
    let cache = 2 * 8 * 4 * size_of::<f32>();
    assert_eq!(bytes_copied(sliding(), 8), FIXED_BYTES + cache);
}
