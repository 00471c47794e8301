//! The example on a tiny model: its logits, its calls to HIP, and its messages.

#[path = "../generate.rs"]
mod generate;
mod tiny;
mod waves;

use std::path::Path;
use std::process::{Command, ExitCode, Output};
use std::{env, fs};

use hip::{Device, Stream};
use safetensors::Dtype;
use serde_json::json;
use tempfile::TempDir;

use self::generate::Result;
use self::generate::config::Config;
use self::generate::files::Files;
use self::generate::model::Model;
use self::generate::reply::Reply;
use self::tiny::{Tiny, VOCABULARY};
use self::waves::the_kernels_agree_for_waves_of_32_and_64;

/// With this variable set, the test's binary is the example.
const AS_EXAMPLE: &str = "BE_THE_EXAMPLE";

fn main() -> ExitCode {
    if env::var_os(AS_EXAMPLE).is_some() {
        return generate::main();
    }
    testkit::run_cases(testkit::cases![
        logits_match_through_two_layers,
        logits_match_after_a_long_prompt,
        logits_match_with_llama_3_s_heads_and_shards,
        draws_follow_the_softmax,
        the_kernels_agree_for_waves_of_32_and_64,
        a_steady_token_is_one_graph_launch_and_one_read,
        the_reply_is_printed_and_ends,
        the_first_bad_layer_is_named,
        bad_models_and_prompts_give_one_line,
        the_benchmark_needs_no_files,
    ])
}

fn saved(tiny: &Tiny, shards: &[Dtype]) -> TempDir {
    let folder = tempfile::Builder::new()
        .prefix("un modèle ")
        .tempdir()
        .unwrap();
    tiny.save(folder.path(), shards);
    folder
}

/// All cases share one kernel cache.
fn cache() -> std::path::PathBuf {
    env::current_exe().unwrap().with_file_name("generate-cache")
}

fn load(folder: &Path, context: usize) -> Result<Model> {
    let files = Files::Folder(folder.to_owned());
    let config = Config::new(&files.json("config.json")?)?;
    generate::load(
        &Stream::new(Device::new(0)?)?,
        &files,
        &config,
        context,
        &cache(),
    )
}

/// The largest difference, in units of the expected logits' root mean square.
fn error(logits: &[f32], expected: &[f64]) -> f64 {
    let size = (expected.iter().map(|x| x * x).sum::<f64>() / expected.len() as f64).sqrt();
    let errors = logits
        .iter()
        .zip(expected)
        .map(|(&logit, expected)| (f64::from(logit) - expected).abs());
    errors.max_by(f64::total_cmp).unwrap() / size
}

/// Sums in `f32` now and then round to another bf16 than the reference's, which has 8 bits. Most
/// results are within 1e-5, and the rest within about 0.01.
const TOLERANCE: f64 = 0.03;

/// The reply's first tokens, each with the logits that it was chosen by.
fn steps(mut reply: Reply<'_>, count: usize) -> Result<(Vec<u32>, Vec<Vec<f32>>)> {
    let step = |_| {
        let logits = reply.model.stream.download(&reply.model.logits)?;
        Ok((reply.next_token()?.unwrap(), logits))
    };
    (0..count).map(step).collect()
}

fn logits_match(tiny: &Tiny, shards: &[Dtype], length: usize) -> Result<()> {
    const STEPS: usize = 3;
    let mut model = load(saved(tiny, shards).path(), length + STEPS + 1)?;
    let prompt = Vec::from_iter((0..length).map(|i| (i * 397 % VOCABULARY) as u32));
    let mut runs = Vec::new();
    for as_graph in [false, true] {
        runs.push(steps(
            Reply::new(&mut model, &prompt, as_graph)?,
            STEPS + 1,
        )?);
    }
    assert!(runs[0] == runs[1], "the graph gives other results");
    let (tokens, logits) = &runs[0];
    let mut all = [&prompt, &tokens[..STEPS]].concat();
    let expected = tiny.logits(&all, length - 1);
    for (step, logits) in logits.iter().enumerate() {
        let error = error(logits, &expected[step]);
        assert!(error < TOLERANCE, "step {step} is off by {error}");
        assert!(
            logits
                .iter()
                .all(|&logit| logit <= logits[tokens[step] as usize])
        );
    }
    // The tolerance tells a model that mixes up positions from one that does not.
    all[..length - 1].reverse();
    assert!(error(&logits[0], &tiny.logits(&all[..length], length - 1)[0]) > 2.0 * TOLERANCE);
    Ok(())
}

