//! One pass through the model: some tokens join the cache, and the next one is chosen.
//!
//! Nothing in a pass waits for the device. The position and the chosen token stay there, so the
//! same pass serves for every token, and can be replayed as a graph.

use std::path::Path;

use hip::half::bf16;
use hip::{Allocator, DeviceBuffer, LaunchConfig, Stream};
use miopen::{NumericsMode, NumericsOptions};
use rocblas::{Handle, Matrix, MatrixMut};

use super::Result;
use super::config::Config;
use super::kernels::{Kernels, SPLITS, THREADS};
use super::weights::{Source, Weights};

/// The most tokens in one pass, which bounds its memory.
pub(crate) const MAX_ROWS: usize = 256;

/// All its buffers are sized by `config` and `context`, and the kernels are compiled for `config`.
pub(crate) struct Model {
    pub(crate) stream: Stream,
    /// Makes a pass wait after each step, and fail at the first that is not finite.
    pub(crate) check_numerics: bool,
    config: Config,
    context: u32,
    blas: Handle,
    kernels: Kernels,
    weights: Weights,
    /// The cosine and sine for each position and pair.
    turns: DeviceBuffer<[f32; 2]>,
    /// Each layer's keys and values, for the first `position` tokens.
    caches: Vec<DeviceBuffer<bf16>>,
    position: DeviceBuffer<u32>,
    temperature: f32,
    /// A random number for each position.
    draws: DeviceBuffer<f32>,
    /// Where the blocks that share a head's attention meet.
    splits: DeviceBuffer<[f32; 3]>,
    finished: DeviceBuffer<u32>,
    /// A pass's input. It replaces the first with its choice.
    pub(crate) tokens: DeviceBuffer<u32>,
    /// A row for each token, to which each layer adds.
    hidden: DeviceBuffer<f32>,
    /// Kernels and products take turns: a kernel writes the input, and the next reads the output.
    input: DeviceBuffer<bf16>,
    output: DeviceBuffer<f32>,
    pub(crate) logits: DeviceBuffer<f32>,
}

impl Model {
    /// A model with room for `context` tokens.
    pub(crate) fn load(
        stream: &Stream,
        config: &Config,
        context: usize,
        kernel_cache: &Path,
        source: Source<'_>,
    ) -> Result<Self> {
        let _range = roctx::range("load");
        // It cuts these hundreds of buffers from a few allocations, and never waits for the device.
        let allocator = Allocator::new(stream.device());
        let cache = |_| allocator.zeros(stream, 2 * config.keys() * context);
        let widest_input = config.hidden.max(config.queries()).max(config.inner);
        Ok(Self {
            stream: stream.clone(),
            check_numerics: false,
            config: config.clone(),
            context: context.try_into()?,
            blas: Handle::new(stream)?,
            weights: Weights::load(&allocator, stream, config, source)?,
            kernels: Kernels::new(stream.device(), config, kernel_cache)?,
            turns: allocator.upload(stream, &config.turns(context))?,
            caches: (0..config.layers).map(cache).collect::<hip::Result<_>>()?,
            position: allocator.zeros(stream, 1)?,
            temperature: 0.0,
            draws: allocator.zeros(stream, context)?,
            splits: allocator.zeros(stream, SPLITS as usize * config.queries())?,
            finished: allocator.zeros(stream, config.heads)?,
            tokens: allocator.zeros(stream, MAX_ROWS)?,
            hidden: allocator.zeros(stream, MAX_ROWS * config.hidden)?,
            input: allocator.zeros(stream, MAX_ROWS * widest_input)?,
            output: allocator.zeros(stream, MAX_ROWS * config.qkv().max(2 * config.inner))?,
            logits: allocator.zeros(stream, config.vocabulary)?,
        })
    }

    /// Draws tokens instead of taking the best. A graph would repeat a generator's numbers, so
    /// those for all positions are drawn now.
    pub(crate) fn sample_with(&mut self, temperature: f32, seed: u64) -> Result<()> {
        self.temperature = temperature;
        Ok(rocrand::Generator::new(&self.stream, seed)?.uniform(&mut self.draws)?)
    }

    /// Forgets the tokens so far, and gives the room for new ones.
    pub(crate) fn restart(&mut self) -> Result<usize> {
        self.stream.fill(&mut self.position, 0)?;
        Ok(self.context as usize)
    }

    /// Enqueues a pass over the first `rows` of `tokens`.
    pub(crate) fn forward(&mut self, rows: u32) -> Result<()> {
        assert!((1..=MAX_ROWS).contains(&(rows as usize)));
        let by_row = LaunchConfig::new(rows, THREADS);
        let arguments = (&self.tokens, &self.weights.embedding, &mut self.hidden);
        // SAFETY: here and below, the grid is as the kernel's comment asks and the buffers have room
        // for `rows`. The kernels keep tokens within the vocabulary and positions within the context.
        unsafe { self.kernels.embed.launch(&self.stream, by_row, arguments) }?;
        self.check(rows, format_args!("the embedding"))?;
        for number in 0..self.config.layers {
            self.attention(rows, number)?;
            self.check(rows, format_args!("the attention of layer {number}"))?;
            self.mlp(rows, number)?;
            self.check(rows, format_args!("the MLP of layer {number}"))?;
        }
        self.choose(rows)
    }

