//! Five libraries on one stream, driven from tokio: which way do a noisy image's stripes run?
//!
//! rocRAND draws the noise, a kernel of our own adds the pixels, two rocBLAS products halve the
//! image, a MIOpen convolution finds edges under a numerics check, and an ONNX model scores them.
//! The temporaries come from an allocator, and the host waits once, for the scores.

use rocm::hip::{Allocator, Device, DeviceBuffer, In, Kernel, Module, Out, Stream};
use rocm::migraphx::{
    CompileOptions, CompiledProgram, DeviceArgument, OnnxOptions, Program, Target,
};
use rocm::miopen::{
    self, Convolution, ConvolutionPlan, DataType, NumericsMode, Tensor, TensorDescriptor,
    TensorView, TensorViewMut, enqueue_check_numerics,
};
use rocm::rocblas::{self, Matrix, MatrixMut};
use rocm::rocrand::Generator;
use testkit::onnx::{Graph, Type};

/// Each library has an error type of its own.
type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// `examples/kernels/preprocess.hip`, which `build.rs` compiled with `hip-build`.
#[cfg(hipcc)]
const CODE: Option<&[u8]> = Some(include_bytes!(concat!(env!("OUT_DIR"), "/preprocess.co")));
// This repository also builds on machines with no compiler. A project that needs one can just fail.
#[cfg(not(hipcc))]
const CODE: Option<&[u8]> = None;

const SIDE: usize = 32;
const HALF: usize = SIDE / 2;
const EDGE: usize = HALF - 1;
const DIRECTIONS: [&str; 2] = ["vertical", "horizontal"];
/// One 2x2 edge filter for each direction.
const FILTERS: [[f32; 4]; 2] = [[1., -1., 1., -1.], [1., 1., -1., -1.]];

/// Stands in for a trained model's file: the softmax of each filter's mean response.
fn onnx_model() -> Vec<u8> {
    Graph::new()
        .input("edges", Type::F32, &[1, 2, EDGE as i64, EDGE as i64])
        .op("Abs", &["edges"], "strength")
        .op("GlobalAveragePool", &["strength"], "mean")
        .op("Flatten", &["mean"], "logits")
        .op("Softmax", &["logits"], "scores")
        .output("scores")
        .model()
}

struct Classifier {
    stream: Stream,
    allocator: Allocator,
    generator: Generator,
    preprocess: Kernel<(In<u8>, Out<f32>, usize)>,
    blas: rocblas::Handle,
    /// `HALF` rows of `SIDE`, each of which averages two neighbours.
    averages: DeviceBuffer<f32>,
    miopen: miopen::Handle,
    small: TensorDescriptor,
    filters: Tensor<f32>,
    convolution: ConvolutionPlan,
    model: CompiledProgram,
}

impl Classifier {
    fn new(device: Device) -> Result<Self> {
        let stream = Stream::new(device)?;
        let code = CODE.ok_or("built without its kernel, because hipcc was missing")?;
        // SAFETY: the bytes are the compiler's output.
        let preprocess = unsafe { Module::from_bytes(device, code) }?.kernel("preprocess")?;
        let averages: [f32; HALF * SIDE] =
            std::array::from_fn(|i| if i % SIDE / 2 == i / SIDE { 0.5 } else { 0.0 });

        let miopen = miopen::Handle::new(&stream)?;
        let small = TensorDescriptor::new(DataType::F32, &[1, 1, HALF, HALF])?;
        let filters = Tensor::from_slice(&stream, &[2, 1, 2, 2], FILTERS.as_flattened())?;
        let convolution =
            ConvolutionPlan::new(&miopen, &Convolution::new(), &small, filters.descriptor())?;

        let on_device = CompileOptions::new().offload_copy(false).device(device);
        let model = Program::parse_onnx_buffer(&onnx_model(), &OnnxOptions::new())?
            .compile_with(Target::Gpu, &on_device)?;
        Ok(Self {
            allocator: Allocator::new(device),
            generator: Generator::new(&stream, 42)?,
            preprocess,
            blas: rocblas::Handle::new(&stream)?,
            averages: stream.upload(&averages)?,
            miopen,
            small,
            filters,
            convolution,
            model,
            stream,
        })
    }

