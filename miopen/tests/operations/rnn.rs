use miopen::{
    DataType, ErrorKind, Reserve, Result, Rnn, RnnCell, RnnGradients, RnnInputs, RnnPlan, RnnState,
    RnnStateMut, Tensor, WeightBlock, f16,
};
use testkit::{Trial, cases};

use crate::reference::Array;
use crate::support::{Gpu, Number, refused};

pub(crate) fn cases() -> Vec<Trial> {
    cases!["rnn" => relu_without_biases, tanh_in_half, lstm, bidirectional_gru_on_packed_sequences, impossible_networks, short_buffers]
}

const INPUT: usize = 3;
const HIDDEN: usize = 2;

#[derive(Clone, Copy)]
struct Case {
    cell: RnnCell,
    layers: usize,
    directions: usize,
    bias: bool,
    batches: &'static [usize],
}

const SIMPLE: Case = Case {
    cell: RnnCell::Relu,
    layers: 1,
    directions: 1,
    bias: true,
    batches: &[2, 2, 2],
};

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

impl Case {
    fn rnn(&self) -> Rnn {
        Rnn::new(self.cell, INPUT, HIDDEN)
            .layers(self.layers)
            .bidirectional(self.directions == 2)
            .bias(self.bias)
    }

    /// Advances one sequence's states by a step.
    fn step(
        &self,
        w: &Array,
        (layer, direction): (usize, usize),
        input: &[f64],
        h: &mut [f64],
        c: &mut [f64],
    ) {
        let block = |block| {
            self.rnn()
                .weight_range(layer, direction, block)
                .map(|range| &w.values[range])
        };
        let affine = |matrix, bias, vector: &[f64]| {
            let rows = block(matrix).unwrap().chunks(vector.len()).enumerate();
            Vec::from_iter(rows.map(|(n, row)| {
                row.iter().zip(vector).map(|(a, b)| a * b).sum::<f64>()
                    + block(bias).map_or(0.0, |bias| bias[n])
            }))
        };
        let from_input = affine(WeightBlock::Input, WeightBlock::InputBias, input);
        let from_hidden = affine(WeightBlock::Hidden, WeightBlock::HiddenBias, h);
        for unit in 0..HIDDEN {
            let gate =
                |gate: usize| from_input[gate * HIDDEN + unit] + from_hidden[gate * HIDDEN + unit];
            h[unit] = match self.cell {
                RnnCell::Relu => gate(0).max(0.0),
                RnnCell::Tanh => gate(0).tanh(),
                RnnCell::Lstm => {
                    c[unit] = sigmoid(gate(1)) * c[unit] + sigmoid(gate(0)) * gate(3).tanh();
                    sigmoid(gate(2)) * c[unit].tanh()
                }
                RnnCell::Gru => {
                    let (update, last) = (sigmoid(gate(0)), 2 * HIDDEN + unit);
                    update * h[unit]
                        + (1.0 - update)
                            * (from_input[last] + sigmoid(gate(1)) * from_hidden[last]).tanh()
                }
                other => panic!("{other:?} has no reference"),
            };
        }
    }

    /// `y`, `hy` and `cy` from `x`, `w`, `hx` and `cx`.
    fn reference(&self, [x, w, hx, cx]: [&Array; 4]) -> [Array; 3] {
        let (mut y, mut h, mut c) = (x.clone(), hx.clone(), cx.clone());
        let (steps, width) = (self.batches.len(), self.directions * HIDDEN);
        for layer in 0..self.layers {
            let below = y.clone();
            let inputs = std::mem::replace(y.dims.last_mut().unwrap(), width);
            y.values.resize(below.values.len() / inputs * width, 0.0);
            for direction in 0..self.directions {
                for t in (0..steps).map(|t| if direction == 0 { t } else { steps - 1 - t }) {
                    for sequence in 0..self.batches[t] {
                        let row = self.batches[..t].iter().sum::<usize>() + sequence;
                        let start = ((layer * self.directions + direction) * self.batches[0]
                            + sequence)
                            * HIDDEN;
                        let (h, c) = (
                            &mut h.values[start..][..HIDDEN],
                            &mut c.values[start..][..HIDDEN],
                        );
                        self.step(
                            w,
                            (layer, direction),
                            &below.values[row * inputs..][..inputs],
                            h,
                            c,
                        );
                        y.values[row * width + direction * HIDDEN..][..HIDDEN].copy_from_slice(h);
                    }
                }
            }
        }
        [y, h, c]
    }

