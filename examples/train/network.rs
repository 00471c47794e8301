//! Convolution, leaky ReLU, max pooling, a linear classifier and softmax, with their backward passes.

use std::ops::Range;

use rocm::miopen::{
    self, Activation, Convolution, ConvolutionPlan, DataType, Handle, Pooling, Reserve, Result,
    Softmax, Tensor, TensorDescriptor, TensorOp,
};

use crate::data::{BATCH, Batch, CLASSES, Random, SIDE};

const FEATURES: usize = 8;
const ACTIVATION: Activation = Activation::LeakyRelu { slope: 0.1 };

pub(crate) type Gradient<'a> = &'a mut Tensor<f32>;

/// A tensor, and the gradient of the loss with respect to it.
struct Variable {
    value: Tensor<f32>,
    gradient: Tensor<f32>,
}

impl Variable {
    fn zeros(handle: &Handle, descriptor: &TensorDescriptor) -> Result<Self> {
        let zeros = || Tensor::zeros_like(handle.stream(), descriptor);
        Ok(Self {
            value: zeros()?,
            gradient: zeros()?,
        })
    }

    fn descend(&mut self, handle: &Handle, rate: f32) -> Result<()> {
        TensorOp::add()
            .scale_b(-rate)
            .apply_in_place(handle, &mut self.value, &self.gradient)
    }
}

/// A convolution with a bias.
struct Layer {
    plan: ConvolutionPlan,
    weights: Variable,
    bias: Variable,
    output: Variable,
}

impl Layer {
    fn new(
        handle: &Handle,
        input: &TensorDescriptor,
        filter: [usize; 4],
        random: &mut Random,
    ) -> Result<Self> {
        let mut weights = Variable::zeros(handle, &TensorDescriptor::new(DataType::F32, &filter)?)?;
        weights.value = Tensor::from_slice(
            handle.stream(),
            &filter,
            &random.values(filter.iter().product(), 0.4),
        )?;
        let plan = ConvolutionPlan::new(
            handle,
            &Convolution::new(),
            input,
            weights.value.descriptor(),
        )?;
        Ok(Self {
            bias: Variable::zeros(handle, &TensorDescriptor::new(DataType::F32, &filter[..1])?)?,
            output: Variable::zeros(handle, plan.output())?,
            weights,
            plan,
        })
    }

    fn forward(&mut self, handle: &Handle, input: &Tensor<f32>) -> Result<()> {
        self.plan
            .forward(handle, input, &self.weights.value, &mut self.output.value)?;
        miopen::add_bias(handle, &self.bias.value, &mut self.output.value)
    }

    fn backward(&mut self, handle: &Handle, input: &Tensor<f32>) -> Result<()> {
        self.plan.backward_weights(
            handle,
            input,
            &self.output.gradient,
            &mut self.weights.gradient,
        )?;
        miopen::bias_gradient(handle, &self.output.gradient, &mut self.bias.gradient)
    }

    fn descend(&mut self, handle: &Handle, rate: f32) -> Result<()> {
        self.weights.descend(handle, rate)?;
        self.bias.descend(handle, rate)
    }
}

pub(crate) struct Network {
    /// The images of each batch that this one takes.
    share: Range<usize>,
    images: Tensor<f32>,
    features: Layer,
    activated: Variable,
    pooling: Pooling,
    maxima: Reserve,
    pooled: Variable,
    classifier: Layer,
    log_probabilities: Variable,
}

impl Network {
    pub(crate) fn new(handle: &Handle, share: Range<usize>, random: &mut Random) -> Result<Self> {
        let images = Tensor::zeros(handle.stream(), &[share.len(), 1, SIDE, SIDE])?;
        let features = Layer::new(handle, images.descriptor(), [FEATURES, 1, 3, 3], random)?;
        // One window covers each feature map, so the classifier is a 1×1 convolution.
        let pooling = Pooling::max(&features.plan.output().lengths()[2..]);
        let pooled = pooling.output(features.plan.output())?;
        let classifier = Layer::new(handle, &pooled, [CLASSES, FEATURES, 1, 1], random)?;
        Ok(Self {
            activated: Variable::zeros(handle, features.plan.output())?,
            maxima: Reserve::new(),
            pooled: Variable::zeros(handle, &pooled)?,
            log_probabilities: Variable::zeros(handle, classifier.plan.output())?,
            share,
            images,
            features,
            pooling,
            classifier,
        })
    }

    /// Computes the gradients of its share of the batch's loss, and returns that share.
    pub(crate) fn differentiate(&mut self, handle: &Handle, batch: &Batch) -> Result<f32> {
        let stream = handle.stream();
        // The loss is linear in the log-probabilities, with these factors.
        let mut factors = [0.0; BATCH * CLASSES];
        for (row, label) in factors.chunks_mut(CLASSES).zip(batch.labels) {
            row[label] = -1.0 / BATCH as f32;
        }
        let rows = |width: usize| self.share.start * width..self.share.end * width;
        let (pixels, factors) = (&batch.pixels[rows(SIDE * SIDE)], &factors[rows(CLASSES)]);
        stream.copy_from_host(pixels, &mut self.images)?;
        stream.copy_from_host(factors, &mut self.log_probabilities.gradient)?;

        self.forward(handle)?;
        self.backward(handle)?;
        let log_probabilities = self.log_probabilities.value.to_vec(stream)?;
        Ok(log_probabilities
            .iter()
            .zip(factors)
            .map(|(value, factor)| value * factor)
            .sum())
    }

    pub(crate) fn gradients(&mut self) -> Vec<Gradient<'_>> {
        let layers = [&mut self.features, &mut self.classifier].into_iter();
        layers
            .flat_map(|layer| [&mut layer.weights.gradient, &mut layer.bias.gradient])
            .collect()
    }

    pub(crate) fn descend(&mut self, handle: &Handle, rate: f32) -> Result<()> {
        handle.set_label("classifier");
        self.classifier.descend(handle, rate)?;
        handle.set_label("features");
        self.features.descend(handle, rate)
    }

    fn forward(&mut self, handle: &Handle) -> Result<()> {
        handle.set_label("features");
        self.features.forward(handle, &self.images)?;
        ACTIVATION.forward(
            handle,
            &self.features.output.value,
            &mut self.activated.value,
        )?;
        self.pooling.forward_training(
            handle,
            &self.activated.value,
            &mut self.pooled.value,
            &mut self.maxima,
        )?;

        handle.set_label("classifier");
        self.classifier.forward(handle, &self.pooled.value)?;
        Softmax::log(1).forward(
            handle,
            &self.classifier.output.value,
            &mut self.log_probabilities.value,
        )
    }

    fn backward(&mut self, handle: &Handle) -> Result<()> {
        let Self {
            features,
            activated,
            pooled,
            classifier,
            log_probabilities: result,
            ..
        } = self;

        handle.set_label("classifier");
        Softmax::log(1).backward(
            handle,
            &result.value,
            &result.gradient,
            &mut classifier.output.gradient,
        )?;
        classifier.plan.backward_data(
            handle,
            &classifier.weights.value,
            &classifier.output.gradient,
            &mut pooled.gradient,
        )?;
        classifier.backward(handle, &pooled.value)?;

        handle.set_label("features");
        self.pooling.backward(
            handle,
            &pooled.gradient,
            &mut activated.gradient,
            &self.maxima,
        )?;
        let sums = &mut features.output;
        ACTIVATION.backward(
            handle,
            &sums.value,
            &activated.value,
            &activated.gradient,
            &mut sums.gradient,
        )?;
        features.backward(handle, &self.images)
    }
}