fn logits_match_through_two_layers() -> Result<()> {
    logits_match(&Tiny::odd(), &[Dtype::BF16], 9)
}

/// It takes two passes, and two rounds of the attention's loop.
fn logits_match_after_a_long_prompt() -> Result<()> {
    let mut tiny = Tiny::odd();
    tiny.config["num_hidden_layers"] = json!(1);
    logits_match(&tiny, &[Dtype::BF16], 259)
}

fn logits_match_with_llama_3_s_heads_and_shards() -> Result<()> {
    logits_match(
        &Tiny::like_llama_3(),
        &[Dtype::F32, Dtype::BF16, Dtype::F16],
        7,
    )
}

/// The log-probabilities of the drawn tokens must sum to about what their own distributions expect.
fn draws_follow_the_softmax() -> Result<()> {
    const DRAWS: usize = 40;
    const TEMPERATURE: f64 = 0.5;
    let mut model = load(saved(&Tiny::odd(), &[Dtype::BF16]).path(), DRAWS + 1)?;
    let mut draw = |seed, count| {
        model.sample_with(TEMPERATURE as f32, seed)?;
        steps(Reply::new(&mut model, &[1], true)?, count)
    };
    let (tokens, logits) = draw(1, DRAWS)?;
    assert!(draw(1, 4)?.0 == tokens[..4] && draw(2, 4)?.0 != tokens[..4]);
    let (mut excess, mut excess_if_greedy, mut excess_if_blind, mut variance) =
        (0.0, 0.0, 0.0, 0.0);
    for (token, logits) in tokens.into_iter().zip(logits) {
        let scores = Vec::from_iter(logits.iter().map(|&logit| f64::from(logit) / TEMPERATURE));
        let total: f64 = scores.iter().map(|score| score.exp()).sum();
        let moment = |power| {
            scores
                .iter()
                .map(|score| score.exp() / total * score.powi(power))
                .sum::<f64>()
        };
        excess += scores[token as usize] - moment(1);
        excess_if_greedy += scores.iter().copied().fold(f64::MIN, f64::max) - moment(1);
        excess_if_blind += scores.iter().sum::<f64>() / VOCABULARY as f64 - moment(1);
        variance += moment(2) - moment(1).powi(2);
    }
    let limit = 3.5 * variance.sqrt();
    assert!(excess.abs() < limit, "{excess} of {limit}");
    assert!(excess_if_greedy > limit && excess_if_blind < -limit);
    Ok(())
}

fn a_steady_token_is_one_graph_launch_and_one_read() {
    if hip::sys::library().is_err() {
        testkit::skip("needs AMD's HIP library for its log of calls");
    }
    let steady = || -> Result<()> {
        let mut model = load(saved(&Tiny::odd(), &[Dtype::BF16]).path(), 8)?;
        let mut reply = Reply::new(&mut model, &[1], true)?;
        for _ in 0..4 {
            eprintln!("<token>");
            reply.next_token()?;
        }
        Ok(())
    };
    let output = testkit::isolated_output(&[("AMD_LOG_LEVEL", "3"), ("AMD_LOG_MASK", "1")], || {
        steady().unwrap()
    });
    assert!(output.status.success());
    let log = String::from_utf8_lossy(&output.stderr);
    // An entry reads `... hipMalloc ( arguments )`.
    let entries = log
        .split("<token>")
        .nth(3)
        .unwrap()
        .lines()
        .filter_map(|line| line.split_once(" ( "));
    let calls = entries.map(|(start, arguments)| (start.rsplit(' ').next().unwrap(), arguments));
    let (names, arguments): (Vec<_>, Vec<_>) = calls
        .filter(|(name, _)| !name.starts_with("hipGetDevice"))
        .unzip();
    assert_eq!(
        names,
        [
            "hipEventCreateWithFlags",
            "hipMemcpyAsync",
            "hipEventRecord",
            "hipGraphLaunch",
            "hipEventSynchronize",
            "hipEventDestroy"
        ]
    );
    assert!(arguments[1].contains(", 4, "), "{}", arguments[1]);
}

fn example(arguments: &[&str]) -> Output {
    let mut command = Command::new(env::current_exe().unwrap());
    command
        .env(AS_EXAMPLE, "1")
        .arg("--cache")
        .arg(cache())
        .args(arguments);
    command.output().unwrap()
}

