//! Plans, refusals and ordering. Each new length compiles for seconds, so these share a few.

mod support;

use std::thread;

use hip::{Device, Stream};
use hipfft::{Complex32, Complex64, ErrorKind, Plan, PlanOptions, Result};
use testkit::softgpu;

use support::{Pair, dft, expect, is_close, random, stream, upload};

testkit::suite![
    complex_batches,
    real_batches,
    the_reference_knows_a_tone,
    impossible_plans,
    slices_that_do_not_fit,
    shared_views_are_taken_in_place_or_apart,
    a_graph_outlives_its_plan,
    a_new_plan_spares_other_captures,
    two_streams_match_a_sequential_model,
    another_thread_and_device,
    raw_handles,
];

type ComplexPlan = Plan<Complex32, Complex32>;

fn complex_batches() -> Result<()> {
    [3, 0].into_iter().try_for_each(|batch| {
        Pair::<Complex32, Complex32>::new(&[8], &random(8 * batch))
            .forward()?
            .inverse()
    })
}

/// The length is that of hipFFT's clients/samples/hipfft_setworkarea.cpp, which needs a workspace.
fn real_batches() -> Result<()> {
    Pair::<f32, Complex32>::new(&[9], &random(18))
        .forward()?
        .inverse()
}

fn the_reference_knows_a_tone() {
    let (one, i) = (Complex64::ONE, Complex64::I);
    let spectrum = dft(&[one, i, -one, -i], &[4]);
    assert!(is_close(&[0.0, 4.0, 0.0, 0.0], &spectrum));
    assert!(!is_close(&[0.0, 0.0, 0.0, 4.0], &spectrum));
    assert!(!is_close(&[0.0, 4.0, 0.0, f64::NAN], &spectrum));
}

#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, named: &str) {
    let error = result.unwrap_err();
    assert!(
        error.kind() == kind && error.to_string().contains(named),
        "{error:?}"
    );
}

fn impossible_plans() {
    let plan = |lengths: &[usize], batch| {
        ComplexPlan::new_with(&stream(), lengths, &PlanOptions::new().batch(batch))
    };
    refused(plan(&[], 1), ErrorKind::InvalidValue, "1 to 3");
    refused(plan(&[2; 4], 1), ErrorKind::InvalidValue, "1 to 3");
    refused(plan(&[2, 0], 1), ErrorKind::InvalidValue, "[2, 0]");
    refused(
        plan(&[1 << 32, 1 << 32], 0),
        ErrorKind::TooLarge,
        "number of elements",
    );
    refused(plan(&[8], 1 << 28), ErrorKind::TooLarge, "2147483648");
}

fn slices_that_do_not_fit() -> Result<()> {
    let stream = stream();
    let plan = Plan::<f32, Complex32>::new(&stream, &[9])?;
    let (mut x, mut y) = (stream.upload(&[1.0; 10])?, stream.zeros(6)?);
    let mut forward = |from, to| plan.forward(x.slice_mut(from)?, y.slice_mut(..to)?);
    refused(
        forward(0..8, 5),
        ErrorKind::BufferTooSmall,
        "the input needs 9",
    );
    refused(
        forward(0..9, 4),
        ErrorKind::BufferTooSmall,
        "the output needs 5",
    );
    refused(
        forward(0..10, 5),
        ErrorKind::LengthMismatch,
        "the input has 10",
    );
    refused(
        forward(1..10, 5),
        ErrorKind::InvalidValue,
        "multiple of 8 bytes",
    );
    forward(0..9, 5)?;
    refused(
        plan.forward_in_place(y.slice_mut(..4)?),
        ErrorKind::BufferTooSmall,
        "the data",
    );
    expect(
        &stream,
        &y,
        &[9.0, 0.0, 0.0, 0.0, 0.0, 0.0].map(Complex64::from),
    );
    Ok(())
}

