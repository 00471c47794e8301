//! Ranks sentences by how close their meaning is to a query's, with all-MiniLM-L6-v2 on MIGraphX.

mod download;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use migraphx::hip::Device;
use migraphx::{
    Argument, BoxError, Cache, CacheOutcome, CompileOptions, CompiledProgram, OnnxOptions, Program,
    Target,
};
use tokenizers::{Encoding, PaddingDirection, Tokenizer};

const REPOSITORY: &str = "Xenova/all-MiniLM-L6-v2";
const INPUTS: [&str; 3] = ["input_ids", "attention_mask", "token_type_ids"];

const QUERY: &str = "How is the weather?";
const SENTENCES: [&str; 3] = [
    "The cat is asleep.",
    "It is raining today.",
    "Stocks fell sharply.",
];

/// Ranks sentences by how close their meaning is to a query's. The first run downloads the model,
/// Xenova/all-MiniLM-L6-v2 (90 MB), from Hugging Face.
#[derive(Parser)]
#[command(name = "embed")]
struct Options {
    /// The text to compare with [default: a small example]
    #[arg(requires = "sentences")]
    query: Option<String>,
    /// The sentences to rank; only the first 128 tokens of each count
    sentences: Vec<String>,
    /// `ref` or `gpu` [default: `gpu` if there is a real card]
    #[arg(long)]
    target: Option<Target>,
    /// A folder with tokenizer.json and onnx/model.onnx, to use instead of downloading them
    #[arg(long, value_name = "FOLDER")]
    model: Option<PathBuf>,
    /// The folder for the download and for compiled programs [default: ~/.cache/rocm-embed]
    #[arg(long, value_name = "FOLDER")]
    cache: Option<PathBuf>,
    /// Print each text's embedding on a line, the query's first, instead of the ranking
    #[arg(long)]
    vectors: bool,
}

fn main() -> ExitCode {
    match run(Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("embed: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: Options) -> Result<(), BoxError> {
    let texts: Vec<&str> = match &options.query {
        Some(query) => [query]
            .into_iter()
            .chain(&options.sentences)
            .map(String::as_str)
            .collect(),
        None => [QUERY].into_iter().chain(SENTENCES).collect(),
    };
    let target = options.target.unwrap_or_else(default_target);
    // Fail before the download, not after it.
    target.load()?;

    let cache = options
        .cache
        .clone()
        .map_or_else(|| download::default_cache("rocm-embed"), Ok)?;
    let find = |file| {
        options.model.as_ref().map_or_else(
            || download::fetch(REPOSITORY, file, &cache),
            |folder| Ok(folder.join(file)),
        )
    };
    let encodings = tokenize(&find("tokenizer.json")?, &texts, target)?;
    let mut model = compile(
        &find("onnx/model.onnx")?,
        encodings[0].len(),
        target,
        &cache,
    )?;

    eprintln!("Embedding {} texts on `{target}`...", texts.len());
    let start = Instant::now();
    let embeddings = encodings
        .iter()
        .map(|text| embed(&mut model, text))
        .collect::<Result<Vec<_>, _>>()?;
    eprintln!("Embedded in {:.1?}", start.elapsed());

    if options.vectors {
        embeddings
            .iter()
            .for_each(|embedding| println!("{embedding:?}"));
        return Ok(());
    }
    let scores = embeddings[1..]
        .iter()
        .map(|sentence| dot(&embeddings[0], sentence));
    let mut ranking: Vec<_> = scores.zip(&texts[1..]).collect();
    ranking.sort_by(|a, b| b.0.total_cmp(&a.0));
    println!("{}", texts[0]);
    for (score, sentence) in ranking {
        println!("  {score:6.3}  {sentence}");
    }
    Ok(())
}

/// The software GPU can run the model too, but it is no reason to wait a minute for the compiler.
fn default_target() -> Target {
    let name = Device::new(0).and_then(Device::name);
    let has_card = name.is_ok_and(|name| !name.contains("Software GPU"));
    if has_card && Target::Gpu.is_available() {
        Target::Gpu
    } else {
        Target::Ref
    }
}

/// The texts' tokens, padded to one length, since a program is compiled for one.
fn tokenize(tokenizer: &Path, texts: &[&str], target: Target) -> Result<Vec<Encoding>, BoxError> {
    let mut tokenizer = Tokenizer::from_file(tokenizer)
        .map_err(|error| format!("cannot read {}: {error}", tokenizer.display()))?;
    tokenizer.with_padding(None);
    let mut encodings = tokenizer.encode_batch(texts.to_vec(), true)?;
    let longest = encodings.iter().map(Encoding::len).max().unwrap_or(0);
    // On a GPU padding is cheap and compiling is not, so a few lengths serve all texts.
    let length = if target == Target::Gpu {
        longest.max(16).next_power_of_two()
    } else {
        longest
    };
    for encoding in &mut encodings {
        encoding.pad(length, 0, 0, "[PAD]", PaddingDirection::Right);
    }
    Ok(encodings)
}

fn compile(
    model: &Path,
    tokens: usize,
    target: Target,
    cache: &Path,
) -> Result<CompiledProgram, BoxError> {
    let options = INPUTS
        .into_iter()
        .fold(OnnxOptions::new(), |options, name| {
            options.input_lengths(name, &[1, tokens])
        });
    let program = Program::parse_onnx_with(model, &options)?;
    if target != Target::Gpu {
        return Ok(program.compile(target)?);
    }
    let cache = Cache::new(cache.join("compiled"));
    eprintln!("Preparing the model for the GPU, which takes a minute or so the first time...");
    let start = Instant::now();
    let (compiled, outcome) = cache.compile(program, target, &CompileOptions::new())?;
    let (folder, time) = (cache.folder().display(), start.elapsed());
    match outcome {
        CacheOutcome::Loaded => eprintln!("Loaded from the cache in {folder} in {time:.1?}"),
        CacheOutcome::NotStored(reason) => {
            eprintln!("Compiled in {time:.1?}, but not cached: {reason}")
        }
        _ => eprintln!("Compiled in {time:.1?}, and cached in {folder}"),
    }
    Ok(compiled)
}

/// The mean of the text's token vectors, scaled to length 1.
fn embed(model: &mut CompiledProgram, text: &Encoding) -> Result<Vec<f32>, BoxError> {
    let row = |values: &[u32]| {
        Argument::from_vec(
            &[1, values.len()],
            values.iter().map(|&v| i64::from(v)).collect(),
        )
    };
    let inputs = [
        row(text.get_ids())?,
        row(text.get_attention_mask())?,
        row(text.get_type_ids())?,
    ];
    let results = model.eval(INPUTS.into_iter().zip(&inputs))?;

    let tokens = results[0].to_vec::<f32>()?;
    let mut sum = vec![0.0; tokens.len() / text.len()];
    for (token, _) in tokens
        .chunks(sum.len())
        .zip(text.get_attention_mask())
        .filter(|&(_, &mask)| mask == 1)
    {
        sum.iter_mut()
            .zip(token)
            .for_each(|(sum, value)| *sum += value);
    }
    let length = dot(&sum, &sum).sqrt();
    Ok(sum.into_iter().map(|value| value / length).collect())
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
