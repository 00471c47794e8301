//! Runs the operations on random shapes around the sizes at which MIOpen changes kernels.
//!
//! The software GPU aborts on an access outside an allocation. Outputs begin as NaN, so the handle's
//! numerics check fails on an element that was not written. `SWEEP_SEED` picks other shapes.

#![forbid(unsafe_code)]

use hip::{Device, Stream};
use miopen::{
    Activation, Affine, BatchNorm, Convolution, ConvolutionPlan, CtcLoss, CtcTarget, DataType,
    Dropout, ErrorKind, FusedBatchNorm, FusedConvolution, Handle, Layout, Lrn, Moments,
    NumericsMode, Pass, PlanOptions, Pooling, ReduceOp, Reduction, Reserve, Result, Rnn, RnnCell,
    RnnGradients, RnnInputs, RnnPlan, RnnState, RnnStateMut, Search, Softmax, Tensor,
    TensorDescriptor, TensorOp,
};
use testkit::Rng;

const ROUNDS: usize = 8;
const SIDES: &[usize] = &[1, 2, 3, 7, 9, 17, 23, 25, 33];

testkit::suite![
    batch_norm,
    convolution,
    ctc,
    elementwise,
    lrn,
    pooling,
    reduction,
    rnn
];

struct Sweep {
    handle: Handle,
    rng: Rng,
}

impl Sweep {
    fn run(round: impl Fn(&mut Self) -> Result<()>) -> Result<()> {
        let handle = Handle::new(&Stream::new(Device::new(0)?)?)?;
        testkit::softgpu::require();
        handle.set_check_numerics(NumericsMode::THROW);
        let seed = std::env::var("SWEEP_SEED")
            .map_or(0, |seed| seed.parse().expect("SWEEP_SEED is a number"));
        let mut sweep = Self {
            handle,
            rng: Rng::new(seed),
        };
        (0..ROUNDS).try_for_each(|_| round(&mut sweep))
    }

    fn images(
        &mut self,
        channels: usize,
        sides: &[usize],
        spatial: usize,
    ) -> Result<TensorDescriptor> {
        let mut dims = vec![self.rng.range(2..4), channels];
        dims.extend((0..spatial).map(|_| *self.rng.pick(sides)));
        eprintln!("{dims:?}");
        TensorDescriptor::new(DataType::F32, &dims)
    }

    fn each(&mut self, count: usize, range: std::ops::Range<usize>) -> Vec<usize> {
        (0..count).map(|_| self.rng.range(range.clone())).collect()
    }

    fn input(&mut self, descriptor: &TensorDescriptor) -> Result<Tensor<f32>> {
        let values =
            Vec::from_iter((0..descriptor.extent()).map(|_| 1.0 + self.rng.signed_unit() / 2.0));
        Tensor::new(*descriptor, self.handle.stream().upload(&values)?)
    }

    fn output(&self, descriptor: &TensorDescriptor) -> Result<Tensor<f32>> {
        Tensor::new(
            *descriptor,
            self.handle
                .stream()
                .upload(&vec![f32::NAN; descriptor.extent()])?,
        )
    }
}

fn batch_norm() -> Result<()> {
    Sweep::run(|s| {
        let shape = s.images(2, &[1, 61, 257, 513, 516, 1025, 1028, 2051, 4097, 4100], 1)?;
        let (norm, spatial) = *s.rng.pick(&[
            (BatchNorm::spatial(), true),
            (BatchNorm::spatial(), true),
            (BatchNorm::per_activation(), false),
        ]);
        let (own, fused) = (
            norm.parameters(&shape)?,
            FusedBatchNorm::new(norm, Activation::Relu, &shape)?,
        );
        let (x, dy, scale, mut mean, mut variance) = (
            s.input(&shape)?,
            s.input(&shape)?,
            s.input(&own)?,
            s.input(&own)?,
            s.input(&own)?,
        );
        let (h, affine, reserve) = (
            &s.handle,
            Affine {
                scale: &scale,
                bias: &scale,
            },
            &mut Reserve::new(),
        );
        let gradients = || Ok::<_, miopen::Error>((s.output(&own)?, s.output(&own)?));

        let running = Moments {
            mean: &mean,
            variance: &variance,
        };
        norm.forward(h, &x, affine, running, &mut s.output(&shape)?)?;
        fused.forward(h, &x, affine, running, &mut s.output(&shape)?)?;
        norm.forward_training(
            h,
            &x,
            affine,
            Moments {
                mean: &mut mean,
                variance: &mut variance,
            },
            &mut s.output(&shape)?,
            reserve,
        )?;
        let (dscale, dbias) = &mut gradients()?;
        norm.backward(
            h,
            &x,
            &scale,
            &dy,
            &mut s.output(&shape)?,
            Affine {
                scale: dscale,
                bias: dbias,
            },
            reserve,
        )?;

        if spatial && shape.lengths()[2] > 512 && !shape.lengths()[2].is_multiple_of(4) {
            return Ok(());
        }
        let mut y = s.output(&shape)?;
        fused.forward_training(
            h,
            &x,
            affine,
            Moments {
                mean: &mut mean,
                variance: &mut variance,
            },
            &mut y,
            reserve,
        )?;
        if spatial {
            let (dscale, dbias) = &mut gradients()?;
            fused.backward(
                h,
                &x,
                affine,
                &y,
                &dy,
                &mut s.output(&shape)?,
                Affine {
                    scale: dscale,
                    bias: dbias,
                },
                reserve,
            )?;
        }
        Ok(())
    })
}

