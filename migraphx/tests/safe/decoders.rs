//! What a language model needs of the `gpu` target: attention, a cache in place, an empty past.

use migraphx::ErrorKind::{InvalidInput, NotSupported};
use migraphx::hip::{Device, Stream};
use migraphx::verify::{Tolerance, compare};
use migraphx::{
    Argument, CompiledProgram, DeviceArgument, DeviceOutput, Inputs, OnnxOptions, Operation,
    Program, Result, Target,
};
use testkit::onnx::{Graph, Node, Tensor, Type};
use testkit::{Rng, Trial, isolated, softgpu};

use crate::defects::{RIGHT, alone, compile_bare, dies};
use crate::support::{Outcome, build, floats, on_device, refused, single, vector};

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases!["decoders" =>
        attention_updates_its_cache_in_place,
        attention_takes_a_prompt,
        attention_is_wrong_on_ref_alone,
        attention_is_wrong_on_gpu_alone,
        a_concat_of_trivial_transposes_aborts_migraphx_alone,
        an_empty_past_fails_on_migraphx_alone,
        any_result_can_take_the_place_of_an_input,
    ]
}

const WIDTH: usize = 4;
const ROOM: usize = 7;

/// One `GroupQueryAttention` with a cache of [`ROOM`] tokens.
struct Attention {
    /// The position of each sequence's last token.
    last: &'static [i32],
    tokens: usize,
    heads: usize,
    shared: usize,
    window: Option<usize>,
}

const STEP: Attention = Attention {
    last: &[4, 1],
    tokens: 1,
    heads: 4,
    shared: 2,
    window: Some(3),
};
const PROMPT: Attention = Attention {
    last: &[2],
    tokens: 3,
    heads: 2,
    shared: 1,
    window: None,
};

fn angle(position: usize, pair: usize) -> f32 {
    position as f32 / (1 + 9 * pair) as f32
}

/// Rotates a head of a query or a key for its position.
fn rotated(head: &[f32], position: usize) -> Vec<f32> {
    let (first, second) = head.split_at(WIDTH / 2);
    let turn = |pair: usize| angle(position, pair).sin_cos();
    let pairs = || (0..WIDTH / 2).map(|pair| (first[pair], second[pair], turn(pair)));
    let low = pairs().map(|(x, y, (sin, cos))| x * cos - y * sin);
    low.chain(pairs().map(|(x, y, (sin, cos))| y * cos + x * sin))
        .collect()
}

impl Attention {
    fn lengths(&self) -> ([usize; 3], [usize; 4]) {
        let (batch, all) = (self.last.len(), self.heads + 2 * self.shared);
        (
            [batch, self.tokens, all * WIDTH],
            [batch, self.shared, ROOM, WIDTH],
        )
    }

    fn program(&self) -> Result<Program> {
        let (packed, cache) = self.lengths();
        let (packed, cache) = (packed.map(|n| n as i64), cache.map(|n| n as i64));
        let table = |of: fn(f32) -> f32| {
            let pairs = WIDTH / 2;
            let values = (0..ROOM * pairs).map(|at| of(angle(at / pairs, at % pairs)));
            Tensor::new(&[ROOM as i64, pairs as i64], &Vec::from_iter(values))
        };
        let operands = [
            "qkv", "", "", "keys", "values", "last", "total", "cos", "sin",
        ];
        let results = ["y", "new_keys", "new_values"];
        let node = Node::new("GroupQueryAttention", &operands, &results)
            .attr("num_heads", self.heads as i64)
            .attr("kv_num_heads", self.shared as i64)
            .attr(
                "local_window_size",
                self.window.map_or(-1, |window| window as i64),
            )
            .attr("do_rotary", 1);
        let graph = Graph::new()
            .input("qkv", Type::F32, &packed)
            .input("keys", Type::F32, &cache)
            .input("values", Type::F32, &cache)
            .input("last", Type::I32, &packed[..1])
            .initializer("total", Tensor::new(&[1], &[ROOM as i32]))
            .initializer("cos", table(f32::cos))
            .initializer("sin", table(f32::sin))
            .node(node);
        let model = results.into_iter().fold(graph, Graph::output).model();
        Program::parse_onnx_buffer(&model, &OnnxOptions::new())
    }

