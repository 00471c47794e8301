//! Symbolic dimensions, and what a model says of itself.

use migraphx::{DataType, OnnxDimension, OnnxOptions, OnnxSignature, Program, Result};
use testkit::onnx::{Graph, Message, Node, Tensor, Type};

use crate::support::*;

fn decoder() -> Graph {
    Graph::new()
        .symbolic_input("ids", Type::I64, &["batch", "tokens"])
        .symbolic_input("past", Type::F32, &["batch", "past", "2"])
        .symbolic_input("mask", Type::I64, &["batch", "past + tokens"])
        .output("ids")
        .output("past")
        .output("mask")
}

fn with(graph: &Graph, options: OnnxOptions) -> Result<Program> {
    Program::parse_onnx_buffer(&graph.model(), &options)
}

fn shapes(options: OnnxOptions) -> String {
    let program = with(&decoder(), options).unwrap();
    Vec::from_iter(program.output_shapes().iter().map(ToString::to_string)).join(" ")
}

#[test]
fn a_symbol_is_set_once_for_all_inputs() {
    let batch = || OnnxOptions::new().dimension("batch", 2);
    assert_eq!(shapes(batch()), "i64[2, 1] f32[2, 1, 2] i64[2, 1]");
    let all = || batch().dimension("past", 0).dimension("tokens", 3);
    assert_eq!(shapes(all()), "i64[2, 3] f32[2, 0, 2] i64[2, 3]");
    assert_eq!(
        shapes(all().input_lengths("ids", &[7, 7])),
        "i64[7, 7] f32[2, 0, 2] i64[2, 3]"
    );
    assert_eq!(
        shapes(batch().default_dimension(5)),
        "i64[2, 5] f32[2, 5, 2] i64[2, 5]"
    );
    assert_eq!(
        shapes(batch().dimension("tokens", 1..=4).dimension("past", 3)),
        "i64[2, 1..=4] f32[2, 3, 2] i64[2, 4..=7]"
    );
    assert_invalid(
        with(&decoder(), OnnxOptions::new().dimension("Batch", 2)),
        r#"{"batch", "past", "past + tokens", "tokens"}"#,
    );
}

#[test]
fn an_error_names_the_symbols_that_became_1() {
    let graph = decoder()
        .initializer("second", Tensor::list(&[1]))
        .node(Node::new("Gather", &["past", "second"], &["y"]).attr("axis", 1));
    let options = OnnxOptions::new()
        .dimension("batch", 1)
        .input_lengths("mask", &[1, 2]);
    assert_invalid(
        with(&graph, options.clone()),
        r#"dimensions {"past", "tokens"} became 1"#,
    );
    with(&graph, options.dimension("past", 2)).unwrap();
    let error = with(&graph, OnnxOptions::new().default_dimension(1)).unwrap_err();
    assert!(!error.to_string().contains("became 1"), "{error}");
}

#[test]
fn a_node_that_needs_fixed_lengths_is_named() {
    for place in 0..5 {
        let link = |graph: Graph, index: usize| {
            let operator = if index == place { "Hardmax" } else { "Relu" };
            graph.op(operator, &[&index.to_string()], &(index + 1).to_string())
        };
        let start = Graph::new().symbolic_input("0", Type::F32, &["batch", "2"]);
        let graph = (0..5).fold(start, link).output("5");
        let dynamic = || with(&graph, OnnxOptions::new().dimension("batch", 1..=4));
        assert_invalid(
            dynamic(),
            &format!("the Hardmax node that makes \"{}\"", place + 1),
        );
        assert_invalid(dynamic(), "a program for each length");
    }
}

#[test]
fn a_signature_has_types_dimensions_and_metadata() {
    let property = Message::new().bytes(1, "labels").bytes(2, "chat, café");
    let header = Message::new()
        .bytes(2, "exporter")
        .bytes(3, "2.1")
        .int(5, 7);
    let model = [&decoder().model(), header.bytes(14, property).as_ref()].concat();
    let signature = OnnxSignature::from_bytes(&model).unwrap();

    let past = &signature.input_values()[1];
    assert_eq!(
        (past.name(), past.data_type()),
        ("past", Some(DataType::F32))
    );
    let symbol = |name: &str| OnnxDimension::Symbol(name.into());
    let dimensions = [symbol("batch"), symbol("past"), OnnxDimension::Fixed(2)];
    assert_eq!(past.dimensions(), Some(&dimensions[..]));
    let mask = &signature.output_values()[2];
    assert_eq!(
        (mask.name(), mask.data_type(), mask.dimensions()),
        ("mask", None, None)
    );

    let metadata = signature.metadata();
    assert_eq!(
        (&*metadata.producer, &*metadata.producer_version),
        ("exporter", "2.1")
    );
    assert_eq!((metadata.version, metadata.opsets[""]), (7, 18));
    assert_eq!(metadata.properties["labels"], "chat, café");
}

#[test]
fn symbols_apply_without_the_check_too() {
    // SAFETY: the model only hands its inputs on.
    let options = unsafe { OnnxOptions::new().dimension("batch", 3).unchecked() };
    assert_eq!(shapes(options), "i64[3, 1] f32[3, 1, 2] i64[3, 1]");
}
