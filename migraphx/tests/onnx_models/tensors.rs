//! Tensors whose data does not fit their dimensions, and tensors in files of their own.

use migraphx::{Argument, DataType, ErrorKind, OnnxOptions, Program, Shape};
use testkit::onnx::{Graph, Message, Tensor, Type};

use crate::support::*;

#[test]
fn data_of_the_wrong_length_is_refused_in_every_encoding() {
    let encodings: [fn(usize) -> Tensor; 6] = [
        |count| Tensor::new(&[3], &vec![1f32; count]),
        |count| Tensor::new(&[3], &vec![1i64; count]),
        |count| Tensor::without_data(Type::F32, &[3]).float_data(&vec![1.; count]),
        |count| Tensor::without_data(Type::I64, &[3]).int64_data(&vec![1; count]),
        |count| Tensor::without_data(Type::I8, &[3]).int32_data(&vec![1; count]),
        |count| Tensor::without_data(Type::F16, &[3]).int32_data(&vec![0x3c00; count]),
    ];
    for encode in encodings {
        assert_eq!(values(parse(&holding(encode(3)))), [1.; 3]);
        assert_eq!(
            Argument::from_onnx_bytes(encode(3).as_ref())
                .unwrap()
                .to_f64_vec()
                .unwrap(),
            [1.; 3]
        );
        for count in [0, 2, 4] {
            assert_refused(&holding(encode(count)), "the tensor \"w\": it holds");
            assert_error(
                Argument::from_onnx_bytes(encode(count).as_ref()),
                ErrorKind::InvalidFile,
                "it holds",
            );
        }
    }
    assert_refused(
        &holding(Tensor::without_data(Type::F32, &[1]).int64_data(&[1])),
        "it holds 0 values",
    );
}

#[test]
fn tensors_in_attributes_and_subgraphs_are_checked() {
    let short = || Tensor::new(&[1 << 24], &[1f32]);
    assert_refused(
        &Graph::new()
            .node(node("Constant", &[]).attr("value", short()))
            .output("y"),
        "it holds 4 bytes",
    );
    let inner = |name, tensor| Graph::new().initializer(name, tensor).output(name);
    let choice = branch("y", "c", inner("a", ones(&[1])), inner("b", short()));
    assert_refused(
        &Graph::new()
            .input("c", Type::BOOL, &[])
            .node(choice)
            .output("y"),
        "\"b\": it holds 4 bytes",
    );
}

/// MIGraphX makes an empty constant of such a value. `TopK` then takes its `k` from whatever lies
/// in the heap, and sorts that many elements.
#[test]
fn a_constant_holds_what_its_type_says() {
    const TENSOR: i64 = 4;
    let top = |attributes: &[(&str, i64)]| {
        let start = Message::new().bytes(2, "k").bytes(4, "Constant");
        let constant = attributes.iter().fold(start, |node, &(name, kind)| {
            let attribute = Message::new().bytes(1, name).int(20, kind);
            node.bytes(5, attribute.bytes(5, Tensor::list(&[2])))
        });
        let rest = with_x(&[3]).op("TopK", &["x", "k"], "y").model();
        let first = Message::new().bytes(7, Message::new().bytes(1, constant));
        Program::parse_onnx_buffer(&[first.as_ref(), &rest].concat(), &OnnxOptions::new())
    };
    assert_eq!(values(top(&[("value", TENSOR)])).len(), 2);
    for kind in (0..16).filter(|&kind| kind != TENSOR) {
        assert_invalid(top(&[("value", kind)]), "the Constant node");
        assert_invalid(
            top(&[("value", kind), ("value_like", TENSOR)]),
            "the Constant node",
        );
    }
}

#[test]
fn absurd_dimensions_and_types_are_refused() {
    let empty = |element, dims: &[i64]| holding(Tensor::without_data(element, dims).raw_data(&[]));
    assert_refused(&empty(Type::F32, &[1 << 62, 4]), "past the limit");
    assert_refused(&empty(Type::F32, &[1 << 40, 0, 1 << 40]), "past the limit");
    assert_refused(&empty(Type::F32, &[-1, -1]), "negative");
    assert_refused(&empty(Type::F32, &[1; 33]), "33 dimensions");
    assert_refused(&empty(Type(14), &[0]), "complex");
    assert_refused(&empty(Type(22), &[]), "4-bit");
    assert_refused(
        &with_x(&[1 << 32]).op("Relu", &["x"], "y"),
        "past the limit",
    );
    assert_refused(
        &with_x(&[1 << 30; 3]).op("Relu", &["x"], "y"),
        "past the limit",
    );
}

#[test]
fn a_tensor_file_reads_as_an_argument() {
    let read = |tensor: &dyn AsRef<[u8]>| Argument::from_onnx_bytes(tensor.as_ref()).unwrap();
    assert_eq!(
        read(&Tensor::new(&[1, 2], &[1.5f64, -2.])),
        Argument::from_slice(&[1, 2], &[1.5f64, -2.]).unwrap()
    );
    assert_eq!(
        *read(&Tensor::scalar(true)).shape(),
        Shape::scalar(DataType::Bool).unwrap()
    );
    assert_eq!(
        read(&Tensor::new::<f32>(&[2, 0], &[])).shape().lengths(),
        [2, 0]
    );
    assert_eq!(
        read(&Tensor::without_data(Type::I8, &[2]).int32_data(&[-128, 127]))
            .to_vec::<i8>()
            .unwrap(),
        [-128, 127]
    );

    let many: Vec<f32> = (0..5000u16).map(f32::from).collect();
    let packed = Message::new()
        .int(1, 5000)
        .int(2, 1)
        .bytes(4, bytemuck::cast_slice(&many));
    assert_eq!(read(&packed).to_vec::<f32>().unwrap(), many);
}