    /// Random inputs, and the results that the operator's definition gives for them.
    fn example(&self) -> Result<(Inputs<'static>, [Argument<'static>; 3])> {
        let ((packed, cache), mut rng) = (self.lengths(), Rng::new(3));
        let mut random = |lengths: &[usize]| {
            let count = lengths.iter().product();
            Vec::from_iter((0..count).map(|_| rng.below(200) as f32 / 100. - 1.))
        };
        let (qkv, mut keys, mut values) = (random(&packed), random(&cache), random(&cache));
        let inputs = Inputs::from_iter([
            ("qkv", Argument::from_vec(&packed, qkv.clone())?),
            ("keys", Argument::from_vec(&cache, keys.clone())?),
            ("values", Argument::from_vec(&cache, values.clone())?),
            ("last", vector(self.last)),
        ]);
        let mut output = Vec::new();
        for (row, token) in qkv.chunks(packed[2]).enumerate() {
            let (sequence, heads) = (row / self.tokens, Vec::from_iter(token.chunks(WIDTH)));
            let position = self.last[sequence] as usize + 1 - self.tokens + row % self.tokens;
            let place = |head, position| {
                let start = ((sequence * self.shared + head) * ROOM + position) * WIDTH;
                start..start + WIDTH
            };
            for head in 0..self.shared {
                let key = rotated(heads[self.heads + head], position);
                keys[place(head, position)].copy_from_slice(&key);
                values[place(head, position)]
                    .copy_from_slice(heads[self.heads + self.shared + head]);
            }
            for (head, query) in heads[..self.heads].iter().enumerate() {
                let first = (position + 1).saturating_sub(self.window.unwrap_or(ROOM));
                let seen =
                    || (first..=position).map(|at| place(head * self.shared / self.heads, at));
                let query = rotated(query, position);
                let weight = |key: &[f32]| {
                    let score: f32 = key.iter().zip(&query).map(|(k, q)| k * q).sum();
                    (score / (WIDTH as f32).sqrt()).exp()
                };
                let total: f32 = seen().map(|at| weight(&keys[at])).sum();
                output.extend((0..WIDTH).map(|i| {
                    let terms = seen().map(|at| values[at.start + i] * weight(&keys[at]));
                    terms.sum::<f32>() / total
                }));
            }
        }
        let output = Argument::from_vec(&[packed[0], packed[1], self.heads * WIDTH], output)?;
        Ok((
            inputs,
            [
                output,
                Argument::from_vec(&cache, keys)?,
                Argument::from_vec(&cache, values)?,
            ],
        ))
    }
}

fn agreement(expected: &[Argument], actual: &[Argument]) -> Vec<bool> {
    let agrees = |(due, got)| compare(due, got, Tolerance::default()).unwrap().passed();
    expected.iter().zip(actual).map(agrees).collect()
}

/// The kernels and the copies that `work` puts on the stream, if the software GPU counts them.
fn count<T>(stream: &Stream, work: impl FnOnce() -> Result<T>) -> Result<(T, Option<u64>)> {
    let done = || {
        stream
            .synchronize()
            .map(|()| softgpu::counters().map(|c| c.dispatches + c.copies))
    };
    let (before, result, after) = (done()?, work()?, done()?);
    Ok((
        result,
        before.zip(after).map(|(before, after)| after - before),
    ))
}

