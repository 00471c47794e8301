//! `GroupQueryAttention` stays within its cache.

use migraphx::{Argument, CompiledProgram, ErrorKind, Result, Target};
use testkit::onnx::{Graph, Node, Tensor, Type};

use crate::support::*;

const OPERANDS: [&str; 9] = ["x", "", "", "keys", "values", "last", "total", "cos", "sin"];

/// One head of size 2. Its results are the output and the new cache of keys.
#[derive(Clone, Copy)]
struct Attention {
    batch: i64,
    tokens: i64,
    room: i64,
    /// The rows of the rotary tables, if it rotates.
    rotary: Option<i64>,
    operands: &'static [&'static str],
}

const DECODER: Attention = Attention {
    batch: 1,
    tokens: 1,
    room: 4,
    rotary: None,
    operands: &OPERANDS,
};

impl Attention {
    /// `start` makes `last`, which is ONNX's `seqlens_k`.
    fn after(self, start: Graph) -> Graph {
        let cache = [self.batch, 1, self.room, 2];
        let zeros = vec![0f32; cache.iter().product::<i64>() as usize];
        let table = [self.rotary.unwrap_or(1), 1];
        let attention = Node::new(
            "GroupQueryAttention",
            self.operands,
            &["y", "present", "more"],
        )
        .attr("num_heads", 1)
        .attr("kv_num_heads", 1)
        .attr("do_rotary", i64::from(self.rotary.is_some()));
        start
            .initializer("x", ones(&[self.batch, self.tokens, 6]))
            .initializer("keys", Tensor::new(&cache, &zeros))
            .initializer("values", Tensor::new(&cache, &zeros))
            .initializer("total", Tensor::scalar(1i32))
            .initializer("cos", ones(&table))
            .initializer("sin", ones(&table))
            .node(attention)
            .output("present")
            .output("y")
    }

    fn graph(self) -> Graph {
        self.after(Graph::new().input("last", Type::I32, &[self.batch]))
    }
}

/// The places of the caches that hold a key.
fn written(program: &mut CompiledProgram, name: &str, input: &Argument) -> Result<Vec<usize>> {
    let keys = program.eval([(name, input)])?[0].to_f64_vec()?;
    let places = keys.chunks(2).enumerate();
    Ok(places
        .filter(|(_, key)| *key != [0., 0.])
        .map(|(place, _)| place)
        .collect())
}

fn at(program: &mut CompiledProgram, last: &[i32]) -> Result<Vec<usize>> {
    written(program, "last", &Argument::from_slice(&[last.len()], last)?)
}

#[test]
fn a_position_must_have_a_place_in_the_cache_and_in_the_tables() {
    let rotating = Attention {
        rotary: Some(3),
        ..DECODER
    };
    for (attention, most) in [(DECODER, 3), (rotating, 2)] {
        let mut program = compile(&attention.graph());
        for last in [most + 1, -1] {
            assert_error(
                at(&mut program, &[last]),
                ErrorKind::InvalidInput,
                "input `last`",
            );
        }
        assert_eq!(at(&mut program, &[most]).unwrap(), [most as usize]);
    }
}

#[test]
fn a_sequence_cannot_write_to_the_next_ones_cache() {
    let mut program = compile(
        &Attention {
            batch: 2,
            ..DECODER
        }
        .graph(),
    );
    assert_error(at(&mut program, &[4, 1]), ErrorKind::InvalidInput, "0..=3");
    assert_eq!(at(&mut program, &[3, 1]).unwrap(), [3, 5]);
}

#[test]
fn a_sequence_cannot_write_to_the_next_ones_cache_on_the_gpu() {
    let graph = Attention {
        batch: 2,
        ..DECODER
    }
    .graph();
    let mut program = parse(&graph).unwrap().compile(Target::Gpu).unwrap();
    assert_error(at(&mut program, &[4, 1]), ErrorKind::InvalidInput, "0..=3");
}