    /// Gives the scores, and the noise that was drawn for them.
    async fn scores(&mut self, pixels: &[u8; SIDE * SIDE]) -> Result<(Vec<f32>, Vec<f32>)> {
        let (stream, count) = (&self.stream, pixels.len());
        let temporary = |len| self.allocator.zeros::<f32>(stream, len);

        let mut image = temporary(count)?;
        self.generator.normal(&mut image, 0.0, 0.5)?;
        let noise = stream.start_download(&image)?;

        let pixels = self.allocator.upload(stream, pixels)?;
        let config = self.preprocess.config_for(count)?;
        // SAFETY: the kernel touches `count` elements, which both buffers have.
        unsafe {
            self.preprocess
                .launch(stream, config, (&pixels, &mut image, count))
        }?;

        let (mut flat, mut small) = (temporary(HALF * SIDE)?, temporary(HALF * HALF)?);
        let averages = Matrix::row_major(&self.averages, HALF, SIDE)?;
        self.blas.matmul(
            averages,
            Matrix::row_major(&image, SIDE, SIDE)?,
            MatrixMut::row_major(&mut flat, HALF, SIDE)?,
        )?;
        self.blas.matmul(
            Matrix::row_major(&flat, HALF, SIDE)?,
            averages.t(),
            MatrixMut::row_major(&mut small, HALF, HALF)?,
        )?;

        let shape = *self.convolution.output();
        let mut edges = temporary(2 * EDGE * EDGE)?;
        self.convolution.forward(
            &self.miopen,
            TensorView::new(self.small, &small)?,
            &self.filters,
            TensorViewMut::new(shape, &mut edges)?,
        )?;
        let check = enqueue_check_numerics(stream, &edges, NumericsMode::THROW)?;

        let edges = DeviceArgument::from_slice(shape.lengths(), &edges)?;
        let results = self.model.enqueue(stream, [("edges", &edges)])?;
        let scores = stream.start_download(results[0].as_slice()?)?;

        // The task sleeps, and tokio runs others, until the device has done all of that.
        let scores = scores.await?;
        check.wait()?;
        Ok((scores, noise.await?))
    }
}

/// The same steps on the CPU.
fn expected_scores(pixels: &[u8], noise: &[f32]) -> [f32; 2] {
    let corners = |y: usize, x: usize| [(y, x), (y, x + 1), (y + 1, x), (y + 1, x + 1)];
    let image = |(y, x)| noise[y * SIDE + x] + f32::from(pixels[y * SIDE + x]) / 127.5 - 1.0;
    let small = |(y, x)| corners(2 * y, 2 * x).map(image).iter().sum::<f32>() / 4.0;
    let weights = FILTERS.map(|filter| {
        let edge = |i| {
            let window = corners(i / EDGE, i % EDGE).map(small);
            window.iter().zip(filter).map(|(x, w)| x * w).sum::<f32>()
        };
        let strength: f32 = (0..EDGE * EDGE).map(|i| edge(i).abs()).sum();
        (strength / (EDGE * EDGE) as f32).exp()
    });
    weights.map(|weight| weight / (weights[0] + weights[1]))
}

async fn classify_both_directions(mut classifier: Classifier) -> Result<()> {
    for (direction, line_of) in DIRECTIONS
        .into_iter()
        .zip([|i| i % SIDE, |i| i / SIDE] as [fn(usize) -> usize; 2])
    {
        let pixels = std::array::from_fn(|i| 255 * (line_of(i) / 2 % 2) as u8);
        let (scores, noise) = classifier.scores(&pixels).await?;
        let best = usize::from(scores[1] > scores[0]);
        println!(
            "{direction} stripes: {} with a score of {:.3}",
            DIRECTIONS[best], scores[best]
        );
        assert_eq!(DIRECTIONS[best], direction);
        assert!(noise.iter().any(|value| value.abs() > 0.5));
        for (score, expected) in scores.iter().zip(expected_scores(&pixels, &noise)) {
            assert!((score - expected).abs() < 1e-5, "{score}, not {expected}");
        }
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    // Compiling blocks, so it stays off the executor's threads.
    let classifier = tokio::task::spawn_blocking(|| Classifier::new(Device::new(0)?)).await??;
    tokio::spawn(classify_both_directions(classifier)).await?
}
