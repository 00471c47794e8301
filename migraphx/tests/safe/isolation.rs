//! Compiling a model's file through the cache, here or in a child process.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use migraphx::ErrorKind::{Cancelled, Crashed, InvalidModel, InvalidValue, OutOfMemory, TimedOut};
use migraphx::{
    Cache, CacheOutcome, Cancellation, CompileOptions, CompiledProgram, DynamicDimension,
    Isolation, OnnxOptions, Program, Result, Target,
};
use testkit::onnx::{Graph, Node, Tensor, Type};
use testkit::{Rng, Trial};

use crate::defects::alone;
use crate::files::entries;
use crate::support::{Outcome, floats, refused, vector};

pub(crate) fn cases() -> Vec<Trial> {
    testkit::cases!["isolation" =>
        a_warm_start_follows_the_model_and_its_data,
        a_warm_start_parses_nothing,
        results_keep_their_names,
        a_warning_is_logged_once_by_every_route,
        children_compile_at_once_with_every_option,
        a_crash_a_limit_or_a_cancellation_leaves_nothing,
        a_parent_may_ignore_its_children,
        damaged_models_never_harm_the_parent,
    ]
}

/// A model's file, and a cache beside it.
struct Site {
    folder: tempfile::TempDir,
    model: PathBuf,
    cache: Cache,
}

impl Site {
    fn new(model: &[u8]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (path, cache) = (
            folder.path().join("modèle 1.onnx"),
            Cache::new(folder.path().join("modèles compilés")),
        );
        fs::write(&path, model).unwrap();
        Self {
            folder,
            model: path,
            cache,
        }
    }

    fn compile(&self, onnx: &OnnxOptions) -> Result<(CompiledProgram, CacheOutcome)> {
        self.cache
            .compile_onnx(&self.model, onnx, Target::Ref, &CompileOptions::new())
    }

    fn isolate(
        &self,
        onnx: &OnnxOptions,
        isolation: &Isolation,
    ) -> Result<(CompiledProgram, CacheOutcome)> {
        self.cache.compile_onnx_isolated(
            &self.model,
            onnx,
            Target::Ref,
            &CompileOptions::new(),
            isolation,
        )
    }
}

/// `y = x <operator> w`, where `w` is one float in the file `w.bin`.
fn weighted(operator: &str) -> Vec<u8> {
    let weight = Tensor::without_data(Type::F32, &[1]).external(&[("location", "w.bin")]);
    let graph = Graph::new()
        .symbolic_input("x", Type::F32, &["n"])
        .initializer("w", weight);
    graph.op(operator, &["x", "w"], "y").output("y").model()
}

fn unchecked() -> OnnxOptions {
    // SAFETY: only children parse and compile these models, and nothing runs them.
    unsafe { OnnxOptions::new().unchecked() }
}

fn a_warm_start_follows_the_model_and_its_data() -> Outcome {
    let site = Site::new(&[]);
    let data = site.folder.path().join("w.bin");
    for (operator, weight, length, result, is_known) in [
        ("Add", 2_f32, 1, 7_f32, false),
        ("Add", 2., 1, 7., true),
        ("Add", 3., 1, 8., false),
        ("Mul", 3., 1, 15., false),
        ("Mul", 3., 2, 15., false),
        ("Add", 2., 1, 7., true),
    ] {
        // Neither a file's size nor its time gives a change away.
        for (path, bytes) in [
            (&site.model, weighted(operator)),
            (&data, weight.to_le_bytes().into()),
        ] {
            fs::write(path, bytes)?;
            fs::File::options()
                .write(true)
                .open(path)?
                .set_modified(std::time::UNIX_EPOCH)?;
        }
        let (mut program, outcome) = site.compile(&OnnxOptions::new().dimension("n", length))?;
        assert_eq!(
            matches!(outcome, CacheOutcome::Loaded),
            is_known,
            "{outcome:?}"
        );
        assert_eq!(
            program.eval([("x", &vector(&vec![5_f32; length]))])?,
            [vector(&vec![result; length])]
        );
    }
    Ok(())
}