#[test]
fn a_prompt_must_fit_and_must_start_its_sequence() {
    assert_refused(
        &Attention {
            tokens: 8,
            ..DECODER
        }
        .graph(),
        "8 tokens do not fit its cache of 4",
    );
    assert_refused(&Attention { room: 0, ..DECODER }.graph(), "empty");
    let long = Attention {
        tokens: 3,
        rotary: Some(2),
        ..DECODER
    };
    assert_refused(&long.graph(), "its cos_cache of 2");
    let mut program = compile(
        &Attention {
            tokens: 2,
            ..DECODER
        }
        .graph(),
    );
    assert_error(at(&mut program, &[3]), ErrorKind::InvalidInput, "0..=1");
    assert_eq!(at(&mut program, &[1]).unwrap(), [0, 1]);
}

#[test]
fn a_prompt_that_is_computed_must_fit_too() {
    let after = |tokens, start: Graph| {
        let operands = &["query", "", "", "keys", "values", "last", "total"];
        let attention = Attention {
            tokens,
            operands,
            ..DECODER
        };
        attention.after(start.input("last", Type::I32, &[1]))
    };
    // As in a model with 4-bit weights.
    let quantised = || {
        let outputs = ["normal", "", "", "sum"];
        let product = Node::new("MatMulNBits", &["sum", "w", "scales"], &["query"]);
        let product = product.attr("K", 6).attr("N", 6).attr("bits", 4);
        Graph::new()
            .initializer("gamma", ones(&[6]))
            .initializer("w", Tensor::new(&[6, 1, 8], &[0x99u8; 48]))
            .initializer("scales", ones(&[6]))
            .node(Node::new(
                "SkipSimplifiedLayerNormalization",
                &["x", "x", "gamma"],
                &outputs,
            ))
            .node(product.attr("block_size", 16))
    };
    assert_refused(&after(5, quantised()), "5 tokens do not fit");
    // The check does not work out the shape of this.
    let unknown =
        || Graph::new().node(Node::new("Einsum", &["x"], &["query"]).attr("equation", "abc->abc"));
    assert_refused(&after(5, unknown()), "Reshape");
    for start in [quantised(), unknown()] {
        assert_eq!(
            at(&mut compile(&after(4, start)), &[3]).unwrap(),
            [0, 1, 2, 3]
        );
    }
}

#[test]
fn absent_operands_are_noticed() {
    let with = |operands, rotary| {
        Attention {
            operands,
            rotary,
            ..DECODER
        }
        .graph()
    };
    assert_refused(
        &with(&["x", "", "", "", "", "last", "total"], None),
        "past_key",
    );
    assert_refused(&with(&OPERANDS[..7], Some(4)), "cos_cache");
    assert_refused(&with(&OPERANDS[..8], Some(4)), "sin_cache");
    assert_refused(
        &with(&["x", "", "", "keys", "x", "last", "total"], None),
        "input 4",
    );
    assert_eq!(
        at(&mut compile(&with(&OPERANDS[..7], None)), &[2]).unwrap(),
        [2]
    );
}

#[test]
fn a_position_that_is_the_sum_of_a_mask_is_checked() {
    let start = Graph::new()
        .input("mask", Type::I64, &[1, 6])
        .initializer("one", Tensor::list(&[1]))
        .op("ReduceSum", &["mask", "one"], "count")
        .op("Sub", &["count", "one"], "wide")
        .node(Node::new("Cast", &["wide"], &["last"]).attr("to", Type::I32));
    let graph = DECODER.after(start);
    run(parse(&graph).unwrap()).unwrap();
    let mut program = compile(&graph);
    let mut with = |count: usize| {
        let mask = (0..6).map(|token| i64::from(token < count)).collect();
        written(&mut program, "mask", &Argument::from_vec(&[1, 6], mask)?)
    };
    for count in [0, 5] {
        assert_error(with(count), ErrorKind::InvalidInput, "the sum of row 0");
    }
    assert_eq!(with(4).unwrap(), [3]);
}

#[test]
fn a_position_that_cannot_be_followed_stays_in_the_cache() {
    let start = Graph::new()
        .input("n", Type::I32, &[2])
        .op("Abs", &["n"], "last");
    let mut program = compile(
        &Attention {
            batch: 2,
            ..DECODER
        }
        .after(start),
    );
    let beyond = Argument::from_slice(&[2], &[4, 1]).unwrap();
    assert_eq!(written(&mut program, "n", &beyond).unwrap(), [3, 5]);
}