    fn plan(&self, gpu: &Gpu, data_type: DataType) -> Result<RnnPlan> {
        match self.batches {
            [first, .., last] if first == last => RnnPlan::new(
                &gpu.handle,
                &self.rnn(),
                data_type,
                self.batches.len(),
                *first,
            ),
            batches => RnnPlan::packed(&gpu.handle, &self.rnn(), data_type, batches),
        }
    }

    fn check<T: Number>(&self) -> Result<()> {
        let (gpu, has_cell) = (Gpu::new(), self.cell == RnnCell::Lstm);
        let plan = self.plan(&gpu, T::DATA_TYPE)?;
        let (sources, results) = (
            [plan.input(), plan.weights(), plan.state(), plan.state()],
            [plan.output(), plan.state(), plan.state()],
        );
        let arguments: [Array; 4] =
            std::array::from_fn(|n| Array::random(sources[n].lengths(), n as u64));
        let upstream: [Array; 3] =
            std::array::from_fn(|n| Array::random(results[n].lengths(), 10 + n as u64));
        let [x, w, hx, cx] = arguments.each_ref().map(|array| gpu.put::<T>(array));
        let [dy, dhy, dcy] = upstream.each_ref().map(|array| gpu.put::<T>(array));
        let state = |h, c| {
            if has_cell {
                RnnState::hidden(h).with_cell(c)
            } else {
                RnnState::hidden(h)
            }
        };
        fn state_mut<'a, T: Number>(
            h: &'a mut Tensor<T>,
            c: Option<&'a mut Tensor<T>>,
        ) -> RnnStateMut<'a, T> {
            c.into_iter()
                .fold(RnnStateMut::hidden(h), RnnStateMut::with_cell)
        }
        let (inputs, mut reserve) = (
            RnnInputs::new(&x, &w).first_state(state(&hx, &cx)),
            Reserve::new(),
        );
        let (expected, outputs) = (
            self.reference(arguments.each_ref()),
            2 + usize::from(has_cell),
        );

        for training in [false, true] {
            let [mut y, mut hy, mut cy] = results.map(|descriptor| gpu.blank::<T>(descriptor));
            let last = state_mut(&mut hy, has_cell.then_some(&mut cy));
            match training {
                false => plan.forward(&gpu.handle, inputs, &mut y, last)?,
                true => plan.forward_training(&gpu.handle, inputs, &mut y, last, &mut reserve)?,
            }
            for (n, actual) in [y, hy, cy].iter().enumerate().take(outputs) {
                gpu.expect(("output", n, training), actual, &expected[n]);
            }
        }

        let [mut dx, mut dw, mut dhx, mut dcx] =
            sources.map(|descriptor| gpu.blank::<T>(descriptor));
        let gradients = RnnGradients::new(&mut dx, &mut dw)
            .first_state(state_mut(&mut dhx, has_cell.then_some(&mut dcx)));
        plan.backward(
            &gpu.handle,
            inputs,
            &dy,
            state(&dhy, &dcy),
            gradients,
            &mut reserve,
        )?;
        for (n, actual) in [&dx, &dw, &dhx, &dcx]
            .into_iter()
            .enumerate()
            .take(outputs + 1)
        {
            let loss = |nearby: &Array| {
                let results = self.reference(std::array::from_fn(|m| {
                    if m == n { nearby } else { &arguments[m] }
                }));
                results
                    .iter()
                    .zip(&upstream)
                    .take(outputs)
                    .map(|(result, weight)| result.dot(weight))
                    .sum()
            };
            gpu.expect(("gradient", n), actual, &arguments[n].gradient(loss));
        }

        let again = plan.backward(
            &gpu.handle,
            inputs,
            &dy,
            RnnState::none(),
            RnnGradients::new(&mut dx, &mut dw),
            &mut reserve,
        );
        refused(again, ErrorKind::InvalidValue, &["empty"]);

        let (mut y, zeros) = (gpu.blank::<T>(plan.output()), arguments[2].map(|_| 0.0));
        plan.forward(
            &gpu.handle,
            RnnInputs::new(&x, &w),
            &mut y,
            RnnStateMut::none(),
        )?;
        gpu.expect(
            "y without states",
            &y,
            &self.reference([&arguments[0], &arguments[1], &zeros, &zeros])[0],
        );
        Ok(())
    }
}