    fn attention(&mut self, rows: u32, number: usize) -> Result<()> {
        let (stream, kernels, config) = (&self.stream, &self.kernels, &self.config);
        let layer = &self.weights.layers[number];
        let by_row = LaunchConfig::new(rows, THREADS);
        let arguments = (&self.hidden, &layer.attention_norm, &mut self.input);
        // SAFETY: as in `forward`.
        unsafe { kernels.rms_norm.launch(stream, by_row, arguments) }?;
        let qkv = Product(&self.blas, &layer.qkv, config.hidden);
        qkv.apply(rows, &self.input, 0.0, &mut self.output)?;

        let splits = if rows == 1 { SPLITS } else { 1 };
        let by_head = LaunchConfig::new((config.heads as u32, rows, splits), THREADS);
        let arguments = (
            &self.position,
            self.context,
            &self.turns,
            &self.output,
            &mut self.caches[number],
            &mut self.splits,
            &mut self.finished,
            &mut self.input,
        );
        // SAFETY: as in `forward`.
        unsafe { kernels.attend.launch(stream, by_head, arguments) }?;
        let out = Product(&self.blas, &layer.out, config.queries());
        out.apply(rows, &self.input, 1.0, &mut self.hidden)
    }

    fn mlp(&mut self, rows: u32, number: usize) -> Result<()> {
        let (stream, kernels, config) = (&self.stream, &self.kernels, &self.config);
        let layer = &self.weights.layers[number];
        let by_row = LaunchConfig::new(rows, THREADS);
        let arguments = (&self.hidden, &layer.mlp_norm, &mut self.input);
        // SAFETY: as in `forward`.
        unsafe { kernels.rms_norm.launch(stream, by_row, arguments) }?;
        let gate_up = Product(&self.blas, &layer.gate_up, config.hidden);
        gate_up.apply(rows, &self.input, 0.0, &mut self.output)?;

        let by_number = LaunchConfig::new(((config.inner as u32).div_ceil(THREADS), rows), THREADS);
        let arguments = (&self.output, &mut self.input);
        // SAFETY: as in `forward`.
        unsafe { kernels.gate.launch(stream, by_number, arguments) }?;
        let down = Product(&self.blas, &layer.down, config.inner);
        down.apply(rows, &self.input, 1.0, &mut self.hidden)
    }

    /// Only the last row has a say in the next token.
    fn choose(&mut self, rows: u32) -> Result<()> {
        let (stream, kernels, weights) = (&self.stream, &self.kernels, &self.weights);
        let width = self.config.hidden;
        let last = self.hidden.slice((rows as usize - 1) * width..)?;
        let one_row = LaunchConfig::new(1, THREADS);
        let arguments = (last, &weights.last_norm, &mut self.input);
        // SAFETY: as in `forward`.
        unsafe { kernels.rms_norm.launch(stream, one_row, arguments) }?;
        let table = weights.unembedding.as_ref().unwrap_or(&weights.embedding);
        Product(&self.blas, table, width).apply(1, &self.input, 0.0, &mut self.logits)?;
        if self.check_numerics {
            miopen::check_numerics(stream, &self.logits, must_be_finite("the logits"))?;
        }

        let one_block = LaunchConfig::new(1, 1024);
        let arguments = (
            &self.logits,
            self.temperature,
            &self.draws,
            rows,
            self.context,
            &mut self.position,
            &mut self.tokens,
        );
        // SAFETY: as in `forward`.
        Ok(unsafe { kernels.sample.launch(stream, one_block, arguments) }?)
    }

    fn check(&self, rows: u32, step: std::fmt::Arguments<'_>) -> Result<()> {
        if self.check_numerics {
            let hidden = self.hidden.slice(..rows as usize * self.config.hidden)?;
            miopen::check_numerics(&self.stream, hidden, must_be_finite(&step.to_string()))?;
        }
        Ok(())
    }
}

fn must_be_finite(name: &str) -> NumericsOptions {
    NumericsOptions::new()
        .name(name.to_owned())
        .mode(NumericsMode::THROW)
}

/// A product with a matrix of weights, whose rows have this length.
struct Product<'a>(&'a Handle, &'a DeviceBuffer<bf16>, usize);

impl Product<'_> {
    /// `output = keep · output + input · weightsᵀ`. A `keep` of 1 adds to it with no further kernel.
    fn apply(
        self,
        rows: u32,
        input: &DeviceBuffer<bf16>,
        keep: f32,
        output: &mut DeviceBuffer<f32>,
    ) -> Result<()> {
        let Self(blas, weights, from) = self;
        let (rows, to) = (rows as usize, weights.len() / from);
        let input = Matrix::row_major(input, rows, from)?;
        let weights = Matrix::row_major(weights, to, from)?;
        let output = MatrixMut::row_major(output, rows, to)?;
        Ok(blas.gemm(1.0, input, weights.t(), keep, output)?)
    }
}