fn a_warm_start_parses_nothing() -> Outcome {
    // The setting makes MIGraphX's parser print each node.
    let output = testkit::isolated_output(&[("MIGRAPHX_TRACE_ONNX_PARSER", "1")], || {
        let graph = Graph::new().input("x", Type::F32, &[1]);
        let site = Site::new(&graph.op("Softsign", &["x"], "y").output("y").model());
        for _ in 0..2 {
            site.compile(&OnnxOptions::new()).unwrap();
            println!("<done>");
        }
    });
    let stdout = String::from_utf8(output.stdout)?;
    let parsed = Vec::from_iter(stdout.split("<done>").map(|part| part.contains("Softsign")));
    assert_eq!(parsed, [true, false, false], "{stdout}");
    Ok(())
}

fn results_keep_their_names() -> Outcome {
    let model = |first, second| {
        let graph = Graph::new()
            .input("x", Type::F32, &[1])
            .op("Neg", &["x"], first);
        graph
            .op("Relu", &["x"], second)
            .output(first)
            .output(second)
            .model()
    };
    let (site, options) = (Site::new(&model("low", "high")), OnnxOptions::new());
    let (mut program, _) = site.compile(&options)?;
    let results = program.eval([("x", &vector(&[2_f32]))])?;
    assert_eq!(results[program.output_index("high")?], vector(&[2_f32]));
    refused(
        program.output_index("y"),
        InvalidValue,
        r#"its names are ["low", "high"]"#,
    );
    assert_eq!(site.compile(&options)?.0.output_names(), ["low", "high"]);

    // Two models that differ only in these names share an entry.
    for names in [["a", "b"], ["c", "d"]] {
        let program = Program::parse_onnx_buffer(&model(names[0], names[1]), &options)?;
        let (program, _) = site
            .cache
            .compile(program, Target::Ref, &CompileOptions::new())?;
        assert_eq!(program.output_names(), names);
    }
    Ok(())
}

fn a_warning_is_logged_once_by_every_route() {
    static WARNINGS: Mutex<Vec<String>> = Mutex::new(Vec::new());
    struct Keep;
    impl log::Log for Keep {
        fn enabled(&self, _: &log::Metadata) -> bool {
            true
        }
        fn log(&self, record: &log::Record) {
            WARNINGS.lock().unwrap().push(record.args().to_string());
        }
        fn flush(&self) {}
    }
    #[track_caller]
    fn warns<T>(result: Result<T>) -> T {
        let logged = std::mem::take(&mut *WARNINGS.lock().unwrap());
        assert!(
            matches!(&logged[..], [one] if one.contains("the Mod node")),
            "{logged:?}"
        );
        result.unwrap()
    }
    alone(|| {
        log::set_logger(&Keep).unwrap();
        log::set_max_level(log::LevelFilter::Warn);
        let graph = Graph::new().input("n", Type::I64, &[]);
        let model = graph.op("Mod", &["n", "n"], "y").output("y").model();
        let (here, apart, options) = (Site::new(&model), Site::new(&model), OnnxOptions::new());
        for _cold_and_warm in 0..2 {
            warns(here.compile(&options));
            warns(apart.isolate(&options, &Isolation::start()));
            let parsed = Program::parse_onnx(&here.model)?;
            let (program, _) = warns(here.cache.compile(
                parsed,
                Target::Ref,
                &CompileOptions::new(),
            ));
            let file = here.folder.path().join("saved.mxr");
            program.save(&file)?;
            warns(CompiledProgram::load(&file));
        }
        Ok(())
    });
}

