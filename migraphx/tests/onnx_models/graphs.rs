//! How nodes connect: order, depth, outputs, branches and loops.

use migraphx::ErrorKind;
use testkit::onnx::{Graph, Node, Tensor, Type};

use crate::support::*;

#[test]
fn nodes_may_be_out_of_order_but_not_in_a_cycle() {
    let unsorted = Graph::new()
        .initializer("w", ones(&[2]))
        .op("Neg", &["a"], "y")
        .op("Add", &["w", "w"], "a")
        .output("y");
    assert_eq!(values(parse(&unsorted)), [-2., -2.]);
    assert_refused(
        &with_x(&[1])
            .op("Add", &["x", "a"], "y")
            .op("Neg", &["y"], "a"),
        "cycle",
    );
}

#[test]
fn every_output_must_be_made() {
    assert_refused(&Graph::new(), "no outputs");
    assert_refused(
        &with_x(&[1]).op("Neg", &["x"], "y").output("z"),
        "nothing makes its output \"z\"",
    );
    let pool = Node::new("MaxPool", &["x"], &["y", "where"]).attr("kernel_shape", [2]);
    assert_error(
        parse(&with_x(&[1, 1, 4]).node(pool).output("where")),
        ErrorKind::NotSupported,
        "only 1 of the outputs",
    );
}

#[test]
fn a_chain_of_constants_is_evaluated_up_to_the_limit() {
    let chain = |length: usize| {
        let start = with_x(&[1]).initializer("0", Tensor::list(&[2]));
        let link = |graph: Graph, index: usize| {
            graph.op("Abs", &[&index.to_string()], &(index + 1).to_string())
        };
        (0..length - 1)
            .fold(start, link)
            .op("Expand", &["x", &(length - 1).to_string()], "y")
    };
    assert_eq!(
        parse(&chain(10_000)).unwrap().output_shapes()[0].lengths(),
        [2]
    );
    assert_refused(&chain(10_001), "longer than the limit of 10000");
}

fn leaf(name: &str) -> Graph {
    Graph::new().op("Neg", &["w"], name).output(name)
}

#[test]
fn graphs_nest_up_to_the_limit() {
    let nested = |depth: usize| {
        let wrap = |inner, level| {
            let name = format!("y{level}");
            Graph::new()
                .node(branch(&name, "c", inner, leaf("other")))
                .output(&name)
        };
        (0..depth)
            .fold(leaf("y"), wrap)
            .initializer("c", Tensor::scalar(true))
            .initializer("w", ones(&[1]))
    };
    assert_eq!(values(parse(&nested(24))), [-1.]);
    assert_refused(&nested(25), "nest deeper than the limit of 24");
    assert_refused(&nested(1000), "nest deeper");
}

#[test]
fn subgraphs_that_would_get_one_name_are_refused_and_the_remedy_works() {
    let inner = |name: &str, start: Graph| {
        start
            .node(branch(name, "c", leaf("t"), leaf("e")))
            .output(name)
    };
    let outer = |start: Graph| {
        let choice = branch("y", "c", inner("a", start), inner("b", Graph::new()));
        Graph::new()
            .input("c", Type::BOOL, &[])
            .initializer("w", ones(&[1]))
            .node(choice)
            .output("y")
    };
    assert_refused(&outer(Graph::new()), "put an Identity node");
    assert_eq!(
        values(parse(&outer(Graph::new().op("Identity", &["w"], "unused")))),
        [-1.]
    );
}

#[test]
fn a_fault_in_a_branch_counts_unless_a_constant_rules_it_out() {
    let graph = |start: Graph| {
        let faulty = Graph::new()
            .op("Gather", &["w", "five"], "bad")
            .output("bad");
        let start = start
            .initializer("w", ones(&[1]))
            .initializer("five", Tensor::list(&[5]));
        start
            .node(branch("y", "c", leaf("good"), faulty))
            .output("y")
    };
    assert_eq!(
        values(parse(&graph(
            Graph::new().initializer("c", Tensor::scalar(true))
        ))),
        [-1.]
    );
    assert_refused(
        &graph(Graph::new().initializer("c", Tensor::scalar(false))),
        "5 is outside",
    );
    assert_refused(
        &graph(Graph::new().input("c", Type::BOOL, &[])),
        "5 is outside",
    );
}

#[test]
fn a_loop_must_fit_its_body_and_its_buffers() {
    let graph = |trips: i64, repeat: Node| {
        Graph::new()
            .initializer("n", Tensor::scalar(trips))
            .initializer("w", ones(&[3]))
            .node(repeat)
            .output("y")
    };
    let gather = || counted_loop("n", Graph::new().op("Gather", &["w", "counter"], "step"));
    assert_eq!(values(parse(&graph(3, gather()))), [1.; 3]);
    assert_refused(&graph(4, gather()), "3 is outside the range -3 to 2");
    let negate = || counted_loop("n", Graph::new().op("Neg", &["w"], "step"));
    assert_refused(&graph(70_000, negate()), "trip count");
    assert_refused(&graph(-1, negate()), "negative");
    assert_refused(
        &graph(1, node("Loop", &["n", ""]).attr("body", leaf("step"))),
        "its body has 0",
    );
    assert_refused(&graph(1, node("Loop", &["n", ""])), "it has no body");
}