/// Every solution of every pass, not only the best.
fn convolution() -> Result<()> {
    Sweep::run(|s| {
        let (groups, [inputs, outputs]) =
            (*s.rng.pick(&[1, 1, 2]), [(); 2].map(|()| s.rng.range(1..5)));
        let layout = *s.rng.pick(&[
            Layout::ChannelsFirst,
            Layout::ChannelsFirst,
            Layout::ChannelsFirst,
            Layout::ChannelsLast,
        ]);
        let (side, stride) = (*s.rng.pick(&[1, 2, 3, 3, 5]), *s.rng.pick(&[1, 1, 2, 3]));
        let convolution = Convolution::new()
            .groups(groups)
            .stride(&[stride])
            .padding(&[s.rng.below(side)]);
        let x = TensorDescriptor::with_layout(
            DataType::F32,
            s.images(inputs * groups, &[5, 6, 9, 13], 2)?.lengths(),
            layout,
        )?;
        let w = TensorDescriptor::with_layout(
            DataType::F32,
            &[outputs * groups, inputs, side, side],
            layout,
        )?;
        eprintln!("{w} {convolution:?}");

        let mut plan = ConvolutionPlan::with_options(
            &s.handle,
            &convolution,
            &x,
            &w,
            PlanOptions::new().search(Search::Find),
        )?;
        let y = *plan.output();
        let (input, filter, dy, bias) = (
            s.input(&x)?,
            s.input(&w)?,
            s.input(&y)?,
            s.input(&TensorDescriptor::new(DataType::F32, &y.lengths()[1..2])?)?,
        );
        for pass in [Pass::Forward, Pass::BackwardData, Pass::BackwardWeights] {
            for solution in plan.solutions(&s.handle, pass)? {
                plan.select(&s.handle, pass, solution)?;
                match pass {
                    Pass::Forward => plan.forward(&s.handle, &input, &filter, &mut s.output(&y)?),
                    Pass::BackwardData => {
                        plan.backward_data(&s.handle, &filter, &dy, &mut s.output(&x)?)
                    }
                    Pass::BackwardWeights => {
                        plan.backward_weights(&s.handle, &input, &dy, &mut s.output(&w)?)
                    }
                }?;
            }
        }
        match FusedConvolution::new(&s.handle, &convolution, Activation::Relu, &x, &w) {
            // Few shapes have a fused kernel.
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::LayoutMismatch | ErrorKind::NotSupported
                ) || error.function() == Some("miopenCompileFusionPlan") =>
            {
                Ok(())
            }
            fused => fused?.forward(&s.handle, &input, &filter, &bias, &mut s.output(&y)?),
        }
    })
}

fn ctc() -> Result<()> {
    Sweep::run(|s| {
        let (count, batch, classes) = (
            *s.rng.pick(&[1, 2, 9, 130]),
            s.rng.range(1..4),
            *s.rng.pick(&[2, 5, 300]),
        );
        let shape = TensorDescriptor::new(DataType::F32, &[2 * count - 1, batch, classes])?;
        let (logits, labels) = (s.input(&shape)?, s.each(count, 1..classes));
        let targets = Vec::from_iter(
            (0..batch)
                .map(|_| s.rng.range(1..count + 1))
                .map(|len| CtcTarget::new(&labels[..len]).steps(2 * len - 1)),
        );
        let mut losses = s.output(&TensorDescriptor::new(DataType::F32, &[batch])?)?;
        CtcLoss::new().compute(
            &s.handle,
            &logits,
            &targets,
            &mut losses,
            &mut s.output(&shape)?,
        )
    })
}

fn elementwise() -> Result<()> {
    Sweep::run(|s| {
        let channels = *s.rng.pick(&[1, 5, 129, 257, 700]);
        let shape = s.images(channels, &[1, 2, 3, 9], 2)?;
        let broadcast = Vec::from_iter(shape.lengths().iter().map(|&dim| *s.rng.pick(&[1, dim])));
        let (x, b) = (
            s.input(&shape)?,
            s.input(&TensorDescriptor::new(DataType::F32, &broadcast)?)?,
        );
        let (softmax, dropout, reserve) = (
            Softmax::new(s.rng.below(4)),
            Dropout::new(0.5),
            &mut Reserve::new(),
        );
        let (h, y) = (&s.handle, || s.output(&shape));
        TensorOp::add().apply(h, &x, &b, &mut y()?)?;
        Activation::Relu.backward(h, &x, &x, &x, &mut y()?)?;
        softmax.forward(h, &x, &mut y()?)?;
        softmax.backward(h, &x, &x, &mut y()?)?;
        dropout.forward_training(h, 1, &x, &mut y()?, reserve)?;
        dropout.backward(h, &x, &mut y()?, reserve)?;
        miopen::bias_gradient(
            h,
            &x,
            &mut s.output(&TensorDescriptor::new(DataType::F32, &[channels])?)?,
        )
    })
}