fn children_compile_at_once_with_every_option() -> Outcome {
    let (site, data) = (Site::new(&weighted("Add")), tempfile::tempdir()?);
    fs::write(data.path().join("w.bin"), 2_f32.to_le_bytes())?;
    let common = OnnxOptions::new().external_data_folder(data.path());
    let each = [
        common.clone().dimension("n", 2).default_loop_iterations(3),
        common
            .clone()
            .input_lengths("x", &[2])
            .limit_loop_iterations(4),
        common
            .clone()
            .default_dimension(DynamicDimension::new(1..=3).with_optimals(&[2])),
    ];
    std::thread::scope(|scope| {
        for options in &each {
            scope.spawn(|| {
                let (mut program, outcome) = site.isolate(options, &Isolation::start()).unwrap();
                assert!(matches!(outcome, CacheOutcome::Stored), "{outcome:?}");
                let results = program.eval([("x", &vector(&[1_f32, 2.]))]).unwrap();
                assert_eq!(results, [vector(&[3_f32, 4.])]);
                assert!(matches!(
                    site.compile(options).unwrap().1,
                    CacheOutcome::Loaded
                ));
            });
        }
    });
    assert_eq!(entries(site.cache.folder())?.len(), each.len());

    let options = CompileOptions::new().offload_copy(false).fast_math(false);
    let (program, _) = site.cache.compile_onnx_isolated(
        &site.model,
        &each[0],
        Target::Gpu,
        &options,
        &Isolation::start(),
    )?;
    assert!(program.takes_device_memory() && program.output_shapes() == [floats(&[2])]);
    refused(
        site.isolate(&common.dimension("m", 1), &Isolation::start()),
        InvalidModel,
        r#"a length for "m""#,
    );
    Ok(())
}

/// A model whose parser must first compute `lengths`, which `graph` makes.
fn reshaped_by(graph: Graph) -> Site {
    let graph = graph
        .input("x", Type::F32, &[1])
        .op("Reshape", &["x", "lengths"], "y");
    Site::new(&graph.output("y").model())
}

fn constant(name: &str, value: i64) -> Graph {
    Graph::new().initializer(name, Tensor::list(&[value]))
}

fn crashing() -> Site {
    let graph = constant("n", 1).initializer("zero", Tensor::list(&[0]));
    reshaped_by(graph.op("Div", &["n", "zero"], "lengths"))
}

/// Daemons often do, and then no child has a status.
fn a_parent_may_ignore_its_children() {
    alone(|| {
        // SAFETY: no handler is installed.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
        let (sound, isolation) = (reshaped_by(constant("lengths", 1)), Isolation::start());
        let (_, outcome) = sound.isolate(&OnnxOptions::new(), &isolation)?;
        assert!(matches!(outcome, CacheOutcome::Stored), "{outcome:?}");
        refused(
            crashing().isolate(&unchecked(), &isolation),
            Crashed,
            "ended early",
        );
        Ok(())
    });
}

fn a_crash_a_limit_or_a_cancellation_leaves_nothing() {
    alone(|| {
        let asserting = reshaped_by(constant("n", 5).op("Gather", &["n", "n"], "lengths"));
        let greedy = reshaped_by(constant("n", 1 << 28).op("ConstantOfShape", &["n"], "lengths"));
        // A product of 2^36 terms, on views of one number.
        let endless = constant("one", 1)
            .initializer("square", Tensor::list(&[1 << 12; 2]))
            .op("Expand", &["one", "square"], "ones")
            .op("MatMul", &["ones", "ones"], "product")
            .node(Node::new("ReduceMin", &["product"], &["lengths"]));
        let endless = reshaped_by(endless);

        let (free, soon, stop) = (
            Isolation::start(),
            Duration::from_millis(300),
            Cancellation::new(),
        );
        let fails = |site: &Site, isolation: Isolation, kind, text| {
            refused(site.isolate(&unchecked(), &isolation), kind, text);
            assert_eq!(entries(site.cache.folder()).unwrap(), Vec::<PathBuf>::new());
            // SAFETY: the status may be null.
            let child = unsafe { libc::waitpid(-1, std::ptr::null_mut(), libc::WNOHANG) };
            assert_eq!(child, -1, "a child is left");
        };
        fails(&crashing(), free.clone(), Crashed, "SIGFPE");
        fails(&asserting, free.clone(), Crashed, "Assertion");
        fails(
            &greedy,
            free.clone().memory_limit(200 << 20),
            OutOfMemory,
            "more than 209715200 bytes",
        );
        fails(
            &endless,
            free.clone().time_limit(soon),
            TimedOut,
            "more than 300ms",
        );
        std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(soon);
                stop.cancel();
            });
            fails(
                &endless,
                free.cancellation(stop.clone()),
                Cancelled,
                "was cancelled",
            );
        });
        Ok(())
    });
}