fn attention_updates_its_cache_in_place() {
    alone(|| {
        let ((inputs, expected), compiled) = (STEP.example()?, on_device(STEP.program()?)?);
        let (stream, file) = (
            Stream::new(Device::new(0)?)?,
            tempfile::NamedTempFile::new()?,
        );
        compiled.save(&file)?;

        // Only the two kernels that append have a result as large as a cache, and it is the cache.
        let listing = compiled.to_string();
        let is_work = |line: &&str| line.contains("= gpu::") || line.contains("= hip::copy");
        let is_large = |line: &&str| {
            line.rsplit("->")
                .next()
                .unwrap()
                .contains(&format!("{ROOM}, {WIDTH}}}"))
        };
        let large = Vec::from_iter(listing.lines().filter(is_work).filter(is_large));
        assert!(
            large.len() == 2
                && large
                    .iter()
                    .all(|line| line.contains("concat_past_present")),
            "{listing}"
        );

        for mut program in [compiled, CompiledProgram::load(&file)?] {
            let upload = |name| DeviceArgument::upload(&stream, inputs.get(name).unwrap());
            let [qkv, last, keys, values] =
                ["qkv", "last", "keys", "values"].map(|name| upload(name).unwrap());
            let fixed = [("qkv", &qkv), ("last", &last)];
            let download = |results: Vec<DeviceArgument>| {
                Vec::from_iter(
                    results
                        .iter()
                        .map(|result| result.download(&stream).unwrap()),
                )
            };

            let all = fixed
                .into_iter()
                .chain([("keys", &keys), ("values", &values)]);
            let (results, copying) = count(&stream, || program.enqueue(&stream, all))?;
            assert_eq!(agreement(&expected, &download(results)), [true; 3]);
            assert_eq!(Some(&keys.download(&stream)?), inputs.get("keys"));

            let buffer = |name| stream.upload(inputs.get(name).unwrap().as_bytes());
            let (mut keys, mut values) = (buffer("keys")?, buffer("values")?);
            let caches = [
                (
                    program.output_index("new_keys")?,
                    DeviceOutput::from_bytes(&mut keys).in_place_of("keys"),
                ),
                (
                    program.output_index("new_values")?,
                    DeviceOutput::from_bytes(&mut values).in_place_of("values"),
                ),
            ];
            let (results, in_place) =
                count(&stream, || program.enqueue_into(&stream, fixed, caches))?;
            assert_eq!(agreement(&expected, &download(results)), [true; 3]);

            let kernels = listing.lines().filter(is_work).count() as u64;
            assert!(
                in_place.is_none_or(|count| count == kernels),
                "{in_place:?}\n{listing}"
            );
            assert_eq!(
                copying,
                in_place.map(|count| count + 4),
                "each cache goes in and out"
            );
        }
        Ok(())
    });
}

fn attention_takes_a_prompt() -> Outcome {
    let (inputs, expected) = PROMPT.example()?;
    let results = PROMPT.program()?.compile(Target::Gpu)?.eval(&inputs)?;
    assert_eq!(agreement(&expected, &results), [true; 3]);
    Ok(())
}

fn attention_is_wrong_on_ref_alone() {
    alone(|| {
        for attention in [STEP, PROMPT] {
            let (inputs, expected) = attention.example()?;
            let results = attention.program()?.compile(Target::Ref)?.eval(&inputs)?;
            assert_eq!(agreement(&expected, &results), [true; 3]);
            let results = compile_bare(attention.program()?, Target::Ref).eval(&inputs)?;
            assert!(!agreement(&expected, &results)[0]);
        }
        Ok(())
    });
}

/// Without the setting, a build that lacks MLIR does not even get that far.
fn attention_is_wrong_on_gpu_alone() {
    isolated(&[("MIGRAPHX_DISABLE_MLIR", "1")], || {
        let one = Attention { last: &[4], ..STEP };
        let (inputs, expected) = one.example().unwrap();
        let results = compile_bare(one.program().unwrap(), Target::Gpu).eval(&inputs);
        assert_eq!(agreement(&expected, &results.unwrap()), [false; 3]);
    });
}

