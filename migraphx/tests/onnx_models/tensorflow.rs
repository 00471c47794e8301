//! The same kinds of damage in a TensorFlow graph. The field numbers are those of `graph.proto`.

use migraphx::{Program, Result, TfOptions};
use testkit::onnx::Message;

use crate::support::*;

fn identity(name: &str, operand: &str) -> Message {
    Message::new()
        .bytes(1, name)
        .bytes(2, "Identity")
        .bytes(3, operand)
}

/// A graph whose output is a `float` constant of this length, with the data fields given.
fn constant(length: i64, data: Message) -> Message {
    let shape = Message::new().bytes(2, Message::new().int(1, length));
    let value = Message::new().bytes(8, data.int(1, 1).bytes(2, shape));
    let node = Message::new()
        .bytes(1, "w")
        .bytes(2, "Const")
        .bytes(5, Message::new().bytes(1, "value").bytes(2, value));
    Message::new().bytes(1, node).bytes(1, identity("y", "w:0"))
}

fn load(graph: impl AsRef<[u8]>) -> Result<Program> {
    Program::parse_tf_buffer(graph.as_ref(), &TfOptions::new())
}

#[test]
fn files_that_are_not_graphs_are_refused() {
    assert_invalid(load(""), "it is empty");
    assert_invalid(load(LFS_POINTER), "git lfs pull");
    let whole = constant(1, Message::new().float(5, 1.));
    assert!(
        (0..whole.as_ref().len())
            .all(|length| load(&whole.as_ref()[..length]).and_then(run).is_err())
    );
}

#[test]
fn tensors_must_have_their_data() {
    let content = Message::new().bytes(4, bytemuck::cast_slice(&[1f32, 2.]));
    assert_eq!(values(load(constant(2, content.clone()))), [1., 2.]);
    assert_invalid(load(constant(1 << 24, content.clone())), "it holds 8 bytes");
    assert_invalid(load(constant(-2, content)), "negative");
    assert_eq!(
        values(load(constant(3, Message::new().float(5, 7.)))),
        [7.; 3]
    );
    assert_invalid(
        load(constant(1, Message::new().float(5, 1.).float(5, 2.))),
        "it holds 2 values",
    );
}

#[test]
fn nodes_must_have_operands_and_form_no_cycle() {
    assert_invalid(
        load(
            Message::new()
                .bytes(1, identity("a", "b"))
                .bytes(1, identity("b", "a")),
        ),
        "cycle",
    );
    assert_invalid(
        load(Message::new().bytes(1, identity("a", "^b"))),
        "no operands",
    );
}