fn lrn() -> Result<()> {
    Sweep::run(|s| {
        let size = s.rng.range(1..7);
        let (lrn, channels) = (
            *s.rng
                .pick(&[Lrn::across_channels(size), Lrn::within_channel(size)]),
            size + s.rng.below(2),
        );
        let shape = s.images(channels, SIDES, 2)?;
        let (x, mut y, reserve) = (s.input(&shape)?, s.output(&shape)?, &mut Reserve::new());
        lrn.forward_training(&s.handle, &x, &mut y, reserve)?;
        lrn.backward(&s.handle, &x, &y, &x, &mut s.output(&shape)?, reserve)
    })
}

fn pooling() -> Result<()> {
    Sweep::run(|s| {
        let spatial = s.rng.range(1..4);
        let shape = s.images(
            2,
            [&[70, 100, 131], SIDES, &SIDES[..5]][spatial - 1],
            spatial,
        )?;
        let window = Vec::from_iter(
            shape.lengths()[2..]
                .iter()
                .map(|&dim| s.rng.range(1..dim.min(5) + 1)),
        );
        let padding = Vec::from_iter(window.iter().map(|&side| s.rng.below(side)));
        let pooling = s
            .rng
            .pick(&[Pooling::max, Pooling::average, Pooling::average_inclusive])(
            &window
        );
        let pooling = pooling.padding(&padding).stride(&s.each(spatial, 1..5));
        let (x, mut y, reserve) = (
            s.input(&shape)?,
            s.output(&pooling.output(&shape)?)?,
            &mut Reserve::new(),
        );
        pooling.forward_training(&s.handle, &x, &mut y, reserve)?;
        pooling.backward(&s.handle, &y, &mut s.output(&shape)?, reserve)
    })
}

fn reduction() -> Result<()> {
    Sweep::run(|s| {
        let shape = s.images(3, &[3, 33, 257, 1025], 1)?;
        let axes = *s.rng.pick(&[&[2][..], &[0, 2], &[0, 1, 2]]);
        let reduction = Reduction::new(ReduceOp::Max, axes);
        let (x, result) = (s.input(&shape)?, reduction.output(&shape)?);
        let mut indices = Tensor::zeros(s.handle.stream(), result.lengths())?;
        reduction.apply_with_indices(&s.handle, &x, &mut s.output(&result)?, &mut indices)
    })
}

/// From 32 steps on, a stack of LSTMs runs on streams of MIOpen's own.
fn rnn() -> Result<()> {
    Sweep::run(|s| {
        let cell = *s.rng.pick(&[
            RnnCell::Tanh,
            RnnCell::Gru,
            RnnCell::Lstm,
            RnnCell::Lstm,
            RnnCell::Lstm,
        ]);
        let rnn = Rnn::new(cell, s.rng.range(1..6), s.rng.range(1..6))
            .layers(s.rng.range(1..4))
            .bidirectional(s.rng.below(3) == 0);
        let steps = *s.rng.pick(&[1, 3, 32]);
        let mut batches = s.each(steps, 1..4);
        batches.sort_by(|a, b| b.cmp(a));
        eprintln!("{rnn:?} {batches:?}");

        let plan = RnnPlan::packed(&s.handle, &rnn, DataType::F32, &batches)?;
        let (x, w, hx) = (
            s.input(plan.input())?,
            s.input(plan.weights())?,
            s.input(plan.state())?,
        );
        let (inputs, reserve) = (
            RnnInputs::new(&x, &w).first_state(RnnState::hidden(&hx)),
            &mut Reserve::new(),
        );
        let (mut y, mut hy, mut dhx) = (
            s.output(plan.output())?,
            s.output(plan.state())?,
            s.output(plan.state())?,
        );
        let (mut dx, mut dw) = (s.output(plan.input())?, s.output(plan.weights())?);
        plan.forward(
            &s.handle,
            inputs,
            &mut s.output(plan.output())?,
            RnnStateMut::none(),
        )?;
        plan.forward_training(
            &s.handle,
            inputs,
            &mut y,
            RnnStateMut::hidden(&mut hy),
            reserve,
        )?;
        let gradients =
            RnnGradients::new(&mut dx, &mut dw).first_state(RnnStateMut::hidden(&mut dhx));
        plan.backward(
            &s.handle,
            inputs,
            &y,
            RnnState::hidden(&hy),
            gradients,
            reserve,
        )
    })
}