fn a_concat_of_trivial_transposes_aborts_migraphx_alone() {
    let program = || {
        build(&[("x", floats(&[2, 1]))], |main, x| {
            let row = main.add_instruction(
                Operation::new("transpose").attribute("permutation", [1, 0]),
                x,
            )?;
            Ok(vec![main.add_instruction(
                Operation::new("concat").attribute("axis", 1),
                &[row, row],
            )?])
        })
    };
    dies(libc::SIGABRT, &[RIGHT, "s.transposed()"], || {
        let x = Argument::from_slice(&[2, 1], &[1_f32, 2.])?;
        let results = program()?.compile(Target::Gpu)?.eval([("x", &x)])?;
        assert_eq!(results[0].to_vec::<f32>()?, [1., 2., 1., 2.]);
        eprintln!("{RIGHT}");
        compile_bare(program()?, Target::Gpu);
        Ok(())
    });
}

fn an_empty_past_fails_on_migraphx_alone() {
    alone(|| {
        let join = Operation::new("concat").attribute("axis", 1);
        let program = || single(&join, &[("past", floats(&[1, 0])), ("x", floats(&[1, 2]))]);
        let (past, x) = (
            Argument::zeros(&floats(&[1, 0]))?,
            Argument::from_slice(&[1, 2], &[1_f32, 2.])?,
        );
        let inputs = [("past", &past), ("x", &x)];
        let error = compile_bare(program()?, Target::Gpu)
            .eval(inputs)
            .unwrap_err();
        assert!(error.to_string().contains("Gpu register failed"), "{error}");
        assert_eq!(
            program()?.compile(Target::Gpu)?.eval(inputs)?,
            [Argument::from_slice(&[1, 2], &[1_f32, 2.])?]
        );

        let (passing, none) = (
            single("identity", &[("x", floats(&[0]))])?,
            vector::<f32>(&[]),
        );
        assert_eq!(passing.compile(Target::Gpu)?.eval([("x", &none)])?, [none]);
        Ok(())
    });
}

fn any_result_can_take_the_place_of_an_input() -> Outcome {
    let square = floats(&[2, 2]);
    let mut program = on_device(build(
        &[("a", square.clone()), ("b", square)],
        |main, x| Ok(vec![main.add_instruction("dot", x)?, x[0], x[1]]),
    )?)?;
    let stream = Stream::new(Device::new(0)?)?;
    let (mut a, mut b) = (
        stream.upload(&[1_f32, 2., 3., 4.])?,
        stream.upload(&[0_f32, 1., 2., 0.])?,
    );
    let fixed = DeviceArgument::from_slice(&[2, 2], &b)?;
    for (old, new) in [
        ([1., 2., 3., 4.], [4., 1., 8., 3.]),
        ([4., 1., 8., 3.], [2., 4., 6., 8.]),
    ] {
        let state = [(0, DeviceOutput::new(&mut a).in_place_of("a"))];
        let results = program.enqueue_into(&stream, [("b", &fixed)], state)?;
        assert_eq!(stream.download(results[1].as_slice::<f32>()?)?, old);
        drop(results);
        assert_eq!(stream.download(&a)?, new);
    }

    let mut run = |name| {
        let state = [(0, DeviceOutput::new(&mut a).in_place_of(name))];
        program
            .enqueue_into(&stream, [("b", &fixed)], state)
            .map(drop)
    };
    refused(run("b"), InvalidInput, "`b` was given twice");
    refused(run("c"), InvalidInput, "no input `c`");
    let swap = [
        (2, DeviceOutput::new(&mut a).in_place_of("a")),
        (1, DeviceOutput::new(&mut b).in_place_of("b")),
    ];
    refused(
        program.enqueue_into(&stream, [], swap),
        NotSupported,
        "view of another input",
    );
    Ok(())
}
