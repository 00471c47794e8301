use miopen::{
    Convolution, ConvolutionPlan, ErrorKind, Layout, Pass, PlanOptions, Result, Search, Tensor,
    bf16, f16,
};
use testkit::{Trial, cases};

use crate::reference::{Array, indices};
use crate::support::{Gpu, Number, describe, refused};

pub(crate) fn cases() -> Vec<Trial> {
    cases!["convolution" =>
        padding_stride_and_dilation, groups, transposed, one_dimension, three_dimensions, channels_last, half, bfloat16,
        bytes, bias, a_bias_gradient_in_half_does_not_stall, the_bias_gradient_needs_no_retired_function, first_use_with_empty_caches, find_ranks_solutions_that_all_agree, a_workspace_limit_is_kept,
        impossible_shapes, short_buffers,
    ]
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Case {
    pub(crate) x: &'static [usize],
    pub(crate) w: &'static [usize],
    pub(crate) y: &'static [usize],
    pub(crate) padding: &'static [usize],
    pub(crate) stride: &'static [usize],
    pub(crate) dilation: &'static [usize],
    pub(crate) groups: usize,
    /// The output padding, if the convolution is transposed.
    pub(crate) transposed: Option<&'static [usize]>,
    pub(crate) layout: Layout,
}

pub(crate) const PLAIN: Case = Case {
    x: &[2, 2, 4, 4],
    w: &[3, 2, 3, 3],
    y: &[2, 3, 4, 4],
    padding: &[1; 2],
    stride: &[1; 2],
    dilation: &[1; 2],
    groups: 1,
    transposed: None,
    layout: Layout::ChannelsFirst,
};

impl Case {
    pub(crate) fn convolution(&self) -> Convolution {
        let base = self.transposed.map_or_else(Convolution::new, |extra| {
            Convolution::transposed().output_padding(extra)
        });
        base.padding(self.padding)
            .stride(self.stride)
            .dilation(self.dilation)
            .groups(self.groups)
    }

    /// Adds up each product of a filter element, at each place where the filter is put.
    pub(crate) fn reference(&self, x: &Array, w: &Array) -> Array {
        let (places, under) = if self.transposed.is_some() {
            (self.x, self.y)
        } else {
            (self.y, self.x)
        };
        let mut y = Array::from_fn(self.y, |_| 0.0);
        for place in indices(places) {
            let group = place[1] / (self.w[0] / self.groups);
            for tap in indices(&self.w[1..]) {
                let along = |a: usize| {
                    (place[a + 2] * self.stride[a] + tap[a + 1] * self.dilation[a])
                        .checked_sub(self.padding[a])
                        .filter(|&p| p < under[a + 2])
                };
                let Some(position) = (0..tap.len() - 1).map(along).collect::<Option<Vec<_>>>()
                else {
                    continue;
                };
                let covered = [&[place[0], group * self.w[1] + tap[0]], &position[..]].concat();
                let (from, to) = if self.transposed.is_some() {
                    (&place, &covered)
                } else {
                    (&covered, &place)
                };
                let flat = to
                    .iter()
                    .zip(self.y)
                    .fold(0, |flat, (i, dim)| flat * dim + i);
                y.values[flat] += x.at(from) * w.at(&[&[place[1]], &tap[..]].concat());
            }
        }
        y
    }

    fn plan<T: Number>(&self, gpu: &Gpu, options: PlanOptions) -> Result<ConvolutionPlan> {
        let [x, w] = [self.x, self.w]
            .map(|dims| miopen::TensorDescriptor::with_layout(T::DATA_TYPE, dims, self.layout));
        ConvolutionPlan::with_options(&gpu.handle, &self.convolution(), &x?, &w?, options)
    }

    fn check_forward<T: Number>(&self, gpu: &Gpu, plan: &ConvolutionPlan) -> Result<()> {
        let (x, w, mut y) = (
            Array::random(self.x, 1),
            Array::random(self.w, 2),
            gpu.blank::<T>(plan.output()),
        );
        plan.forward(
            &gpu.handle,
            &gpu.put_in::<T>(&x, self.layout),
            &gpu.put_in::<T>(&w, self.layout),
            &mut y,
        )?;
        gpu.expect(
            ("y", plan.prepare(&gpu.handle, Pass::Forward)?),
            &y,
            &self.reference(&x, &w),
        );
        Ok(())
    }

    fn check<T: Number>(&self) -> Result<()> {
        let gpu = Gpu::new();
        let plan = self.plan::<T>(&gpu, PlanOptions::new())?;
        self.check_forward::<T>(&gpu, &plan)?;

        let (x, w, dy) = (
            Array::random(self.x, 1),
            Array::random(self.w, 2),
            Array::random(self.y, 3),
        );
        let [input, filter, upstream] =
            [&x, &w, &dy].map(|array| gpu.put_in::<T>(array, self.layout));
        let (mut dx, mut dw) = (
            gpu.blank::<T>(input.descriptor()),
            gpu.blank::<T>(filter.descriptor()),
        );
        plan.backward_data(&gpu.handle, &filter, &upstream, &mut dx)?;
        plan.backward_weights(&gpu.handle, &input, &upstream, &mut dw)?;
        gpu.expect("dx", &dx, &x.gradient(|x| self.reference(x, &w).dot(&dy)));
        gpu.expect("dw", &dw, &w.gradient(|w| self.reference(&x, w).dot(&dy)));
        Ok(())
    }
}

fn padding_stride_and_dilation() -> Result<()> {
    Case {
        x: &[2, 2, 5, 6],
        w: &[3, 2, 3, 2],
        y: &[2, 3, 3, 4],
        padding: &[1, 0],
        stride: &[2, 1],
        dilation: &[1, 2],
        ..PLAIN
    }
    .check::<f32>()
}

fn groups() -> Result<()> {
    Case {
        x: &[1, 4, 3, 3],
        w: &[6, 2, 2, 2],
        y: &[1, 6, 4, 4],
        groups: 2,
        ..PLAIN
    }
    .check::<f32>()
}

fn transposed() -> Result<()> {
    Case {
        x: &[1, 2, 2, 3],
        w: &[2, 2, 3, 3],
        y: &[1, 4, 4, 5],
        stride: &[2, 2],
        groups: 2,
        transposed: Some(&[1, 0]),
        ..PLAIN
    }
    .check::<f32>()
}

fn one_dimension() -> Result<()> {
    Case {
        x: &[2, 2, 7],
        w: &[3, 2, 3],
        y: &[2, 3, 4],
        padding: &[1],
        stride: &[2],
        dilation: &[1],
        ..PLAIN
    }
    .check::<f32>()
}

fn three_dimensions() -> Result<()> {
    Case {
        x: &[1, 2, 3, 3, 4],
        w: &[2, 2, 2, 2, 2],
        y: &[1, 2, 4, 2, 2],
        padding: &[1, 0, 0],
        stride: &[1, 1, 2],
        dilation: &[1; 3],
        ..PLAIN
    }
    .check::<f32>()
}

fn channels_last() -> Result<()> {
    Case {
        layout: Layout::ChannelsLast,
        ..PLAIN
    }
    .check::<f32>()
}

fn half() -> Result<()> {
    PLAIN.check::<f16>()
}

fn bfloat16() -> Result<()> {
    PLAIN.check::<bf16>()
}

fn bytes() -> Result<()> {
    let gpu = Gpu::new();
    let plan = PLAIN.plan::<i8>(&gpu, PlanOptions::new())?;
    let [x, w] =
        [PLAIN.x, PLAIN.w].map(|dims| Array::random(dims, 1).map(|value| (value * 127.0).round()));
    let (input, filter, mut y) = (
        gpu.put::<i8>(&x),
        gpu.put::<i8>(&w),
        gpu.blank::<i32>(plan.output()),
    );
    plan.forward(&gpu.handle, &input, &filter, &mut y)?;
    gpu.expect("y", &y, &PLAIN.reference(&x, &w));

    let narrow = plan.forward(
        &gpu.handle,
        &input,
        &filter,
        &mut Tensor::<i8>::zeros(&gpu.stream, PLAIN.y)?,
    );
    refused(
        narrow,
        ErrorKind::TypeMismatch,
        &["i8[2, 3, 4, 4]", "i32[2, 3, 4, 4]"],
    );
    refused(
        plan.prepare(&gpu.handle, Pass::BackwardData),
        ErrorKind::NotSupported,
        &["only the forward pass"],
    );
    Ok(())
}

fn bias() -> Result<()> {
    fn check<T: Number>(gpu: &Gpu, layout: Layout) -> Result<()> {
        let (y, bias) = (Array::random(&[2, 3, 3, 2], 1), Array::random(&[3], 2));
        let reference =
            |bias: &Array| Array::from_fn(&y.dims, |index| y.at(index) + bias.at(&index[1..2]));
        let (mut sum, mut dbias) = (
            gpu.put_in::<T>(&y, layout),
            gpu.blank::<T>(&describe::<T>(&[3])),
        );
        miopen::bias_gradient(&gpu.handle, &sum, &mut dbias)?;
        miopen::add_bias(&gpu.handle, &gpu.put::<T>(&bias), &mut sum)?;
        gpu.expect(layout, &sum, &reference(&bias));
        gpu.expect(
            layout,
            &dbias,
            &bias.gradient(|bias| reference(bias).dot(&y)),
        );
        Ok(())
    }
    let gpu = Gpu::new();
    check::<f32>(&gpu, Layout::ChannelsFirst)?;
    check::<f32>(&gpu, Layout::ChannelsLast)?;
    check::<f16>(&gpu, Layout::ChannelsFirst)?;
    refused(
        check::<bf16>(&gpu, Layout::ChannelsFirst),
        ErrorKind::NotSupported,
        &["bf16"],
    );
    Ok(())
}

/// In `f16`, 2,048 and 1 make 2,048.
fn a_bias_gradient_in_half_does_not_stall() -> Result<()> {
    let (gpu, dims) = (Gpu::new(), [3, 2, 2048]);
    let dy = Array::from_fn(&dims, |index| [2048.0, 1.0, -2048.0][index[0]]);
    let mut dbias = gpu.blank::<f16>(&describe::<f16>(&[2]));
    miopen::bias_gradient(&gpu.handle, &gpu.put::<f16>(&dy), &mut dbias)?;
    assert_eq!(gpu.get(&dbias).values, [2048.0; 2]);
    Ok(())
}

/// From ROCm 7.13 `miopenConvolutionBackwardBias` is not implemented.
fn the_bias_gradient_needs_no_retired_function() {
    let output = testkit::isolated_output(&[("MIOPEN_ENABLE_LOGGING", "1")], || bias().unwrap());
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{log}");
    assert!(log.contains("miopenConvolutionForwardBias"));
    assert!(!log.contains("miopenConvolutionBackwardBias"));
}

/// In C this fails, in each new process and on each new handle, unless a search came first.
fn first_use_with_empty_caches() {
    let caches = tempfile::tempdir().unwrap();
    let folder = caches.path().to_str().unwrap();
    for _process in 0..2 {
        testkit::isolated(
            &[
                ("MIOPEN_CUSTOM_CACHE_DIR", folder),
                ("MIOPEN_USER_DB_PATH", folder),
            ],
            || {
                let (first, second) = (Gpu::new(), Gpu::new());
                let [x, w] = [3, 2]
                    .map(|side| first.put::<f32>(&Array::from_fn(&[1, 1, side, side], |_| 1.0)));
                let plan = ConvolutionPlan::new(
                    &first.handle,
                    &Convolution::new(),
                    x.descriptor(),
                    w.descriptor(),
                )
                .unwrap();
                for gpu in [&first, &second] {
                    let mut y = gpu.blank::<f32>(plan.output());
                    plan.forward(&gpu.handle, &x, &w, &mut y).unwrap();
                    assert_eq!(gpu.get(&y).values, [4.0; 4]);
                }
            },
        );
    }
    assert!(
        std::fs::read_dir(folder).unwrap().count() > 0,
        "MIOpen kept its caches elsewhere"
    );
}

fn find_ranks_solutions_that_all_agree() -> Result<()> {
    let gpu = Gpu::new();
    let case = Case {
        x: &[1, 1, 4, 3],
        w: &[2, 1, 2, 2],
        y: &[1, 2, 3, 2],
        padding: &[0; 2],
        ..PLAIN
    };
    let mut plan = case.plan::<f32>(&gpu, PlanOptions::new().search(Search::Find))?;
    {
        let _capture = gpu.stream.begin_capture()?;
        refused(
            plan.prepare(&gpu.handle, Pass::Forward),
            ErrorKind::Capture,
            &["search"],
        );
    }
    case.check_forward::<f32>(&gpu, &plan)?;

    let solutions = plan.solutions(&gpu.handle, Pass::Forward)?;
    assert!(
        !solutions.is_empty() && solutions.is_sorted_by_key(|solution| solution.time().unwrap()),
        "{solutions:?}"
    );
    for solution in solutions {
        plan.select(&gpu.handle, Pass::Forward, solution)?;
        assert_eq!(
            plan.prepare(&gpu.handle, Pass::Forward)?.id(),
            solution.id()
        );
        case.check_forward::<f32>(&gpu, &plan)?;
        let foreign = plan.select(&gpu.handle, Pass::BackwardWeights, solution);
        refused(foreign, ErrorKind::InvalidValue, &["not among"]);
    }
    Ok(())
}

fn a_workspace_limit_is_kept() -> Result<()> {
    let gpu = Gpu::new();
    let unlimited = PLAIN
        .plan::<f32>(&gpu, PlanOptions::new())?
        .solutions(&gpu.handle, Pass::Forward)?;
    let Some(greedy) = unlimited
        .into_iter()
        .find(|solution| solution.workspace_size() > 0)
    else {
        testkit::skip("no solution needs a workspace on this device");
    };
    let mut plan = PLAIN.plan::<f32>(
        &gpu,
        PlanOptions::new().workspace_limit(greedy.workspace_size() - 1),
    )?;
    refused(
        plan.select(&gpu.handle, Pass::Forward, greedy),
        ErrorKind::InvalidValue,
        &["limit"],
    );
    assert!(plan.prepare(&gpu.handle, Pass::Forward)?.workspace_size() < greedy.workspace_size());
    PLAIN.check_forward::<f32>(&gpu, &plan)
}

fn impossible_shapes() -> Result<()> {
    let output = |convolution: Convolution, w: &[usize]| {
        convolution.output(&describe::<f32>(&[1, 4, 2, 2]), &describe::<f32>(w))
    };
    let (plain, shape, invalid) = (
        Convolution::new,
        ErrorKind::ShapeMismatch,
        ErrorKind::InvalidValue,
    );
    refused(
        output(plain(), &[1, 4, 5, 5]),
        shape,
        &["f32[1, 4, 5, 5]", "f32[1, 4, 2, 2]"],
    );
    refused(
        output(plain(), &[1, 3, 1, 1]),
        shape,
        &["f32[1, 4, 2, 2]", "3 channels"],
    );
    refused(output(plain(), &[1, 4, 1]), shape, &["as many dimensions"]);
    refused(
        output(plain().stride(&[0]), &[1, 4, 1, 1]),
        invalid,
        &["stride"],
    );
    refused(
        output(plain().groups(0), &[1, 4, 1, 1]),
        invalid,
        &["0 groups"],
    );
    refused(
        output(plain().groups(2), &[3, 2, 1, 1]),
        invalid,
        &["2 groups"],
    );
    refused(
        output(plain().output_padding(&[1]), &[1, 4, 1, 1]),
        invalid,
        &["output padding"],
    );
    refused(
        output(plain().padding(&[usize::MAX]), &[1, 4, 1, 1]),
        ErrorKind::TooLarge,
        &["padding"],
    );
    refused(
        output(Convolution::transposed().padding(&[1]), &[4, 1, 1, 1]),
        shape,
        &["leaves nothing"],
    );

    let x = miopen::TensorDescriptor::with_layout(
        miopen::DataType::F32,
        PLAIN.x,
        Layout::ChannelsLast,
    )?;
    refused(
        plain().output(&x, &describe::<f32>(PLAIN.w)),
        ErrorKind::LayoutMismatch,
        &["same layout"],
    );
    refused(
        plain().output(&x, &describe::<f16>(PLAIN.w)),
        ErrorKind::TypeMismatch,
        &["f16", "f32"],
    );
    refused(
        PLAIN.plan::<f64>(&Gpu::new(), PlanOptions::new()),
        ErrorKind::NotSupported,
        &["f64"],
    );
    Ok(())
}

fn short_buffers() -> Result<()> {
    let gpu = Gpu::new();
    let (plan, dims) = (
        PLAIN.plan::<f32>(&gpu, PlanOptions::new())?,
        [PLAIN.x, PLAIN.w, PLAIN.y],
    );
    gpu.refuses_short(dims, |[x, w, y]| plan.forward(&gpu.handle, &*x, &*w, y));
    gpu.refuses_short(dims, |[dx, w, dy]| {
        plan.backward_data(&gpu.handle, &*w, &*dy, dx)
    });
    gpu.refuses_short(dims, |[x, dw, dy]| {
        plan.backward_weights(&gpu.handle, &*x, &*dy, dw)
    });
    let mut y = Tensor::<f32>::zeros(&gpu.stream, PLAIN.y)?;
    gpu.refuses_short([&[3]], |[bias]| {
        miopen::add_bias(&gpu.handle, &*bias, &mut y)
    });
    gpu.refuses_short([&[3]], |[dbias]| {
        miopen::bias_gradient(&gpu.handle, &y, dbias)
    });
    Ok(())
}
