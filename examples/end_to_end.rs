//! All three libraries on one stream, driven from tokio: which way do an image's stripes run?
//!
//! A kernel of our own scales the pixels, a MIOpen convolution finds edges, a numerics check watches
//! them, and an ONNX model scores them. Between the upload and the scores nothing visits the host.

use rocm::hip::{Device, In, Kernel, Module, Out, Stream};
use rocm::migraphx::{
    CompileOptions, CompiledProgram, DeviceArgument, OnnxOptions, Program, Target,
};
use rocm::miopen::{
    Convolution, ConvolutionPlan, Handle, NumericsMode, Tensor, enqueue_check_numerics,
};
use testkit::onnx::{Graph, Type};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// `examples/kernels/preprocess.hip`, which `build.rs` compiled with `hip-build`.
#[cfg(hipcc)]
const CODE: Option<&[u8]> = Some(include_bytes!(concat!(env!("OUT_DIR"), "/preprocess.co")));
// This repository also builds on machines with no compiler. A project that needs one can just fail.
#[cfg(not(hipcc))]
const CODE: Option<&[u8]> = None;

const SIDE: usize = 16;
const DIRECTIONS: [&str; 2] = ["vertical", "horizontal"];
/// One 2x2 edge filter for each direction.
const FILTERS: [f32; 8] = [1., -1., 1., -1., 1., 1., -1., -1.];

/// Stands in for a trained model's file: the softmax of each filter's mean response.
fn onnx_model() -> Vec<u8> {
    let edge = SIDE as i64 - 1;
    Graph::new()
        .input("edges", Type::F32, &[1, 2, edge, edge])
        .op("Abs", &["edges"], "strength")
        .op("GlobalAveragePool", &["strength"], "mean")
        .op("Flatten", &["mean"], "logits")
        .op("Softmax", &["logits"], "scores")
        .output("scores")
        .model()
}

struct Classifier {
    stream: Stream,
    preprocess: Kernel<(In<u8>, Out<f32>, usize)>,
    handle: Handle,
    convolution: ConvolutionPlan,
    model: CompiledProgram,
    filters: Tensor<f32>,
    image: Tensor<f32>,
    edges: Tensor<f32>,
}

impl Classifier {
    fn new(device: Device) -> Result<Self> {
        let stream = Stream::new(device)?;
        let code = CODE.ok_or("built without its kernel, because hipcc was missing")?;
        // SAFETY: the bytes are the compiler's output.
        let preprocess = unsafe { Module::from_bytes(device, code) }?.kernel("preprocess")?;

        let handle = Handle::new(&stream)?;
        let image = Tensor::zeros(&stream, &[1, 1, SIDE, SIDE])?;
        let filters = Tensor::from_slice(&stream, &[2, 1, 2, 2], &FILTERS)?;
        let convolution = ConvolutionPlan::new(
            &handle,
            &Convolution::new(),
            image.descriptor(),
            filters.descriptor(),
        )?;
        let edges = Tensor::zeros_like(&stream, convolution.output())?;

        let on_device = CompileOptions::new().offload_copy(false).device(device);
        let model = Program::parse_onnx_buffer(&onnx_model(), &OnnxOptions::new())?
            .compile_with(Target::Gpu, &on_device)?;
        Ok(Self {
            stream,
            preprocess,
            handle,
            convolution,
            model,
            filters,
            image,
            edges,
        })
    }

    async fn scores(&mut self, pixels: &[u8; SIDE * SIDE]) -> Result<Vec<f32>> {
        let (stream, count) = (&self.stream, pixels.len());
        let pixels = stream.upload(pixels)?;
        let config = self.preprocess.config_for(count)?;
        // SAFETY: the kernel touches `count` elements, which both buffers have.
        unsafe {
            self.preprocess
                .launch(stream, config, (&pixels, self.image.as_mut_slice(), count))
        }?;

        self.convolution
            .forward(&self.handle, &self.image, &self.filters, &mut self.edges)?;
        let check = enqueue_check_numerics(stream, &self.edges, NumericsMode::THROW)?;

        let edges =
            DeviceArgument::from_slice(self.edges.descriptor().lengths(), self.edges.as_slice())?;
        let results = self.model.enqueue(stream, [("edges", &edges)])?;

        // The task sleeps, and tokio runs others, until the device has done all of that.
        stream.await?;
        check.wait()?;
        Ok(stream.download(results[0].as_slice()?)?)
    }
}

async fn classify_both_directions(mut classifier: Classifier) -> Result<()> {
    for (direction, stripe_of) in DIRECTIONS
        .into_iter()
        .zip([|i| i % SIDE, |i| i / SIDE] as [fn(usize) -> usize; 2])
    {
        let scores = classifier
            .scores(&std::array::from_fn(|i| 255 * (stripe_of(i) % 2) as u8))
            .await?;
        let best = usize::from(scores[1] > scores[0]);
        println!(
            "{direction} stripes: {} with a score of {:.3}",
            DIRECTIONS[best], scores[best]
        );
        assert_eq!(DIRECTIONS[best], direction);
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    // Compiling blocks, so it stays off the executor's threads.
    let classifier = tokio::task::spawn_blocking(|| Classifier::new(Device::new(0)?)).await??;
    tokio::spawn(classify_both_directions(classifier)).await?
}
