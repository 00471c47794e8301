//! Shows an ONNX model's inputs and outputs, and runs it.
//!
//! With `--data`, the inputs come from a folder of ONNX test data (`input_0.pb`, ...), and the
//! results are compared with its `output_0.pb`, .... Without, they are generated.

mod compare;
#[cfg(test)]
mod tests;

use std::error::Error;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use rocm::migraphx::{
    Argument, CompiledProgram, ErrorKind, OnnxOptions, OnnxSignature, Program, Shape, Target,
};

const USAGE: &str = "usage: onnx MODEL.onnx [--target ref|gpu] [--data DIR [--cosine LEAST]]

  --target   what to compile for; ref, which needs no GPU, by default
  --data     run on DIR/input_N.pb and compare the results with DIR/output_N.pb
  --cosine   compare by direction instead, as suits a quantised model

The exit status is 0 on success, 1 on an error and 2 if a result differs.";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

struct Request {
    model: PathBuf,
    target: Target,
    data: Option<PathBuf>,
    least_cosine: Option<f64>,
}

/// Shows the warnings about operators of which MIGraphX gets some values wrong.
struct Warnings;

impl log::Log for Warnings {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        eprintln!("warning: {}", record.args());
    }

    fn flush(&self) {}
}

fn main() -> ExitCode {
    log::set_logger(&Warnings).expect("it is the first logger");
    log::set_max_level(log::LevelFilter::Warn);
    status(
        std::env::args_os().skip(1),
        &mut io::stdout(),
        &mut io::stderr(),
    )
    .into()
}

fn status(
    arguments: impl IntoIterator<Item = OsString>,
    out: &mut dyn Write,
    errors: &mut dyn Write,
) -> u8 {
    let outcome = parse_arguments(arguments).and_then(|request| match request {
        Some(request) => run(&request, out),
        None => Ok(writeln!(out, "{USAGE}").map(|()| true)?),
    });
    match outcome {
        Ok(true) => 0,
        Ok(false) => 2,
        Err(error) => {
            // There is nowhere left to report a failure to report.
            let _ = writeln!(errors, "error: {error}");
            1
        }
    }
}

/// Gives `None` if help is asked for.
fn parse_arguments(arguments: impl IntoIterator<Item = OsString>) -> Result<Option<Request>> {
    let (mut model, mut target, mut data) = (None, Target::Ref, None);
    let (mut least_cosine, mut arguments) = (None, arguments.into_iter());
    while let Some(argument) = arguments.next() {
        let mut value = || {
            arguments
                .next()
                .ok_or_else(|| format!("{} needs a value", argument.display()))
        };
        match &*argument.to_string_lossy() {
            "-h" | "--help" => return Ok(None),
            "--target" => target = value()?.to_string_lossy().parse()?,
            "--data" => data = Some(value()?.into()),
            "--cosine" => {
                let least = value()?.to_string_lossy().parse();
                least_cosine = Some(least.map_err(|_| "--cosine takes a number, such as 0.999")?);
            }
            text if text.starts_with('-') || model.is_some() => {
                return Err(format!("unexpected argument {text}\n{USAGE}").into());
            }
            _ => model = Some(PathBuf::from(&argument)),
        }
    }
    let model = model.ok_or(format!("no model was named\n{USAGE}"))?;
    if least_cosine.is_some() && data.is_none() {
        return Err("--cosine needs --data".into());
    }
    Ok(Some(Request {
        model,
        target,
        data,
        least_cosine,
    }))
}

/// Gives whether the results are as expected.
fn run(request: &Request, out: &mut dyn Write) -> Result<bool> {
    let signature = OnnxSignature::read(&request.model)?;
    let (input_names, output_names) = (signature.inputs(), signature.outputs());
    let read = |prefix, names: &[String]| {
        request
            .data
            .as_deref()
            .map(|folder| read_data(folder, prefix, names.len()))
    };
    let (given, expected) = (
        read("input", input_names).transpose()?,
        read("output", output_names).transpose()?,
    );

    // The data decides the symbolic dimensions. A scalar has none.
    let mut options = OnnxOptions::new();
    for (name, input) in input_names.iter().zip(given.iter().flatten()) {
        if *input.shape() != Shape::scalar(input.shape().data_type())? {
            options = options.input_lengths(name, input.shape().lengths());
        }
    }
    let program = Program::parse_onnx_with(&request.model, &options)?;
    for name in input_names {
        let shape = program
            .parameter_shape(name)
            .ok_or_else(|| format!("MIGraphX dropped the input {name}"))?;
        writeln!(out, "input  {name}: {shape}")?;
    }
    for (name, shape) in output_names.iter().zip(program.output_shapes()) {
        writeln!(out, "output {name}: {shape}")?;
    }

    let mut program = program.compile(request.target)?;
    let start = Instant::now();
    let results = match given {
        Some(given) => program.eval(input_names.iter().map(String::as_str).zip(&given))?,
        None => run_on_generated(&mut program)?,
    };
    writeln!(out, "ran on {} in {:.1?}", request.target, start.elapsed())?;

    let mut all_match = true;
    for (index, (name, result)) in output_names.iter().zip(&results).enumerate() {
        if let (Some(expected), Some(least)) = (&expected, request.least_cosine) {
            let cosine = compare::cosine(result, &expected[index])?;
            writeln!(out, "{name} has a cosine of {cosine:.6}")?;
            all_match &= cosine >= least;
            continue;
        }
        let difference = expected
            .as_ref()
            .map(|expected| compare::difference(result, &expected[index]));
        match difference.transpose()? {
            None => writeln!(out, "{name} = {}", preview(result)?)?,
            Some(None) => writeln!(out, "{name} matches")?,
            Some(Some(difference)) => {
                all_match = false;
                writeln!(out, "mismatch: {name}: {difference}")?;
            }
        }
    }
    Ok(all_match)
}

/// Random integers make no sense as a mask or a count, so ones are tried in their place first.
fn run_on_generated(program: &mut CompiledProgram) -> Result<Vec<Argument<'static>>> {
    let random = program.generate_inputs(0)?;
    let mut plain = random.clone();
    for (name, _) in &random {
        if let Some(Ok(integers)) = plain.get_mut(name).map(Argument::as_mut_slice::<i64>) {
            integers.fill(1);
        }
    }
    Ok(match program.eval(&plain) {
        Err(error) if error.kind() == ErrorKind::InvalidInput => program.eval(&random),
        results => results,
    }?)
}

/// Reads `PREFIX_0.pb` and those after it, of which there must be `count`.
fn read_data(folder: &Path, prefix: &str, count: usize) -> Result<Vec<Argument<'static>>> {
    let path = |index| folder.join(format!("{prefix}_{index}.pb"));
    if folder.join("test_data_set_0").is_dir() {
        return Err(format!(
            "--data takes one data set, such as {}",
            folder.join("test_data_set_0").display()
        )
        .into());
    }
    if path(count).exists() {
        return Err(format!(
            "{} is one too many: the model has {count} {prefix}s",
            path(count).display()
        )
        .into());
    }
    (0..count)
        .map(|index| Ok(Argument::read_onnx(path(index))?))
        .collect()
}

fn preview(result: &Argument) -> Result<String> {
    const SHOWN: usize = 8;
    let values = result.to_f64_vec()?;
    let mut texts: Vec<String> = values
        .iter()
        .take(SHOWN)
        .map(|&value| (value as f32).to_string())
        .collect();
    if values.len() > SHOWN {
        texts.push("...".into());
    }
    Ok(format!("[{}]", texts.join(", ")))
}
