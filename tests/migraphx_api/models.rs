//! The models that upstream's gen_onnx.py and gen_tf_pb.py make, under the same names.

use testkit::onnx::{Graph, Message, Node, Tensor, Type};

fn conv_relu_maxpool(inputs: Graph) -> Vec<u8> {
    let conv = Node::new("Conv", &["0", "1", "2"], &["3"])
        .attr("dilations", [1, 1])
        .attr("strides", [1, 1])
        .attr("pads", [0; 4]);
    let pool = Node::new("MaxPool", &["4"], &["5"])
        .attr("pads", [0; 4])
        .attr("strides", [2, 2])
        .attr("kernel_shape", [2, 2]);
    inputs
        .node(conv)
        .op("Relu", &["3"], "4")
        .node(pool)
        .output("5")
        .model()
}

pub(crate) fn conv_relu_maxpool_test() -> Vec<u8> {
    let image = Graph::new().input("0", Type::F32, &[1, 3, 32, 32]);
    conv_relu_maxpool(
        image
            .input("1", Type::F32, &[1, 3, 5, 5])
            .input("2", Type::F32, &[1]),
    )
}

/// Upstream's has no generator. This one keeps a filter of ones and a bias of 2 in `weights.bin`.
pub(crate) fn external_data_test() -> (Vec<u8>, Vec<u8>) {
    let place = |offset, length| {
        [
            ("location", "weights.bin"),
            ("offset", offset),
            ("length", length),
        ]
    };
    let graph = Graph::new()
        .input("0", Type::F32, &[1, 3, 32, 32])
        .initializer(
            "1",
            Tensor::without_data(Type::F32, &[1, 3, 5, 5]).external(&place("0", "300")),
        )
        .initializer(
            "2",
            Tensor::without_data(Type::F32, &[1]).external(&place("300", "4")),
        );
    let weights = [1_f32; 75]
        .into_iter()
        .chain([2.])
        .flat_map(f32::to_le_bytes);
    (conv_relu_maxpool(graph), weights.collect())
}

pub(crate) fn gemm_test() -> Vec<u8> {
    Graph::new()
        .input("A", Type::F32, &[8, 6])
        .input("B", Type::F32, &[8, 7])
        .input("C", Type::F32, &[6, 7])
        .node(
            Node::new("Gemm", &["A", "B", "C"], &["Y"])
                .attr("alpha", 0.5)
                .attr("beta", 0.8)
                .attr("transA", 1),
        )
        .output("Y")
        .model()
}

pub(crate) fn constant_fill_test() -> Vec<u8> {
    let fill = Node::new("ConstantFill", &[], &["value"])
        .attr("dtype", 1)
        .attr("value", 1.0);
    Graph::new()
        .node(fill.attr("shape", [2, 3]).attr("input_as_shape", 0))
        .output("value")
        .model()
}

pub(crate) fn implicit_add_bcast_test() -> Vec<u8> {
    let inputs =
        Graph::new()
            .input("0", Type::F32, &[2, 3, 4, 5])
            .input("1", Type::F32, &[3, 4, 1]);
    inputs.op("Add", &["0", "1"], "2").output("2").model()
}

fn loop_model(graph: Graph, loop_inputs: &[&str], dims: &[i64]) -> Vec<u8> {
    let body = Graph::new()
        .input("iteration_num", Type::I64, dims)
        .input("keep_going_inp", Type::BOOL, dims)
        .input("b_in", Type::F32, dims)
        .op("Add", &["a", "b_in"], "my_local")
        .op("Sub", &["a", "b_in"], "a_sub_b_in")
        .op("Greater", &["my_local", "a_sub_b_in"], "keep_going")
        .op("Add", &["a_sub_b_in", "a_sub_b_in"], "user_defined_vals");
    let body = ["keep_going", "a_sub_b_in", "my_local", "user_defined_vals"]
        .into_iter()
        .fold(body, Graph::output);
    let outputs = ["b_loop", "my_local_loop", "user_defined_vals_loop"];
    graph
        .input("a", Type::F32, dims)
        .input("b", Type::F32, dims)
        .node(Node::new("Loop", loop_inputs, &outputs).attr("body", body))
        .output("b_loop")
        .output("user_defined_vals_loop")
        .model()
}

pub(crate) fn loop_default_test() -> Vec<u8> {
    loop_model(Graph::new(), &["", "", "b"], &[])
}

pub(crate) fn loop_test_implicit_tripcnt() -> Vec<u8> {
    let graph = Graph::new()
        .input("keep_going_cond", Type::BOOL, &[1])
        .initializer("max_trip_count", Tensor::list(&[15]));
    loop_model(graph, &["max_trip_count", "keep_going_cond", "b"], &[1])
}

/// TensorFlow's graphs, by the field numbers of its graph.proto and the files that it imports.
pub(crate) mod tf {
    use super::Message;

    const FLOAT: i64 = 1;

    fn graph(nodes: &[Message]) -> Vec<u8> {
        nodes
            .iter()
            .fold(Message::new(), |graph, node| graph.bytes(1, node))
            .as_ref()
            .to_vec()
    }

    fn node(
        name: &str,
        operator: &str,
        inputs: &[&str],
        attributes: &[(&str, Message)],
    ) -> Message {
        let node = inputs.iter().fold(
            Message::new().bytes(1, name).bytes(2, operator),
            |node, input| node.bytes(3, input),
        );
        attributes.iter().fold(node, |node, (key, value)| {
            node.bytes(5, Message::new().bytes(1, key).bytes(2, value))
        })
    }

    fn shape(dims: &[i64]) -> Message {
        dims.iter().fold(Message::new(), |shape, &dim| {
            shape.bytes(2, Message::new().int(1, dim))
        })
    }

    fn placeholder(name: &str, dims: &[i64]) -> Message {
        let attributes = [
            ("dtype", Message::new().int(6, FLOAT)),
            ("shape", Message::new().bytes(7, shape(dims))),
        ];
        node(name, "Placeholder", &[], &attributes)
    }

    pub(crate) fn add_test() -> Vec<u8> {
        let dims = [1, 2, 2, 3];
        graph(&[
            placeholder("0", &dims),
            placeholder("1", &dims),
            node("add1", "Add", &["0", "1"], &[]),
        ])
    }

    pub(crate) fn conv_batch_test() -> Vec<u8> {
        let weights = Message::new()
            .int(1, FLOAT)
            .bytes(2, shape(&[3, 3, 3, 32]))
            .float(5, 1.);
        let ones =
            || Message::new().bytes(1, (0..4).fold(Message::new(), |list, _| list.int(3, 1)));
        let conv = [
            ("strides", ones()),
            ("dilations", ones()),
            ("padding", Message::new().bytes(2, "SAME")),
        ];
        graph(&[
            placeholder("0", &[-1, 16, 16, 3]),
            node(
                "1",
                "Const",
                &[],
                &[("value", Message::new().bytes(8, weights))],
            ),
            node("conv1", "Conv2D", &["0", "1"], &conv),
        ])
    }

    pub(crate) fn multi_output_test() -> Vec<u8> {
        graph(&[
            placeholder("0", &[1, 3, 16, 16]),
            node("relu", "Relu", &["0"], &[]),
            node("tanh", "Tanh", &["0"], &[]),
        ])
    }
}