fn with_model(folder: &TempDir, arguments: &[&str]) -> Output {
    example(
        &[
            &["--model", &format!("{}/", folder.path().display())],
            arguments,
        ]
        .concat(),
    )
}

#[track_caller]
fn printed(output: Output) -> (String, String) {
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{err}");
    (out, err)
}

#[track_caller]
fn refused(output: Output, words: &str) {
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(
        message.contains(words) && message.lines().count() == 1,
        "{message}"
    );
    assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0));
}

fn the_reply_is_printed_and_ends() -> Result<()> {
    let mut tiny = Tiny::odd();
    let folder = saved(&tiny, &[Dtype::BF16]);
    let mut model = load(folder.path(), 8)?;
    // The template's tokens round the prompt's, of which the braces are two unknown words.
    let (tokens, _) = steps(Reply::new(&mut model, &[1, 0, 5, 0, 2], false)?, 2)?;
    let (first, second) = (tokens[0], tokens[1]);
    let (reply, rate) = printed(with_model(&folder, &["--tokens", "2", "{{ w5 }}"]));
    assert_eq!(reply, format!("w{first} w{second}\n"));
    assert!(rate.starts_with("2 tokens, "), "{rate}");

    tiny.config["eos_token_id"] = json!([VOCABULARY, second]);
    let (reply, _) = printed(with_model(
        &saved(&tiny, &[Dtype::BF16]),
        &["--check-numerics", "{{ w5 }}"],
    ));
    assert_eq!(reply, format!("w{first}\n"));
    Ok(())
}

fn the_first_bad_layer_is_named() {
    for (tensor, value, name) in [
        (
            "model.layers.1.mlp.down_proj.weight",
            f64::INFINITY,
            "the MLP of layer 1",
        ),
        (
            "model.layers.0.self_attn.k_proj.weight",
            f64::NAN,
            "the attention of layer 0",
        ),
    ] {
        let mut tiny = Tiny::odd();
        tiny.tensors.get_mut(tensor).unwrap().1[3] = value;
        refused(
            with_model(&saved(&tiny, &[Dtype::BF16]), &["--check-numerics", "w5"]),
            name,
        );
    }
}

fn bad_models_and_prompts_give_one_line() {
    let folder = saved(&Tiny::odd(), &[Dtype::BF16, Dtype::BF16]);
    refused(
        with_model(&folder, &[&"w5 ".repeat(298)]),
        "the prompt has 300 tokens",
    );
    refused(
        with_model(&folder, &["--temperature", "nan", "w5"]),
        "temperature",
    );
    refused(with_model(&folder, &["w5 <end>"]), "has <end>");
    for (name, value, words) in [
        ("model_type", json!("gpt2"), "architecture is \"gpt2\""),
        ("attention_bias", json!(true), "attention_bias"),
        ("num_attention_heads", json!(0), "num_attention_heads is 0"),
        ("rope_scaling", json!({ "type": "yarn" }), "\"yarn\""),
        ("num_hidden_layers", json!(1 << 24), "GB free"),
        ("head_dim", json!(-24), "head_dim is -24"),
        ("head_dim", json!(20), "multiple of 8"),
        ("vocab_size", json!(5), "token 5"),
        ("intermediate_size", json!(99), "implies [99, 72]"),
        ("num_hidden_layers", json!(3), "no model.layers.2."),
    ] {
        let mut config = Tiny::odd().config;
        config[name] = value;
        fs::write(folder.path().join("config.json"), config.to_string()).unwrap();
        refused(with_model(&folder, &["w5"]), words);
    }
    let shard = folder.path().join("part-1.safetensors");
    let whole = fs::read(&shard).unwrap();
    for len in [whole.len() - 1, 0] {
        fs::write(&shard, &whole[..len]).unwrap();
        refused(
            with_model(&folder, &["w5"]),
            "part-1.safetensors: it is cut short",
        );
    }
    fs::remove_file(shard).unwrap();
    refused(
        with_model(&folder, &["w5"]),
        "part-1.safetensors is missing",
    );
    fs::remove_file(folder.path().join("model.safetensors.index.json")).unwrap();
    refused(with_model(&folder, &["w5"]), "model.safetensors is missing");
    refused(
        example(&["--model", "/no/such folder", "w5"]),
        "neither a folder",
    );
}

fn the_benchmark_needs_no_files() {
    refused(example(&["--bench", "70B"]), "only tiny");
    let (rate, _) = printed(example(&["--bench", "Tiny", "--tokens", "2"]));
    assert!(rate.contains(": 2 tokens, "), "{rate}");
}
