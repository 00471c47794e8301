use hip::{Device, Stream};
use miopen::{
    Activation, ConvolutionPlan, ErrorKind, Handle, NumericsMode, Result, Role, Tensor, TensorOp,
};
use testkit::{Trial, cases, softgpu};

use crate::convolution::PLAIN;
use crate::reference::Array;
use crate::support::{Gpu, refused};

pub(crate) fn cases() -> Vec<Trial> {
    cases!["handle" =>
           a_handled_error_stays_handled, work_is_ordered_across_streams, queued_work_outlives_its_objects,
           a_graph_outlives_the_handle, another_thread_and_device, objects_of_another_device_are_refused,
    the_check_names_the_first_bad_output, a_bad_input_stops_the_operation,
       ]
}

fn relu(gpu: &Gpu) -> Result<Vec<f32>> {
    let mut x = Tensor::from_slice(&gpu.stream, &[3], &[-1.0, 0.5, 2.0])?;
    Activation::Relu.forward_in_place(&gpu.handle, &mut x)?;
    x.to_vec(&gpu.stream)
}

fn a_handled_error_stays_handled() -> Result<()> {
    let stream = Stream::new(Device::new(0)?)?;
    refused(
        Tensor::<i8>::zeros(&stream, &[1 << 52]),
        ErrorKind::OutOfMemory,
        &[],
    );
    assert_eq!(relu(&Gpu::new())?, [0.0, 0.5, 2.0]);
    assert!(miopen::version()?.major() >= 3);
    Ok(())
}

fn work_is_ordered_across_streams() {
    testkit::isolated(&softgpu::delayed("7"), || {
        let (first, second) = (Gpu::new(), Gpu::new());
        let mut x = Tensor::from_slice(&first.stream, &[3], &[1.0f32, -2.0, 3.0]).unwrap();
        let mut y = Tensor::<f32>::zeros(&first.stream, &[3]).unwrap();
        // The first round compiles the kernels, which gives the device time to catch up.
        for expected in [[0.0, 2.0, 0.0], [1.0, 0.0, 3.0], [0.0, 2.0, 0.0]] {
            miopen::scale(&first.handle, &mut x, -1.0).unwrap();
            Activation::Relu
                .forward(&second.handle, &x, &mut y)
                .unwrap();
            assert_eq!(y.to_vec(&first.stream).unwrap(), expected);
        }
    });
}

fn queued_work_outlives_its_objects() {
    testkit::isolated(&softgpu::delayed("7"), || {
        let (gpu, x, w) = (
            Gpu::new(),
            Array::random(PLAIN.x, 1),
            Array::random(PLAIN.w, 2),
        );
        let (handle, input, filter) = (
            Handle::new(&gpu.stream).unwrap(),
            gpu.put::<f32>(&x),
            gpu.put::<f32>(&w),
        );
        let plan = ConvolutionPlan::new(
            &handle,
            &PLAIN.convolution(),
            input.descriptor(),
            filter.descriptor(),
        )
        .unwrap();
        let mut y = gpu.blank::<f32>(plan.output());
        plan.forward(&handle, &input, &filter, &mut y).unwrap();
        drop((handle, plan, input, filter));
        gpu.expect("y", &y, &PLAIN.reference(&x, &w));
    });
}

fn a_graph_outlives_the_handle() -> Result<()> {
    let (gpu, x, w) = (
        Gpu::new(),
        Array::random(PLAIN.x, 1),
        Array::random(PLAIN.w, 2),
    );
    let (input, filter, zeros) = (
        gpu.put::<f32>(&x),
        gpu.put::<f32>(&w),
        Array::from_fn(PLAIN.y, |_| 0.0),
    );
    let (mut y, mut total) = (gpu.put::<f32>(&zeros), gpu.put::<f32>(&zeros));
    let graph = {
        let brief = Gpu::new();
        let plan = ConvolutionPlan::new(
            &brief.handle,
            &PLAIN.convolution(),
            input.descriptor(),
            filter.descriptor(),
        )?;
        let capture = brief.stream.begin_capture()?;
        plan.forward(&brief.handle, &input, &filter, &mut y)?;
        TensorOp::add().apply_in_place(&brief.handle, &mut total, &y)?;
        let graph = capture.finish()?;
        assert_eq!(
            relu(&brief)?,
            [0.0, 0.5, 2.0],
            "the handle is back on its stream"
        );
        graph
    };
    assert_eq!(gpu.get(&total), zeros, "a capture runs nothing");

    let mut executable = graph.instantiate()?;
    executable.launch(&gpu.stream)?;
    executable.launch(&gpu.stream)?;
    gpu.expect(
        "the total",
        &total,
        &PLAIN.reference(&x, &w).map(|y| 2.0 * y),
    );
    Ok(())
}