fn relu_without_biases() -> Result<()> {
    Case {
        bias: false,
        ..SIMPLE
    }
    .check::<f32>()
}

fn tanh_in_half() -> Result<()> {
    Case {
        cell: RnnCell::Tanh,
        ..SIMPLE
    }
    .check::<f16>()
}

fn lstm() -> Result<()> {
    Case {
        cell: RnnCell::Lstm,
        layers: 2,
        ..SIMPLE
    }
    .check::<f32>()
}

fn bidirectional_gru_on_packed_sequences() -> Result<()> {
    Case {
        cell: RnnCell::Gru,
        layers: 2,
        directions: 2,
        batches: &[2, 2, 1],
        ..SIMPLE
    }
    .check::<f32>()
}

fn impossible_networks() -> Result<()> {
    let (gpu, invalid) = (Gpu::new(), ErrorKind::InvalidValue);
    refused(
        SIMPLE.plan(&gpu, DataType::BF16),
        ErrorKind::NotSupported,
        &["bf16"],
    );
    for batches in [&[][..], &[1, 2], &[1, 0]] {
        refused(
            Case { batches, ..SIMPLE }.plan(&gpu, DataType::F32),
            invalid,
            &["batches"],
        );
    }
    refused(
        Case {
            layers: 0,
            ..SIMPLE
        }
        .plan(&gpu, DataType::F32),
        invalid,
        &["layers"],
    );
    refused(
        Rnn::new(RnnCell::Lstm, 1, 1 << 30).weight_count(),
        ErrorKind::TooLarge,
        &["weights"],
    );
    refused(
        RnnPlan::new(&gpu.handle, &SIMPLE.rnn(), DataType::F32, 1 << 40, 1),
        ErrorKind::TooLarge,
        &[],
    );
    refused(
        SIMPLE.rnn().weight_range(0, 1, WeightBlock::Input),
        invalid,
        &["direction 1"],
    );

    let plan = SIMPLE.plan(&gpu, DataType::F32)?;
    let [x, w, cell, mut y] =
        [plan.input(), plan.weights(), plan.state(), plan.output()].map(|d| gpu.blank::<f32>(d));
    let inputs = RnnInputs::new(&x, &w).first_state(RnnState::none().with_cell(&cell));
    refused(
        plan.forward(&gpu.handle, inputs, &mut y, RnnStateMut::none()),
        invalid,
        &["only an LSTM"],
    );
    Ok(())
}

fn short_buffers() -> Result<()> {
    let (gpu, mut reserve) = (Gpu::new(), Reserve::new());
    let plan = Case {
        cell: RnnCell::Lstm,
        ..SIMPLE
    }
    .plan(&gpu, DataType::F32)?;
    let [x, w, y, s] =
        [plan.input(), plan.weights(), plan.output(), plan.state()].map(|d| d.lengths());
    gpu.refuses_short([x, w, s, s, y, s, s], |[x, w, hx, cx, y, hy, cy]| {
        let inputs = RnnInputs::new(&*x, &*w).first_state(RnnState::hidden(&*hx).with_cell(&*cx));
        plan.forward(
            &gpu.handle,
            inputs,
            y,
            RnnStateMut::hidden(hy).with_cell(cy),
        )
    });
    gpu.refuses_short(
        [x, w, y, s, s, x, w, s, s],
        |[x, w, dy, dhy, dcy, dx, dw, dhx, dcx]| {
            let gradients =
                RnnGradients::new(dx, dw).first_state(RnnStateMut::hidden(dhx).with_cell(dcx));
            plan.backward(
                &gpu.handle,
                RnnInputs::new(&*x, &*w),
                &*dy,
                RnnState::hidden(&*dhy).with_cell(&*dcy),
                gradients,
                &mut reserve,
            )
        },
    );
    Ok(())
}
