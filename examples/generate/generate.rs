//! Chats with a language model of the Llama architecture.
//!
//! After this file, read `reply.rs` for the loop, `model.rs` for one pass, and `kernels.cu`. The
//! other files load the model.

mod chat;
pub(crate) mod config;
#[path = "../embed/download.rs"]
mod download;
pub(crate) mod files;
pub(crate) mod kernels;
pub(crate) mod model;
pub(crate) mod reply;
mod weights;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use hip::half::bf16;
use hip::{Device, Stream};
use safetensors::SafeTensors;

use self::{chat::Chat, config::Config, files::Files, model::Model, reply::Reply};

pub(crate) type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Returns the message as an error unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $message:literal) => {
        let true = ($condition) else {
            return Err(format!($message).into());
        };
    };
}
use ensure;

/// Chats with a language model. The first run downloads it from Hugging Face: 270 MB for the default.
#[derive(Parser)]
#[command(name = "generate")]
struct Options {
    /// What to say to the model
    #[arg(required_unless_present = "bench")]
    prompt: Option<String>,
    /// The most tokens in the reply
    #[arg(long, value_name = "N", default_value_t = 256, value_parser = clap::value_parser!(u32).range(1..))]
    tokens: u32,
    /// A model of the Llama architecture: its name on Hugging Face, or a folder
    #[arg(long, default_value = "HuggingFaceTB/SmolLM2-135M-Instruct")]
    model: String,
    /// Above 0, tokens are drawn at random instead of being the best
    #[arg(long, default_value_t = 0.0)]
    temperature: f32,
    /// The same seed draws the same tokens
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Stop at the first layer that gives a NaN or an infinity
    #[arg(long)]
    check_numerics: bool,
    /// Launch each kernel by itself, instead of one graph for each token
    #[arg(long)]
    no_graph: bool,
    /// Time the last --tokens of the context on random weights: 135M or 8B (512), or tiny (32)
    #[arg(long, value_name = "SHAPE", conflicts_with_all = ["prompt", "model"])]
    bench: Option<String>,
    /// The folder for downloads and compiled kernels [default: ~/.cache/rocm-generate]
    #[arg(long, value_name = "FOLDER")]
    cache: Option<PathBuf>,
}

pub(crate) fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("generate: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: &Options) -> Result<()> {
    let temperature = options.temperature;
    ensure!(temperature >= 0.0, "the temperature must be 0 or more");
    let default_cache = || download::default_cache("rocm-generate");
    let cache = options.cache.clone().map_or_else(default_cache, Ok)?;
    let stream = Stream::new(Device::new(0)?)?;
    match &options.bench {
        Some(shape) => bench(options, &stream, &cache, shape),
        None => chat(options, &stream, &cache),
    }
}

fn chat(options: &Options, stream: &Stream, cache: &Path) -> Result<()> {
    // All that can be refused is, before the weights are downloaded.
    let files = Files::new(&options.model, cache)?;
    let config = Config::new(&files.json("config.json")?)?;
    let chat = Chat::open(&files)?;
    let prompt = chat.encode(options.prompt.as_deref().unwrap_or_default())?;
    let highest = *prompt.iter().max().ok_or("the prompt is empty")? as usize;
    let (length, limit, known) = (prompt.len(), config.max_context, config.vocabulary);
    ensure!(
        highest < known,
        "the tokenizer gives token {highest}, but the model has only {known}"
    );
    ensure!(
        length < limit,
        "the prompt has {length} tokens, which leaves no room in the model's context of {limit}"
    );
    let context = limit.min(length + options.tokens as usize);
    config.require_room(stream.device(), context)?;

    let mut model = load(stream, &files, &config, context, cache)?;
    let (mut text, mut out) = (chat.tokenizer.decode_stream(true), std::io::stdout());
    let rate = answer(options, &mut model, &prompt, |token| {
        if chat.end_token() == Some(token) || config.end_tokens.contains(&token.into()) {
            return Ok(false);
        }
        // A character may take several tokens.
        write!(out, "{}", text.step(token)?.unwrap_or_default())?;
        out.flush()?;
        Ok(true)
    })?;
    writeln!(out)?;
    eprintln!("{rate}");
    Ok(())
}

pub(crate) fn load(
    stream: &Stream,
    files: &Files,
    config: &Config,
    context: usize,
    cache: &Path,
) -> Result<Model> {
    let mapped = files.map_weights()?;
    let shards = mapped
        .iter()
        .map(|file| Ok(SafeTensors::deserialize(file)?));
    let shards = shards.collect::<Result<Vec<_>>>()?;
    Model::load(stream, config, context, cache, &|name, shape, target| {
        files::upload(stream, &shards, name, shape, target)
    })
}

/// Gives `take` the reply's tokens for as long as it says `true`, and describes the rate.
fn answer(
    options: &Options,
    model: &mut Model,
    prompt: &[u32],
    mut take: impl FnMut(u32) -> Result<bool>,
) -> Result<String> {
    model.check_numerics = options.check_numerics;
    if options.temperature > 0.0 {
        model.sample_with(options.temperature, options.seed)?;
    }
    // A check waits for its result, which a graph cannot.
    let mut reply = Reply::new(model, prompt, !options.no_graph && !options.check_numerics)?;
    let (start, mut count) = (Instant::now(), 0);
    while let Some(token) = reply.next_token()? {
        count += 1;
        if !take(token)? {
            break;
        }
    }
    // The first token came with the prompt.
    let rate = f64::from(count - 1) / start.elapsed().as_secs_f64();
    Ok(match count {
        1 => "1 token".to_owned(),
        _ => format!("{count} tokens, {rate:.1} a second"),
    })
}

fn bench(options: &Options, stream: &Stream, cache: &Path, shape: &str) -> Result<()> {
    let config = Config::of_shape(shape)?;
    let context = config.max_context;
    config.require_room(stream.device(), context)?;
    // A GPU draws less power on zeros, and so runs faster. A repeated run of noise will do.
    let hash = |i: u32| i.wrapping_mul(i).wrapping_mul(2_654_435_761) as i32;
    let noise = (0..1_000_003).map(|i| bf16::from_f32(hash(i) as f32 * 2e-11));
    let noise = stream.upload(&Vec::from_iter(noise))?;
    let mut model = Model::load(stream, &config, context, cache, &|_, _, mut target| {
        for start in (0..target.len()).step_by(noise.len()) {
            let len = noise.len().min(target.len() - start);
            stream.copy(noise.slice(..len)?, target.slice_mut(start..start + len)?)?;
        }
        Ok(())
    })?;
    let prompt = vec![1; context.saturating_sub(options.tokens as usize).max(1)];
    // The first reply warms the libraries and the clocks up.
    answer(options, &mut model, &prompt, |_| Ok(true))?;
    let rate = answer(options, &mut model, &prompt, |_| Ok(true))?;
    println!("{shape} on {}: {rate}", stream.device().name()?);
    Ok(())
}
