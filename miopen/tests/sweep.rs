//! Runs the operations on random shapes around the sizes at which MIOpen changes kernels.
//!
//! The software GPU aborts on an access outside an allocation. Outputs begin as NaN, so the handle's
//! numerics check fails on an element that was not written. Each operation then runs in a graph, and
//! must give the same. `SWEEP_ROUNDS` adds shapes, and `SWEEP_SEED` picks others.

#![forbid(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind};

use hip::{Device, Stream};
use miopen::{
    Activation, Affine, BatchNorm, Convolution, ConvolutionPlan, CtcLoss, CtcTarget, DataType,
    Dropout, ErrorKind, FusedBatchNorm, FusedConvolution, Handle, Layout, Lrn, Moments,
    NumericsMode, Pass, PlanOptions, Pooling, ReduceOp, Reduction, Reserve, Result, Rnn, RnnCell,
    RnnGradients, RnnInputs, RnnPlan, RnnState, RnnStateMut, Search, Softmax, Tensor,
    TensorDescriptor, TensorOp, TensorViewMut,
};
use testkit::Rng;

const SIDES: &[usize] = &[1, 2, 3, 7, 9, 17, 23, 25, 33];

testkit::suite![
    batch_norm,
    convolution,
    ctc,
    elementwise,
    lrn,
    pooling,
    reduction,
    rnn,
    the_comparison_rejects_a_graph_that_differs
];

struct Sweep {
    handle: Handle,
    rng: Rng,
    /// Whether a capture may refuse the operations of this round.
    may_refuse: bool,
}

impl Sweep {
    fn run(round: impl Fn(&mut Self) -> Result<()>) -> Result<()> {
        let handle = Handle::new(&Stream::new(Device::new(0)?)?)?;
        testkit::softgpu::require();
        let setting = |name, default| {
            std::env::var(name).map_or(default, |text| text.parse().expect("a number"))
        };
        let mut sweep = Self {
            handle,
            rng: Rng::new(setting("SWEEP_SEED", 0)),
            may_refuse: false,
        };
        (0..setting("SWEEP_ROUNDS", 1)).try_for_each(|_| round(&mut sweep))
    }

