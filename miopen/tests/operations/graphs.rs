//! Operations whose launches a capture gets wrong on some versions of HIP, unless we step in.

use std::thread;
use std::time::Duration;

use miopen::{
    Activation, Affine, BatchNorm, Convolution, ConvolutionPlan, CtcLoss, CtcTarget, DataType,
    ErrorKind, FusedBatchNorm, Lrn, Moments, Pass, PlanOptions, Reserve, Result, Rnn, RnnCell,
    RnnGradients, RnnInputs, RnnPlan, RnnState, RnnStateMut, Search, Tensor, f16,
};
use testkit::{Trial, cases};

use crate::reference::Array;
use crate::support::{Gpu, Number, describe};

pub(crate) fn cases() -> Vec<Trial> {
    cases!["graphs" => activations, fused_batch_norm, lrn_across_channels, every_convolution_solution, recurrent_networks, long_lstms, long_lstms_on_one_stream, a_capture_elsewhere_is_unharmed]
}

/// Holds what a graph of `operation` writes to what the call itself does, which it returns. A
/// refusal must leave the graph empty.
#[track_caller]
fn replay<T: Number>(
    gpu: &Gpu,
    dims: &[usize],
    mut operation: impl FnMut(&mut Tensor<T>) -> Result<()>,
) -> Result<Tensor<T>> {
    let [mut direct, mut replayed] = [(); 2].map(|()| gpu.blank::<T>(&describe::<T>(dims)));
    operation(&mut direct)?;
    let capture = gpu.stream.begin_capture()?;
    let recorded = operation(&mut replayed);
    let graph = capture.finish();
    if let Err(error) = recorded {
        assert_eq!(error.kind(), ErrorKind::Capture, "{error}");
        assert_eq!(graph?.node_count()?, 0, "{error}");
        return Err(error);
    }
    graph?.instantiate()?.launch(&gpu.stream)?;
    gpu.expect(dims, &replayed, &gpu.get(&direct));
    Ok(direct)
}

fn activations() -> Result<()> {
    let (gpu, relu) = (Gpu::new(), Activation::Relu);
    for len in [1500, 4, 256, 1000, 2048, 1025] {
        let x = gpu.put::<f32>(&Array::random(&[len], 1));
        let y = replay(&gpu, &[len], |y| relu.forward(&gpu.handle, &x, y))?;
        replay(&gpu, &[len], |dx| {
            relu.backward(&gpu.handle, &x, &y, &x, dx)
        })?;
    }
    let x = gpu.put::<f16>(&Array::random(&[1500], 1));
    replay(&gpu, &[1500], |y| {
        gpu.stream.copy(&x, &mut *y)?;
        Activation::Sigmoid.forward_in_place(&gpu.handle, y)
    })
    .map(drop)
}

fn fused_batch_norm() -> Result<()> {
    let (gpu, dims) = (Gpu::new(), [2, 2, 1500]);
    let x = gpu.put::<f32>(&Array::random(&dims, 1));
    let own = &gpu.put::<f32>(&Array::random(&[2], 2).map(|v| v + 1.5));
    let fused = FusedBatchNorm::new(BatchNorm::spatial(), Activation::Relu, x.descriptor())?;
    let affine = Affine {
        scale: own,
        bias: own,
    };
    let running = Moments {
        mean: own,
        variance: own,
    };
    replay(&gpu, &dims, |y| {
        fused.forward(&gpu.handle, &x, affine, running, y)
    })
    .map(drop)
}

fn lrn_across_channels() -> Result<()> {
    let (gpu, dims, mut reserve) = (Gpu::new(), [2, 3, 9, 19], Reserve::new());
    let (handle, lrn) = (&gpu.handle, Lrn::across_channels(3).alpha(0.5));
    let x = gpu.put::<f32>(&Array::random(&dims, 1));
    let y = replay(&gpu, &dims, |y| {
        lrn.forward_training(handle, &x, y, &mut reserve)
    })?;
    replay(&gpu, &dims, |dx| {
        lrn.backward(handle, &x, &y, &x, dx, &reserve)
    })
    .map(drop)
}

/// The matrix products end in a kernel with a thread for each element of an image.
fn every_convolution_solution() -> Result<()> {
    let (gpu, dims) = (Gpu::new(), [1, 2, 13, 13]);
    let (handle, x) = (&gpu.handle, gpu.put::<f32>(&Array::random(&dims, 1)));
    for (side, stride) in [(2, 1), (1, 2)] {
        let w = gpu.put::<f32>(&Array::random(&[6, 2, side, side], 2));
        let convolution = Convolution::new().stride(&[stride]);
        let mut plan = ConvolutionPlan::new(handle, &convolution, x.descriptor(), w.descriptor())?;
        let output = plan.output().lengths().to_vec();
        let dy = gpu.put::<f32>(&Array::random(&output, 3));
        for pass in [Pass::Forward, Pass::BackwardData] {
            for solution in plan.solutions(handle, pass)? {
                plan.select(handle, pass, solution)?;
                match pass {
                    Pass::Forward => {
                        replay::<f32>(&gpu, &output, |y| plan.forward(handle, &x, &w, y))
                    }
                    _ => replay(&gpu, &dims, |dx| plan.backward_data(handle, &w, &dy, dx)),
                }?;
            }
        }
    }
    Ok(())
}

