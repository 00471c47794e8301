//! The recipes of docs/guide/serving.md, word for word, and a run of each.

use std::sync::{Mutex, mpsc};
use std::time::Duration;

use migraphx::hip::{Device, Stream};
use migraphx::{
    Argument, BoxError, Cache, Cancellation, CompileOptions, CompiledProgram, DeviceArgument,
    Isolation, OnnxOptions, Result, Target,
};
use testkit::Trial;
use testkit::onnx::{Graph, Node, Type};

use crate::files::entries;
use crate::support::{Outcome, refused};

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases!["recipes" => the_guide_has_these_recipes, each_recipe_runs]
}

fn warm_start(cache: &Cache, model: &str, length: usize) -> Result<CompiledProgram> {
    let onnx = OnnxOptions::new().dimension("sequence", length);
    let (mut program, _) = cache.compile_onnx(model, &onnx, Target::Gpu, &CompileOptions::new())?;
    // The first run loads the kernel libraries, which a request should not wait for.
    program.eval(&program.generate_inputs(0)?)?;
    Ok(program)
}

/// `buckets` has lengths in rising order, each with its program.
fn answer(buckets: &mut [(usize, CompiledProgram)], text: &[f32]) -> Result<Vec<f32>, BoxError> {
    let fitting = buckets.iter_mut().find(|(length, _)| *length >= text.len());
    let (length, program) = fitting.ok_or("the text is too long")?;
    let (mut padded, mut mask) = (text.to_vec(), vec![1_f32; text.len()]);
    padded.resize(*length, 0.);
    mask.resize(*length, 0.);
    let x = Argument::from_vec(&[1, *length], padded)?;
    let mask = Argument::from_vec(&[1, *length], mask)?;
    let results = program.eval([("x", &x), ("mask", &mask)])?;
    Ok(results[program.output_index("y")?].to_vec()?)
}

type Job = (Vec<f32>, mpsc::Sender<Result<Vec<f32>>>);

/// Answers jobs until their senders are gone. Start a few of these, each on a thread of its own.
fn work(cache: &Cache, model: &str, jobs: &Mutex<mpsc::Receiver<Job>>) -> Result<()> {
    let stream = Stream::new(Device::new(0)?)?;
    let onnx = OnnxOptions::new().dimension("sequence", 4);
    let options = CompileOptions::new()
        .offload_copy(false)
        .device(stream.device());
    let (mut program, _) = cache.compile_onnx(model, &onnx, Target::Gpu, &options)?;
    let mask = DeviceArgument::upload(&stream, &Argument::from_slice(&[1, 4], &[1_f32; 4])?)?;
    let mut run = |text| {
        let x = DeviceArgument::upload(&stream, &Argument::from_vec(&[1, 4], text)?)?;
        let results = program.enqueue(&stream, [("x", &x), ("mask", &mask)])?;
        results[0].download(&stream)?.to_vec()
    };
    let next = || jobs.lock().ok()?.recv().ok();
    while let Some((text, reply)) = next() {
        // The client may have left.
        let _ = reply.send(run(text));
    }
    Ok(())
}

/// `isolation` is what `Isolation::start()` gave, as the first thing in `main`.
fn admit(cache: &Cache, model: &str, isolation: &Isolation) -> Result<CompiledProgram> {
    let limits = isolation
        .clone()
        .time_limit(Duration::from_secs(600))
        .memory_limit(8 << 30);
    let (onnx, options) = (
        OnnxOptions::new().dimension("sequence", 4),
        CompileOptions::new(),
    );
    Ok(cache
        .compile_onnx_isolated(model, &onnx, Target::Gpu, &options, &limits)?
        .0)
}

fn profile(program: CompiledProgram, stop: &Cancellation) -> Result<()> {
    let (inputs, mut program) = (program.generate_inputs(0)?, program.into_watched()?);
    program.run(stop, |program| program.eval(&inputs))?;
    for (operator, time) in program.times() {
        println!("{time:9.1?} {operator}");
    }
    Ok(())
}

fn the_guide_has_these_recipes() {
    let (guide, here) = (
        include_str!("../../../docs/guide/serving.md"),
        include_str!("recipes.rs"),
    );
    let blocks = Vec::from_iter(guide.split("```rust\n").skip(1));
    assert_eq!(blocks.len(), 5);
    for block in blocks {
        let (imports_and_recipe, _) = block.split_once("```").unwrap();
        let (_, recipe) = imports_and_recipe.split_once("\n\n").unwrap();
        assert!(here.contains(recipe), "not tested:\n{recipe}");
    }
}

fn each_recipe_runs() -> Outcome {
    // The sum of what the mask leaves of `x`.
    let graph = Graph::new()
        .symbolic_input("x", Type::F32, &["1", "sequence"])
        .symbolic_input("mask", Type::F32, &["1", "sequence"])
        .node(Node::new("Gemm", &["x", "mask"], &["y"]).attr("transB", 1));
    let (file, folder) = (tempfile::NamedTempFile::new()?, tempfile::tempdir()?);
    std::fs::write(&file, graph.output("y").model())?;
    let (cache, model) = (&Cache::new(folder.path()), file.path().to_str().unwrap());

    let admitted = admit(cache, model, &Isolation::start())?;
    let mut buckets = [
        (2, warm_start(cache, model, 2)?),
        (4, warm_start(cache, model, 4)?),
    ];
    assert_eq!(
        entries(folder.path())?.len(),
        2,
        "the child's entry is used"
    );
    assert_eq!(answer(&mut buckets, &[5.])?, [5.]);
    assert_eq!(answer(&mut buckets, &[1., 2., 3.])?, [6.]);
    assert!(answer(&mut buckets, &[0.; 5]).is_err());

    let ((submit, jobs), (reply, replies)) = (mpsc::channel(), mpsc::channel());
    (0..6).try_for_each(|job| submit.send((vec![job as f32; 4], reply.clone())))?;
    drop((submit, reply));
    let jobs = &Mutex::new(jobs);
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| work(cache, model, jobs).unwrap());
        }
    });
    let mut sums = replies.iter().collect::<Result<Vec<_>>>()?.concat();
    sums.sort_by(f32::total_cmp);
    assert_eq!(sums, [0., 4., 8., 12., 16., 20.]);

    let stop = Cancellation::new();
    profile(admitted, &stop)?;
    stop.cancel();
    let [(_, program), _] = buckets;
    refused(
        profile(program, &stop),
        migraphx::ErrorKind::Cancelled,
        "cancelled",
    );
    Ok(())
}