/// `ISOLATED_MUTATIONS` sets the number of models that reach a child.
fn damaged_models_never_harm_the_parent() {
    let rounds = std::env::var("ISOLATED_MUTATIONS").map_or(40, |rounds| rounds.parse().unwrap());
    let ones =
        |dims: &[i64]| Tensor::new(dims, &vec![1_f32; dims.iter().product::<i64>() as usize]);
    let image = Graph::new()
        .input("x", Type::F32, &[1, 1, 4, 4])
        .initializer("w", ones(&[2, 1, 1, 1]))
        .initializer("s", Tensor::list(&[2, -1]))
        .node(
            Node::new("Conv", &["x", "w"], &["c"])
                .attr("strides", [2, 2])
                .attr("pads", [1; 4]),
        )
        .node(Node::new("MaxPool", &["c"], &["p"]).attr("kernel_shape", [2, 2]))
        .op("Reshape", &["p", "s"], "y");
    let text = Graph::new()
        .input("x", Type::I64, &[1, 3])
        .initializer("w", ones(&[2, 2]))
        .initializer("k", Tensor::list(&[2]))
        .op("Gather", &["w", "x"], "e")
        .node(Node::new("Transpose", &["e"], &["t"]).attr("perm", [0, 2, 1]))
        .op("MatMul", &["e", "t"], "m")
        .node(Node::new("TopK", &["m", "k"], &["y", "i"]));
    let side = |operator, name| Graph::new().op(operator, &["x"], name).output(name);
    let choice = Node::new("If", &["c"], &["y"])
        .attr("then_branch", side("Neg", "t"))
        .attr("else_branch", side("Abs", "e"));
    let control = Graph::new()
        .input("x", Type::F32, &[2])
        .input("c", Type::BOOL, &[])
        .node(choice);
    let models = [image, text, control].map(|graph| graph.output("y").model());

    let isolation = Isolation::start()
        .time_limit(Duration::from_secs(60))
        .memory_limit(1 << 30);
    let (mut rng, mut counts) = (Rng::new(17), BTreeMap::<String, usize>::new());
    while counts.values().sum::<usize>() < rounds {
        let mut model = rng.pick(&models).clone();
        for _ in 0..rng.range(1..3) {
            let place = rng.below(model.len());
            model[place] = [
                model[place] ^ 1 << rng.below(8),
                rng.below(8) as u8,
                *rng.pick(&model),
            ][rng.below(3)];
        }
        let site = Site::new(&model);
        let outcome = site.isolate(&unchecked(), &isolation);
        // With no folder, the model could not even be searched for its external data.
        if let Ok(left) = entries(site.cache.folder()) {
            assert_eq!(left.len(), usize::from(outcome.is_ok()), "{outcome:?}");
            let name = outcome.map_or_else(|error| format!("{:?}", error.kind()), |_| "Ok".into());
            *counts.entry(name).or_default() += 1;
        }
    }
    eprintln!("{counts:?}");
    let seen = |name| counts.contains_key(name);
    assert!(seen("Ok") && seen("InvalidModel") && (seen("Crashed") || rounds < 1000));
}
