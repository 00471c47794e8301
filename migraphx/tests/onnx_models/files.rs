//! Files that are not models, and options that do not fit a model.

use std::fs::{self, File};

use migraphx::{ErrorKind, OnnxOptions, OnnxSignature, Program};
use testkit::onnx::{Graph, Message, Type};

use crate::support::*;

#[test]
fn files_that_are_not_models_are_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("un modèle.onnx");
    let whole = holding(ones(&[100])).model();
    let cases: [(&[u8], &str); 5] = [
        (b"", "it is empty"),
        (LFS_POINTER.as_bytes(), "git lfs pull"),
        (b"<!DOCTYPE html><title>404</title>", "another format"),
        (&whole[..200], "cut short"),
        (&whole[..2], "it has no graph"),
    ];
    for (bytes, text) in cases {
        fs::write(&path, bytes).unwrap();
        assert_invalid(Program::parse_onnx(&path), text);
        assert_invalid(Program::parse_onnx(&path), "un modèle.onnx");
        assert_invalid(Program::parse_onnx_buffer(bytes, &OnnxOptions::new()), text);
    }
    File::create(&path).unwrap().set_len(1 << 31).unwrap();
    assert_invalid(Program::parse_onnx(&path), "2 GiB");
    assert_error(
        Program::parse_onnx(folder.path()),
        ErrorKind::Io,
        "not a regular file",
    );
    assert_error(
        Program::parse_onnx(folder.path().join("absent")),
        ErrorKind::Io,
        "absent",
    );

    fs::write(&path, whole).unwrap();
    assert_eq!(values(Program::parse_onnx(&path)), [1.; 100]);
}

#[test]
fn a_graph_in_two_parts_is_checked_as_the_one_that_protobuf_makes_of_them() {
    let mut model = holding(ones(&[2])).model();
    let short = testkit::onnx::Tensor::new(&[9], &[1f32]).named("late");
    model.extend(
        Message::new()
            .bytes(7, Message::new().bytes(5, short))
            .as_ref(),
    );
    assert_invalid(
        Program::parse_onnx_buffer(&model, &OnnxOptions::new()),
        "\"late\"",
    );
}

#[test]
fn given_lengths_must_fit_an_input() {
    let model = Graph::new()
        .symbolic_input("x", Type::F32, &["batch", "2"])
        .op("Relu", &["x"], "y")
        .output("y")
        .model();
    let with = |name, lengths: &[usize]| {
        Program::parse_onnx_buffer(&model, &OnnxOptions::new().input_lengths(name, lengths))
    };
    assert_eq!(
        with("x", &[3, 2]).unwrap().output_shapes()[0].lengths(),
        [3, 2]
    );
    assert_invalid(with("X", &[3, 2]), "its inputs are [\"x\"]");
    assert_invalid(with("x", &[6]), "which has 2");
    assert_invalid(with("x", &[1 << 62, 4]), "past the limit");
}

#[test]
fn a_signature_keeps_the_models_order_and_leaves_out_initializers() {
    let graph = with_x(&[1])
        .input("w", Type::F32, &[1])
        .input("a", Type::F32, &[1])
        .initializer("w", ones(&[1]))
        .output("b");
    let signature = OnnxSignature::from_bytes(&graph.model()).unwrap();
    assert_eq!(signature.inputs(), ["x", "a"]);
    assert_eq!(signature.outputs(), ["y", "b"]);
}
