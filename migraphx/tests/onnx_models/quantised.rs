//! Quantised operators give ONNX's values. Each test also shows that MIGraphX alone does not.

use migraphx::{Argument, OnnxOptions, Program, Target};
use testkit::Rng;
use testkit::onnx::{Graph, Node, Tensor, Type};

use crate::support::*;

/// Seeded bytes of either type, as a tensor and as numbers.
fn bytes(rng: &mut Rng, element: Type, dims: &[i64]) -> (Tensor, Vec<f64>) {
    let count = dims.iter().product::<i64>();
    let raw: Vec<u8> = (0..count).map(|_| rng.next_u64() as u8).collect();
    let number = |&byte: &u8| match element {
        Type::I8 => f64::from(byte as i8),
        _ => f64::from(byte),
    };
    let tensor = Tensor::without_data(element, dims).raw_data(&raw);
    (tensor, raw.iter().map(number).collect())
}

fn product_of_an_input() -> Graph {
    Graph::new()
        .input("a", Type::U8, &[1, 2])
        .initializer("b", Tensor::new(&[2, 1], &[1i8, 1]))
        .initializer("zero", Tensor::scalar(10u8))
        .op("MatMulInteger", &["a", "b", "zero"], "y")
        .output("y")
}

#[test]
fn a_zero_point_is_not_subtracted_in_int8() {
    let a = Argument::from_slice(&[1, 2], &[255u8, 200]).unwrap();
    let product = |program: Program| eval_on(program, Target::Ref, &[("a", &a)]);
    assert_eq!(product(parse(&product_of_an_input()).unwrap()), [435.]);
    assert_eq!(product(parse_bare(&product_of_an_input()).unwrap()), [-77.]);
}

/// The sums pass 2^24, above which a product in `f32` is not exact.
#[test]
fn an_integer_product_is_exact_on_the_gpu() {
    const WIDTH: usize = 601;
    let graph = Graph::new()
        .input("a", Type::U8, &[1, WIDTH as i64])
        .input("zero", Type::U8, &[])
        .initializer("b", Tensor::new(&[WIDTH as i64, 1], &[127i8; WIDTH]))
        .initializer("other", Tensor::scalar(-128i8))
        .op("MatMulInteger", &["a", "b", "zero", "other"], "y")
        .output("y");
    let a = Argument::from_slice(&[1, WIDTH], &[255u8; WIDTH]).unwrap();
    let inputs = [("a", &a), ("zero", &Argument::scalar(10u8))];
    let product = eval_on(parse(&graph).unwrap(), Target::Gpu, &inputs);
    assert_eq!(product, [245. * 255. * WIDTH as f64]);
}

#[test]
fn seeded_integer_products_follow_the_definition() {
    let (mut rng, mut wrong_when_bare) = (Rng::new(17), 0);
    for case in 0..120 {
        let [batch, rows, width, columns] = [(); 4].map(|()| rng.range(1..4));
        let [b, m, k, n] = [batch, rows, width, columns].map(|length| length as i64);
        let left_dims = rng.pick(&[vec![k], vec![m, k], vec![b, m, k]]).clone();
        let right_dims = rng.pick(&[vec![k], vec![k, n], vec![b, k, n]]).clone();
        let rows = if left_dims.len() > 1 { rows } else { 1 };
        let columns = if right_dims.len() > 1 { columns } else { 1 };
        let mut graph = Graph::new().output("y");
        let mut names = vec!["a", "b", "", ""];
        let [(left, left_zero), (right, right_zero)] = [
            (0, &left_dims, "a_zero", rows),
            (1, &right_dims, "b_zero", columns),
        ]
        .map(|(operand, dims, zero_name, count)| {
            let element = *rng.pick(&[Type::U8, Type::I8]);
            let (tensor, values) = bytes(&mut rng, element, dims);
            graph = graph.clone().initializer(names[operand], tensor);
            let choices = [None, Some(vec![]), Some(vec![count as i64])];
            let Some(zero_dims) = rng.pick(&choices) else {
                return (values, vec![0.]);
            };
            let (tensor, zeros) = bytes(&mut rng, element, zero_dims);
            graph = graph.clone().initializer(zero_name, tensor);
            names[operand + 2] = zero_name;
            (values, zeros)
        });
        while names.last() == Some(&"") {
            names.pop();
        }
        let graph = graph.op("MatMulInteger", &names, "y");

        let is_batched = left_dims.len() == 3 || right_dims.len() == 3;
        let at = |values: &[f64], index: usize| values[index % values.len()];
        let element = |index: usize| {
            let (matrix, row, column) = (
                index / columns / rows,
                index / columns % rows,
                index % columns,
            );
            let term = |inner| {
                (at(&left, (matrix * rows + row) * width + inner) - at(&left_zero, row))
                    * (at(&right, (matrix * width + inner) * columns + column)
                        - at(&right_zero, column))
            };
            (0..width).map(term).sum::<f64>()
        };
        let count = rows * columns * if is_batched { batch } else { 1 };
        let expected: Vec<f64> = (0..count).map(element).collect();
        assert_eq!(values(parse(&graph)), expected, "case {case}");
        if !names.contains(&"") {
            let bare = parse_bare(&graph).and_then(run);
            wrong_when_bare +=
                bare.is_ok_and(|results| results[0].to_f64_vec().unwrap() != expected) as u32;
        }
    }
    assert!(wrong_when_bare > 20, "{wrong_when_bare}");
}