fn recurrent_networks() -> Result<()> {
    let old = hip::version()? < hip::Version::new(7, 1, 0);
    capture_networks(&[
        (RnnCell::Lstm, 1, 2, [true; 3]),
        (RnnCell::Gru, 1, 2, [!old; 3]),
        (RnnCell::Tanh, 1, 2, [false, !old, false]),
        (RnnCell::Tanh, 2, 2, [!old; 3]),
        (RnnCell::Tanh, 2, 1, [false, !old, !old]),
    ])
}

/// In C the end of these captures overflows the stack.
fn long_lstms() -> Result<()> {
    let is_single = miopen::version()? < miopen::Version::new(3, 3, 0);
    capture_networks(&[
        (RnnCell::Lstm, 1, 32, [true, true, is_single]),
        (RnnCell::Lstm, 2, 32, [false, false, is_single]),
    ])
}

fn long_lstms_on_one_stream() {
    let switches = [
        "MIOPEN_RNNFWD_exp",
        "MIOPEN_RNNFWD_EXP",
        "MIOPEN_RNNBWDMS_EXP",
    ];
    testkit::isolated(&switches.map(|name| (name, "0")), || {
        capture_networks(&[(RnnCell::Lstm, 2, 32, [true; 3])]).unwrap()
    });
}

/// Each has its layers and steps, and whether inference, training and the backward pass are captured.
fn capture_networks(networks: &[(RnnCell, usize, usize, [bool; 3])]) -> Result<()> {
    let gpu = Gpu::new();
    let handle = &gpu.handle;
    for &(cell, layers, steps, expected) in networks {
        let rnn = Rnn::new(cell, 2, 2).layers(layers);
        let plan = RnnPlan::new(handle, &rnn, DataType::F32, steps, 2)?;
        let [x, w, dy, mut hy] = [plan.input(), plan.weights(), plan.output(), plan.state()]
            .map(|tensor| gpu.put::<f32>(&Array::random(tensor.lengths(), 1)));
        let (inputs, output) = (RnnInputs::new(&x, &w), plan.output().lengths());
        let train = |y: &mut Tensor<f32>, reserve: &mut Reserve| {
            plan.forward_training(handle, inputs, y, RnnStateMut::none(), reserve)
        };
        let mut reserves = vec![Reserve::new(), Reserve::new()];
        for reserve in &mut reserves {
            train(&mut gpu.blank(plan.output()), reserve)?;
        }
        let mut dx = gpu.blank(plan.input());
        let outcomes = [
            replay(&gpu, output, |y| {
                plan.forward(handle, inputs, y, RnnStateMut::hidden(&mut hy))
            }),
            replay(&gpu, output, |y| train(y, &mut Reserve::new())),
            replay(&gpu, plan.weights().lengths(), |dw| {
                let (gradients, reserve) =
                    (RnnGradients::new(&mut dx, dw), &mut reserves.remove(0));
                plan.backward(handle, inputs, &dy, RnnState::none(), gradients, reserve)
            }),
        ];
        assert_eq!(
            outcomes.each_ref().map(Result::is_ok),
            expected,
            "{rnn:?}: {outcomes:?}"
        );
    }
    Ok(())
}

/// In C, ROCm 6's CTC loss fails the capture, and then runs on labels that it never uploaded.
fn a_capture_elsewhere_is_unharmed() -> Result<()> {
    let loss = || {
        let gpu = Gpu::new();
        let zeros = |dims| Tensor::<f32>::zeros(&gpu.stream, dims);
        let (logits, mut gradients, mut loss) =
            (zeros(&[1, 1, 2])?, zeros(&[1, 1, 2])?, zeros(&[1])?);
        CtcLoss::new().compute(
            &gpu.handle,
            &logits,
            &[CtcTarget::new(&[1])],
            &mut loss,
            &mut gradients,
        )?;
        gpu.expect("the loss", &loss, &Array::from_fn(&[1], |_| 2f64.ln()));
        Ok::<_, miopen::Error>(())
    };
    loss()?;
    let (gpu, other) = (Gpu::new(), Gpu::new());
    let mut marks = gpu.stream.zeros::<u32>(1)?;
    let capture = gpu.stream.begin_capture()?;
    if let Err(error) = loss() {
        assert_eq!(error.kind(), ErrorKind::Capture, "{error}");
    }
    let (x, search) = (
        describe::<f32>(&[1, 1, 2, 2]),
        PlanOptions::new().search(Search::Find),
    );
    ConvolutionPlan::new_with(&other.handle, &Convolution::new(), &x, &x, &search)?
        .prepare(&other.handle, Pass::Forward)?;
    let elsewhere = thread::spawn(loss);
    // Time for it to get to its upload; the outcome is the same if it does not.
    thread::sleep(Duration::from_millis(300));
    gpu.stream.fill(&mut marks, 7)?;
    capture.finish()?.instantiate()?.launch(&gpu.stream)?;
    assert_eq!(gpu.stream.download(&marks)?, [7]);
    elsewhere.join().unwrap()
}