    /// Runs `operation` on new outputs, directly and in a graph. Returns those of the direct run.
    #[track_caller]
    fn check<const N: usize>(
        &self,
        outputs: [&TensorDescriptor; N],
        mut operation: impl FnMut(&Handle, &mut [Tensor<f32>; N]) -> Result<()>,
    ) -> Result<[Tensor<f32>; N]> {
        let (handle, stream) = (&self.handle, self.handle.stream());
        let [mut direct, mut replayed] =
            [(); 2].map(|()| outputs.map(|descriptor| self.output(descriptor).unwrap()));
        handle.set_check_numerics(NumericsMode::THROW);
        operation(handle, &mut direct)?;
        handle.set_check_numerics(NumericsMode::empty());

        let capture = stream.begin_capture()?;
        let recorded = operation(handle, &mut replayed);
        let graph = capture.finish();
        if let Err(error) = &recorded
            && error.kind() == ErrorKind::Capture
            && self.may_refuse
        {
            eprintln!("{error}");
            graph?;
            return Ok(direct);
        }
        recorded?;
        graph?.instantiate()?.launch(stream)?;
        for (index, (direct, replayed)) in direct.iter().zip(&replayed).enumerate() {
            let (direct, replayed) = (direct.to_vec(stream)?, replayed.to_vec(stream)?);
            let allowed = 2e-5 * direct.iter().fold(0.0, |most, value| value.abs().max(most));
            let agrees = |(a, b): &(&f32, &f32)| (*a - *b).abs() <= allowed;
            let differing = direct.len() - direct.iter().zip(&replayed).filter(agrees).count();
            assert_eq!(differing, 0, "the graph differs in output {index}");
        }
        Ok(direct)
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
        let (x, dy, scale) = (s.input(&shape)?, s.input(&shape)?, s.input(&own)?);
        let affine = Affine {
            scale: &scale,
            bias: &scale,
        };
        let running = Moments {
            mean: &scale,
            variance: &scale,
        };
        let reserve = &mut Reserve::new();
        s.check([&shape], |h, [y]| norm.forward(h, &x, affine, running, y))?;
        s.check([&shape], |h, [y]| fused.forward(h, &x, affine, running, y))?;
        s.check([&shape, &own, &own], |h, [y, mean, variance]| {
            h.stream().fill(&mut *mean, 1.0)?;
            h.stream().fill(&mut *variance, 1.0)?;
            norm.forward_training(h, &x, affine, Moments { mean, variance }, y, reserve)
        })?;
        s.check([&shape, &own, &own], |h, [dx, dscale, bias]| {
            let gradients = Affine {
                scale: dscale,
                bias,
            };
            norm.backward(h, &x, &scale, &dy, dx, gradients, reserve)
        })?;

        if spatial && shape.lengths()[2] > 512 && !shape.lengths()[2].is_multiple_of(4) {
            return Ok(());
        }
        let [y, ..] = s.check([&shape, &own, &own], |h, [y, mean, variance]| {
            h.stream().fill(&mut *mean, 1.0)?;
            h.stream().fill(&mut *variance, 1.0)?;
            fused.forward_training(h, &x, affine, Moments { mean, variance }, y, reserve)
        })?;
        if spatial {
            s.check([&shape, &own, &own], |h, [dx, scale, bias]| {
                fused.backward(h, &x, affine, &y, &dy, dx, Affine { scale, bias }, reserve)
            })?;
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

        let mut plan = ConvolutionPlan::new_with(
            &s.handle,
            &convolution,
            &x,
            &w,
            &PlanOptions::new().search(Search::Find),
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
                    Pass::Forward => s.check([&y], |h, [y]| plan.forward(h, &input, &filter, y)),
                    Pass::BackwardData => {
                        s.check([&x], |h, [dx]| plan.backward_data(h, &filter, &dy, dx))
                    }
                    Pass::BackwardWeights => {
                        s.check([&w], |h, [dw]| plan.backward_weights(h, &input, &dy, dw))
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
            fused => {
                let fused = fused?;
                s.check([&y], |h, [y]| fused.forward(h, &input, &filter, &bias, y))
                    .map(drop)
            }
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
        let losses = TensorDescriptor::new(DataType::F32, &[batch])?;
        s.may_refuse = true;
        s.check([&losses, &shape], |h, [losses, gradients]| {
            CtcLoss::new().compute(h, &logits, &targets, losses, gradients)
        })?;
        Ok(())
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
        let last =
            TensorDescriptor::with_layout(DataType::F32, shape.lengths(), Layout::ChannelsLast)?;
        let own = TensorDescriptor::new(DataType::F32, &[channels])?;
        s.check([&shape], |h, [y]| TensorOp::add().apply(h, &x, &b, y))?;
        s.check([&shape], |h, [y]| Activation::Relu.forward(h, &x, y))?;
        s.check([&shape], |h, [dx]| {
            Activation::Relu.backward(h, &x, &x, &x, dx)
        })?;
        s.check([&shape], |h, [y]| softmax.forward(h, &x, y))?;
        s.check([&shape], |h, [dx]| softmax.backward(h, &x, &x, dx))?;
        s.check([&shape], |h, [y]| {
            dropout.forward_training(h, 1, &x, y, reserve)
        })?;
        s.check([&shape], |h, [dx]| dropout.backward(h, &x, dx, reserve))?;
        s.check([&last], |h, [y]| miopen::transform(h, &x, y))?;
        let [bias] = s.check([&own], |h, [dbias]| miopen::bias_gradient(h, &x, dbias))?;
        s.check([&shape], |h, [y]| {
            miopen::fill(h, &mut *y, 3.0)?;
            miopen::scale(h, &mut *y, 0.5)?;
            miopen::add_bias(h, &bias, y)
        })?;
        Ok(())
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
        let (x, reserve) = (s.input(&shape)?, &mut Reserve::new());
        let [y] = s.check([&shape], |h, [y]| lrn.forward_training(h, &x, y, reserve))?;
        s.check([&shape], |h, [dx]| lrn.backward(h, &x, &y, &x, dx, reserve))?;
        Ok(())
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
        let (x, pooled, reserve) = (
            s.input(&shape)?,
            pooling.output(&shape)?,
            &mut Reserve::new(),
        );
        let [y] = s.check([&pooled], |h, [y]| {
            pooling.forward_training(h, &x, y, reserve)
        })?;
        s.check([&shape], |h, [dx]| pooling.backward(h, &y, dx, reserve))?;
        Ok(())
    })
}

fn reduction() -> Result<()> {
    Sweep::run(|s| {
        let shape = s.images(3, &[3, 33, 257, 1025], 1)?;
        let axes = *s.rng.pick(&[&[2][..], &[0, 2], &[0, 1, 2]]);
        let reduction = Reduction::new(ReduceOp::Max, axes);
        let (x, result) = (s.input(&shape)?, reduction.output(&shape)?);
        let places = TensorDescriptor::new(DataType::I32, result.lengths())?;
        s.check([&result, &result], |h, [y, indices]| {
            let indices = TensorViewMut::new(places, indices.as_mut_slice().cast::<i32>()?)?;
            reduction.apply_with_indices(h, &x, y, indices)
        })?;
        Ok(())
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
        s.may_refuse = cell != RnnCell::Lstm || steps >= 32;
        let (output, state) = (plan.output(), plan.state());
        s.check([output, state], |h, [y, hy]| {
            plan.forward(h, inputs, y, RnnStateMut::hidden(hy))
        })?;
        let outputs = [output, state, plan.input(), plan.weights(), state];
        s.check(outputs, |h, [y, hy, dx, dw, dhx]| {
            plan.forward_training(h, inputs, &mut *y, RnnStateMut::hidden(&mut *hy), reserve)?;
            let gradients = RnnGradients::new(dx, dw).first_state(RnnStateMut::hidden(dhx));
            plan.backward(h, inputs, &*y, RnnState::hidden(&*hy), gradients, reserve)
        })?;
        Ok(())
    })
}

fn the_comparison_rejects_a_graph_that_differs() -> Result<()> {
    Sweep::run(|s| {
        let shape = TensorDescriptor::new(DataType::F32, &[5])?;
        let skips_the_last = || {
            s.check([&shape], |h, [y]| {
                let end = if h.stream().is_capturing() { 4 } else { 5 };
                Ok(h.stream().fill(y.as_mut_slice().slice_mut(..end)?, 1.0)?)
            })
        };
        assert!(catch_unwind(AssertUnwindSafe(skips_the_last)).is_err());
        Ok(())
    })
}