fn last_device() -> Result<Gpu> {
    let stream = Stream::new(Device::new(Device::count()? - 1)?)?;
    Ok(Gpu {
        handle: Handle::new(&stream)?,
        stream,
    })
}

fn another_thread_and_device() -> Result<()> {
    fn can_move<T: Send>() {}
    can_move::<(
        ConvolutionPlan,
        miopen::RnnPlan,
        miopen::FusedConvolution,
        miopen::FusedBatchNorm,
        miopen::Reserve,
    )>();

    let gpu = last_device()?;
    let work = move || Ok::<_, miopen::Error>((relu(&gpu)?, Device::current()?.id()));
    assert_eq!(
        std::thread::spawn(work).join().unwrap()?,
        (vec![0.0, 0.5, 2.0], 0)
    );
    Ok(())
}

fn objects_of_another_device_are_refused() -> Result<()> {
    if Device::count()? < 2 {
        testkit::skip("needs two devices");
    }
    let (here, there) = (Gpu::new(), last_device()?);
    let theirs = format!("on device {}", there.handle.device().id());
    let zeros = |gpu: &Gpu, dims| Tensor::<f32>::zeros(&gpu.stream, dims);
    let (x, w, mut y) = (
        zeros(&here, PLAIN.x)?,
        zeros(&there, PLAIN.w)?,
        zeros(&here, PLAIN.y)?,
    );
    let plan = ConvolutionPlan::new(
        &here.handle,
        &PLAIN.convolution(),
        x.descriptor(),
        w.descriptor(),
    )?;
    refused(
        plan.forward(&here.handle, &x, &w, &mut y),
        ErrorKind::DeviceMismatch,
        &["w is", &theirs, "on device 0"],
    );
    refused(
        plan.forward(&there.handle, &x, &w, &mut y),
        ErrorKind::DeviceMismatch,
        &["the plan", &theirs, "on device 0"],
    );
    Ok(())
}

fn the_check_names_the_first_bad_output() -> Result<()> {
    let gpu = Gpu::new();
    let x = Tensor::from_slice(&gpu.stream, &[3], &[1.0f32, 3e38, -2.0])?;
    // The outputs begin as NaN, which is no fault of an operation that overwrites them.
    let (mut y, mut z) = (
        gpu.blank::<f32>(x.descriptor()),
        gpu.blank::<f32>(x.descriptor()),
    );
    gpu.handle.set_check_numerics(NumericsMode::THROW);
    Activation::Relu.forward(&gpu.handle, &x, &mut y)?;
    miopen::fill(&gpu.handle, &mut Tensor::zeros(&gpu.stream, &[2])?, 7i32)?;

    gpu.handle.set_label("residual");
    let overflow = TensorOp::add()
        .scale_a(2.0)
        .scale_b(-2.0)
        .apply(&gpu.handle, &x, &y, &mut z)
        .unwrap_err();
    let report = overflow
        .numerics_report()
        .expect("the error has the report");
    assert_eq!(
        (report.name(), report.role()),
        (Some("residual: tensor operation: c"), Role::Output)
    );
    assert_eq!(report.first_bad_index(), Some(1));
    assert_eq!(overflow.to_string(), report.to_string());
    Ok(())
}

fn a_bad_input_stops_the_operation() -> Result<()> {
    let gpu = Gpu::new();
    let mut x = Tensor::from_slice(&gpu.stream, &[3], &[-1.0, f32::INFINITY, 2.0])?;
    gpu.handle.set_check_numerics(NumericsMode::THROW);
    let stopped = Activation::Relu.forward_in_place(&gpu.handle, &mut x);
    refused(
        stopped,
        ErrorKind::Numerics,
        &["activation forward: x (input)", "1 infinite"],
    );
    assert_eq!(x.to_vec(&gpu.stream)?[0], -1.0);

    gpu.handle.set_check_numerics(NumericsMode::empty());
    Activation::Relu.forward_in_place(&gpu.handle, &mut x)?;
    assert_eq!(x.to_vec(&gpu.stream)?, [0.0, f32::INFINITY, 2.0]);
    Ok(())
}