#[test]
fn an_unsigned_convolution_without_a_zero_point_has_zero() {
    let graph = Graph::new()
        .initializer("x", Tensor::new(&[1, 1, 1, 3], &[2u8, 3, 250]))
        .initializer("w", Tensor::new(&[1, 1, 1, 2], &[1u8, 200]))
        .initializer("zero", Tensor::scalar(1u8))
        .output("y");
    let with = |inputs| {
        graph
            .clone()
            .node(node("ConvInteger", inputs).attr("pads", [0, 1, 0, 0]))
    };
    is_repaired(&with(&["x", "w", "zero"]), &[200., 401., 49_802.]);
    is_repaired(&with(&["x", "w"]), &[400., 602., 50_003.]);
}

#[test]
fn the_bias_of_a_quantised_convolution_is_scaled() {
    let graph = Graph::new()
        .initializer("x", Tensor::new(&[1, 1, 1, 2], &[12u8, 20]))
        .initializer("x_scale", Tensor::scalar(0.5f32))
        .initializer("x_zero", Tensor::scalar(10u8))
        .initializer("w", Tensor::new(&[2, 1, 1, 1], &[4i8, -2]))
        .initializer("w_scale", Tensor::new(&[2], &[0.25f32, 1.]))
        .initializer("w_zero", Tensor::scalar(0i8))
        .initializer("y_scale", Tensor::scalar(1f32))
        .initializer("y_zero", Tensor::scalar(100u8))
        .initializer("bias", Tensor::new(&[2], &[80i32, 6]))
        .output("y");
    let inputs = "x x_scale x_zero w w_scale w_zero y_scale y_zero bias";
    let graph = graph.op("QLinearConv", &Vec::from_iter(inputs.split(' ')), "y");
    is_repaired(&graph, &[111., 115., 101., 93.]);
}

#[test]
fn a_scaled_product_adds_its_bias_and_keeps_a_zero_point_of_128() {
    let graph = Graph::new()
        .initializer("a", Tensor::new(&[1, 2], &[130u8, 120]))
        .initializer("b", Tensor::new(&[2, 2], &[1i8, 2, 3, 4]))
        .initializer("a_scale", Tensor::scalar(0.5f32))
        .initializer("b_scale", Tensor::new(&[2], &[1f32, 2.]))
        .initializer("a_zero", Tensor::scalar(128u8))
        .initializer("b_zero", Tensor::new(&[2], &[1i8, 0]))
        .initializer("bias", Tensor::new(&[2], &[100f32, 200.]))
        .output("y");
    let inputs = ["a", "b", "a_scale", "b_scale", "a_zero", "b_zero", "bias"];
    is_repaired(
        &graph.op("MatMulIntegerToFloat", &inputs, "y"),
        &[92., 172.],
    );
}

#[test]
fn a_dynamic_scale_is_a_scalar() {
    let graph = with_x(&[2, 3]).node(Node::new(
        "DynamicQuantizeLinear",
        &["x"],
        &["q", "y", "zero"],
    ));
    let lengths = |program: Program| program.output_shapes()[0].lengths().to_vec();
    assert_eq!(lengths(parse(&graph).unwrap()), [1]);
    assert_eq!(lengths(parse_bare(&graph).unwrap()), [1, 1]);
}

#[test]
fn a_rewritten_model_finds_its_external_data_and_keeps_its_subgraphs() {
    let folder = tempfile::TempDir::with_prefix("modèles int8 ").unwrap();
    std::fs::write(folder.path().join("b.bin"), [1, 1]).unwrap();
    let weights = Tensor::without_data(Type::I8, &[2, 1]).external(&[("location", "b.bin")]);
    let side = |name, zero| {
        Graph::new()
            .op("MatMulInteger", &["a", "b", zero], name)
            .output(name)
    };
    let graph = Graph::new()
        .input("c", Type::BOOL, &[])
        .initializer("a", Tensor::new(&[1, 2], &[255u8, 200]))
        .initializer("b", weights)
        .initializer("ten", Tensor::scalar(10u8))
        .initializer("one", Tensor::scalar(1u8))
        .node(branch("y", "c", side("t", "ten"), side("e", "one")))
        .output("y");
    let path = folder.path().join("model.onnx");
    std::fs::write(&path, graph.model()).unwrap();
    for (condition, expected) in [(true, 435.), (false, 453.)] {
        let program = Program::parse_onnx_with(&path, &OnnxOptions::new()).unwrap();
        let inputs = [("c", &Argument::scalar(condition))];
        assert_eq!(eval_on(program, Target::Ref, &inputs), [expected]);
    }
}
