//! Generates tokens with an exported decoder, whose KV cache never leaves the GPU.
//!
//! One program takes one token at a time, with a cache of a fixed length. A model that uses
//! `GroupQueryAttention` updates that in place. One that returns a longer cache than it was given has
//! its tokens at the end, and the cache slides by one place after each step.

#[cfg(test)]
mod tests;

use std::path::Path;
use std::process::ExitCode;

use rocm::migraphx::hip::{Device, DeviceBuffer, Stream};
use rocm::migraphx::{
    Argument, BoxError, CompileOptions, CompiledProgram, DeviceArgument, DeviceOutput,
    OnnxDimension, OnnxOptions, OnnxSignature, Program, Shape, Target,
};

const USAGE: &str = "usage: decode MODEL.onnx COUNT TOKEN...

Prints the COUNT likeliest tokens that follow those given, which are numbers. The model has the
inputs and outputs that optimum and onnxruntime-genai export: input_ids, attention_mask, position_ids
if it needs them, past_key_values.*, logits and present.*.";

type Result<T> = std::result::Result<T, BoxError>;

fn main() -> ExitCode {
    match run() {
        Ok(tokens) => println!("{tokens:?}"),
        Err(error) => {
            eprintln!("{error}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

fn run() -> Result<Vec<i64>> {
    let mut arguments = std::env::args_os().skip(1);
    let model = arguments.next().ok_or(USAGE)?;
    let numbers: Option<Vec<u32>> = arguments.map(|word| word.to_str()?.parse().ok()).collect();
    match numbers.as_deref() {
        Some([count, prompt @ ..]) if !prompt.is_empty() => {
            let prompt = Vec::from_iter(prompt.iter().map(|&token| token.into()));
            generate(model.as_ref(), &prompt, *count as usize)
        }
        _ => Err(USAGE.into()),
    }
}

fn generate(model: &Path, prompt: &[i64], count: usize) -> Result<Vec<i64>> {
    let mut decoder = Decoder::new(model, prompt.len() + count)?;
    let mut tokens = prompt.to_vec();
    for position in 0..prompt.len() + count - 1 {
        let next = decoder.step(tokens[position], position)?;
        if position + 1 == tokens.len() {
            tokens.push(next);
        }
    }
    Ok(tokens.split_off(prompt.len()))
}

struct Decoder {
    program: CompiledProgram,
    stream: Stream,
    caches: Vec<Cache>,
    /// A 1 for each token so far. It has a place for each of a cache's, and one more.
    mask: DeviceBuffer<i64>,
}

/// The keys or the values of one layer, of the lengths `[1, heads, room, width]`.
struct Cache {
    name: String,
    shape: Shape,
    past: DeviceBuffer<u8>,
    /// The position of its result, and a buffer for that unless it takes the place of `past`.
    output: usize,
    present: Option<DeviceBuffer<u8>>,
}

impl Decoder {
    fn new(model: &Path, room: usize) -> Result<Self> {
        let mut onnx = OnnxOptions::new();
        for input in OnnxSignature::read(model)?.input_values() {
            let lengths = match (input.name(), input.dimensions()) {
                ("input_ids" | "position_ids", _) => vec![1, 1],
                ("attention_mask", _) => vec![1, room + 1],
                (
                    _,
                    Some(
                        &[
                            _,
                            OnnxDimension::Fixed(heads),
                            _,
                            OnnxDimension::Fixed(width),
                        ],
                    ),
                ) => vec![1, heads, room, width],
                (name, _) => {
                    return Err(format!("the input `{name}` is not one of a decoder's").into());
                }
            };
            onnx = onnx.input_lengths(input.name(), &lengths);
        }
        let stream = Stream::new(Device::new(0)?)?;
        let options = CompileOptions::new()
            .offload_copy(false)
            .device(stream.device());
        let program =
            Program::parse_onnx_with(model, &onnx)?.compile_with(Target::Gpu, &options)?;

        let mut caches = Vec::new();
        for input in program
            .parameters()
            .iter()
            .filter(|input| input.shape().rank() == 4)
        {
            let output =
                program.output_index(&input.name().replace("past_key_values", "present"))?;
            let (shape, present) = (input.shape().clone(), &program.output_shapes()[output]);
            if !present.is_standard() {
                return Err(format!("the cache {present} is not in row-major order").into());
            }
            let grows = present.lengths() != shape.lengths();
            caches.push(Cache {
                name: input.name().to_owned(),
                past: stream.zeros(shape.bytes())?,
                present: grows.then(|| stream.zeros(present.bytes())).transpose()?,
                output,
                shape,
            });
        }
        Ok(Self {
            program,
            mask: stream.zeros(room + 1)?,
            stream,
            caches,
        })
    }

    /// Adds `token` to the caches, and gives the likeliest to follow it.
    fn step(&mut self, token: i64, position: usize) -> Result<i64> {
        let Self {
            program,
            stream,
            caches,
            mask,
        } = self;
        // Values in device memory are not checked.
        let logits = program.output_index("logits")?;
        let vocabulary = program.output_shapes()[logits].elements();
        if token as usize >= vocabulary {
            return Err(
                format!("the model has {vocabulary} tokens, and {token} is not one").into(),
            );
        }
        let slides = caches.iter().any(|cache| cache.present.is_some());
        let place = if slides {
            mask.len() - 1 - position
        } else {
            position
        };
        stream.write(&[1], mask.slice_mut(place..place + 1)?)?;

        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        if program.parameter_shape("attention_mask").is_some() {
            let mask = DeviceArgument::from_slice(&[1, mask.len()], &*mask)?;
            inputs.push(("attention_mask", mask));
        }
        for (name, value) in [("input_ids", token), ("position_ids", position as i64)] {
            if program.parameter_shape(name).is_some() {
                let value = Argument::from_vec(&[1, 1], vec![value])?;
                inputs.push((name, DeviceArgument::upload(stream, &value)?));
            }
        }
        for Cache {
            name,
            shape,
            past,
            output,
            present,
        } in caches.iter_mut()
        {
            let buffer = match present {
                None => DeviceOutput::from_bytes(past).in_place_of(name),
                Some(present) => {
                    inputs.push((name, DeviceArgument::from_bytes(shape, &*past)?));
                    DeviceOutput::from_bytes(present)
                }
            };
            outputs.push((*output, buffer));
        }
        let named = inputs.iter().map(|(name, input)| (*name, input));
        let scores = program.enqueue_into(stream, named, outputs)?[logits]
            .download(stream)?
            .to_f64_vec()?;
        drop(inputs);

        caches
            .iter_mut()
            .try_for_each(|cache| cache.slide(stream))?;
        let best = (0..).zip(scores).max_by(|a, b| a.1.total_cmp(&b.1));
        Ok(best.ok_or("the model gives no logits")?.0)
    }
}

impl Cache {
    /// Makes `present`, less its oldest place, the next `past`.
    fn slide(&mut self, stream: &Stream) -> Result<()> {
        let (Some(present), &[_, heads, room, _]) = (&self.present, self.shape.lengths()) else {
            return Ok(());
        };
        let place = self.past.len() / (heads * room);
        for head in 0..heads {
            let (from, to, bytes) = (
                (head * (room + 1) + 1) * place,
                head * room * place,
                room * place,
            );
            stream.copy(
                present.slice(from..from + bytes)?,
                self.past.slice_mut(to..to + bytes)?,
            )?;
        }
        Ok(())
    }
}