fn shared_views_are_taken_in_place_or_apart() -> Result<()> {
    let (stream, signal) = (stream(), random(8));
    let plan = ComplexPlan::new(&stream, &[8])?;
    let data = upload::<Complex32>(&stream, &signal).into_shared();
    refused(plan.forward(&data, &data), ErrorKind::Hip, "share elements");
    plan.forward_in_place(&data)?;
    let mut spectrum = stream.zeros(8)?;
    stream.copy(&data, &mut spectrum)?;
    expect(&stream, &spectrum, &dft(&signal, &[8]));
    Ok(())
}

fn a_graph_outlives_its_plan() -> Result<()> {
    let (stream, signal) = (stream(), random(8));
    let (plan, mut data) = (ComplexPlan::new(&stream, &[8])?, upload(&stream, &signal));
    let capture = stream.begin_capture()?;
    refused(
        ComplexPlan::new(&stream, &[8]),
        ErrorKind::Capture,
        "making a plan",
    );
    plan.forward_in_place(&mut data)?;
    let mut graph = capture.finish()?.instantiate()?;
    drop(plan.into_raw().unwrap_err());
    expect(&stream, &data, &signal);
    graph.launch(&stream)?;
    graph.launch(&stream)?;
    expect(&stream, &data, &dft(&dft(&signal, &[8]), &[8]));
    Ok(())
}

fn a_new_plan_spares_other_captures() -> Result<()> {
    let (own, make) = (stream(), || ComplexPlan::new(&stream(), &[8]));
    let (spare, mut marks) = (make()?, own.zeros::<u32>(1)?);
    let capture = own.begin_capture()?;
    refused(make(), ErrorKind::Capture, "this thread");
    drop(spare);
    let elsewhere = thread::spawn(make);
    // Time for it to get to its upload; the outcome is the same if it does not.
    thread::sleep(std::time::Duration::from_millis(500));
    own.fill(&mut marks, 7)?;
    capture.finish()?.instantiate()?.launch(&own)?;
    assert_eq!(own.download(&marks)?, [7]);
    elsewhere.join().unwrap().map(drop)
}

fn two_streams_match_a_sequential_model() {
    testkit::isolated(&softgpu::delayed("7"), || {
        let (streams, mut model) = ([stream(), stream()], random(8));
        let plans = streams
            .each_ref()
            .map(|stream| ComplexPlan::new(stream, &[8]).unwrap());
        let [mut x, mut y] = [(); 2].map(|()| upload(&streams[0], &model));
        for step in 0..7 {
            plans[step % 2].forward(&mut x, &mut y).unwrap();
            (x, y, model) = (y, x, dft(&model, &[8]));
        }
        drop((plans, y));
        expect(&streams[1], &x, &model);
    });
}

fn another_thread_and_device() -> Result<()> {
    if Device::count()? < 2 {
        testkit::skip("needs two devices");
    }
    let (there, signal) = (Stream::new(Device::new(1)?)?, random(8));
    let (plan, mut data) = (ComplexPlan::new(&there, &[8])?, upload(&there, &signal));
    let ours = plan.forward_in_place(&mut upload(&stream(), &signal));
    refused(ours, ErrorKind::DeviceMismatch, "the data is on device 0");
    let data = thread::spawn(move || plan.forward_in_place(&mut data).map(|()| data));
    expect(&there, &data.join().unwrap()?, &dft(&signal, &[8]));
    Ok(())
}

fn raw_handles() -> Result<()> {
    let (stream, signal) = (stream(), random(8));
    let raw = ComplexPlan::new(&stream, &[8])?.into_raw().unwrap();
    // SAFETY: the plan has these sizes, is idle, and was just given up.
    let plan = unsafe { ComplexPlan::from_raw(&stream, raw, &[8], &PlanOptions::new()) }?;
    assert_eq!(plan.as_raw(), raw);
    let mut data = upload(&stream, &signal);
    plan.forward_in_place(&mut data)?;
    expect(&stream, &data, &dft(&signal, &[8]));
    Ok(())
}
